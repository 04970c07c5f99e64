"""Following requests as they are made, voted on and settled.

A watch first gives what was open when it began, and then each later change in order. It reads the
store only when a write in its conversation or tenant has woken it.
"""

from collections.abc import AsyncGenerator, Generator
from typing import NamedTuple

from answerseal._threads import Lane, on_thread
from answerseal.service import _listing
from answerseal.service._listing import Prompt
from answerseal.service._parts import Parts
from answerseal.service._store.pages import Selection


class Batch(NamedTuple):
    prompts: list[Prompt]
    cursor: str
    more: bool  # whether the next batch can be read at once


class WatchReader:
    def __init__(self, plane: Parts, scope: Selection, after: str | None) -> None:
        self._plane, self._scope = plane, scope
        # Changes up to `start` came before the watch, and only those still open are given.
        self._position, self._start, self._store_id = (
            (0, -1, None) if after is None else _listing.parse_cursor("after", after)
        )

    def read(self) -> Batch:
        pages, store = self._plane.store.pages, self._plane.store
        head, store_id = store.requests.head_and_store(self._scope.tenant_id)
        store_id = store_id[:8]
        is_foreign = self._store_id not in (None, store_id)
        # The cursor of a store that was since restored or replaced says nothing of this one.
        if self._start < 0 or is_foreign or max(self._position, self._start) > head:
            self._position, self._start = 0, head
        self._store_id, start = store_id, f"{self._start}.{store_id}"
        opening = self._position < self._start
        read, until = (pages.opened, self._start) if opening else (pages.changed, head)
        shown: list[Prompt] = []
        more = False
        if self._position < until:
            page = read(self._scope, self._position, until, _listing.PAGE)
            shown, self._position, more = _listing.prompts(
                self._plane, page, start, by_opening=opening
            )
        return Batch(shown, f"{self._position}.{start}", more or opening)


def watch(plane: Parts, scope: Selection, after: str | None) -> Generator[Prompt, None, None]:
    reader = WatchReader(plane, scope, after)
    with plane.store.changes.subscribe([scope.key]) as subscription:
        while True:
            subscription.reset()
            batch = reader.read()
            yield from batch.prompts
            if not batch.more:
                subscription.wait(None)


async def watch_async(
    plane: Parts, scope: Selection, after: str | None, lane: Lane
) -> AsyncGenerator[Prompt, None]:
    reader = WatchReader(plane, scope, after)
    with plane.store.changes.subscribe([scope.key]) as subscription:
        while True:
            subscription.reset()
            batch = await on_thread(reader.read, lane=lane)
            for prompt in batch.prompts:
                yield prompt
            if not batch.more:
                await subscription.wait_async(None)
