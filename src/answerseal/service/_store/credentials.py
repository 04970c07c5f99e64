"""The two tables of credentials, edges' and workers'. Only a secret's hash is stored.

A suspended credential is stored as revoked too, so no look-up can overlook a suspension.
"""

# ruff: noqa: S608

from typing import Literal, NamedTuple, TypeAlias

from answerseal.service._store.database import WHOLE_STORE, Database, StorePart
from answerseal.service._store.sql import Sql

# A role names both its table and the column that holds its settings.
Role: TypeAlias = Literal["edge", "worker"]
ROLES: tuple[Role, Role] = "edge", "worker"


class Credential(NamedTuple):
    name: str
    settings: str  # JSON, whose meaning is the server's
    revoked: bool
    suspended: bool


class Credentials(StorePart):
    def __init__(self, database: Database, role: Role) -> None:
        super().__init__(database)
        self.role = role
        self._table = f"answerseal_{role}s"

    def add(self, name: str, secret_hash: bytes, settings: str) -> bool:
        """False if a credential that is in use has this name."""

        def transaction(sql: Sql) -> bool:
            old = f"DELETE FROM {self._table} WHERE name = ? AND revoked_at IS NOT NULL"
            new = f"INSERT INTO {self._table} VALUES (?, ?, ?, NULL, NULL) ON CONFLICT DO NOTHING"
            sql.execute(old, (name,))
            return sql.execute(new, (name, secret_hash, settings)).rowcount == 1

        return self._database.write(WHOLE_STORE, transaction)

    def revoke(self, name: str, now: int) -> bool:
        """False if no credential has this name."""
        change = "revoked_at = coalesce(revoked_at, ?), suspended = NULL WHERE name = ?"
        return self._update(change, now, name)

    def keep(self, name: str) -> bool:
        """End a suspension. False if no suspended credential has this name."""
        change = "revoked_at = NULL, suspended = NULL WHERE name = ? AND suspended = 1"
        return self._update(change, name)

    def every(self) -> list[Credential]:
        return sorted(self._select("true"))

    def with_secret(self, secret_hash: bytes) -> Credential | None:
        """Raises `StoreError` in a copy of the store, which may not know of a revocation."""
        self._database.check_original()
        return next(iter(self._select("secret_hash = ?", secret_hash)), None)

    def _select(self, where: str, *values: object) -> list[Credential]:
        columns = f"name, {self.role}, revoked_at, suspended"
        found = self._database.select(f"SELECT {columns} FROM {self._table} WHERE {where}", *values)
        return [
            Credential(name, settings, revoked_at is not None and not suspended, bool(suspended))
            for name, settings, revoked_at, suspended in found
        ]

    def _update(self, change: str, *values: object) -> bool:
        statement = f"UPDATE {self._table} SET {change}"
        return self._database.write(
            WHOLE_STORE, lambda sql: sql.execute(statement, values).rowcount == 1
        )


def suspend(sql: Sql, role: Role, now: int) -> list[str]:
    """Suspend every credential that is in use. Gives the names of all that are suspended."""
    table = f"answerseal_{role}s"
    sql.execute(
        f"UPDATE {table} SET revoked_at = ?, suspended = 1 WHERE revoked_at IS NULL", (now,)
    )
    found = sql.execute(f"SELECT name FROM {table} WHERE suspended = 1").fetchall()
    return sorted(name for (name,) in found)
