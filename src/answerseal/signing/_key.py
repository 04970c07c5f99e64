"""One signing key: held in this process, or behind a backend."""

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, Self, runtime_checkable

from nacl.bindings import crypto_sign, crypto_sign_seed_keypair

from answerseal._encoding import base64url
from answerseal._errors import AnswersealError, InvalidInputError
from answerseal._format import compact
from answerseal._format.compact import MAC_SIZE
from answerseal._model import fields
from answerseal._verification import ed25519, jwk
from answerseal._verification.key_set import KeysUnavailableError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.hmac import HMAC


@runtime_checkable
class SigningBackend(Protocol):
    """An Ed25519 key that never enters the process. It may be called from many threads.

    A backend that cannot sign long messages also has an integer `max_message_bytes`.
    """

    def public_key(self) -> bytes:
        """The 32 raw bytes of the public key."""
        ...

    def sign(self, message: bytes) -> bytes:
        """The 64-byte signature of `message` itself, not of a hash of it."""
        ...


class SigningKey:
    """What both kinds of key share: their names, and the MAC of compact tokens."""

    def __init__(self, public: bytes, compact_secret: bytes | None) -> None:
        thumbprint = jwk.thumbprint(public)
        self.public = public
        self.kid = base64url.encode(thumbprint)
        self.kid_bytes = self.kid.encode()
        self.hint = thumbprint[: compact.HINT_SIZE]
        self.compact_secret = compact_secret
        self._macs: dict[int, HMAC] = {}

    def sign(self, message: bytes) -> bytes:
        raise NotImplementedError

    def compact_key(self, kind: int) -> bytes:
        # Imported here so that only users of compact tokens pay for loading it.
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        if self.compact_secret is None:
            raise InvalidInputError(
                "compact_secret",
                f"key {self.kid} lives outside the process, so compact tokens need a secret of "
                "their own, and it has none; give the key a 32-byte compact_secret",
            )
        return HKDF(SHA256(), 32, salt=None, info=compact.key_info(kind)).derive(
            self.compact_secret
        )

    def mac(self, kind: int, message: bytes) -> bytes:
        # Copying a keyed state skips the key schedule, and the original is never written to.
        state = (self._macs.get(kind) or self._keyed(kind)).copy()
        state.update(message)
        return state.finalize()[:MAC_SIZE]

    def _keyed(self, kind: int) -> "HMAC":
        # About twice as quick to copy and finish as the standard library's.
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.hmac import HMAC

        return self._macs.setdefault(kind, HMAC(self.compact_key(kind), SHA256()))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.kid}>"

    def __reduce__(self) -> NoReturn:
        # Agent frameworks pickle their state into checkpoints; a key must not ride along.
        raise TypeError("a private key cannot be pickled; save it to a file instead")


class PrivateKey(SigningKey):
    def __init__(self, seed: bytes) -> None:
        self._seed = seed
        public, self._secret = crypto_sign_seed_keypair(seed)
        super().__init__(public, seed)

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(32))

    @classmethod
    def from_jwk(cls, data: object, field: str) -> Self:
        if not isinstance(data, Mapping) or "kty" not in data:
            raise InvalidInputError(field, 'is JSON, but no key: a JWK has a "kty"')
        if not jwk.is_ed25519(data) or data.get("use", "sig") != "sig":
            problem = f"is {jwk.describe(data)}, not an Ed25519 signature key"
            raise InvalidInputError(field, f"{problem}; `answerseal keygen` makes one")
        if "d" not in data:
            raise InvalidInputError(field, "is a public key, where a private key is needed")
        self = cls(jwk.member_bytes(data, "d", field))
        if "x" in data and jwk.member_bytes(data, "x", field) != self.public:
            raise InvalidInputError(field, "has halves that do not match, so it is damaged")
        return self

    @classmethod
    def from_document(cls, document: Mapping[str, Any], field: str) -> Self:
        """From a JWK, or from a JWKS that holds one private Ed25519 key."""
        members = document.get("keys")
        if not isinstance(members, list) or not members:
            return cls.from_jwk(document, field)
        ours = [each for each in members if isinstance(each, Mapping) and jwk.is_ed25519(each)]
        private = [each for each in ours if "d" in each]
        if len(private) > 1:
            problem = f"holds {len(private)} private keys; give one in each file"
            raise InvalidInputError(field, problem)
        return cls.from_jwk((private or ours or members)[0], field)

    def to_jwk(self) -> dict[str, Any]:
        return jwk.write_public(self.public) | {"d": base64url.encode(self._seed)}

    def sign(self, message: bytes) -> bytes:
        return crypto_sign(message, self._secret)[:64]


class ExternalKey(SigningKey):
    """A key behind a backend. `aws_kms` is its ARN, by which a keyring file finds it again."""

    def __init__(
        self,
        public: bytes,
        compact_secret: bytes | None,
        backend: SigningBackend | None,
        aws_kms: str | None,
    ) -> None:
        super().__init__(public, compact_secret)
        self.backend = backend
        self.aws_kms = aws_kms

    @classmethod
    def from_backend(cls, backend: SigningBackend, compact_secret: bytes | None) -> Self:
        from answerseal.signing.aws import KmsBackend

        if not isinstance(backend, SigningBackend):
            raise fields.wrong_type("backend", "an object with public_key and sign", backend)
        if compact_secret is not None and (
            not isinstance(compact_secret, bytes) or len(compact_secret) != 32
        ):
            raise InvalidInputError("compact_secret", "must be 32 random bytes")
        public = _call(backend.public_key)
        if not isinstance(public, bytes) or len(public) != 32:
            raise InvalidInputError("backend", "public_key must give the key's 32 raw bytes")
        arn = backend.arn if isinstance(backend, KmsBackend) else None
        return cls(jwk.checked(public, "backend"), compact_secret, backend, arn)

    def sign(self, message: bytes) -> bytes:
        backend = self.backend
        if backend is None:
            problem = f"key {self.kid} lives in a backend; pass that in Keyring.load's backends"
            raise InvalidInputError("keyring", problem)
        limit = getattr(backend, "max_message_bytes", None)
        if limit is not None and len(message) > limit:
            raise InvalidInputError(
                "record",
                f"is {len(message):,} bytes to sign, and the key's backend takes {limit:,} at "
                "most; shorten the text, the reason or the responder",
            )
        signature = _call(lambda: backend.sign(message))
        # A wrong key or algorithm would otherwise store a decision that nobody can verify.
        if (
            isinstance(signature, bytes)
            and len(signature) == 64
            and ed25519.holds(signature + message, self.public)
        ):
            return signature
        raise KeysUnavailableError(f"the backend's signature does not hold under key {self.kid}")


def _call(operation: Callable[[], object]) -> object:
    try:
        return operation()
    except AnswersealError:
        raise
    except Exception as error:
        cause = type(error).__name__
    # Only the type: a driver's message may hold a PIN, a credential or what was being signed.
    raise KeysUnavailableError(f"the signing backend failed with {cause}")
