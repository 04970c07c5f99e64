"""The tables of each log's tree and latest checkpoint, and the store's id.

A decision's transaction only appends its entry and marks the log as grown. The hashes are added
later, one row for each entry. That row holds the hash of every complete span that ends with the
entry, shortest first. No row is ever changed.
"""

# ruff: noqa: S608

import secrets
from collections.abc import Collection, Iterable, Sequence

from answerseal._format import merkle
from answerseal._format.merkle import HASH_SIZE, Span
from answerseal.service._store import log
from answerseal.service._store.database import StorePart
from answerseal.service._store.sql import Sql


class Tree(StorePart):
    def store_id(self) -> str:
        return self._database.read(_store_id)

    def size(self, tenant: bytes) -> int:
        """How many of the log's entries have their hashes."""
        statement = """SELECT position FROM answerseal_tree
            WHERE tenant_key = ? ORDER BY position DESC LIMIT 1"""
        found = self._database.select(statement, tenant)
        return found[0][0] + 1 if found else 0

    def hashes(self, tenant: bytes, spans: Sequence[Span]) -> list[bytes] | None:
        """The hash of each span, from one statement. None if the tree lacks any part of them."""
        parts = {part for span in spans for part in merkle.complete_spans(span)}
        if not parts:
            return []
        positions = sorted({end - 1 for _, end in parts})
        positions += positions[:1] * (-len(positions) % 16)  # so that few statements are prepared
        statement = f"""SELECT position, hashes FROM answerseal_tree
            WHERE tenant_key = ? AND position IN ({", ".join("?" * len(positions))})"""
        stored = dict(self._database.select(statement, tenant, *positions))
        complete = {}
        for start, end in parts:
            offset = ((end - start).bit_length() - 1) * HASH_SIZE
            complete[start, end] = stored.get(end - 1, b"")[offset : offset + HASH_SIZE]
            if len(complete[start, end]) != HASH_SIZE:
                return None
        return [merkle.span_hash(span, complete) for span in spans]

    def add(self, tenant: bytes, completed: Iterable[tuple[Span, bytes]]) -> None:
        """Store what `Frontier.grow` gave. Replicas that race compute the same rows."""
        rows = rows_of(tenant, completed)
        statement = """INSERT INTO answerseal_tree (tenant_key, position, hashes) VALUES (?, ?, ?)
            ON CONFLICT DO NOTHING"""
        self._database.write(tenant, lambda sql: sql.defer(statement, rows))

    def checkpoint(self, tenant: bytes) -> tuple[str, str] | None:
        """The latest checkpoint, and the id of the key that signed it."""
        statement = "SELECT checkpoint, kid FROM answerseal_checkpoints WHERE tenant_key = ?"
        found = self._database.select(statement, tenant)
        return (found[0][0], found[0][1]) if found else None

    def put_checkpoint(self, tenant: bytes, store_id: str, size: int, kid: str, text: str) -> None:
        """Keep a checkpoint, unless a larger one is there or the store has taken a new id since."""

        def transaction(sql: Sql) -> None:
            if _store_id(sql) == store_id:
                sql.execute(
                    """INSERT INTO answerseal_checkpoints AS old (tenant_key, size, kid, checkpoint)
                    VALUES (?, ?, ?, ?) ON CONFLICT (tenant_key) DO UPDATE
                    SET size = excluded.size, kid = excluded.kid, checkpoint = excluded.checkpoint
                    WHERE old.size <= excluded.size""",
                    (tenant, size, kid, text),
                )
            _unmark_if_signed(sql, tenant)

        self._database.write(tenant, transaction)

    def unmark_if_signed(self, tenant: bytes) -> None:
        """The log stays marked as grown if its checkpoint does not cover every entry."""
        self._database.write(tenant, lambda sql: _unmark_if_signed(sql, tenant))

    def logs_to_sign(self, current: Collection[str]) -> list[bytes]:
        """The tenants whose log has grown, or whose checkpoint is under none of the `current` keys.

        Both are read from indexes, in which an idle tenant is never visited.
        """
        found = self._database.select("SELECT tenant_key FROM answerseal_grown_logs")
        for kid in self._database.read(kids):
            if kid not in current:
                statement = "SELECT tenant_key FROM answerseal_checkpoints WHERE kid = ?"
                found += self._database.select(statement, kid)
        return list(dict.fromkeys(tenant for (tenant,) in found))


def rows_of(tenant: bytes, completed: Iterable[tuple[Span, bytes]]) -> list[tuple[object, ...]]:
    by_position: dict[int, bytes] = {}
    for (_, end), node in completed:
        by_position[end - 1] = by_position.get(end - 1, b"") + node
    return [(tenant, *row) for row in by_position.items()]


def renew_store_id(sql: Sql) -> str:
    """Give the store a new id, and so each log a new name under which it is yet to be signed."""
    sql.execute("DELETE FROM answerseal_store")
    sql.execute("INSERT INTO answerseal_store VALUES (?)", (store_id := secrets.token_hex(16),))
    sql.execute(
        """INSERT INTO answerseal_grown_logs SELECT tenant_key FROM answerseal_checkpoints
        WHERE true ON CONFLICT DO NOTHING"""
    )
    sql.execute("DELETE FROM answerseal_checkpoints")
    return store_id


def kids(sql: Sql) -> list[str]:
    """The keys that checkpoints are under. It takes one step of the index for each key."""
    statement = "SELECT kid FROM answerseal_checkpoints WHERE kid > ? ORDER BY kid LIMIT 1"
    found = [""]
    while row := sql.execute(statement, (found[-1],)).fetchone():
        found.append(row[0])
    return found[1:]


def _store_id(sql: Sql) -> str:
    found: str = sql.execute("SELECT id FROM answerseal_store").fetchone()[0]
    return found


def _unmark_if_signed(sql: Sql, tenant: bytes) -> None:
    sql.execute(
        f"""DELETE FROM answerseal_grown_logs WHERE tenant_key = ?
        AND {log.SIZE} = (SELECT size FROM answerseal_checkpoints WHERE tenant_key = ?)""",
        (tenant, tenant, tenant),
    )
