"""The bytes of a log: its name, its entries and their hashes.

An entry holds digests only, so erasing a request leaves the log whole.

    entry = cbor([label("log-entry"), "answer", "approval" or "grant", time, occurrence_id,
                  record_digest, evidence_digest])
          | cbor([label("log-entry"), "grant-use", time, occurrence_id, call_digest,
                  [record_digest, ...]])
          | cbor([label("log-entry"), "grant-revocation", time, occurrence_id, record_digest])
          | cbor([label("log-entry"), "purge", time, [index, ...]])
"""

import re
from collections.abc import Callable, Iterable
from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from answerseal import _limits
from answerseal._encoding import cbor
from answerseal._encoding.digest import digest, label
from answerseal._errors import VerificationError
from answerseal._format.reader import Reader, read_head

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
    for kind in ("answer", "approval", "grant")
}
_RECORD_OPENING = cbor.ARRAY_HEADS[2] + cbor.text_string(label("log-record"))
_NO_EVIDENCE = digest("log-evidence", None, [])

# An audit reads every entry, so a decision's is matched in one step. Its time has a shortest head.
_TIME = rb"\x1a(?!\0\0)....|[\x00-\x17]|\x18[\x18-\xff]|\x19[^\0].|\x1b(?!\0{4}).{8}"
_DIGEST = rb"\x58\x20(.{32})"


def _layout(size: int, kind: bytes, rest: bytes) -> Callable[[bytes], re.Match[bytes] | None]:
    start = re.escape(cbor.ARRAY_HEADS[size] + _ENTRY_LABEL)
    return re.compile(b"%b%b(%b)%b" % (start, kind, _TIME, rest), re.DOTALL).fullmatch


_match_decision = _layout(6, rb"(\x66answer|\x68approval|\x65grant)", _DIGEST * 3)
_match_use = _layout(6, rb"\x69grant-use", _DIGEST * 2 + b"(.*)")
_match_revocation = _layout(5, rb"\x70grant-revocation", _DIGEST * 2)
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


class UseEntry(NamedTuple):
    time: int
    occurrence_id: bytes
    call_digest: bytes
    grants: list[bytes]

    @property
    def kind(self) -> str:
        return "grant-use"


class RevocationEntry(NamedTuple):
    time: int
    occurrence_id: bytes
    record_digest: bytes

    @property
    def kind(self) -> str:
        return "grant-revocation"


Entry: TypeAlias = DecisionEntry | UseEntry | RevocationEntry | PurgeEntry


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
    """The entry for a record. `kind` is its domain, and votes come in any order."""
    digests = occurrence_id, record_digest(record), evidence_digest(assertion, votes)
    return _DIGEST_HEAD.join((_OPENINGS[kind] + cbor.head(cbor.UINT, time), *digests))


def purge_entry(time: int, indices: Iterable[int]) -> bytes:
    """The entry which says that the content of the entries at `indices` was erased."""
    return cbor.encode([label("log-entry"), "purge", time, sorted(set(indices))])


def use_entry(
    time: int, occurrence_id: bytes, call_digest: bytes, grants: Iterable[bytes]
) -> bytes:
    """The entry which says that a call was claimed under the grants with these digests."""
    items = time, occurrence_id, call_digest, sorted(grants)
    return cbor.encode([label("log-entry"), "grant-use", *items])


def revocation_entry(time: int, occurrence_id: bytes, grant: bytes) -> bytes:
    """The entry which says that the grant with this digest, given at that occurrence, has ended."""
    return cbor.encode([label("log-entry"), "grant-revocation", time, occurrence_id, grant])


def read_entry(entry: bytes) -> Entry:
    """An entry's fields. It has one spelling, and any other is `malformed`."""
    if match := _match_decision(entry):
        kind, time, *digests = match.groups()
        return DecisionEntry(kind[1:].decode(), _seconds(time), *digests)
    if match := _match_use(entry):
        time, occurrence_id, call_digest, rest = match.groups()
        return UseEntry(_seconds(time), occurrence_id, call_digest, _ascending_digests(rest))
    if match := _match_revocation(entry):
        return RevocationEntry(_seconds(match[1]), match[2], match[3])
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


def _seconds(time: bytes) -> int:
    return int.from_bytes(time[1:] or time)  # An integer below 24 is its own head.


def _ascending_digests(data: bytes) -> list[bytes]:
    count, at = read_head(data, 0, cbor.ARRAY)
    if not 0 < count <= _limits.SCOPES:
        raise VerificationError("malformed", f"a use must name 1 to {_limits.SCOPES} grants")
    match = re.fullmatch(_DIGEST * count, data[at:], re.DOTALL)
    if match is None or any(earlier >= later for earlier, later in pairwise(match.groups())):
        raise VerificationError("malformed", "a use's grants are not digests that ascend")
    return list(match.groups())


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
