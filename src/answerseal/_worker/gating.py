"""What the gate needs of a worker beyond its public methods.

Above all, that is a call's whole situation in one read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from answerseal._errors import VerificationError
from answerseal._model import Occurrence, ToolCall
from answerseal._model.scope import Scope
from answerseal._verification.verifier import followed_path
from answerseal._worker import arguments, covering
from answerseal._worker.async_worker import BaseAsyncWorker
from answerseal._worker.backend import Look, StoredState, numbered
from answerseal._worker.errors import damaged
from answerseal._worker.values import ApprovalState, Request
from answerseal._worker.worker import BaseWorker, every_page
from answerseal.grants import VerifiedGrant


@dataclass(frozen=True, kw_only=True)
class Situation:
    """All that the store knows of one call.

    `state` is None if there is no request, if it was `purged`, or if its record is under a key that
    was `revoked`. `voided` says that a restore has lost what became of it. `stopped` is "aborted"
    or "cancelled" if its turn or its run was. With `may_reclaim`, the claim may be one that this
    worker began and gave back, and only another claim can tell. `grants` are unverified.
    """

    state: ApprovalState | None = None
    purged: bool = False
    revoked: bool = False
    claimed: bool = False
    may_reclaim: bool = False
    voided: bool = False
    stopped: str | None = None
    grants: tuple[str, ...] = field(default=(), repr=False)

    @property
    def was_requested(self) -> bool:
        return self.state is not None or self.purged or self.revoked

    @property
    def edit(self) -> ToolCall | None:
        """What was approved in place of the proposed call, if it was edited."""
        state = self.state
        return state.call if state is not None and state.call != state.request.call else None


def situation(
    worker: BaseWorker, at: Occurrence, run_id: str | None = None, scopes: Sequence[Scope] = ()
) -> Situation:
    """Raises `VerificationError` for a record that does not verify, unless its key was revoked."""
    look = worker._backend.look(at, [scope._digest for scope in scopes])
    # The transaction that uses grants looks at the run itself.
    if look.stop_cause is None and run_id is not None and (look.report or not look.grants):
        run = worker.get_run(run_id=run_id, tenant_id=at.tenant_id)
        look = look._replace(stop_cause="cancelled" if run is not None and run.cancelled else None)
    return _situation(worker, at, look)


def latest(
    worker: BaseWorker, series: Occurrence, scopes: Sequence[Scope] = ()
) -> tuple[int, Situation | None, Situation]:
    """How many calls a series has, the last one's situation, and that of a next one.

    The last one's is None if its record does not verify, which must not bar the series for ever.
    """
    count, look = worker._backend.latest(series, [scope._digest for scope in scopes])
    try:
        found = _situation(worker, numbered(series, count - 1), look) if count else None
    except VerificationError:
        found = None
    return count, found, Situation(grants=look.grants)


def _situation(worker: BaseWorker, at: Occurrence, look: Look) -> Situation:
    report, stopped, grants = look
    if not isinstance(report, StoredState):
        return Situation(purged=report == "purged", stopped=stopped, grants=grants)
    if report.request.occurrence != at:
        raise damaged()
    is_voided = report.void == "voided"
    found = Situation(claimed=report.claimed, voided=is_voided, stopped=stopped, grants=grants)
    is_unfinished = report.result_json is None and worker._attempts.any_given_back(at)
    try:
        state = worker._approval_state(report)
        return replace(found, state=state, may_reclaim=is_unfinished and not stopped)
    except VerificationError as error:
        if error.code != "revoked_key":  # A revoked record must not block for ever.
            raise
    return replace(found, revoked=True)


def verified_grants(
    worker: BaseWorker, scopes: Sequence[Scope], found: Situation, terms: covering.Terms
) -> tuple[VerifiedGrant, ...]:
    return covering.verify(worker._grant_verifier, scopes, found.grants, terms)


def claim_use(worker: BaseWorker, use: covering.Use) -> None:
    worker._claim_use(worker._attempts.begin(use.at), use)


async def claim_use_async(worker: BaseAsyncWorker, use: covering.Use) -> None:
    await worker._attempt(use.at, worker._blocking._claim_use, use)


def was_requested(worker: BaseWorker, at: Occurrence) -> bool:
    """Whether a call was ever requested here. It verifies nothing."""
    return worker._backend.report(at, "approval") is not None


def keys_path(worker: BaseWorker) -> str | None:
    return followed_path(worker._verifier)


def open_requests(worker: BaseWorker, conversation_id: str, tenant_id: str | None) -> list[Request]:
    """`pending`, but with no tenant it raises where a named one may have been meant."""
    arguments.identifier("conversation_id", conversation_id)
    tenant_id = None if tenant_id is None else arguments.tenant(tenant_id)
    return every_page(partial(worker._backend.open_in_conversation, tenant_id, conversation_id))
