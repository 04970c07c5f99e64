"""Step 6: what an authenticated payload must look like."""

import re
from collections.abc import Callable
from typing import Any

import cbor2

from answerseal import _limits
from answerseal._encoding import cbor
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import domains
from answerseal._format.domains import Domain
from answerseal._model import Responder
from answerseal._model.answer import STATES
from answerseal._model.decision import EDGE_VERDICTS, VERDICTS

KID = re.compile(rb"[A-Za-z0-9_-]{43}")
_DIGEST_SIZE = 32


def read(domain: Domain, payload: bytes) -> list[Any]:
    """The payload's fields in the domain's order. Call this only once the signature holds."""
    if domain.signed_by == "edge":
        refuse_foreign_types(payload)
    try:
        items: list[Any] = cbor2.loads(payload)
    except Exception:  # cbor2's decoders raise many kinds, and they differ by version
        raise _malformed("is not CBOR") from None
    if type(items) is not list or tuple(map(type, items)) not in domain.shapes:
        raise _malformed("has a field missing, extra or of the wrong type")
    _RULES[domain](*items)
    # cbor2 forgives trailing bytes, long forms and tags. Encoding again is what refuses them.
    try:
        canonical = cbor.encode(items)
    except OverflowError:
        raise _malformed("has an integer out of range") from None
    if canonical != payload:
        raise _malformed("is not in deterministic form")
    if domain.max_ttl and not 0 < items[1] - items[0] <= domain.max_ttl:
        raise _malformed(f"has a lifetime outside 1 to {domain.max_ttl:,} seconds")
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


def _token(_issued_at: int, _expires_at: int, occurrence_id: bytes, digest: bytes) -> None:
    if len(occurrence_id) != _DIGEST_SIZE or len(digest) != _DIGEST_SIZE:
        raise _malformed("has a digest of the wrong size")


def _answer(
    _issued_at: int,
    occurrence_id: bytes,
    question_digest: bytes,
    state: str,
    indices: list[Any],
    text: str | None,
    responder: list[Any] | None,
) -> None:
    _digests(occurrence_id, question_digest)
    if state not in STATES:
        raise _malformed("has an unknown state")
    previous = -1
    for index in indices:
        if type(index) is not int or not previous < index < _limits.OPTIONS:
            raise _malformed("has indices that are not ascending option numbers")
        previous = index
    if text is not None and (not text or state != "answered" or _too_long(text)):
        raise _malformed("has text that is empty, too long or not allowed in its state")
    if state == "answered" and not indices and text is None:
        raise _malformed("is answered, but has no index and no text")
    if state in ("declined", "cancelled") and indices:
        raise _malformed("has indices in a state that allows none")
    _responder(responder)


def _approval(
    _issued_at: int,
    _expires_at: int,
    occurrence_id: bytes,
    proposed: bytes,
    verdict: str,
    approved: bytes | None,
    reason: str,
    responder: list[Any] | None,
    edge_kid: bytes | None,
) -> None:
    _digests(occurrence_id, proposed, approved)
    if verdict not in VERDICTS:
        raise _malformed("has an unknown verdict")
    if (approved is not None) != (verdict == "approve"):
        raise _malformed("must have an approved call exactly when it approves")
    if _too_long(reason):
        raise _malformed("has a reason past the limit")
    _responder(responder)
    if edge_kid is not None and (responder is None or not KID.fullmatch(edge_kid)):
        raise _malformed("has an edge kid that is no kid, or that vouches for nobody")


def _assertion(*items: Any) -> None:
    _approval(*items, edge_kid=None)  # type: ignore[misc]
    verdict, responder = items[4], items[7]
    if verdict not in EDGE_VERDICTS or responder is None:
        raise _malformed("must name a responder, and a verdict that a person can give")


def _digests(*digests: bytes | None) -> None:
    for digest in digests:
        if digest is not None and len(digest) != _DIGEST_SIZE:
            raise _malformed("has a digest of the wrong size")


def _responder(item: list[Any] | None) -> None:
    if item is None:
        return
    if len(item) != 4:
        raise _malformed("has a responder without its four fields")
    try:
        Responder(*item)
    except InvalidInputError as error:
        raise _malformed(f"has a responder whose {error.field} {error.problem}") from None


def _too_long(text: str) -> bool:
    return len(text.encode()) > _limits.LONG_TEXT_BYTES


def _malformed(problem: str) -> VerificationError:
    return VerificationError("malformed", f"the payload {problem}")


_RULES: dict[Domain, Callable[..., None]] = {
    domains.ANSWER_TOKEN: _token,
    domains.APPROVAL_TOKEN: _token,
    domains.ANSWER: _answer,
    domains.APPROVAL: _approval,
    domains.ASSERTION: _assertion,
}
