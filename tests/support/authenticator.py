"""A software authenticator with its browser, written from the WebAuthn specification.

ann = Authenticator()                             # or "EdDSA", "RS256"
policy = Policy([Approver("ann", passkeys=[ann.passkey])], threshold=1)
vote = ann.vote(at, call)                         # or ann.get(request_options) for the reply
"""

import json
import os
from base64 import urlsafe_b64encode
from hashlib import sha256

import cbor2
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa

from answerseal import Decision
from answerseal.policy import Ballot, Passkey

ALGORITHMS = ("ES256", "EdDSA", "RS256")
PRESENT, VERIFIED, BACKUP_ELIGIBLE, BACKED_UP = 0x01, 0x04, 0x08, 0x10


def b64(data):
    return urlsafe_b64encode(data).decode().rstrip("=")


def der(public_key):
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return public_key.public_bytes(serialization.Encoding.DER, form)


class Authenticator:
    """One passkey, made for one site."""

    def __init__(self, algorithm="ES256", *, rp_id="ok.example", origin=None):
        self.algorithm = algorithm
        self.key = {
            "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
            "EdDSA": ed25519.Ed25519PrivateKey.generate,
            "RS256": lambda: rsa.generate_private_key(65537, 2048),
        }[algorithm]()
        self.passkey = Passkey(
            credential_id=os.urandom(16),
            public_key=der(self.key.public_key()),
            rp_id=rp_id,
            origin=origin or f"https://{rp_id}",
        )

    def sign(self, message):
        """The signature as a browser hands it over: for ES256, in DER and with either `s`."""
        if self.algorithm == "ES256":
            return self.key.sign(message, ec.ECDSA(hashes.SHA256()))
        if self.algorithm == "RS256":
            return self.key.sign(message, padding.PKCS1v15(), hashes.SHA256())
        return self.key.sign(message)

    def get(self, options, *, flags=PRESENT | VERIFIED, **client_data):
        """What `(await navigator.credentials.get(...)).toJSON()` gives for these request options.

        Keywords replace or add members of the client data, such as `origin=`.
        """
        usual = {"type": "webauthn.get", "challenge": options["challenge"]}
        usual |= {"origin": self.passkey.origin, "crossOrigin": False}
        client = json.dumps(usual | client_data, separators=(",", ":")).encode()
        data = sha256(options["rpId"].encode()).digest() + bytes([flags]) + bytes(4)
        credential_id = b64(self.passkey.credential_id)
        return {
            "id": credential_id,
            "rawId": credential_id,
            "type": "public-key",
            "clientExtensionResults": {},
            "response": {
                "authenticatorData": b64(data),
                "clientDataJSON": b64(client),
                "signature": b64(self.sign(data + sha256(client).digest())),
            },
        }

    def attestation_object(self, passkey=None):
        """As from `navigator.credentials.create`, with an extension after the key."""
        passkey = passkey or self.passkey
        key = serialization.load_der_public_key(passkey.public_key)
        if passkey.algorithm == "EdDSA":
            cose = {1: 1, 3: -8, -1: 6, -2: key.public_bytes_raw()}
        elif passkey.algorithm == "ES256":
            point = key.public_numbers()
            cose = {1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)}
        else:
            cose = {1: 3, 3: -257, -1: key.public_numbers().n.to_bytes(256), -2: b"\x01\x00\x01"}
        data = sha256(passkey.rp_id.encode()).digest() + b"\xc5" + bytes(20)
        data += len(passkey.credential_id).to_bytes(2) + passkey.credential_id
        data += cbor2.dumps(cose) + cbor2.dumps({"credProtect": 2})
        return cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})

    def vote(self, at, call, decision=None, **options):
        """This passkey's vote, by default an approval. `ttl=` and `clock=` go to the ballot."""
        ballot = Ballot(at, call, decision or Decision.approve(), **options)
        return ballot.vote(self.get(ballot.request_options([self.passkey])), [self.passkey])
