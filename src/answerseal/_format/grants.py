"""Step 6 for a grant and a grant assertion. It stands apart so that only their users load it."""

from dataclasses import dataclass

from answerseal import _limits
from answerseal._encoding import cbor
from answerseal._format import domains
from answerseal._format.payloads import (
    EDGE_KID,
    LIVE,
    REST,
    layout,
    malformed,
    read_responder,
    read_times,
    refuse,
)
from answerseal._format.reader import NULL, read_head
from answerseal._model import Responder

_match_grant = layout(domains.GRANT, LIVE, REST, EDGE_KID)
_match_assertion = layout(domains.GRANT_ASSERTION, LIVE, REST)


@dataclass(slots=True, eq=False, repr=False)
class GrantPayload:
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    scope_digest: bytes
    responder: Responder | None
    edge_kid: str | None


@dataclass(slots=True, eq=False, repr=False)
class GrantAssertionPayload:
    issued_at: int
    expires_at: int
    occurrence_id: bytes
    scope_digest: bytes
    seconds: int
    responder: Responder


def read_grant(payload: bytes) -> GrantPayload:
    issued, expires, occurrence_id, digest, rest, kid = (_match_grant(payload) or refuse()).groups()
    issued_at, expires_at = read_times(domains.GRANT, issued, expires)
    who = None if rest == NULL else read_responder(rest, 0)
    if kid and who is None:
        raise malformed("has an edge kid that vouches for nobody")
    edge_kid = kid.decode() if kid else None
    return GrantPayload(issued_at, expires_at, occurrence_id, digest, who, edge_kid)


def read_grant_assertion(payload: bytes) -> GrantAssertionPayload:
    issued, expires, occurrence_id, digest, rest = (_match_assertion(payload) or refuse()).groups()
    issued_at, expires_at = read_times(domains.GRANT_ASSERTION, issued, expires)
    seconds, at = read_head(rest, 0, cbor.UINT)
    if not 0 < seconds <= domains.GRANT.max_ttl:
        raise malformed(f"asks for a grant outside 1 to {_limits.TTL:,} seconds")
    who = read_responder(rest, at)
    return GrantAssertionPayload(issued_at, expires_at, occurrence_id, digest, seconds, who)
