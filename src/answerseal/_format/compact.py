"""The layout of compact tokens: 35 bytes as 56 characters of lower-case base32hex.

kind (1) | key hint (2) | expires_at (4) | start of occurrence_id (12) | MAC (16)
"""

import struct
from base64 import b32hexencode

from answerseal._encoding.digest import label
from answerseal._errors import VerificationError

ANSWER, APPROVAL = 1, 2
KINDS = {ANSWER: "compact-answer-token", APPROVAL: "compact-approval-token"}

CHARS = 56
HEAD_SIZE, HINT_SIZE, LOCATOR_SIZE, MAC_SIZE = 19, 2, 12, 16
HINT, EXPIRES_AT, LOCATOR = slice(1, 3), slice(3, 7), slice(7, HEAD_SIZE)
MAX_EXPIRY = 2**32 - 1
_SIZE = HEAD_SIZE + MAC_SIZE

_DIGITS = b"0123456789abcdefghijklmnopqrstuv"
# The kind, key hint, expiry, locator and MAC of a token's 35 bytes.
split = struct.Struct(f">B{HINT_SIZE}sI{LOCATOR_SIZE}s{MAC_SIZE}s").unpack


def key_info(kind: int) -> bytes:
    """HKDF's `info` for the MAC key of one kind."""
    return label(KINDS[kind]).encode()


def head(kind: int, hint: bytes, expires_at: int, occurrence_id: bytes) -> bytes:
    return kind.to_bytes() + hint + expires_at.to_bytes(4) + occurrence_id[:LOCATOR_SIZE]


def encode(raw: bytes) -> str:
    return b32hexencode(raw).decode().lower()


def decode(text: str) -> bytes:
    """The token's 35 bytes. Nothing is authenticated yet."""
    # Deleting the digits must leave nothing. A pattern would take twice as long.
    if len(text) != CHARS or not text.isascii() or text.encode().translate(None, _DIGITS):
        problem = f"a compact token is {CHARS} characters of 0-9 and a-v, with no white space"
        raise VerificationError("malformed", problem)
    # Base32hex has the digits of base 32, and 56 of them fill 35 bytes exactly.
    return int(text, 32).to_bytes(_SIZE)
