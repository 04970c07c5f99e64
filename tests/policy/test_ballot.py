"""From request options, through a browser's reply, to a vote."""

import json
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import (
    decode_dss_signature,
    encode_dss_signature,
)

from answerseal.policy import Approver, Ballot, Policy
from tests.format.forge import AT, CALL, b64, digest, invalid, refused, unb64
from tests.policy.people import ANN, LAPTOP, P256_ORDER, PHONE, YES, counter, passkey_like
from tests.support import NOW, Clock
from tests.support.authenticator import ALGORITHMS, PRESENT, Authenticator, der

BALLOT = Ballot(AT, CALL, YES, clock=Clock())
OPTIONS = BALLOT.request_options(ANN.passkeys)
REPLY = LAPTOP.get(OPTIONS)


def changed(**members):
    return REPLY | {"response": REPLY["response"] | members}


def test_the_options_ask_for_one_of_the_passkeys_and_for_user_verification():
    ids = [b64(passkey.credential_id) for passkey in ANN.passkeys]
    assert BALLOT.request_options([*ANN.passkeys, LAPTOP.passkey]) == {
        "challenge": b64(digest("passkey-vote", unb64(BALLOT.to_text()))),
        "rpId": "ok.example",
        "allowCredentials": [{"type": "public-key", "id": each} for each in ids],
        "userVerification": "required",
    }


def test_no_two_ballots_have_the_same_challenge():
    again = Ballot(AT, CALL, YES, clock=Clock())
    with refused("bad_signature", "another challenge"):
        again.vote(REPLY, ANN.passkeys)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_gives_a_vote_that_counts(algorithm):
    device = Authenticator(algorithm)
    policy = Policy([Approver("dan", passkeys=[device.passkey])], threshold=1)
    vote = counter(policy).verify_vote(device.vote(AT, CALL, clock=Clock(), ttl=5), AT, CALL)
    assert (vote.approver, vote.kid, vote.expires_at) == ("dan", device.passkey.id, NOW + 5)


def test_the_reply_may_be_data_text_or_bytes_and_the_ballot_may_be_kept_as_text():
    kept = Ballot.parse(BALLOT.to_text())
    replies = REPLY, json.dumps(REPLY), json.dumps(REPLY).encode()
    assert {kept.vote(reply, ANN.passkeys) for reply in replies} == {
        BALLOT.vote(REPLY, ANN.passkeys)
    }


@pytest.mark.parametrize("text", ["", "junk!", BALLOT.to_text()[:-4], None])
def test_other_text_is_no_ballot(text):
    with invalid("ballot"):
        Ballot.parse(text)


def test_either_s_from_the_browser_gives_the_same_vote():
    r, s = decode_dss_signature(unb64(REPLY["response"]["signature"]))
    twin = changed(signature=b64(encode_dss_signature(r, P256_ORDER - s)))
    assert BALLOT.vote(twin, ANN.passkeys) == BALLOT.vote(REPLY, ANN.passkeys)


def test_the_highest_low_s_is_taken():
    # Nobody can choose `s` for a given key, so the key is made to fit the signature.
    data, client = (unb64(REPLY["response"][n]) for n in ("authenticatorData", "clientDataJSON"))
    hashed = int.from_bytes(sha256(data + sha256(client).digest()).digest())
    r, s = ec.derive_private_key(1, ec.SECP256R1()).public_key().public_numbers().x, P256_ORDER // 2
    key = ec.derive_private_key((s - hashed) * pow(r, -1, P256_ORDER) % P256_ORDER, ec.SECP256R1())
    passkey = passkey_like(LAPTOP.passkey, public_key=der(key.public_key()))
    for given in (s, s + 1):
        vote = BALLOT.vote(changed(signature=b64(encode_dss_signature(r, given))), [passkey])
        assert unb64(vote).endswith(s.to_bytes(32))


def test_the_usual_client_data_needs_no_parsing(monkeypatch):
    monkeypatch.delattr("answerseal.policy._webauthn._client_data")
    assert counter().verify_vote(BALLOT.vote(REPLY, ANN.passkeys), AT, CALL).approver == "ann"


def test_every_passkey_of_the_largest_policy_may_be_offered():
    assert len(BALLOT.request_options([LAPTOP.passkey] * 16_000)["allowCredentials"]) == 1


def test_a_passkey_that_copies_anothers_credential_id_does_not_get_in_its_way():
    impostor = passkey_like(PHONE.passkey, credential_id=LAPTOP.passkey.credential_id)
    vote = BALLOT.vote(REPLY, [impostor, LAPTOP.passkey])
    assert counter().verify_vote(vote, AT, CALL).kid == LAPTOP.passkey.id


@pytest.mark.parametrize(
    ("reply", "code", "cause"),
    [
        (Authenticator().get(OPTIONS), "unknown_key", "none of the expected"),
        (LAPTOP.get(OPTIONS, origin="https://evil.example"), "wrong_origin", "https://ok.example"),
        (LAPTOP.get(OPTIONS, crossOrigin=True), "wrong_origin", "frame"),
        (LAPTOP.get(OPTIONS | {"rpId": "example"}), "wrong_origin", "relying party"),
        (LAPTOP.get(OPTIONS, flags=PRESENT), "user_not_verified", "PIN"),
        (LAPTOP.get(OPTIONS, type="webauthn.create"), "bad_signature", "assertion"),
        (changed(signature=b64(b"junk")), "bad_signature", "DER"),
        (changed(signature=b64(encode_dss_signature(2**256, 1))), "bad_signature", "DER"),
        (changed(signature=b64(encode_dss_signature(1, P256_ORDER))), "bad_signature", "DER"),
        (changed(signature=b64(encode_dss_signature(1, 1))), "bad_signature", "does not hold"),
        (changed(authenticatorData=b64(bytes(36))), "malformed", "cut short"),
        (changed(clientDataJSON=None), "malformed", '"clientDataJSON"'),
        (changed(signature="a+b="), "malformed", '"signature" is not base64url'),
        (changed(signature="A" * 262_145), "too_large", "262,144"),
        (REPLY | {"id": 7}, "malformed", '"id"'),
        (REPLY["response"], "malformed", '"response"'),
        (REPLY | {"response": []}, "malformed", '"response"'),
        ("[]", "malformed", '"response"'),
        (None, "malformed", '"response"'),
        ("{", "malformed", "reply: is not JSON"),
        (" " * 262_144, "malformed", "not JSON"),
        (" " * 262_145, "too_large", "262,144"),
    ],
    ids=range(22),
)
def test_a_bad_reply_gives_its_code_and_no_vote(reply, code, cause):
    with refused(code, cause):
        BALLOT.vote(reply, ANN.passkeys)


def test_a_reply_that_would_make_a_vote_too_long_to_verify_is_refused():
    with refused("too_large"):
        BALLOT.vote(LAPTOP.get(OPTIONS, extra="x" * 196_400), ANN.passkeys)


def test_the_passkeys_offered_must_be_of_one_relying_party():
    for passkeys in ([], [LAPTOP.passkey, Authenticator(rp_id="other.example").passkey]):
        with invalid("passkeys", "same rp_id"):
            BALLOT.request_options(passkeys)
    for passkeys in (LAPTOP.passkey, [ANN], None, iter([LAPTOP.passkey])):
        with invalid("passkeys"):
            BALLOT.request_options(passkeys)
        with invalid("passkeys"):
            BALLOT.vote(REPLY, passkeys)


@pytest.mark.parametrize("field", ["occurrence", "call", "decision", "clock"])
def test_a_ballots_bad_argument_is_named(field):
    with invalid(field):
        Ballot(**{"occurrence": AT, "call": CALL, "decision": YES} | {field: "wrong"})
