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
from typing import Any, NoReturn

from answerseal import _limits
from answerseal._encoding import cbor
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import domains
from answerseal._format.domains import Domain
from answerseal._format.reader import NULL, read_head, read_texts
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


@dataclass(slots=True)
class TokenPayload:
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    request_digest: bytes


@dataclass(slots=True)
class AnswerPayload:
    issued_at: int
    occurrence_id: bytes
    question_digest: bytes
    state: AnswerState
    indices: tuple[int, ...]
    text: str | None
    responder: Responder | None


@dataclass(slots=True)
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


@dataclass(slots=True)
class AssertionPayload:
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    proposed_digest: bytes
    verdict: Verdict
    approved_digest: bytes | None
    reason: str
    responder: Responder


@dataclass(slots=True)
class VotePayload:
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    call_digest: bytes
    verdict: Verdict
    reason: str
    responder: Responder


@dataclass(slots=True)
class PasskeyVotePayload:
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    call_digest: bytes
    verdict: Verdict
    reason: str
    nonce: bytes


# An unsigned integer under its shortest head, and a byte string of 32.
_TIME = rb"(\x1a(?!\0\0)....|[\x00-\x17]|\x18[\x18-\xff]|\x19[^\0].|\x1b(?!\0{4}).{8})"
_DIGEST = rb"\x58\x20(.{32})"
_LIVE = _TIME + _TIME + _DIGEST + _DIGEST
_REST = rb"(.*)"

_STATES = {cbor.text_string(state): state for state in STATES}
_VERDICTS = {cbor.text_string(verdict): verdict for verdict in VERDICTS}


def _one_of(words: Iterable[str]) -> bytes:
    return b"(" + b"|".join(re.escape(cbor.text_string(word)) for word in words) + b")"


def _decision(verdicts: Iterable[str]) -> bytes:
    """Either "approve" with the approved call's digest, or another verdict with null."""
    refusals = _one_of(verdict for verdict in verdicts if verdict != "approve")
    return rb"(?:\x67approve" + _DIGEST + b"|" + refusals + rb"\xf6)"


def _layout(domain: Domain, *parts: bytes) -> Callable[[bytes], re.Match[bytes] | None]:
    array = re.escape(cbor.ARRAY_HEADS[len(domain.fields)])
    return re.compile(array + b"".join(parts), re.DOTALL).fullmatch


_EDGE_KID = rb"(?:\xf6|\x58\x2b(" + KID.pattern + b"))"
_NONCE = rb"\x50(.{16})"
_match_token = _layout(domains.ANSWER_TOKEN, _LIVE)
_match_answer = _layout(domains.ANSWER, _TIME, _DIGEST, _DIGEST, _one_of(STATES), _REST)
_match_approval = _layout(domains.APPROVAL, _LIVE, _decision(VERDICTS), _REST, _EDGE_KID)
_match_assertion = _layout(domains.ASSERTION, _LIVE, _decision(EDGE_VERDICTS), _REST)
_match_vote = _layout(domains.VOTE, _LIVE, _one_of(EDGE_VERDICTS), _REST)
_match_passkey_vote = _layout(domains.PASSKEY_VOTE, _LIVE, _one_of(EDGE_VERDICTS), _REST, _NONCE)


def read_token(payload: bytes) -> TokenPayload:
    """The payload of either kind of token: the two have one shape and one longest lifetime."""
    issued, expires, occurrence_id, digest = (_match_token(payload) or _refuse()).groups()
    issued_at, expires_at = _times(domains.ANSWER_TOKEN, issued, expires)
    return TokenPayload(issued_at, expires_at, occurrence_id, digest)


def read_answer(payload: bytes) -> AnswerPayload:
    issued, occurrence_id, digest, word, rest = (_match_answer(payload) or _refuse()).groups()
    state = _STATES[word]
    indices, at = _indices(rest)
    text: str | None
    if rest[at : at + 1] == NULL:
        text, at = None, at + 1
        if state == "answered" and not indices:
            raise _malformed("is answered, but has no index and no text")
    else:
        [text], at = read_texts(rest, at, 1, _limits.LONG_TEXT_BYTES)
        if state != "answered" or not text:
            raise _malformed("has text that is empty, or that its state does not allow")
    if indices and state in ("declined", "cancelled"):
        raise _malformed("has indices in a state that allows none")
    responder = None if rest[at:] == NULL else _responder(rest, at)
    issued_at = _from_bytes(issued[1:] or issued)
    return AnswerPayload(issued_at, occurrence_id, digest, state, indices, text, responder)


def read_approval(payload: bytes) -> ApprovalPayload:
    match = _match_approval(payload) or _refuse()
    issued, expires, occurrence_id, proposed, approved, refusal, rest, kid = match.groups()
    issued_at, expires_at = _times(domains.APPROVAL, issued, expires)
    verdict = "approve" if approved else _VERDICTS[refusal]
    [reason], at = read_texts(rest, 0, 1, _limits.LONG_TEXT_BYTES)
    who = None if rest[at:] == NULL else _responder(rest, at)
    if kid and who is None:
        raise _malformed("has an edge kid that vouches for nobody")
    edge_kid = kid.decode() if kid else None
    return ApprovalPayload(
        issued_at, expires_at, occurrence_id, proposed, verdict, approved, reason, who, edge_kid
    )


def read_assertion(payload: bytes) -> AssertionPayload:
    match = _match_assertion(payload) or _refuse()
    issued, expires, occurrence_id, proposed, approved, refusal, rest = match.groups()
    issued_at, expires_at = _times(domains.ASSERTION, issued, expires)
    verdict = "approve" if approved else _VERDICTS[refusal]
    [reason], at = read_texts(rest, 0, 1, _limits.LONG_TEXT_BYTES)
    who = _responder(rest, at)
    return AssertionPayload(
        issued_at, expires_at, occurrence_id, proposed, verdict, approved, reason, who
    )


def read_vote(payload: bytes) -> VotePayload:
    match = _match_vote(payload) or _refuse()
    issued, expires, occurrence_id, digest, word, rest = match.groups()
    issued_at, expires_at = _times(domains.VOTE, issued, expires)
    [reason], at = read_texts(rest, 0, 1, _limits.VOTE_REASON_BYTES)
    who = _responder(rest, at)
    return VotePayload(issued_at, expires_at, occurrence_id, digest, _VERDICTS[word], reason, who)


def read_passkey_vote(payload: bytes) -> PasskeyVotePayload:
    match = _match_passkey_vote(payload) or _refuse()
    issued, expires, occurrence_id, digest, word, rest, nonce = match.groups()
    issued_at, expires_at = _times(domains.PASSKEY_VOTE, issued, expires)
    [reason], at = read_texts(rest, 0, 1, _limits.VOTE_REASON_BYTES)
    if at != len(rest):
        raise _malformed("has bytes between its reason and its nonce")
    verdict = _VERDICTS[word]
    return PasskeyVotePayload(issued_at, expires_at, occurrence_id, digest, verdict, reason, nonce)


_READERS: dict[Domain, Callable[[bytes], Any]] = {
    domains.ANSWER_TOKEN: read_token,
    domains.APPROVAL_TOKEN: read_token,
    domains.ANSWER: read_answer,
    domains.APPROVAL: read_approval,
    domains.ASSERTION: read_assertion,
    domains.VOTE: read_vote,
    domains.PASSKEY_VOTE: read_passkey_vote,
}


def read(domain: Domain, payload: bytes) -> dict[str, Any]:
    """Any domain's payload, under the names in `domain.fields`, for code that walks the table."""
    signed = _READERS[domain](payload)
    values = (getattr(signed, name) for name in signed.__slots__)
    return dict(zip(domain.fields, values, strict=True))


_from_bytes = int.from_bytes


def _times(domain: Domain, issued: bytes, expires: bytes) -> tuple[int, int]:
    # An integer below 24 is its own head.
    issued_at, expires_at = _from_bytes(issued[1:] or issued), _from_bytes(expires[1:] or expires)
    if not 0 < expires_at - issued_at <= domain.max_ttl:
        raise _malformed(f"has a lifetime outside 1 to {domain.max_ttl:,} seconds")
    return issued_at, expires_at


def _indices(data: bytes) -> tuple[tuple[int, ...], int]:
    """The list that `data` starts with, and the position after it."""
    count, at = read_head(data, 0, cbor.ARRAY)
    indices, previous = [], -1
    while count:
        index, at = read_head(data, at, cbor.UINT)
        if not previous < index < _limits.OPTIONS:
            raise _malformed("has indices that are not ascending option numbers")
        indices.append(previous := index)
        count -= 1
    return tuple(indices), at


def _responder(data: bytes, at: int) -> Responder:
    """The responder that fills `data` from `at` to its end."""
    if data[at : at + 1] != b"\x84":
        raise _malformed("has no responder with four fields")
    item, end = read_texts(data, at + 1, 4, _limits.TEXT_BYTES)
    if end != len(data):
        raise _malformed("has bytes after its responder")
    provider, _, external_id, _ = item
    if not (provider and external_id):
        raise _malformed("has a responder with no provider or no external id")
    return Responder._from_payload(item)


def _refuse() -> NoReturn:
    raise _malformed("does not have its domain's fields, each of its type and in shortest form")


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
