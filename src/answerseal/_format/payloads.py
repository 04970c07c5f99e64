"""Step 6: what an authenticated payload must look like."""

import re
from collections.abc import Callable
from typing import Any

import cbor2

from answerseal import _limits
from answerseal._encoding import cbor
from answerseal._errors import VerificationError
from answerseal._format import domains
from answerseal._format.domains import Domain
from answerseal._model import Responder
from answerseal._model.answer import STATES
from answerseal._model.decision import EDGE_VERDICTS, VERDICTS

KID = re.compile(rb"[A-Za-z0-9_-]{43}")

# Every payload opens with its times and two digests, and a token has nothing more. These patterns
# match an unsigned integer under its shortest head, and a byte string of 32.
_TIME = rb"(\x1a(?!\0\0)....|[\x00-\x17]|\x18[\x18-\xff]|\x19[^\0].|\x1b(?!\0{4}).{8})"
_DIGEST = rb"\x58\x20(.{32})"
_DIGEST_SIZE = 32


def _opening(domain: Domain) -> Callable[[bytes], re.Match[bytes] | None]:
    array = re.escape(cbor.ARRAY_HEADS[len(domain.fields)])
    expiry = _TIME if domain.max_ttl else b"()"
    return re.compile(array + _TIME + expiry + _DIGEST + _DIGEST + b"(.*)", re.DOTALL).fullmatch


def read(domain: Domain, payload: bytes) -> list[Any]:
    """The payload's fields in the domain's order. Call this only once the signature holds."""
    match = _OPENINGS[domain](payload)
    if match is None:
        raise _malformed("does not open with the times and digests of its domain")
    issued, expires, occurrence_id, digest, rest = match.groups()
    # An integer below 24 is its own head.
    issued_at = _from_bytes(issued[1:] or issued)
    if domain.max_ttl:
        expires_at = _from_bytes(expires[1:] or expires)
        if not 0 < expires_at - issued_at <= domain.max_ttl:
            raise _malformed(f"has a lifetime outside 1 to {domain.max_ttl:,} seconds")
        items = [issued_at, expires_at, occurrence_id, digest]
    else:
        items = [issued_at, occurrence_id, digest]
    if domain in _OUTCOME_RULES:
        return items + _outcome(domain, len(domain.fields) - len(items), rest)
    if rest:
        raise _malformed("has bytes after its last field")
    return items


def _outcome(domain: Domain, count: int, encoded: bytes) -> list[Any]:
    """The `count` fields that follow a record's opening."""
    array = cbor.ARRAY_HEADS[count] + encoded
    if domain.signed_by == "edge":
        refuse_foreign_types(array)
    try:
        items: list[Any] | None = cbor2.loads(array)
    except Exception:  # cbor2's decoders raise many kinds, and some quote the payload
        items = None
    if items is None:
        raise _malformed("is not CBOR")
    _OUTCOME_RULES[domain](*items)
    # cbor2 forgives trailing bytes, long forms and tags. Encoding again is what refuses them.
    if cbor.encode(items) != array:
        raise _malformed("is not in deterministic form")
    return items


def refuse_foreign_types(payload: bytes) -> None:
    """Refuse tags and maps before cbor2, which runs code for some tags, can see them.

    This is for bytes from a party that is trusted less than the server.
    """
    position = 0
    while position < len(payload):
        major, info = payload[position] & 0xE0, payload[position] & 0x1F
        if major not in (cbor.UINT, cbor.BYTES, cbor.TEXT, cbor.ARRAY, 0xE0) or info > 27:
            raise _malformed("holds a CBOR type that the format does not use")
        start = position + 1
        position = start + (1 << (info - 24) if info > 23 else 0)
        if major in (cbor.BYTES, cbor.TEXT):
            position += int.from_bytes(payload[start:position]) if info > 23 else info


def responder_item(responder: Responder | None) -> list[str] | None:
    if responder is None:
        return None
    return [responder.provider, responder.scope, responder.external_id, responder.display_name]


def _answer(state: object, indices: object, text: object, responder: object) -> None:
    if state not in STATES:
        raise _malformed("has an unknown state")
    if type(indices) is not list:
        raise _malformed("has no list of indices")
    previous = -1
    for index in indices:
        if type(index) is not int or not previous < index < _limits.OPTIONS:
            raise _malformed("has indices that are not ascending option numbers")
        previous = index
    if text is not None and not (state == "answered" and text and _is_long_text(text)):
        raise _malformed("has text that is empty, too long or not allowed in its state")
    if state == "answered" and not indices and text is None:
        raise _malformed("is answered, but has no index and no text")
    if indices and state in ("declined", "cancelled"):
        raise _malformed("has indices in a state that allows none")
    if responder is not None:
        _responder(responder)


def _approval(
    verdict: object, approved: object, reason: object, responder: object, edge_kid: object
) -> None:
    if verdict not in VERDICTS:
        raise _malformed("has an unknown verdict")
    if verdict == "approve":
        if type(approved) is not bytes or len(approved) != _DIGEST_SIZE:
            raise _malformed("approves, but has no digest of an approved call")
    elif approved is not None:
        raise _malformed("has an approved call, but does not approve")
    if not _is_long_text(reason):
        raise _malformed("has a reason that is not text, or is past the limit")
    if responder is not None:
        _responder(responder)
    if edge_kid is not None and not (responder and type(edge_kid) is bytes and _is_kid(edge_kid)):
        raise _malformed("has an edge kid that is no kid, or that vouches for nobody")


def _assertion(verdict: object, approved: object, reason: object, responder: object) -> None:
    if verdict not in EDGE_VERDICTS or responder is None:
        raise _malformed("must name a responder, and a verdict that a person can give")
    _approval(verdict, approved, reason, responder, None)


def _responder(item: object) -> None:
    if type(item) is not list or len(item) != 4:
        raise _malformed("has a responder without its four fields")
    provider, scope, external_id, name = item
    if not type(provider) is type(scope) is type(external_id) is type(name) is str:
        raise _malformed("has a responder's field that is not text")
    # A character has four bytes at most, so short fields need no measuring.
    if len("".join(item)) * 4 > _limits.TEXT_BYTES:
        for field in item:
            if len(field.encode()) > _limits.TEXT_BYTES:
                raise _malformed("has a responder's field that is past the limit")
    if not (provider and external_id):
        raise _malformed("has a responder with no provider or no external id")


def _is_long_text(item: object) -> bool:
    return type(item) is str and len(item.encode()) <= _limits.LONG_TEXT_BYTES


def _malformed(problem: str) -> VerificationError:
    return VerificationError("malformed", f"the payload {problem}")


_from_bytes, _is_kid = int.from_bytes, KID.fullmatch
_OPENINGS = {domain: _opening(domain) for domain in domains.DOMAINS}
_OUTCOME_RULES: dict[Domain, Callable[..., None]] = {
    domains.ANSWER: _answer,
    domains.APPROVAL: _approval,
    domains.ASSERTION: _assertion,
}
