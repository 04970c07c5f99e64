"""The calls that stay open: edges' watches and workers' waits."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Iterator

from connectrpc.code import Code
from connectrpc.errors import ConnectError

from answerseal.server._access import caller
from answerseal.server._errors import refusal


def stopping() -> ConnectError:
    return refusal(Code.UNAVAILABLE, "unavailable", "the server is stopping")


class Streams:
    """Counts each edge's open watches and each worker's open waits, and ends waits on a stop."""

    def __init__(self, watches_each: int, waits_each: int) -> None:
        self.closing = False
        self.watches = 0
        self._watches_each, self._waits_each = watches_each, waits_each
        self._watching: Counter[str] = Counter()
        self._waiting: Counter[str] = Counter()
        self._waits: dict[asyncio.Timeout, asyncio.AbstractEventLoop] = {}

    @property
    def waits(self) -> int:
        return len(self._waits)

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        with _slot(self._watching, self._watches_each, "edge", "streams"):
            self.watches += 1
            try:
                yield
            finally:
                self.watches -= 1

    @contextlib.asynccontextmanager
    async def wait(self) -> AsyncIterator[None]:
        """What is awaited inside ends at once, as `unavailable`, when the server stops."""
        if self.closing:
            raise stopping()
        try:
            async with asyncio.timeout(None) as limit:
                self._waits[limit] = asyncio.get_running_loop()
                try:
                    with _slot(self._waiting, self._waits_each, "worker", "waits"):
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


@contextlib.contextmanager
def _slot(counts: Counter[str], limit: int, role: str, what: str) -> Iterator[None]:
    name = caller.get().name
    if counts[name] >= limit:
        problem = f"this {role} already has {limit:,} {what} open, the limit"
        raise refusal(Code.RESOURCE_EXHAUSTED, "too_many_streams", problem)
    counts[name] += 1
    try:
        yield
    finally:
        counts[name] -= 1
