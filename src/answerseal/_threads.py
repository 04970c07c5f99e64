"""The one way in which blocking work leaves an event loop, and an async twin is made.

Work is submitted in a lane, such as one tenant's replies. A lane runs only as many jobs at once as
it is wide. The others wait in order, and hold no thread meanwhile. Lanes do not compete for
threads, so one that is stuck holds up no other.

    class AsyncWorker(Twin[Worker]):
        claim = awaitable(Worker.claim)

Only a wait or a watch is written twice, because it must hold no thread.
"""

import asyncio
import atexit
import contextvars
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Hashable, Mapping, Sequence
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_IDLE_SECONDS = 10.0


class Lane(NamedTuple):
    """An exiting process waits for the lane's jobs, unless they may be `abandoned`."""

    work: Hashable
    tenant_id: str = ""
    width: int = 1
    abandoned: bool = False


class Awaiter(NamedTuple):
    """The task that awaits a job. `left` is done once that task has been cancelled."""

    loop: asyncio.AbstractEventLoop
    left: Future[None]


SHARED = Lane("shared", width=256)
caller: contextvars.ContextVar[Awaiter | None] = contextvars.ContextVar(
    "answerseal.awaiting", default=None
)


class _Job(NamedTuple):
    future: Future[Any]
    work: Callable[[], Any]


class _Backlog:
    def __init__(self) -> None:
        self.threads = 0
        self.waiting: deque[_Job] = deque()


class _ThreadPool:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._lines: dict[Lane, _Backlog] = {}
        self._idle: list[SimpleQueue[Lane]] = []

    def submit(self, lane: Lane, job: _Job) -> None:
        with self._changed:
            line = self._lines.get(lane) or _Backlog()
            while line.waiting and line.waiting[0].future.cancelled():
                line.waiting.popleft()
            if line.threads < lane.width:
                if self._idle:
                    self._idle.pop().put(lane)
                else:
                    name = "answerseal"
                    threading.Thread(None, self._serve, name, (lane,), daemon=True).start()
                line.threads += 1
            line.waiting.append(job)
            self._lines[lane] = line

    def _serve(self, lane: Lane) -> None:
        calls: SimpleQueue[Lane] = SimpleQueue()
        while True:
            while job := self._take(lane, calls):
                _run(job)
            try:
                lane = calls.get(timeout=_IDLE_SECONDS)
            except Empty:
                with self._changed:
                    if calls.empty():
                        return self._idle.remove(calls)
                lane = calls.get()

    def _take(self, lane: Lane, calls: SimpleQueue[Lane]) -> _Job | None:
        """The lane's next job. With none, the thread leaves the lane and falls idle."""
        with self._changed:
            if (line := self._lines[lane]).waiting:
                return line.waiting.popleft()
            self._idle.append(calls)
            line.threads -= 1
            if not line.threads:
                del self._lines[lane]
                self._changed.notify_all()
            return None

    def finish(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: all(lane.abandoned for lane in self._lines))


def _run(job: _Job) -> None:
    if job.future.set_running_or_notify_cancel():
        try:
            job.future.set_result(job.work())
        except BaseException as error:
            job.future.set_exception(error)


def _start_afresh() -> None:
    global _pool
    _pool = _ThreadPool()


_pool = _ThreadPool()
atexit.register(lambda: _pool.finish())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)  # A fork loses every thread.


def submit(lane: Lane, job: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    _pool.submit(lane, _Job(future, job))
    return future


async def on_thread(job: Callable[..., T], /, *args: object, lane: Lane = SHARED) -> T:
    """Await a blocking job. Once begun it runs to its end, even if its caller is cancelled."""
    awaiting, context = Awaiter(asyncio.get_running_loop(), Future()), contextvars.copy_context()
    context.run(caller.set, awaiting)
    try:
        return await asyncio.wrap_future(submit(lane, lambda: context.run(job, *args)))
    except asyncio.CancelledError:
        awaiting.left.set_result(None)
        raise


def caller_has_left() -> bool:
    """Whether this job's result is no longer awaited."""
    awaiting = caller.get()
    return awaiting is not None and awaiting.left.done()


class Twin(Generic[T]):
    """The base of a class whose methods are those of `blocking`, to be awaited."""

    def __init__(self, blocking: T, lane: Lane) -> None:
        self._blocking = blocking
        self._lane = lane

    def _lane_of(self, tenant_id: str) -> Lane:
        return self._lane._replace(tenant_id=tenant_id)


def awaitable(
    method: Callable[Concatenate[Any, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    """A `Twin`'s form of a blocking method. Each tenant's calls have a lane of their own."""

    @functools.wraps(method)
    async def twin(self: Twin[Any], /, *args: P.args, **kwargs: P.kwargs) -> T:
        job = functools.partial(method, self._blocking, *args, **kwargs)
        return await on_thread(job, lane=self._lane_of(_tenant_named(args, kwargs)))

    return twin


def _tenant_named(args: Sequence[object], kwargs: Mapping[str, object]) -> str:
    """A call names its tenant by keyword, or through its occurrence or its resume."""
    given = (getattr(each, "tenant_id", None) for each in (*args, *kwargs.values()))
    return next((each for each in (kwargs.get("tenant_id"), *given) if isinstance(each, str)), "")
