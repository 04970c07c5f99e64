"""The public control planes."""

import inspect
from collections.abc import Callable

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, fields
from answerseal._threads import Lane, Twin, awaitable
from answerseal._wire.values import Outcome
from answerseal.service import _cancelling, _checkpointing, _delivering, _ending, _voting
from answerseal.service._log import AsyncLogReader, LogReader
from answerseal.service._parts import Authorize, Dispatcher, Parts
from answerseal.service._prompts import (
    Approvals,
    AsyncApprovals,
    AsyncQuestions,
    Questions,
)
from answerseal.service._store import Store
from answerseal.signing import Signer


class ControlPlane:
    """The side that holds the signer: shows requests to edges, and records their replies.

    `dispatcher(resume)` gets each resume at least once. `authorize(request, responder, choice)`
    vetoes a reply by returning anything but True. `clock` defaults to the signer's. Call `expire`
    and `recover` every second or so, and `checkpoint` every few seconds. It is thread-safe.
    """

    _takes_async_hooks = False

    def __init__(
        self,
        store: Store,
        signer: Signer,
        *,
        dispatcher: Dispatcher | None = None,
        authorize: Authorize | None = None,
        clock: Callable[[], float] | None = None,
        token_ttl: int = _limits.DEFAULT_TOKEN_TTL,
        approval_ttl: int = _limits.DEFAULT_APPROVAL_TTL,
    ) -> None:
        self._plane = Parts(store, signer, dispatcher, authorize, clock, token_ttl, approval_ttl)
        for name, hook in (("dispatcher", dispatcher), ("authorize", authorize)):
            if inspect.iscoroutinefunction(hook) and not self._takes_async_hooks:
                raise InvalidInputError(name, "is async, which needs AsyncControlPlane")

    @property
    def questions(self) -> Questions:
        """Lists, watches and answers questions."""
        return Questions(self._plane)

    @property
    def approvals(self) -> Approvals:
        """Lists, watches and decides tool calls."""
        return Approvals(self._plane)

    @property
    def log(self) -> LogReader:
        """Gives checkpoints and proofs."""
        return self._plane.log

    def cancel(self, occurrence: Occurrence, *, reason: str = "") -> Outcome:
        """End the open request at an occurrence with a signed `cancelled` record.

        If it holds a question and a call, both are ended, and `record` is the call's.
        """
        return _cancelling.cancel(self._plane, occurrence, reason)

    def cancel_turn(
        self, *, conversation_id: str, turn_id: str, tenant_id: str | None = None, reason: str = ""
    ) -> int:
        """Stop a turn: cancel its open requests, and void its approvals that are not yet claimed.

        Gives the number cancelled. A run that waited on them resumes.
        """
        return _cancelling.cancel_turn(self._plane, tenant_id, conversation_id, turn_id, reason)

    def cancel_run(self, *, run_id: str, tenant_id: str | None = None, reason: str = "") -> int:
        """End a run from any state, and stop its turns. Gives the number of requests cancelled.

        A run that has yet to make a request is ended too, so its first is refused. The grants of
        its conversations end with it.
        """
        return _cancelling.cancel_run(self._plane, tenant_id, run_id, reason)

    def expire(self) -> int:
        """Sign the ending of every tenant's overdue and withdrawn requests. Gives their number.

        It also settles, and counts, those whose votes meet a threshold that has been lowered.
        """
        self._plane.keys.compare()
        count, queued = _ending.sweep(self._plane)
        _delivering.deliver(self._plane, queued)
        return count + _voting.recount(self._plane)

    def recover(self) -> int:
        """Free the runs whose leases ended, and deliver every resume that is due, in any tenant.

        A resume is due if its delivery failed or never happened, or if nobody has taken it a
        minute after its last delivery. Gives the number delivered.
        """
        _delivering.free_lapsed(self._plane)
        return _delivering.redeliver(self._plane)

    def checkpoint(self) -> int:
        """Sign a checkpoint of each log that has grown or whose key has changed. Gives how many.

        It signs only a tree that extends the largest that this control plane has signed or read.
        If one does not, it signs the others and raises `StoreError` with the code `log_damaged`.
        """
        return _checkpointing.checkpoint(self._plane)


class _Awaited(ControlPlane):
    _takes_async_hooks = True


class AsyncControlPlane(Twin[ControlPlane]):
    """`ControlPlane` for asyncio. No method blocks the loop, and its hooks may be async."""

    def __init__(
        self,
        store: Store,
        signer: Signer,
        *,
        dispatcher: Dispatcher | None = None,
        authorize: Authorize | None = None,
        clock: Callable[[], float] | None = None,
        token_ttl: int = _limits.DEFAULT_TOKEN_TTL,
        approval_ttl: int = _limits.DEFAULT_APPROVAL_TTL,
    ) -> None:
        blocking = _Awaited(
            store,
            signer,
            dispatcher=dispatcher,
            authorize=authorize,
            clock=clock,
            token_ttl=token_ttl,
            approval_ttl=approval_ttl,
        )
        # A hook may call the control plane again, so hooks need many threads.
        super().__init__(blocking, Lane(self, width=1024 if blocking._plane.has_hooks else 32))

    @property
    def questions(self) -> AsyncQuestions:
        """Lists, watches and answers questions."""
        return AsyncQuestions(self._blocking.questions, self._lane)

    @property
    def approvals(self) -> AsyncApprovals:
        """Lists, watches and decides tool calls."""
        return AsyncApprovals(self._blocking.approvals, self._lane)

    @property
    def log(self) -> AsyncLogReader:
        """Gives checkpoints and proofs."""
        return AsyncLogReader(self._blocking.log, self._lane)

    cancel = awaitable(ControlPlane.cancel)
    cancel_turn = awaitable(ControlPlane.cancel_turn)
    cancel_run = awaitable(ControlPlane.cancel_run)
    expire = awaitable(ControlPlane.expire)
    recover = awaitable(ControlPlane.recover)
    checkpoint = awaitable(ControlPlane.checkpoint)


def parts_of(control_plane: object) -> Parts:
    """What a server works with, whichever style of control plane it is given."""
    if isinstance(control_plane, AsyncControlPlane):
        control_plane = control_plane._blocking
    if not isinstance(control_plane, ControlPlane):
        raise fields.wrong_type("control_plane", "a ControlPlane", control_plane)
    return control_plane._plane
