"""Replies that arrive together share one thread, one read and one commit.

Apart, each would pay for its own flush to disk, and their threads would fight over the interpreter.
"""

import asyncio
import contextvars
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from answerseal.service import StoreError
from answerseal.service._flow import Flow, Shared, send
from answerseal.service._store.tables import BATCH


@dataclass
class _Rider:
    flow: Flow[Any]
    reply: object
    error: Exception | None
    arrival: asyncio.Future[tuple[bool, Any]]
    context: contextvars.Context
    done: bool = False
    step: Any = None


class Convoys:
    """A queue for each tenant that has replies under way, so no tenant waits for another."""

    def __init__(self) -> None:
        self._queues: dict[object, list[_Rider]] = {}
        self._drivers: set[asyncio.Task[None]] = set()

    async def advance(
        self, tenant_id: str, flow: Flow[Any], reply: object, error: Exception | None
    ) -> tuple[bool, Any]:
        """An `Advance` for `run_async`, once it is given a tenant."""
        loop = asyncio.get_running_loop()
        rider = _Rider(flow, reply, error, loop.create_future(), contextvars.copy_context())
        if (key := (loop, tenant_id)) not in self._queues:
            self._queues[key] = []
            self._drivers.add(driver := loop.create_task(self._drive(key)))
            driver.add_done_callback(self._drivers.discard)
        self._queues[key].append(rider)
        return await rider.arrival

    async def _drive(self, key: object) -> None:
        queue, riders = self._queues[key], []
        try:
            while queue:
                riders = [rider for rider in queue[:BATCH] if not rider.arrival.cancelled()]
                del queue[:BATCH]
                await asyncio.to_thread(_travel, riders)
                for rider in riders:
                    if rider.arrival.cancelled():
                        continue
                    if rider.error is None:
                        rider.arrival.set_result((rider.done, rider.step))
                    else:
                        rider.arrival.set_exception(rider.error)
        finally:
            del self._queues[key]
            for rider in riders + queue:
                rider.arrival.cancel()  # only those that have no outcome


def _travel(riders: list[_Rider]) -> None:
    """Advance each flow until it ends, fails, or needs the event loop."""
    while riders:
        groups: dict[Callable[[list[Any]], list[Any]], list[_Rider]] = {}
        for rider in riders:
            try:
                rider.done, rider.step = rider.context.run(
                    send, rider.flow, rider.reply, rider.error
                )
                rider.error = None
            except Exception as error:
                rider.error = error
            else:
                if not rider.done and isinstance(rider.step, Shared):
                    groups.setdefault(rider.step.perform, []).append(rider)
        riders = [rider for group in groups.values() for rider in group]
        for perform, group in groups.items():
            _share(perform, group)


def _share(perform: Callable[[list[Any]], list[Any]], group: list[_Rider]) -> None:
    try:
        replies = perform([rider.step.item for rider in group])
    except Exception as error:
        # An outage is everyone's, and its commit may stand. Any other failure was rolled back,
        # and may be the fault of one alone.
        outage = isinstance(error, StoreError) and error.code == "store_unavailable"
        for rider in group:
            if outage or len(group) == 1:
                rider.error = error
            else:
                _share(perform, [rider])
    else:
        for rider, reply in zip(group, replies, strict=True):
            rider.reply = reply
