"""The server's public keys, by what each may vouch for."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, Self, runtime_checkable

from answerseal import _files, _limits
from answerseal._errors import AnswersealError, InvalidInputError
from answerseal._format.payloads import KID
from answerseal._model import fields
from answerseal._verification import jwk, key_file

if TYPE_CHECKING:
    from answerseal._verification.following import Followed


class KeysUnavailableError(AnswersealError):
    """Keys that live elsewhere cannot be reached. The artifact may be good: try again later."""

    code = "keys_unavailable"


class Entry(NamedTuple):
    kid: str
    public: bytes
    standing: Literal["live", "retired", "revoked"]


class KeySet:
    """An immutable set of public keys. Get one from `load`, `parse` or `Keyring.public_keys`."""

    __slots__ = ("_entries", "_file")
    _entries: dict[bytes, Entry]
    _file: "Followed[KeySet] | None"

    def __init__(self) -> None:
        raise InvalidInputError("keys", "use KeySet.load, KeySet.parse or Keyring.public_keys")

    @classmethod
    def _of(
        cls, live: Iterable[bytes], retired: Iterable[bytes] = (), revoked: Iterable[str] = ()
    ) -> Self:
        """From checked points. A key listed twice takes the more restrictive standing."""
        entries = [Entry(jwk.kid_of(key), key, "live") for key in live]
        entries += [Entry(jwk.kid_of(key), key, "retired") for key in retired]
        entries += [Entry(kid, b"", "revoked") for kid in revoked]
        self = cls.__new__(cls)
        self._entries = {entry.kid.encode(): entry for entry in entries}
        self._file = None
        return self

    @classmethod
    def load(cls, path: _files.StrPath) -> Self:
        """Read a file in any form that `parse` takes. A verifier then follows it within 1 s.

        The set itself stays as it was read. While the file is missing or damaged, verifiers use its
        last good keys for 5 minutes, and then raise `KeysUnavailableError` until it is mended.
        """
        from answerseal._verification.following import Followed

        file: Followed[KeySet] = Followed(path, "keys", cls.parse)
        self = cls.__new__(cls)
        self._entries, self._file = file.value._entries, file
        return self

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """Read a JWKS, a JWK, or PEM or OpenSSH public keys. Raises `InvalidInputError`."""
        document = key_file.read_public(text, "keys")
        is_jwk = "kty" in document and "keys" not in document
        return cls.from_dict({"keys": [document]} if is_jwk else document)

    @classmethod
    def from_env(cls) -> Self:
        """Read `ANSWERSEAL_KEYS`, which holds a path or the text itself."""
        if not (value := _files.key_setting("ANSWERSEAL_KEYS")):
            raise InvalidInputError("keys", "ANSWERSEAL_KEYS is not set")
        if is_url(value):
            problem = "ANSWERSEAL_KEYS is a URL; give it to answerseal.remote.RemoteKeySet"
            raise InvalidInputError("keys", problem)
        if _files.is_key_text(value):
            return cls.parse(value)
        return cls.load(os.path.expanduser(value))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Read a JWKS. Keys of other types are passed over; a private or weak key is refused."""
        if isinstance(data, Mapping) and ("keyring" in data or "d" in data):
            raise InvalidInputError("keys", jwk.PRIVATE)
        if isinstance(data, Mapping) and "edge_key" in data:
            raise InvalidInputError("keys", "is an edge's key, which never enters a key set")
        if not isinstance(data, Mapping) or "keys" not in data:
            raise InvalidInputError("keys", 'must be a JWKS: an object with a "keys" list')
        live, retired, revoked = (
            fields.sequence(name, data.get(name, ()), _limits.KEYS)
            for name in ("keys", "retired_keys", "revoked_kids")
        )
        if len(live) + len(retired) + len(revoked) > _limits.KEYS:
            raise InvalidInputError("keys", f"has more than {_limits.KEYS:,} keys, the limit")
        for i, kid in enumerate(revoked):
            if not (isinstance(kid, str) and kid.isascii() and KID.fullmatch(kid.encode())):
                raise InvalidInputError(f"revoked_kids[{i}]", "must be a 43-character key id")
        self = cls._of(_points("keys", live), _points("retired_keys", retired), revoked)
        if not self._entries:
            found = f", only {jwk.describe(live[0])}" if live else ""
            raise InvalidInputError("keys", f"holds no Ed25519 signature key{found}")
        return self

    @property
    def kids(self) -> tuple[str, ...]:
        """The ids of the keys that verify live artifacts."""
        return tuple(entry.kid for entry in self._with("live"))

    @property
    def retired_kids(self) -> tuple[str, ...]:
        """The ids of the keys that only vouch for history."""
        return tuple(entry.kid for entry in self._with("retired"))

    @property
    def revoked_kids(self) -> tuple[str, ...]:
        """The ids of the keys that vouch for nothing."""
        return tuple(entry.kid for entry in self._with("revoked"))

    def to_dict(self) -> dict[str, Any]:
        """The set as a JWKS."""
        return {
            "keys": [jwk.write_public(entry.public) for entry in self._with("live")],
            "retired_keys": [jwk.write_public(entry.public) for entry in self._with("retired")],
            "revoked_kids": list(self.revoked_kids),
        }

    def to_json(self) -> str:
        """The set as JWKS text, ready to publish."""
        return json.dumps(self.to_dict(), indent=2)

    def _with(self, standing: str) -> list[Entry]:
        return [entry for entry in self._entries.values() if entry.standing == standing]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KeySet) and self._entries == other._entries

    def __hash__(self) -> int:
        return hash(frozenset(self._entries.values()))

    def __repr__(self) -> str:
        counts = len(self.kids), len(self.retired_kids), len(self.revoked_kids)
        return "<KeySet: {} live, {} retired, {} revoked>".format(*counts)


@runtime_checkable
class KeySource(Protocol):
    """Public keys that change over time, for a `Verifier` to ask on every verification."""

    def keys_for(self, kid: str) -> KeySet:
        """The current set. `kid` is what an unverified artifact claims: a hint to refresh.

        Raises `KeysUnavailableError` when there is no set recent enough to trust.
        """
        ...


def current_keys(keys: KeySet | KeySource) -> KeySet:
    """The keys as they stand now, in a set that follows no file."""
    if not isinstance(keys, KeySet):
        keys = fields.instance("keys.keys_for()", keys.keys_for(""), KeySet)
    return keys if keys._file is None else keys._file.current()


def key_set_of(
    live: Iterable[bytes], retired: Iterable[bytes] = (), revoked: Iterable[str] = ()
) -> KeySet:
    """A set of points that are already checked, and of revoked key ids."""
    return KeySet._of(live, retired, revoked)


def with_revoked(keys: KeySet, kids: Iterable[str]) -> KeySet:
    """`keys`, with `kids` revoked as well."""
    return key_set_of(
        (entry.public for entry in keys._with("live")),
        (entry.public for entry in keys._with("retired")),
        (*keys.revoked_kids, *kids),
    )


def is_url(source: str) -> bool:
    scheme, found, _ = source.partition("://")
    return bool(found) and scheme.isalpha()


def _points(name: str, jwks: Iterable[object]) -> list[bytes]:
    found = (jwk.read_public(member, f"{name}[{i}]") for i, member in enumerate(jwks))
    return [public for public in found if public is not None]
