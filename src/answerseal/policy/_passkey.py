"""The public half of a person's WebAuthn credential, and the site where it may be used."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Self

from answerseal import _limits
from answerseal._encoding import base64url
from answerseal._encoding.digest import digest
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._model.value import MappedValue, hides_its_fields
from answerseal.policy import _algorithms

_HOST = r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*"
_ORIGIN = re.compile(rf"(https?)://({_HOST})(?::([1-9][0-9]{{0,4}}))?")
_DEFAULT_PORTS = {"http": "80", "https": "443"}


@hides_its_fields
@dataclass(frozen=True, repr=False)
class Passkey(MappedValue):
    """A passkey that may speak for an approver. Raises `InvalidInputError` naming the field.

    `public_key` is a DER SubjectPublicKeyInfo, as the browser's `getPublicKey()` gives it: P-256,
    Ed25519 or RSA. `rp_id` is the relying-party id, such as `ok.example`. `origin` is the one
    origin whose pages may ask for a vote, such as `https://ok.example`.
    """

    credential_id: bytes
    public_key: bytes
    rp_id: str
    origin: str

    if TYPE_CHECKING:

        @property
        def _key(self) -> _algorithms.PublicKey: ...

        @property
        def _rp_id_hash(self) -> bytes: ...

        @property
        def _id(self) -> str: ...

    _name = "passkey"
    _required = ("credential_id", "public_key", "rp_id", "origin")
    _optional = ()

    def __post_init__(self) -> None:
        size = len(fields.instance("credential_id", self.credential_id, bytes))
        if not 1 <= size <= _limits.CREDENTIAL_ID_BYTES:
            problem = f"must have from 1 to {_limits.CREDENTIAL_ID_BYTES:,} bytes"
            raise InvalidInputError("credential_id", problem)
        key = _algorithms.load(fields.instance("public_key", self.public_key, bytes))
        rp_id = fields.text("rp_id", self.rp_id, _limits.TEXT_BYTES)
        origin = fields.text("origin", self.origin, _limits.TEXT_BYTES)
        check_site(rp_id, origin)
        vars(self).update(
            rp_id=rp_id,
            origin=origin,
            _key=key,
            _rp_id_hash=sha256(rp_id.encode()).digest(),
            _id=base64url.encode(digest("passkey", rp_id, origin, bytes(self.public_key))),
        )

    @property
    def id(self) -> str:
        """The 43 characters by which a vote names this passkey."""
        return self._id

    @property
    def algorithm(self) -> str:
        """`"ES256"`, `"EdDSA"` or `"RS256"`, as the key's type fixes it."""
        return self._key.algorithm

    def to_dict(self) -> dict[str, Any]:
        """The passkey as plain JSON data, with its two byte strings in base64url."""
        return super().to_dict() | {
            "credential_id": base64url.encode(self.credential_id),
            "public_key": base64url.encode(self.public_key),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Read `to_dict`'s data. Raises `InvalidInputError` with the cause."""
        data = cls._members(data)
        decoded = {name: _decode(name, data[name]) for name in ("credential_id", "public_key")}
        return cls(**{**data, **decoded})

    def __reduce__(self) -> tuple[Any, ...]:
        # The loaded key cannot be pickled, so a copy loads it again.
        return type(self), (self.credential_id, self.public_key, self.rp_id, self.origin)

    def __repr__(self) -> str:
        return f"<Passkey {self.id} at {self.origin}>"


def check_site(rp_id: str, origin: str) -> None:
    """Refuse a relying-party id and an origin that no browser would report together."""
    if not re.fullmatch(_HOST, rp_id):
        problem = "must be a host name in lower-case ASCII with no scheme or port, like ok.example"
        raise InvalidInputError("rp_id", problem)
    match = _ORIGIN.fullmatch(origin)
    if match is None or match[3] == _DEFAULT_PORTS[match[1]] or int(match[3] or 0) > 65535:
        raise InvalidInputError(
            "origin",
            "must be written as browsers write it, like https://ok.example: in lower-case ASCII, "
            "with no path, no closing slash and no default port",
        )
    if match[1] == "http" and not _is_within(match[2], "localhost"):
        raise InvalidInputError("origin", "must use https, unless its host is localhost")
    if not _is_within(match[2], rp_id):
        raise InvalidInputError("origin", "must have rp_id, or a name under it, as its host")


def _is_within(host: str, domain: str) -> bool:
    return f".{host}".endswith(f".{domain}")


def _decode(field: str, text: object) -> bytes:
    if not isinstance(text, str):
        raise fields.wrong_type(field, "base64url text", text)
    try:
        return base64url.decode(text)
    except ValueError as error:
        raise InvalidInputError(field, f"is not base64url: {error}") from None
