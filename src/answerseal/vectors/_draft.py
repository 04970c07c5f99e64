"""A valid verification that a case changes in one way, and then states the outcome of."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

from answerseal._format.domains import SEALED, Domain
from answerseal.vectors import _parts
from answerseal.vectors._parts import NOW, Encoded, Key, Trace, VectorCall, base64url, cbor, label
from answerseal.vectors._schema import OPERATIONS, Json

HISTORY = ("verify_answer", "audit_decision", "audit_grant")


def typ_of(name: str, version: int = 1) -> str:
    return f"application/vnd.answerseal.{name}.v{version}+cose"


def header(*pairs: tuple[Any, Any]) -> bytes:
    """A CBOR map with its members in the order given."""
    return _parts.head(5, len(pairs)) + b"".join(cbor(k) + cbor(v) for k, v in pairs)


def sign1(*items: Any) -> bytes:
    return b"\xd2" + cbor(list(items))


@dataclass(frozen=True)
class CaseDraft:
    operation: str
    domain: Domain
    key: Key

    # The story, as both the signer and the verifier know it.
    occurrence: Json = field(default_factory=_parts.occurrence)
    question: Json = field(default_factory=_parts.question)
    call: VectorCall = field(default_factory=VectorCall)
    edit: VectorCall | None = None
    scope: Json = field(default_factory=_parts.scope)
    seconds: int = 3600
    state: str = "answered"
    indices: tuple[Any, ...] = (1,)
    text: str | None = None
    verdict: str = "approve"
    reason: str = ""
    responder: Json | None = None
    edge_kid: str | None = None
    issued_at: int = NOW
    lifetime: int = 300

    # Where they part: payload fields that are signed, and inputs that the verifier is told.
    signed: Json = field(default_factory=dict)
    told: Json = field(default_factory=dict)

    # Stages of sealing to do another way.
    encode: Callable[[list[Any]], bytes] = cbor
    protected: bytes | None = None
    aad: bytes | None = None
    sign: Callable[[bytes], bytes] | None = None
    wrap: Callable[..., bytes] = sign1
    spell: Callable[[bytes], str] = base64url

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def signing(self, **fields: Any) -> Self:
        return replace(self, signed=self.signed | fields)

    def telling(self, **inputs: Any) -> Self:
        return replace(self, told=self.told | inputs)

    def labelled(self, typ: str | Encoded | None = None, kid: bytes | None = None) -> Self:
        typ = typ_of(self.domain.name) if typ is None else typ
        return self.but(protected=header((1, -8), (4, kid or self.key.kid.encode()), (16, typ)))

    def trusting(self, key: Key) -> Self:
        return self.holding(key.jwk)

    def holding(self, jwk: Json) -> Self:
        """The verifier knows this key and no other, in whichever form its operation takes keys."""
        return self.telling(keys={"keys": [jwk]}, key={"edge_key": jwk}, policy=self.policy(jwk))

    def policy(self, jwk: Json) -> Json:
        """A policy whose one approver is the story's responder, vouched for by the key `jwk`."""
        who = self.responder or _parts.responder()
        return _parts.policy(_parts.approver("ann", vouched=[_parts.vouched(jwk, who)]))

    def signer(self) -> tuple[str, Trace]:
        """The kid that an accepted case reports, and the way to it."""
        return self.key.kid, self.key.trace

    def takes(self, name: str) -> bool:
        return name in OPERATIONS[self.operation].inputs

    def fields(self) -> Json:
        approved = (self.edit or self.call).digest() if self.verdict == "approve" else None
        every = {
            "issued_at": self.issued_at,
            "expires_at": self.issued_at + self.lifetime,
            "occurrence_id": _parts.occurrence_trace(self.occurrence)["occurrence_id"],
            "question_digest": _parts.question_trace(self.question)["question_digest"],
            "call_digest": self.call.digest(),
            "scope_digest": _parts.scope_trace(self.scope)["scope_digest"],
            "seconds": self.seconds,
            "proposed_digest": self.call.digest(),
            "approved_digest": approved,
            "state": self.state,
            "indices": list(self.indices),
            "text": self.text,
            "verdict": self.verdict,
            "reason": self.reason,
            "responder": self.responder and list(self.responder.values()),
            "edge_kid": self.edge_kid and self.edge_kid.encode(),
            "nonce": bytes(range(16)),
        } | self.signed
        return {name: every[name] for name in self.domain.fields}

    def seal(self) -> Trace:
        protected = self.labelled().protected if self.protected is None else self.protected
        aad = label(self.domain.name).encode() if self.aad is None else self.aad
        payload = self.encode(list(self.fields().values()))
        to_be_signed = cbor(["Signature1", protected, aad, payload])
        signature = (self.sign or self.key.sign)(to_be_signed)
        return {
            "protected": protected or b"",
            "external_aad": aad,
            "payload": payload,
            "to_be_signed": to_be_signed,
            "signature": signature,
            "envelope": self.wrap(protected, {}, payload, signature),
        }

    def artifact(self) -> str:
        return self.spell(self.seal()["envelope"])

    def given(self) -> Json:
        # The gate is told the call that is about to run; the others, the one that was proposed.
        call = (self.edit or self.call) if self.operation == "verify_approval" else self.call
        edited_args = self.edit and self.edit.args
        every = {
            "artifact": self.artifact(),
            "now": NOW,
            "leeway": None,
            "keys": {"keys": [self.key.jwk]},
            "key": {"edge_key": self.key.jwk},
            "policy": self.policy(self.key.jwk),
            "occurrence": self.occurrence,
            "question": self.question,
            "call": call.given(),
            "scope": self.scope,
            "seconds": self.seconds,
            "approved_call": None,
            "decision": {"verdict": self.verdict, "args": edited_args, "reason": self.reason},
            "responder": self.responder,
        } | self.told
        return {name: every[name] for name in OPERATIONS[self.operation].inputs}

    def accepted(self, name: str) -> Json:
        kid, trace = self.signer()
        every = {
            "kid": kid,
            "approver": "ann",
            "occurrence_id": _parts.occurrence_trace(self.occurrence)["occurrence_id"].hex(),
            "issued_at": self.issued_at,
            "expires_at": self.issued_at + self.lifetime,
            "state": self.state,
            "indices": list(self.indices),
            "text": self.text,
            "verdict": self.verdict,
            "edited": self.edit is not None and self.edit.digest() != self.call.digest(),
            "reason": self.reason,
            "responder": self.responder if "responder" in self.domain.fields else None,
            "edge_kid": self.edge_kid,
        }
        result = {member: every[member] for member in OPERATIONS[self.operation].results}
        trace = trace | _parts.occurrence_trace(self.occurrence)
        if self.takes("question"):
            trace |= _parts.question_trace(self.question)
        elif self.takes("scope"):
            trace |= _parts.scope_trace(self.scope)
        else:
            trace |= self.call.trace() | (self.edit.trace("edited_") if self.edit else {})
        return _parts.accepted(name, self.operation, self.given(), result, trace | self.seal())

    def refused(self, name: str, code: str) -> Json:
        return _parts.refused(name, self.operation, self.given(), code)


def drafts(seed: str) -> Iterator[CaseDraft]:
    """One for each operation on each COSE domain. One key signs all, so keys part nothing."""
    for domain in SEALED:
        who = _parts.responder() if domain.signed_by == "edge" else None
        for name, operation in OPERATIONS.items():
            if operation.domain == domain.name:
                yield CaseDraft(name, domain, Key(seed, "signer"), responder=who)


def draft(seed: str, operation: str) -> CaseDraft:
    return next(each for each in drafts(seed) if each.operation == operation)


def one_per_domain(seed: str) -> list[CaseDraft]:
    return [next(each for each in drafts(seed) if each.domain is domain) for domain in SEALED]
