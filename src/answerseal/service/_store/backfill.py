"""The part of migration 3 that SQL cannot do: it reads the requests that a store already holds.

It names their tenants, dates the open ones, and logs the settled ones in the order of their
settlement. It also gives the store its random id.
"""

import json
import logging
import secrets

from answerseal._format.log import decision_entry
from answerseal._worker.values import Kind
from answerseal.service._store import keys, log, rows, tenants
from answerseal.service._store.sql import Sql

_BATCH = 32  # A request can hold 8 MiB.
# What reading a damaged row raises. One such row must not keep the whole store from opening.
_DAMAGE = KeyError, OverflowError, RecursionError, TypeError, ValueError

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
        after, names = found[-1][0], set()
        entries: list[bytes] = []
        updates = []
        for _, occurrence_id, kind, decided_at, request, settlement in found:
            created_at = index = None
            try:
                data = json.loads(request)
                if keys.tenant(name := data["occurrence"]["tenant_id"]) == tenant:
                    names.add(name)
                created_at = int(data["created_at"])
            except _DAMAGE:
                logger.error("request %s is damaged", occurrence_id.hex())
            if settlement is not None:
                index = size + len(entries)
                entries.append(_entry(occurrence_id, kind, decided_at, settlement))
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


def _entry(occurrence_id: bytes, kind: Kind, decided_at: object, settlement: str) -> bytes:
    """A damaged settlement is logged with an empty record, so that an audit reports it."""
    try:
        record, _, assertion, *_ = rows.decode_settlement(settlement)
    except _DAMAGE:
        logger.error("the decision of request %s is damaged", occurrence_id.hex())
        record, assertion = "", None
    time = decided_at if isinstance(decided_at, int) and decided_at > 0 else 0
    logged_kind = "answer" if kind == "question" else "approval"
    return decision_entry(logged_kind, time, occurrence_id, record, assertion, ())
