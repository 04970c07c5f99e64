"""The two tables of credentials, edges' and workers'. Only a secret's hash is stored."""

# ruff: noqa: S608

from typing import Literal, NamedTuple, TypeAlias

from answerseal.service._store.sql import Sql

# A role names both its table and the column that holds its settings.
Role: TypeAlias = Literal["edge", "worker"]


class Credential(NamedTuple):
    name: str
    settings: str  # JSON
    revoked_at: int | None


def add(sql: Sql, role: Role, name: str, secret_hash: bytes, settings: str) -> bool:
    """False if a credential that is not revoked has this name."""
    table = f"answerseal_{role}s"
    sql.execute(f"DELETE FROM {table} WHERE name = ? AND revoked_at IS NOT NULL", (name,))
    statement = f"INSERT INTO {table} VALUES (?, ?, ?, NULL) ON CONFLICT DO NOTHING"
    return sql.execute(statement, (name, secret_hash, settings)).rowcount == 1


def revoke(sql: Sql, role: Role, name: str, now: int) -> bool:
    """False if no credential has this name."""
    statement = f"UPDATE answerseal_{role}s SET revoked_at = coalesce(revoked_at, ?) WHERE name = ?"
    return sql.execute(statement, (now, name)).rowcount == 1


def every(sql: Sql, role: Role) -> list[Credential]:
    found = sql.execute(f"SELECT name, {role}, revoked_at FROM answerseal_{role}s").fetchall()
    return sorted(map(Credential._make, found))


def with_secret(sql: Sql, role: Role, secret_hash: bytes) -> Credential | None:
    statement = f"""SELECT name, {role}, revoked_at FROM answerseal_{role}s
        WHERE secret_hash = ? AND revoked_at IS NULL"""
    found = sql.execute(statement, (secret_hash,)).fetchone()
    return None if found is None else Credential._make(found)
