"""The bytes of a log: its name, its entries and their hashes.

An entry holds digests only, so erasing a request leaves the log whole.

    entry = cbor([label("log-entry"), "answer" or "approval", time, occurrence_id,
                  record_digest, evidence_digest])
          | cbor([label("log-entry"), "purge", time, [index, ...]])
"""

import re
from collections.abc import Iterable
from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple

from answerseal._encoding import cbor
from answerseal._encoding.digest import digest, label
from answerseal._errors import VerificationError
from answerseal._format.reader import Reader

# The most entries in a log. Every language can count this far in its ordinary numbers.
MAX_SIZE = 2**53 - 1
PURGE_INDICES = 10_000
PROOF_HASHES = 64
ORIGIN = re.compile(label("log/[0-9a-f]{32}/[0-9a-f]{64}"))

_DIGEST_HEAD = cbor.BYTES_HEADS[32]
_ENTRY_LABEL = cbor.text_string(label("log-entry"))
# Every reply writes an entry, so what is the same in all of them is encoded once.
_OPENINGS = {
    kind: cbor.ARRAY_HEADS[6] + _ENTRY_LABEL + cbor.text_string(kind)
    for kind in ("answer", "approval")
}
_RECORD_OPENING = cbor.ARRAY_HEADS[2] + cbor.text_string(label("log-record"))
_NO_EVIDENCE = digest("log-evidence", None, [])

# An audit reads every entry, so a decision's is matched in one step. Its time has a shortest head.
_TIME = rb"\x1a(?!\0\0)....|[\x00-\x17]|\x18[\x18-\xff]|\x19[^\0].|\x1b(?!\0{4}).{8}"
_match_decision = re.compile(
    rb"\x86%b(?:\x66(answer)|\x68approval)(%b)" % (re.escape(_ENTRY_LABEL), _TIME)
    + rb"\x58\x20(.{32})" * 3,
    re.DOTALL,
).fullmatch
PURGE_OPENING = cbor.ARRAY_HEADS[4] + _ENTRY_LABEL + cbor.text_string("purge")


class DecisionEntry(NamedTuple):
    kind: str
    time: int
    occurrence_id: bytes
    record_digest: bytes
    evidence_digest: bytes


class PurgeEntry(NamedTuple):
    time: int
    indices: list[int]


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


def read_entry(entry: bytes) -> DecisionEntry | PurgeEntry:
    """An entry's fields. It has one spelling, and any other is `malformed`."""
    if match := _match_decision(entry):
        answer, time, *digests = match.groups()
        seconds = int.from_bytes(time[1:] or time)  # an integer below 24 is its own head
        return DecisionEntry("answer" if answer else "approval", seconds, *digests)
    if not entry.startswith(PURGE_OPENING):
        raise VerificationError("malformed", "the entry is of no kind that this version knows")
    reader = Reader(entry.removeprefix(PURGE_OPENING))
    seconds, count = reader.head(cbor.UINT), reader.head(cbor.ARRAY)
    if not 0 < count <= PURGE_INDICES:
        raise VerificationError("malformed", f"a purge must name 1 to {PURGE_INDICES:,} entries")
    indices = [reader.head(cbor.UINT) for _ in range(count)]
    reader.end()
    if any(earlier >= later for earlier, later in pairwise(indices)):
        raise VerificationError("malformed", "a purge's indices do not ascend")
    return PurgeEntry(seconds, indices)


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
