"""Statements and transactions on one PostgreSQL connection."""

import contextlib
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import psycopg

from answerseal.service._store.changes import TOPIC_BYTES, shorten
from answerseal.service._store.postgres_place import SIGN
from answerseal.service._store.sql import Cursor, Sql, Values

CHANNEL = "answerseal"
_NOTIFY = f"SELECT pg_notify('{CHANNEL}', ?)"
_WRITE = re.compile(r"\s*(?:UPDATE|INSERT INTO) (\w+)")
_PLAIN = re.compile(
    r"(?P<insert>INSERT INTO [^?]*) VALUES \([?, ]*\)(?P<conflict>(?:\s+ON CONFLICT DO NOTHING)?)"
    r"|UPDATE [^()]*WHERE [^()]*"
)
_FEWEST_AS_ARRAYS = 4
_TYPES = {bytes: "bytea", int: "bigint", str: "text"}
_MOST_JOINED = 8
_NOTICE_BYTES = 400 * TOPIC_BYTES  # In hex, this stays under PostgreSQL's limit of 8,000.


def setup(*, local: bool) -> str:
    """The statements that make our settings, for one transaction or for the session.

    A commit must be on disk, and on any synchronous standby, before it is acknowledged. A frozen
    replica must not keep a tenant's lock. A plan that scans a small table would be kept while the
    table grows, so scans are a last resort. PostgreSQL then takes them to be costly, and would
    compile them if it could.
    """
    return f"""
        SELECT set_config('synchronous_commit', 'on', {local})
        WHERE current_setting('synchronous_commit') IN ('off', 'local');
        SELECT set_config('idle_in_transaction_session_timeout', '15s', {local}),
            set_config('lock_timeout', '30s', {local}),
            set_config('enable_seqscan', 'off', {local}), set_config('jit', 'off', {local});
    """


def is_read_only(sql: Sql) -> bool:
    [setting] = sql.execute("SELECT current_setting('transaction_read_only')").fetchone()
    return bool(setting == "on")


class PostgresStatements:
    """One use of a connection. Deferred writes travel together."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._cursor = connection.cursor()
        self._deferred: list[tuple[str, Sequence[Values]]] = []
        self.topics: set[bytes] = set()
        self.committing = False  # From then on, a failure leaves the outcome unknown.

    def begin(self, tenant_key: bytes, first: str) -> str:
        """Begin a transaction, run `first`, and wait for the tenant's lock. Gives the `SIGN`."""
        # Under READ COMMITTED, each later statement sees what the lock's last holder wrote.
        lock = int.from_bytes(tenant_key[:7]) ^ 0x616E_7377_6572_7365
        text = f"""BEGIN ISOLATION LEVEL READ COMMITTED; {first}
            SELECT {SIGN}, pg_advisory_xact_lock({lock})"""
        self._cursor.execute(text.encode(), prepare=False)
        while self._cursor.nextset():
            pass
        sign: str = self._cursor.fetchall()[0][0]
        return sign

    def commit(self, sender: bytes) -> None:
        packed = b"".join(self.topics)
        parts = (packed[at : at + _NOTICE_BYTES] for at in range(0, len(packed), _NOTICE_BYTES))
        self.defer(_NOTIFY, [((sender + part).hex(),) for part in parts])
        self._flush()
        self.committing = True
        self._connection.commit()

    def roll_back(self) -> None:
        # This is no statement, because psycopg must forget what an aborted pipeline never prepared.
        with contextlib.suppress(psycopg.Error):
            self._connection.rollback()

    def execute(self, statement: str, values: Values = ()) -> Cursor:
        self._flush()
        return self._cursor.execute(_placeholders(statement), values, binary=True)

    def execute_many(self, statement: str, rows: Sequence[Values]) -> int:
        if len(rows) < 2:
            return self.execute(statement, rows[0]).rowcount if rows else 0
        self._flush()
        self._cursor.executemany(_placeholders(statement), rows)
        return self._cursor.rowcount

    def defer(self, statement: str, rows: Sequence[Values]) -> None:
        if rows:
            self._deferred.append((statement, rows))

    def wake(self, *topics: bytes) -> None:
        self.topics |= shorten(topics)

    def _flush(self) -> None:
        if not self._deferred:
            return
        writes = [write for pair in self._deferred for write in _as_few(*pair)]
        self._deferred = []
        if len(writes) <= _MOST_JOINED and (joined := _join(*(each for each, _ in writes))):
            self._cursor.execute(joined, [value for _, values in writes for value in values])
        else:
            with self._connection.pipeline():
                for statement, values in writes:
                    self._cursor.execute(_placeholders(statement), values)


def _as_few(statement: str, rows: Sequence[Values]) -> list[tuple[str, Values]]:
    """A plain write of many rows becomes one statement, over an array for each value.

    Each statement that is sent hands the interpreter to another thread, which costs more than it.
    """
    if len(rows) < _FEWEST_AS_ARRAYS or not (plain := _PLAIN.fullmatch(statement)):
        return [(statement, values) for values in rows]
    names, types, arrays = [], {}, []
    for number, column in enumerate(zip(*rows, strict=True)):
        kind = next((_TYPES[type(value)] for value in column if value is not None), None)
        names.append(f"value{number}" if kind else "NULL")
        if kind:
            types[names[-1]] = f"?::{kind}[]"
            arrays.append(list(column))
    given = f"FROM unnest({', '.join(types.values())}) AS given ({', '.join(types)})"
    if plain["insert"]:
        return [(f"{plain['insert']} SELECT {', '.join(names)} {given}{plain['conflict']}", arrays)]
    named = statement.replace("?", "{}").format(*names)
    return [(named.replace("WHERE", f"{given} WHERE"), arrays)]


@lru_cache(maxsize=256)
def _join(*statements: str) -> bytes | None:
    """One statement that does the work of these, which costs half of what a pipeline does.

    The parts of one statement do not see each other's writes. So they are joined only if each
    writes a table of its own and reads no other.
    """
    if len(statements) == 1:
        return _placeholders(statements[0])
    writes = [each for each in statements if each != _NOTIFY]
    plain = [_WRITE.match(each) for each in writes if not re.search("SELECT|FROM", each, re.I)]
    if len({match[1] for match in plain if match}) < len(writes) or _NOTIFY in statements[:-1]:
        return None
    *parts, last = statements
    named = ", ".join(f"part{number} AS ({part})" for number, part in enumerate(parts))
    return _placeholders(f"WITH {named} {last}")


@lru_cache(maxsize=256)
def _placeholders(statement: str) -> bytes:
    """An array, which alone is cast, travels in binary."""
    return statement.replace("%", "%%").replace("?::", "%b::").replace("?", "%s").encode()
