"""What a database must provide: reads, serial writes for each tenant, and word of changes.

    database.read(lambda sql: sql.execute("SELECT ...", values).fetchone())
    database.write(tenant_key, lambda sql: sql.execute("UPDATE ...", values).rowcount)

A write is acknowledged only when it is on disk. Every call has a deadline, and raises `StoreError`
when that passes. A copy of the store, such as a backup, takes no write until it is adopted.
"""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from answerseal._worker.errors import StoreError
from answerseal.service._store.changes import TOPIC_BYTES, Changes
from answerseal.service._store.shared import SharedCommits
from answerseal.service._store.sql import Sql

T = TypeVar("T")
Item = TypeVar("Item")

READ_SECONDS = 10.0
WRITE_SECONDS = 30.0
READY_SECONDS = 3.0
# Neither is a tenant's key.
WHOLE_STORE, READY_KEY = bytes(32), b"\xff" * 32


def seconds_until(deadline: float) -> float:
    return min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX)


def needs_restore(cause: str) -> StoreError:
    return StoreError(
        "needs_restore",
        f"{cause}. Calls in it may have run since, so run `answerseal restore --in-place --store "
        "URL` with its URL. If the store was stopped and moved here with nothing lost, use --moved",
    )


class Database(ABC):
    def __init__(self) -> None:
        self._pid = os.getpid()
        self._closed = False
        self.changes = Changes(self._listen, self._check_usable)
        self._sender = os.urandom(TOPIC_BYTES)  # By this the listener knows our own wake-ups.
        self._shared = SharedCommits()
        self.is_new = False  # whether this opening made the store

    def select(self, statement: str, *values: object) -> list[Any]:
        return self.read(lambda sql: sql.execute(statement, values).fetchall())

    def read(self, work: Callable[[Sql], T]) -> T:
        """Run `work`, each of whose statements sees all that was committed before it."""
        self._check_usable()
        return self._query(work, time.monotonic() + READ_SECONDS)

    def write(self, tenant_key: bytes, work: Callable[[Sql], T]) -> T:
        """Run `work` in a durable transaction, alone among the tenant's writers.

        An exception rolls it back. `work` may be run again if its first run was rolled back.
        """
        self._check_usable()
        return self._transact(tenant_key, work, time.monotonic() + WRITE_SECONDS)

    def write_shared(
        self, tenant_key: bytes, work: Callable[[Sql, list[Item]], list[T]], item: Item
    ) -> T:
        """Like `write`, but threads that pass the same tenant and `work` share a transaction.

        `work` is given their items, and returns a result for each, in order.
        """
        self._check_usable()

        def commit(items: list[Item], deadline: float) -> list[T]:
            self._check_usable()
            return self._transact(tenant_key, lambda sql: work(sql, items), deadline)

        deadline = time.monotonic() + WRITE_SECONDS
        result: T = self._shared.submit((tenant_key, work), commit, item, deadline)
        return result

    def check_ready(self) -> None:
        """Raise `StoreError` unless the store can take a write now."""
        self._check_usable()
        self._transact(READY_KEY, self._probe, time.monotonic() + READY_SECONDS)

    @abstractmethod
    def check_original(self) -> None:
        """Raise `StoreError` if this is a copy of the store."""

    @abstractmethod
    def adopt(self, work: Callable[[Sql], T]) -> T:
        """Run `work` with no deadline, in a transaction that makes this copy the store itself."""

    @abstractmethod
    def scrub(self) -> None:
        """Leave nothing of what was deleted in the database's files, as far as a client can."""

    @abstractmethod
    def _query(self, work: Callable[[Sql], T], deadline: float) -> T: ...

    @abstractmethod
    def _transact(self, tenant_key: bytes, work: Callable[[Sql], T], deadline: float) -> T: ...

    @abstractmethod
    def _probe(self, sql: Sql) -> None:
        """Work that fails if the database cannot be written to."""

    @abstractmethod
    def _listen(self) -> None:
        """Tell `changes` of other processes' commits, for as long as it is wanted."""

    @abstractmethod
    def _release(self) -> None: ...

    def _check_usable(self) -> None:
        if self._closed:
            raise StoreError("store_closed", "the store has been closed")
        if os.getpid() != self._pid:
            raise StoreError("store_closed", "a store cannot cross a fork; open it in the child")

    def close(self) -> None:
        if not self._closed and os.getpid() == self._pid:
            self._closed = True
            self.changes.stop()
            self._release()


class StorePart:
    """Some of the store's methods."""

    def __init__(self, database: Database) -> None:
        self._database = database
