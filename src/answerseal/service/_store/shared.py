"""Shared commits: threads that do the same kind of write for one tenant share a transaction.

The first caller leads, and commits its own item on its own thread. Those who come meanwhile stand
in line. When the leader is done, the first in line leads next, and takes the others with it.

- Nobody is given a result before the commit.
- A `StoreError` is an outage, and fails the whole batch.
- After any other error, each item is tried alone, so one bad item cannot fail the rest.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

from answerseal._worker.errors import StoreError

BATCH = 32
Commit: TypeAlias = Callable[[list[Any], float], list[Any]]  # given the items and a deadline


class _Writer:
    __slots__ = ("batch", "deadline", "error", "item", "released", "result")

    def __init__(self, item: object, deadline: float) -> None:
        self.item = item
        self.deadline = deadline
        self.batch: list[_Writer] | None = None  # set when this caller is to lead
        self.result: object = None
        self.error: BaseException | None = None
        self.released = threading.Lock()
        self.released.acquire()


class SharedCommits:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lines: dict[Hashable, deque[_Writer]] = {}  # one for each commit under way

    def submit(self, key: Hashable, commit: Commit, item: object, deadline: float) -> Any:
        """Commit `item`, together with those that are submitted under the same key."""
        caller = _Writer(item, deadline)
        with self._lock:
            if (line := self._lines.get(key)) is None:
                self._lines[key] = deque()
                caller.batch = [caller]
            else:
                line.append(caller)
        if line is not None:
            self._stand_in_line(key, line, caller)
        if batch := caller.batch:
            try:
                _serve(batch, commit)
            except BaseException:
                _fail(batch, "a shared commit was interrupted")
                raise
            finally:
                self._hand_over(key, caller)
        if caller.error:
            raise caller.error
        return caller.result

    def _stand_in_line(self, key: Hashable, line: deque[_Writer], caller: _Writer) -> None:
        try:
            if caller.released.acquire(timeout=max(0, caller.deadline - time.monotonic())):
                return
            if self._leave(line, caller):
                raise StoreError("store_unavailable", "timed out behind the tenant's other writes")
            caller.released.acquire()  # Its batch is under way, and has a deadline of its own.
        except BaseException:
            # A caller that is interrupted just as it is made the leader must not strand the line.
            if not self._leave(line, caller) and caller.batch:
                _fail(caller.batch, "a shared commit was interrupted")
                self._hand_over(key, caller)
            raise

    def _leave(self, line: deque[_Writer], caller: _Writer) -> bool:
        with self._lock:
            if waiting := caller in line:
                line.remove(caller)
            return waiting

    def _hand_over(self, key: Hashable, leader: _Writer) -> None:
        batch, leader.batch = leader.batch or [], None
        with self._lock:
            if line := self._lines[key]:
                following = [line.popleft() for _ in range(min(BATCH, len(line)))]
                following[0].batch = following
                following[0].released.release()
            else:
                del self._lines[key]
        for caller in batch[1:]:
            caller.released.release()


def _serve(batch: list[_Writer], commit: Commit) -> None:
    try:
        results = commit([caller.item for caller in batch], batch[0].deadline)
    except StoreError as error:
        _fail(batch, error.detail, error.code)
    except Exception as error:
        if len(batch) == 1:
            batch[0].error = error
        else:
            for caller in batch:
                _serve([caller], commit)
    else:
        for caller, result in zip(batch, results, strict=True):
            caller.result = result


def _fail(batch: list[_Writer], detail: str, code: str = "store_unavailable") -> None:
    for caller in batch:
        caller.error = StoreError(code, detail)  # Threads must not share a traceback.
