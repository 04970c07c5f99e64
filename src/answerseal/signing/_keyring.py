"""The server's private keys.

A keyring holds several keys, and exactly one of them signs. This module is the public face.
`_rotation` has the rules for a key's state, `_homes` keeps the keys in memory or follows a file,
and `_keyring_format` reads and writes that file.

    keyring = Keyring.load("keyring.json")
    kid = keyring.stage()  # publish keyring.public_keys(), and wait for verifiers to fetch them
    keyring.activate(kid)
"""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NoReturn, Self

from answerseal import _files, _limits
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._verification import key_file
from answerseal._verification.key_set import KeySet
from answerseal.signing import _homes, _keyring_format, _rotation, _storage
from answerseal.signing._key import ExternalKey, PrivateKey, SigningBackend, SigningKey
from answerseal.signing._rotation import Slot, Slots, State
from answerseal.signing._view import View


@dataclass(frozen=True, slots=True)
class KeyInfo:
    """One key of a keyring, without its secret.

    `since` is when it took its state, in Unix seconds, or 0 if that is unknown. `held_in` is None
    once the key is retired or revoked.
    """

    kid: str
    state: State
    since: int
    held_in: Literal["keyring", "aws-kms", "custom"] | None


class Keyring:
    """The server's private keys, of which one is active and signs. It is thread-safe.

    Get one from `generate`, `load`, `parse`, `from_env` or `from_backend`. One from `load` follows
    its file and writes each change to it; any other changes in memory, until you `save` it.
    `clock` gives the Unix seconds that date each change. Bad input raises `InvalidInputError`.
    """

    _home: _homes.InMemory | _homes.InFile
    _clock: fields.Clock
    _backends: dict[bytes, SigningBackend]  # by public key

    def __init__(self) -> None:
        raise InvalidInputError("keyring", "use Keyring.generate, Keyring.load or Keyring.parse")

    @classmethod
    def _new(cls, slots: Slots, clock: fields.Clock) -> Self:
        self = cls.__new__(cls)
        self._home, self._clock, self._backends = _homes.InMemory(slots), fields.clock(clock), {}
        return self

    @classmethod
    def _of(cls, key: SigningKey, *others: SigningKey) -> Self:
        """`key` signs, and `others` are live beside it."""
        rest = (_rotation.live(other, "previous", 0) for other in others)
        return cls._new((_rotation.live(key, "active", 0), *rest), time.time)

    @classmethod
    def _starting_with(cls, key: SigningKey, clock: fields.Clock) -> Self:
        return cls._new((_rotation.live(key, "active", fields.now(fields.clock(clock))),), clock)

    @classmethod
    def generate(cls, *, clock: Callable[[], float] = time.time) -> Self:
        """A keyring with one new key, from the operating system's random source."""
        return cls._starting_with(PrivateKey.generate(), clock)

    @classmethod
    def from_backend(
        cls,
        backend: SigningBackend,
        *,
        compact_secret: bytes | None = None,
        clock: Callable[[], float] = time.time,
    ) -> Self:
        """A keyring whose key lives in `backend`. Compact tokens need 32 secret bytes besides."""
        return cls._starting_with(ExternalKey.from_backend(backend, compact_secret), clock)

    @classmethod
    def parse(
        cls,
        text: str | bytes,
        *,
        password: str | bytes | None = None,
        backends: Sequence[SigningBackend] = (),
        clock: Callable[[], float] = time.time,
    ) -> Self:
        """Read a keyring, or one private key as a JWK, PEM or OpenSSH text.

        `password` opens an encrypted key. `backends` serve the keyring's external keys.
        """
        document = key_file.read_private(text, "keyring", password)
        by_key = _by_public_key(backends)
        self = cls._new(_keyring_format.read(document, by_key), clock)
        self._backends = by_key
        return self

    @classmethod
    def load(
        cls,
        path: _files.StrPath,
        *,
        password: str | bytes | None = None,
        backends: Sequence[SigningBackend] = (),
        clock: Callable[[], float] = time.time,
    ) -> Self:
        """Read a file in any form that `parse` takes, and follow it: a change shows within 1 s.

        While the file is missing or damaged, the last good keys serve until 5 minutes after they
        were last read. From then until it is mended, every use raises `KeysUnavailableError`.
        """
        by_key = _by_public_key(backends)
        home = _homes.InFile(path, password, by_key)
        self = cls._new(home.view.slots, clock)
        self._backends = by_key
        if home.file.is_file:
            self._home = home
        return self

    @classmethod
    def from_env(cls) -> Self:
        """Read `ANSWERSEAL_KEYRING`, a path or the text itself, and its `..._PASSWORD` if set."""
        if not (value := _files.key_setting("ANSWERSEAL_KEYRING")):
            raise InvalidInputError("keyring", "ANSWERSEAL_KEYRING is not set")
        if _files.is_key_text(value):
            return cls.parse(value, password=password_from_env())
        return cls.load(os.path.expanduser(value), password=password_from_env())

    def save(self, path: _files.StrPath, *, overwrite: bool = False) -> None:
        """Write a copy atomically, with mode 0600, and never over a file unless asked."""
        home, overwrite = self._home, fields.flag("overwrite", overwrite)
        if overwrite and isinstance(home, _homes.InFile) and home.is_at(path):
            home.rewrite(path)
        else:
            _storage.write_secret(path, self.to_secret_json(), overwrite=overwrite)

    def to_secret_json(self) -> str:
        """The keyring with its private keys, for a secrets manager. `parse` reads it back."""
        return _keyring_format.write(self._home.current().slots)

    @property
    def active_kid(self) -> str:
        """The id of the key that signs."""
        return self._signing_key().kid

    def list_keys(self) -> tuple[KeyInfo, ...]:
        """Every key and its state, oldest first."""
        slots = self._home.current().slots
        return tuple(KeyInfo(slot.kid, slot.state, slot.since, _held_in(slot)) for slot in slots)

    def public_keys(self) -> KeySet:
        """The public keys as they stand now. `to_json` on them gives the JWKS to publish."""
        return self._home.current().public

    def keys_for(self, kid: str) -> KeySet:
        """Makes a keyring a `KeySource`, so that `Verifier(keyring)` follows its rotation."""
        return self._home.current().public

    def stage(
        self, key: "Keyring | SigningBackend | None" = None, *, compact_secret: bytes | None = None
    ) -> str:
        """Add a key that is published but does not sign yet, and return its id.

        It is a new key, the active key of another keyring, or a backend's with `compact_secret`.
        """
        new: SigningKey
        if key is not None and not isinstance(key, Keyring):
            new = ExternalKey.from_backend(key, compact_secret)
        elif compact_secret is not None:
            raise InvalidInputError("compact_secret", "goes only with a backend")
        else:
            new = PrivateKey.generate() if key is None else key._signing_key()
        if isinstance(new, ExternalKey) and new.backend is not None:
            self._backends[new.public] = new.backend
        self._change(lambda slots, now: _rotation.stage(slots, new, now))
        return new.kid

    def activate(self, kid: str | None = None) -> str:
        """Sign with `kid`, or with the one staged key, and return its id. The old key verifies."""
        slots = self._change(lambda slots, now: _rotation.activate(slots, kid, now))
        return next(slot.kid for slot in slots if slot.state == "active")

    def retire(self, kid: str, *, force: bool = False) -> None:
        """Let a key vouch for history only, and erase its private half.

        While anything that it signed may still be live, this takes `force`.
        """
        fields.flag("force", force)
        self._change(lambda slots, now: _rotation.retire(slots, kid, now, force))

    def revoke(self, *kids: str) -> None:
        """Let these keys vouch for nothing, at once and for good.

        If one is active, the oldest staged key takes over, or else a new one.
        """
        self._change(lambda slots, now: _rotation.revoke(slots, kids, now))

    @property
    def _view(self) -> View:
        """The keys as they were last read, with no look at the file."""
        return self._home.view

    def _signing_key(self) -> SigningKey:
        return self._home.current().active

    def _compact_keys(self, hint: bytes) -> Sequence[SigningKey]:
        """The live keys whose thumbprints start with `hint`, if they can make a MAC."""
        return self._home.current().by_hint.get(hint, ())

    def _change(self, change: Callable[[Slots, int], Slots]) -> Slots:
        return self._home.change(lambda slots: change(slots, fields.now(self._clock)))

    def __repr__(self) -> str:
        return f"<Keyring {self._view.active.kid}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a keyring cannot be pickled; save it to a file instead")


def followed_path(keyring: Keyring) -> str | None:
    """The file to which a change to `keyring` is written, if there is one."""
    return keyring._home.file.path if isinstance(keyring._home, _homes.InFile) else None


def with_active_key_of(keyring: Keyring) -> Keyring:
    """A new keyring in memory, whose one key is dated now."""
    return Keyring._starting_with(keyring._signing_key(), time.time)


def after(keyring: Keyring, published: KeySet) -> Keyring:
    """A new keyring's key, after the keys of a lost one. What those signed stays verifiable."""
    now = int(time.time())
    history = [
        Slot(key.kid, "revoked", now)
        if key.standing == "revoked"
        else Slot(key.kid, "retired", now, key.public)
        for key in published._entries.values()
    ]
    staged = _rotation.stage(tuple(history), keyring._signing_key(), now)
    return Keyring._new(_rotation.activate(staged, None, now), time.time)


def _by_public_key(backends: Sequence[SigningBackend]) -> dict[bytes, SigningBackend]:
    given = fields.sequence("backends", backends, _limits.KEYS)
    return {ExternalKey.from_backend(backend, None).public: backend for backend in given}


def password_from_env() -> str | None:
    return os.environ.get("ANSWERSEAL_KEYRING_PASSWORD")


def _held_in(slot: Slot) -> Literal["keyring", "aws-kms", "custom"] | None:
    if isinstance(slot.key, ExternalKey):
        return "aws-kms" if slot.key.aws_kms else "custom"
    return None if slot.key is None else "keyring"
