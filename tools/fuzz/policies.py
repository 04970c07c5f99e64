"""Policy files, and the DER keys of passkeys. Whatever is read must keep people apart."""

import json
from collections import Counter

from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from answerseal import InvalidInputError, Responder
from answerseal.policy import Approver, Passkey, Policy
from tools.fuzz import common

_KEYS = [
    key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    for key in (
        ec.derive_private_key(7, ec.SECP256R1()).public_key(),
        ed25519.Ed25519PrivateKey.from_private_bytes(common.SEED).public_key(),
        rsa.RSAPublicNumbers(65537, 2**2048 - 1).public_key(),
    )
]


def _passkey(key):
    return Passkey(b"id", key, "ok.example", "https://a.ok.example:8443")


def seeds():
    edge = common.EDGE_KEY.public_key()
    roster = [
        Approver(name, passkeys=[_passkey(key)], vouched=[(edge, Responder("slack", "", name))])
        for name, key in zip(("U42", "U43"), _KEYS, strict=False)
    ]
    named = [each.to_dict() | {"name": f"person {i}"} for i, each in enumerate(roster)]
    yield b"\0" + json.dumps({"threshold": 2, "approvers": named}).encode()
    for key in _KEYS:
        yield b"\1" + key


def run(data):
    if not data:
        return
    try:
        if data[0] & 1:
            _check_key(data[1:])
        else:
            _check_policy(Policy.from_json(data[1:]))
    except InvalidInputError as error:
        message = str(error)
    else:
        return
    assert message.isprintable(), f"a message holds raw input: {message!r}"


def _check_key(der):
    passkey = _passkey(der)
    if passkey.algorithm != "RS256":
        size = 64 if passkey.algorithm == "ES256" else 32
        assert der[:-size] in (key[:-size] for key in _KEYS), "a key has a second spelling"
    for size in (0, 64, 256, 512):
        assert not passkey._key.holds(b"\1" * size, b"message")


def _check_policy(policy):
    assert 1 <= policy.threshold <= len(policy.approvers)
    claims = Counter()
    for approver in policy.approvers:
        keys = {passkey.public_key for passkey in approver.passkeys}
        accounts = {(who.provider, who.scope, who.external_id) for _, who in approver.vouched}
        assert keys or accounts, "an approver can never vote"
        claims.update({approver.name, *keys, *accounts})
    assert set(claims.values()) == {1}, "two approvers share a name or a credential"
    try:
        again = Policy.from_json(policy.to_json())
    except InvalidInputError:
        again = None
    assert again == policy, "a policy does not read back"
