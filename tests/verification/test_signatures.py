"""Step 5 against public Ed25519 and COSE data, and the strict rules of docs/format.md."""

import json
from hashlib import sha512
from types import SimpleNamespace

import cbor2
import pytest
from nacl import bindings as sodium

from answerseal._encoding import cbor
from answerseal._format import envelope
from answerseal._verification import ed25519
from answerseal.signing._key import PrivateKey
from tests.format.forge import KEY, Parties, assemble, b64, forge, parts, to_be_signed
from tests.support import public_data

NAME = "answer-token"
ORDER = 2**252 + 27742317777372353535851937790883648493
IDENTITY = (1).to_bytes(32, "little")
ORDER_TWO = (2**255 - 20).to_bytes(32, "little")


def test_the_ed25519_reference_signatures_are_made_and_checked():
    lines = public_data("ed25519/sign.input").read_text().split()
    assert len(lines) == 128
    for line in lines:
        secret, public, message, signed = map(bytes.fromhex, line.split(":")[:4])
        key = PrivateKey(secret[:32])
        assert (key.public, key.sign(message) + message) == (public, signed)
        assert ed25519.holds(signed, public)
        assert not ed25519.holds(signed + b"\0", public)


@pytest.mark.parametrize("name", ["eddsa-sig-01", "sign-pass-02"])
def test_sealing_signs_the_bytes_that_the_cose_examples_sign(name):
    example = json.loads(public_data(f"cose/{name}.json").read_text())
    protected, _, body, signature = cbor2.loads(bytes.fromhex(example["output"]["cbor"])).value
    given = example["input"]["sign0"]
    # The examples have other headers than ours, so each stands in as a domain of its own.
    domain = SimpleNamespace(
        before_kid=b"\xd2\x84" + cbor.byte_string(protected),
        after_kid=b"",
        encoded_aad=cbor.byte_string(bytes.fromhex(given.get("external", ""))),
    )
    asked = []
    text = envelope.seal(domain, b"", body, lambda data: asked.append(data) or signature)
    assert asked == [bytes.fromhex(example["intermediates"]["ToBeSign_hex"])]
    assert text == assemble(protected, body, signature)
    if given["alg"] == "EdDSA":
        assert PrivateKey(bytes.fromhex(given["key"]["d_hex"])).sign(asked[0]) == signature
        assert ed25519.holds(signature + asked[0], bytes.fromhex(given["key"]["x_hex"]))
        assert Parties().code(NAME, b64(bytes.fromhex(example["output"]["cbor"]))) == "malformed"


def signed_with(nonce, point):
    """A token whose signature has R = `point` and S = `nonce` + k * secret."""
    protected, body, _ = parts(forge(NAME))
    secret = int.from_bytes(sha512(bytes(KEY)).digest()[:32], "little") & (2**254 - 8) | 2**254
    hashed = sha512(point + bytes(KEY.verify_key) + to_be_signed(NAME, protected, body))
    s = (nonce + int.from_bytes(hashed.digest(), "little") * secret) % ORDER
    return assemble(protected, body, point + s.to_bytes(32, "little"))


def test_an_r_of_small_order_or_off_by_one_of_small_order_is_refused():
    point = sodium.crypto_scalarmult_ed25519_base_noclamp((7).to_bytes(32, "little"))
    mixed = sodium.crypto_core_ed25519_add(point, ORDER_TWO)
    assert Parties().code(NAME, signed_with(7, point)) is None
    assert Parties().code(NAME, signed_with(0, IDENTITY)) == "bad_signature"
    assert Parties().code(NAME, signed_with(7, mixed)) == "bad_signature"


def test_an_s_past_the_group_order_is_refused():
    protected, body, signature = parts(forge(NAME))
    s = int.from_bytes(signature[32:], "little") + ORDER
    twin = assemble(protected, body, signature[:32] + s.to_bytes(32, "little"))
    assert Parties().code(NAME, twin) == "bad_signature"


def test_a_public_key_of_small_order_vouches_for_nothing():
    one = (1).to_bytes(32, "little")
    universal = sodium.crypto_scalarmult_ed25519_base_noclamp(one) + one
    assert not ed25519.holds(universal + b"any message", IDENTITY)
