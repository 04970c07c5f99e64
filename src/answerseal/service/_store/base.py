"""What a database must provide: reads, serial writes per tenant, and word of changes."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self, TypeVar

from answerseal.service._errors import StoreError
from answerseal.service._store.changes import Changes
from answerseal.service._store.tables import Tables

T = TypeVar("T")


class Store(ABC):
    """The database that workers and control planes share. Get one from `open_store`.

    It is safe to share between threads and event loops, but not across a fork.
    """

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._closed = False
        self._changes = Changes(self._listen)

    @abstractmethod
    def _read(self, work: Callable[[Tables], T]) -> T:
        """Run `work`, each of whose statements sees all that was committed before it."""

    @abstractmethod
    def _write(self, tenant: bytes, work: Callable[[Tables], T]) -> T:
        """Run `work` in a durable transaction, alone among the tenant's writers.

        An exception rolls it back. `work` may be run again if its first run was rolled back.
        """

    @abstractmethod
    def _listen(self) -> None:
        """Tell `_changes` of other processes' commits, for as long as it is wanted."""

    @abstractmethod
    def _release(self) -> None: ...

    def _check_usable(self) -> None:
        if self._closed:
            raise StoreError("store_closed", "the store has been closed")
        if os.getpid() != self._pid:
            raise StoreError("store_closed", "a store cannot cross a fork; open it in the child")

    def close(self) -> None:
        """Close the connections. Later calls, and waits under way, raise `StoreError`."""
        if not self._closed and os.getpid() == self._pid:
            self._closed = True
            self._changes.stop()
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
