"""The payloads of the two kinds of vote: their fields for a signer, and step 6 for a verifier.

They are read as `payloads` reads the others, but stand apart so that only users of votes load them.
"""

from dataclasses import dataclass

from answerseal import _limits
from answerseal._encoding import cbor
from answerseal._errors import InvalidInputError
from answerseal._format import domains
from answerseal._format.payloads import (
    LIVE,
    REST,
    VERDICT_OF,
    layout,
    malformed,
    one_of,
    read_responder,
    read_times,
    refuse,
)
from answerseal._format.reader import read_texts
from answerseal._model import Decision, Occurrence, Responder, ToolCall, Verdict, fields
from answerseal._model.decision import EDGE_VERDICTS

NONCE_SIZE = 16

_NONCE = rb"\x50(.{16})"
_match_vote = layout(domains.VOTE, LIVE, one_of(EDGE_VERDICTS), REST)
_match_passkey_vote = layout(domains.PASSKEY_VOTE, LIVE, one_of(EDGE_VERDICTS), REST, _NONCE)


@dataclass(slots=True, eq=False, repr=False)
class VotePayload:
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    call_digest: bytes
    verdict: Verdict
    reason: str
    responder: Responder


@dataclass(slots=True, eq=False, repr=False)
class PasskeyVotePayload:
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    call_digest: bytes
    verdict: Verdict
    reason: str
    nonce: bytes


def read_vote(payload: bytes) -> VotePayload:
    match = _match_vote(payload) or refuse()
    issued, expires, occurrence_id, digest, word, rest = match.groups()
    issued_at, expires_at = read_times(domains.VOTE, issued, expires)
    [reason], at = read_texts(rest, 0, 1, _limits.VOTE_REASON_BYTES)
    who = read_responder(rest, at)
    return VotePayload(issued_at, expires_at, occurrence_id, digest, VERDICT_OF[word], reason, who)


def read_passkey_vote(payload: bytes) -> PasskeyVotePayload:
    match = _match_passkey_vote(payload) or refuse()
    issued, expires, occurrence_id, digest, word, rest, nonce = match.groups()
    issued_at, expires_at = read_times(domains.PASSKEY_VOTE, issued, expires)
    [reason], at = read_texts(rest, 0, 1, _limits.VOTE_REASON_BYTES)
    if at != len(rest):
        raise malformed("has bytes between its reason and its nonce")
    verdict = VERDICT_OF[word]
    return PasskeyVotePayload(issued_at, expires_at, occurrence_id, digest, verdict, reason, nonce)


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
