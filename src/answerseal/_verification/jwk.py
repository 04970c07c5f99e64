"""One Ed25519 public key: its checks, its thumbprint and its JWK."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from nacl.bindings import crypto_core_ed25519_is_valid_point

from answerseal._encoding import base64url
from answerseal._encoding.display import printable
from answerseal._errors import InvalidInputError

PRIVATE = (
    "is a private key; a verifier must hold public keys only, which `answerseal keys publish` gives"
)


def thumbprint(public: bytes) -> bytes:
    """The raw RFC 7638 thumbprint."""
    members = f'{{"crv":"Ed25519","kty":"OKP","x":"{base64url.encode(public)}"}}'
    return sha256(members.encode()).digest()


def kid_of(public: bytes) -> str:
    return base64url.encode(thumbprint(public))


def checked(public: bytes, field: str) -> bytes:
    """Refuse a point that no key generator gives. Under one of small order, anyone can sign."""
    if len(public) != 32 or not crypto_core_ed25519_is_valid_point(public):
        problem = "is not a usable Ed25519 key: it is off the curve or outside the main subgroup"
        raise InvalidInputError(field, problem)
    return public


def is_ed25519(jwk: Mapping[str, Any]) -> bool:
    return jwk.get("kty") == "OKP" and jwk.get("crv") == "Ed25519"


def describe(jwk: Mapping[str, Any]) -> str:
    """A key's type, for an error message."""
    name = jwk.get("crv", jwk.get("kty"))
    if name == "oct":
        return "a symmetric key"
    if name == "Ed25519":
        return 'an Ed25519 key whose "kty" is not "OKP" or whose "use" is not "sig"'
    if isinstance(name, str) and len(name) < 24:
        return f"a key of type {printable(name)}"
    return "a key of no known type"


def member_bytes(jwk: Mapping[str, Any], name: str, field: str) -> bytes:
    """A JWK's 32-byte `x` or `d`."""
    text = jwk.get(name)
    try:
        raw = base64url.decode(text.rstrip("=")) if isinstance(text, str) else b""
    except ValueError:
        raw = b""
    if len(raw) != 32:
        raise InvalidInputError(f"{field}.{name}", "must be 32 bytes in base64url")
    return raw


def read_public(jwk: object, field: str) -> bytes | None:
    """The key in a public JWK, or None if it is of another type or not meant for signatures."""
    if not isinstance(jwk, Mapping):
        raise InvalidInputError(field, "must be a JWK object")
    if "d" in jwk or "k" in jwk:
        raise InvalidInputError(field, PRIVATE)
    if not is_ed25519(jwk):
        if "25519" in (curve := str(jwk.get("crv")).lower()) and "ed" in curve:
            import logging

            # The format passes over unknown types, but this one is surely a slip of the hand.
            message = '%s is passed over: an Ed25519 JWK has exactly "kty": "OKP", "crv": "Ed25519"'
            logging.getLogger("answerseal.keys").warning(message, field)
        return None
    if jwk.get("use", "sig") != "sig":
        return None
    return checked(member_bytes(jwk, "x", field), field)


def write_public(public: bytes) -> dict[str, str]:
    # "EdDSA", because PyJWT drops keys marked with the newer name "Ed25519".
    x = base64url.encode(public)
    return {
        "kty": "OKP",
        "crv": "Ed25519",
        "x": x,
        "kid": kid_of(public),
        "alg": "EdDSA",
        "use": "sig",
    }
