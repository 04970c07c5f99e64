"""A worker for asyncio. Each operation is the blocking one on a thread, but a wait holds none."""

import asyncio
import functools
import threading
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from answerseal._errors import AnswersealError
from answerseal._model import Occurrence, fields
from answerseal._worker import waiting
from answerseal._worker.values import Resume
from answerseal._worker.worker import BaseWorker

P = ParamSpec("P")
T = TypeVar("T")


def on_a_thread(
    method: Callable[Concatenate[Any, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    """The awaitable form of a method of `self._blocking`."""

    @functools.wraps(method)
    async def wrapper(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, self._blocking, *args, **kwargs)

    return wrapper


class BaseAsyncWorker:
    def __init__(self, blocking: BaseWorker) -> None:
        self._blocking = blocking

    ask = on_a_thread(BaseWorker.ask)
    request_approval = on_a_thread(BaseWorker.request_approval)
    withdraw = on_a_thread(BaseWorker.withdraw)
    pending = on_a_thread(BaseWorker.pending)
    answered = on_a_thread(BaseWorker.answered)
    get_answer = on_a_thread(BaseWorker.get_answer)
    get_approval = on_a_thread(BaseWorker.get_approval)
    turn_stopped = on_a_thread(BaseWorker.turn_stopped)
    claim = on_a_thread(BaseWorker.claim)
    store_result = on_a_thread(BaseWorker.store_result)
    park = on_a_thread(BaseWorker.park)
    renew = on_a_thread(BaseWorker.renew)
    release = on_a_thread(BaseWorker.release)
    complete = on_a_thread(BaseWorker.complete)
    get_run = on_a_thread(BaseWorker.get_run)

    async def wait(
        self, occurrences: Sequence[Occurrence], *, timeout: float | None = None
    ) -> bool:
        """Wait until all these requests are decided. False if `timeout` seconds pass first.

        Meanwhile it renews the lease of any of their runs that this worker holds.
        """
        backend, holder = self._blocking._backend, self._blocking._holder
        awaited, holds = waiting.occurrences(occurrences), True
        for seconds in waiting.slices(timeout, holder.lease):
            holds = holds and await asyncio.to_thread(backend.keep_leases, holder, awaited)
            if await backend.wait_until_settled_async(awaited, seconds):
                return True
        return False

    async def take(self, resume: Resume) -> bool:
        """Try to become the run's one holder. If this is cancelled, the run is released again."""
        taken: Future[bool] = Future()

        def attempt() -> bool:
            taken.set_result(result := self._blocking.take(resume))
            return result

        def give_back() -> None:
            with suppress(AnswersealError):  # If the store is down, the lease's end frees the run.
                self._blocking.release(run_id=resume.run_id, tenant_id=resume.tenant_id)

        def undo(done: Future[bool]) -> None:
            if done.result():
                threading.Thread(target=give_back, name="answerseal-release").start()

        try:
            return await asyncio.to_thread(attempt)
        except asyncio.CancelledError:
            taken.add_done_callback(undo)
            raise

    async def next_resume(
        self, *, timeout: float | None = None, tenant_id: str = "", any_tenant: bool = False
    ) -> Resume | None:
        """Wait for a queued run and take it, with no broker. None if `timeout` seconds pass."""
        backend, holder = self._blocking._backend, self._blocking._holder
        scope = waiting.tenant(tenant_id, any_tenant)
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
