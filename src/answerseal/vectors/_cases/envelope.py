"""Steps 1 to 3: an artifact has one spelling, and belongs to one domain."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from typing import Any

from answerseal.vectors._draft import (
    CaseDraft,
    draft,
    drafts,
    header,
    one_per_domain,
    sign1,
    typ_of,
)
from answerseal.vectors._parts import (
    KIB,
    base64url,
    cbor,
    indefinite,
    label,
    long_form,
    raw,
    unused_bit,
)
from answerseal.vectors._passkey_draft import PasskeyDraft, passkey_draft
from answerseal.vectors._schema import Json

_LIMIT = 256 * KIB


def cases(seed: str) -> Iterator[Json]:
    token = draft(seed, "verify_answer_token")
    yield from _sizes(token)
    yield from _spellings(draft(seed, "verify_approval"))
    yield from _layouts(token)
    yield from _headers(token)
    for each in drafts(seed):
        yield each.telling(artifact="").refused("empty", "malformed")
        yield each.telling(artifact=each.artifact() + "\n").refused("newline", "malformed")
        trailing = each.but(wrap=lambda *items: sign1(*items) + b"\0")
        yield trailing.refused("byte-after-signature", "malformed")
        yield each.labelled(typ_of(each.domain.name, 2)).refused("version-2", "wrong_domain")


def _sizes(token: CaseDraft) -> Iterator[Json]:
    yield token.telling(artifact="A" * _LIMIT).refused("junk-at-limit", "malformed")
    yield token.telling(artifact="A" * (_LIMIT + 1)).refused("junk-past-limit", "too_large")
    astral = token.telling(artifact="\U0001f600" * (_LIMIT // 2 + 1))
    yield astral.refused("limit-counts-code-points", "malformed")
    # A payload of 64 KiB or more has a 5-byte head, where an empty one has 1.
    room = _LIMIT * 3 // 4 - len(token.but(encode=lambda _: b"").seal()["envelope"]) - 4
    full = token.but(encode=lambda _: bytes(room), sign=lambda _: bytes(64))
    yield full.refused("envelope-at-limit", "bad_signature")
    yield full.but(encode=lambda _: bytes(room + 1)).refused("envelope-past-limit", "too_large")


def _spellings(record: CaseDraft) -> Iterator[Json]:
    # Nine "?" or ">" hold an aligned three, which base64url spells with "_" or "-".
    sized = [record.but(reason="?" * 9 + ">" * (9 + extra)) for extra in range(3)]
    by_rest = {len(each.artifact()) % 4: each for each in sized}
    for rest, each in sorted(by_rest.items()):
        text = each.artifact()
        yield each.accepted(f"length-4n+{rest}")
        changes = {"padded": text + "=" * (4 - rest), "cut": text[:-1], "extended": text + "A"}
        for bit in range((0, 0, 4, 2)[rest]):
            changes[f"unused-bit-{bit}"] = unused_bit(text, bit)
        for name, changed in changes.items():
            yield each.telling(artifact=changed).refused(f"length-4n+{rest}-{name}", "malformed")
    whole = by_rest[0]
    text = whole.artifact()
    spellings = {
        "standard-alphabet": b64encode(whole.seal()["envelope"]).decode(),
        "plus": text.replace("-", "+"),
        "slash": text.replace("_", "/"),
        "leading-space": " " + text,
        "trailing-space": text + " ",
        "trailing-crlf": text + "\r\n",
        "four-line-breaks-inside": text[:64] + "\n" * 4 + text[64:],
        "four-dots-inside": text[:64] + "...." + text[64:],
        "byte-order-mark": "\ufeff" + text,
        "trailing-nul": text + "\0",
        "full-width-digit": "\uff10" + text[1:],
        "character-with-the-same-low-byte": "\u0130" + text[1:],
        "quoted": f'"{text}"',
        "hex": whole.seal()["envelope"].hex(),
    }
    for name, changed in spellings.items():
        yield whole.telling(artifact=changed).refused(name, "malformed")


def _layouts(token: CaseDraft) -> Iterator[Json]:
    """Each carries a signature that holds, so a stock COSE library takes many of them."""
    layouts: dict[str, Callable[[bytes, Any, bytes, bytes], bytes]] = {
        "untagged": lambda *items: cbor(list(items)),
        "tag-17": lambda *items: b"\xd1" + cbor(list(items)),
        "tag-long-form": lambda *items: b"\xd8\x12" + cbor(list(items)),
        "tag-twice": lambda *items: b"\xd2" + sign1(*items),
        "inside-cwt-tag": lambda *items: b"\xd8\x3d" + sign1(*items),
        "inside-self-describing-tag": lambda *items: b"\xd9\xd9\xf7" + sign1(*items),
        "array-long-form": lambda *items: b"\xd2" + long_form(list(items)),
        "array-indefinite": lambda *items: b"\xd2" + indefinite(list(items)),
        "three-items": lambda *items: sign1(*items[:3]),
        "five-items": lambda *items: sign1(*items, items[3]),
        "twice": lambda *items: sign1(*items) * 2,
        "only-the-start": lambda *items: sign1(*items)[:3],
        "only-the-header": lambda p, *_: b"\xd2\x84" + cbor(p),
        "protected-long-form": lambda p, u, m, s: sign1(long_form(p), u, m, s),
        "protected-indefinite": lambda p, u, m, s: sign1(indefinite(p), u, m, s),
        "protected-not-wrapped": lambda p, u, m, s: sign1(raw("", p), u, m, s),
        "unprotected-member": lambda p, _, m, s: sign1(p, {4: b"k"}, m, s),
        "unprotected-long-form": lambda p, _, m, s: sign1(p, raw("b800"), m, s),
        "unprotected-indefinite": lambda p, _, m, s: sign1(p, raw("bfff"), m, s),
        "unprotected-array": lambda p, _, m, s: sign1(p, [], m, s),
        "payload-long-form": lambda p, u, m, s: sign1(p, u, long_form(m), s),
        "payload-indefinite": lambda p, u, m, s: sign1(p, u, indefinite(m), s),
        "payload-detached": lambda p, u, _, s: sign1(p, u, None, s),
        "payload-not-wrapped": lambda p, u, m, s: sign1(p, u, raw("", m), s),
        "payload-as-text": lambda p, u, m, s: sign1(p, u, raw("78", cbor(m)[1:]), s),
        "payload-length-2^64-1": lambda p, u, m, s: sign1(p, u, raw("5b" + "ff" * 8, m), s),
        "signature-long-form": lambda p, u, m, s: sign1(p, u, m, long_form(s)),
        "signature-indefinite": lambda p, u, m, s: sign1(p, u, m, indefinite(s)),
        "signature-as-text": lambda p, u, m, s: sign1(p, u, m, raw("7840", s)),
        "signature-63-bytes": lambda p, u, m, s: sign1(p, u, m, s[:63]),
        "signature-65-bytes": lambda p, u, m, s: sign1(p, u, m, s + b"\0"),
        "signature-empty": lambda p, u, m, _: sign1(p, u, m, b""),
    }
    for name, wrap in layouts.items():
        yield token.but(wrap=wrap).refused(name, "malformed")
    unsigned = token.but(encode=lambda _: b"", sign=lambda _: bytes(64))
    yield unsigned.refused("empty-payload-passes-step-2", "bad_signature")


def _headers(token: CaseDraft) -> Iterator[Json]:
    key_id, name = token.key.kid.encode(), typ_of(token.domain.name)
    alg, kid, typ = (1, -8), (4, key_id), (16, name)
    headers = {
        "empty": b"",
        "empty-map": header(),
        "no-alg": header(kid, typ),
        "no-kid": header(alg, typ),
        "no-typ": header(alg, kid),
        "alg-minus-7": header((1, -7), kid, typ),
        "alg-minus-19": header((1, -19), kid, typ),
        "alg-as-text": header((1, "EdDSA"), kid, typ),
        "alg-long-form": header((1, raw("3807")), kid, typ),
        "label-long-form": header(alg, kid, (long_form(16), name)),
        "content-type-for-typ": header(alg, kid, (3, name)),
        "label-17-for-typ": header(alg, kid, (17, name)),
        "reordered": header(kid, alg, typ),
        "critical-member": header(alg, (2, [16]), kid, typ),
        "one-more-member": header(alg, kid, typ, (99, 0)),
        "repeated-member": header(alg, kid, typ, typ),
        "map-long-form": b"\xb8\x03" + header(alg, kid, typ)[1:],
        "map-indefinite": b"\xbf" + header(alg, kid, typ)[1:] + b"\xff",
        "trailing-byte": header(alg, kid, typ) + b"\0",
        "kid-as-text": header(alg, (4, token.key.kid), typ),
        "kid-raw-thumbprint": header(alg, (4, token.key.thumbprint), typ),
        "kid-42-bytes": header(alg, (4, key_id[:42]), typ),
        "kid-44-bytes": header(alg, (4, key_id + b"="), typ),
        "kid-long-form": header(alg, (4, long_form(key_id)), typ),
        "typ-as-bytes": header(alg, kid, (16, name.encode())),
        "typ-as-integer": header(alg, kid, (16, 18)),
        "typ-long-form": header(alg, kid, (16, long_form(name))),
        "typ-indefinite": header(alg, kid, (16, indefinite(name))),
        "typ-not-utf8": header(alg, kid, (16, raw("61ff"))),
        "typ-encoded-surrogate": header(alg, kid, (16, raw("63eda080"))),
        "of-256-bytes": header(alg, kid, (16, "x" * 204)),
    }
    for fault, protected in headers.items():
        yield token.but(protected=protected).refused(f"header-{fault}", "malformed")
    others = {
        "empty": "",
        "upper-case": name.upper(),
        "with-parameter": name + "; v=1",
        "without-prefix": name.removeprefix("application/"),
        "after-byte-order-mark": "\ufeff" + name,
        "of-another-format": "application/cwt",
        "filling-255-bytes": "x" * 203,
    }
    for fault, other in others.items():
        yield token.labelled(other).refused(f"typ-{fault}", "wrong_domain")
    yield token.labelled(kid=b"\xff" * 43).refused("kid-of-any-bytes", "unknown_key")
    high = bytes(byte | 0x80 for byte in key_id)
    yield token.labelled(kid=high).refused("kid-with-high-bits-set", "unknown_key")


def crossed(seed: str) -> Iterator[Json]:
    for source in one_per_domain(seed):
        for target in drafts(seed):
            if target.domain is not source.domain:
                yield from _cross(source, target)
    passkey = passkey_draft(seed)
    for source in one_per_domain(seed):
        yield from _as_passkey_vote(source, passkey)
    for target in drafts(seed):
        yield from _from_passkey_vote(passkey, target)


def _cross(source: CaseDraft, target: CaseDraft) -> Iterator[Json]:
    name, theirs, ours = source.domain.name, source.seal(), target.seal()
    yield target.telling(artifact=source.artifact()).refused(f"{name}-as-it-is", "wrong_domain")
    relabelled = sign1(ours["protected"], {}, theirs["payload"], theirs["signature"])
    yield target.telling(artifact=base64url(relabelled)).refused(
        f"{name}-relabelled", "bad_signature"
    )
    moved = target.but(sign=lambda _: theirs["signature"])
    yield moved.refused(f"{name}-signature-moved", "bad_signature")
    yield target.but(aad=label(name).encode()).refused(f"{name}-aad", "bad_signature")
    # The two tokens share a shape, so there it is the digest's own label that tells them apart.
    alike = source.domain.name.endswith("-token") and target.domain.name.endswith("-token")
    resigned = target.but(encode=lambda _: theirs["payload"])
    yield resigned.refused(f"{name}-payload", "wrong_request" if alike else "malformed")


def _as_passkey_vote(source: CaseDraft, target: PasskeyDraft) -> Iterator[Json]:
    name, theirs = source.domain.name, source.seal()
    # An edge's vote is in a domain that the operation takes, but its key is not this passkey.
    code = "unknown_key" if source.takes("policy") else "wrong_domain"
    yield target.telling(artifact=source.artifact()).refused(f"{name}-as-it-is", code)
    yield target.but(first_item=label(name)).refused(f"{name}-label", "wrong_domain")
    moved = target.but(sign=lambda _: theirs["signature"])
    yield moved.refused(f"{name}-signature-moved", "bad_signature")
    yield target.but(challenge_label=name).refused(f"{name}-challenge", "bad_signature")
    yield target.but(encode=lambda _: theirs["payload"]).refused(f"{name}-payload", "malformed")


def _from_passkey_vote(source: PasskeyDraft, target: CaseDraft) -> Iterator[Json]:
    name, theirs = f"from-{source.domain.name}", source.seal()
    code = "unknown_key" if target.takes("policy") else "malformed"
    yield target.telling(artifact=source.artifact()).refused(f"{name}-as-it-is", code)
    yield target.labelled(typ_of(source.domain.name)).refused(f"{name}-typ", "wrong_domain")
    moved = target.but(sign=lambda _: theirs["signature"])
    yield moved.refused(f"{name}-signature-moved", "bad_signature")
    yield target.but(aad=label(source.domain.name).encode()).refused(f"{name}-aad", "bad_signature")
    yield target.but(encode=lambda _: theirs["payload"]).refused(f"{name}-payload", "malformed")
