"""The keyring file, version 1, as docs/keys.md gives it."""

import json
from collections.abc import Mapping
from typing import Any

from answerseal import _limits
from answerseal._encoding import base64url
from answerseal._encoding.display import quoted
from answerseal._errors import InvalidInputError
from answerseal._format.payloads import KID
from answerseal._model import fields
from answerseal._verification import jwk
from answerseal.signing import _rotation
from answerseal.signing._key import ExternalKey, PrivateKey, SigningBackend, SigningKey
from answerseal.signing._rotation import Slot, Slots
from answerseal.signing.aws import KmsBackend

VERSION = 1
_LAST_SECOND = 253_402_300_799  # of the year 9999


def write(slots: Slots) -> str:
    return json.dumps({"version": VERSION, "keyring": [_entry(slot) for slot in slots]}, indent=2)


def _entry(slot: Slot) -> dict[str, Any]:
    entry: dict[str, Any] = {"kid": slot.kid, "state": slot.state, "since": slot.since}
    key = slot.key
    if slot.state != "revoked":
        entry["jwk"] = {"kty": "OKP", "crv": "Ed25519", "x": base64url.encode(slot.public)}
    if isinstance(key, PrivateKey):
        entry["jwk"]["d"] = key.to_jwk()["d"]
    elif isinstance(key, ExternalKey):
        entry["backend"] = "aws-kms" if key.aws_kms else "custom"
        if key.aws_kms:
            entry["arn"] = key.aws_kms
        if key.compact_secret:
            entry["compact_secret"] = base64url.encode(key.compact_secret)
    return entry


def is_keyring(document: Mapping[str, Any]) -> bool:
    return "keyring" in document or ("version" in document and not {"kty", "keys"} & {*document})


def read(document: Mapping[str, Any], backends: Mapping[bytes, SigningBackend]) -> Slots:
    """A keyring's slots, or one active slot for a lone key. `backends` are by public key."""
    if "edge_key" in document:
        raise InvalidInputError("keyring", "is an edge's key, which cannot sign for the server")
    if not is_keyring(document):
        return (_rotation.live(PrivateKey.from_document(document, "keyring"), "active", 0),)
    version = fields.integer("keyring.version", document.get("version"), 1, 2**31)
    if version != VERSION:
        problem = f"has version {version}, and this release reads {VERSION}; upgrade answerseal"
        raise InvalidInputError("keyring", problem)
    _only(document, {"version", "keyring"}, "keyring")
    entries = fields.sequence("keyring", document.get("keyring"), _limits.KEYS)
    slots = tuple(_slot(entry, f"keyring[{i}]", backends) for i, entry in enumerate(entries))
    if len({slot.kid for slot in slots}) != len(slots):
        raise InvalidInputError("keyring", "lists a key twice")
    if (active := sum(slot.state == "active" for slot in slots)) != 1:
        raise InvalidInputError("keyring", f"has {active} active keys, and must have one")
    return slots


def _slot(entry: object, field: str, backends: Mapping[bytes, SigningBackend]) -> Slot:
    if not isinstance(entry, dict):
        raise fields.wrong_type(field, "an object", entry)
    kid = entry.get("kid")
    if not (isinstance(kid, str) and kid.isascii() and KID.fullmatch(kid.encode())):
        raise InvalidInputError(f"{field}.kid", "must be a 43-character key id")
    state = fields.one_of(f"{field}.state", entry.get("state"), _rotation.STATES)
    since = fields.integer(f"{field}.since", entry.get("since"), 0, _LAST_SECOND)
    _only(entry, {"kid", "state", "since", "jwk", "backend", "arn", "compact_secret"}, field)
    if state == "revoked":
        return Slot(kid, state, since)
    key = _key(entry, field, backends) if state in _rotation.LIVE else None
    public = key.public if key else _public(entry, field)
    if jwk.kid_of(public) != kid:
        raise InvalidInputError(field, "has a kid that is not its key's, so it is damaged")
    return Slot(kid, state, since, public, key)


def _key(entry: dict[str, Any], field: str, backends: Mapping[bytes, SigningBackend]) -> SigningKey:
    if "backend" not in entry:
        _only(entry, {"kid", "state", "since", "jwk"}, field)
        return PrivateKey.from_jwk(_jwk(entry, field), f"{field}.jwk")
    public, arn, secret = _public(entry, field), None, None
    backend = backends.get(public)
    if fields.one_of(f"{field}.backend", entry["backend"], ("aws-kms", "custom")) == "aws-kms":
        arn = fields.text(f"{field}.arn", entry.get("arn"), 2048, required=True)
        backend = KmsBackend(arn) if backend is None else backend
    if "compact_secret" in entry:
        secret = jwk.member_bytes(entry, "compact_secret", field)
    return ExternalKey(public, secret, backend, arn)


def _jwk(entry: dict[str, Any], field: str) -> dict[str, Any]:
    member = entry.get("jwk")
    if not isinstance(member, dict) or not jwk.is_ed25519(member):
        raise InvalidInputError(f"{field}.jwk", 'must have "kty": "OKP" and "crv": "Ed25519"')
    return member


def _public(entry: dict[str, Any], field: str) -> bytes:
    return jwk.checked(jwk.member_bytes(_jwk(entry, field), "x", f"{field}.jwk"), f"{field}.jwk")


def _only(members: Mapping[str, Any], known: set[str], field: str) -> None:
    """A member that is not understood would be lost when the file is next written."""
    for name in members:
        if name not in known:
            raise InvalidInputError(field, f"has an unexpected member {quoted(name, 20)}")
