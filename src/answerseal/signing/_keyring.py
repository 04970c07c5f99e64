"""The server's private keys, in memory or following a file."""

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any, Literal, NoReturn, Self

from answerseal import _files, _limits
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._verification import key_file
from answerseal._verification.key_set import KeySet, KeysUnavailableError
from answerseal.signing import _keyring_format, _rotation, _storage
from answerseal.signing._key import ExternalKey, PrivateKey, SigningBackend, SigningKey
from answerseal.signing._rotation import Slot, Slots, State

RECHECK_SECONDS = 1.0
# How long the last good keys outlast their file. A file that cannot be read may hide a revocation.
GRACE_SECONDS = 300.0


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


class _View:
    """The keys at one moment, laid out for the hot paths. It is replaced whole, never changed."""

    __slots__ = ("active", "by_hint", "public", "slots")

    def __init__(self, slots: Slots) -> None:
        self.slots = slots
        [self.active] = [slot.key for slot in slots if slot.key and slot.state == "active"]
        live = [slot.key for slot in slots if slot.key]
        self.by_hint: dict[bytes, list[SigningKey]] = {}
        for key in live:
            if key.compact_secret is not None:
                self.by_hint.setdefault(key.hint, []).append(key)
        self.public = KeySet._of(
            (key.public for key in live),
            (slot.public for slot in slots if slot.state == "retired"),
            (slot.kid for slot in slots if slot.state == "revoked"),
        )


class Keyring:
    """The server's private keys, of which one is active and signs. It is thread-safe.

    Get one from `generate`, `load`, `parse`, `from_env` or `from_backend`. One from `load` follows
    its file and writes each change to it; any other changes in memory, until you `save` it.
    `clock` gives the Unix seconds that date each change. Bad input raises `InvalidInputError`.
    """

    _view: _View
    _clock: fields.Clock
    _lock: threading.Lock
    _due: float  # when the file is next read, by the monotonic clock
    _path: str | None
    _content: bytes
    _confirmed: float  # when the file last matched the view
    _password: str | bytes | None
    _backends: dict[bytes, SigningBackend]
    _problem: str | None

    def __init__(self) -> None:
        raise InvalidInputError("keyring", "use Keyring.generate, Keyring.load or Keyring.parse")

    @classmethod
    def _new(cls, slots: Slots, clock: fields.Clock) -> Self:
        self = cls.__new__(cls)
        self._view, self._clock, self._lock = _View(slots), fields.clock(clock), threading.Lock()
        self._due, self._path, self._problem, self._backends = math.inf, None, None, {}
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
        given = fields.sequence("backends", backends, _limits.KEYS)
        by_key = {ExternalKey.from_backend(backend, None).public: backend for backend in given}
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
        started = monotonic()
        content = _files.read_bytes(path, "keyring")
        self = cls.parse(content, password=password, backends=backends, clock=clock)
        if os.path.isfile(path):  # a pipe can be read only once
            # Links stay unresolved, because Kubernetes updates a secret by moving one.
            name = os.fsdecode(path)
            self._path = name if os.path.isabs(name) else os.path.join(os.getcwd(), name)
            self._content, self._password = content, password
            self._confirmed, self._due = started, started + RECHECK_SECONDS
        return self

    @classmethod
    def from_env(cls) -> Self:
        """Read `ANSWERSEAL_KEYRING`, a path or the text itself, and its `..._PASSWORD` if set."""
        if not (value := _files.setting("ANSWERSEAL_KEYRING")):
            raise InvalidInputError("keyring", "ANSWERSEAL_KEYRING is not set")
        if _files.is_key_text(value):
            return cls.parse(value, password=password_from_env())
        return cls.load(os.path.expanduser(value), password=password_from_env())

    def save(self, path: _files.StrPath, *, overwrite: bool = False) -> None:
        """Write a copy atomically, with mode 0600, and never over a file unless asked."""
        if fields.flag("overwrite", overwrite) and self._follows(path):
            with _storage.locked(path):  # or another command's newest key could be written over
                self._follow(at_once=True)
                _storage.rewrite_secret(path, _keyring_format.write(self._view.slots))
        else:
            text = _keyring_format.write(self._current().slots)
            _storage.write_secret(path, text, overwrite=overwrite)

    @property
    def active_kid(self) -> str:
        """The id of the key that signs."""
        return self._signing_key().kid

    def list_keys(self) -> tuple[KeyInfo, ...]:
        """Every key and its state, oldest first."""
        slots = self._current().slots
        return tuple(KeyInfo(slot.kid, slot.state, slot.since, _held_in(slot)) for slot in slots)

    def public_keys(self) -> KeySet:
        """The public keys as they stand now. `to_json` on them gives the JWKS to publish."""
        return self._current().public

    def keys_for(self, kid: str) -> KeySet:
        """Makes a keyring a `KeySource`, so that `Verifier(keyring)` follows its rotation."""
        return self._current().public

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

    def _signing_key(self) -> SigningKey:
        if monotonic() >= self._due:
            self._follow()
        return self._view.active

    def _compact_keys(self, hint: bytes) -> Sequence[SigningKey]:
        """The live keys whose thumbprints start with `hint`, if they can make a MAC."""
        if monotonic() >= self._due:
            self._follow()
        return self._view.by_hint.get(hint, ())

    def _current(self) -> _View:
        if monotonic() >= self._due:
            self._follow()
        return self._view

    def _follows(self, path: _files.StrPath) -> bool:
        try:
            return self._path is not None and os.path.samefile(path, self._path)
        except (OSError, TypeError, ValueError):
            return False

    def _follow(self, *, at_once: bool = False) -> None:
        """Read the file again. Comparing its content, unlike its times, misses no change."""
        with self._lock:
            now = monotonic()
            if self._path is None or (now < self._due and not at_once):
                return
            try:
                content = _files.read_bytes(self._path, "keyring")
                if content != self._content:
                    slots = _keyring_format.read(self._document(content), self._backends)
                    self._view, self._content = _View(slots), content
                self._confirmed, self._problem = now, None
            except InvalidInputError as error:
                self._report(str(error))
            if self._problem and now >= self._confirmed + GRACE_SECONDS:
                raise KeysUnavailableError(f"the keyring file is unusable ({self._problem})")
            self._due = min(now + RECHECK_SECONDS, self._confirmed + GRACE_SECONDS)

    def _report(self, problem: str) -> None:
        import logging

        if problem != self._problem:
            message = "the keyring file is unusable, so its keys stop working within %d s (%s)"
            logging.getLogger("answerseal.keys").error(message, GRACE_SECONDS, problem)
        self._problem = problem

    def _document(self, content: bytes) -> dict[str, Any]:
        return key_file.read_private(content, "keyring", self._password)

    def _change(self, change: Callable[[Slots, int], Slots]) -> Slots:
        if self._path is None:
            with self._lock:
                slots = change(self._view.slots, fields.now(self._clock))
                self._view = _View(slots)
            return slots
        # The change is made to what the file holds under the lock, not to what we last saw.
        with _storage.locked(self._path):
            document = self._document(_files.read_bytes(self._path, "keyring"))
            before = _keyring_format.read(document, self._backends)
            if not _keyring_format.is_keyring(document):
                problem = "is a lone key, which is never rewritten; make a keyring of it with"
                raise InvalidInputError("keyring", f"{problem} `answerseal keygen NEW --from FILE`")
            slots = change(before, fields.now(self._clock))
            if slots != before:
                _storage.rewrite_secret(self._path, _keyring_format.write(slots))
        self._follow(at_once=True)
        return slots

    def __repr__(self) -> str:
        return f"<Keyring {self._view.active.kid}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a keyring cannot be pickled; save it to a file instead")


def password_from_env() -> str | None:
    return os.environ.get("ANSWERSEAL_KEYRING_PASSWORD")


def _held_in(slot: Slot) -> Literal["keyring", "aws-kms", "custom"] | None:
    if isinstance(slot.key, ExternalKey):
        return "aws-kms" if slot.key.aws_kms else "custom"
    return None if slot.key is None else "keyring"
