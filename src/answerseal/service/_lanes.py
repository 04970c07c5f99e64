"""Threads for blocking work, shared out so that no tenant can use them all up.

Work is submitted in a lane, such as one tenant's replies. A lane runs only as many jobs at once as
it is wide. The others wait in order, and hold no thread meanwhile.
"""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")
_Job: TypeAlias = tuple[Future[Any], Callable[[], object]]

_THREADS = 2048  # They are started only as they are needed.


class Lane(NamedTuple):
    work: str
    owner: str = ""
    width: int = 1


class _Traffic:
    def __init__(self) -> None:
        self.running = 0
        self.waiting: deque[_Job] = deque()


class Lanes:
    """`start` runs a function on another thread. By default that is one of a pool's."""

    def __init__(self, start: Callable[[Callable[[], None]], object] | None = None) -> None:
        self._start = start or ThreadPoolExecutor(_THREADS, "answerseal-lane").submit
        self._lock = threading.Lock()
        self._busy: dict[Lane, _Traffic] = {}

    def submit(self, lane: Lane, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            traffic = self._busy.get(lane) or self._busy.setdefault(lane, _Traffic())
            while traffic.waiting and traffic.waiting[0][0].cancelled():
                traffic.waiting.popleft()
            if traffic.running < lane.width:
                self._start(partial(self._drain, lane, traffic))
                traffic.running += 1
            traffic.waiting.append((future, job))
        return future

    def _drain(self, lane: Lane, traffic: _Traffic) -> None:
        while True:
            with self._lock:
                if not traffic.waiting:
                    traffic.running -= 1
                    if not traffic.running:
                        del self._busy[lane]
                    return
                future, job = traffic.waiting.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except BaseException as error:
                    future.set_exception(error)


class InLane(Executor):
    """One lane, in the form that asyncio takes."""

    def __init__(self, lanes: Lanes, lane: Lane) -> None:
        self._lanes, self._lane = lanes, lane

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return self._lanes.submit(self._lane, partial(fn, *args, **kwargs))
