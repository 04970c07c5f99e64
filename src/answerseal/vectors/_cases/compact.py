"""Section 7: compact tokens."""

import hmac
from base64 import b32hexencode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, permutations
from typing import Any, Self

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from answerseal._format.compact import KINDS
from answerseal.vectors import _parts
from answerseal.vectors._cases.binding import OTHER_OCCURRENCES
from answerseal.vectors._draft import drafts, one_per_domain
from answerseal.vectors._parts import NOW, Key, Trace, VectorCall, flip, label
from answerseal.vectors._passkey_draft import passkey_draft
from answerseal.vectors._schema import Json

_OPERATION = "verify_compact_token"


@dataclass(frozen=True)
class Compact:
    """As `Draft`: a valid verification, for a case to change."""

    kind: int
    key: Key
    occurrence: Json = field(default_factory=_parts.occurrence)
    question: Json = field(default_factory=_parts.question)
    call: VectorCall = field(default_factory=VectorCall)
    expires_at: int = NOW + 900
    told: Json = field(default_factory=dict)

    kind_byte: int | None = None
    key_label: str | None = None
    bound_id: bytes | None = None

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def telling(self, **inputs: Any) -> Self:
        return replace(self, told=self.told | inputs)

    def holding(self, *live: Key, retired: Sequence[Key] = (), revoked: Sequence[Key] = ()) -> Self:
        standings = {"live": live, "retired": retired, "revoked": revoked}
        held = {name: [key.private.hex() for key in keys] for name, keys in standings.items()}
        return self.telling(private_keys=held)

    def asking(self, question: Json, call: VectorCall) -> Self:
        if self.kind == 1:
            return self.telling(question=question, call=None)
        return self.telling(question=None, call=call.given())

    def trace(self) -> Trace:
        at = _parts.occurrence_trace(self.occurrence)
        request = _parts.question_trace(self.question) if self.kind == 1 else self.call.trace()
        digest = request["question_digest" if self.kind == 1 else "call_digest"]
        occurrence_id = self.bound_id or at["occurrence_id"]
        info = label(self.key_label or KINDS[self.kind]).encode()
        mac_key = HKDF(SHA256(), 32, salt=None, info=info).derive(self.key.private)
        kind = bytes([self.kind if self.kind_byte is None else self.kind_byte])
        head = kind + self.key.thumbprint[:2] + self.expires_at.to_bytes(4) + occurrence_id[:12]
        message = head + occurrence_id + digest
        steps = {"hkdf_info": info, "compact_key": mac_key, "head": head, "mac_input": message}
        mac = hmac.digest(mac_key, message, "sha256")[:16]
        return self.key.trace | at | request | steps | {"mac": mac}

    def raw(self) -> bytes:
        trace = self.trace()
        return trace["head"] + trace["mac"]

    def offering(self, raw: bytes) -> Self:
        return self.telling(artifact=b32hexencode(raw).decode().lower())

    def given(self) -> Json:
        plain = self.but(told={}).offering(self.raw()).telling(now=NOW).holding(self.key)
        plain = plain.telling(occurrence=self.occurrence).asking(self.question, self.call)
        return plain.told | self.told

    def accepted(self, name: str) -> Json:
        result = {"kid": self.key.kid, "expires_at": self.expires_at}
        return _parts.accepted(self._id(name), _OPERATION, self.given(), result, self.trace())

    def refused(self, name: str, code: str) -> Json:
        return _parts.refused(self._id(name), _OPERATION, self.given(), code)

    def _id(self, name: str) -> str:
        return f"{KINDS[self.kind]}/{name}"


def cases(seed: str) -> Iterator[Json]:
    key, twin, stranger = _keys(seed)
    tokens = [Compact(kind, key) for kind in KINDS]
    for token in tokens:
        yield token.accepted("plain")
        yield from _standing(token, twin, stranger)
        yield from _binding(token)
        yield from _order(token, twin, stranger)
        for source in (*one_per_domain(seed), passkey_draft(seed)):
            offered = token.telling(artifact=source.artifact())
            yield offered.refused(f"{source.domain.name}-as-it-is", "malformed")
        for target in drafts(seed):
            offer = target.trusting(key).telling(artifact=token.given()["artifact"])
            yield offer.refused(f"{KINDS[token.kind]}-as-it-is", "malformed")
    yield from _spellings(tokens[0])
    for source_token, token in permutations(tokens, 2):
        name, theirs, ours = KINDS[source_token.kind], source_token.raw(), token.raw()
        yield token.offering(theirs).refused(f"{name}-as-it-is", "wrong_domain")
        yield token.offering(ours[:1] + theirs[1:]).refused(f"{name}-relabelled", "bad_signature")
        yield token.but(key_label=name).refused(f"{name}-key", "bad_signature")


def _keys(seed: str) -> tuple[Key, Key, Key]:
    """Two keys that share a 2-byte hint, found in about 300 tries, and one that does not."""
    seen: dict[bytes, Key] = {}
    for key in (Key(seed, "compact", attempt) for attempt in count()):
        hint = key.thumbprint[:2]
        if hint in seen and len(seen) > 1:
            break
        seen[hint] = key
    return key, seen.pop(hint), next(iter(seen.values()))


def _standing(token: Compact, twin: Key, stranger: Key) -> Iterator[Json]:
    key = token.key
    yield token.holding(stranger, key).accepted("second-of-two-keys")
    yield token.holding(key, twin).accepted("first-of-two-with-one-hint")
    yield token.holding(twin, key).accepted("second-of-two-with-one-hint")
    yield token.holding(twin).refused("only-the-hint-matches", "bad_signature")
    yield token.holding(stranger).refused("unknown", "unknown_key")
    for standing in ("retired", "revoked"):
        yield token.holding(stranger, **{standing: [key]}).refused(standing, "unknown_key")
        shadowed = token.holding(twin, **{standing: [key]})
        yield shadowed.refused(f"{standing}-with-a-live-hint", "bad_signature")


def _binding(token: Compact) -> Iterator[Json]:
    for name, other in OTHER_OCCURRENCES.items():
        yield token.telling(occurrence=other).refused(f"other-{name}", "wrong_occurrence")
    other_request = token.asking(_parts.question(key="k"), VectorCall('{"amount":999}'))
    yield other_request.refused("other-request", "bad_signature")
    near = token.but(bound_id=flip(token.trace()["occurrence_id"], 31))
    yield near.refused("occurrence_id-differs-after-12-bytes", "bad_signature")
    changed = {
        "hint": (2, "unknown_key"),
        "expiry": (3, "bad_signature"),
        "12th-byte-of-occurrence_id": (18, "wrong_occurrence"),
        "first-byte-of-mac": (19, "bad_signature"),
        "last-byte-of-mac": (34, "bad_signature"),
    }
    for name, (position, code) in changed.items():
        yield token.offering(flip(token.raw(), position)).refused(f"{name}-changed", code)
    for kind in (0, 3, 128 + token.kind):
        yield token.but(kind_byte=kind).refused(f"kind-{kind}", "wrong_domain")
    yield token.telling(now=token.expires_at - 1).accepted("last-second")
    yield token.telling(now=token.expires_at).refused("at-expiry", "expired")
    last = token.but(expires_at=2**32 - 1)
    yield last.telling(now=2**32 - 2).accepted("expiry-is-unsigned")
    yield last.telling(now=2**32).refused("after-2^32", "expired")


def _order(token: Compact, twin: Key, stranger: Key) -> Iterator[Json]:
    token = token.telling(now=token.expires_at).holding(twin)
    yield token.refused("mac-and-all-later", "bad_signature")
    token = token.telling(occurrence=_parts.occurrence(index=1))
    yield token.refused("occurrence-and-all-later", "wrong_occurrence")
    token = token.holding(stranger)
    yield token.refused("key-and-all-later", "unknown_key")
    token = token.but(kind_byte=3)
    yield token.refused("kind-and-all-later", "wrong_domain")
    token = token.telling(artifact=token.given()["artifact"][:-1] + "w")
    yield token.refused("spelling-and-all-later", "malformed")


def _spellings(token: Compact) -> Iterator[Json]:
    text = token.given()["artifact"]
    spellings = {
        "empty": "",
        "55-characters": text[1:],
        "57-characters": "0" + text,
        "with-a-choice": text + ":1",
        "upper-case": text.upper(),
        "letter-after-v": text[:-1] + "w",
        "newline": text + "\n",
        "space-for-the-leading-zero": " " + text[1:],
        "plus-for-the-leading-zero": "+" + text[1:],
        "arabic-zero": "\u0660" + text[1:],
        "underscore": text[1] + "_" + text[2:],
        "past-the-artifact-limit": "0" * (256 * _parts.KIB + 1),
    }
    for name, spelled in spellings.items():
        yield token.telling(artifact=spelled).refused(name, "malformed")
