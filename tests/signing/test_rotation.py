import pickle

import pytest

from answerseal import Answer, Decision, InvalidInputError, KeySet, Verifier
from answerseal.signing import Keyring, Signer
from answerseal.signing._key import PrivateKey
from tests.signing.keys import outcome, states

WEEK = 7 * 24 * 3600


@pytest.fixture
def keyring(clock):
    return Keyring.generate(clock=clock)


@pytest.fixture
def verifier(keyring, clock):
    return Verifier(keyring, clock=clock)


@pytest.fixture
def check_all(signer, verifier, at, question, call):
    """Signs one of everything now; gives a function that says how each fares."""
    approval = signer.sign_approval(at, call, Decision.approve())
    checks = {
        "token": (verifier.verify_approval_token, signer.mint_approval_token(at, call), at, call),
        "compact": (signer.verify_compact_token, signer.mint_compact_token(at, call), at, call),
        "gate": (verifier.verify_approval, approval, at, call),
        "audit": (verifier.audit_decision, approval, at, call),
        "answer": (
            verifier.verify_answer,
            signer.sign_answer(at, question, Answer.select(1)),
            at,
            question,
        ),
    }
    return lambda: {name: outcome(*check) for name, check in checks.items()}


def rotate(keyring):
    old = keyring.active_kid
    keyring.stage()
    keyring.activate()
    return old


def test_a_staged_key_is_published_and_signs_only_once_active(keyring, signer, verifier, at, call):
    def signing_kid():
        return verifier.verify_approval_token(signer.mint_approval_token(at, call), at, call).kid

    first, second = keyring.active_kid, keyring.stage()
    assert keyring.public_keys().kids == (first, second)
    assert signing_kid() == first
    assert keyring.activate() == second == signing_kid()
    assert states(keyring) == ["previous", "active"]


def test_everything_in_flight_survives_a_rotation(keyring, check_all):
    rotate(keyring)
    rotate(keyring)
    assert set(check_all().values()) == {"ok"}


def test_a_retired_key_vouches_for_history_and_authorises_nothing(keyring, check_all):
    keyring.retire(rotate(keyring), force=True)
    assert check_all() == {
        "token": "retired_key",
        "compact": "unknown_key",
        "gate": "retired_key",
        "audit": "ok",
        "answer": "ok",
    }


@pytest.mark.parametrize("state", ["active", "previous", "retired"])
def test_a_revoked_key_vouches_for_nothing_at_once(keyring, check_all, state):
    kid = keyring.active_kid if state == "active" else rotate(keyring)
    if state == "retired":
        keyring.retire(kid, force=True)
    keyring.revoke(kid)
    outcomes = check_all()
    assert outcomes.pop("compact") == "unknown_key"
    assert set(outcomes.values()) == {"revoked_key"}


def test_retiring_waits_for_the_longest_lifetime_from_when_the_key_last_signed(keyring, clock):
    clock.now += 10 * WEEK
    old = rotate(keyring)
    clock.now += WEEK + 599
    with pytest.raises(InvalidInputError, match=r"may be live until 2027-04-02T08:10:00Z.*force"):
        keyring.retire(old)
    clock.now += 1
    keyring.retire(old)
    assert keyring.public_keys().retired_kids == (old,)


def test_a_key_that_never_signed_retires_without_force(keyring):
    keyring.retire(keyring.stage())
    assert states(keyring) == ["active", "retired"]


def test_a_rotation_can_be_rolled_back(keyring):
    old = rotate(keyring)
    assert keyring.activate(old) == old
    assert states(keyring) == ["active", "previous"]


def test_revoking_the_active_key_promotes_the_oldest_staged_one(keyring):
    successor, _ = keyring.stage(), keyring.stage()
    keyring.revoke(keyring.active_kid)
    assert keyring.active_kid == successor


def test_revoking_every_live_key_leaves_a_new_one_signing(keyring):
    rotate(keyring)
    keyring.stage()
    keyring.revoke(*keyring.public_keys().kids)
    assert states(keyring) == ["revoked", "revoked", "revoked", "active"]


def test_impossible_changes_are_refused_and_change_nothing(keyring):
    leaked = Keyring.generate()
    retired, revoked = keyring.stage(), keyring.stage(leaked)
    keyring.retire(retired)
    keyring.revoke(revoked)
    before = keyring.list_keys()
    for change, cause in [
        (keyring.activate, "stage a key first"),
        (lambda: keyring.activate(retired), "never sign again"),
        (lambda: keyring.activate(revoked), "never sign again"),
        (lambda: keyring.retire(keyring.active_kid, force=True), "activate another first"),
        (lambda: keyring.retire(revoked), "cannot be undone"),
        (lambda: keyring.retire(retired, force="no"), "true or false"),
        (lambda: keyring.stage(leaked), "already, as revoked"),
        (lambda: keyring.stage(compact_secret=bytes(32)), "only with a backend"),
        (lambda: keyring.revoke(retired, "nonsense"), "no key has that id"),
        (lambda: keyring.revoke([retired]), "not list"),
        (keyring.revoke, "at least one"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            change()
    assert keyring.list_keys() == before


def test_activate_does_not_choose_between_staged_keys(keyring):
    keyring.stage(), keyring.stage()
    with pytest.raises(InvalidInputError, match="name one"):
        keyring.activate()


def test_repeating_a_change_is_harmless(keyring, clock):
    retired, revoked = keyring.stage(), keyring.stage()
    seen = []
    for _ in range(2):
        keyring.retire(retired), keyring.revoke(revoked), keyring.activate(keyring.active_kid)
        seen.append(keyring.list_keys())
        clock.now += 5
    assert seen[0] == seen[1]


def test_a_full_keyring_can_still_replace_its_active_key():
    keyring = Keyring._of(*(PrivateKey.generate() for _ in range(999)))
    with pytest.raises(InvalidInputError, match="1,000 keys at most"):
        keyring.stage()
    keyring.revoke(keyring.active_kid)
    assert len(KeySet.parse(keyring.public_keys().to_json()).kids) == 999


def test_compact_tokens_tell_apart_two_keys_with_one_hint(at, call):
    seen, count = {}, 0
    while (key := PrivateKey(count.to_bytes(32))).hint not in seen:
        seen[key.hint], count = key, count + 1
    both = Signer(Keyring._of(seen[key.hint], key))
    for minter in seen[key.hint], key:
        token = Signer(Keyring._of(minter)).mint_compact_token(at, call)
        assert both.verify_compact_token(token, at, call).kid == minter.kid


def test_a_keyring_neither_shows_nor_pickles_its_secret(keyring):
    key = keyring._signing_key()
    shown = repr((keyring, key, keyring.list_keys())) + keyring.public_keys().to_json()
    assert key.to_jwk()["d"] not in shown
    for holder in keyring, key, Signer(keyring):
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(holder)
