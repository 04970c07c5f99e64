"""The layout of a passkey vote: a payload, and the WebAuthn assertion whose challenge covers it.

86  label  passkey_id  payload  authenticator_data  client_data_json  signature
"""

from hashlib import sha256
from typing import NamedTuple

from answerseal._encoding import base64url, cbor
from answerseal._encoding.digest import label
from answerseal._errors import VerificationError
from answerseal._format import envelope
from answerseal._format.domains import KID_SIZE, PASSKEY_VOTE
from answerseal._format.reader import read_byte_strings, read_texts

AUTHENTICATOR_DATA_SIZE = 37  # The relying party's hash, the flags and the counter.
_LABEL = label(PASSKEY_VOTE.name)
_LABELLED = cbor.ARRAY_HEADS[2] + cbor.text_string(_LABEL)
_OPENING = cbor.ARRAY_HEADS[6] + cbor.text_string(_LABEL)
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
    """`digest("passkey-vote", payload)`."""
    return sha256(_LABELLED + cbor.byte_string(payload)).digest()


def seal(passkey_id: bytes, payload: bytes, assertion: Assertion) -> str:
    return base64url.encode(cbor.encode([_LABEL, passkey_id, payload, *assertion]))


def unseal(text: str) -> tuple[bytes, bytes, Assertion]:
    """Steps 1 to 3: the passkey's id, the payload and the assertion. None is authenticated yet.

    The text must be one of which `is_passkey_vote` is true.
    """
    raw = envelope.decode(text)
    ours = raw.startswith(_OPENING)
    start = len(_OPENING) if ours else read_texts(raw, 1, 1, len(raw))[1]
    [passkey_id, payload, data, client_data_json, signature], end = read_byte_strings(raw, start, 5)
    if end != len(raw):
        raise VerificationError("malformed", "bytes follow the passkey's signature")
    if len(passkey_id) != KID_SIZE:
        raise VerificationError("malformed", f"a passkey's id has {KID_SIZE} bytes")
    if len(data) < AUTHENTICATOR_DATA_SIZE:
        raise VerificationError("malformed", "the authenticator data is cut short")
    if not ours:
        raise VerificationError("wrong_domain", "expected a vote, found another label or version")
    return passkey_id, payload, Assertion(data, client_data_json, signature)
