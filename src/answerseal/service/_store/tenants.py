"""The table of tenants, which gives a tenant's id back from its key."""

import json

from answerseal.service._store import keys, rows
from answerseal.service._store.sql import Sql


def note(sql: Sql, tenant_id: str) -> None:
    sql.defer(
        "INSERT INTO answerseal_tenants (tenant_key, name) VALUES (?, ?) ON CONFLICT DO NOTHING",
        [(keys.tenant(tenant_id), rows.dump(tenant_id))],
    )


def ids(sql: Sql) -> list[str]:
    """Every tenant that has made a request."""
    found = sql.execute("SELECT name FROM answerseal_tenants").fetchall()
    return sorted(json.loads(name) for (name,) in found)


def id_of(sql: Sql, tenant: bytes) -> str | None:
    """None unless the stored id is the one that this key was made from."""
    statement = "SELECT name FROM answerseal_tenants WHERE tenant_key = ?"
    found = sql.execute(statement, (tenant,)).fetchone()
    try:
        tenant_id: str = json.loads(found[0])
        return tenant_id if keys.tenant(tenant_id) == tenant else None
    except (TypeError, ValueError, OverflowError):
        return None
