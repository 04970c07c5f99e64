"""What an edge is shown, and what it learns when it replies."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, Question, Responder, ToolCall, fields
from answerseal._model.scope import Scope
from answerseal._model.value import Value
from answerseal.policy import Policy

Status: TypeAlias = Literal["recorded", "already_decided", "unknown", "counted"]


@dataclass(frozen=True)
class RequestContext(Value):
    """What an agent says about its own request, to help a person decide.

    It is not signed, so an edge shows it apart from the question or call. Each field holds up to
    4 KiB. `link` is an `http` or `https` address.
    """

    summary: str = ""
    asked_by: str = ""
    agent: str = ""
    link: str = ""

    _name = "context"
    _required = ()
    _optional = ("summary", "asked_by", "agent", "link")

    def __post_init__(self) -> None:
        for name in self._optional:
            fields.text(name, getattr(self, name), _limits.TEXT_BYTES)
        if self.link and not self.link.lower().startswith(("http://", "https://")):
            raise InvalidInputError("link", "must start with http:// or https://")


@dataclass(frozen=True, kw_only=True)
class _ServicePrompt:
    occurrence: Occurrence
    token: str = field(repr=False)
    compact_token: str = field(repr=False)
    record: str | None = field(repr=False)
    responders: tuple[Responder, ...] | None
    created_at: int
    deadline: int | None
    cursor: str
    context: RequestContext | None = None
    sequence: int = 0

    @property
    def is_open(self) -> bool:
        """Whether the request still awaits a reply. If not, it has a `record` and no tokens."""
        return self.record is None


@dataclass(frozen=True, kw_only=True)
class QuestionPrompt(_ServicePrompt):
    """A question to show, with fresh tokens. `cursor` continues a listing or a watch after it.

    `sequence` orders a tenant's open requests as they were made, and the others as they settled.
    """

    question: Question

    @property
    def _subject(self) -> Question:
        return self.question


@dataclass(frozen=True, kw_only=True)
class ApprovalPrompt(_ServicePrompt):
    """A call to show, with fresh tokens. Once it is approved, `approved_call` is what may run.

    A call with a `policy` is settled by votes. `votes` are those that count, `voted` names their
    approvers in the same order, and `votes_needed` says how many more must approve. The policy and
    the names are the server's word. With `scopes`, whoever approves may also allow those again, for
    up to `grant_seconds`.

    `get` sets an approved call's `claim`, on the server's word: `"unclaimed"`, `"claimed"`, or why
    it can no longer be claimed, which is `"aborted"`, `"cancelled"` or `"voided"`.
    """

    call: ToolCall
    allow_edits: bool
    approved_call: ToolCall | None
    edit_schema: dict[str, Any] | None = field(default=None, hash=False, repr=False)
    policy: Policy | None = field(default=None, hash=False, repr=False)
    votes: tuple[str, ...] = field(default=(), repr=False)
    voted: tuple[str, ...] = ()
    votes_needed: int = 0
    scopes: tuple[Scope, ...] = ()
    grant_seconds: int = 0
    claim: str = field(default="", compare=False)

    @property
    def _subject(self) -> ToolCall:
        return self.call


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What became of a reply.

    `status` is `"recorded"` if this reply won, and otherwise `"already_decided"` or `"unknown"`.
    A vote that leaves its request open gives `"counted"`.
    `resumed` says that it put a waiting run back in the queue. `record` is the winning record,
    given only to a valid token, and `approved_call` the call that it lets run. `grants` are those
    that were given with it.
    """

    status: Status
    resumed: bool = False
    record: str | None = field(default=None, repr=False)
    approved_call: ToolCall | None = None
    grants: tuple[str, ...] = field(default=(), repr=False)
    _subject: Question | ToolCall | None = field(default=None, repr=False, compare=False)

    @property
    def persisted(self) -> bool:
        """Whether this reply is the one on record."""
        return self.status == "recorded"
