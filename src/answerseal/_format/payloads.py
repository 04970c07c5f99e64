"""Step 6: what an authenticated payload must look like.

Each domain has a type for its payload and a function that reads it. The function matches the fields
of a fixed shape with one pattern, and reads the texts between them by their lengths. It raises
`malformed` at the first fault. Whatever it accepts encodes back to the same bytes.

    signed = read_approval(payload)
    signed.verdict, signed.approved_digest
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NoReturn

from answerseal import _limits
from answerseal._encoding import cbor
from answerseal._errors import VerificationError
from answerseal._format import domains
from answerseal._format.domains import Domain
from answerseal._format.reader import NULL, read_head, read_texts
from answerseal._model import (
    AnswerState,
    Responder,
    Verdict,
)
from answerseal._model.answer import STATES
from answerseal._model.decision import EDGE_VERDICTS, VERDICTS

KID = re.compile(rb"[A-Za-z0-9_-]{43}")


@dataclass(slots=True, eq=False, repr=False)
class TokenPayload:
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    request_digest: bytes


@dataclass(slots=True, eq=False, repr=False)
class AnswerPayload:
    issued_at: int
    occurrence_id: bytes
    question_digest: bytes
    state: AnswerState
    indices: tuple[int, ...]
    text: str | None
    responder: Responder | None


@dataclass(slots=True, eq=False, repr=False)
class ApprovalPayload:
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    proposed_digest: bytes
    verdict: Verdict
    approved_digest: bytes | None
    reason: str
    responder: Responder | None
    edge_kid: str | None


@dataclass(slots=True, eq=False, repr=False)
class AssertionPayload:
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    proposed_digest: bytes
    verdict: Verdict
    approved_digest: bytes | None
    reason: str
    responder: Responder


# An unsigned integer under its shortest head, and a byte string of 32.
_TIME = rb"(\x1a(?!\0\0)....|[\x00-\x17]|\x18[\x18-\xff]|\x19[^\0].|\x1b(?!\0{4}).{8})"
_DIGEST = rb"\x58\x20(.{32})"
LIVE = _TIME + _TIME + _DIGEST + _DIGEST
REST = rb"(.*)"

_STATE_OF = {cbor.text_string(state): state for state in STATES}
VERDICT_OF = {cbor.text_string(verdict): verdict for verdict in VERDICTS}


def one_of(words: Iterable[str]) -> bytes:
    return b"(" + b"|".join(re.escape(cbor.text_string(word)) for word in words) + b")"


def _decision(verdicts: Iterable[str]) -> bytes:
    """Either "approve" with the approved call's digest, or another verdict with null."""
    refusals = one_of(verdict for verdict in verdicts if verdict != "approve")
    return rb"(?:\x67approve" + _DIGEST + b"|" + refusals + rb"\xf6)"


def layout(domain: Domain, *parts: bytes) -> Callable[[bytes], re.Match[bytes] | None]:
    array = re.escape(cbor.ARRAY_HEADS[len(domain.fields)])
    return re.compile(array + b"".join(parts), re.DOTALL).fullmatch


EDGE_KID = rb"(?:\xf6|\x58\x2b(" + KID.pattern + b"))"
_match_token = layout(domains.ANSWER_TOKEN, LIVE)
_match_answer = layout(domains.ANSWER, _TIME, _DIGEST, _DIGEST, one_of(STATES), REST)
_match_approval = layout(domains.APPROVAL, LIVE, _decision(VERDICTS), REST, EDGE_KID)
_match_assertion = layout(domains.ASSERTION, LIVE, _decision(EDGE_VERDICTS), REST)


def read_token(payload: bytes) -> TokenPayload:
    """The payload of either kind of token: the two have one shape and one longest lifetime."""
    issued, expires, occurrence_id, digest = (_match_token(payload) or refuse()).groups()
    issued_at, expires_at = read_times(domains.ANSWER_TOKEN, issued, expires)
    return TokenPayload(issued_at, expires_at, occurrence_id, digest)


def read_answer(payload: bytes) -> AnswerPayload:
    issued, occurrence_id, digest, word, rest = (_match_answer(payload) or refuse()).groups()
    state = _STATE_OF[word]
    indices, at = _indices(rest)
    text: str | None
    if rest[at : at + 1] == NULL:
        text, at = None, at + 1
        if state == "answered" and not indices:
            raise malformed("is answered, but has no index and no text")
    else:
        [text], at = read_texts(rest, at, 1, _limits.LONG_TEXT_BYTES)
        if state != "answered" or not text:
            raise malformed("has text that is empty, or that its state does not allow")
    if indices and state in ("declined", "cancelled"):
        raise malformed("has indices in a state that allows none")
    responder = None if rest[at:] == NULL else read_responder(rest, at)
    issued_at = _from_bytes(issued[1:] or issued)
    return AnswerPayload(issued_at, occurrence_id, digest, state, indices, text, responder)


def read_approval(payload: bytes) -> ApprovalPayload:
    match = _match_approval(payload) or refuse()
    issued, expires, occurrence_id, proposed, approved, refusal, rest, kid = match.groups()
    issued_at, expires_at = read_times(domains.APPROVAL, issued, expires)
    verdict = "approve" if approved else VERDICT_OF[refusal]
    [reason], at = read_texts(rest, 0, 1, _limits.LONG_TEXT_BYTES)
    who = None if rest[at:] == NULL else read_responder(rest, at)
    if kid and who is None:
        raise malformed("has an edge kid that vouches for nobody")
    edge_kid = kid.decode() if kid else None
    return ApprovalPayload(
        issued_at, expires_at, occurrence_id, proposed, verdict, approved, reason, who, edge_kid
    )


def read_assertion(payload: bytes) -> AssertionPayload:
    match = _match_assertion(payload) or refuse()
    issued, expires, occurrence_id, proposed, approved, refusal, rest = match.groups()
    issued_at, expires_at = read_times(domains.ASSERTION, issued, expires)
    verdict = "approve" if approved else VERDICT_OF[refusal]
    [reason], at = read_texts(rest, 0, 1, _limits.LONG_TEXT_BYTES)
    who = read_responder(rest, at)
    return AssertionPayload(
        issued_at, expires_at, occurrence_id, proposed, verdict, approved, reason, who
    )


_from_bytes = int.from_bytes


def read_times(domain: Domain, issued: bytes, expires: bytes) -> tuple[int, int]:
    # An integer below 24 is its own head.
    issued_at, expires_at = _from_bytes(issued[1:] or issued), _from_bytes(expires[1:] or expires)
    if not 0 < expires_at - issued_at <= domain.max_ttl:
        raise malformed(f"has a lifetime outside 1 to {domain.max_ttl:,} seconds")
    return issued_at, expires_at


def _indices(data: bytes) -> tuple[tuple[int, ...], int]:
    """The list that `data` starts with, and the position after it."""
    count, at = read_head(data, 0, cbor.ARRAY)
    indices, previous = [], -1
    while count:
        index, at = read_head(data, at, cbor.UINT)
        if not previous < index < _limits.OPTIONS:
            raise malformed("has indices that are not ascending option numbers")
        indices.append(previous := index)
        count -= 1
    return tuple(indices), at


def read_responder(data: bytes, at: int) -> Responder:
    """The responder that fills `data` from `at` to its end."""
    if data[at : at + 1] != b"\x84":
        raise malformed("has no responder with four fields")
    item, end = read_texts(data, at + 1, 4, _limits.TEXT_BYTES)
    if end != len(data):
        raise malformed("has bytes after its responder")
    provider, _, external_id, _ = item
    if not (provider and external_id):
        raise malformed("has a responder with no provider or no external id")
    return Responder._from_payload(item)


def refuse() -> NoReturn:
    raise malformed("does not have its domain's fields, each of its type and in shortest form")


def malformed(problem: str) -> VerificationError:
    return VerificationError("malformed", f"the payload {problem}")


def responder_item(responder: Responder | None) -> list[str] | None:
    """A responder as a payload holds it."""
    if responder is None:
        return None
    return [responder.provider, responder.scope, responder.external_id, responder.display_name]
