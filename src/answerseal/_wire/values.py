"""What an edge is shown, and what it learns when it replies."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from answerseal._model import Occurrence, Question, Responder, ToolCall

Status: TypeAlias = Literal["recorded", "already_decided", "unknown"]


@dataclass(frozen=True, kw_only=True)
class _Prompt:
    occurrence: Occurrence
    token: str = field(repr=False)
    compact_token: str = field(repr=False)
    record: str | None = field(repr=False)
    responders: tuple[Responder, ...] | None
    created_at: int
    deadline: int | None
    cursor: str

    @property
    def is_open(self) -> bool:
        """Whether the request still awaits a reply. If not, it has a `record` and no tokens."""
        return self.record is None


@dataclass(frozen=True, kw_only=True)
class QuestionPrompt(_Prompt):
    """A question to show, with fresh tokens. `cursor` continues a listing or a watch after it."""

    question: Question

    @property
    def _subject(self) -> Question:
        return self.question


@dataclass(frozen=True, kw_only=True)
class ApprovalPrompt(_Prompt):
    """A call to show, with fresh tokens. Once it is approved, `approved_call` is what may run."""

    call: ToolCall
    allow_edits: bool
    approved_call: ToolCall | None

    @property
    def _subject(self) -> ToolCall:
        return self.call


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What became of a reply.

    `status` is `"recorded"` if this reply won, and otherwise `"already_decided"` or `"unknown"`.
    `resumed` says that it put a waiting run back in the queue. `record` is the winning record,
    given only to a valid token, and `approved_call` the call that it lets run.
    """

    status: Status
    resumed: bool = False
    record: str | None = field(default=None, repr=False)
    approved_call: ToolCall | None = None
    _subject: Question | ToolCall | None = field(default=None, repr=False, compare=False)

    @property
    def persisted(self) -> bool:
        """Whether this reply is the one on record."""
        return self.status == "recorded"
