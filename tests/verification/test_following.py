"""Verifiers follow the files that their keys and policies came from."""

import pickle

import pytest

from answerseal import (
    Decision,
    KeySet,
    KeysUnavailableError,
    Responder,
    VerificationError,
    Verifier,
)
from answerseal._verification import following
from answerseal._verification.verifier import followed_path
from answerseal.policy import Approver, Policy, PolicyVerifier
from answerseal.remote import RemoteKeySet
from answerseal.signing import EdgeKey, EdgeSigner
from tests.support import Clock

KEYS = {name: EdgeKey.generate() for name in ("ann", "bob", "cy", "dee")}


def policy_of(*names):
    people = [(name, KEYS[name].public_key(), Responder("slack", "", name)) for name in names]
    return Policy([Approver(name, vouched=[(key, who)]) for name, key, who in people], 2)


@pytest.fixture
def elapsed(monkeypatch):
    monkeypatch.setattr(following, "elapsed", clock := Clock(0))
    return clock


@pytest.fixture
def jwks(tmp_path, keyring):
    (tmp_path / "jwks.json").write_text(keyring.public_keys().to_json())
    return tmp_path / "jwks.json"


@pytest.mark.parametrize("sent", [lambda keys: keys, lambda keys: pickle.loads(pickle.dumps(keys))])
def test_a_revoked_keys_approval_stops_counting_within_a_second(
    jwks, elapsed, keyring, signer, clock, at, call, sent
):
    keys, record = sent(KeySet.load(jwks)), signer.sign_approval(at, call, Decision.approve())
    verifier, before = Verifier(keys, clock=clock), keyring.public_keys()
    assert verifier.verify_approval(record, at, call).call == call
    keyring.revoke(keyring.active_kid)
    jwks.write_text(keyring.public_keys().to_json())
    elapsed.now += 1
    with pytest.raises(VerificationError, match="revoked_key"):
        verifier.verify_approval(record, at, call)
    assert keys == before


def test_keys_whose_file_is_gone_serve_five_minutes(jwks, elapsed, signer, clock, at, call):
    verifier = Verifier(KeySet.load(jwks), clock=clock)
    record = signer.sign_approval(at, call, Decision.approve())
    jwks.unlink()
    elapsed.now = 299
    assert verifier.verify_approval(record, at, call).call == call
    elapsed.now = 300
    with pytest.raises(KeysUnavailableError, match="the keys file is unusable"):
        verifier.verify_approval(record, at, call)


def test_a_verifier_knows_the_file_that_it_follows(jwks, keyring):
    assert followed_path(Verifier(KeySet.load(jwks))) == str(jwks)
    assert followed_path(Verifier(keyring.public_keys())) is None
    assert followed_path(Verifier(RemoteKeySet("https://keys.example/jwks.json"))) is None


@pytest.fixture
def quorum(tmp_path, elapsed, at, call):
    """Whether votes pass a verifier that was made before the file came to hold `roster`."""

    def quorum(derive, roster, voters):
        (path := tmp_path / "policy.json").write_text(policy_of("ann", "bob", "cy").to_json())
        verifier = PolicyVerifier(derive(Policy.load(path)))
        path.write_text(policy_of(*roster.split()).to_json())
        elapsed.now += 1
        votes = [
            EdgeSigner(KEYS[n]).sign_vote(at, call, Decision.approve(), Responder("slack", "", n))
            for n in voters.split()
        ]
        return verifier.verify_quorum(votes, at, call).approvers

    return quorum


def test_a_policy_loses_and_gains_people_with_its_file(quorum):
    assert quorum(lambda policy: policy, "ann dee", "ann dee") == ("ann", "dee")
    with pytest.raises(VerificationError, match="1 of the 2"):
        quorum(lambda policy: policy, "ann cy", "ann bob")


def test_a_policy_without_the_asker_loses_people_and_gains_none(quorum):
    assert quorum(lambda policy: policy.without("cy"), "ann bob cy", "ann bob") == ("ann", "bob")
    for voters in ("ann cy", "ann dee"):
        with pytest.raises(VerificationError, match="1 of the 2"):
            quorum(lambda policy: policy.without("cy"), "ann bob cy dee", voters)
    with pytest.raises(KeysUnavailableError, match="too few"):
        quorum(lambda policy: policy.without("cy"), "ann cy dee", "ann bob")
