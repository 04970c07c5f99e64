"""The embedded store: SQLite in WAL mode, with every commit flushed to disk.

SQLite cannot notify another process. So a write adds its topics to a short table of recent
wake-ups, which each process reads every 10 ms while it has waiters.
"""

import contextlib
import os
import shutil
import sqlite3
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from typing import TypeVar

from answerseal import _files
from answerseal._worker.errors import StoreError
from answerseal.service._store import base, schema, urls
from answerseal.service._store.changes import shorten, split
from answerseal.service._store.sql import Cursor, Sql, Values
from answerseal.service._store.sqlite_connections import WAL_BYTES, Connections

T = TypeVar("T")

LEAST_VERSION = (3, 25, 0)
_POLL_SECONDS = 0.01
_WAKES_KEPT = 1024
_WAKES = """CREATE TABLE IF NOT EXISTS answerseal_wakes (
    number INTEGER PRIMARY KEY, sender BLOB NOT NULL, topics BLOB NOT NULL
)"""


class SqliteStore(base.Store):
    def __init__(self, path: str) -> None:
        super().__init__()
        if sqlite3.sqlite_version_info < LEAST_VERSION:
            least = ".".join(map(str, LEAST_VERSION))
            problem = f"this Python has SQLite {sqlite3.sqlite_version}, and {least} is needed"
            raise StoreError("store_unavailable", problem)
        self._remove_scratch: Callable[[], object] = lambda: None
        if path == urls.MEMORY:  # A real in-memory database would be private to one connection.
            folder = tempfile.mkdtemp(prefix="answerseal-")
            self._remove_scratch = weakref.finalize(self, _remove_folder, folder, self._pid)
            path = os.path.join(folder, "store.db")
        self._path = os.path.realpath(path)
        self._writing = threading.Lock()
        try:
            self._connections = Connections(self._path)
        except OSError as error:
            raise self._failure(error.strerror) from None
        try:
            self._use(_enter_wal, time.monotonic() + base.WRITE_SECONDS)
            self._migrate()
        except BaseException:
            self.close()
            raise

    def _migrate(self) -> None:
        def migrate(sql: Sql) -> None:
            schema.migrate(sql, "BLOB")
            sql.execute(_WAKES)

        # Another process's migration may take long, so there is no deadline behind it.
        if not self._read(_is_current):
            self._write_at_length(schema.LOCK, migrate)

    def _use(self, action: Callable[[sqlite3.Connection], T], deadline: float) -> T:
        """Run `action` on a connection, and again for as long as another process is in the way."""
        while True:
            self._check_usable()
            try:
                connection = self._connections.take()
                try:
                    return action(connection)
                finally:
                    self._connections.give_back(connection)
            except sqlite3.Error as error:
                busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
                if not busy or time.monotonic() > deadline:
                    raise self._failure(error) from None
            time.sleep(0.001)

    def _query(self, work: Callable[[Sql], T], deadline: float) -> T:
        return self._use(lambda connection: work(_Statements(connection)), deadline)

    def _transact(self, tenant_key: bytes, work: Callable[[Sql], T], deadline: float) -> T:
        if not self._writing.acquire(timeout=base.seconds_until(deadline)):
            raise self._failure("timed out behind other writes")
        try:
            result, topics = self._use(lambda connection: self._commit(connection, work), deadline)
        finally:
            self._writing.release()
        self._changes.publish(topics)
        return result

    def _commit(
        self, connection: sqlite3.Connection, work: Callable[[Sql], T]
    ) -> tuple[T, set[bytes]]:
        statements = _Statements(connection)
        try:
            connection.execute("BEGIN IMMEDIATE")
            if self._checkpoint_is_due():
                self._checkpoint()
                # Only a transaction that begins after a checkpoint can start the log afresh.
                connection.execute("ROLLBACK")
                connection.execute("BEGIN IMMEDIATE")
            result = work(statements)
            if statements.topics:
                self._announce(connection, statements.topics)
            connection.execute("COMMIT")
        finally:
            if connection.in_transaction:
                connection.execute("ROLLBACK")
        return result, statements.topics

    def _checkpoint_is_due(self) -> bool:
        try:
            return os.stat(f"{self._path}-wal").st_size > WAL_BYTES
        except OSError as error:  # Someone has removed the log, so a commit would be lost.
            raise self._failure(f"its write-ahead log: {error.strerror}") from None

    def _checkpoint(self) -> None:
        """Copy the log into the database. The caller holds the write lock.

        Before 3.51.3, SQLite can lose commits if a checkpoint starts just as another connection
        writes (its "WAL-reset bug"). Its automatic checkpoints hold no write lock, so they are off.
        """
        with contextlib.closing(self._connections.connect()) as connection:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _announce(self, connection: sqlite3.Connection, topics: set[bytes]) -> None:
        statement = "INSERT INTO answerseal_wakes (sender, topics) VALUES (?, ?)"
        number = connection.execute(statement, (self._sender, b"".join(topics))).lastrowid or 0
        if number % 64 == 0:
            oldest = number - _WAKES_KEPT
            connection.execute("DELETE FROM answerseal_wakes WHERE number < ?", (oldest,))

    def _probe(self, sql: Sql) -> None:
        sql.wake(base.READY_KEY)  # This is a real write, which a full disk refuses.

    def _listen(self) -> None:
        seen = None
        while self._changes.wanted():
            try:
                seen = self._start_hearing() if seen is None else self._hear(seen)
            except StoreError:  # The waiters' own reads report it.
                seen = None
                self._changes.set_hearing(False)
            time.sleep(_POLL_SECONDS)

    def _start_hearing(self) -> int:
        statement = "SELECT coalesce(max(number), 0) FROM answerseal_wakes"
        latest: int = self._read(lambda sql: sql.execute(statement).fetchone())[0]
        self._changes.set_hearing(True)
        return latest

    def _hear(self, seen: int) -> int:
        """Publish the wake-ups after number `seen`, and give the number of the last."""
        statement = "SELECT number, sender, topics FROM answerseal_wakes WHERE number > ?"
        wakes = self._read(lambda sql: sql.execute(f"{statement} ORDER BY 1", (seen,)).fetchall())
        if wakes and wakes[0][0] != seen + 1:  # Some were deleted before this process read them.
            self._changes.wake_all()
        for _, sender, topics in wakes:
            if sender != self._sender:
                self._changes.publish(split(topics))
        return wakes[-1][0] if wakes else seen

    def _release(self) -> None:
        self._connections.close()
        self._remove_scratch()

    def _failure(self, cause: object) -> StoreError:
        return StoreError("store_unavailable", f"{_files.describe(self._path)}: {cause}")

    def __repr__(self) -> str:
        return f"<Store sqlite {self._path!r}>"


class _Statements:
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


def _enter_wal(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA journal_mode = WAL")


def _is_current(sql: Sql) -> bool:
    tables = "SELECT 1 FROM sqlite_master WHERE name IN ('answerseal_schema', 'answerseal_wakes')"
    return len(sql.execute(tables).fetchall()) == 2 and schema.is_current(schema.version(sql))


def _remove_folder(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child runs this too, when it exits.
        shutil.rmtree(folder, ignore_errors=True)
