"""The COSE_Sign1 envelope. It has one spelling, so it is matched and sliced, never parsed.

d2 84  bstr(protected)  a0  bstr(payload)  58 40 signature
"""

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
    payload = _payload(raw, end)
    # The AAD comes from the domain that the verifier expects, never from the artifact.
    signed = b"".join((raw[-64:], _CONTEXT, raw[2:end], domain.encoded_aad, raw[end + 1 : -66]))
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


def _payload(raw: bytes, start: int) -> bytes:
    """The payload, given that all of `raw` from `start` is laid out as it must be."""
    payload = _string(cbor.BYTES, raw[start + 1 : -66])
    if raw[start : start + 1] != _UNPROTECTED or raw[-66:-64] != _SIGNATURE_HEAD:
        raise _malformed()
    return payload


def _string(major: int, item: bytes) -> bytes:
    """The content of `item`, which must be one whole string under its shortest head."""
    for size in (2, 1, 3, 5):
        if len(item) >= size and item[:size] == cbor.head(major, len(item) - size):
            return item[size:]
    raise _malformed()


def _split(raw: bytes) -> tuple[bytes, str, bytes]:
    """Step 2 for an artifact with any `typ`: its kid, that `typ` and its payload."""
    if not raw.startswith(domains.SIGN1 + b"\x58") or len(raw) < _KID_END:
        raise _malformed()
    end = 4 + raw[3]
    typ_start = _KID_END + len(domains.BEFORE_TYP)
    if raw[4:_KID_START] != domains.BEFORE_KID or raw[_KID_END:typ_start] != domains.BEFORE_TYP:
        raise _malformed()
    try:
        typ = _string(cbor.TEXT, raw[typ_start:end]).decode()
    except UnicodeDecodeError:
        raise _malformed() from None
    return raw[_KID_START:_KID_END], typ, _payload(raw, end)


def _malformed() -> VerificationError:
    return VerificationError("malformed", "the envelope or its header is not answerseal's layout")


def _wrong_domain(expected: Domain, typ: str) -> VerificationError:
    found = _NAMES.get(typ, "another type or version")
    return VerificationError("wrong_domain", f"expected {expected.name}, found {found}")


_NAMES = {domain.typ: domain.name for domain in domains.DOMAINS}
