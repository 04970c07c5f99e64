"""The COSE_Sign1 envelope. It has one spelling, so it is matched and sliced, never parsed.

d2 84  bstr(protected)  a0  bstr(payload)  58 40 signature
"""

import re
from collections.abc import Callable

from answerseal import _limits
from answerseal._encoding import base64url, cbor
from answerseal._errors import VerificationError
from answerseal._format import domains
from answerseal._format.domains import KID_SIZE, Domain

_CONTEXT = b"\x84" + cbor.text_string("Signature1")
_UNPROTECTED = b"\xa0"
_SIGNATURE_HEAD = b"\x58\x40"
_KID_START = len(domains.SIGN1) + 2 + len(domains.BEFORE_KID)
_KID_END = _KID_START + KID_SIZE

# These two find where a string's content starts. Encoding it again checks the length in its head.
_ANY_HEADER = re.compile(
    rb"\xd2\x84\x58.\xa3\x01\x27\x04\x58\x2b.{43}\x10(?:[\x60-\x77]|\x78.)", re.DOTALL
).match
_AFTER_HEADER = re.compile(
    rb"\xa0((?:\x58.|[\x40-\x57]|\x59..|\x5a....)(.*))\x58\x40(.{64})", re.DOTALL
).fullmatch


def seal(domain: Domain, kid: bytes, payload: bytes, sign: Callable[[bytes], bytes]) -> str:
    """The artifact's text. `sign` gives the 64-byte signature of the to-be-signed bytes."""
    header = domain.before_kid + kid + domain.after_kid
    body = cbor.byte_string(payload)
    signature = sign(b"".join((_CONTEXT, header[2:], domain.encoded_aad, body)))
    return base64url.encode(b"".join((header, _UNPROTECTED, body, _SIGNATURE_HEAD, signature)))


def unseal(domain: Domain, text: str) -> tuple[bytes, bytes, bytes]:
    """Steps 1 to 3. Gives the kid, the signature followed by what it signs, and the payload.

    Nothing is authenticated yet.
    """
    raw = _decode(text)
    end = domain.header_end
    if raw[:_KID_START] != domain.before_kid or raw[_KID_END:end] != domain.after_kid:
        raise _wrong_domain(domain, _split(raw)[1])
    body, payload, signature = _after_header(raw, end)
    # The AAD comes from the domain that the verifier expects, never from the artifact.
    signed = b"".join((signature, _CONTEXT, raw[2:end], domain.encoded_aad, body))
    return raw[_KID_START:_KID_END], signed, payload


def peek(text: str) -> tuple[Domain, bytes, bytes]:
    """The domain, kid and payload that an artifact claims. For display and look-ups only."""
    kid, typ, payload = _split(_decode(text))
    for domain in domains.DOMAINS:
        if domain.typ == typ:
            return domain, kid, payload
    raise VerificationError("wrong_domain", "the artifact is of no domain that this version knows")


def _decode(text: str) -> bytes:
    if len(text) > _limits.ARTIFACT_CHARS:
        limit = f"{_limits.ARTIFACT_CHARS:,} characters"
        raise VerificationError("too_large", f"the artifact is longer than {limit}, the limit")
    try:
        return base64url.decode(text)
    except ValueError as error:
        raise VerificationError("malformed", f"the artifact is not base64url: {error}") from None


def _after_header(raw: bytes, start: int) -> tuple[bytes, bytes, bytes]:
    """The payload with its head, the payload, and the signature: all of `raw` from `start`."""
    match = _AFTER_HEADER(raw, start)
    if match is None:
        raise _malformed()
    body, payload, signature = match.groups()
    if body != cbor.byte_string(payload):
        raise _malformed()
    return body, payload, signature


def _split(raw: bytes) -> tuple[bytes, str, bytes]:
    """Step 2 for an artifact with any `typ`: its kid, that `typ` and its payload."""
    match = _ANY_HEADER(raw)
    if match is None:
        raise _malformed()
    end = 4 + raw[3]
    # Invalid UTF-8 comes back as other bytes, and so fails the comparison too.
    typ = raw[match.end() : end].decode(errors="replace")
    if raw[_KID_END:end] != domains.BEFORE_TYP + cbor.text_string(typ):
        raise _malformed()
    return raw[_KID_START:_KID_END], typ, _after_header(raw, end)[1]


def _malformed() -> VerificationError:
    return VerificationError("malformed", "the envelope or its header is not answerseal's layout")


def _wrong_domain(expected: Domain, typ: str) -> VerificationError:
    found = _NAMES.get(typ, "another type or version")
    return VerificationError("wrong_domain", f"expected {expected.name}, found {found}")


_NAMES = {domain.typ: domain.name for domain in domains.DOMAINS}
