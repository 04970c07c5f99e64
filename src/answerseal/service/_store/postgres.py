"""The shared store: PostgreSQL, for any number of stateless replicas.

- A tenant's writers take turns by an advisory lock, which lasts for one transaction.
- Work that cannot have been committed moves on to another connection when its own has died, or
  leads to a node that a failover left read-only.
- Behind a transaction pooler, nothing may outlive a transaction. So no statement is prepared, each
  transaction makes its own settings, and waiters poll.
"""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

import psycopg
from psycopg.errors import ReadOnlySqlTransaction
from psycopg.pq import TransactionStatus

from answerseal._encoding.display import printable
from answerseal._errors import InvalidInputError
from answerseal._worker.errors import StoreError
from answerseal.service._store import database, postgres_place, schema
from answerseal.service._store.changes import POLL_SECONDS, split
from answerseal.service._store.postgres_pool import SIZE, Connection, PostgresPool
from answerseal.service._store.postgres_settings import settings_for
from answerseal.service._store.postgres_statements import (
    CHANNEL,
    PostgresStatements,
    is_read_only,
    setup,
)
from answerseal.service._store.sql import Sql
from answerseal.service._store.urls import PostgresUrl, no_store
from answerseal.service._store.watchdog import Watchdog

T = TypeVar("T")

_HEARTBEAT_SECONDS = 5.0
_CLOSE_SECONDS = 2.0
_FOR_MIGRATING = """
    SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0;
    SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL enable_seqscan = on;
"""


class Postgres(database.Database):
    def __init__(self, url: PostgresUrl, *, create: bool = True) -> None:
        super().__init__()
        self._settings = settings_for(url)
        self._watchdog = Watchdog()
        self._writers: WeakValueDictionary[bytes, threading.Semaphore] = WeakValueDictionary()
        self._checked_under: str | None = None  # what identified the database at the last write
        try:
            # The pool would retry for a while and hide the cause, so the first connection is ours.
            with self._connect() as connection:
                with self._watched(connection, time.monotonic() + database.READ_SECONDS):
                    self._pooled = _is_pooled(connection) if url.pooled is None else url.pooled
                    found = _version(PostgresStatements(connection))
                if not (found or create):
                    raise no_store("this database holds no answerseal store")
                if not schema.is_current(found):
                    self._migrate(connection)
        except psycopg.Error as error:
            raise self._failure(error) from None
        except UnicodeError:
            raise InvalidInputError("url", "does not hold a valid host name") from None
        self._setup = setup(local=True) if self._pooled else ""
        self._pool = PostgresPool(self._settings, self._watchdog, pooled=self._pooled)

    def _connect(self) -> contextlib.closing[Connection]:
        return contextlib.closing(psycopg.connect(**self._settings, prepare_threshold=None))

    def _migrate(self, connection: Connection) -> None:
        statements = PostgresStatements(connection)
        statements.begin(database.WHOLE_STORE, setup(local=True) + _FOR_MIGRATING)
        found = schema.migrate(statements, "BYTEA")
        if found < schema.FIRST_WITH_A_PLACE <= schema.version(statements):
            postgres_place.note(statements)
        statements.commit(self._sender)
        self.is_new = not found

    def check_original(self) -> None:
        self.read(postgres_place.check)

    def adopt(self, work: Callable[[Sql], T]) -> T:
        self._check_usable()
        return self._use(partial(self._commit, database.WHOLE_STORE, work, adopts=True), math.inf)

    def scrub(self) -> None:
        """Old row versions and the write-ahead log are the database server's to reclaim."""

    @contextlib.contextmanager
    def _watched(self, connection: Connection, deadline: float) -> Iterator[None]:
        """Hold the block to a deadline. Afterwards the connection is fit for use, or closed."""
        self._watchdog.watch(connection, deadline)
        try:
            yield
        except psycopg.Error:
            self._check_usable()
            if time.monotonic() >= deadline:
                raise self._failure("no answer came in time") from None
            raise
        finally:
            whole = self._watchdog.release(connection)
            if not whole or connection.pgconn.transaction_status != TransactionStatus.IDLE:
                connection.close()

    def _use(self, action: Callable[[PostgresStatements], T], deadline: float) -> T:
        """Run `action` on a connection, or on a later one if that is safe and may help."""
        spare, moved = SIZE, False  # After a restart, every pooled connection is dead.
        try:
            while True:
                connection = self._pool.take(deadline, self._check_usable)
                statements = PostgresStatements(connection)
                try:
                    with self._watched(connection, deadline):
                        return action(statements)
                except ReadOnlySqlTransaction:
                    self._pool.retire_all()
                    if moved:
                        raise
                    moved = True
                except psycopg.Error:
                    if statements.committing or not connection.closed or (spare := spare - 1) < 0:
                        raise
                finally:
                    self._pool.give_back(connection)
        except psycopg.Error as error:
            self._check_usable()
            raise self._failure(error) from None

    def _query(self, work: Callable[[Sql], T], deadline: float) -> T:
        return self._use(work, deadline)

    def _transact(self, tenant_key: bytes, work: Callable[[Sql], T], deadline: float) -> T:
        # One writes and one waits in the database, so a busy tenant cannot use up the pool.
        turn = self._writers.setdefault(tenant_key, threading.Semaphore(2))
        if not turn.acquire(timeout=database.seconds_until(deadline)):
            raise self._failure("timed out behind the tenant's other writes")
        try:
            return self._use(partial(self._commit, tenant_key, work), deadline)
        finally:
            turn.release()

    def _commit(
        self,
        tenant_key: bytes,
        work: Callable[[Sql], T],
        statements: PostgresStatements,
        adopts: bool = False,
    ) -> T:
        try:
            sign = statements.begin(tenant_key, self._setup)
            if adopts:
                postgres_place.note(statements)
            elif sign != self._checked_under:
                postgres_place.confirm(statements)
            result = work(statements)
            statements.commit(self._sender)
            self._checked_under = sign
        except BaseException:
            statements.roll_back()
            if statements.committing:
                # The commit may stand, even later. The listener must not pass over its notice.
                self._sender = os.urandom(len(self._sender))
            raise
        finally:
            if statements.committing:
                self.changes.publish(statements.topics)
        return result

    def _probe(self, sql: Sql) -> None:
        if is_read_only(sql):
            raise ReadOnlySqlTransaction("the database is read-only")

    def _listen(self) -> None:
        while self.changes.wanted():
            if not self._pooled:
                # The waiters' own reads report what is wrong.
                with contextlib.suppress(psycopg.Error, StoreError), self._connect() as connection:
                    return self._hear(connection)
                self.changes.set_hearing(False)
            self.changes.stopped.wait(POLL_SECONDS)
        return None

    def _hear(self, connection: Connection) -> None:
        """Publish other processes' notices until nobody wants them."""
        heartbeat = 0.0
        while self.changes.wanted():
            if time.monotonic() >= heartbeat:
                self._renew_listening(connection)
                heartbeat = time.monotonic() + _HEARTBEAT_SECONDS
            for notice in connection.notifies(timeout=0.2):
                with contextlib.suppress(ValueError):  # Any program may notify on the channel.
                    sender, *topics = split(bytes.fromhex(notice.payload))
                    if sender != self._sender:
                        self.changes.publish(topics)

    def _renew_listening(self, connection: Connection) -> None:
        """Silence could also mean that the server is paused, or is no longer the primary."""
        with self._watched(connection, time.monotonic() + _HEARTBEAT_SECONDS):
            statements = PostgresStatements(connection)
            if is_read_only(statements):
                self._pool.retire_all()
                raise ReadOnlySqlTransaction
            statements.execute(f"LISTEN {CHANNEL}")
        self.changes.set_hearing(True)

    def _release(self) -> None:
        self._watchdog.end_all_by(time.monotonic() + _CLOSE_SECONDS)
        self._pool.close()

    def _failure(self, cause: object) -> StoreError:
        line = str(cause).partition("\n")[0]  # The detail that follows can quote a row.
        if password := self._settings.get("password"):
            line = line.replace(password, "***")
        return StoreError("store_unavailable", f"PostgreSQL: {printable(line)}")

    def __str__(self) -> str:
        return "postgresql"


def _is_pooled(connection: Connection) -> bool:
    """A pooler greets its client with a process id of its own making."""
    [backend] = PostgresStatements(connection).execute("SELECT pg_backend_pid()").fetchone()
    return bool(backend != connection.info.backend_pid)


def _version(sql: Sql) -> int:
    """Looking first lets a role with no right to create tables open a store that is current."""
    [exists] = sql.execute("SELECT to_regclass('answerseal_schema') IS NOT NULL").fetchone()
    return schema.version(sql) if exists else 0
