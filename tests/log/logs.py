"""A log held in memory, whose tree is computed straight from RFC 6962's definitions."""

from hashlib import sha256

from answerseal import Occurrence
from answerseal._format import checkpoint, log
from answerseal.signing._checkpoint import sign_checkpoint

STORE = "ab" * 16
ORIGIN = log.origin(STORE, "")


def split(count):
    k = 1
    while k * 2 < count:
        k *= 2
    return k


def root_of(entries):
    if len(entries) == 1:
        return sha256(b"\0" + entries[0]).digest()
    k = split(len(entries))
    return sha256(b"\1" + root_of(entries[:k]) + root_of(entries[k:])).digest()


def path_of(index, entries):
    if len(entries) == 1:
        return []
    k = split(len(entries))
    if index < k:
        return [*path_of(index, entries[:k]), root_of(entries[k:])]
    return [*path_of(index - k, entries[k:]), root_of(entries[:k])]


def consistency_of(old, entries, whole=True):
    if old == len(entries):
        return [] if whole else [root_of(entries)]
    k = split(len(entries))
    if old <= k:
        return [*consistency_of(old, entries[:k], whole), root_of(entries[k:])]
    return [*consistency_of(old - k, entries[k:], False), root_of(entries[:k])]


def at_number(number, tenant_id=""):
    return Occurrence(conversation_id="c", turn_id="t", call_id=f"{number}", tenant_id=tenant_id)


def entry_number(number):
    occurrence_id = bytes.fromhex(at_number(number).id)
    return log.decision_entry("approval", 100 + number, occurrence_id, f"record {number}", None, ())


def checkpoint_of(keyring, entries, origin=ORIGIN):
    return sign_checkpoint(keyring, checkpoint.Head(origin, len(entries), root_of(entries)))[0]


def proof_of(keyring, entries, index):
    hashes = path_of(index, entries)
    return checkpoint.write_proof(entries[index], index, hashes, checkpoint_of(keyring, entries))
