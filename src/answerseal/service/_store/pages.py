"""The table of requests: listing them, a bounded page at a time."""

# ruff: noqa: S608

from typing import NamedTuple

from answerseal._worker.values import Kind
from answerseal.service._store import keys
from answerseal.service._store.database import StorePart
from answerseal.service._store.requests import select
from answerseal.service._store.rows import Columns

PAGE_BYTES = 4 * 1024 * 1024

_UNSETTLED = "decided_at IS NULL"  # spelt as in the partial indexes, or they would not be used
_OPEN = f"{_UNSETTLED} AND closed_for IS NULL"


class Selection(NamedTuple):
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


class Pages(StorePart):
    def opened(self, scope: Selection, after: int, until: int, limit: int) -> Page:
        """Open requests, oldest first."""
        where = f"{scope.column} = ? AND {_OPEN} AND opened > ? AND opened <= ?"
        return self._page(scope.kind, where, [scope.key, after, until], "opened", limit, until)

    def opened_in_run(self, tenant_id: str, run_id: str, after: int, limit: int) -> Page:
        where, key = f"run_key = ? AND {_OPEN} AND opened > ?", keys.run(tenant_id, run_id)
        return self._page(None, where, [key, after], "opened", limit, after)

    def changed(self, scope: Selection, after: int, until: int, limit: int) -> Page:
        """Requests in the order of their latest change."""
        where = "tenant_key = ? AND changed > ? AND changed <= ?"
        values: list[object] = [keys.tenant(scope.tenant_id), after, until]
        if scope.conversation_id is not None:
            where, values = f"{where} AND conversation_key = ?", [*values, scope.key]
        return self._page(scope.kind, where, values, "changed", limit, until)

    def settled(self, scope: Selection, before: int, limit: int) -> Page:
        """Settled requests, the latest first."""
        where = f"{scope.column} = ? AND changed < ? AND settlement IS NOT NULL"
        return self._page(scope.kind, where, [scope.key, before], "changed DESC", limit, 0)

    def has_any(self, scope: Selection) -> bool:
        """Whether a request was ever made in the tenant, or in the conversation."""
        statement = f"SELECT 1 FROM answerseal_requests WHERE {scope.column} = ? LIMIT 1"
        return bool(self._database.select(statement, scope.key))

    def questions_in(self, tenant_id: str, run_id: str, turn_id: str) -> list[Columns]:
        where = "run_key = ? AND turn_key = ? AND kind = 'question' ORDER BY opened"
        values = keys.run(tenant_id, run_id), keys.turn_key(tenant_id, turn_id)
        return self._database.read(lambda sql: select(sql, where, *values))

    def tenants_with_due(self, since: int, now: int) -> list[bytes]:
        """The keys of the tenants with an unsettled request that fell due in this span of time."""
        statement = f"""SELECT DISTINCT tenant_key FROM answerseal_requests
            WHERE {_UNSETTLED} AND deadline BETWEEN ? AND ?"""
        return [key for (key,) in self._database.select(statement, since, now)]

    def due(self, tenant: bytes, now: int, after: Due, limit: int, closed_only: bool) -> list[Due]:
        """A tenant's overdue and closed requests."""
        statement = f"""SELECT deadline, occurrence_id, kind FROM answerseal_requests
            WHERE tenant_key = ? AND {_UNSETTLED} AND deadline <= ?
            AND (deadline, occurrence_id, kind) > (?, ?, ?)
            {"AND closed_for IS NOT NULL" * closed_only}
            ORDER BY deadline, occurrence_id, kind LIMIT ?"""
        return list(map(Due._make, self._database.select(statement, tenant, now, *after, limit)))

    def backlog(self) -> tuple[int, int | None]:
        """How many requests are unsettled in all tenants, and when the oldest was made."""
        statement = f"SELECT count(*), min(created_at) FROM answerseal_requests WHERE {_UNSETTLED}"
        [(count, oldest)] = self._database.select(statement)
        return count, oldest

    def _page(
        self, kind: Kind | None, where: str, values: list[object], order: str, limit: int, end: int
    ) -> Page:
        # Sizes are read first, so that a page of large calls is cut before it is loaded.
        if kind is not None:
            where, values = where + " AND kind = ?", [*values, kind]
        column = order.split()[0]
        statement = f"SELECT {column}, size FROM answerseal_requests WHERE {where} ORDER BY {order}"
        sizes = self._database.select(f"{statement} LIMIT ?", *values, limit + 1)
        count = total = 0
        while count < min(len(sizes), limit) and total < PAGE_BYTES:
            total += sizes[count][1]
            count += 1
        if not count:
            return Page([], end, False)
        last, more = sizes[count - 1][0], count < len(sizes)
        span, where = sorted((sizes[0][0], last)), f"{where} AND {column} BETWEEN ? AND ?"
        found = self._database.read(
            lambda sql: select(sql, f"{where} ORDER BY {order}", *values, *span)
        )
        return Page(found, last if more else end, more)
