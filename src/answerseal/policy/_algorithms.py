"""The three signature algorithms of passkeys. A key's type fixes its algorithm."""

from typing import ClassVar, TypeAlias

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from answerseal._errors import InvalidInputError
from answerseal._verification import ed25519, jwk

_P256_ORDER = 0xFFFFFFFF_00000000_FFFFFFFF_FFFFFFFF_BCE6FAAD_A7179E84_F3B9CAC2_FC632551
_HIGHEST_S = _P256_ORDER // 2
_SHA256 = hashes.SHA256()
_ECDSA, _PKCS1 = ec.ECDSA(_SHA256), padding.PKCS1v15()


class Es256Key:
    """ECDSA on P-256. A signature is `r | s` with the low `s`, so that it has one spelling."""

    algorithm: ClassVar = "ES256"

    def __init__(self, key: ec.EllipticCurvePublicKey) -> None:
        if not isinstance(key.curve, ec.SECP256R1):
            raise _unusable(f"is on the curve {key.curve.name}, where ES256 needs P-256")
        self._key = key

    def holds(self, signature: bytes, message: bytes) -> bool:
        r, s = int.from_bytes(signature[:32]), int.from_bytes(signature[32:])
        if len(signature) != 64 or s > _HIGHEST_S:
            return False
        try:
            self._key.verify(utils.encode_dss_signature(r, s), message, _ECDSA)
        except InvalidSignature:
            return False
        return True

    def from_browser(self, signature: bytes) -> bytes:
        """Browsers give DER, with either `s`. Raises ValueError for anything else."""
        r, s = utils.decode_dss_signature(signature)
        if max(r, s) >= _P256_ORDER:
            raise ValueError("the signature's numbers are out of range")
        return r.to_bytes(32) + min(s, _P256_ORDER - s).to_bytes(32)


class EdDsaKey:
    """Ed25519, by the same strict rules as every other signature of the format."""

    algorithm: ClassVar = "EdDSA"

    def __init__(self, key: Ed25519PublicKey) -> None:
        self._key = jwk.checked(key.public_bytes_raw(), "public_key")

    def holds(self, signature: bytes, message: bytes) -> bool:
        # The first 64 bytes are taken as the signature, so a longer one would shift the rest.
        return len(signature) == 64 and ed25519.holds(signature + message, self._key)

    def from_browser(self, signature: bytes) -> bytes:
        return signature


class Rs256Key:
    """RSA with PKCS #1 v1.5 padding. A signature is exactly as long as the modulus."""

    algorithm: ClassVar = "RS256"

    def __init__(self, key: rsa.RSAPublicKey) -> None:
        if not 2048 <= key.key_size <= 4096:
            raise _unusable(f"is an RSA key of {key.key_size:,} bits, outside 2,048 to 4,096")
        numbers = key.public_numbers()
        if numbers.e != 65537:
            raise _unusable("is an RSA key whose exponent is not 65537")
        if numbers.n % 2 == 0:
            raise _unusable("is an RSA key with an even modulus, so it is damaged")
        self._key = key

    def holds(self, signature: bytes, message: bytes) -> bool:
        try:
            self._key.verify(signature, message, _PKCS1, _SHA256)
        except InvalidSignature:
            return False
        return True

    def from_browser(self, signature: bytes) -> bytes:
        return signature


PublicKey: TypeAlias = Es256Key | EdDsaKey | Rs256Key


def load(der: bytes) -> PublicKey:
    """The key in a DER SubjectPublicKeyInfo. Raises `InvalidInputError` with the cause."""
    try:
        key = serialization.load_der_public_key(der)
    except (ValueError, UnsupportedAlgorithm):
        raise _unusable("is not a valid public key in DER SubjectPublicKeyInfo form") from None
    # With a second spelling, one key could pass for two and so speak for two people.
    form = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    if key.public_bytes(*form) != der:
        raise _unusable("is not the standard SubjectPublicKeyInfo of its key; it may be compressed")
    if isinstance(key, ec.EllipticCurvePublicKey):
        return Es256Key(key)
    if isinstance(key, Ed25519PublicKey):
        return EdDsaKey(key)
    if isinstance(key, rsa.RSAPublicKey):
        return Rs256Key(key)
    raise _unusable("is not a P-256, Ed25519 or RSA key")


def _unusable(problem: str) -> InvalidInputError:
    return InvalidInputError("public_key", problem)
