"""The calls that stay open: edges' watches and workers' waits."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Iterator

from connectrpc.code import Code
from connectrpc.errors import ConnectError

from answerseal.server._errors import refusal


def stopping() -> ConnectError:
    return refusal(Code.UNAVAILABLE, "unavailable", "the server is stopping")


class Streams:
    """Counts each edge's open watches, across both services, and ends workers' waits on a stop."""

    def __init__(self, limit: int) -> None:
        self.closing = False
        self._limit = limit
        self._open: Counter[str] = Counter()
        self._waits: dict[asyncio.Timeout, asyncio.AbstractEventLoop] = {}

    @contextlib.contextmanager
    def slot(self, name: str) -> Iterator[None]:
        if self._open[name] >= self._limit:
            problem = f"this edge already has {self._limit} streams open, the limit"
            raise refusal(Code.RESOURCE_EXHAUSTED, "too_many_streams", problem)
        self._open[name] += 1
        try:
            yield
        finally:
            self._open[name] -= 1

    @contextlib.asynccontextmanager
    async def wait(self) -> AsyncIterator[None]:
        """What is awaited inside ends at once, as `unavailable`, when the server stops."""
        if self.closing:
            raise stopping()
        try:
            async with asyncio.timeout(None) as limit:
                self._waits[limit] = asyncio.get_running_loop()
                try:
                    yield
                finally:
                    del self._waits[limit]
        except TimeoutError:
            raise stopping() from None

    def close(self) -> None:
        """It may be called from any thread."""

        def end(limit: asyncio.Timeout) -> None:
            if limit in self._waits and not limit.expired():
                limit.reschedule(0)

        self.closing = True
        for limit, loop in self._waits.copy().items():
            loop.call_soon_threadsafe(end, limit)
