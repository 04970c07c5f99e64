"""The COSE_Sign1 envelope. It has one spelling, so it is matched and sliced, never parsed.

d2 84  bstr(protected)  a0  bstr(payload)  58 40 signature
"""

import re
from collections.abc import Callable
from functools import cache

from answerseal import _limits
from answerseal._encoding import base64url, cbor
from answerseal._errors import VerificationError
from answerseal._format import domains
from answerseal._format.domains import KID_SIZE, Domain

_CONTEXT = b"\x84" + cbor.text_string("Signature1")
_UNPROTECTED = b"\xa0"
_SIGNATURE_HEAD = b"\x58\x40"
_SIGNATURE_SIZE = 64
_KID_START = len(domains.SIGN1) + 2 + len(domains.BEFORE_KID)
_KID_END = _KID_START + KID_SIZE

# The patterns find where a string's content starts. Encoding it again checks its head's length.
_BODY = rb"\xa0((?:\x58.|[\x40-\x57]|\x59..|\x5a....)(.*))\x58\x40"
_ANY_HEADER = rb"\xd2\x84\x58.\xa3\x01\x27\x04\x58\x2b.{43}\x10(?:[\x60-\x77]|\x78.)"
_match_body = re.compile(_BODY, re.DOTALL).fullmatch
_match_any_header = re.compile(_ANY_HEADER, re.DOTALL).match


@cache  # Compiling a pattern is slow, so a program pays only for the domains that it reads.
def _layout(domain: Domain) -> re.Pattern[bytes]:
    """All that comes before the signature in an artifact of `domain`."""
    tag, before_kid = domain.before_kid[:2], domain.before_kid[2:]
    header = re.escape(before_kid) + b"(.{43})" + re.escape(domain.after_kid)
    return re.compile(tag + b"(" + header + b")" + _BODY, re.DOTALL)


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
    raw = decode(text)
    match = _layout(domain).fullmatch(raw, 0, len(raw) - _SIGNATURE_SIZE)
    if match is None:
        raise _wrong_domain(domain, _split(raw)[1])  # unless _split finds it malformed
    protected, kid, body, payload = match.groups()
    if body != cbor.byte_string(payload):
        raise _malformed()
    # The AAD comes from the domain that the verifier expects, never from the artifact.
    signed = b"".join((raw[-_SIGNATURE_SIZE:], _CONTEXT, protected, domain.encoded_aad, body))
    return kid, signed, payload


def peek(text: str) -> tuple[Domain, bytes, bytes]:
    """The domain, kid and payload that an artifact claims. For display and look-ups only."""
    kid, typ, payload = _split(decode(text))
    for domain in domains.SEALED:
        if domain.typ == typ:
            return domain, kid, payload
    raise VerificationError("wrong_domain", "the artifact is of no domain that this version knows")


def decode(text: str) -> bytes:
    """Step 1, and the base64url half of step 2."""
    if len(text) > _limits.ARTIFACT_CHARS:
        limit = f"{_limits.ARTIFACT_CHARS:,} characters"
        raise VerificationError("too_large", f"the artifact is longer than {limit}, the limit")
    try:
        return base64url.decode(text)
    except ValueError as error:
        raise VerificationError("malformed", f"the artifact is not base64url: {error}") from None


def _split(raw: bytes) -> tuple[bytes, str, bytes]:
    """Step 2 for an artifact with any `typ`: its kid, that `typ` and its payload."""
    header = _match_any_header(raw)
    if header is None:
        raise _malformed()
    end = 4 + raw[3]
    # Invalid UTF-8 comes back as other bytes, and so fails the comparison too.
    typ = raw[header.end() : end].decode(errors="replace")
    if raw[_KID_END:end] != domains.BEFORE_TYP + cbor.text_string(typ):
        raise _malformed()
    rest = _match_body(raw, end, len(raw) - _SIGNATURE_SIZE)
    if rest is None or rest[1] != cbor.byte_string(rest[2]):
        raise _malformed()
    return raw[_KID_START:_KID_END], typ, rest[2]


def _malformed() -> VerificationError:
    return VerificationError("malformed", "the envelope or its header is not answerseal's layout")


def _wrong_domain(expected: Domain, typ: str) -> VerificationError:
    found = _NAMES.get(typ, "another type or version")
    return VerificationError("wrong_domain", f"expected {expected.name}, found {found}")


_NAMES = {domain.typ: domain.name for domain in domains.SEALED}
