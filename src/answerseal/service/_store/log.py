"""The table of the log's entries. Each tenant's are numbered from 0, with no gaps."""

from collections.abc import Sequence

from answerseal._format.log import PURGE_OPENING
from answerseal._worker.values import Kind
from answerseal.service._store.database import StorePart
from answerseal.service._store.sql import Sql

SIZE = """coalesce((
    SELECT position + 1 FROM answerseal_log WHERE tenant_key = ? ORDER BY position DESC LIMIT 1
), 0)"""


class Log(StorePart):
    def size(self, tenant: bytes) -> int:
        return self._database.read(lambda sql: size(sql, tenant))

    def entries(self, tenant: bytes, start: int, end: int) -> list[bytes]:
        statement = """SELECT entry FROM answerseal_log
            WHERE tenant_key = ? AND position >= ? AND position < ? ORDER BY position"""
        return [entry for (entry,) in self._database.select(statement, tenant, start, end)]

    def has_purge(self, tenant: bytes, start: int) -> bool:
        """Whether any entry from `start` on is a purge."""
        statement = """SELECT 1 FROM answerseal_log
            WHERE tenant_key = ? AND position >= ? AND substr(entry, 1, ?) = ? LIMIT 1"""
        opening = len(PURGE_OPENING), PURGE_OPENING
        return bool(self._database.select(statement, tenant, start, *opening))

    def indices(self, occurrence_id: bytes) -> dict[Kind, int | None]:
        """The number of the entry of each request at an occurrence, or None for one with none."""
        statement = "SELECT kind, log_index FROM answerseal_requests WHERE occurrence_id = ?"
        return dict(self._database.select(statement, occurrence_id))


def size(sql: Sql, tenant: bytes) -> int:
    found: int = sql.execute(f"SELECT {SIZE}", (tenant,)).fetchone()[0]
    return found


def append(sql: Sql, tenant: bytes, start: int, entries: Sequence[bytes]) -> None:
    """`start` is the log's size, read in this transaction."""
    if not entries:
        return
    sql.defer(
        "INSERT INTO answerseal_log (tenant_key, position, entry) VALUES (?, ?, ?)",
        [(tenant, position, entry) for position, entry in enumerate(entries, start)],
    )
    # This marks the log for the next checkpoint. Only the first entry after a checkpoint writes it.
    sql.defer("INSERT INTO answerseal_grown_logs VALUES (?) ON CONFLICT DO NOTHING", [(tenant,)])
