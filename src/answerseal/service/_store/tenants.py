"""The table of tenants, which gives a tenant's id back from its key."""

import json

from answerseal.service._store import keys, rows
from answerseal.service._store.database import StorePart
from answerseal.service._store.sql import Sql


class Tenants(StorePart):
    def ids(self) -> list[str]:
        """Every tenant that has made a request."""
        found = self._database.select("SELECT name FROM answerseal_tenants")
        return sorted(json.loads(name) for (name,) in found)

    def any_is_named(self) -> bool:
        statement = "SELECT 1 FROM answerseal_tenants WHERE tenant_key != ? LIMIT 1"
        return bool(self._database.select(statement, keys.tenant("")))

    def id_of(self, tenant: bytes) -> str | None:
        """None unless the stored id is the one that this key was made from."""
        statement = "SELECT name FROM answerseal_tenants WHERE tenant_key = ?"
        found = self._database.select(statement, tenant)
        try:
            tenant_id: str = json.loads(found[0][0])
            return tenant_id if keys.tenant(tenant_id) == tenant else None
        except (IndexError, TypeError, ValueError, OverflowError):
            return None


def note(sql: Sql, tenant_id: str) -> None:
    sql.defer(
        "INSERT INTO answerseal_tenants (tenant_key, name) VALUES (?, ?) ON CONFLICT DO NOTHING",
        [(keys.tenant(tenant_id), rows.dump(tenant_id))],
    )
