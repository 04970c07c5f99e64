"""What verification returns. Each type says that its checks passed; none is read back from JSON.

A result that comes from a record keeps the record's text as `record`, to store or to pass on. That
text takes no part in `repr`, equality or `to_dict`.
"""

from dataclasses import dataclass, field
from typing import Any, NoReturn

from answerseal._model import AnswerState, Occurrence, Question, Responder, ToolCall, Verdict
from answerseal._model.value import Written, plain


class Result(Written):
    def to_dict(self) -> dict[str, Any]:
        """The verified fields as plain JSON data, for logs and display."""
        # The record is left out because whoever reads a log must not be able to present it.
        return {name: plain(value) for name, value in vars(self).items() if name != "record"}

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> Any:
        from answerseal._model.pydantic import result_field

        return result_field(cls)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: object, handler: object) -> dict[str, Any]:
        return {"title": cls.__name__, "type": "object", "readOnly": True}


@dataclass(frozen=True, init=False)
class VerifiedToken(Result):
    """The server invited a reply to exactly this request, and the invitation is still open."""

    occurrence: Occurrence
    issued_at: int
    expires_at: int
    kid: str

    # Written out because a frozen dataclass's own __init__ takes twice as long.
    def __init__(self, occurrence: Occurrence, issued_at: int, expires_at: int, kid: str) -> None:
        state = self.__dict__
        state["occurrence"] = occurrence
        state["issued_at"] = issued_at
        state["expires_at"] = expires_at
        state["kid"] = kid


@dataclass(frozen=True, init=False)
class VerifiedCompactToken(Result):
    """As `VerifiedToken`, but a compact token does not say when it was issued."""

    occurrence: Occurrence
    expires_at: int
    kid: str

    def __init__(self, occurrence: Occurrence, expires_at: int, kid: str) -> None:
        state = self.__dict__
        state["occurrence"] = occurrence
        state["expires_at"] = expires_at
        state["kid"] = kid


@dataclass(frozen=True, init=False)
class VerifiedAnswer(Result):
    """The server recorded this outcome for exactly this question. Look at `state` first."""

    occurrence: Occurrence
    question: Question
    state: AnswerState
    indices: tuple[int, ...]
    text: str | None
    responder: Responder | None
    issued_at: int
    kid: str
    record: str = field(default="", repr=False, compare=False)

    def __init__(
        self,
        occurrence: Occurrence,
        question: Question,
        state: AnswerState,
        indices: tuple[int, ...],
        text: str | None,
        responder: Responder | None,
        issued_at: int,
        kid: str,
        record: str = "",
    ) -> None:
        own = self.__dict__
        own["occurrence"] = occurrence
        own["question"] = question
        own["state"] = state
        own["indices"] = indices
        own["text"] = text
        own["responder"] = responder
        own["issued_at"] = issued_at
        own["kid"] = kid
        own["record"] = record

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels of the chosen options."""
        return tuple(self.question.options[index].label for index in self.indices)

    def to_dict(self) -> dict[str, Any]:
        """The verified fields as plain JSON data, for logs and display."""
        return super().to_dict() | {"labels": list(self.labels)}


@dataclass(frozen=True, init=False)
class VerifiedApproval(Result):
    """Exactly `call` is approved at this occurrence, and the approval has not expired."""

    occurrence: Occurrence
    call: ToolCall
    edited: bool
    reason: str
    responder: Responder | None
    edge_kid: str | None
    issued_at: int
    expires_at: int
    kid: str
    record: str = field(default="", repr=False, compare=False)

    def __init__(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        edited: bool,
        reason: str,
        responder: Responder | None,
        edge_kid: str | None,
        issued_at: int,
        expires_at: int,
        kid: str,
        record: str = "",
    ) -> None:
        own = self.__dict__
        own["occurrence"] = occurrence
        own["call"] = call
        own["edited"] = edited
        own["reason"] = reason
        own["responder"] = responder
        own["edge_kid"] = edge_kid
        own["issued_at"] = issued_at
        own["expires_at"] = expires_at
        own["kid"] = kid
        own["record"] = record


@dataclass(frozen=True)
class AuditedDecision(Result):
    """The server recorded this verdict on the proposed call. It is history and permits nothing."""

    occurrence: Occurrence
    proposed: ToolCall
    verdict: Verdict
    edited: bool
    reason: str
    responder: Responder | None
    edge_kid: str | None
    issued_at: int
    expires_at: int
    kid: str
    record: str = field(default="", repr=False, compare=False)

    def __bool__(self) -> NoReturn:
        raise TypeError("an audited decision may be a denial; gate a call with verify_approval")


@dataclass(frozen=True)
class VerifiedAssertion(Result):
    """The edge whose key is `kid` says that `responder` made this decision, or gave this grant."""

    occurrence: Occurrence
    responder: Responder
    issued_at: int
    expires_at: int
    kid: str
