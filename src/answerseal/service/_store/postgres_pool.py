"""The pool of connections to PostgreSQL, and which of them may still be used.

After a failover, the store's address may lead to a new node while old connections still lead to
one that is read-only. So a connection to a read-only node is kept for a few seconds only, and a
node that turns read-only retires every connection made so far.
"""

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import psycopg
from psycopg_pool import ConnectionPool, PoolTimeout

from answerseal.service._store import database
from answerseal.service._store.postgres_statements import PostgresStatements, is_read_only, setup
from answerseal.service._store.watchdog import Watchdog

Connection: TypeAlias = psycopg.Connection[Any]

SIZE = 8
WAIT_SECONDS = 10.0
_READ_ONLY_SECONDS = 5.0


class _Life(NamedTuple):
    start: float
    end: float


class PostgresPool:
    def __init__(self, settings: dict[str, Any], watchdog: Watchdog, *, pooled: bool) -> None:
        self._watchdog = watchdog
        self._pooled = pooled
        self._lives: WeakKeyDictionary[Connection, _Life] = WeakKeyDictionary()
        self._retired_at = -math.inf
        self._pool = ConnectionPool(
            kwargs=settings,
            configure=self._configure,
            min_size=1,
            max_size=SIZE,
            reconnect_timeout=3,  # Otherwise its back-off would outlast an outage.
            open=False,
        )
        self._pool.open()

    def _configure(self, connection: Connection) -> None:
        start, end = time.monotonic(), math.inf
        if self._pooled:
            connection.prepare_threshold = None
        else:
            self._watchdog.watch(connection, start + database.READ_SECONDS)
            try:
                connection.execute(setup(local=False).encode(), prepare=False)
                if is_read_only(PostgresStatements(connection)):
                    end = time.monotonic() + _READ_ONLY_SECONDS
            finally:
                self._watchdog.release(connection)
        self._lives[connection] = _Life(start, end)

    def take(self, deadline: float, check_usable: Callable[[], None]) -> Connection:
        now, retired_at = time.monotonic(), self._retired_at
        give_up = min(deadline, now + WAIT_SECONDS)
        while seconds := database.seconds_until(give_up):
            check_usable()
            # The pool stops reconnecting after a while, and only a new request starts it again.
            with contextlib.suppress(PoolTimeout):
                connection = self._pool.getconn(min(seconds, 2))
                life = self._lives[connection]
                if life.start >= retired_at and now < life.end:
                    return connection
                connection.close()
                self._pool.putconn(connection)
        raise PoolTimeout("no connection could be had in time")

    def give_back(self, connection: Connection) -> None:
        self._pool.putconn(connection)

    def retire_all(self) -> None:
        self._retired_at = time.monotonic()

    def close(self) -> None:
        self._pool.close(timeout=0.5)  # for each of its four threads
