"""An edge's public key, and verification of the responder assertions that it signs."""

import json
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

from answerseal import _files, _limits
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import domains, payloads
from answerseal._model import Decision, Occurrence, Responder, ToolCall, fields
from answerseal._model.decision import approved_call
from answerseal._verification import jwk, key_file
from answerseal._verification.key_set import Entry
from answerseal._verification.results import VerifiedAssertion
from answerseal._verification.steps import check_binding, check_envelope, check_time

if TYPE_CHECKING:
    from answerseal._model.scope import Scope


class EdgePublicKey:
    """The public half of an edge's key. Its JSON is no JWKS, so it cannot enter a `KeySet`."""

    __slots__ = ("_entry",)

    def __init__(self, public: bytes) -> None:
        """From the 32 raw bytes of an Ed25519 public key."""
        jwk.checked(fields.instance("edge_key", public, bytes), "edge_key")
        self._entry = Entry(jwk.kid_of(public), public, "live")

    @classmethod
    def load(cls, path: _files.StrPath) -> Self:
        """Read a file as `parse` does. Raises `InvalidInputError` with the cause."""
        return cls.parse(_files.read_text(path, "edge_key"))

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """Read `to_json`'s text, PEM or OpenSSH. Raises `InvalidInputError` with the cause."""
        return cls.from_dict(key_file.read_edge(text, "edge_key"))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Read `to_dict`'s data. Raises `InvalidInputError` with the cause."""
        if not isinstance(data, Mapping) or "edge_key" not in data:
            raise InvalidInputError("edge_key", 'must be an object with an "edge_key" JWK')
        public = jwk.read_public(data["edge_key"], "edge_key")
        if public is None:
            raise InvalidInputError("edge_key", "is not an Ed25519 signature key")
        return cls(public)

    @property
    def kid(self) -> str:
        """The key's RFC 7638 thumbprint."""
        return self._entry.kid

    def to_dict(self) -> dict[str, Any]:
        """The key as `{"edge_key": JWK}`."""
        return {"edge_key": jwk.write_public(self._entry.public)}

    def to_json(self) -> str:
        """`to_dict` as JSON text."""
        return json.dumps(self.to_dict(), indent=2)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EdgePublicKey) and self._entry == other._entry

    def __hash__(self) -> int:
        return hash(self._entry)

    def __repr__(self) -> str:
        return f"<EdgePublicKey {self.kid}>"


class EdgeVerifier:
    """Checks one edge's assertions. `clock` and `leeway` are as for `Verifier`."""

    def __init__(
        self,
        key: EdgePublicKey,
        *,
        clock: Callable[[], float] = time.time,
        leeway: int = _limits.DEFAULT_LEEWAY,
    ) -> None:
        entry = fields.instance("key", key, EdgePublicKey)._entry
        self._find_key = {entry.kid.encode(): entry}.get
        self._clock = fields.clock(clock)
        self._leeway = fields.integer("leeway", leeway, 0, _limits.LEEWAY)

    def verify_responder_assertion(
        self,
        assertion: str,
        occurrence: Occurrence,
        call: ToolCall,
        decision: Decision,
        responder: Responder,
    ) -> VerifiedAssertion:
        """Check that this edge says `responder` made exactly this decision on the proposed call.

        To audit an old assertion, give the verifier a clock that reads its record's `issued_at`.
        """
        fields.instance("occurrence", occurrence, Occurrence)
        fields.instance("call", call, ToolCall)
        fields.instance("responder", responder, Responder)
        approved = approved_call(call, fields.instance("decision", decision, Decision))
        kid, payload = check_envelope(domains.ASSERTION, assertion, self._find_key, history=False)
        signed = payloads.read_assertion(payload)
        check_binding(
            signed.occurrence_id, occurrence._digest, signed.proposed_digest, call._digest
        )
        if (
            signed.verdict != decision.verdict
            or signed.approved_digest != (approved and approved._digest)
            or signed.reason != decision.reason
            or payloads.responder_item(signed.responder) != payloads.responder_item(responder)
        ):
            problem = "the assertion is for another decision or responder"
            raise VerificationError("wrong_request", problem)
        check_time(fields.now(self._clock), self._leeway, signed.issued_at, signed.expires_at)
        return VerifiedAssertion(occurrence, responder, signed.issued_at, signed.expires_at, kid)

    def verify_grant_assertion(
        self,
        assertion: str,
        occurrence: Occurrence,
        scope: "Scope",
        seconds: int,
        responder: Responder,
    ) -> VerifiedAssertion:
        """Check that this edge says `responder` allowed exactly this scope for `seconds`."""
        from answerseal._format.grants import read_grant_assertion  # Most programs need neither.
        from answerseal._model.scope import Scope

        fields.instance("occurrence", occurrence, Occurrence)
        fields.instance("scope", scope, Scope)
        fields.integer("seconds", seconds, 1, _limits.TTL)
        fields.instance("responder", responder, Responder)
        domain = domains.GRANT_ASSERTION
        kid, payload = check_envelope(domain, assertion, self._find_key, history=False)
        signed = read_grant_assertion(payload)
        check_binding(signed.occurrence_id, occurrence._digest, signed.scope_digest, scope._digest)
        who = payloads.responder_item(responder)
        if signed.seconds != seconds or payloads.responder_item(signed.responder) != who:
            problem = "the assertion is for another lifetime or responder"
            raise VerificationError("wrong_request", problem)
        check_time(fields.now(self._clock), self._leeway, signed.issued_at, signed.expires_at)
        return VerifiedAssertion(occurrence, responder, signed.issued_at, signed.expires_at, kid)
