"""Checkpoints, proofs and entries of the log. Plain second readers predict each outcome."""

from base64 import b64decode, b64encode
from contextlib import suppress

from answerseal import InvalidInputError
from answerseal._format import checkpoint, log, merkle
from answerseal.log import KeptCheckpoint, LogVerifier
from answerseal.signing._checkpoint import sign_checkpoint
from tools.fuzz import common
from tools.fuzz.common import AT

_ORIGIN = log.origin("ab" * 16, "")
_RECORD = common.ARTIFACTS["approval"][0]
_ENTRIES = [
    log.decision_entry("answer", 5, bytes(32), "other", "assertion", ()),
    log.purge_entry(70_000, [0, 24, 256, 2**32]),
    log.decision_entry("approval", common.NOW, bytes.fromhex(AT.id), _RECORD, None, ["vote"]),
    log.decision_entry("grant", 300, bytes(32), "grant", None, ()),
    log.use_entry(301, bytes(32), bytes(32), [bytes(32), bytes(range(32))]),
    log.revocation_entry(302, bytes(32), bytes(32)),
    log.purge_entry(3, [3]),
]
_NODES = dict(merkle.Frontier().grow(map(log.leaf_hash, _ENTRIES)))
_HEAD = checkpoint.Head(_ORIGIN, 7, merkle.span_hash((0, 7), _NODES))
_CHECKPOINT = sign_checkpoint(common.KEYRING, _HEAD)[0]
_OUR_SIGNATURE = b64decode(_CHECKPOINT.split()[-1])
_PATH = [merkle.span_hash(span, _NODES) for span in merkle.inclusion_spans(2, 7)]
_PROOF_TOP = checkpoint.write_proof(_ENTRIES[2], 2, _PATH, "")
_VERIFIER = LogVerifier(common.KEYRING.public_keys(), origin=_ORIGIN)


def _consistency_proof(old):
    return [merkle.span_hash(span, _NODES) for span in merkle.consistency_spans(old, 7)]


def seeds():
    for text in _CHECKPOINT, _CHECKPOINT + "\u2014 witness.example AAAAAAA=\n":
        yield b"\0" + text.encode()
        yield b"\1" + (_PROOF_TOP + text).encode()
    for entry in _ENTRIES:
        yield b"\2" + entry
    for old in range(1, 8):
        yield bytes([3, old - 1]) + b"".join(_consistency_proof(old))


def run(data):
    if data:
        (_checkpoint, _inclusion, _entry, _consistency)[data[0] % 4](data[1:])


def _checkpoint(data):
    text = common.as_text(data)
    _, code = common.outcome(_VERIFIER.verify_checkpoint, text)
    assert code == _expected(text), code
    with suppress(InvalidInputError):
        assert KeptCheckpoint.parse(data).size > 0


def _inclusion(data):
    text = common.as_text(data)
    _, code = common.outcome(lambda proof: _VERIFIER.verify_inclusion(proof, AT, _RECORD), text)
    if text.startswith(_PROOF_TOP):
        assert code == _expected(text.removeprefix(_PROOF_TOP)), code
    else:
        assert code is not None, "a second proof of the record was accepted"
    if code != "malformed":
        assert checkpoint.write_proof(*checkpoint.read_proof(text)) == text


def _consistency(data):
    if not data:
        return
    old = data[0] % 7 + 1
    kept = KeptCheckpoint(_ORIGIN, old, merkle.span_hash((0, old), _NODES))
    proof = [data[at : at + 32] for at in range(1, len(data), 32)][:64]
    _, code = common.outcome(lambda t: _VERIFIER.verify_consistency(t, kept, proof), _CHECKPOINT)
    assert code == (None if proof == _consistency_proof(old) else "not_consistent"), code


def _entry(data):
    entry, _ = common.outcome(log.read_entry, data)
    assert (entry and list(entry)) == _entry_fields(data), entry


def _entry_fields(data):
    """The fields that `read_entry` must give, or None."""
    try:
        items, end = common.read_item(data)
    except ValueError:
        return None
    match items if end == len(data) else None:
        case ["answerseal/v1/log-entry", "answer" | "approval" | "grant", time, *digests]:
            return items[1:] if type(time) is int and _are_digests(digests, 3) else None
        case ["answerseal/v1/log-entry", "grant-revocation", time, *digests]:
            return items[2:] if type(time) is int and _are_digests(digests, 2) else None
        case ["answerseal/v1/log-entry", "grant-use", time, at, call, [_, *_] as grants]:
            sound = type(time) is int and _are_digests([at, call, *grants], 2 + len(grants[:32]))
            return items[2:] if sound and grants == sorted(set(grants)) else None
        case ["answerseal/v1/log-entry", "purge", time, [_, *_] as indices]:
            numbers = all(type(each) is int for each in (time, *indices))
            return items[2:] if numbers and indices == sorted(set(indices)) else None
    return None


def _are_digests(items, count):
    return [len(each) if type(each) is bytes else None for each in items] == [32] * count


def _expected(text):
    try:
        origin, size, root, empty, *lines, last = text.split("\n")
        signatures = [_signature(line) for line in lines]
        _require(str(int(size)) == size and 0 < int(size) < 2**53 and len(_bytes(root)) == 32)
        _require(_is_name(origin) and lines and empty == last == "")
    except ValueError:
        return "malformed"
    if len(lines) > 16:
        return "too_large"
    if origin != _ORIGIN:
        return "wrong_log"
    ours = {raw for name, raw in signatures if name == origin and raw[:4] == _OUR_SIGNATURE[:4]}
    if not ours:
        return "unknown_key"
    return None if ours == {_OUR_SIGNATURE} and text.startswith(_HEAD.text()) else "bad_signature"


def _signature(line):
    dash, name, encoded = line.split(" ")
    _require(dash == "\u2014" and _is_name(name) and len(_bytes(encoded)) > 4)
    return name, _bytes(encoded)


def _is_name(name):
    name.encode()  # a lone surrogate raises a ValueError
    return name and not any(c < " " or c == "+" or c.isspace() for c in name)


def _bytes(encoded):
    raw = b64decode(encoded)
    _require(b64encode(raw).decode() == encoded)
    return raw


def _require(condition):
    if not condition:
        raise ValueError
