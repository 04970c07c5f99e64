"""python-cwt, a stock COSE library that knows nothing of this format, against ours."""

import importlib.util
import json
import os
from base64 import urlsafe_b64decode, urlsafe_b64encode
from itertools import permutations

import cbor2
import pytest

from answerseal import Answer, Decision, Responder, VerificationError
from answerseal._format.domains import SEALED
from answerseal.grants import Scope
from answerseal.signing import EdgeKey, EdgeSigner
from tests.support import NOW

NAMES = [domain.name for domain in SEALED]


@pytest.fixture
def cwt():
    """python-cwt needs cbor2 5, so it is in the oldest-dependencies environment only."""
    required = os.environ.get("ANSWERSEAL_TEST_REQUIRE_CWT") == "1"
    if not required and importlib.util.find_spec("cwt") is None:
        pytest.skip("python-cwt is not installed")
    return importlib.import_module("cwt")


@pytest.fixture
def signed(keyring, signer, clock, at, question, call):
    """For each domain, an artifact's bytes and the published JWK that should verify it."""
    edge_key, who, yes = EdgeKey.generate(), Responder("slack", "T01", "U42"), Decision.approve()
    edge = EdgeSigner(edge_key, clock=clock)
    scope = Scope(conversation_id=at.conversation_id, tool="ls", args={})
    artifacts = {
        "grant": signer.sign_grant(at, scope, ttl=60, responder=who),
        "grant-assertion": edge.sign_grant_assertion(at, scope, 60, who),
        "answer-token": signer.mint_answer_token(at, question),
        "approval-token": signer.mint_approval_token(at, call),
        "answer": signer.sign_answer(at, question, Answer.select(1), responder=who),
        "approval": signer.sign_approval(at, call, yes, responder=who),
        "responder-assertion": edge.sign_responder_assertion(at, call, yes, who),
        "vote": edge.sign_vote(at, call, yes, who),
    }
    keyring.stage()  # so that the kid has a choice to make
    jwks = {
        "server": json.loads(keyring.public_keys().to_json())["keys"][::-1],
        "edge": [json.loads(edge_key.public_key().to_json())["edge_key"]],
    }
    return {
        domain.name: (urlsafe_b64decode(artifacts[domain.name] + "=="), jwks[domain.signed_by])
        for domain in SEALED
    }


def decode(cwt, artifact, jwks, aad):
    keys = [cwt.COSEKey.from_jwk(jwk) for jwk in jwks]
    return cwt.COSE.new().decode(artifact, keys, external_aad=aad)


@pytest.mark.parametrize("name", NAMES)
def test_cwt_verifies_our_artifact_with_our_published_keys(cwt, signed, at, name):
    payload = cbor2.loads(decode(cwt, *signed[name], f"answerseal/v1/{name}".encode()))
    fields = dict(zip(SEALED[NAMES.index(name)].fields, payload, strict=True))
    assert (fields["issued_at"], fields["occurrence_id"].hex()) == (NOW, at.id)


@pytest.mark.parametrize(("name", "other"), list(permutations(NAMES, 2)))
def test_cwt_refuses_it_under_another_domains_aad(cwt, signed, name, other):
    with pytest.raises(cwt.VerifyError):
        decode(cwt, *signed[name], f"answerseal/v1/{other}".encode())


@pytest.mark.parametrize("name", NAMES)
def test_cwt_refuses_it_without_an_aad(cwt, signed, name):
    with pytest.raises(cwt.VerifyError):
        decode(cwt, *signed[name], b"")


def test_we_verify_a_token_that_cwt_sealed(cwt, keyring, verifier, signed, at, question):
    key = cwt.COSEKey.from_jwk(keyring._signing_key().to_jwk())
    payload = cbor2.loads(signed["answer-token"][0]).value[2]
    header = {1: -8, 4: key.kid, 16: "application/vnd.answerseal.answer-token.v1+cose"}

    def verify(aad):
        sealed = cwt.COSE.new().encode_and_sign(payload, key, header, {}, external_aad=aad)
        token = urlsafe_b64encode(sealed).decode().rstrip("=")
        return verifier.verify_answer_token(token, at, question)

    assert verify(b"answerseal/v1/answer-token").kid == keyring.active_kid
    with pytest.raises(VerificationError, match="bad_signature"):
        verify(b"answerseal/v1/approval-token")
