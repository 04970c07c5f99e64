"""Reading a new passkey out of the attestation object that a browser gives (WebAuthn, 6.5).

Every authenticator gives this object, while some password managers lack `getPublicKey()`. Its
attestation statement is not read: the new passkey proves itself by signing a challenge.
"""

import io
from typing import Any

import cbor2
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

from answerseal._errors import VerificationError

ES256, EDDSA, RS256 = ALGORITHMS = -7, -8, -257  # by their COSE numbers
_ID_LENGTH = slice(53, 55)  # after the relying party's hash, the flags, a counter and the AAGUID


def read_credential(attestation_object: bytes) -> tuple[bytes, bytes]:
    """The credential id, and the public key as DER. Raises `VerificationError`."""
    try:
        data = cbor2.loads(attestation_object)["authData"]
        end = _ID_LENGTH.stop + int.from_bytes(data[_ID_LENGTH])
        key = _public_key(cbor2.load(io.BytesIO(data[end:])))  # Extensions may follow the key.
    except (cbor2.CBORError, ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
        problem = "the device gave no ES256, EdDSA or RS256 key that can be read"
        raise VerificationError("malformed", problem) from None
    form = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    return data[_ID_LENGTH.stop : end], key.public_bytes(*form)


def _public_key(cose: Any) -> PublicKeyTypes:
    """The labels are those of RFC 9053 and RFC 8230."""
    if cose[3] == ES256:
        point = b"\x04" + cose[-2] + cose[-3]
        return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
    if cose[3] == EDDSA:
        return ed25519.Ed25519PublicKey.from_public_bytes(cose[-2])
    if cose[3] == RS256:
        return rsa.RSAPublicNumbers(int.from_bytes(cose[-2]), int.from_bytes(cose[-1])).public_key()
    raise ValueError("the algorithm was not asked for")
