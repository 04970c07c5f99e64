"""Following requests as they are made, voted on and settled.

A watch first gives what was open when it began, and then each later change in order. It reads the
store only when a write in its conversation or tenant has woken it.
"""

import asyncio
from collections.abc import AsyncGenerator, Generator
from functools import partial
from typing import NamedTuple

from answerseal.service import _listing
from answerseal.service._listing import Prompt
from answerseal.service._plane import Plane
from answerseal.service._store import pages, requests
from answerseal.service._store.pages import Scope


class Batch(NamedTuple):
    prompts: list[Prompt]
    cursor: str
    more: bool  # whether the next batch can be read at once


class Reader:
    def __init__(self, plane: Plane, scope: Scope, after: str | None) -> None:
        self._plane, self._scope = plane, scope
        self._head = partial(requests.head, tenant_id=scope.tenant_id)
        # Changes up to `start` came before the watch, and only those still open are given.
        self._position, self._start = (
            (0, -1) if after is None else _listing.parse_cursor("after", after)
        )

    def read(self) -> Batch:
        store, head = self._plane.store, self._plane.store._read(self._head)
        # A cursor from beyond the head means that the store was restored or replaced.
        if self._start < 0 or max(self._position, self._start) > head:
            self._position, self._start = 0, head
        opening = self._position < self._start
        read, until = (pages.opened, self._start) if opening else (pages.changed, head)
        shown: list[Prompt] = []
        more = False
        if self._position < until:
            span = self._position, until, _listing.PAGE
            page = store._read(lambda sql: read(sql, self._scope, *span))
            shown, self._position, more = _listing.prompts(
                self._plane, page, self._start, by_opening=opening
            )
        return Batch(shown, f"{self._position}.{self._start}", more or opening)


def watch(plane: Plane, scope: Scope, after: str | None) -> Generator[Prompt, None, None]:
    reader = Reader(plane, scope, after)
    with plane.store._changes.subscribe([scope.key]) as subscription:
        while True:
            subscription.reset()
            batch = reader.read()
            yield from batch.prompts
            if not batch.more:
                subscription.wait(None)


async def watch_async(
    plane: Plane, scope: Scope, after: str | None
) -> AsyncGenerator[Prompt, None]:
    reader = Reader(plane, scope, after)
    with plane.store._changes.subscribe([scope.key]) as subscription:
        while True:
            subscription.reset()
            batch = await asyncio.to_thread(reader.read)
            for prompt in batch.prompts:
                yield prompt
            if not batch.more:
                await subscription.wait_async(None)
