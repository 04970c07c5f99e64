"""The table of the log's entries. Each tenant's are numbered from 0, with no gaps."""

from collections.abc import Sequence

from answerseal.service._store.sql import Sql

SIZE = """coalesce((
    SELECT position + 1 FROM answerseal_log WHERE tenant_key = ? ORDER BY position DESC LIMIT 1
), 0)"""


def size(sql: Sql, tenant: bytes) -> int:
    found: int = sql.execute(f"SELECT {SIZE}", (tenant,)).fetchone()[0]
    return found


def append(sql: Sql, tenant: bytes, start: int, entries: Sequence[bytes]) -> None:
    """`start` is the log's size, read in this transaction."""
    sql.defer(
        "INSERT INTO answerseal_log (tenant_key, position, entry) VALUES (?, ?, ?)",
        [(tenant, position, entry) for position, entry in enumerate(entries, start)],
    )
