"""The layout of a passkey vote: a payload, and the WebAuthn assertion whose challenge covers it.

86  label  passkey_id  payload  authenticator_data  client_data_json  signature
"""

from typing import NamedTuple

from answerseal import _limits
from answerseal._encoding import base64url, cbor
from answerseal._encoding.digest import digest, label
from answerseal._errors import VerificationError
from answerseal._format import envelope
from answerseal._format.domains import KID_SIZE, PASSKEY_VOTE
from answerseal._format.reader import Reader

AUTHENTICATOR_DATA_SIZE = 37  # The relying party's hash, the flags and the counter.
_LABEL = label(PASSKEY_VOTE.name)
_ITEMS = 6
# Base64url writes a first byte of 0x86 as "h" and then one of the letters "g" to "v".
_STARTS = tuple("h" + letter for letter in "ghijklmnopqrstuv")


class Assertion(NamedTuple):
    """What an authenticator and its browser give back for a challenge."""

    authenticator_data: bytes
    client_data_json: bytes
    signature: bytes


def is_passkey_vote(text: str) -> bool:
    """Whether an artifact's first byte is that of a passkey vote."""
    return text.startswith(_STARTS)


def challenge(payload: bytes) -> bytes:
    return digest(PASSKEY_VOTE.name, payload)


def seal(passkey_id: bytes, payload: bytes, assertion: Assertion) -> str:
    return base64url.encode(cbor.encode([_LABEL, passkey_id, payload, *assertion]))


def unseal(text: str) -> tuple[bytes, bytes, Assertion]:
    """Steps 1 to 3: the passkey's id, the payload and the assertion. None is authenticated yet."""
    reader = Reader(envelope.decode(text))
    if reader.head(cbor.ARRAY) != _ITEMS:
        raise VerificationError("malformed", f"a passkey vote has {_ITEMS} items")
    claimed = reader.text(_limits.ARTIFACT_CHARS)
    passkey_id, payload = reader.byte_string(), reader.byte_string()
    assertion = Assertion(reader.byte_string(), reader.byte_string(), reader.byte_string())
    reader.end()
    if len(passkey_id) != KID_SIZE:
        raise VerificationError("malformed", f"a passkey's id has {KID_SIZE} bytes")
    if len(assertion.authenticator_data) < AUTHENTICATOR_DATA_SIZE:
        raise VerificationError("malformed", "the authenticator data is cut short")
    if claimed != _LABEL:
        raise VerificationError("wrong_domain", "expected a vote, found another label or version")
    return passkey_id, payload, assertion
