"""The table of requests: listing them, a bounded page at a time."""

# ruff: noqa: S608

from typing import NamedTuple

from answerseal._worker.values import Kind
from answerseal.service._store import keys
from answerseal.service._store.requests import select
from answerseal.service._store.rows import Columns
from answerseal.service._store.sql import Sql

PAGE_BYTES = 4 * 1024 * 1024

_UNSETTLED = "decided_at IS NULL"  # spelt as in the partial indexes, or they would not be used
_OPEN = f"{_UNSETTLED} AND ending IS NULL"


class Scope(NamedTuple):
    """Which requests a listing covers."""

    tenant_id: str
    conversation_id: str | None = None
    kind: Kind | None = None

    @property
    def column(self) -> str:
        """The column that holds `key`."""
        return "tenant_key" if self.conversation_id is None else "conversation_key"

    @property
    def key(self) -> bytes:
        """The key of its conversation or tenant, which is also the topic that a watch follows."""
        if self.conversation_id is None:
            return keys.tenant(self.tenant_id)
        return keys.conversation(self.tenant_id, self.conversation_id)


class Page(NamedTuple):
    rows: list[Columns]
    last: int  # the change number to continue from
    more: bool


class Due(NamedTuple):
    """A request's place in the order of deadlines."""

    deadline: int = 0
    occurrence_id: bytes = b""
    kind: Kind = "approval"


def opened(sql: Sql, scope: Scope, after: int, until: int, limit: int) -> Page:
    """Open requests, oldest first."""
    where = f"{scope.column} = ? AND {_OPEN} AND opened > ? AND opened <= ?"
    return _page(sql, scope, where, [scope.key, after, until], "opened", limit, until)


def changed(sql: Sql, scope: Scope, after: int, until: int, limit: int) -> Page:
    """Requests in the order of their latest change."""
    where, values = _changes(scope)
    where += " AND changed > ? AND changed <= ?"
    return _page(sql, scope, where, [*values, after, until], "changed", limit, until)


def settled(sql: Sql, scope: Scope, before: int, limit: int) -> Page:
    """Settled requests, the latest first."""
    where = f"{scope.column} = ? AND changed < ? AND settlement IS NOT NULL"
    return _page(sql, scope, where, [scope.key, before], "changed DESC", limit, 0)


def _changes(scope: Scope) -> tuple[str, list[object]]:
    if scope.conversation_id is None:
        return "tenant_key = ?", [scope.key]
    return "tenant_key = ? AND conversation_key = ?", [keys.tenant(scope.tenant_id), scope.key]


def _page(
    sql: Sql, scope: Scope, where: str, values: list[object], order: str, limit: int, end: int
) -> Page:
    # Sizes are read first, so that a page of large calls is cut before it is loaded.
    if scope.kind is not None:
        where, values = where + " AND kind = ?", [*values, scope.kind]
    column = order.split()[0]
    sizes = sql.execute(
        f"SELECT {column}, size FROM answerseal_requests WHERE {where} ORDER BY {order} LIMIT ?",
        (*values, limit + 1),
    ).fetchall()
    count = total = 0
    while count < min(len(sizes), limit) and total < PAGE_BYTES:
        total += sizes[count][1]
        count += 1
    if not count:
        return Page([], end, False)
    last, more = sizes[count - 1][0], count < len(sizes)
    span = sorted((sizes[0][0], last))
    found = select(sql, f"{where} AND {column} BETWEEN ? AND ? ORDER BY {order}", *values, *span)
    return Page(found, last if more else end, more)


def open_in_run(sql: Sql, tenant_id: str, run_id: str) -> list[Columns]:
    return select(sql, f"run_key = ? AND {_OPEN} ORDER BY opened", keys.run(tenant_id, run_id))


def open_in_conversation(sql: Sql, tenant_id: str, conversation_id: str) -> list[Columns]:
    key = keys.conversation(tenant_id, conversation_id)
    return select(sql, f"conversation_key = ? AND {_OPEN} ORDER BY opened", key)


def has_open(sql: Sql, tenant_id: str, run_id: str) -> bool:
    """Whether a run has a request that is neither settled nor closed."""
    statement = f"SELECT 1 FROM answerseal_requests WHERE run_key = ? AND {_OPEN} LIMIT 1"
    return sql.execute(statement, (keys.run(tenant_id, run_id),)).fetchone() is not None


def questions_in(sql: Sql, tenant_id: str, run_id: str, turn_id: str) -> list[Columns]:
    where = "run_key = ? AND turn_key = ? AND kind = 'question' ORDER BY opened"
    return select(sql, where, keys.run(tenant_id, run_id), keys.turn_key(tenant_id, turn_id))


def turns_of_run(sql: Sql, tenant_id: str, run_id: str) -> list[keys.Turn]:
    statement = "SELECT conversation_key, turn_key FROM answerseal_requests WHERE run_key = ?"
    found = sql.execute(statement, (keys.run(tenant_id, run_id),)).fetchall()
    return list(dict.fromkeys(map(keys.Turn._make, found)))


def tenants_with_due(sql: Sql, since: int, now: int) -> list[bytes]:
    """The keys of the tenants with an unsettled request that fell due in this span of time."""
    statement = f"""SELECT DISTINCT tenant_key FROM answerseal_requests
        WHERE {_UNSETTLED} AND deadline BETWEEN ? AND ?"""
    return [key for (key,) in sql.execute(statement, (since, now)).fetchall()]


def due(sql: Sql, tenant: bytes, now: int, after: Due, limit: int, closed_only: bool) -> list[Due]:
    """A tenant's overdue and closed requests."""
    found = sql.execute(
        f"""SELECT deadline, occurrence_id, kind FROM answerseal_requests
        WHERE tenant_key = ? AND {_UNSETTLED} AND deadline <= ?
        AND (deadline, occurrence_id, kind) > (?, ?, ?) {"AND ending IS NOT NULL" * closed_only}
        ORDER BY deadline, occurrence_id, kind LIMIT ?""",
        (tenant, now, *after, limit),
    )
    return list(map(Due._make, found.fetchall()))


def backlog(sql: Sql) -> tuple[int, int | None]:
    """How many requests are unsettled in all tenants, and when the oldest was made."""
    statement = f"SELECT count(*), min(created_at) FROM answerseal_requests WHERE {_UNSETTLED}"
    count, oldest = sql.execute(statement).fetchone()
    return count, oldest
