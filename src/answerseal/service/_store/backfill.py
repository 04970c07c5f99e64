"""The part of migration 3 that SQL cannot do: it reads the requests that a store already holds.

It names their tenants, dates the open ones, and logs the settled ones in the order of their
settlement. It also gives the store its random id.
"""

import json
import logging
import secrets

from answerseal._format.log import decision_entry
from answerseal.service._store import log, rows, tenants
from answerseal.service._store.sql import Sql

_BATCH = 32  # A request can hold 8 MiB.

logger = logging.getLogger("answerseal.service")


def run(sql: Sql) -> None:
    sql.execute("INSERT INTO answerseal_store VALUES (?)", (secrets.token_hex(16),))
    found = sql.execute("SELECT DISTINCT tenant_key FROM answerseal_requests").fetchall()
    for (tenant,) in found:
        _fill_tenant(sql, tenant)


def _fill_tenant(sql: Sql, tenant: bytes) -> None:
    after = size = 0
    while found := sql.execute(
        """SELECT changed, occurrence_id, kind, decided_at, request, settlement
        FROM answerseal_requests WHERE tenant_key = ? AND changed > ? AND request IS NOT NULL
        ORDER BY changed LIMIT ?""",
        (tenant, after, _BATCH),
    ).fetchall():
        after, entries, updates, names = found[-1][0], [], [], set()
        for _, occurrence_id, kind, decided_at, request, settlement in found:
            try:
                data, index = json.loads(request), None
                names.add(str(data["occurrence"]["tenant_id"]))
                created_at = int(data["created_at"])
                if settlement is not None:
                    record, _, assertion, *_ = rows.decode_settlement(settlement)
                    entry = "answer" if kind == "question" else "approval", decided_at
                    entries.append(decision_entry(*entry, occurrence_id, record, assertion, ()))
                    index = size + len(entries) - 1
            except (KeyError, TypeError, ValueError):
                # One damaged row must not keep the whole store from opening.
                logger.error("request %s is damaged, and is not logged", occurrence_id.hex())
            else:
                updates.append((created_at, index, occurrence_id, kind))
        sql.defer(
            """UPDATE answerseal_requests SET created_at = ?, log_index = ?
            WHERE occurrence_id = ? AND kind = ?""",
            updates,
        )
        log.append(sql, tenant, size, entries)
        size += len(entries)
        for name in names:
            tenants.note(sql, name)
