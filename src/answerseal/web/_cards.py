"""A request in brief, as a list shows it. A card is small however large the question or call."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, TypeAlias

from answerseal import AuditedDecision, VerificationError, VerifiedAnswer, Verifier, _limits
from answerseal.dialer import ApprovalPrompt, QuestionPrompt
from answerseal.policy import Approver, Policy
from answerseal.policy._verifier import authentic_vote, check_counts
from answerseal.web import _layout
from answerseal.web._audience import InboxEdge, Mark, Prompt, policy_of

Kind: TypeAlias = Literal["question", "approval"]

KINDS: tuple[Kind, ...] = "approval", "question"

_LINE = 160
_NAME = 60
_MOMENT = 10  # seconds


@dataclass(frozen=True, slots=True)
class Ending:
    """How a request ended, by its verified record.

    `state` is a verdict or an answer's state. `by` names who decided, and `own` holds their marks
    if they are people of this inbox.
    """

    state: str
    at: int
    by: tuple[str, ...]
    own: frozenset[Mark]
    edited: bool


class ShownVote(NamedTuple):
    approver: str
    verdict: str
    expires_at: int
    marks: frozenset[Mark]
    had_approved: bool  # before this refusal
    reason: str
    display_name: str  # if this inbox vouched for the vote


# The name by which the people of this inbox know a policy's approver.
Names: TypeAlias = Callable[[Approver, ShownVote | None], str]


@dataclass(frozen=True, slots=True)
class Card:
    id: str
    kind: Kind
    title: str
    detail: str
    summary: str
    sequence: int
    created_at: int
    deadline: int | None
    audience: frozenset[Mark]
    threshold: int | None
    votes: tuple[ShownVote, ...]
    settlement: Ending | None

    @property
    def key(self) -> str:
        return key_of(self.kind, self.id)

    @property
    def path(self) -> str:
        return f"/requests/{self.id}" + "?kind=question" * (self.kind == "question")

    @property
    def approvals(self) -> int:
        return sum(vote.verdict == "approve" for vote in self.votes)

    @property
    def voters(self) -> frozenset[Mark]:
        return _marks(self.votes)

    def is_overdue(self, now: int) -> bool:
        return self.deadline is not None and self.deadline <= now

    def has_just_ended(self, now: int) -> bool:
        """So lately that an agent which waits for it may not have acted yet."""
        return self.settlement is not None and now < self.settlement.at + _MOMENT

    def reply_of(self, marks: set[Mark]) -> str | None:
        """The verdict or the answer's state that stands in this person's name, if any does."""
        if self.settlement and not marks.isdisjoint(self.settlement.own):
            return self.settlement.state
        return next((vote.verdict for vote in self.votes if not marks.isdisjoint(vote.marks)), None)

    def as_of(self, now: int) -> Self:
        """The card less the votes that have expired. The server sends no news when one does."""
        if self.settlement is not None or not self.votes:
            return self
        return replace(self, votes=tuple(vote for vote in self.votes if now < vote.expires_at))


def key_of(kind: Kind, occurrence_id: str) -> str:
    """What names a request. A question and a call may share an occurrence."""
    return f"{kind}-{occurrence_id}"


def make_card(prompt: Prompt, edge: InboxEdge, verifier: Verifier, names: Names, now: int) -> Card:
    kind: Kind
    record: VerifiedAnswer | AuditedDecision | None
    if isinstance(prompt, QuestionPrompt):
        kind, title = "question", prompt.question.prompt.replace("\n", " ")
        record, votes = answer_of(prompt, verifier), []
        offered = [option.label for option in prompt.question.options]
        chosen = offered if record is None else [*record.labels, record.text or ""]
        detail = " · ".join(filter(None, chosen)).replace("\n", " ")
        if detail and record is not None and record.state == "timed_out":
            detail = f"The default was taken: {detail}"
    else:
        kind, title = "approval", prompt.call.name
        record = decision_of(prompt, verifier)
        moment = (
            now if record is None else record.issued_at if record.verdict == "approve" else None
        )
        votes = _votes(prompt, edge, moment)
        detail = _layout.preview(prompt.approved_call or prompt.call, _LINE)
    policy, context = policy_of(prompt), prompt.context
    return Card(
        id=prompt.occurrence.id,
        kind=kind,
        title=_layout.shorten(title, _LINE),
        detail=_layout.shorten(detail, _LINE),
        summary=_layout.shorten(context.summary.replace("\n", " "), _LINE) if context else "",
        sequence=prompt.sequence,
        created_at=prompt.created_at,
        deadline=prompt.deadline,
        audience=edge.audience(prompt),
        threshold=policy.threshold if policy else None,
        votes=tuple(votes),
        settlement=None if record is None else _settlement(record, votes, policy, edge, names),
    ).as_of(now)


def answer_of(prompt: QuestionPrompt, verifier: Verifier) -> VerifiedAnswer | None:
    if prompt.record is None:
        return None
    return verifier.verify_answer(prompt.record, prompt.occurrence, prompt.question)


def decision_of(prompt: ApprovalPrompt, verifier: Verifier) -> AuditedDecision | None:
    """This is also what vouches for `approved_call`, which only an approval may have."""
    record, approved, decision = prompt.record, prompt.approved_call, None
    if record is not None:
        at, call = prompt.occurrence, prompt.call
        decision = verifier.audit_decision(record, at, call, approved_call=approved)
    if (decision is not None and decision.verdict == "approve") != (approved is not None):
        raise VerificationError("wrong_request", "the approved call does not go with the record")
    return decision


def _votes(prompt: ApprovalPrompt, edge: InboxEdge, moment: int | None) -> list[ShownVote]:
    """The approvers' own signed votes, by name: those that counted at `moment`, or else all."""
    if prompt.policy is None:
        return []
    votes: dict[str, ShownVote] = {}
    for text in prompt.votes[: _limits.VOTES]:
        with contextlib.suppress(VerificationError):
            vote = authentic_vote(prompt.policy, text, prompt.occurrence, prompt.call)
            if moment is not None:
                check_counts(vote, moment, _limits.DEFAULT_LEEWAY)
            name, marks = (
                vote.approver,
                frozenset(edge.marks(prompt.policy.approver(vote.approver))),
            )
            changed = name in votes and votes[name].verdict == "approve" != vote.verdict
            who = vote.responder
            known = who.display_name if who and ("person", who.external_id) in marks else ""
            votes[name] = ShownVote(
                name, vote.verdict, vote.expires_at, marks, changed, vote.reason, known
            )
    return [votes[name] for name in sorted(votes)]


def _settlement(
    record: VerifiedAnswer | AuditedDecision,
    votes: list[ShownVote],
    policy: Policy | None,
    edge: InboxEdge,
    names: Names,
) -> Ending:
    state = record.state if isinstance(record, VerifiedAnswer) else record.verdict
    deciding = [vote for vote in votes if vote.verdict == state]
    by = [names(policy.approver(vote.approver), vote) for vote in deciding] if policy else []
    own = _marks(deciding)
    if (who := record.responder) is not None:
        name, is_ours = who.display_name or who.external_id, edge.knows(who)
        by = [name if is_ours else f"{name} on {who.provider}"]
        own = frozenset([("person", who.external_id)] if is_ours else [])
    short = tuple(_layout.shorten(name, _NAME) for name in by)
    edited = isinstance(record, AuditedDecision) and record.edited
    return Ending(state, record.issued_at, short, own, edited)


def _marks(votes: Iterable[ShownVote]) -> frozenset[Mark]:
    return frozenset(mark for vote in votes for mark in vote.marks)
