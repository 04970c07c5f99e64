"""The server's private keys."""

import json
from collections.abc import Sequence
from typing import Self

from answerseal import _files
from answerseal._encoding.jcs import parse_document
from answerseal._errors import InvalidInputError
from answerseal._verification.key_set import KeySet
from answerseal.signing._key import PrivateKey
from answerseal.signing._storage import write_secret


class Keyring:
    """The server's private keys. Get one from `generate`, `load` or `parse`."""

    _key: PrivateKey
    _live: tuple[PrivateKey, ...]
    _public: KeySet

    def __init__(self) -> None:
        raise InvalidInputError("keyring", "use Keyring.generate, Keyring.load or Keyring.parse")

    @classmethod
    def _of(cls, key: PrivateKey, *others: PrivateKey) -> Self:
        self = cls.__new__(cls)
        self._key = key
        self._live = (key, *others)
        self._public = KeySet._of(each.public for each in self._live)
        return self

    @classmethod
    def generate(cls) -> Self:
        """A keyring with one new key, from the operating system's random source."""
        return cls._of(PrivateKey.generate())

    @classmethod
    def load(cls, path: _files.StrPath) -> Self:
        """Read a keyring file. Raises `InvalidInputError` with the cause."""
        return cls.parse(_files.read_text(path, "keyring"))

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """Read a keyring's text, or one private JWK. Raises `InvalidInputError` with the cause."""
        document = parse_document(_files.decode_text(text, "keyring"), "keyring")
        return cls._of(PrivateKey.from_jwk(document, "keyring"))

    def save(self, path: _files.StrPath, *, overwrite: bool = False) -> None:
        """Write the keyring atomically, with mode 0600, and never over a file unless asked."""
        write_secret(path, json.dumps(self._key.to_jwk(), indent=2), overwrite=overwrite)

    def public_keys(self) -> KeySet:
        """The public keys as they stand now."""
        return self._public

    def keys_for(self, kid: str) -> KeySet:
        """Makes a keyring a `KeySource`, so that `Verifier(keyring)` follows its rotation."""
        return self.public_keys()

    def _signing_key(self) -> PrivateKey:
        return self._key

    def _compact_keys(self, hint: bytes) -> Sequence[PrivateKey]:
        """The live keys whose thumbprints start with `hint`."""
        return [key for key in self._live if key.hint == hint]

    def __repr__(self) -> str:
        return f"<Keyring {self._key.kid}>"
