"""Step 6. Every signature here holds, so only the payload's own rules can refuse it."""

from collections.abc import Callable, Iterator
from struct import pack
from typing import Any

from answerseal.vectors._draft import CaseDraft, draft, one_per_domain
from answerseal.vectors._parts import (
    KIB,
    NOW,
    Key,
    cbor,
    indefinite,
    long_form,
    options,
    question,
    raw,
    responder,
    unused_bit,
)
from answerseal.vectors._passkey_draft import passkey_draft
from answerseal.vectors._schema import Json

_NULLABLE = ("text", "responder", "approved_digest", "edge_kid")
_LONGEST = "\u00e9" * (32 * KIB)  # limits count bytes, and each of these is two
_NOT_UTF8 = {"not-utf8": "61ff", "overlong-utf8": "62c0af", "encoded-surrogate": "63eda080"}


def cases(seed: str) -> Iterator[Json]:
    for each in (*one_per_domain(seed), passkey_draft(seed)):
        yield from _framing(each)
        yield from _field_types(each)
        if each.domain.max_ttl:
            yield from _lifetimes(each)
        if "responder" in each.domain.fields:
            yield from _responders(each)
        if "approved_digest" in each.domain.fields:
            yield from _decisions(each)
        if each.takes("policy"):
            yield from _votes(each)
    yield from _encodings(draft(seed, "verify_answer_token"))
    yield from _answers(draft(seed, "verify_answer"))
    yield from _edge_kids(draft(seed, "verify_approval"), Key(seed, "edge").kid)


def _framing(each: CaseDraft) -> Iterator[Json]:
    encoders: dict[str, Callable[[list[Any]], bytes]] = {
        "empty": lambda _: b"",
        "field-missing": lambda items: cbor(items[:-1]),
        "field-extra": lambda items: cbor([*items, None]),
        "trailing-byte": lambda items: cbor(items) + b"\0",
        "array-long-form": lambda items: bytes(long_form(items)),
        "array-indefinite": lambda items: bytes(indefinite(items)),
    }
    for name, encode in encoders.items():
        yield each.but(encode=encode).refused(name, "malformed")


def _field_types(each: CaseDraft) -> Iterator[Json]:
    for field, value in each.fields().items():
        wrong: dict[str, Any] = {"false": False} if field in _NULLABLE else {"null": None}
        if value is None:
            wrong["undefined"] = raw("f7")
        else:
            wrong["long-form"] = long_form(value)
        if isinstance(value, bytes):
            wrong |= {f"{len(near)}-bytes": near for near in (value[:-1], value + b"\0")}
        if isinstance(value, str):
            wrong["as-bytes"] = value.encode()
        for name, item in wrong.items():
            yield each.signing(**{field: item}).refused(f"{field}-{name}", "malformed")


def _encodings(token: CaseDraft) -> Iterator[Json]:
    digest = token.fields()["occurrence_id"]
    times = {
        "as-float": raw("fb", pack(">d", NOW)),
        "as-bignum": raw("c2", cbor(NOW.to_bytes(4))),
        "as-tagged-time": raw("c1", cbor(NOW)),
        "as-text": str(NOW),
    }
    for name, item in times.items():
        yield token.signing(issued_at=item).refused(f"issued_at-{name}", "malformed")
    yield token.signing(issued_at=-1, expires_at=1).refused("issued_at-negative", "malformed")
    yield token.signing(issued_at=True, expires_at=2).refused("issued_at-true", "malformed")
    yield token.but(issued_at=2**64 - 1).refused("expires_at-past-2^64", "malformed")
    digests = {
        "indefinite": indefinite(digest),
        "as-hex": digest.hex(),
        "as-array": list(digest),
        "as-typed-array": raw("d840", cbor(digest)),
        "as-shared-value": raw("d81c", cbor(digest)),
    }
    for name, spelled in digests.items():
        yield token.signing(occurrence_id=spelled).refused(f"occurrence_id-{name}", "malformed")
    encoders: dict[str, Callable[[list[Any]], bytes]] = {
        "cut": lambda items: cbor(items)[:-1],
        "not-cbor": lambda _: b"\xff",
        "a-map": lambda items: cbor(dict(enumerate(items))),
        "self-describing-tag": lambda items: b"\xd9\xd9\xf7" + cbor(items),
        "wrapped-twice": lambda items: cbor(cbor(items)),
        "array-of-2^64-1-items": lambda _: b"\x9b" + b"\xff" * 8,
        "nested-100000-deep": lambda _: b"\x81" * 100_000 + b"\0",
    }
    for name, encode in encoders.items():
        yield token.but(encode=encode).refused(name, "malformed")


def _lifetimes(each: CaseDraft) -> Iterator[Json]:
    longest = each.domain.max_ttl
    yield each.but(lifetime=1).accepted("lifetime-1")
    yield each.but(lifetime=longest).accepted("lifetime-longest")
    for name, lifetime in {"0": 0, "negative": -1, "too-long": longest + 1}.items():
        yield each.but(lifetime=lifetime).refused(f"lifetime-{name}", "malformed")
    # Doubles cannot tell these times apart, so they would give each the other's code.
    far = each.but(issued_at=2**63)
    yield far.but(lifetime=1).refused("lifetime-1-at-2^63", "not_yet_valid")
    yield far.but(lifetime=longest + 1).refused("lifetime-too-long-at-2^63", "malformed")


def _responders(each: CaseDraft) -> Iterator[Json]:
    who, full = list(responder().values()), _LONGEST[: 2 * KIB]
    wrong = {
        "empty": [],
        "three-fields": who[:3],
        "five-fields": [*who, ""],
        "no-provider": ["", *who[1:]],
        "no-external_id": [*who[:2], "", who[3]],
        "null-scope": [who[0], None, *who[2:]],
        "numeric-id": [*who[:2], 42, who[3]],
    }
    for i, field in enumerate(responder()):
        wrong[f"{field}-past-limit"] = [*who[:i], full + "x", *who[i + 1 :]]
    for name, item in wrong.items():
        yield each.signing(responder=item).refused(f"responder-{name}", "malformed")
    yield each.but(responder=dict.fromkeys(responder(), full)).accepted("responder-at-limits")


def _answers(record: CaseDraft) -> Iterator[Json]:
    # This question allows the most, so step 8 has no reason of its own to refuse.
    wide = record.but(question=question(multiple=True, allow_text=True))
    wrong: dict[str, Json] = {
        "state-unknown": {"state": "skipped"},
        "state-upper-case": {"state": "Answered"},
        "answered-with-nothing": {"indices": []},
        "indices-descend": {"indices": [1, 0]},
        "indices-repeat": {"indices": [1, 1]},
        "index-true": {"indices": [True]},
        "index-negative": {"indices": [-1]},
        "index-as-float": {"indices": [raw("f93c00")]},
        "index-as-text": {"indices": ["1"]},
        "index-long-form": {"indices": [long_form(1)]},
        "indices-as-bytes": {"indices": b"\x01"},
        "indices-indefinite": {"indices": indefinite([1])},
        "text-empty": {"text": ""},
        "text-as-bytes": {"text": b"x"},
        "text-indefinite": {"text": indefinite("x")},
        "text-past-limit": {"text": _LONGEST + "x"},
        **{f"text-{name}": {"text": raw(item)} for name, item in _NOT_UTF8.items()},
    }
    for state in ("declined", "cancelled"):
        wrong[f"{state}-with-index"] = {"state": state}
    for state in ("declined", "cancelled", "timed_out"):
        wrong[f"{state}-with-text"] = {"state": state, "indices": [], "text": "x"}
    for name, fields in wrong.items():
        yield wide.signing(**fields).refused(name, "malformed")
    yield wide.but(text=_LONGEST).accepted("text-at-limit")
    hundred = question(options=options(*"x" * 100), multiple=True)
    yield record.but(question=hundred, indices=tuple(range(100))).accepted("indices-0-to-99")
    # Steps 6 and 8 share a code. A wrong occurrence, at step 7, shows which of them spoke.
    elsewhere = record.signing(occurrence_id=bytes(32))
    yield elsewhere.but(indices=(100,)).refused("index-100-fails-step-6", "malformed")
    yield elsewhere.but(indices=(99,)).refused("index-99-passes-step-6", "wrong_occurrence")
    timed_out = elsewhere.but(state="timed_out", indices=(0, 1))
    yield timed_out.refused("timed_out-indices-pass-step-6", "wrong_occurrence")


def _decisions(each: CaseDraft) -> Iterator[Json]:
    wrong: dict[str, Json] = {
        "verdict-unknown": {"verdict": "allow", "approved_digest": None},
        "verdict-upper-case": {"verdict": "Approve"},
        "verdict-true": {"verdict": True},
        "approve-without-approved_digest": {"approved_digest": None},
        "reason-past-limit": {"reason": _LONGEST + "x"},
        **{f"reason-{name}": {"reason": raw(item)} for name, item in _NOT_UTF8.items()},
    }
    for verdict in ("deny", "abort", "timed_out", "cancelled"):
        wrong[f"{verdict}-with-approved_digest"] = {"verdict": verdict}
    if each.domain.signed_by == "edge":
        wrong["responder-null"] = {"responder": None}
        for verdict in ("timed_out", "cancelled"):
            wrong[f"verdict-{verdict}"] = {"verdict": verdict, "approved_digest": None}
    for name, fields in wrong.items():
        yield each.signing(**fields).refused(name, "malformed")
    yield each.but(reason=_LONGEST).accepted("reason-at-limit")


def _votes(each: CaseDraft) -> Iterator[Json]:
    longest = _LONGEST[:KIB]
    wrong: dict[str, Json] = {
        **{f"verdict-{word}": {"verdict": word} for word in ("timed_out", "cancelled", "Approve")},
        "reason-past-limit": {"reason": longest + "x"},
        **{f"reason-{name}": {"reason": raw(item)} for name, item in _NOT_UTF8.items()},
    }
    if "responder" in each.domain.fields:
        wrong["responder-null"] = {"responder": None}
    for name, fields in wrong.items():
        yield each.signing(**fields).refused(name, "malformed")
    yield each.but(reason=longest).accepted("reason-at-limit")


def _edge_kids(record: CaseDraft, kid: str) -> Iterator[Json]:
    yield record.but(edge_kid=kid).refused("edge_kid-without-responder", "malformed")
    wrong = {
        "as-text": kid,
        "empty": b"",
        "42-bytes": kid[:42].encode(),
        "44-bytes": kid.encode() + b"A",
        "with-plus": kid[:42].encode() + b"+",
        "with-newline": kid.encode() + b"\n",
        "with-high-bit": kid[:42].encode() + b"\xc1",
    }
    vouched = record.but(responder=responder())
    yield vouched.but(edge_kid=unused_bit(kid)).accepted("edge_kid-with-unused-bit")
    for name, item in wrong.items():
        yield vouched.signing(edge_kid=item).refused(f"edge_kid-{name}", "malformed")
