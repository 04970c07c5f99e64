"""Artifacts built from docs/format.md with cbor2 and PyNaCl, sharing no encoder with the package.

One key signs for every domain here, the edge's included: only the format keeps them apart.
"""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import contextmanager
from hashlib import sha256

import cbor2
import pytest
from nacl.signing import SigningKey

from answerseal import (
    Answer,
    Decision,
    EdgePublicKey,
    EdgeVerifier,
    InvalidInputError,
    KeySet,
    Occurrence,
    Question,
    Responder,
    ToolCall,
    VerificationError,
    Verifier,
)
from answerseal.grants import GrantVerifier, Scope
from answerseal.policy import Approver, Passkey, Policy, PolicyVerifier
from answerseal.signing import EdgeKey, EdgeSigner, Keyring, Signer
from tests.support import NOW, Clock


def b64(data):
    return urlsafe_b64encode(data).decode().rstrip("=")


def unb64(text):
    return urlsafe_b64decode(text + "==")


def public_jwk(key):
    return {"crv": "Ed25519", "kty": "OKP", "x": b64(bytes(key.verify_key))}


def kid_of(key):
    return b64(sha256(json.dumps(public_jwk(key), separators=(",", ":")).encode()).digest())


def keyring_of(key):
    return Keyring.parse(json.dumps(public_jwk(key) | {"d": b64(bytes(key))}))


KEY, OTHER_KEY = SigningKey(bytes(range(32))), SigningKey(bytes(range(1, 33)))
KID = kid_of(KEY)

AT = Occurrence(conversation_id="c1", turn_id="t3", call_id="call_9")
ELSEWHERE = Occurrence(conversation_id="c1", turn_id="t4", call_id="call_9")
QUESTION = Question("Deploy where?", options=["staging", "production"])
CALL = ToolCall("refund", {"amount": 100})
WHO = Responder("slack", "T01", "U42", "Ada")
WHO_ITEM = ["slack", "T01", "U42", "Ada"]


def scope_of(at, call):
    """A scope that differs wherever the conversation or the call does."""
    where = {"tenant_id": at.tenant_id, "conversation_id": at.conversation_id}
    return Scope(**where, tool=call.name, args=call.args_json)


SCOPE = scope_of(AT, CALL)

_LIVE = {"issued_at": NOW, "expires_at": NOW + 300, "occurrence_id": AT._digest}
_DECISION = _LIVE | {
    "proposed_digest": CALL._digest,
    "verdict": "approve",
    "approved_digest": CALL._digest,
    "reason": "",
    "responder": WHO_ITEM,
}
_VOTE = _LIVE | {"call_digest": CALL._digest, "verdict": "approve", "reason": ""}
PAYLOADS = {
    "answer-token": _LIVE | {"question_digest": QUESTION._digest},
    "approval-token": _LIVE | {"call_digest": CALL._digest},
    "answer": {
        "issued_at": NOW,
        "occurrence_id": AT._digest,
        "question_digest": QUESTION._digest,
        "state": "answered",
        "indices": [1],
        "text": None,
        "responder": WHO_ITEM,
    },
    "approval": _DECISION | {"edge_kid": None},
    "responder-assertion": _DECISION,
    "vote": _VOTE | {"responder": WHO_ITEM},
    "passkey-vote": _VOTE | {"nonce": bytes(16)},
    "grant": _LIVE | {"scope_digest": SCOPE._digest, "responder": WHO_ITEM, "edge_kid": None},
    "grant-assertion": _LIVE
    | {"scope_digest": SCOPE._digest, "seconds": 60, "responder": WHO_ITEM},
}


def payload(name, **changes):
    """A valid payload of the domain `name`, but for `changes`."""
    assert changes.keys() <= PAYLOADS[name].keys()
    return cbor2.dumps(list((PAYLOADS[name] | changes).values()))


def items_of(signed):
    """What `any_payload.read` gives, as the plain items that cbor2 gives for the same bytes."""

    def plain(field, value):
        if isinstance(value, Responder):
            return list(value.to_dict().values())
        if field == "edge_kid" and value is not None:
            return value.encode()
        return list(value) if isinstance(value, tuple) else value

    return [plain(field, value) for field, value in signed.items()]


def header(name, kid=KID):
    return {1: -8, 4: kid.encode(), 16: f"application/vnd.answerseal.{name}.v1+cose"}


def to_be_signed(name, protected, body):
    return cbor2.dumps(["Signature1", protected, f"answerseal/v1/{name}".encode(), body])


def assemble(protected, body, signature, unprotected=None):
    return b64(cbor2.dumps(cbor2.CBORTag(18, [protected, unprotected or {}, body, signature])))


def parts(artifact):
    """An artifact's protected header, payload and signature."""
    protected, _, body, signature = cbor2.loads(unb64(artifact)).value
    return protected, body, signature


def digest(name, *items):
    return sha256(cbor2.dumps([f"answerseal/v1/{name}", *items])).digest()


def spki(key):
    return bytes.fromhex("302a300506032b6570032100") + bytes(key.verify_key)


def passkey_id_of(key):
    return b64(digest("passkey", "ok.example", "https://ok.example", spki(key)))


def passkey_vote_items(body, key=KEY, challenge_label="passkey-vote"):
    """The six items of a passkey vote, with `key` as an EdDSA authenticator."""
    client = {"type": "webauthn.get", "challenge": b64(digest(challenge_label, body))}
    client = json.dumps(client | {"origin": "https://ok.example"}).encode()
    data = sha256(b"ok.example").digest() + b"\x05" + bytes(4)
    signature = key.sign(data + sha256(client).digest()).signature
    passkey_id = passkey_id_of(key).encode()
    return ["answerseal/v1/passkey-vote", passkey_id, body, data, client, signature]


def forge(name, body=None, *, protected=None, unprotected=None, key=KEY, **changes):
    """A validly signed artifact, with whatever header and payload a test wants."""
    body = payload(name, **changes) if body is None else body
    if name == "passkey-vote":
        return b64(cbor2.dumps(passkey_vote_items(body, key)))
    protected = header(name, kid_of(key)) if protected is None else protected
    protected = protected if isinstance(protected, bytes) else cbor2.dumps(protected)
    signature = key.sign(to_be_signed(name, protected, body)).signature
    return assemble(protected, body, signature, unprotected)


PASSKEY = Passkey(b"id", spki(KEY), "ok.example", "https://ok.example")


class Parties:
    """Every signer and verifier, on one key and one clock, reached by a domain's name."""

    def __init__(self, now=NOW, keys=None, **options):
        self.clock = clock = Clock(now)
        jwk = public_jwk(KEY)
        private = json.dumps({"edge_key": jwk | {"d": b64(bytes(KEY))}})
        self.signer = Signer(keyring_of(KEY), clock=clock)
        self.edge_signer = EdgeSigner(EdgeKey.parse(private), clock=clock)
        keys = KeySet.from_dict({"keys": [jwk]}) if keys is None else keys
        self.verifier = Verifier(keys, clock=clock, **options)
        self.grant_verifier = GrantVerifier(keys, clock=clock, **options)
        self.edge_key = EdgePublicKey.from_dict({"edge_key": jwk})
        self.edge_verifier = EdgeVerifier(self.edge_key, clock=clock, **options)
        ada = Approver("ada", passkeys=[PASSKEY], vouched=[(self.edge_key, WHO)])
        self.policy_verifier = PolicyVerifier(Policy([ada], 1), clock=clock, **options)

    def sign(self, name, at=AT, question=QUESTION, call=CALL):
        signer, approve = self.signer, Decision.approve()
        match name:
            case "answer-token":
                return signer.mint_answer_token(at, question, ttl=300)
            case "approval-token":
                return signer.mint_approval_token(at, call, ttl=300)
            case "answer":
                return signer.sign_answer(at, question, Answer.select(1), responder=WHO)
            case "approval":
                return signer.sign_approval(at, call, approve, responder=WHO, ttl=300)
            case "responder-assertion":
                return self.edge_signer.sign_responder_assertion(at, call, approve, WHO)
            case "vote":
                return self.edge_signer.sign_vote(at, call, approve, WHO, ttl=300)
            case "grant":
                return signer.sign_grant(at, scope_of(at, call), ttl=300, responder=WHO)
            case "grant-assertion":
                return self.edge_signer.sign_grant_assertion(at, scope_of(at, call), 60, WHO)
            case "passkey-vote":
                times = {"issued_at": self.clock.now, "expires_at": self.clock.now + 300}
                return forge(name, occurrence_id=at._digest, call_digest=call._digest, **times)
        pytest.fail(f"the tests have no way to sign in the domain {name}")

    def verify(self, name, text, at=AT, question=QUESTION, call=CALL):
        """`name` is a domain's, or "audit" for the other operation on approvals."""
        verifier = self.verifier
        match name:
            case "answer-token":
                return verifier.verify_answer_token(text, at, question)
            case "approval-token":
                return verifier.verify_approval_token(text, at, call)
            case "answer":
                return verifier.verify_answer(text, at, question)
            case "approval":
                return verifier.verify_approval(text, at, call)
            case "audit":
                return verifier.audit_decision(text, at, call)
            case "responder-assertion":
                check = self.edge_verifier.verify_responder_assertion
                return check(text, at, call, Decision.approve(), WHO)
            case "grant":
                return self.grant_verifier.verify_grant(text, scope_of(at, call))
            case "audit-grant":
                return self.grant_verifier.audit_grant(text, scope_of(at, call))
            case "grant-assertion":
                check = self.edge_verifier.verify_grant_assertion
                return check(text, at, scope_of(at, call), 60, WHO)
            case "vote" | "passkey-vote":
                return self.policy_verifier.verify_vote(text, at, call)
        pytest.fail(f"the tests have no way to verify in the domain {name}")

    def code(self, *arguments, **expected):
        """The code with which `verify` refuses, or None if it accepts."""
        try:
            self.verify(*arguments, **expected)
        except VerificationError as error:
            return error.code
        return None


@contextmanager
def refused(code, saying=""):
    with pytest.raises(VerificationError) as caught:
        yield
    assert caught.value.code == code
    assert saying in caught.value.detail


@contextmanager
def invalid(field, saying=""):
    with pytest.raises(InvalidInputError) as caught:
        yield
    assert caught.value.field == field
    assert saying in caught.value.problem
