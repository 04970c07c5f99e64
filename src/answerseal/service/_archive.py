"""Decided requests: exporting them, and purging old ones. Neither needs a key."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from answerseal._model import fields
from answerseal.service import _arguments
from answerseal.service._store import Store, rows
from answerseal.service._store.rows import Row, Ruling
from answerseal.service._store.tables import Scope, Tables

_BATCH = 500


def export_records(
    store: Store, *, tenant_id: str = "", conversation_id: str | None = None
) -> Iterator[dict[str, Any]]:
    """A tenant's decided requests, oldest decision first, as `answerseal verify` reads them."""
    if conversation_id is not None:
        _arguments.identifier("conversation_id", conversation_id)
    scope = Scope(_arguments.tenant(tenant_id), conversation_id)
    position, head = 0, _arguments.store(store)._read(lambda tables: tables.head(tenant_id))
    while position < head:
        page = store._read(
            partial(Tables.changed_page, scope=scope, after=position, until=head, limit=_BATCH)
        )
        yield from (_line(row, row.ruling) for row in page.rows if row.ruling)
        position = page.last


def _line(row: Row, ruling: Ruling) -> dict[str, Any]:
    request, approved = row.request, row.approved_call
    line = {"artifact": ruling.record, "occurrence": request.occurrence.to_dict()}
    meta = {"id": request.id, "run_id": request.run_id, "created_at": request.created_at}
    subject = rows.subject_of(request).to_dict()
    if request.call is None:
        return {"operation": "verify_answer", **line, "question": subject, "meta": meta}
    return {
        "operation": "audit_decision",
        **line,
        "call": subject,
        "approved_call": approved and approved.to_dict(),
        "assertion": ruling.assertion,
        "edge_key": ruling.edge_key,
        "meta": meta | {"claimed": row.claimed},
    }


def purge(
    store: Store, *, older_than: float, tenant_id: str = "", clock: Callable[[], float] = time.time
) -> int:
    """Delete a tenant's requests decided `older_than` seconds ago or more. Gives their number.

    Each leaves digests only, which keep its occurrence from being asked, answered or claimed
    again. Requests of a run that has not ended are kept.
    """
    age = _arguments.seconds("older_than", older_than, 100 * _arguments.YEAR)
    before = int(fields.now(fields.clock(clock)) - age)
    tenant = rows.tenant_key(_arguments.tenant(tenant_id))
    head = _arguments.store(store)._read(lambda tables: tables.head(tenant_id))
    count = 0
    for start in range(0, head, _BATCH):  # short transactions, so that live work is not held up
        span: dict[str, Any] = {"after": start, "until": start + _BATCH, "before": before}
        count += store._write(tenant, partial(Tables.purge_requests, tenant_id=tenant_id, **span))
    store._write(tenant, lambda tables: tables.purge_runs(tenant_id, before))
    return count
