"""A tenant's whole log, as `answerseal log verify` reads it. docs/audit.md gives the lines."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from answerseal._errors import VerificationError
from answerseal._format.checkpoint import encode_base64
from answerseal._format.log import MAX_SIZE, DecisionEntry, read_entry
from answerseal._model import fields
from answerseal._worker import arguments
from answerseal._worker.errors import ServiceError, StoreError
from answerseal.service._archive import record_line
from answerseal.service._log import log_damaged, read_entries, read_latest
from answerseal.service._plane import check_store
from answerseal.service._store import Store, keys, log, requests, rows
from answerseal.service._store.rows import Columns, Identity, Row

_PAGE = 1024


def export_log(store: Store, *, tenant_id: str = "", start: int = 0) -> Iterator[dict[str, Any]]:
    """A tenant's latest checkpoint, and then each entry in it, with its record. It needs no key.

    Entries before `start` come without their records. Raises `ServiceError` with the code
    `no_checkpoint` before the first checkpoint, and while a purge is not yet in one.
    """
    start = fields.integer("start", start, 0, MAX_SIZE)
    tenant = keys.tenant(arguments.tenant(tenant_id))
    latest = check_store(store)._read(lambda sql: read_latest(sql, tenant))
    if latest is None:
        raise ServiceError("no_checkpoint", "the tenant's log has no checkpoint yet")
    size = latest.head.size
    _refuse_later_purge(store, tenant, size)
    yield {"checkpoint": latest.text}
    for first in range(0, size, _PAGE):
        end_of_batch = min(first + _PAGE, size)
        entries = store._read(partial(read_entries, tenant=tenant, start=first, end=end_of_batch))
        for offset in range(0, len(entries), requests.BATCH):
            yield from _lines(
                store, first + offset, entries[offset : offset + requests.BATCH], start
            )
    _refuse_later_purge(store, tenant, size)


def log_size(store: Store, tenant_id: str) -> int:
    """How many entries a tenant's log has, including those that no checkpoint holds yet."""
    return store._read(lambda sql: log.size(sql, keys.tenant(tenant_id)))


def _refuse_later_purge(store: Store, tenant: bytes, size: int) -> None:
    """The export would lack the purged records, and also the entry that accounts for them."""
    if store._read(lambda sql: log.has_purge(sql, tenant, size)):
        problem = "records were purged after the latest checkpoint; export again after the next"
        raise ServiceError("no_checkpoint", problem)


def _lines(store: Store, first: int, entries: list[bytes], start: int) -> Iterator[dict[str, Any]]:
    numbered = list(enumerate(entries, first))
    wanted = {n: found for n, entry in numbered if n >= start and (found := _request_of(n, entry))}
    stored = store._read(lambda sql: requests.get_all(sql, [*wanted.values()])) if wanted else []
    columns = dict(zip(wanted, stored, strict=True))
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
