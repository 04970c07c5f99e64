"""The life of a run, with no I/O. The store's transactions apply these rules.

A run is held by one worker at a time, under a lease. It waits while it has unsettled requests, and
the settlement of the last one queues it. A queued run is taken by exactly one worker.
"""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from answerseal._worker.errors import RunError
from answerseal._worker.values import Resume, RunState

Event: TypeAlias = Literal["park", "unblock", "take", "release", "complete", "cancel"]

TRANSITIONS: dict[tuple[RunState, Event], RunState] = {
    ("running", "park"): "waiting",
    ("running", "release"): "queued",
    ("running", "complete"): "ended",
    ("running", "cancel"): "ended",
    ("waiting", "unblock"): "queued",
    ("waiting", "cancel"): "ended",
    ("queued", "take"): "running",
    ("queued", "cancel"): "ended",
}


@dataclass(frozen=True)
class RunRow:
    """A stored run. A queued row is its own resume, so neither can exist without the other."""

    tenant_id: str
    run_id: str
    nonce: str
    state: RunState
    generation: int  # how many times a decision has woken it
    holder: bytes | None  # the last worker to hold it. None: the host that started it decides
    due_at: int  # running: the lease's end. queued: the next delivery. otherwise: the last change
    cancelled: bool
    blocked: bool  # whether it has unsettled requests; read with the row, never stored
    attempt: bytes | None = None  # the `take` that took it, so that a retry of that one succeeds

    @property
    def resume(self) -> Resume:
        return Resume(f"{self.nonce}-{self.generation}", self.run_id, self.tenant_id)


def start(tenant_id: str, run_id: str, nonce: str, lease_end: int) -> RunRow:
    return RunRow(tenant_id, run_id, nonce, "running", 0, None, lease_end, False, False)


def cancelled(tenant_id: str, run_id: str, now: int) -> RunRow:
    """A run that was cancelled before its first request, which can then never be made."""
    return RunRow(tenant_id, run_id, "", "ended", 0, None, now, True, False)


def move(run: RunRow, event: Event, due_at: int, holder: bytes | None = None) -> RunRow:
    state = TRANSITIONS.get((run.state, event))
    if state is None:
        raise RunError("wrong_state", f"cannot {event} a run that is {run.state}")
    return RunRow(
        run.tenant_id,
        run.run_id,
        run.nonce,
        state,
        run.generation,
        holder or run.holder,
        due_at,
        event == "cancel",
        run.blocked,
    )


def after_settlement(run: RunRow, unsettled: int, now: int) -> RunRow:
    """The run once one of its requests is settled, and `unsettled` are left."""
    if run.state != "waiting" or unsettled:
        return run
    return replace(move(run, "unblock", now), generation=run.generation + 1, blocked=False)


def cancel(run: RunRow, now: int) -> RunRow:
    """A run that has already ended stays as it ended."""
    return run if run.state == "ended" else move(run, "cancel", now)


def add_request(run: RunRow, worker: bytes, now: int, lease_end: int) -> RunRow:
    """The run as a new request leaves it. Raises `RunError` if it is not this worker's."""
    run = hold(run, worker, now, lease_end)
    return replace(run if run.state == "waiting" else require_held(run, worker), blocked=True)


def park(run: RunRow, worker: bytes, now: int, lease_end: int) -> RunRow:
    """The run waits if it has something to wait for. Otherwise it stays with this worker."""
    run = hold(run, worker, now, lease_end)
    if not is_held(run, worker):
        return run
    run = replace(run, holder=worker)
    return move(run, "park", now) if run.blocked else run


def take(
    run: RunRow, resume: Resume, worker: bytes, attempt: bytes, now: int, lease_end: int
) -> RunRow:
    """The result carries `attempt` only if this attempt took the run."""
    run = lapse(run, now)
    if run.state == "queued" and run.resume == resume:
        return replace(move(run, "take", lease_end, worker), attempt=attempt)
    return run


def release(run: RunRow, worker: bytes, now: int) -> RunRow:
    return let_go(run, now) if is_held(run, worker) else run


def keep(run: RunRow, worker: bytes, lease_end: int) -> RunRow:
    """Renew the lease of a run that this worker holds, and leave any other run alone."""
    return replace(run, due_at=lease_end) if is_held(run, worker) else run


def let_go(run: RunRow, now: int) -> RunRow:
    """Its worker gave up or died. The run waits if it has something to wait for."""
    return move(run, "park" if run.blocked else "release", now)


def lapse(run: RunRow, now: int) -> RunRow:
    """The run, let go if its lease has ended."""
    return let_go(run, now) if run.state == "running" and run.due_at <= now else run


def hold(run: RunRow, worker: bytes, now: int, lease_end: int) -> RunRow:
    """The run as `worker` finds it when it acts: its lease renewed, or taken if it is free.

    The result is not running under `worker` if the run waits, has ended or is another's.
    """
    if not is_held(run, worker):
        run = lapse(run, now)
    if run.state == "queued":
        return move(run, "take", lease_end, worker)
    return replace(run, due_at=lease_end) if is_held(run, worker) else run


def renew(run: RunRow, worker: bytes, now: int, lease_end: int) -> RunRow:
    """It never takes a queued run: a heartbeat would swallow the resume, and run nothing."""
    if not is_held(run, worker):
        run = lapse(run, now)
    return replace(require_held(run, worker), holder=worker, due_at=lease_end)


def complete(run: RunRow, worker: bytes, has_open: bool, now: int) -> RunRow:
    """Only its last holder may end a queued run. Any other would drop work that it never saw.

    `has_open` leaves out closed requests. They await only their record, and hold up no ending.
    """
    if run.state == "ended" and not run.cancelled:
        return run
    run = hold(run, worker, now, now) if run.holder in (None, worker) else lapse(run, now)
    require_held(run, worker)
    if has_open:
        raise RunError("requests_open", "the run has open requests; park it, or cancel it")
    return move(run, "complete", now)


def is_held(run: RunRow, worker: bytes) -> bool:
    return run.state == "running" and run.holder in (None, worker)


def require_held(run: RunRow, worker: bytes) -> RunRow:
    if run.state == "ended":
        raise RunError("run_ended", f"the run was {'cancelled' if run.cancelled else 'completed'}")
    if run.state == "waiting":
        raise RunError("requests_open", "the run is parked on open requests")
    if run.state == "queued":
        raise RunError("lease_lost", "the run is queued, for a worker to take")
    if not is_held(run, worker):
        raise RunError("lease_lost", "another worker holds the run")
    return run
