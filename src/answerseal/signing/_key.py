"""One private key held in this process."""

import hmac
import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NoReturn, Self

from nacl.bindings import crypto_sign, crypto_sign_seed_keypair

from answerseal._encoding import base64url
from answerseal._errors import InvalidInputError
from answerseal._format import compact
from answerseal._verification import jwk


class PrivateKey:
    def __init__(self, seed: bytes) -> None:
        self._seed = seed
        self.public, self._secret = crypto_sign_seed_keypair(seed)
        self.kid = jwk.kid_of(self.public)
        self.kid_bytes = self.kid.encode()
        self.hint = jwk.thumbprint(self.public)[: compact.HINT_SIZE]

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(32))

    @classmethod
    def from_jwk(cls, data: object, field: str) -> Self:
        if not isinstance(data, Mapping) or not jwk.is_ed25519(data):
            raise InvalidInputError(field, "is not an Ed25519 JWK")
        if "d" not in data:
            raise InvalidInputError(field, "is a public key, where a private key is needed")
        self = cls(jwk.member_bytes(data, "d", field))
        if "x" in data and jwk.member_bytes(data, "x", field) != self.public:
            raise InvalidInputError(field, "has halves that do not match, so it is damaged")
        return self

    def to_jwk(self) -> dict[str, Any]:
        return jwk.write_public(self.public) | {"d": base64url.encode(self._seed)}

    def sign(self, message: bytes) -> bytes:
        return crypto_sign(message, self._secret)[:64]

    def compact_key(self, kind: int) -> bytes:
        # Imported here so that only users of compact tokens pay for loading it.
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        return HKDF(SHA256(), 32, salt=None, info=compact.key_info(kind)).derive(self._seed)

    @cached_property
    def _macs(self) -> dict[int, hmac.HMAC]:
        return {kind: hmac.new(self.compact_key(kind), None, "sha256") for kind in compact.KINDS}

    def mac(self, kind: int, message: bytes) -> bytes:
        state = self._macs[kind].copy()
        state.update(message)
        return state.digest()[: compact.MAC_SIZE]

    def __repr__(self) -> str:
        return f"<PrivateKey {self.kid}>"

    def __reduce__(self) -> NoReturn:
        # Agent frameworks pickle their state into checkpoints; a key must not ride along.
        raise TypeError("a private key cannot be pickled; save it to a file instead")
