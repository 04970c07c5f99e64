"""A tenant's whole log, as `answerseal log verify` reads it. docs/audit.md gives the lines."""

from collections.abc import Iterator
from typing import Any

from answerseal._errors import VerificationError
from answerseal._format.checkpoint import encode_base64
from answerseal._format.log import MAX_SIZE, DecisionEntry, read_entry
from answerseal._model import fields
from answerseal._worker.errors import ServiceError, StoreError
from answerseal.service import _tenants
from answerseal.service._archive import record_line
from answerseal.service._log import log_damaged, read_entries, read_latest
from answerseal.service._store import OpenStore, Store, check_store, keys, requests, rows
from answerseal.service._store.rows import Columns, Identity, Row

_PAGE = 1024


def export_log(
    store: Store, *, tenant_id: str | None = None, start: int = 0
) -> Iterator[dict[str, Any]]:
    """A tenant's latest checkpoint, and then each entry in it, with its record. It needs no key.

    Entries before `start` come without their records. Raises `ServiceError` with the code
    `no_checkpoint` before the first checkpoint, and while a purge is not yet in one.
    """
    start, opened = fields.integer("start", start, 0, MAX_SIZE), check_store(store)
    tenant = keys.tenant(_tenants.scope(opened, tenant_id).tenant_id)
    if (latest := read_latest(opened, tenant)) is None:
        raise ServiceError("no_checkpoint", "the tenant's log has no checkpoint yet")
    size = latest.head.size
    _refuse_later_purge(opened, tenant, size)
    yield {"checkpoint": latest.text}
    for first in range(0, size, _PAGE):
        entries = read_entries(opened, tenant, first, min(first + _PAGE, size))
        for offset in range(0, len(entries), requests.BATCH):
            batch = entries[offset : offset + requests.BATCH]
            yield from _lines(opened, first + offset, batch, start)
    _refuse_later_purge(opened, tenant, size)


def log_size(store: OpenStore, tenant_id: str) -> int:
    """How many entries a tenant's log has, including those that no checkpoint holds yet."""
    return store.log.size(keys.tenant(tenant_id))


def _refuse_later_purge(store: OpenStore, tenant: bytes, size: int) -> None:
    """The export would lack the purged records, and also the entry that accounts for them."""
    if store.log.has_purge(tenant, size):
        problem = "records were purged after the latest checkpoint; export again after the next"
        raise ServiceError("no_checkpoint", problem)


def _lines(
    store: OpenStore, first: int, entries: list[bytes], start: int
) -> Iterator[dict[str, Any]]:
    numbered = list(enumerate(entries, first))
    wanted = {n: found for n, entry in numbered if n >= start and (found := _request_of(n, entry))}
    columns = dict(zip(wanted, store.requests.get_all([*wanted.values()]), strict=True))
    for index, entry in numbered:
        yield {"index": index, "entry": encode_base64(entry), **_record(columns.get(index))}


def _request_of(index: int, entry: bytes) -> Identity | None:
    try:
        read = read_entry(entry)
    except VerificationError:
        raise log_damaged(f"entry {index} is not as answerseal wrote it") from None
    if not isinstance(read, DecisionEntry):
        return None
    return Identity(read.occurrence_id, "question" if read.kind == "answer" else "approval")


def _record(columns: Columns | None) -> dict[str, Any]:
    """A request that is gone or damaged has no record. The audit then names its entry."""
    try:
        row = columns and rows.decode(columns)
        if not isinstance(row, Row) or row.settlement is None:
            return {"record": None}
        record = record_line(row, row.settlement)
    except StoreError:
        return {"record": None}
    # `log verify` checks the votes, so they move out of `meta`, under which nothing is checked.
    votes = record["meta"].pop("votes", None)
    return {"record": record, "votes": votes} if votes else {"record": record}
