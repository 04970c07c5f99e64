"""The embedded store: SQLite in WAL mode, with every commit flushed to disk.

SQLite cannot notify another process. So a write adds its topics to a short table of recent
wake-ups, which each process reads every 10 ms while it has waiters.
"""

import contextlib
import math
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
from answerseal._errors import InvalidInputError
from answerseal._worker.errors import StoreError
from answerseal.service._store import database, schema, sqlite_copy, urls
from answerseal.service._store.changes import shorten, split
from answerseal.service._store.sql import Cursor, Sql, Values
from answerseal.service._store.sqlite_connections import WAL_BYTES, SqliteConnections

T = TypeVar("T")

LEAST_VERSION = (3, 25, 0)
_POLL_SECONDS = 0.01
_WAKES_KEPT = 1024
_WAKES = """CREATE TABLE IF NOT EXISTS answerseal_wakes (
    number INTEGER PRIMARY KEY, sender BLOB NOT NULL, topics BLOB NOT NULL
)"""


class Sqlite(database.Database):
    def __init__(self, path: str) -> None:
        super().__init__()
        if sqlite3.sqlite_version_info < LEAST_VERSION:
            least = ".".join(map(str, LEAST_VERSION))
            problem = f"this Python has SQLite {sqlite3.sqlite_version}, and {least} is needed"
            raise StoreError("store_unavailable", problem)
        self._remove_scratch: Callable[[], object] = lambda: None
        self._writing = threading.Lock()
        self._check_writable: Callable[[], None] = lambda: None
        self._path = self._name = self._scratch() if path == urls.MEMORY else os.path.realpath(path)
        try:
            self._open()
        except OSError as error:
            raise self._failure(error.strerror) from None
        except InvalidInputError as error:
            raise StoreError("store_unavailable", error.problem) from None

    def _open(self) -> None:
        """A backup, or a file that cannot be written, is read from a copy and stays as it is."""
        self._connections, refusal = SqliteConnections(self._path), None
        if sqlite_copy.is_read_only(self._path):
            refusal = self._refuse_as_read_only
        elif sqlite_copy.is_backup(self._path):
            refusal = _refuse_as_backup
        if refusal:
            self._path = self._scratch()
            sqlite_copy.copy(self._name, self._path)
            self._connections = SqliteConnections(self._path)
        try:
            self._use(_enter_wal, time.monotonic() + database.WRITE_SECONDS)
            # Another process's migration may take long, so there is no deadline behind it.
            if not self.read(_is_current):
                self.is_new = not self.adopt(_migrate)
        except BaseException:
            self.close()
            raise
        self._check_writable = refusal or self._check_writable

    def _scratch(self) -> str:
        """A path that is deleted with the store. A database in memory would have one connection."""
        folder = os.path.realpath(tempfile.mkdtemp(prefix="answerseal-"))
        self._remove_scratch = weakref.finalize(self, _remove_folder, folder, self._pid)
        return os.path.join(folder, "store.db")

    def _refuse_as_read_only(self) -> None:
        raise self._failure("the file or its folder is read-only")

    def check_original(self) -> None:
        self._check_writable()

    def adopt(self, work: Callable[[Sql], T]) -> T:
        """A backup loses its mark as `sqlite_copy.restoring` copies it, and never here."""
        return self._transact(database.WHOLE_STORE, work, math.inf)

    def scrub(self) -> None:
        """Deleted rows are overwritten as they go, so only the write-ahead log still holds them."""
        deadline = time.monotonic() + database.WRITE_SECONDS
        while time.monotonic() < deadline:
            with self._writing:
                if self._use(self._cut_log, deadline):
                    return
            time.sleep(_POLL_SECONDS)
        raise self._failure("a reader keeps erased text in its write-ahead log; purge again")

    def _cut_log(self, connection: sqlite3.Connection) -> bool:
        """Start the log afresh with one page. SQLite's own way may checkpoint with no lock."""
        with contextlib.closing(self._connections.connect()) as cutter:
            cutter.executescript("PRAGMA journal_size_limit = 0; BEGIN IMMEDIATE")
            self._checkpoint()
            cutter.execute("ROLLBACK")
            [version] = cutter.execute("PRAGMA user_version").fetchone()
            cutter.execute(f"PRAGMA user_version = {version}")
            [page_size] = connection.execute("PRAGMA page_size").fetchone()
            return bool(self._log_size() < 2 * page_size)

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
        return self._use(lambda connection: work(_SqliteStatements(connection)), deadline)

    def _transact(self, tenant_key: bytes, work: Callable[[Sql], T], deadline: float) -> T:
        self._check_writable()
        if not self._writing.acquire(timeout=database.seconds_until(deadline)):
            raise self._failure("timed out behind other writes")
        try:
            result, topics = self._use(lambda connection: self._commit(connection, work), deadline)
        finally:
            self._writing.release()
        self.changes.publish(topics)
        return result

    def _commit(
        self, connection: sqlite3.Connection, work: Callable[[Sql], T]
    ) -> tuple[T, set[bytes]]:
        statements = _SqliteStatements(connection)
        try:
            connection.execute("BEGIN IMMEDIATE")
            if self._log_size() > WAL_BYTES:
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

    def _log_size(self) -> int:
        try:
            return os.stat(f"{self._path}-wal").st_size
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
        sql.wake(database.READY_KEY)  # This is a real write, which a full disk refuses.

    def _listen(self) -> None:
        seen = None
        while self.changes.wanted():
            try:
                seen = self._start_hearing() if seen is None else self._hear(seen)
            except StoreError:  # The waiters' own reads report it.
                seen = None
                self.changes.set_hearing(False)
            time.sleep(_POLL_SECONDS)

    def _start_hearing(self) -> int:
        statement = "SELECT coalesce(max(number), 0) FROM answerseal_wakes"
        latest: int = self.select(statement)[0][0]
        self.changes.set_hearing(True)
        return latest

    def _hear(self, seen: int) -> int:
        """Publish the wake-ups after number `seen`, and give the number of the last."""
        statement = "SELECT number, sender, topics FROM answerseal_wakes WHERE number > ?"
        wakes = self.select(f"{statement} ORDER BY 1", seen)
        if wakes and wakes[0][0] != seen + 1:  # Some were deleted before this process read them.
            self.changes.wake_all()
        for _, sender, topics in wakes:
            if sender != self._sender:
                self.changes.publish(split(topics))
        return wakes[-1][0] if wakes else seen

    def _release(self) -> None:
        self._connections.close()
        self._remove_scratch()

    def _failure(self, cause: object) -> StoreError:
        return StoreError("store_unavailable", f"{_files.describe(self._name)}: {cause}")

    def __str__(self) -> str:
        return f"sqlite {self._name!r}"


class _SqliteStatements:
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


def _refuse_as_backup() -> None:
    raise database.needs_restore("this file is a backup or a copy of a store")


def _migrate(sql: Sql) -> int:
    sql.execute(_WAKES)
    return schema.migrate(sql, "BLOB")


def _is_current(sql: Sql) -> bool:
    tables = "SELECT 1 FROM sqlite_master WHERE name IN ('answerseal_schema', 'answerseal_wakes')"
    return len(sql.execute(tables).fetchall()) == 2 and schema.is_current(schema.version(sql))


def _remove_folder(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child runs this too, when it exits.
        shutil.rmtree(folder, ignore_errors=True)
