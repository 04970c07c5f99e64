"""The texts of a checkpoint (C2SP tlog-checkpoint in a signed-note) and of a C2SP tlog-proof.

Each has one spelling. Nothing that this module reads is authenticated yet.
"""

import re
from base64 import b64encode
from binascii import a2b_base64
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import NamedTuple

from answerseal import _limits
from answerseal._errors import VerificationError
from answerseal._format.log import MAX_SIZE

SIGNATURE_LINES = 16
KEY_HASH_SIZE = 4
_PROOF_HEADER = "c2sp.org/tlog-proof@v1"

# No control character, no Unicode white space, no plus sign and no lone surrogate.
_NAME = r"[^\x00-\x20+\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ud800-\udfff]+"
_BASE64 = r"[A-Za-z0-9+/=]+"
_HASH = r"[A-Za-z0-9+/]{43}="
_NUMBER = r"0|[1-9][0-9]{0,15}"

_HEAD = re.compile(rf"({_NAME})\n({_NUMBER})\n({_HASH})\n")
_SIGNATURE = re.compile(rf"\u2014 ({_NAME}) ({_BASE64})")
_PROOF = re.compile(
    rf"{re.escape(_PROOF_HEADER)}\nextra ({_BASE64})\nindex ({_NUMBER})\n((?:{_HASH}\n)*)\n"
)


class Head(NamedTuple):
    """What a checkpoint says: the log of this name had this root when it had `size` entries."""

    origin: str
    size: int
    root: bytes

    def text(self) -> str:
        """The part of a checkpoint that is signed."""
        return f"{self.origin}\n{self.size}\n{encode_base64(self.root)}\n"


class Signature(NamedTuple):
    name: str
    key_hash: bytes
    signature: bytes


class Proof(NamedTuple):
    entry: bytes
    position: int
    hashes: list[bytes]
    checkpoint: str


def key_hash(origin: str, public: bytes) -> bytes:
    return sha256(origin.encode() + b"\n\x01" + public).digest()[:KEY_HASH_SIZE]


def write_checkpoint(head: Head, public: bytes, sign: Callable[[bytes], bytes]) -> str:
    text = head.text()
    signature = key_hash(head.origin, public) + sign(text.encode())
    return f"{text}\n\u2014 {head.origin} {encode_base64(signature)}\n"


def read_head(text: str) -> tuple[Head, str]:
    """The first three lines of a checkpoint, and the text that follows them."""
    match = _HEAD.match(text)
    if match is None:
        raise _malformed("checkpoint does not open with an origin, a size and a root, a line each")
    size = int(match[2])
    if not 0 < size <= MAX_SIZE:
        raise _malformed(f"checkpoint's size is outside 1 to {MAX_SIZE:,}")
    return Head(match[1], size, decode_base64(match[3], "checkpoint's root")), text[match.end() :]


def read_checkpoint(text: str) -> tuple[Head, list[Signature]]:
    _check_length("checkpoint", text)
    head, rest = read_head(text)
    if not (rest.startswith("\n") and rest.endswith("\n")):
        raise _malformed("checkpoint lacks the empty line after its root, or its last line end")
    signatures = [_read_signature(line) for line in rest[1:-1].split("\n")]
    if len(signatures) > SIGNATURE_LINES:
        problem = f"the checkpoint has more than {SIGNATURE_LINES} signatures, the limit"
        raise VerificationError("too_large", problem)
    return head, signatures


def _read_signature(line: str) -> Signature:
    match = _SIGNATURE.fullmatch(line)
    if match is None:
        raise _malformed("checkpoint has a signature line that is not a dash, a name and base64")
    raw = decode_base64(match[2], "checkpoint's signature")
    if len(raw) <= KEY_HASH_SIZE:
        raise _malformed("checkpoint has a signature line without a signature")
    return Signature(match[1], raw[:KEY_HASH_SIZE], raw[KEY_HASH_SIZE:])


def write_proof(entry: bytes, position: int, hashes: Iterable[bytes], checkpoint: str) -> str:
    lines = _PROOF_HEADER, f"extra {encode_base64(entry)}", f"index {position}"
    return "\n".join((*lines, *map(encode_base64, hashes), "", checkpoint))


def read_proof(text: str) -> Proof:
    _check_length("proof", text)
    match = _PROOF.match(text)
    if match is None or int(match[2]) > MAX_SIZE:
        raise _malformed("proof is not a tlog-proof with an entry as its extra data")
    hashes = [decode_base64(line, "proof's hash") for line in match[3].split()]
    entry = decode_base64(match[1], "proof's entry")
    return Proof(entry, int(match[2]), hashes, text[match.end() :])


def encode_base64(data: bytes) -> str:
    return b64encode(data).decode()


def decode_base64(text: str, what: str) -> bytes:
    """The bytes of standard, padded base64 that has no unused bits set."""
    try:
        data = a2b_base64(text)
    except ValueError:
        data = None
    if data is None or encode_base64(data) != text:
        raise _malformed(f"{what} is not padded base64 in its one spelling")
    return data


def _check_length(what: str, text: str) -> None:
    if len(text) > _limits.ARTIFACT_CHARS:
        limit = f"{_limits.ARTIFACT_CHARS:,} characters"
        raise VerificationError("too_large", f"the {what} is longer than {limit}, the limit")


def _malformed(problem: str) -> VerificationError:
    return VerificationError("malformed", f"the {problem}")
