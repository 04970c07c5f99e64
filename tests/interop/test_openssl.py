"""Artifacts built from docs/format.md with cbor2, and signed by OpenSSL through `cryptography`."""

import json
from base64 import urlsafe_b64encode
from hashlib import sha256

import cbor2
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from answerseal import (
    Decision,
    EdgePublicKey,
    EdgeVerifier,
    KeySet,
    Responder,
    VerificationError,
    Verifier,
)
from answerseal._format.domains import SEALED
from answerseal.grants import GrantVerifier, Scope
from answerseal.policy import Approver, Policy, PolicyVerifier
from tests.support import NOW


def text(data):
    return urlsafe_b64encode(data).decode().rstrip("=")


def digest(name, *fields):
    return sha256(cbor2.dumps([f"answerseal/v1/{name}", *fields])).digest()


KEY = Ed25519PrivateKey.generate()
JWK = {"crv": "Ed25519", "kty": "OKP", "x": text(KEY.public_key().public_bytes_raw())}
KID = text(sha256(json.dumps(JWK, separators=(",", ":")).encode()).digest())

AT = digest("occurrence", "", "c1", "t3", "call_9", 0)
OPTIONS = [["staging", ""], ["production", ""]]
QUESTION = digest("question", "", "", "Deploy where?", OPTIONS, False, False, None)
CALL = digest("tool-call", "refund", sha256(b'{"amount":100}').digest())
SCOPE = digest("grant-scope", "", "c1", "ls", sha256(b"{}").digest(), [], None, [], False, None)
WHO = ["slack", "T01", "U42", "Zoë"]
PAYLOADS = {
    "answer-token": [NOW, NOW + 60, AT, QUESTION],
    "approval-token": [NOW, NOW + 60, AT, CALL],
    "answer": [NOW, AT, QUESTION, "answered", [1], None, WHO],
    "approval": [NOW, NOW + 60, AT, CALL, "approve", CALL, "Fine", WHO, KID.encode()],
    "responder-assertion": [NOW, NOW + 60, AT, CALL, "deny", None, "No", WHO],
    "vote": [NOW, NOW + 60, AT, CALL, "deny", "No", WHO],
    "grant": [NOW, NOW + 60, AT, SCOPE, WHO, KID.encode()],
    "grant-assertion": [NOW, NOW + 60, AT, SCOPE, 3600, WHO],
}
NAMES = [domain.name for domain in SEALED]


def seal(name, key=KEY):
    typ = f"application/vnd.answerseal.{name}.v1+cose"
    protected = cbor2.dumps({1: -8, 4: KID.encode(), 16: typ}, canonical=True)
    payload, aad = cbor2.dumps(PAYLOADS[name]), f"answerseal/v1/{name}".encode()
    signature = key.sign(cbor2.dumps(["Signature1", protected, aad, payload]))
    return text(cbor2.dumps(cbor2.CBORTag(18, [protected, {}, payload, signature])))


@pytest.fixture
def verify(clock, at, question, call):
    server = Verifier(KeySet.from_dict({"keys": [JWK]}), clock=clock)
    edge_key = EdgePublicKey.from_dict({"edge_key": JWK})
    edge = EdgeVerifier(edge_key, clock=clock)
    policy = Policy([Approver("zoe", vouched=[(edge_key, Responder(*WHO))])], threshold=1)
    denial = call, Decision.deny("No"), Responder(*WHO)
    grants = GrantVerifier(KeySet.from_dict({"keys": [JWK]}), clock=clock)
    scope = Scope(conversation_id="c1", tool="ls", args={})
    return {
        "grant": lambda artifact: grants.verify_grant(artifact, scope),
        "grant-assertion": lambda artifact: edge.verify_grant_assertion(
            artifact, at, scope, 3600, Responder(*WHO)
        ),
        "answer-token": lambda artifact: server.verify_answer_token(artifact, at, question),
        "approval-token": lambda artifact: server.verify_approval_token(artifact, at, call),
        "answer": lambda artifact: server.verify_answer(artifact, at, question),
        "approval": lambda artifact: server.verify_approval(artifact, at, call),
        "responder-assertion": lambda artifact: edge.verify_responder_assertion(
            artifact, at, *denial
        ),
        "vote": lambda artifact: PolicyVerifier(policy, clock=clock).verify_vote(
            artifact, at, call
        ),
    }


@pytest.mark.parametrize("name", NAMES)
def test_we_verify_what_openssl_signed(verify, name):
    result = verify[name](seal(name))
    place = result.occurrence_id if name == "grant" else result.occurrence.id
    assert (result.kid, result.issued_at, place) == (KID, NOW, AT.hex())


def test_we_read_the_fields_that_it_signed(verify):
    answer, approval = verify["answer"](seal("answer")), verify["approval"](seal("approval"))
    assert (answer.labels, answer.responder) == (("production",), Responder(*WHO))
    assert (approval.reason, approval.edge_kid, approval.edited) == ("Fine", KID, False)


@pytest.mark.parametrize("name", NAMES)
def test_we_refuse_what_another_key_signed(verify, name):
    with pytest.raises(VerificationError, match="bad_signature"):
        verify[name](seal(name, Ed25519PrivateKey.generate()))
