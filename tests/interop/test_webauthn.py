"""Our check of WebAuthn assertions against the W3C's examples and against Yubico's fido2."""

import json

import cbor2
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.serialization import load_der_public_key

from answerseal import InvalidInputError, VerificationError
from answerseal.policy import Passkey, _webauthn
from tests.format.forge import AT, CALL, b64, digest, unb64
from tests.support import public_data
from tests.support.authenticator import ALGORITHMS, Authenticator, der
from tests.vectors.support import cases

# All but the last group pass the signature, the challenge and the type of step 5.
W3C = {
    "accepted": "none-es256-long-credential-id packed-es256 tpm-es256",
    "wrong_origin": "none-es256-crossOrigin none-es256-topOrigin",
    "user_not_verified": "none-es256 packed-self-es256 packed-rs256 packed-eddsa "
    "android-key-es256 apple-es256 fido-u2f-es256",
    "unusable key": "packed-es384 packed-es512 packed-ed448",
}


def registered_key(vector):
    """The COSE key in a registration's authenticator data, as SubjectPublicKeyInfo."""
    data = cbor2.loads(bytes.fromhex(vector["registration"]["attestationObject"]))["authData"]
    key = cbor2.loads(data[55 + int.from_bytes(data[53:55]) :])
    if key[1] == 3:
        numbers = rsa.RSAPublicNumbers(int.from_bytes(key[-2]), int.from_bytes(key[-1]))
        return der(numbers.public_key())
    if key[1] == 1:
        kind = {6: ed25519.Ed25519PublicKey, 7: ed448.Ed448PublicKey}[key[-1]]
        return der(kind.from_public_bytes(key[-2]))
    curve = {1: ec.SECP256R1, 2: ec.SECP384R1, 3: ec.SECP521R1}[key[-1]]()
    return der(ec.EllipticCurvePublicKey.from_encoded_point(curve, b"\4" + key[-2] + key[-3]))


def w3c_outcomes(spoiled=None):
    """The examples' ids by outcome, with the last byte of the member `spoiled` changed."""
    document = json.loads(public_data("webauthn/l3-vectors.json").read_bytes())
    outcomes = {}
    for vector in document["vectors"]:
        given = {name: bytes.fromhex(text) for name, text in vector["authentication"].items()}
        if spoiled:
            given[spoiled] = given[spoiled][:-1] + bytes([given[spoiled][-1] ^ 1])
        credential_id = bytes.fromhex(vector["registration"]["credential_id"])
        reply = {"id": b64(credential_id), "response": {name: b64(given[name]) for name in given}}
        try:
            site = document["rp_id"], document["origin"]
            passkey = Passkey(credential_id, registered_key(vector), *site)
            _webauthn.check_reply(reply, given["challenge"], [passkey])
            outcome = "accepted"
        except InvalidInputError:
            outcome = "unusable key"
        except VerificationError as error:
            outcome = error.code
        outcomes.setdefault(outcome, set()).add(vector["id"])
    return outcomes


def test_each_w3c_assertion_is_accepted_or_refused_for_the_right_reason():
    assert w3c_outcomes() == {outcome: set(ids.split()) for outcome, ids in W3C.items()}


@pytest.mark.parametrize(
    "member", ["challenge", "authenticatorData", "clientDataJSON", "signature"]
)
def test_no_w3c_assertion_passes_the_signature_step_with_a_bit_changed(member):
    assert w3c_outcomes(member).keys() == {"bad_signature", "unusable key"}


def fido2_verifies(vote, passkey):
    """Raises unless fido2's relying party takes the vote as an assertion for its challenge."""
    cose, server, webauthn = (
        pytest.importorskip(f"fido2.{name}") for name in ("cose", "server", "webauthn")
    )
    _, _, payload, data, client, signature = cbor2.loads(unb64(vote))
    if passkey.algorithm == "ES256":
        signature = encode_dss_signature(*map(int.from_bytes, (signature[:32], signature[32:])))
    kind = getattr(cose, passkey.algorithm)
    key = kind.from_cryptography_key(load_der_public_key(passkey.public_key))
    credential = webauthn.AttestedCredentialData.create(bytes(16), passkey.credential_id, key)
    party = server.Fido2Server(
        {"id": passkey.rp_id, "name": "test"},
        verify_origin=lambda origin: origin == passkey.origin,
        verify_top_origin=server.reject_cross_origin,
    )
    _, state = party.authenticate_begin(
        [credential], user_verification="required", challenge=digest("passkey-vote", payload)
    )
    response = {"authenticatorData": data, "clientDataJSON": client, "signature": signature}
    reply = dict.fromkeys(("id", "rawId"), b64(passkey.credential_id)) | {"type": "public-key"}
    reply["response"] = {name: b64(value) for name, value in response.items()}
    party.authenticate_complete(state, [credential], reply)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_fido2_accepts_the_votes_that_a_ballot_makes(algorithm):
    device, stranger = Authenticator(algorithm), Authenticator(algorithm)
    for _ in range(8):
        fido2_verifies(device.vote(AT, CALL), device.passkey)
    with pytest.raises(ValueError, match="Invalid signature"):
        fido2_verifies(stranger.vote(AT, CALL), device.passkey)


def test_fido2_accepts_each_valid_passkey_vote_of_the_vectors_but_for_a_byte_order_mark():
    listed = [*cases("votes"), *cases("passkeys")]
    accepted = [case for case in listed if "challenge" in case.get("trace", ())]
    assert len(accepted) > 30
    refused = []
    for case in accepted:
        [passkey] = case["input"]["policy"]["approvers"][0]["passkeys"]
        try:
            fido2_verifies(case["input"]["artifact"], Passkey.from_dict(passkey))
        except ValueError:
            refused.append(case["id"])
    # WebAuthn reads client data with "UTF-8 decode", which drops the mark. fido2 keeps it.
    assert refused == ["passkeys/verify_vote/passkey-client-data-byte-order-mark"]
