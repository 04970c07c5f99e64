"""Replies of one tenant that arrive together share a thread, a read and a commit.

With a thread each, they would spend more on handing the interpreter over than on their work.
"""

import asyncio
import threading
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from answerseal._threads import Lane, submit
from answerseal._wire.values import Outcome
from answerseal.server._access import in_lane
from answerseal.service import _replying
from answerseal.service._parts import Parts
from answerseal.service._replying import Submission
from answerseal.service._store.requests import BATCH

# It reads a reply out of its message, off the loop, as edited arguments can be megabytes long.
Reader: TypeAlias = Callable[[], Submission]
_Outcomes: TypeAlias = dict[Reader, Outcome | Exception]


class Replies:
    def __init__(self, plane: Parts) -> None:
        self._plane = plane
        self._lock = threading.Lock()
        # By loop and tenant: the batch that waits for its thread, and so can still be joined.
        self._waiting: dict[object, tuple[list[Reader], asyncio.Future[_Outcomes]]] = {}

    async def respond(self, tenant_id: str, read: Reader) -> Outcome:
        plane = self._plane
        if plane.has_hooks or plane.signing.is_remote():  # These block, so no thread is shared.
            return await in_lane(lambda: _replying.respond(plane, read()))
        batch, outcomes = self._join(tenant_id, read)
        try:
            outcome = (await asyncio.shield(outcomes))[read]
        finally:
            with self._lock:
                batch.remove(read)  # If its client has hung up, it need not be begun.
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _join(self, tenant_id: str, read: Reader) -> tuple[list[Reader], asyncio.Future[_Outcomes]]:
        key = asyncio.get_running_loop(), tenant_id
        with self._lock:
            if key not in self._waiting or len(self._waiting[key][0]) == BATCH:
                batch: list[Reader] = []
                job = submit(Lane(self, tenant_id), partial(self._respond_to_all, key, batch))
                self._waiting[key] = batch, asyncio.wrap_future(job)
            self._waiting[key][0].append(read)
            return self._waiting[key]

    def _respond_to_all(self, key: object, batch: list[Reader]) -> _Outcomes:
        with self._lock:
            if key in self._waiting and self._waiting[key][0] is batch:
                del self._waiting[key]
            readers = batch.copy()
        try:
            return dict(zip(readers, _replying.respond_to_all(self._plane, readers), strict=True))
        except Exception as error:  # If nobody awaited it, asyncio would log its message.
            return dict.fromkeys(readers, error)
