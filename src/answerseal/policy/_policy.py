"""A roster of approvers and a threshold.

A quorum counts people, so a policy is refused if one credential could speak for two of them. A
policy is indexed once, when it is made, and the size of its roster costs nothing after that.
"""

import copy
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

from answerseal import _files, _limits
from answerseal._encoding.display import quoted
from answerseal._errors import InvalidInputError
from answerseal._model import Responder, fields
from answerseal._model.responder import identity
from answerseal._model.value import Value
from answerseal._verification.edge import EdgePublicKey
from answerseal._verification.following import Followed
from answerseal._verification.key_set import Entry, KeysUnavailableError
from answerseal.policy._approver import Approver, refusal
from answerseal.policy._passkey import Passkey

# This is room for 1,000 approvers with 16 ordinary credentials each.
FILE_BYTES = 8 * 1024 * 1024

Identity: TypeAlias = tuple[str, str, str]
Key = TypeVar("Key")


class Index:
    """A roster by everything that a vote can name. Making one refuses a shared credential."""

    def __init__(self, approvers: Sequence[Approver]) -> None:
        self.by_name: dict[str, Approver] = {}
        self.by_public_key: dict[bytes, Approver] = {}
        self.by_identity: dict[Identity, Approver] = {}
        self.passkeys: dict[bytes, tuple[Passkey, Approver]] = {}
        self.edges: dict[bytes, Entry] = {}
        self.vouched: dict[tuple[str, Identity], Approver] = {}
        for approver in approvers:
            if approver.name in self.by_name:
                raise refusal(approver.name, "is listed twice")
            self.by_name[approver.name] = approver
            for passkey in approver.passkeys:
                _reserve(self.by_public_key, passkey.public_key, approver, "a passkey's public key")
                self.passkeys[passkey.id.encode()] = passkey, approver
            for edge, responder in approver.vouched:
                who = identity(responder)
                _reserve(self.by_identity, who, approver, "a provider, scope and external id")
                self.edges[edge.kid.encode()] = edge._entry
                self.vouched[edge.kid, who] = approver


def _reserve(owners: dict[Key, Approver], key: Key, approver: Approver, what: str) -> None:
    owner = owners.setdefault(key, approver)
    if owner is not approver:
        problem = f"shares {what} with {quoted(owner.name)}, so one person could count twice"
        raise refusal(approver.name, problem)


@dataclass(frozen=True, init=False, repr=False)
class Policy(Value):
    """Who may vote on a call, and how many of them must approve it. It is immutable.

    A policy holds at most 1,000 approvers. `threshold` is from 1 to 100, and no more than the
    number of approvers. Raises `InvalidInputError` naming the approver and the cause.
    """

    approvers: tuple[Approver, ...]
    threshold: int

    if TYPE_CHECKING:

        @property
        def _index(self) -> Index: ...

    _name = "policy"
    _required = ("threshold", "approvers")
    _optional = ()

    def __init__(self, approvers: Sequence[Approver], threshold: int) -> None:
        roster = tuple(
            fields.instance(f"approvers[{i}]", approver, Approver)
            for i, approver in enumerate(fields.sequence("approvers", approvers, _limits.APPROVERS))
        )
        index = Index(roster)
        threshold = fields.integer("threshold", threshold, 1, _limits.VOTES)
        if threshold > len(roster):
            problem = f"is {threshold}, more than the number of approvers, which is {len(roster)}"
            raise InvalidInputError("threshold", problem)
        vars(self).update(approvers=roster, threshold=threshold, _index=index)

    @classmethod
    def load(cls, path: _files.StrPath) -> Self:
        """Read a policy file. Gates, workers and verifiers then follow it within 1 s.

        The value itself stays as it was read. A file that becomes unusable is treated as
        `KeySet.load` treats one. Raises `InvalidInputError` with the cause.
        """
        file = Followed(path, cls._name, cls._parse, FILE_BYTES)
        self = copy.copy(file.value)
        vars(self).update(_file=file)
        return self

    @classmethod
    def _parse(cls, content: bytes) -> Self:
        return cls.from_json(_files.decode_text(content, cls._name, FILE_BYTES))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Read `to_dict`'s data. Raises `InvalidInputError` naming the approver and the cause."""
        listed = fields.sequence("approvers", cls._members(data)["approvers"], _limits.APPROVERS)
        return cls([_read_approver(i, each) for i, each in enumerate(listed)], data["threshold"])

    def to_dict(self) -> dict[str, Any]:
        """The policy as plain JSON data, which `from_dict` reads back without loss."""
        return {
            "threshold": self.threshold,
            "approvers": [approver.to_dict() for approver in self.approvers],
        }

    def to_json(self) -> str:
        """The text of a policy file: `to_dict`, laid out for people to read and compare."""
        return json.dumps(self.to_dict(), indent=2)

    def without(self, *names: str) -> Self:
        """This policy less the named people, such as whoever asked. The threshold stays.

        An unknown name is refused, so that a misspelling cannot leave that person their vote. The
        result follows this policy's file, but gains nobody from it: a newcomer might be the asker.
        """
        for name in names:
            self.approver(name)
        kept = [approver for approver in self.approvers if approver.name not in names]
        fewer = type(self)(kept, self.threshold)
        vars(fewer).update(_file=vars(self).get("_file"), _gains_nobody=True)
        return fewer

    def approver(self, name: str) -> Approver:
        """The approver with exactly this name. Raises `InvalidInputError` if there is none."""
        found = self._index.by_name.get(fields.text("name", name, _limits.TEXT_BYTES))
        if found is None:
            raise InvalidInputError("name", f"the policy has no approver named {quoted(name)}")
        return found

    def approver_for(
        self, credential: Passkey | Responder, *, edge: EdgePublicKey | None = None
    ) -> Approver | None:
        """The person whom a passkey or a responder stands for, or None.

        With `edge`, a responder is found only if that edge may vouch for them.
        """
        if isinstance(credential, Passkey):
            found = self._index.passkeys.get(credential.id.encode())
            return None if found is None else found[1]
        if not isinstance(credential, Responder):
            raise fields.wrong_type("credential", "a Passkey or a Responder", credential)
        if edge is None:
            return self._index.by_identity.get(identity(credential))
        kid = fields.instance("edge", edge, EdgePublicKey).kid
        return self._index.vouched.get((kid, identity(credential)))

    def __repr__(self) -> str:
        return f"<Policy: {self.threshold} of {len(self.approvers)} approvers>"


def current_policy(policy: Policy) -> Policy:
    """The policy as its file stands now, if it came from one. The result follows no file.

    Raises `KeysUnavailableError` if the file is unusable, or has too few of the people left.
    """
    file: Followed[Policy] | None = vars(policy).get("_file")
    if file is None:
        return policy
    latest = file.current()
    if not vars(policy).get("_gains_nobody"):
        return latest
    kept = [each for each in latest.approvers if each.name in policy._index.by_name]
    if len(kept) < latest.threshold:
        raise KeysUnavailableError("the policy file has too few of these approvers left")
    return Policy(kept, latest.threshold)


def _read_approver(position: int, data: Any) -> Approver:
    # An entry that has no usable name can only be pointed to by its position.
    place = f"approvers[{position}]"
    if not isinstance(data, Mapping):
        raise fields.wrong_type(place, "an object", data)
    fields.text(f"{place}.name", data.get("name", ""), _limits.TEXT_BYTES, required=True)
    return Approver.from_dict(data)
