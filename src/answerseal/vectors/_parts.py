"""Keys, values and encodings for the generator, built from docs/format.md.

None of this calls the library's encoders or verifiers: a fault there must not reach the vectors.
"""

import hashlib
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any, NamedTuple, TypeVar

import cbor2
from nacl.signing import SigningKey

from answerseal.vectors._schema import Json

T = TypeVar("T")
Trace = dict[str, bytes]

NOW = 1_800_000_000
KIB = 1024


class Encoded(bytes):
    """Bytes that `cbor` takes as already encoded."""


def raw(start: str, rest: bytes = b"") -> Encoded:
    return Encoded(bytes.fromhex(start) + rest)


def head(major: int, argument: int, longer: int = 0) -> bytes:
    """A CBOR head, `longer` sizes above the shortest."""
    rank = sum(argument >= bound for bound in (24, 1 << 8, 1 << 16, 1 << 32)) + longer
    if not rank:
        return bytes([major << 5 | argument])
    return bytes([major << 5 | 23 + rank]) + argument.to_bytes(1 << rank - 1)


def cbor(item: Any) -> bytes:
    if isinstance(item, Encoded):
        return bytes(item)
    if isinstance(item, list):
        return head(4, len(item)) + b"".join(map(cbor, item))
    return cbor2.dumps(item)


def long_form(item: int | bytes | str | list[Any]) -> Encoded:
    """`item` under a head that is one size longer than it need be."""
    argument = item if isinstance(item, int) else len(item)
    major = cbor(item)[0] >> 5
    return Encoded(head(major, argument, 1) + cbor(item)[len(head(major, argument)) :])


def indefinite(item: bytes | str | list[Any]) -> Encoded:
    inner = b"".join(map(cbor, item)) if isinstance(item, list) else cbor(item)
    return Encoded(bytes([cbor(item)[0] | 31]) + inner + b"\xff")


def base64url(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")


def unused_bit(text: str, bit: int = 0) -> str:
    """Base64url `text` with one low bit of its last character set."""
    alphabet = ascii_uppercase + ascii_lowercase + digits + "-_"
    return text[:-1] + alphabet[alphabet.index(text[-1]) | 1 << bit]


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def flip(data: bytes, position: int) -> bytes:
    changed = bytearray(data)
    changed[position] ^= 1
    return bytes(changed)


def label(name: str) -> str:
    return f"answerseal/v1/{name}"


class Dice:
    """Choices that depend only on a seed and a name, so a new case shifts no other."""

    def __init__(self, seed: str, *name: str | int) -> None:
        self._name = [seed, *name]
        self._throws = 0

    def block(self) -> bytes:
        self._throws += 1
        return sha256(cbor(["answerseal test vectors", *self._name, self._throws]))

    def below(self, bound: int) -> int:
        return int.from_bytes(self.block()) % bound

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.below(len(choices))]


class Key:
    def __init__(self, seed: str, *name: str | int) -> None:
        self.private = Dice(seed, "key", *name).block()
        self._key = SigningKey(self.private)
        self.public = bytes(self._key.verify_key)
        self.jwk = jwk(self.public)
        members = f'{{"crv":"Ed25519","kty":"OKP","x":"{self.jwk["x"]}"}}'.encode()
        self.thumbprint = sha256(members)
        self.kid = base64url(self.thumbprint)
        self.trace = {
            "private_key": self.private,
            "public_key": self.public,
            "thumbprint_preimage": members,
            "thumbprint": self.thumbprint,
        }

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message).signature


def jwk(public: bytes) -> Json:
    return {"kty": "OKP", "crv": "Ed25519", "x": base64url(public)}


def occurrence(**changes: Any) -> Json:
    ids = {"tenant_id": "", "conversation_id": "c1", "turn_id": "t3", "call_id": "call_9"}
    return {**ids, "index": 0, **changes}


def options(*labels: str) -> list[Json]:
    return [{"label": text, "description": ""} for text in labels]


def question(**changes: Any) -> Json:
    texts = {"key": "", "header": "", "prompt": "Where?", "options": options("test", "live")}
    return {**texts, "multiple": False, "allow_text": False, "default": None, **changes}


def responder(**changes: Any) -> Json:
    identity = {"provider": "slack", "scope": "T01", "external_id": "U42"}
    return {**identity, "display_name": "Ada", **changes}


def scope(**changes: Any) -> Json:
    where = {"tenant_id": "", "conversation_id": "c1", "tool": "Bash", "args": "{}"}
    command = {"command": "command", "words": ["git", "add"], "prefix": True}
    return {**where, "any": ["description"], **command, "folder": "/srv/app", **changes}


def vouched(edge_key: Json, who: Json) -> Json:
    identity = {name: who[name] for name in ("provider", "scope", "external_id")}
    return {**identity, "edge_key": edge_key}


def approver(name: Any, **credentials: Any) -> Json:
    return {"name": name, **credentials}


def policy(*approvers: Any, threshold: Any = 1) -> Json:
    return {"threshold": threshold, "approvers": list(approvers)}


class VectorCall(NamedTuple):
    """A tool call. `canonical` is stated, never computed, and is None where `args` already is."""

    args: str = '{"amount":100}'
    canonical: str | None = None
    name: str = "refund"

    def given(self) -> Json:
        return {"name": self.name, "args": self.args}

    def trace(self, prefix: str = "") -> Trace:
        text = (self.canonical or self.args).encode()
        preimage = cbor([label("tool-call"), self.name, sha256(text)])
        return {
            f"{prefix}canonical_args": text,
            f"{prefix}args_hash": sha256(text),
            f"{prefix}call_preimage": preimage,
            f"{prefix}call_digest": sha256(preimage),
        }

    def digest(self) -> bytes:
        return self.trace()["call_digest"]


def occurrence_trace(at: Json) -> Trace:
    ids = [at["tenant_id"], at["conversation_id"], at["turn_id"], at["call_id"], at["index"]]
    preimage = cbor([label("occurrence"), *ids])
    return {"occurrence_preimage": preimage, "occurrence_id": sha256(preimage)}


def question_trace(asked: Json) -> Trace:
    pairs = [[option["label"], option["description"]] for option in asked["options"]]
    texts = [asked["key"], asked["header"], asked["prompt"]]
    flags = [asked["multiple"], asked["allow_text"] or not pairs]
    preimage = cbor([label("question"), *texts, pairs, *flags, asked["default"]])
    return {"question_preimage": preimage, "question_digest": sha256(preimage)}


def scope_trace(given: Json) -> Trace:
    """The scope's `args` must be canonical already."""
    where = [given["tenant_id"], given["conversation_id"], given["tool"]]
    free = sorted(set(given["any"]), key=str.encode)
    rest = [given[name] for name in ("command", "words", "prefix", "folder")]
    preimage = cbor([label("grant-scope"), *where, sha256(given["args"].encode()), free, *rest])
    return {"scope_preimage": preimage, "scope_digest": sha256(preimage)}


def accepted(name: str, operation: str, given: Json, result: Json, trace: Trace) -> Json:
    case = {"id": f"{operation}/{name}", "operation": operation, "input": given}
    shown = {step: data.hex() for step, data in trace.items()}
    return {**case, "expect": {"result": result}, **({"trace": shown} if shown else {})}


def refused(name: str, operation: str, given: Json, code: str) -> Json:
    case = {"id": f"{operation}/{name}", "operation": operation, "input": given}
    return {**case, "expect": {"code": code}}
