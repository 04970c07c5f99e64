"""The one interface between a worker and its store. It has a local side and an RPC side.

Only plain data crosses it. The backend's clock sets deadlines and leases. Every operation is safe
to repeat, because the RPC side repeats one whose reply was lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, Question, Responder, ToolCall, fields
from answerseal._model.scope import Scope, scopes_of_call
from answerseal._wire.values import RequestContext
from answerseal._worker import arguments
from answerseal._worker.values import Kind, Request, Resume, Run
from answerseal.policy import Policy

RunChange: TypeAlias = Literal["park", "renew", "release", "complete"]


@dataclass(frozen=True)
class Holder:
    """The worker object that acts. It holds a run for `lease` seconds at a time."""

    id: bytes
    lease: int


@dataclass(frozen=True, kw_only=True)
class Draft:
    """One call's requests, before they are stored: its questions, or its one tool call."""

    first: Occurrence  # later subjects take the indices that follow this one's
    subjects: tuple[Question, ...] | tuple[ToolCall]
    ids: tuple[str, ...]
    run_id: str | None
    timeout: float | None
    responders: tuple[Responder, ...] | None
    context: RequestContext | None
    allow_edits: bool = False
    policy: Policy | None = None
    edit_schema: dict[str, Any] | None = None
    scopes: tuple[Scope, ...] = ()
    grant_seconds: int = 0

    def __post_init__(self) -> None:
        if not self.subjects:
            raise InvalidInputError("questions", "must not be empty")
        keys = [each.key for each in self.subjects if isinstance(each, Question) and each.key]
        if len(set(keys)) < len(keys):
            raise InvalidInputError("questions", "has two questions with one key")
        for request_id in self.ids:
            fields.text("id_factory", request_id, _limits.TEXT_BYTES, required=True)
        if self.run_id is not None:
            arguments.identifier("run_id", self.run_id)
        arguments.deadline(self.timeout, 0)
        fields.flag("allow_edits", self.allow_edits)
        if self.context is not None:
            fields.instance("context", self.context, RequestContext)
        if self.policy is not None:
            fields.instance("policy", self.policy, Policy)
            if self.allow_edits:
                raise InvalidInputError(
                    "allow_edits", "cannot go with a policy: all vote on one call"
                )
            if self.responders is not None:
                raise InvalidInputError(
                    "responders", "cannot go with a policy, which names who votes"
                )
        if self.scopes or self.grant_seconds:
            self._check_offer()

    def _check_offer(self) -> None:
        call = self.subjects[0]
        if not isinstance(call, ToolCall) or self.policy is not None:
            raise InvalidInputError("scopes", "go only with a call that has no policy")
        if not scopes_of_call(self.scopes, self.first, call):
            raise InvalidInputError("scopes", "are needed with grant_seconds")
        fields.integer("grant_seconds", self.grant_seconds, 1, _limits.TTL)


@dataclass(frozen=True, kw_only=True)
class StoredState:
    """What the store says of a request. None of it is verified."""

    request: Request
    record: str | None = field(default=None, repr=False)
    approved_call: ToolCall | None = None
    votes: tuple[str, ...] = field(default=(), repr=False)
    withdrawn: bool = False
    claimed: bool = False
    void: str | None = None  # why no approval of it counts: aborted, cancelled or voided
    result_json: str | None = field(default=None, repr=False)
    covered: bool = False  # It was claimed under grants, and has no record.


class Look(NamedTuple):
    """All that a gate needs to know of a call. None of it is verified."""

    report: StoredState | Literal["purged"] | None = None
    stop_cause: str | None = None
    grants: tuple[str, ...] = ()  # one for each scope that was asked about, or none


class OpenRequests(NamedTuple):
    """One page, oldest first."""

    requests: list[Request]
    after: int | None  # where the next page starts, if there is one


def numbered(series: Occurrence, number: int) -> Occurrence:
    """A series is the occurrences whose turn ids end in /0, /1 and so on, with no gap."""
    return replace(series, turn_id=f"{series.turn_id}/{number}")


class Backend(Protocol):
    def open(self, holder: Holder, draft: Draft) -> list[Request]:
        """Store the requests, or give the stored ones if they are the same."""

    def report(self, at: Occurrence, kind: Kind) -> StoredState | Literal["purged"] | None: ...

    def look(self, at: Occurrence, scopes: Sequence[bytes] = ()) -> Look:
        """A call's `report`, its `stop_cause` and the live grants of `scopes`, in one trip."""

    def latest(self, series: Occurrence, scopes: Sequence[bytes] = ()) -> tuple[int, Look]:
        """How many calls the series has, purged ones too, and a `look` at the last."""

    def open_in_run(self, tenant_id: str, run_id: str, after: int) -> OpenRequests: ...

    def open_in_conversation(
        self, tenant_id: str | None, conversation_id: str, after: int
    ) -> OpenRequests:
        """With no tenant it takes the default one, and raises if another may have been meant."""

    def questions_in(self, tenant_id: str, run_id: str, turn_id: str) -> list[StoredState]: ...

    def stop_cause(self, at: Occurrence) -> str | None: ...

    def withdraw(self, at: Occurrence) -> bool: ...

    def claim(self, at: Occurrence, attempt: bytes, expires_at: int) -> None:
        """Pass for one `attempt` only. Raises `ClaimError` for any other."""

    def use_grants(
        self, holder: Holder, draft: Draft, grants: Sequence[bytes], attempt: bytes
    ) -> None:
        """Store a call as claimed under a grant for each of its scopes. It passes as `claim`."""

    def store_result(self, at: Occurrence, result_json: str) -> None: ...

    def get_run(self, tenant_id: str, run_id: str) -> Run | None: ...

    def change_run(
        self, holder: Holder, change: RunChange, tenant_id: str, run_id: str
    ) -> bool | None:
        """Whether `holder` holds the run afterwards. None if there is no such run."""

    def take(self, holder: Holder, resume: Resume, attempt: bytes) -> bool:
        """Whether this `attempt` took the run."""

    def keep_leases(self, holder: Holder, occurrences: Sequence[Occurrence]) -> bool:
        """Renew what `holder` holds of these requests' runs. False if it holds none."""

    # The two waits change nothing, so abandoning one strands nothing. Each may return early.

    def wait_until_settled(self, occurrences: Sequence[Occurrence], seconds: float) -> bool: ...

    async def wait_until_settled_async(
        self, occurrences: Sequence[Occurrence], seconds: float
    ) -> bool: ...

    def wait_for_resumes(self, tenant_id: str | None, seconds: float) -> list[Resume]:
        """Some resumes that are free to take, in one tenant or in any."""

    async def wait_for_resumes_async(self, tenant_id: str | None, seconds: float) -> list[Resume]:
        """As `wait_for_resumes`, holding no thread."""
