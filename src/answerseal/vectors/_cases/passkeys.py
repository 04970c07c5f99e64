"""What is particular to a passkey vote: its layout, and the four parts of its step 5."""

from collections.abc import Callable, Iterator
from typing import Any

from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

from answerseal.vectors._cases.signatures import IDENTITY, ORDER, crafted, little
from answerseal.vectors._parts import (
    KIB,
    NOW,
    Key,
    VectorCall,
    base64url,
    cbor,
    flip,
    indefinite,
    label,
    long_form,
    occurrence,
    raw,
    sha256,
)
from answerseal.vectors._passkey_draft import (
    BACKED_UP,
    BACKUP_ELIGIBLE,
    ORIGIN,
    P256_ORDER,
    PRESENT,
    VERIFIED,
    PasskeyDraft,
    es256,
    passkey_draft,
    rs256,
)
from answerseal.vectors._schema import INVALID, Json

_ITEMS = ("label", "id", "payload", "authenticator_data", "client_data_json", "signature")
_BOM = b"\xef\xbb\xbf"
_BOTH = PRESENT | VERIFIED


def cases(seed: str) -> Iterator[Json]:
    vote = passkey_draft(seed)
    yield from _layouts(vote)
    yield from _signatures(vote, seed)
    yield from _client_data(vote)
    yield from _origins(vote)
    yield from _flags(vote)
    yield from _order(vote, Key(seed, "stranger"))


def _replacing(position: int, change: Callable[[Any], Any]) -> Callable[..., bytes]:
    return lambda *items: cbor([*items[:position], change(items[position]), *items[position + 1 :]])


def _layouts(vote: PasskeyDraft) -> Iterator[Json]:
    layouts: dict[str, Callable[..., bytes]] = {
        "five-items": lambda *items: cbor(list(items[:5])),
        "seven-items": lambda *items: cbor([*items, None]),
        "array-long-form": lambda *items: bytes(long_form(list(items))),
        "array-indefinite": lambda *items: bytes(indefinite(list(items))),
        "tagged": lambda *items: b"\xd2" + cbor(list(items)),
        "byte-after-signature": lambda *items: cbor(list(items)) + b"\0",
        "cut": lambda *items: cbor(list(items))[:-1],
        "only-the-head": lambda *_: b"\x86",
        "label-as-bytes": _replacing(0, str.encode),
        "label-not-utf8": _replacing(0, lambda _: raw("61ff")),
        "id-as-text": _replacing(1, bytes.decode),
        "id-42-bytes": _replacing(1, lambda item: item[:42]),
        "id-44-bytes": _replacing(1, lambda item: item + b"A"),
        "payload-not-wrapped": _replacing(2, lambda item: raw("", item)),
        "client_data_json-as-text": _replacing(4, bytes.decode),
        "signature-length-2^64-1": _replacing(5, lambda item: raw("5b" + "ff" * 8, item)),
    }
    for position, item in enumerate(_ITEMS):
        layouts[f"{item}-long-form"] = _replacing(position, long_form)
        layouts[f"{item}-indefinite"] = _replacing(position, indefinite)
        layouts[f"{item}-null"] = _replacing(position, lambda _: None)
    for name, wrap in layouts.items():
        yield vote.but(wrap=wrap).refused(name, "malformed")
    yield vote.telling(artifact=vote.artifact() + "\n").refused("newline", "malformed")
    yield vote.but(after_flags=bytes(3)).refused("authenticator_data-36-bytes", "malformed")
    labels = {"version-2": "answerseal/v2/passkey-vote", "empty": "", "passkey": label("passkey")}
    for name, other in labels.items():
        yield vote.but(first_item=other).refused(f"label-{name}", "wrong_domain")
    yield vote.but(claimed_id=b"\xff" * 43).refused("id-of-any-bytes", "unknown_key")
    yield vote.but(claimed_id=vote.key.kid.encode()).refused("id-as-a-thumbprint", "unknown_key")
    moved = vote.but(origin="https://www.ok.example").telling(policy=vote.given()["policy"])
    yield moved.refused("same-key-under-another-origin", "unknown_key")


def _signatures(vote: PasskeyDraft, seed: str) -> Iterator[Json]:
    voters = {
        "es256": vote.but(authenticator=es256(seed, "signer")),
        "eddsa": vote,
        "rs256-2048": vote.but(authenticator=rs256(2048)),
        "rs256-4096": vote.but(authenticator=rs256(4096)),
    }
    for algorithm, each in voters.items():
        yield each.accepted(algorithm)
        sealed, sign = each.seal(), each.device().sign
        good, message = sealed["signature"], sealed["to_be_signed"]
        forged = {
            "empty": b"",
            "zeros": bytes(len(good)),
            "changed": flip(good, 5),
            "cut": good[:-1],
            "zero-before": b"\0" + good,
            "zero-after": good + b"\0",
            "over-the-challenge": sign(sealed["challenge"]),
            "over-unhashed-client-data": sign(message[:-32] + sealed["client_data_json"]),
        }
        if algorithm == "es256":
            r, s = int.from_bytes(good[:32]), int.from_bytes(good[32:])
            forged["high-s"] = good[:32] + (P256_ORDER - s).to_bytes(32)
            forged["in-der"] = encode_dss_signature(r, s)
            forged["zero-before-s"] = good[:32] + b"\0" + good[32:]
            forged["r-is-order"] = P256_ORDER.to_bytes(32) + good[32:]
        if algorithm == "eddsa":
            forged["s-plus-order"] = good[:32] + little(int.from_bytes(good[32:], "little") + ORDER)
            forged["r-identity"] = crafted(each.key, 0, IDENTITY, message)
            forged["with-the-start-of-its-message"] = sign(b"x" + message) + b"x"
        for name, signature in forged.items():
            spoiled = each.but(sign=lambda _, given=signature: given)
            yield spoiled.refused(f"{algorithm}-signature-{name}", "bad_signature")
    denial = cbor(list(vote.but(verdict="deny").fields().values()))
    swapped = vote.but(wrap=_replacing(2, lambda _: denial))
    yield swapped.refused("payload-swapped", "bad_signature")


def _client_data(vote: PasskeyDraft) -> Iterator[Json]:
    challenge = base64url(vote.seal()["challenge"])
    allowed = {
        "byte-order-mark": vote.but(rewrite=lambda text: _BOM + text),
        "white-space": vote.but(rewrite=lambda text: b" " + text.replace(b",", b" ,\n") + b"\t"),
        "escapes": vote.saying(type='"webauthn\\u002eget"', origin='"https:\\/\\/ok.example"'),
        "other-members": vote.saying(extra='{"origin":[1.5,null,"\u00e9"]}', z="1" * 1000),
        "member-before-type": vote.but(rewrite=lambda text: b'{"a":0,' + text[1:]),
        "128-levels": vote.saying(extra="[" * 127 + "]" * 127),
    }
    for name, each in allowed.items():
        yield each.accepted(f"client-data-{name}")
    twice = f'{{"challenge":"{challenge}",'.encode()
    rewritten: dict[str, Callable[[bytes], bytes]] = {
        "empty": lambda _: b"",
        "cut": lambda text: text[:-1],
        "in-an-array": lambda text: b"[" + text + b"]",
        "twice": lambda text: text * 2,
        "trailing-comma": lambda text: text[:-1] + b",}",
        "two-byte-order-marks": lambda text: _BOM * 2 + text,
        "utf-16": lambda text: text.decode().encode("utf-16"),
        "not-utf8": lambda text: text[:-1] + b',"extra":"\xff"}',
        "duplicate-challenge": lambda text: twice + text[1:],
    }
    members: dict[str, dict[str, str | None]] = {
        "nested-duplicate": {"extra": '{"a":1,"\\u0061":1}'},
        "nan": {"extra": "NaN"},
        "overflowing-number": {"extra": "1e999"},
        "integer-of-1001-digits": {"extra": "1" * 1001},
        "lone-surrogate": {"extra": '"\\ud800"'},
        "129-levels": {"extra": "[" * 128 + "]" * 128},
        "type-create": {"type": '"webauthn.create"'},
        "type-absent": {"type": None},
        "type-in-an-array": {"type": '["webauthn.get"]'},
        "challenge-absent": {"challenge": None},
        "challenge-padded": {"challenge": f'"{challenge}="'},
        "challenge-of-another-payload": {"challenge": f'"{base64url(bytes(32))}"'},
        "challenge-without-label": {"challenge": f'"{base64url(sha256(vote.seal()["payload"]))}"'},
    }
    spoiled = {name: vote.but(rewrite=change) for name, change in rewritten.items()}
    spoiled |= {name: vote.saying(**changes) for name, changes in members.items()}
    for name, each in spoiled.items():
        yield each.refused(f"client-data-{name}", "bad_signature")


def _origins(vote: PasskeyDraft) -> Iterator[Json]:
    yield vote.saying(crossOrigin=None).accepted("crossOrigin-absent")
    below = vote.but(origin="https://inbox.ok.example:8443")
    yield below.accepted("origin-below-rp_id")
    yield vote.but(rp_id="localhost", origin="http://localhost:8000").accepted("localhost")
    wrong = {
        "origin-absent": vote.saying(origin=None),
        "origin-other": vote.saying(origin='"https://evil.example"'),
        "origin-http": vote.saying(origin='"http://ok.example"'),
        "origin-subdomain": vote.saying(origin='"https://a.ok.example"'),
        "origin-longer": vote.saying(origin=f'"{ORIGIN}.evil.example"'),
        "origin-with-port": vote.saying(origin=f'"{ORIGIN}:443"'),
        "origin-with-slash": vote.saying(origin=f'"{ORIGIN}/"'),
        "origin-upper-case": vote.saying(origin=f'"{ORIGIN.upper()}"'),
        "topOrigin-same": vote.saying(topOrigin=f'"{ORIGIN}"'),
        "topOrigin-null": vote.saying(topOrigin="null"),
        "rp_id-other": vote.but(rp_id_hash=sha256(b"evil.example")),
        "rp_id-last-byte": vote.but(rp_id_hash=flip(sha256(vote.rp_id.encode()), 31)),
        "rp_id-of-the-origin": below.but(rp_id_hash=sha256(b"inbox.ok.example")),
    }
    for name, text in {"true": "true", "null": "null", "0": "0", "as-text": '"false"'}.items():
        wrong[f"crossOrigin-{name}"] = vote.saying(crossOrigin=text)
    for name, each in wrong.items():
        yield each.refused(name, "wrong_origin")


def _flags(vote: PasskeyDraft) -> Iterator[Json]:
    yield vote.but(flags=_BOTH | BACKUP_ELIGIBLE).accepted("backup-eligible")
    yield vote.but(flags=_BOTH | BACKUP_ELIGIBLE | BACKED_UP).accepted("backed-up")
    yield vote.but(flags=_BOTH | 0x22).accepted("reserved-flags")
    yield vote.but(after_flags=b"\xff" * 4).accepted("any-counter")
    extensions = bytes(4) + cbor({"credBlob": b""})
    yield vote.but(flags=_BOTH | 0x80, after_flags=extensions).accepted("extensions")
    for name, flags in {"neither": 0, "present": PRESENT, "verified": VERIFIED}.items():
        yield vote.but(flags=flags).refused(f"flags-only-{name}", "user_not_verified")
    yield vote.but(flags=0xFF ^ VERIFIED).refused("flags-all-but-verified", "user_not_verified")
    yield vote.but(flags=_BOTH | BACKED_UP).refused("backed-up-but-not-eligible", "malformed")


def _order(vote: PasskeyDraft, other: Key) -> Iterator[Json]:
    """Adds faults from the last step to the first, so each must win over all that follow it."""
    faults: list[tuple[str, str, Callable[[PasskeyDraft], PasskeyDraft]]] = [
        ("value", INVALID, lambda d: d.telling(occurrence=occurrence(turn_id=""))),
        ("size", "too_large", lambda d: d.telling(artifact=d.artifact() + "=" * 256 * KIB)),
        ("layout", "malformed", lambda d: d.but(after_flags=b"")),
        ("label", "wrong_domain", lambda d: d.but(first_item=label("other"))),
        ("unknown", "unknown_key", lambda d: d.but(claimed_id=b"A" * 43)),
        ("signature", "bad_signature", lambda d: d.but(sign=other.sign)),
        ("type", "bad_signature", lambda d: d.saying(type='"webauthn.create"')),
        ("origin", "wrong_origin", lambda d: d.saying(origin='"https://evil.example"')),
        ("rp_id", "wrong_origin", lambda d: d.but(rp_id_hash=bytes(32))),
        ("verified", "user_not_verified", lambda d: d.but(flags=d.flags ^ VERIFIED)),
        ("backup", "malformed", lambda d: d.but(flags=d.flags | BACKED_UP)),
        ("payload", "malformed", lambda d: d.but(encode=lambda items: cbor(items) + b"\0")),
        ("occurrence", "wrong_occurrence", lambda d: d.telling(occurrence=occurrence(index=1))),
        ("request", "wrong_request", lambda d: d.telling(call=VectorCall(name="charge").given())),
        ("time", "expired", lambda d: d.telling(now=NOW + 999)),
    ]
    for name, code, spoil in reversed(faults):
        vote = spoil(vote)
        yield vote.refused(f"{name}-and-all-later", code)
