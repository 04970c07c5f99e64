"""What one process remembers between a call and its retry. None of it can approve a call."""

import asyncio
import time
from collections.abc import Coroutine, Hashable
from typing import Any, Generic, TypeVar

from answerseal._gate.gate_result import GateResult
from answerseal.integrations._mcp.results import Result

T = TypeVar("T")

REMEMBER_SECONDS = 600.0
LINGER_SECONDS = 30.0


class Recent(Generic[T]):
    """A mapping that forgets its oldest entries, by age and by number."""

    def __init__(self, seconds: float = REMEMBER_SECONDS, limit: int = 10_000) -> None:
        self._seconds, self._limit = seconds, limit
        self._entries: dict[Hashable, tuple[float, T]] = {}

    def put(self, key: Hashable, value: T) -> None:
        self._entries.pop(key, None)
        self._entries[key] = time.monotonic() + self._seconds, value
        self._forget()

    def get(self, key: Hashable) -> T | None:
        self._forget()
        return self._entries[key][1] if key in self._entries else None

    def pop(self, key: Hashable) -> T | None:
        self._forget()
        return self._entries.pop(key)[1] if key in self._entries else None

    def _forget(self) -> None:
        while self._entries:
            key, (deadline, _) = next(iter(self._entries.items()))
            if len(self._entries) <= self._limit and time.monotonic() < deadline:
                break
            del self._entries[key]


class Execution:
    """An approved call that has been started, in a task that outlives the request.

    Waiting for a person uses up the client's time, so a client may give up just as the tool starts.
    The tool is cancelled only once nobody has waited for it for `LINGER_SECONDS`.
    """

    def __init__(self, claim: GateResult, work: Coroutine[Any, Any, Result]) -> None:
        self.claim = claim
        self.task = asyncio.create_task(work)
        # If no retry comes for the tool's error, asyncio must not report it as overlooked.
        self.task.add_done_callback(lambda task: task.cancelled() or task.exception())
        self._waiters = 0
        self._timer: asyncio.TimerHandle | None = None

    async def ends_within(self, seconds: float | None) -> bool:
        if self._timer is not None:
            self._timer.cancel()
        self._waiters += 1
        try:
            await asyncio.wait([self.task], timeout=seconds)
        finally:
            self._waiters -= 1
            if not (self._waiters or self.task.done()):
                self._timer = self.task.get_loop().call_later(LINGER_SECONDS, self.task.cancel)
        return self.task.done()
