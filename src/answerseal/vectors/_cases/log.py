"""The log: its names and entries, checkpoints, and proofs of inclusion and consistency."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from answerseal.vectors import _parts
from answerseal.vectors._cases.signatures import ORDER, little
from answerseal.vectors._draft import draft
from answerseal.vectors._parts import NOW, Dice, Key, cbor, flip, label, long_form, sha256
from answerseal.vectors._schema import INVALID, Json

_SIZES = (1, 2, 3, 4, 7)
_LIMIT = 262_144


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def digest(name: str, *fields: Any) -> bytes:
    return sha256(cbor([label(name), *fields]))


def _origin(store_id: str, tenant_id: str) -> str:
    return f"answerseal/v1/log/{store_id}/{digest('tenant', tenant_id).hex()}"


def _entry_fields(given: Json) -> list[Any]:
    digests = [
        _parts.occurrence_trace(given["occurrence"])["occurrence_id"],
        digest("log-record", given["record"]),
        digest("log-evidence", given["assertion"], sorted(given["votes"])),
    ]
    return [label("log-entry"), given["kind"], given["time"], *digests]


def _decision(number: int, **changes: Any) -> Json:
    return {
        "kind": ("approval", "answer")[number % 2],
        "time": NOW + number,
        "occurrence": _parts.occurrence(index=number),
        "record": f"record-{number}",
        "assertion": None,
        "votes": [],
    } | changes


# The three definitions of RFC 6962, section 2.1.


def _split(entries: list[bytes]) -> int:
    return 1 << (len(entries) - 1).bit_length() - 1


def _root(entries: list[bytes]) -> bytes:
    if len(entries) == 1:
        return sha256(b"\0" + entries[0])
    k = _split(entries)
    return sha256(b"\1" + _root(entries[:k]) + _root(entries[k:]))


def _path(index: int, entries: list[bytes]) -> list[bytes]:
    if len(entries) == 1:
        return []
    k = _split(entries)
    if index < k:
        return [*_path(index, entries[:k]), _root(entries[k:])]
    return [*_path(index - k, entries[k:]), _root(entries[:k])]


def _subproof(old: int, entries: list[bytes], known: bool = True) -> list[bytes]:
    if old == len(entries):
        return [] if known else [_root(entries)]
    k = _split(entries)
    if old <= k:
        return [*_subproof(old, entries[:k], known), _root(entries[k:])]
    return [*_subproof(old - k, entries[k:], False), _root(entries[:k])]


class SampleLog:
    """One log of eight entries, and the cases that can be made of it."""

    def __init__(self, seed: str) -> None:
        self.key, self.stranger = Key(seed, "signer"), Key(seed, "stranger")
        self.store_id = Dice(seed, "store").block()[:16].hex()
        self.origin = _origin(self.store_id, "")
        self.entries = [cbor(_entry_fields(_decision(number))) for number in range(8)]

    def text(self, size: object, root: bytes) -> str:
        return f"{self.origin}\n{size}\n{_base64(root)}\n"

    def key_hash(self, key: Key, name: str = "") -> bytes:
        return sha256((name or self.origin).encode() + b"\n\x01" + key.public)[:4]

    def line(self, signature: bytes, key: Key | None = None, name: str = "") -> str:
        encoded = _base64(self.key_hash(key or self.key, name) + signature)
        return f"\u2014 {name or self.origin} {encoded}\n"

    def signed(self, text: str, key: Key | None = None, name: str = "") -> str:
        return f"{text}\n{self.line((key or self.key).sign(text.encode()), key, name)}"

    def root(self, entries: list[bytes]) -> bytes:
        return _root(entries)

    def checkpoint(self, entries: list[bytes]) -> str:
        return self.signed(self.text(len(entries), _root(entries)))

    def proof(self, index: int, entries: list[bytes], **changes: Any) -> str:
        parts: Json = {
            "header": "c2sp.org/tlog-proof@v1\n",
            "extra": f"extra {_base64(entries[index])}\n",
            "position": f"index {index}\n",
            "path": _path(index, entries),
            "checkpoint": "\n" + self.checkpoint(entries),
        } | changes
        parts["path"] = "".join(f"{_base64(node)}\n" for node in parts["path"])
        return "".join(parts.values())

    def given(self, artifact: str, **told: Any) -> Json:
        return {
            "artifact": artifact,
            "keys": {"keys": [self.key.jwk]},
            "origin": self.origin,
        } | told

    def accepted(
        self, name: str, operation: str, given: Json, size: int, root: bytes, **more: int
    ) -> Json:
        text = self.text(size, root).encode()
        trace = self.key.trace | {
            "checkpoint_text": text,
            "key_hash": self.key_hash(self.key),
            "signature": self.key.sign(text),
        }
        result = {"kid": self.key.kid, "size": size, "root": root.hex(), **more}
        return _parts.accepted(name, operation, given, result, trace)


def cases(seed: str) -> Iterator[Json]:
    log = SampleLog(seed)
    yield from _names_and_entries(log)
    yield from _accepted_checkpoints(log)
    yield from _misspelled_checkpoints(log)
    yield from _untrusted_checkpoints(log, seed)
    yield from _consistency(log)
    yield from _inclusion(log)
    yield from _logged_entries(log)


def _names_and_entries(log: SampleLog) -> Iterator[Json]:
    for name, tenant_id in {"no-tenant": "", "tenant": "acme", "any-text": "Zo\u00eb +\n"}.items():
        given = {"store_id": log.store_id, "tenant_id": tenant_id}
        trace = {"tenant_preimage": cbor([label("tenant"), tenant_id])}
        result = {"origin": _origin(log.store_id, tenant_id)}
        yield _parts.accepted(name, "log_origin", given, result, trace)
    for name, given in {
        "approval": _decision(0),
        "answer": _decision(1),
        "short-time": _decision(0, time=23),
        "long-time": _decision(0, time=2**32),
        "long-record": _decision(0, record="r" * 300),
        "assertion": _decision(0, assertion="an-assertion"),
        "votes-in-any-order": _decision(0, votes=["hk", "0oR", "_a", "Zz", "-a", "h"]),
    }.items():
        entry = cbor(_entry_fields(given))
        evidence = [label("log-evidence"), given["assertion"], sorted(given["votes"])]
        trace = {
            "record_preimage": cbor([label("log-record"), given["record"]]),
            "evidence_preimage": cbor(evidence),
        }
        result = {"entry": entry.hex(), "leaf_hash": _root([entry]).hex()}
        yield _parts.accepted(name, "log_entry", given, result, trace)
    long_tenant = {"store_id": log.store_id, "tenant_id": "t" * (16 * _parts.KIB + 1)}
    yield _parts.refused("tenant-past-limit", "log_origin", long_tenant, INVALID)
    no_call = _decision(0, occurrence=_parts.occurrence(call_id=""))
    yield _parts.refused("no-call-id", "log_entry", no_call, INVALID)


def _accepted_checkpoints(log: SampleLog) -> Iterator[Json]:
    root = _root(log.entries)
    text, good = log.text(8, root), log.checkpoint(log.entries)
    ours = good[len(text) + 1 :]
    witness = log.line(bytes(72), log.stranger, "witness.example/w")
    # Four more characters of base64, or one more of the name, reach any length.
    filler = "\u2014 w AAAAAAAA\n"
    filler = filler.replace("w", "w" * (_LIMIT - len(good) - len(filler) + 1))
    for name, given in {
        "plain": log.given(good),
        "retired-key": log.given(good, keys={"keys": [], "retired_keys": [log.key.jwk]}),
        "among-other-keys": log.given(good, keys={"keys": [log.stranger.jwk, log.key.jwk]}),
        "first-known-key-is-named": log.given(
            good + log.line(log.stranger.sign(text.encode()), log.stranger),
            keys={"keys": [log.stranger.jwk, log.key.jwk]},
        ),
        "after-a-witness": log.given(f"{text}\n{witness}{ours}"),
        "sixteen-lines": log.given(good + witness * 15),
        "signed-twice": log.given(good + ours),
        "unknown-key-under-our-name": log.given(good + log.line(bytes(64), log.stranger)),
        "our-key-hash-under-another-name": log.given(
            good + log.line(bytes(64)).replace(log.origin, "other.example")
        ),
        "name-outside-ascii": log.given(good + "\u2014 t\u00e9moin\U0001f511\ufeff AAAAAAA=\n"),
        "at-size-limit": log.given(good + filler),
    }.items():
        yield log.accepted(name, "verify_checkpoint", given, 8, root)
    largest = log.given(log.signed(log.text(2**53 - 1, root)))
    yield log.accepted("largest-size", "verify_checkpoint", largest, 2**53 - 1, root)
    for name, artifact in {
        "seventeen-lines": good + witness * 16,
        "past-size-limit": good + filler.replace("w", "ww", 1),
    }.items():
        yield _parts.refused(name, "verify_checkpoint", log.given(artifact), "too_large")


def _misspelled_checkpoints(log: SampleLog) -> Iterator[Json]:
    root = _root(log.entries)
    text, good = log.text(8, root), log.checkpoint(log.entries)
    signed = {
        "size-zero": log.text(0, sha256(b"")),
        "size-past-limit": log.text(2**53, root),
        "size-with-leading-zero": log.text("08", root),
        "size-with-sign": log.text("+8", root),
        "size-in-other-digits": log.text("\u0668", root),
        "short-root": log.text(8, root[:31]),
        "long-root": log.text(8, root + b"\0"),
        "root-without-padding": text.replace("=\n", "\n"),
        "root-with-unused-bits": log.text(8, bytes(32)).replace("A=", "B="),
        "root-in-base64url": log.text(8, b"\xff" * 32).replace("////", "____"),
        "extension-line": text + "more\n",
        "no-origin": text.replace(log.origin, ""),
        "space-after-origin": text.replace(log.origin, log.origin + " "),
    }
    spelled = {name: log.signed(each) for name, each in signed.items()} | {
        "empty": "",
        "crlf": good.replace("\n", "\r\n"),
        "no-last-line-end": good[:-1],
        "trailing-empty-line": good + "\n",
        "no-empty-line": good.replace("\n\n", "\n"),
        "two-empty-lines": good.replace("\n\n", "\n\n\n"),
        "no-signature-line": text + "\n",
        "hyphen-for-dash": good.replace("\u2014", "-"),
        "signature-without-padding": good.replace("=\n", "\n").replace("\n\n", "=\n\n"),
        "other-line-with-plus": good + "\u2014 a+b AAAAAAA=\n",
        "other-line-with-wide-space": good + "\u2014 a\u3000b AAAAAAA=\n",
        "other-line-with-control": good + "\u2014 a\x01b AAAAAAA=\n",
        "other-line-with-unused-bits": good + "\u2014 a AAAAAAB=\n",
        "other-line-of-four-bytes": good + "\u2014 a AAAAAA==\n",
        "bad-line-after-sixteen": good + "\u2014 a AAAAAAA=\n" * 16 + "junk\n",
    }
    for name, artifact in spelled.items():
        yield _parts.refused(name, "verify_checkpoint", log.given(artifact), "malformed")


def _untrusted_checkpoints(log: SampleLog, seed: str) -> Iterator[Json]:
    text, good = log.text(8, _root(log.entries)), log.checkpoint(log.entries)
    signature, answer = log.key.sign(text.encode()), draft(seed, "verify_answer")
    high_s = signature[:32] + little(int.from_bytes(signature[32:], "little") + ORDER)
    revoked = {"keys": [log.key.jwk], "revoked_kids": [log.key.kid]}
    by_stranger = log.signed(text, log.stranger)
    for code, offers in {
        INVALID: {
            "origin-of-no-log": log.given("", origin="example.com/log"),
            "origin-in-capitals": log.given(good, origin=log.origin[:-64] + "A" * 64),
            "origin-with-line-end": log.given(good, origin=log.origin + "\n"),
        },
        "malformed": {"an-answer": log.given(answer.artifact())},
        "wrong_log": {
            "another-tenant": log.given(good, origin=_origin(log.store_id, "acme")),
            "another-store": log.given(good, origin=_origin("0" * 32, "")),
            "another-log-and-key": log.given(by_stranger, origin=_origin("0" * 32, "")),
            "byte-order-mark": log.given("\ufeff" + good),
        },
        "unknown_key": {
            "stranger": log.given(by_stranger),
            "revoked-key": log.given(good, keys=revoked),
            "our-key-under-another-name": log.given(log.signed(text, name="other.example")),
        },
        "bad_signature": {
            "size-changed": log.given(good.replace("\n8\n", "\n9\n")),
            "one-good-line-and-one-bad": log.given(good + log.line(flip(signature, 0))),
        }
        | {
            name: log.given(f"{text}\n{log.line(forged)}")
            for name, forged in {
                "r-changed": flip(signature, 0),
                "s-plus-order": high_s,
                "short-signature": signature[:63],
                "long-signature": signature + b"\0",
                "signed-without-line-end": log.key.sign(text[:-1].encode()),
                "signature-of-an-answer": answer.seal()["signature"],
            }.items()
        },
    }.items():
        for name, given in offers.items():
            yield _parts.refused(name, "verify_checkpoint", given, code)


def _consistency(log: SampleLog) -> Iterator[Json]:
    def given(old: int, size: int, /, **changes: Any) -> Json:
        told: Json = {
            "artifact": log.checkpoint(log.entries[:size]),
            "root": _root(log.entries[:old]),
            "proof": _subproof(old, log.entries[:size]) if old <= size else [],
            "size": old,
        } | changes
        kept = {"size": told["size"], "root": told["root"].hex()}
        return log.given(told["artifact"], kept=kept, proof=[node.hex() for node in told["proof"]])

    for size in _SIZES:
        for old in range(1, size + 1):
            root = _root(log.entries[:size])
            yield log.accepted(
                f"{old}-to-{size}", "verify_consistency", given(old, size), size, root
            )

    proof, other = _subproof(3, log.entries[:7]), _root([b"other"])
    fork = [b"other", *log.entries[1:7]]
    by_stranger = log.signed(log.text(2, _root(log.entries[:2])), log.stranger)
    changed = {
        f"hash-{i}-changed": given(3, 7, proof=[*proof[:i], other, *proof[i + 1 :]])
        for i in range(len(proof))
    }
    for code, offers in {
        "not_consistent": changed
        | {
            "went-back": given(7, 3),
            "fork": given(3, 7, artifact=log.checkpoint(fork), proof=_subproof(3, fork)),
            "fork-of-one-size": given(7, 7, artifact=log.checkpoint(fork)),
            "fork-of-a-power-of-two": given(4, 7, root=other),
            "another-kept-size": given(3, 7, size=2),
            "no-hashes": given(3, 7, proof=[]),
            "hash-dropped": given(3, 7, proof=proof[:-1]),
            "hash-added": given(3, 7, proof=[*proof, other]),
            "hash-added-at-one-size": given(7, 7, proof=[other]),
            "short-hash": given(3, 7, proof=[proof[0][:31], *proof[1:]]),
            "kept-root-repeated": given(
                4, 7, proof=[_root(log.entries[:4]), *_subproof(4, log.entries[:7])]
            ),
            "64-hashes": given(3, 7, proof=[other] * 64),
        },
        "unknown_key": {"went-back-and-stranger": given(3, 7, artifact=by_stranger)},
        INVALID: {
            "kept-size-zero": given(3, 7, size=0),
            "short-kept-root": given(3, 7, root=other[:31]),
            "65-hashes": given(3, 7, proof=[other] * 65),
        },
    }.items():
        for name, told in offers.items():
            yield _parts.refused(name, "verify_consistency", told, code)


def _told(log: SampleLog, proof: str, number: int, **changes: Any) -> Json:
    decision = _decision(number)
    return log.given(proof, occurrence=decision["occurrence"], record=decision["record"]) | changes


def _inclusion(log: SampleLog) -> Iterator[Json]:
    for size in _SIZES:
        entries = log.entries[:size]
        for index in range(size):
            given, found = _told(log, log.proof(index, entries), index), {"time": NOW + index}
            name, root = f"{index}-of-{size}", _root(entries)
            yield log.accepted(name, "verify_inclusion", given, size, root, index=index, **found)

    entries = log.entries[:7]
    path, good = _path(2, entries), log.proof(2, entries)
    by_stranger = "\n" + log.signed(log.text(7, _root(entries)), log.stranger)
    changes: dict[str, dict[str, Json]] = {
        "too_large": {"past-size-limit": {"header": "w" * _LIMIT}},
        "malformed": {
            "another-version": {"header": "c2sp.org/tlog-proof@v2\n"},
            "no-extra": {"extra": ""},
            "empty-extra": {"extra": "extra \n"},
            "extra-with-unused-bits": {"extra": "extra AB==\n"},
            "no-index": {"position": ""},
            "index-with-leading-zero": {"position": "index 02\n"},
            "negative-index": {"position": "index -1\n"},
            "index-past-limit": {"position": f"index {2**53}\n"},
            "short-hash": {"path": [path[0][:31], *path[1:]]},
            "no-empty-line": {"checkpoint": log.checkpoint(entries)},
            "no-checkpoint": {"checkpoint": "\n"},
        },
        "unknown_key": {"stranger-and-no-hashes": {"checkpoint": by_stranger, "path": []}},
        "not_included": {
            "another-entry": {"extra": f"extra {_base64(entries[3])}\n"},
            "no-entry-and-not-logged": {"extra": "extra AA==\n"},
            "another-index": {"position": "index 3\n"},
            "index-at-size": {"position": "index 7\n"},
            "index-past-size": {"position": f"index {2**32 + 2}\n"},
            "hash-changed": {"path": [flip(path[0], 0), *path[1:]]},
            "hash-dropped": {"path": path[:-1]},
            "hash-added": {"path": [*path, path[0]]},
            "hashes-reversed": {"path": path[::-1]},
            "another-checkpoint": {"checkpoint": "\n" + log.checkpoint(log.entries)},
        },
    }
    for code, offers in changes.items():
        for name, change in offers.items():
            given = _told(log, log.proof(2, entries, **change), 2)
            yield _parts.refused(name, "verify_inclusion", given, code)
    for name, code, given in [
        ("another-store", "wrong_log", _told(log, good, 2, origin=_origin("0" * 32, ""))),
        ("another-occurrence-and-record", "wrong_occurrence", _told(log, good, 3)),
        ("another-record", "wrong_request", _told(log, good, 2, record="record-2 ")),
        ("another-tenant", INVALID, _told(log, "", 2, occurrence=_parts.occurrence(tenant_id="b"))),
    ]:
        yield _parts.refused(name, "verify_inclusion", given, code)


def _logged_entries(log: SampleLog) -> Iterator[Json]:
    """Entries that the log really holds, so that only their own rules can refuse them."""
    name_label, kind, time, *digests = fields = _entry_fields(_decision(0))
    purge = [name_label, "purge", time]
    for code, offers in {
        "wrong_occurrence": {
            "purge": cbor([*purge, [0, 24, 2**32]]),
            "purge-of-10000": cbor([*purge, list(range(10_000))]),
        },
        "malformed": {
            "another-label": cbor([label("log-record"), *fields[1:]]),
            "unknown-kind": cbor([name_label, "vote", time, *digests]),
            "long-form-time": cbor([name_label, kind, long_form(time), *digests]),
            "negative-time": cbor([name_label, kind, -1, *digests]),
            "short-digest": cbor([*fields[:-1], digests[-1][:31]]),
            "field-dropped": cbor(fields[:-1]),
            "field-added": cbor([*fields, None]),
            "trailing-byte": cbor(fields) + b"\0",
            "purge-of-nothing": cbor([*purge, []]),
            "purge-out-of-order": cbor([*purge, [2, 1]]),
            "purge-with-repeat": cbor([*purge, [1, 1]]),
            "purge-of-text": cbor([*purge, ["1"]]),
            "purge-of-10001": cbor([*purge, list(range(10_001))]),
        },
    }.items():
        for name, entry in offers.items():
            given = _told(log, log.proof(1, [log.entries[1], entry]), 0)
            yield _parts.refused(f"entry-{name}", "verify_inclusion", given, code)
