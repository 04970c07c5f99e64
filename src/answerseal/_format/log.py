"""The bytes of a log: its name, its entries and their hashes.

An entry holds digests only, so erasing a request leaves the log whole.

    entry = cbor([label("log-entry"), "answer" or "approval", time, occurrence_id,
                  record_digest, evidence_digest])
          | cbor([label("log-entry"), "purge", time, [index, ...]])
"""

from collections.abc import Iterable
from hashlib import sha256

from answerseal._encoding import cbor
from answerseal._encoding.digest import digest, label

_DIGEST_HEAD = cbor.BYTES_HEADS[32]
_ENTRY_LABEL = cbor.text_string(label("log-entry"))
# Every reply writes an entry, so what is the same in all of them is encoded once.
_OPENINGS = {
    kind: cbor.ARRAY_HEADS[6] + _ENTRY_LABEL + cbor.text_string(kind)
    for kind in ("answer", "approval")
}
_RECORD_OPENING = cbor.ARRAY_HEADS[2] + cbor.text_string(label("log-record"))
_NO_EVIDENCE = digest("log-evidence", None, [])


def origin(store_id_hex: str, tenant_id: str) -> str:
    """The name of one tenant's log in one store."""
    return label(f"log/{store_id_hex}/{tenant_digest(tenant_id)}")


def tenant_digest(tenant_id: str) -> str:
    """The 64 hex digits with which the origins of this tenant's logs end."""
    return digest("tenant", tenant_id).hex()


def decision_entry(
    kind: str,
    time: int,
    occurrence_id: bytes,
    record: str,
    assertion: str | None,
    votes: Iterable[str],
) -> bytes:
    """The entry for a record. `kind` is "answer" or "approval", and votes come in any order."""
    digests = occurrence_id, record_digest(record), evidence_digest(assertion, votes)
    return _DIGEST_HEAD.join((_OPENINGS[kind] + cbor.head(cbor.UINT, time), *digests))


def purge_entry(time: int, indices: Iterable[int]) -> bytes:
    """The entry which says that the content of the entries at `indices` was erased."""
    return cbor.encode([label("log-entry"), "purge", time, sorted(set(indices))])


def record_digest(record: str) -> bytes:
    return sha256(_RECORD_OPENING + cbor.text_string(record)).digest()


def evidence_digest(assertion: str | None, votes: Iterable[str]) -> bytes:
    ordered = sorted(votes)
    if assertion is None and not ordered:
        return _NO_EVIDENCE
    return digest("log-evidence", assertion, ordered)


def leaf_hash(entry: bytes) -> bytes:
    """The RFC 6962 hash of an entry."""
    return sha256(b"\x00" + entry).digest()
