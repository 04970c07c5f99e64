"""Reading a tenant's log: its latest checkpoint, and proofs against that.

None of this needs a key, and none of it is verified here. `answerseal.log` does that, for a reader
who does not trust the store.
"""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from answerseal._errors import VerificationError
from answerseal._format import merkle
from answerseal._format.checkpoint import Head, read_head, write_proof
from answerseal._format.log import MAX_SIZE
from answerseal._model import Occurrence, fields
from answerseal._threads import Twin, awaitable
from answerseal._worker import arguments
from answerseal._worker.errors import StoreError
from answerseal._worker.values import Kind
from answerseal.service._store import OpenStore, Store, check_store, keys, rows


class Latest(NamedTuple):
    head: Head
    text: str
    kid: str


def log_damaged(problem: str) -> StoreError:
    return StoreError("log_damaged", problem)


def span_hashes(store: OpenStore, tenant: bytes, spans: Sequence[merkle.Span]) -> list[bytes]:
    found = store.tree.hashes(tenant, spans)
    if found is None:
        raise log_damaged("the log's tree lacks some of its hashes")
    return found


def extends(store: OpenStore, tenant: bytes, old: Head, new: Head) -> bool:
    """The store supplies the proof, and no change to the store can make a false one hold."""
    if old.origin != new.origin or old.size > new.size:
        return False
    proof = store.tree.hashes(tenant, merkle.consistency_spans(old.size, new.size))
    return proof is not None and merkle.extends(old.size, old.root, new.size, new.root, proof)


class SeenTrees:
    """The largest tree of each log that this process has read a checkpoint of, or gone to sign.

    It is kept in memory, where a writer of the store cannot roll it back. Hold `lock` to use it.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._largest: dict[str, Head] = {}

    def is_news(self, head: Head) -> bool:
        """Whether `head` is larger than what has been seen. This alone needs no lock."""
        known = self._largest.get(head.origin)
        return known is None or known.size < head.size

    def advance(self, store: OpenStore, tenant: bytes, head: Head) -> bool:
        """Take `head` as the largest tree if it extends the largest so far, and say if it did."""
        if not extends(store, tenant, self._largest.get(head.origin, head), head):
            return False
        self._largest[head.origin] = head
        return True


def read_latest(store: OpenStore, tenant: bytes) -> Latest | None:
    found = store.tree.checkpoint(tenant)
    if found is None:
        return None
    try:
        return Latest(read_head(found[0])[0], *found)
    except VerificationError:
        raise log_damaged("the stored checkpoint is not as answerseal wrote it") from None


class LogReader:
    """Reads the logs in a store. It needs no key, and is thread-safe.

    Every answer is as of the latest checkpoint, so a decision shows only once
    `ControlPlane.checkpoint` has run. Check the answers with `answerseal.log.LogVerifier`.
    """

    def __init__(self, store: Store) -> None:
        self._store = check_store(store)
        self._seen = SeenTrees()

    def latest(self, *, tenant_id: str = "") -> str | None:
        """The tenant's latest checkpoint, or None before the first."""
        tenant = keys.tenant(arguments.tenant(tenant_id))
        latest = self._latest(tenant)
        return None if latest is None else latest.text

    def prove_consistency(
        self, size: int, *, tenant_id: str = ""
    ) -> tuple[str, tuple[bytes, ...]] | None:
        """The latest checkpoint, and the hashes which show that it extends the one of `size`.

        None before the first checkpoint. If the log is smaller than `size`, there are no hashes.
        """
        size = fields.integer("size", size, 1, MAX_SIZE)
        tenant = keys.tenant(arguments.tenant(tenant_id))
        if (latest := self._latest(tenant)) is None:
            return None
        spans = merkle.consistency_spans(min(size, latest.head.size), latest.head.size)
        return latest.text, tuple(span_hashes(self._store, tenant, spans))

    def prove(self, occurrence: Occurrence, *, kind: Kind | None = None) -> str | None:
        """The proof that the log holds this occurrence's record, or None if no checkpoint does.

        Where an occurrence holds a question and a call, `kind` chooses. The default is the call.
        """
        fields.instance("occurrence", occurrence, Occurrence)
        kinds = rows.KINDS[::-1] if kind is None else [fields.one_of("kind", kind, rows.KINDS)]
        indices = self._store.log.indices(keys.occurrence(occurrence))
        index = next((indices[each] for each in kinds if each in indices), None)
        return None if index is None else self.prove_entry(index, tenant_id=occurrence.tenant_id)

    def prove_entry(self, index: int, *, tenant_id: str = "") -> str | None:
        """The proof of the entry with this number, or None if no checkpoint holds it."""
        index = fields.integer("index", index, 0, MAX_SIZE)
        tenant = keys.tenant(arguments.tenant(tenant_id))
        latest = self._latest(tenant)
        if latest is None or index >= latest.head.size:
            return None
        [entry] = read_entries(self._store, tenant, index, index + 1)
        path = span_hashes(self._store, tenant, merkle.inclusion_spans(index, latest.head.size))
        return write_proof(entry, index, path, latest.text)

    def _latest(self, tenant: bytes) -> Latest | None:
        latest = read_latest(self._store, tenant)
        if latest is not None and self._seen.is_news(latest.head):
            # A checkpoint that contradicts an earlier one is still handed out, as evidence.
            with self._seen.lock:
                self._seen.advance(self._store, tenant, latest.head)
        return latest


class AsyncLogReader(Twin[LogReader]):
    """`LogReader` for asyncio, as `AsyncControlPlane.log` gives it."""

    latest = awaitable(LogReader.latest)
    prove_consistency = awaitable(LogReader.prove_consistency)
    prove = awaitable(LogReader.prove)
    prove_entry = awaitable(LogReader.prove_entry)


def seen_by(reader: LogReader) -> SeenTrees:
    return reader._seen


def read_entries(store: OpenStore, tenant: bytes, start: int, end: int) -> list[bytes]:
    found = store.log.entries(tenant, start, end)
    if len(found) != end - start:
        raise log_damaged(f"the log lacks some of its entries {start} to {end - 1}")
    return found
