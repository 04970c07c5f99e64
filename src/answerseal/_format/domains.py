"""The table of signed domains. Encoders, vectors and the cross-domain tests all walk it."""

from typing import Literal

from answerseal import _limits
from answerseal._encoding import cbor
from answerseal._encoding.digest import label

# A tagged COSE_Sign1, and its protected header {1: -8, 4: kid, 16: typ} around the kid.
SIGN1 = b"\xd2\x84"
BEFORE_KID = b"\xa3\x01\x27\x04\x58\x2b"
KID_SIZE = 43
BEFORE_TYP = b"\x10"


class Domain:
    """One kind of signed artifact, with the bytes that are the same in all of that kind."""

    def __init__(
        self, name: str, signed_by: Literal["server", "edge", "passkey"], max_ttl: int, payload: str
    ) -> None:
        self.name = name
        self.signed_by = signed_by
        self.max_ttl = max_ttl  # 0 where the payload has no expiry
        self.fields = tuple(payload.split())
        self.typ = f"application/vnd.answerseal.{name}.v1+cose"
        self.external_aad = label(name).encode()
        self.encoded_aad = cbor.byte_string(self.external_aad)
        self.after_kid = BEFORE_TYP + cbor.text_string(self.typ)
        size = len(BEFORE_KID) + KID_SIZE + len(self.after_kid)
        self.before_kid = SIGN1 + cbor.head(cbor.BYTES, size) + BEFORE_KID

    def __repr__(self) -> str:
        return f"<Domain {self.name}>"


_LIVE = "issued_at expires_at occurrence_id"
_DECISION = f"{_LIVE} proposed_digest verdict approved_digest reason responder"
_ANSWER = "issued_at occurrence_id question_digest state indices text responder"
_VOTE = f"{_LIVE} call_digest verdict reason"
_GRANT = f"{_LIVE} scope_digest"

DOMAINS = (
    ANSWER_TOKEN := Domain("answer-token", "server", _limits.TTL, f"{_LIVE} question_digest"),
    APPROVAL_TOKEN := Domain("approval-token", "server", _limits.TTL, f"{_LIVE} call_digest"),
    ANSWER := Domain("answer", "server", 0, _ANSWER),
    APPROVAL := Domain("approval", "server", _limits.TTL, f"{_DECISION} edge_kid"),
    ASSERTION := Domain("responder-assertion", "edge", _limits.ASSERTION_TTL, _DECISION),
    VOTE := Domain("vote", "edge", _limits.TTL, f"{_VOTE} responder"),
    PASSKEY_VOTE := Domain("passkey-vote", "passkey", _limits.TTL, f"{_VOTE} nonce"),
    GRANT := Domain("grant", "server", _limits.TTL, f"{_GRANT} responder edge_kid"),
    GRANT_ASSERTION := Domain(
        "grant-assertion", "edge", _limits.ASSERTION_TTL, f"{_GRANT} seconds responder"
    ),
)

# The domains that travel in the COSE envelope. A passkey signs in a layout of its own.
SEALED = tuple(domain for domain in DOMAINS if domain.signed_by != "passkey")
