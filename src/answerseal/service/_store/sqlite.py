"""The embedded store: SQLite in WAL mode, with every commit flushed to disk."""

import contextlib
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from answerseal import _files
from answerseal._errors import InvalidInputError
from answerseal._worker.errors import StoreError
from answerseal.service._store import schema
from answerseal.service._store.base import Store
from answerseal.service._store.changes import shorten
from answerseal.service._store.sql import Cursor, Sql, Values

T = TypeVar("T")

_BUSY_SECONDS = 30.0
_POLL_SECONDS = 0.01
_creating = threading.Lock()


class SqliteStore(Store):
    def __init__(self, path: str) -> None:
        super().__init__()
        if not path or "\0" in path:
            raise InvalidInputError("url", "needs a file's path after sqlite:///")
        # A real in-memory database would be private to one connection.
        self._scratch = tempfile.TemporaryDirectory() if path == ":memory:" else None
        self._path = os.path.abspath(
            os.path.join(self._scratch.name, "store.db") if self._scratch else path
        )
        self._readers: list[sqlite3.Connection] = []
        self._writing = threading.Lock()
        try:
            self._create()
            self._writer = self._connect()
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from None
        try:
            self._enter_wal()
            self._write(schema.LOCK, lambda sql: schema.migrate(sql, "BLOB"))
        except BaseException:
            self.close()
            raise

    def _create(self) -> None:
        # The lock, because closing any descriptor of a file drops this process's locks on it.
        with _creating, contextlib.suppress(FileExistsError):
            os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync alone stops at the cache
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _enter_wal(self) -> None:
        # Changing the journal mode does not wait for other processes, so this does.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._writer.execute("PRAGMA journal_mode = WAL")
            except sqlite3.Error as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise self._failure(error) from None
                time.sleep(_POLL_SECONDS)
            else:
                return

    def _query(self, work: Callable[[Sql], T], deadline: float) -> T:
        try:
            try:
                connection = self._readers.pop()
            except IndexError:
                connection = self._connect()
            try:
                return work(_Sql(connection))
            finally:
                if self._closed:
                    connection.close()
                else:
                    self._readers.append(connection)
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def _transact(self, tenant_key: bytes, work: Callable[[Sql], T], deadline: float) -> T:
        connection = self._writer
        sql = _Sql(connection)
        with self._writing:
            try:
                try:
                    connection.execute("BEGIN IMMEDIATE")
                    result = work(sql)
                    connection.execute("COMMIT")
                finally:
                    if connection.in_transaction:
                        connection.execute("ROLLBACK")
            except sqlite3.Error as error:
                raise self._failure(error) from None
        self._changes.publish(sql.topics)
        return result

    def _listen(self) -> None:
        # data_version moves when another connection commits. It is read from shared memory.
        connection, seen = None, None
        while self._changes.wanted():
            with contextlib.suppress(sqlite3.Error):  # the waiters' own reads report it
                connection = connection or self._connect()
                version = connection.execute("PRAGMA data_version").fetchone()
                if version != seen:
                    seen = version
                    self._changes.wake_all()
            self._changes.stopped.wait(_POLL_SECONDS)
        if connection:
            connection.close()

    def _release(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._readers.pop().close()
        with self._writing:
            self._writer.close()
        if self._scratch:
            self._scratch.cleanup()

    def _failure(self, error: Exception) -> StoreError:
        cause = error.strerror if isinstance(error, OSError) else error
        return StoreError("store_unavailable", f"{_files.describe(self._path)}: {cause}")

    def __repr__(self) -> str:
        return f"<Store sqlite {self._path!r}>"


class _Sql:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.topics: set[bytes] = set()

    def execute(self, statement: str, values: Values = ()) -> Cursor:
        return self._connection.execute(statement, values)

    def execute_many(self, statement: str, rows: Sequence[Values]) -> int:
        return self._connection.executemany(statement, rows).rowcount if rows else 0

    def defer(self, statement: str, rows: Sequence[Values]) -> None:
        self.execute_many(statement, rows)

    def wake(self, *topics: bytes) -> None:
        self.topics |= shorten(topics)
