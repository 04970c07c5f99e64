"""Who may read and decide a request. There is no I/O here.

A request that names nobody is for the inbox's approvers. One with `responders` is for those
people. One with a policy is for that policy's approvers, known either by a passkey that they once
enrolled here, or as someone for whom this edge may vouch.

Both sides are written as sets of marks, and a person may see a request if the two sets meet. The
lists and the request's own page use the same sets, so they cannot disagree.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from answerseal import EdgePublicKey, Responder
from answerseal.dialer import ApprovalPrompt, QuestionPrompt
from answerseal.policy import Approver, Passkey, Policy
from answerseal.web._state import Enrolled, Person

Prompt: TypeAlias = QuestionPrompt | ApprovalPrompt
Mark: TypeAlias = tuple[str, str]

_APPROVERS: Mark = "approvers", ""


@dataclass(frozen=True)
class Viewer:
    """The person who is signed in.

    `enrolled` are their passkeys at this address. `known_by` has the ids of all that they ever had,
    which let them read a request, though not vote on it.
    """

    person: Person
    responder: Responder
    is_approver: bool
    enrolled: tuple[Enrolled, ...]
    known_by: frozenset[str]

    @property
    def passkeys(self) -> list[Passkey]:
        return [each.passkey for each in self.enrolled]

    @property
    def marks(self) -> set[Mark]:
        own = {("person", self.person.name), *(("passkey", each) for each in self.known_by)}
        return own | {_APPROVERS} if self.is_approver else own

    def passkeys_in(self, policy: Policy) -> list[Passkey]:
        """Those of their passkeys whose votes `policy` counts."""
        return [passkey for passkey in self.passkeys if policy.approver_for(passkey)]


@dataclass(frozen=True)
class InboxEdge:
    """This inbox as the server and the policies know it."""

    key: EdgePublicKey
    provider: str
    scope: str

    def responder(self, person: Person) -> Responder:
        return Responder(self.provider, self.scope, person.name, person.display_name)

    def audience(self, prompt: Prompt) -> frozenset[Mark]:
        if (policy := policy_of(prompt)) is not None:
            return frozenset(mark for each in policy.approvers for mark in self.marks(each))
        return self.among(prompt.responders)

    def among(self, responders: tuple[Responder, ...] | None) -> frozenset[Mark]:
        if responders is None:
            return frozenset([_APPROVERS])
        return frozenset(("person", r.external_id) for r in responders if self.knows(r))

    def marks(self, approver: Approver) -> Iterator[Mark]:
        for passkey in approver.passkeys:
            yield "passkey", passkey.id
        for key, responder in approver.vouched:
            if key == self.key and self.knows(responder):
                yield "person", responder.external_id

    def vouches(self, viewer: Viewer, policy: Policy) -> bool:
        return policy.approver_for(viewer.responder, edge=self.key) is not None

    def knows(self, responder: Responder) -> bool:
        return (responder.provider, responder.scope) == (self.provider, self.scope)


def policy_of(prompt: Prompt) -> Policy | None:
    return prompt.policy if isinstance(prompt, ApprovalPrompt) else None
