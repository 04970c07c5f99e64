"""Settled requests: exporting them, and purging old ones. Neither needs a key."""

import json
import time
from collections.abc import Callable, Iterator
from typing import Any

from answerseal import _limits
from answerseal._errors import VerificationError
from answerseal._format import envelope
from answerseal._format.grants import read_grant
from answerseal._format.log import record_digest
from answerseal._format.payloads import ApprovalPayload
from answerseal._model import fields
from answerseal._worker import arguments
from answerseal._worker.errors import StoreError, damaged
from answerseal._worker.values import Request
from answerseal.service import _tenants
from answerseal.service._store import OpenStore, Store, check_store, grants, rows
from answerseal.service._store.pages import Selection
from answerseal.service._store.rows import Columns, CoveredRow, Row, Settlement

_PAGE = 500
_NAMED = 10  # how many damaged requests an export names


def tenant_ids(store: Store) -> list[str]:
    """Every tenant that has made a request in this store."""
    return check_store(store).tenants.ids()


def export_records(
    store: Store, *, tenant_id: str | None = None, conversation_id: str | None = None
) -> Iterator[dict[str, Any]]:
    """A tenant's decided requests, oldest decision first, as `answerseal verify` reads them.

    A grant follows its approval, and a call that ran under grants has a line of its own. After the
    last line, it raises `StoreError` if it had to leave out a damaged request.
    """
    opened = check_store(store)
    if conversation_id is not None:
        arguments.identifier("conversation_id", conversation_id)
    scope, left_out = _tenants.scope(opened, tenant_id, conversation_id), []
    for columns in _settled(opened, scope, opened.requests.head(scope.tenant_id)):
        try:
            lines = _lines(opened, rows.decode(columns))
        except StoreError as error:
            if error.code != "store_damaged":
                raise
            left_out.append(columns.occurrence_id.hex())
        else:
            yield from lines
    if left_out:
        names = ", ".join(left_out[:_NAMED]) + f" and {len(left_out) - _NAMED:,} more" * (
            len(left_out) > _NAMED
        )
        raise StoreError("store_damaged", f"these requests are damaged, and were left out: {names}")


def _settled(store: OpenStore, scope: Selection, head: int) -> Iterator[Columns]:
    position = 0
    while position < head:
        found, position, _ = store.pages.changed(scope, position, head, _PAGE)
        yield from (columns for columns in found if columns.settlement or columns.grants)


def _lines(store: OpenStore, row: rows.Stored) -> list[dict[str, Any]]:
    if isinstance(row, CoveredRow):
        return [_with_result(store, row.request, use_line(row))]
    if not isinstance(row, Row) or row.settlement is None:
        raise damaged()
    lines = [_with_result(store, row.request, record_line(row, row.settlement))]
    for record in row.settlement.grants:
        if (found := store.grants.get(record_digest(record))) is not None:  # A purge may take it.
            lines.append(grant_line(found))
    return lines


def _with_result(store: OpenStore, request: Request, line: dict[str, Any]) -> dict[str, Any]:
    if line["meta"].get("claimed") and (result := store.claims.result(request.occurrence)):
        try:
            line["meta"]["result"] = json.loads(result)
        except ValueError:
            raise damaged() from None
    return line


def grant_line(columns: grants.GrantColumns) -> dict[str, Any]:
    given = grants.decode(columns)
    return {
        "operation": "audit_grant",
        "artifact": given.record,
        "occurrence": given.occurrence.to_dict(),
        "scope": given.scope.to_dict(),
        "assertion": given.assertion,
        "edge_key": given.edge_key,
        "meta": {"uses": columns.uses, "ended_at": columns.ended_at},
    }


def use_line(row: CoveredRow) -> dict[str, Any]:
    """It holds its grants, so that it can be checked alone, and after those are purged."""
    pairs = zip(row.grants, row.request.scopes, strict=True)
    return {
        "operation": "audit_grant_use",
        "occurrence": row.request.occurrence.to_dict(),
        "call": rows.subject_of(row.request).to_dict(),
        "grants": [{"artifact": record, "scope": scope.to_dict()} for record, scope in pairs],
        "meta": _meta(row.request) | {"claimed": True},
    }


def _meta(request: Request) -> dict[str, Any]:
    meta = {"id": request.id, "run_id": request.run_id, "created_at": request.created_at}
    return meta | ({} if request.context is None else {"context": request.context.to_dict()})


def record_line(row: Row, settlement: Settlement) -> dict[str, Any]:
    request, approved = row.request, row.approved_call
    line = {"artifact": settlement.record, "occurrence": request.occurrence.to_dict()}
    meta = _meta(request)
    if request.call is None:
        question = row.subject.to_dict()
        return {"operation": "verify_answer", **line, "question": question, "meta": meta}
    meta["claimed"] = row.standing.stored == "claimed"
    if settlement.votes:
        meta["votes"] = list(settlement.votes)
    return {
        "operation": "audit_decision",
        **line,
        "call": request.call.to_dict(),
        "approved_call": approved and approved.to_dict(),
        "assertion": settlement.assertion,
        "edge_key": settlement.edge_key,
        "meta": meta,
    }


def purge(
    store: Store,
    *,
    older_than: float,
    tenant_id: str | None = None,
    clock: Callable[[], float] = time.time,
) -> int:
    """Delete a tenant's requests decided `older_than` seconds ago or more. Gives their number.

    Each leaves digests only, which keep its occurrence from being asked, answered or claimed
    again. The log records the purge. It keeps the requests of a run that has not ended, those
    that gave a live grant, and each unexpired approval whose call is yet to leave its result.
    """
    age = arguments.seconds("older_than", older_than, 100 * _limits.YEAR)
    opened, now = check_store(store), fields.now(fields.clock(clock))
    scope = _tenants.scope(opened, tenant_id)
    head, live = opened.requests.head(scope.tenant_id), set()
    if age <= _limits.TTL:  # No older approval is live.
        approvals = _settled(opened, scope._replace(kind="approval"), head)
        live = {columns.changed for columns in approvals if _is_live(opened, columns, now)}
    return opened.purging.purge(scope.tenant_id, head, int(now - age), live, now)


def _is_live(store: OpenStore, columns: Columns, now: int) -> bool:
    try:
        if isinstance(row := rows.decode(columns), CoveredRow):
            expiries = (read_grant(envelope.peek(record)[2]).expires_at for record in row.grants)
            return now < max(expiries) and store.claims.result(row.request.occurrence) is None
        if not isinstance(row, Row):
            return False
        record = row.settlement.payload if row.settlement and row.approved_call else None
    except (StoreError, VerificationError) as error:
        if isinstance(error, StoreError) and error.code != "store_damaged":
            raise
        return False  # A damaged record lets nothing run.
    if not isinstance(record, ApprovalPayload) or record.expires_at <= now:
        return False
    if row.standing.stored == "claimed":
        return store.claims.result(row.request.occurrence) is None
    return store.claims.void(row.request.occurrence) is None
