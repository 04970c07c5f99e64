"""What the gate needs of a worker beyond its public methods.

Above all, that is a call's whole situation in one read.
"""

from dataclasses import dataclass, replace
from functools import partial

from answerseal._errors import VerificationError
from answerseal._model import Occurrence, ToolCall
from answerseal._verification.verifier import followed_path
from answerseal._worker import arguments
from answerseal._worker.backend import Report, numbered
from answerseal._worker.errors import damaged
from answerseal._worker.values import ApprovalState, Request
from answerseal._worker.worker import BaseWorker, every_page


@dataclass(frozen=True, kw_only=True)
class Situation:
    """All that the store knows of one call.

    `state` is None if there is no request, if it was `purged`, or if its record is under a key that
    was `revoked`. `voided` says that a restore has lost what became of it. `stopped` is "aborted"
    or "cancelled" if its turn or its run was. With `may_reclaim`, the claim may be one that this
    worker began and gave back, and only another claim can tell.
    """

    state: ApprovalState | None = None
    purged: bool = False
    revoked: bool = False
    claimed: bool = False
    may_reclaim: bool = False
    voided: bool = False
    stopped: str | None = None

    @property
    def was_requested(self) -> bool:
        return self.state is not None or self.purged or self.revoked

    @property
    def edit(self) -> ToolCall | None:
        """What was approved in place of the proposed call, if it was edited."""
        state = self.state
        return state.call if state is not None and state.call != state.request.call else None


def situation(worker: BaseWorker, at: Occurrence, run_id: str | None = None) -> Situation:
    """Raises `VerificationError` for a record that does not verify, unless its key was revoked."""
    report, stopped = worker._backend.look(at)
    if stopped is None and run_id is not None:
        run = worker.get_run(run_id=run_id, tenant_id=at.tenant_id)
        stopped = "cancelled" if run is not None and run.cancelled else None
    return _situation(worker, at, report, stopped)


def latest(worker: BaseWorker, series: Occurrence) -> tuple[int, Situation | None]:
    """How many calls a series has, and the last one's situation.

    That is None if its record does not verify, which must not bar the series for ever.
    """
    count, report, stopped = worker._backend.latest(series)
    try:
        found = _situation(worker, numbered(series, count - 1), report, stopped) if count else None
    except VerificationError:
        found = None
    return count, found


def _situation(
    worker: BaseWorker, at: Occurrence, report: Report | str | None, stopped: str | None
) -> Situation:
    if not isinstance(report, Report):
        return Situation(purged=report == "purged", stopped=stopped)
    if report.request.occurrence != at:
        raise damaged()
    found = Situation(claimed=report.claimed, voided=report.void == "voided", stopped=stopped)
    is_unfinished = report.result_json is None and worker._attempts.any_given_back(at)
    try:
        state = worker._approval_state(report)
        return replace(found, state=state, may_reclaim=is_unfinished and not stopped)
    except VerificationError as error:
        if error.code != "revoked_key":  # That one never verifies again, so it must not block.
            raise
    return replace(found, revoked=True)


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
