"""A tenant's whole log, as `answerseal log verify` reads it. docs/audit.md gives the lines."""

from collections.abc import Iterator
from typing import Any

from answerseal._errors import VerificationError
from answerseal._format.checkpoint import encode_base64
from answerseal._format.log import MAX_SIZE, DecisionEntry, Entry, UseEntry, read_entry
from answerseal._model import fields
from answerseal._worker.errors import ServiceError, StoreError
from answerseal.service import _tenants
from answerseal.service._archive import grant_line, record_line, use_line
from answerseal.service._log import log_damaged, read_entries, read_latest
from answerseal.service._store import OpenStore, Store, check_store, grants, keys, requests, rows
from answerseal.service._store.rows import Columns, CoveredRow, Identity, Row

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
    read = {n: _read(n, entry) for n, entry in enumerate(entries, first) if n >= start}
    wanted = {n: found for n, entry in read.items() if (found := _request_of(entry))}
    columns = dict(zip(wanted, store.requests.get_all([*wanted.values()]), strict=True))
    for index, raw in enumerate(entries, first):
        if isinstance(entry := read.get(index), DecisionEntry) and entry.kind == "grant":
            record = _grant(store.grants.get(entry.record_digest))
        else:
            record = _record(columns.get(index))
        yield {"index": index, "entry": encode_base64(raw), **record}


def _read(index: int, entry: bytes) -> Entry:
    try:
        return read_entry(entry)
    except VerificationError:
        raise log_damaged(f"entry {index} is not as answerseal wrote it") from None


def _request_of(entry: Entry) -> Identity | None:
    if isinstance(entry, UseEntry):
        return Identity(entry.occurrence_id, "approval")
    if not isinstance(entry, DecisionEntry) or entry.kind == "grant":
        return None
    return Identity(entry.occurrence_id, "question" if entry.kind == "answer" else "approval")


def _grant(columns: grants.GrantColumns | None) -> dict[str, Any]:
    try:
        return {"record": columns and grant_line(columns)}
    except StoreError:
        return {"record": None}


def _record(columns: Columns | None) -> dict[str, Any]:
    """A request that is gone or damaged has no record. The audit then names its entry."""
    try:
        if isinstance(row := columns and rows.decode(columns), CoveredRow):
            return {"record": use_line(row)}
        if not isinstance(row, Row) or row.settlement is None:
            return {"record": None}
        record = record_line(row, row.settlement)
    except StoreError:
        return {"record": None}
    # `log verify` checks the votes, so they move out of `meta`, under which nothing is checked.
    votes = record["meta"].pop("votes", None)
    return {"record": record, "votes": votes} if votes else {"record": record}
