"""A worker for asyncio. Each operation is the blocking one on a thread, but a wait holds none."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Concatenate, TypeVar

from answerseal._errors import AnswersealError
from answerseal._model import Occurrence, Responder, ToolCall, fields
from answerseal._model.scope import Scope
from answerseal._threads import Lane, Twin, awaitable, on_thread, submit
from answerseal._verification.results import VerifiedApproval
from answerseal._worker import arguments, waiting
from answerseal._worker.attempts import Attempt
from answerseal._worker.covering import Terms
from answerseal._worker.values import Resume
from answerseal._worker.worker import BaseWorker
from answerseal.grants import VerifiedGrant
from answerseal.policy import Policy

T = TypeVar("T")

_CALLS_AT_ONCE = 32


class BaseAsyncWorker(Twin[BaseWorker]):
    def __init__(self, blocking: BaseWorker) -> None:
        super().__init__(blocking, Lane(blocking, width=_CALLS_AT_ONCE))

    ask = awaitable(BaseWorker.ask)
    request_approval = awaitable(BaseWorker.request_approval)
    withdraw = awaitable(BaseWorker.withdraw)
    pending = awaitable(BaseWorker.pending)
    answered = awaitable(BaseWorker.answered)
    get_answer = awaitable(BaseWorker.get_answer)
    get_approval = awaitable(BaseWorker.get_approval)
    turn_stopped = awaitable(BaseWorker.turn_stopped)
    store_result = awaitable(BaseWorker.store_result)
    park = awaitable(BaseWorker.park)
    renew = awaitable(BaseWorker.renew)
    release = awaitable(BaseWorker.release)
    complete = awaitable(BaseWorker.complete)
    get_run = awaitable(BaseWorker.get_run)

    async def claim(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        *,
        responders: Sequence[Responder] | None = None,
        policy: Policy | None = None,
    ) -> VerifiedApproval:
        """As `Worker.claim`. If this is cancelled, the approval is left for this worker's retry."""
        at = fields.instance("occurrence", occurrence, Occurrence)
        return await self._attempt(at, self._blocking._claim, at, call, responders, policy)

    async def claim_granted(
        self,
        occurrence: Occurrence,
        call: ToolCall,
        scopes: Sequence[Scope],
        *,
        grant_seconds: int,
        responders: Sequence[Responder] | None = None,
        run_id: str | None = None,
    ) -> tuple[VerifiedGrant, ...]:
        """As `Worker.claim_granted`. If this is cancelled, this worker's retry can still pass."""
        worker, at = self._blocking, fields.instance("occurrence", occurrence, Occurrence)
        terms = Terms(grant_seconds, arguments.responders(responders))
        lane = self._lane_of(at.tenant_id)
        use = await on_thread(worker._find_use, at, call, scopes, terms, run_id, lane=lane)
        await self._attempt(at, worker._claim_use, use)
        return use.grants

    async def _attempt(
        self, at: Occurrence, claim: Callable[Concatenate[Attempt, ...], T], *given: object
    ) -> T:
        attempt = self._blocking._attempts.begin(at)
        try:
            return await on_thread(claim, attempt, *given, lane=self._lane_of(at.tenant_id))
        except asyncio.CancelledError:
            attempt.give_back()
            raise

    async def wait(
        self, occurrences: Sequence[Occurrence], *, timeout: float | None = None
    ) -> bool:
        """Wait until all these requests are decided. False if `timeout` seconds pass first.

        Meanwhile it renews the lease of any of their runs that this worker holds.
        """
        backend, holder = self._blocking._backend, self._blocking._holder
        awaited, holds = waiting.occurrences(occurrences), True
        lane = self._lane_of(awaited[0].tenant_id if awaited else "")
        with waiting.lasting(timeout):
            for seconds in waiting.slices(timeout, holder.lease):
                holds = holds and await on_thread(backend.keep_leases, holder, awaited, lane=lane)
                if await backend.wait_until_settled_async(awaited, seconds):
                    return True
        return False

    async def take(self, resume: Resume) -> bool:
        """Try to become the run's one holder. If this is cancelled, the run is released again."""
        taken: Future[bool] = Future()
        lane = self._lane_of(fields.instance("resume", resume, Resume).tenant_id)

        def attempt() -> bool:
            taken.set_result(result := self._blocking.take(resume))
            return result

        def give_back() -> None:
            with suppress(AnswersealError):  # If the store is down, the lease's end frees the run.
                self._blocking.release(run_id=resume.run_id, tenant_id=resume.tenant_id)

        def undo(done: Future[bool]) -> None:
            if done.result():
                submit(lane, give_back)

        try:
            return await on_thread(attempt, lane=lane)
        except asyncio.CancelledError:
            taken.add_done_callback(undo)
            raise

    async def next_resume(
        self, *, timeout: float | None = None, tenant_id: str = "", any_tenant: bool = False
    ) -> Resume | None:
        """Wait for a queued run and take it, with no broker. None if `timeout` seconds pass."""
        backend, holder = self._blocking._backend, self._blocking._holder
        scope = waiting.tenant(tenant_id, any_tenant)
        with waiting.lasting(timeout):
            for seconds in waiting.slices(timeout, holder.lease):
                while free := await backend.wait_for_resumes_async(scope, seconds):
                    for resume in free:
                        if await self.take(resume):
                            return resume
                    seconds = 0
        return None


def as_blocking(worker: object) -> BaseWorker:
    """The same worker, with the same leases, in the blocking style."""
    if isinstance(worker, BaseAsyncWorker):
        return worker._blocking
    if not isinstance(worker, BaseWorker):
        raise fields.wrong_type("worker", "a Worker or a RemoteWorker, of either style", worker)
    return worker


def as_async(worker: object) -> BaseAsyncWorker:
    """The same worker, with the same leases, in the awaitable style."""
    return worker if isinstance(worker, BaseAsyncWorker) else BaseAsyncWorker(as_blocking(worker))
