"""What the service tells a worker."""

from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, TypeAlias

from answerseal import _limits
from answerseal._model import (
    AnswerState,
    Occurrence,
    Question,
    Responder,
    ToolCall,
    Verdict,
    fields,
)
from answerseal._model.scope import Scope
from answerseal._model.value import Value
from answerseal._verification.results import AuditedDecision, VerifiedAnswer
from answerseal._wire.values import RequestContext
from answerseal.policy import Policy

Kind: TypeAlias = Literal["question", "approval"]
RunState: TypeAlias = Literal["queued", "running", "waiting", "ended"]


@dataclass(frozen=True, kw_only=True)
class Request:
    """A stored question or call: exactly one of `question` and `call` is set.

    `is_new` is true only from the `ask` or `request_approval` that stored it. `policy` is the
    copy by which the server counts votes, and a worker never relies on it. `scopes` are those for
    which it offers a grant, of up to `grant_seconds`.
    """

    id: str
    occurrence: Occurrence
    question: Question | None
    call: ToolCall | None
    run_id: str | None
    allow_edits: bool
    responders: tuple[Responder, ...] | None
    created_at: int
    deadline: int | None
    is_new: bool = field(default=False, compare=False)
    policy: Policy | None = field(default=None, hash=False)
    context: RequestContext | None = None
    edit_schema: dict[str, Any] | None = field(default=None, hash=False, repr=False)
    scopes: tuple[Scope, ...] = ()
    grant_seconds: int = 0


@dataclass(frozen=True, kw_only=True)
class QuestionState:
    """Where a question stands. `answer` is verified, and is None while `status` is pending."""

    request: Request
    status: Literal["pending"] | AnswerState
    answer: VerifiedAnswer | None
    withdrawn: bool = False


@dataclass(frozen=True, kw_only=True)
class ApprovalState:
    """Where a call stands. Only `Worker.claim` permits running it.

    `decision` and `call`, the approved call with any edits, are verified. A call that is
    `claimed` and has no result is running, or its outcome is unknown. `refusal` is the code with
    which a claim of an approved call would be refused now, such as `expired`. `withdrawn` says
    that a pending request takes no more replies, and awaits its `cancelled` record. `votes` are
    unverified. A call that was claimed under grants is `granted`, and has no `decision`.
    """

    request: Request
    status: Literal["pending", "granted"] | Verdict
    decision: AuditedDecision | None
    call: ToolCall | None
    claimed: bool
    has_result: bool
    result: Any = field(repr=False)
    refusal: str | None = None
    withdrawn: bool = False
    votes: tuple[str, ...] = field(default=(), repr=False)

    def __bool__(self) -> NoReturn:
        raise TypeError("an approval's state may be a denial; gate a call with claim")


@dataclass(frozen=True)
class Resume(Value):
    """A wake-up for a queued run. It carries no decision, and redelivery keeps its `id`."""

    id: str
    run_id: str
    tenant_id: str = ""

    _name = "resume"
    _required = ("id", "run_id")
    _optional = ("tenant_id",)

    def __post_init__(self) -> None:
        for name in self._required + self._optional:
            fields.text(name, getattr(self, name), _limits.ID_BYTES, required=name != "tenant_id")


@dataclass(frozen=True, kw_only=True)
class Run:
    """A run's state. `cancelled` tells how an ended run ended."""

    run_id: str
    tenant_id: str
    state: RunState
    cancelled: bool
