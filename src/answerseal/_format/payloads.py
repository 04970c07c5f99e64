"""Step 6: what an authenticated payload must look like.

Each domain has a type for its payload and a function that reads it. A function reads the fields in
their order, holds each to its rule, and raises `malformed` at the first fault. Whatever it accepts
encodes back to the same bytes.

    signed = read_approval(payload)
    signed.verdict, signed.approved_digest
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from answerseal import _limits
from answerseal._encoding import cbor
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import domains
from answerseal._format.domains import Domain
from answerseal._format.reader import Reader
from answerseal._model import (
    AnswerState,
    Decision,
    Occurrence,
    Responder,
    ToolCall,
    Verdict,
    fields,
)
from answerseal._model.answer import STATES
from answerseal._model.decision import EDGE_VERDICTS, VERDICTS

KID = re.compile(rb"[A-Za-z0-9_-]{43}")
NONCE_SIZE = 16
_DIGEST_SIZE = 32

Word = TypeVar("Word", bound=str)


class TokenPayload(NamedTuple):
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    request_digest: bytes


class AnswerPayload(NamedTuple):
    issued_at: int
    occurrence_id: bytes
    question_digest: bytes
    state: AnswerState
    indices: tuple[int, ...]
    text: str | None
    responder: Responder | None


class ApprovalPayload(NamedTuple):
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    proposed_digest: bytes
    verdict: Verdict
    approved_digest: bytes | None
    reason: str
    responder: Responder | None
    edge_kid: str | None


class AssertionPayload(NamedTuple):
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    proposed_digest: bytes
    verdict: Verdict
    approved_digest: bytes | None
    reason: str
    responder: Responder


class VotePayload(NamedTuple):
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    call_digest: bytes
    verdict: Verdict
    reason: str
    responder: Responder


class PasskeyVotePayload(NamedTuple):
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    call_digest: bytes
    verdict: Verdict
    reason: str
    nonce: bytes


def read_token(payload: bytes) -> TokenPayload:
    """The payload of either kind of token: the two have one shape."""
    issued_at, expires_at, occurrence_id, digest, rest = _opening(domains.ANSWER_TOKEN, payload)
    if rest:
        raise _malformed("has bytes after its last field")
    return TokenPayload(issued_at, expires_at, occurrence_id, digest)


def read_answer(payload: bytes) -> AnswerPayload:
    issued_at, _, occurrence_id, digest, rest = _opening(domains.ANSWER, payload)
    reader = Reader(rest)
    state = _one_of(reader, STATES)
    indices = _indices(reader)
    text = None if reader.null() else reader.text(_limits.LONG_TEXT_BYTES)
    responder = None if reader.null() else _responder(reader)
    reader.end()
    if text is not None and not (state == "answered" and text):
        raise _malformed("has text that is empty, or that its state does not allow")
    if state == "answered" and not indices and text is None:
        raise _malformed("is answered, but has no index and no text")
    if indices and state in ("declined", "cancelled"):
        raise _malformed("has indices in a state that allows none")
    return AnswerPayload(issued_at, occurrence_id, digest, state, indices, text, responder)


def read_approval(payload: bytes) -> ApprovalPayload:
    issued_at, expires_at, occurrence_id, digest, rest = _opening(domains.APPROVAL, payload)
    reader = Reader(rest)
    verdict = _one_of(reader, VERDICTS)
    approved = _approved_digest(reader, verdict)
    reason = reader.text(_limits.LONG_TEXT_BYTES)
    responder = None if reader.null() else _responder(reader)
    edge_kid = None if reader.null() else _edge_kid(reader)
    reader.end()
    if edge_kid and responder is None:
        raise _malformed("has an edge kid that vouches for nobody")
    return ApprovalPayload(
        issued_at, expires_at, occurrence_id, digest, verdict, approved, reason, responder, edge_kid
    )


def read_assertion(payload: bytes) -> AssertionPayload:
    issued_at, expires_at, occurrence_id, digest, rest = _opening(domains.ASSERTION, payload)
    reader = Reader(rest)
    verdict = _one_of(reader, EDGE_VERDICTS)
    approved = _approved_digest(reader, verdict)
    reason = reader.text(_limits.LONG_TEXT_BYTES)
    responder = _responder(reader)
    reader.end()
    return AssertionPayload(
        issued_at, expires_at, occurrence_id, digest, verdict, approved, reason, responder
    )


def read_vote(payload: bytes) -> VotePayload:
    issued_at, expires_at, occurrence_id, digest, rest = _opening(domains.VOTE, payload)
    reader = Reader(rest)
    verdict = _one_of(reader, EDGE_VERDICTS)
    reason = reader.text(_limits.VOTE_REASON_BYTES)
    responder = _responder(reader)
    reader.end()
    return VotePayload(issued_at, expires_at, occurrence_id, digest, verdict, reason, responder)


def read_passkey_vote(payload: bytes) -> PasskeyVotePayload:
    issued_at, expires_at, occurrence_id, digest, rest = _opening(domains.PASSKEY_VOTE, payload)
    reader = Reader(rest)
    verdict = _one_of(reader, EDGE_VERDICTS)
    reason = reader.text(_limits.VOTE_REASON_BYTES)
    nonce = reader.byte_string()
    reader.end()
    if len(nonce) != NONCE_SIZE:
        raise _malformed(f"has a nonce that is not {NONCE_SIZE} bytes long")
    return PasskeyVotePayload(issued_at, expires_at, occurrence_id, digest, verdict, reason, nonce)


_READERS: dict[Domain, Callable[[bytes], tuple[Any, ...]]] = {
    domains.ANSWER_TOKEN: read_token,
    domains.APPROVAL_TOKEN: read_token,
    domains.ANSWER: read_answer,
    domains.APPROVAL: read_approval,
    domains.ASSERTION: read_assertion,
    domains.VOTE: read_vote,
    domains.PASSKEY_VOTE: read_passkey_vote,
}


def read(domain: Domain, payload: bytes) -> tuple[Any, ...]:
    """Any domain's payload, in the order of `domain.fields`, for code that walks the table."""
    return _READERS[domain](payload)


# Every payload opens with its times and two digests, and a token has nothing more. These patterns
# match an unsigned integer under its shortest head, and a byte string of 32.
_TIME = rb"(\x1a(?!\0\0)....|[\x00-\x17]|\x18[\x18-\xff]|\x19[^\0].|\x1b(?!\0{4}).{8})"
_DIGEST = rb"\x58\x20(.{32})"


def _opening_pattern(domain: Domain) -> re.Pattern[bytes]:
    array = re.escape(cbor.ARRAY_HEADS[len(domain.fields)])
    expiry = _TIME if domain.max_ttl else b"()"
    return re.compile(array + _TIME + expiry + _DIGEST + _DIGEST + b"(.*)", re.DOTALL)


_OPENINGS = {domain: _opening_pattern(domain) for domain in _READERS}
_from_bytes = int.from_bytes


def _opening(domain: Domain, payload: bytes) -> tuple[int, int, bytes, bytes, bytes]:
    """The two times, the two digests and the bytes after them. A missing expiry reads as 0."""
    match = _OPENINGS[domain].fullmatch(payload)
    if match is None:
        raise _malformed("does not open with the times and digests of its domain")
    issued, expires, occurrence_id, digest, rest = match.groups()
    # An integer below 24 is its own head.
    issued_at, expires_at = _from_bytes(issued[1:] or issued), _from_bytes(expires[1:] or expires)
    if expires and not 0 < expires_at - issued_at <= domain.max_ttl:
        raise _malformed(f"has a lifetime outside 1 to {domain.max_ttl:,} seconds")
    return issued_at, expires_at, occurrence_id, digest, rest


def _one_of(reader: Reader, allowed: Sequence[Word]) -> Word:
    word = reader.text(_limits.TEXT_BYTES)
    for known in allowed:
        if word == known:
            return known
    raise _malformed("has a state or verdict that its domain does not allow")


def _indices(reader: Reader) -> tuple[int, ...]:
    indices, previous = [], -1
    for _ in range(reader.head(cbor.ARRAY)):
        index = reader.head(cbor.UINT)
        if not previous < index < _limits.OPTIONS:
            raise _malformed("has indices that are not ascending option numbers")
        indices.append(previous := index)
    return tuple(indices)


def _approved_digest(reader: Reader, verdict: Verdict) -> bytes | None:
    if verdict != "approve":
        if not reader.null():
            raise _malformed("has an approved call, but does not approve")
        return None
    digest = reader.byte_string()
    if len(digest) != _DIGEST_SIZE:
        raise _malformed("approves, but has no digest of an approved call")
    return digest


def _responder(reader: Reader) -> Responder:
    if reader.head(cbor.ARRAY) != 4:
        raise _malformed("has a responder without its four fields")
    text, limit = reader.text, _limits.TEXT_BYTES
    provider, scope, external_id, display_name = text(limit), text(limit), text(limit), text(limit)
    if not (provider and external_id):
        raise _malformed("has a responder with no provider or no external id")
    return Responder._from_payload([provider, scope, external_id, display_name])


def _edge_kid(reader: Reader) -> str:
    kid = reader.byte_string()
    if not KID.fullmatch(kid):
        raise _malformed("has an edge kid that is no kid")
    return kid.decode()


def _malformed(problem: str) -> VerificationError:
    return VerificationError("malformed", f"the payload {problem}")


def responder_item(responder: Responder | None) -> list[str] | None:
    """A responder as a payload holds it."""
    if responder is None:
        return None
    return [responder.provider, responder.scope, responder.external_id, responder.display_name]


def vote_items(
    now: int, ttl: int, occurrence: Occurrence, call: ToolCall, decision: Decision
) -> list[cbor.Item]:
    """All but the last field of either kind of vote. Raises `InvalidInputError`."""
    fields.instance("occurrence", occurrence, Occurrence)
    fields.instance("call", call, ToolCall)
    if fields.instance("decision", decision, Decision).args_json is not None:
        raise InvalidInputError("args", "a vote allows no edits: everyone votes on the same call")
    return [
        now,
        now + fields.integer("ttl", ttl, 1, _limits.TTL),
        occurrence._digest,
        call._digest,
        fields.one_of("verdict", decision.verdict, EDGE_VERDICTS),
        fields.text("reason", decision.reason, _limits.VOTE_REASON_BYTES),
    ]
