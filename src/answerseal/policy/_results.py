"""What the verification of votes returns. Each type says that its checks passed."""

from dataclasses import dataclass
from typing import NoReturn

from answerseal._model import Occurrence, Responder, ToolCall, Verdict
from answerseal._verification.results import Result


@dataclass(frozen=True, init=False)
class VerifiedVote(Result):
    """The person named `approver` gave this verdict on exactly `call`. Alone it permits nothing.

    `kid` is the id of the edge's key or of the passkey. A passkey's vote has no `responder`.
    """

    occurrence: Occurrence
    call: ToolCall
    approver: str
    verdict: Verdict
    reason: str
    responder: Responder | None
    issued_at: int
    expires_at: int
    kid: str

    def __init__(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        approver: str,
        verdict: Verdict,
        reason: str,
        responder: Responder | None,
        issued_at: int,
        expires_at: int,
        kid: str,
    ) -> None:
        own = self.__dict__
        own["occurrence"] = occurrence
        own["call"] = call
        own["approver"] = approver
        own["verdict"] = verdict
        own["reason"] = reason
        own["responder"] = responder
        own["issued_at"] = issued_at
        own["expires_at"] = expires_at
        own["kid"] = kid

    def __bool__(self) -> NoReturn:
        raise TypeError("a verified vote may be a denial; gate a call with verify_quorum")


@dataclass(frozen=True, init=False)
class VerifiedQuorum(Result):
    """Enough people approve exactly `call` at this occurrence, and no counted vote refuses it.

    `approvers` holds their names in sorted order, and `votes` holds one vote for each of them.
    """

    occurrence: Occurrence
    call: ToolCall
    approvers: tuple[str, ...]
    votes: tuple[VerifiedVote, ...]

    def __init__(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        approvers: tuple[str, ...],
        votes: tuple[VerifiedVote, ...],
    ) -> None:
        own = self.__dict__
        own["occurrence"] = occurrence
        own["call"] = call
        own["approvers"] = approvers
        own["votes"] = votes
