"""The shared store: PostgreSQL, for any number of stateless replicas."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from answerseal._encoding.display import printable
from answerseal._errors import InvalidInputError
from answerseal._worker.errors import StoreError
from answerseal.service._store import schema
from answerseal.service._store.base import Store
from answerseal.service._store.changes import TOPIC_BYTES, shorten, split
from answerseal.service._store.sql import Cursor, Sql, Values

T = TypeVar("T")

_POOL_SIZE = 8
_WAIT_SECONDS = 10
_DEFAULTS: dict[str, Any] = {
    "application_name": "answerseal",
    "connect_timeout": _WAIT_SECONDS,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
# A commit must be on disk before it is acknowledged, and a frozen replica must not keep a
# tenant's lock.
_SESSION = """
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
    SET idle_in_transaction_session_timeout = '15s';
    SET lock_timeout = '30s'
"""


class PostgresStore(Store):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._settings: dict[str, Any] = {**_DEFAULTS, **_parse(url), "autocommit": True}
        try:
            # The pool would retry for a while and hide the cause, so the first connection is ours.
            with psycopg.connect(**self._settings) as connection:
                _migrate(connection)
        except psycopg.Error as error:
            raise self._failure(error) from None
        except UnicodeError:
            raise InvalidInputError("url", "does not hold a valid host name") from None
        self._writers: WeakValueDictionary[bytes, threading.Semaphore] = WeakValueDictionary()
        self._pool = ConnectionPool(
            kwargs=self._settings,
            configure=_configure,
            min_size=1,
            max_size=_POOL_SIZE,
            timeout=_WAIT_SECONDS,
            reconnect_timeout=3,  # or its back-off would outlast an outage; callers retry
            open=True,
        )

    @contextlib.contextmanager
    def _connection(self) -> Iterator[psycopg.Connection[Any]]:
        self._check_usable()
        try:
            connection = self._pool.getconn()
            try:
                yield connection
            finally:
                self._pool.putconn(connection)
        except psycopg.Error as error:
            raise self._failure(error) from None

    # After a restart of the server every pooled connection is dead. Work that cannot have been
    # committed moves on to the next one.

    def _query(self, work: Callable[[Sql], T], deadline: float) -> T:
        spare = _POOL_SIZE
        while True:
            with self._connection() as connection:
                try:
                    return work(_Statements(connection))
                except psycopg.Error:
                    if not connection.broken or (spare := spare - 1) < 0:
                        raise

    def _transact(self, tenant_key: bytes, work: Callable[[Sql], T], deadline: float) -> T:
        # One writes and one waits in the database, so a busy tenant cannot use up the pool.
        with self._writers.setdefault(tenant_key, threading.Semaphore(2)):
            return self._commit(tenant_key, work)

    def _commit(self, tenant: bytes, work: Callable[[Sql], T]) -> T:
        spare = _POOL_SIZE
        while True:
            with self._connection() as connection:
                statements = _Statements(connection)
                try:
                    statements.begin(tenant)
                    result = work(statements)
                except BaseException as error:
                    statements.roll_back()
                    dropped = isinstance(error, psycopg.Error) and connection.broken
                    if not dropped or (spare := spare - 1) < 0:
                        raise
                else:
                    statements.commit()
                    return result

    def _listen(self) -> None:
        while True:
            try:
                with psycopg.connect(**self._settings) as connection:
                    connection.execute("LISTEN answerseal")
                    self._changes.wake_all()  # for whatever came while nobody listened
                    while self._changes.wanted():
                        for notice in connection.notifies(timeout=0.2):
                            with contextlib.suppress(ValueError):
                                self._changes.publish(split(bytes.fromhex(notice.payload)))
                    return
            except psycopg.Error:  # the waiters' own reads report it
                self._changes.wake_all()
                self._changes.stopped.wait(0.2)
                if not self._changes.wanted():
                    return

    def _release(self) -> None:
        self._pool.close()

    def _failure(self, error: psycopg.Error) -> StoreError:
        # The first line only: the detail that follows can quote a row.
        cause = str(error).partition("\n")[0]
        if password := self._settings.get("password"):
            cause = cause.replace(password, "***")
        return StoreError("store_unavailable", f"PostgreSQL: {printable(cause)}")

    def __repr__(self) -> str:
        return "<Store postgresql>"


def _parse(url: str) -> dict[str, Any]:
    # libpq's own messages quote the URL, and it reads the rest of a password with "@" or "/" in
    # it as a host or a port, which later errors would then print.
    with contextlib.suppress(psycopg.Error, ValueError):
        settings: dict[str, Any] = conninfo_to_dict(url)
        strays = settings.get("host", "") + settings.get("port", "") + settings.get("dbname", "")
        if "@" not in strays:
            return settings
    problem = "is not a valid PostgreSQL URL; percent-encode any @, / or % in its password"
    raise InvalidInputError("url", problem)


def _configure(connection: psycopg.Connection[Any]) -> None:
    connection.execute(_SESSION, prepare=False)


def _migrate(connection: psycopg.Connection[Any]) -> None:
    statements = _Statements(connection)
    # Looking first lets a role with no right to create tables open a store that is current.
    exists = statements.execute("SELECT to_regclass('answerseal_schema')").fetchone()[0]
    if not (exists and schema.is_current(schema.version(statements))):
        statements.begin(schema.LOCK)
        schema.migrate(statements, "BYTEA")
        statements.commit()


class _Statements:
    """One use of a connection. Writes that nothing has read yet travel with the commit."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._cursor = connection.cursor()
        self._deferred: list[tuple[str, Sequence[Values]]] = []
        self._topics: set[bytes] = set()

    def begin(self, tenant: bytes) -> None:
        # Under READ COMMITTED, each later statement sees what the lock's last holder wrote.
        lock = int.from_bytes(tenant[:7]) ^ 0x616E_7377_6572_7365
        statement = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({lock})"
        self._cursor.execute(statement.encode(), prepare=False)

    def commit(self) -> None:
        packed, step = b"".join(self._topics), 400 * TOPIC_BYTES
        parts = [packed[start : start + step] for start in range(0, len(packed), step)]
        ending = [*(f"NOTIFY answerseal, '{part.hex()}'" for part in parts), "COMMIT"]
        try:
            if self._deferred:
                self._flush(*ending)
            else:
                self._cursor.execute("; ".join(ending).encode(), prepare=False)
        except BaseException:
            self.roll_back()
            raise

    def roll_back(self) -> None:
        # Not as a statement: psycopg must also forget what an aborted pipeline never prepared.
        with contextlib.suppress(psycopg.Error):
            self._connection.rollback()

    def execute(self, statement: str, values: Values = ()) -> Cursor:
        if self._deferred:
            self._flush()
        return self._cursor.execute(_placeholders(statement), values, binary=True)

    def execute_many(self, statement: str, rows: Sequence[Values]) -> int:
        if not rows:
            return 0
        if self._deferred:
            self._flush()
        self._cursor.executemany(_placeholders(statement), rows)
        return self._cursor.rowcount

    def defer(self, statement: str, rows: Sequence[Values]) -> None:
        if rows:
            self._deferred.append((statement, rows))

    def wake(self, *topics: bytes) -> None:
        self._topics |= shorten(topics)

    def _flush(self, *ending: str) -> None:
        writes, self._deferred = self._deferred, []
        with self._connection.pipeline():
            for statement, rows in writes:
                for values in rows:
                    self._connection.execute(_placeholders(statement), values)
            for statement in ending:
                self._cursor.execute(statement.encode(), prepare=False)


@lru_cache(maxsize=256)
def _placeholders(statement: str) -> bytes:
    return statement.replace("?", "%s").encode()
