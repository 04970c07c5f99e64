"""A tool call, held as the canonical text of its arguments."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any, TypeAlias

from answerseal import _limits
from answerseal._encoding import cbor, jcs
from answerseal._encoding.digest import label
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._model.value import MappedValue, Value, hides_its_fields

Args: TypeAlias = Mapping[str, Any] | str

# These hashes are only ever copied, which is quicker than starting a new one.
_EMPTY = sha256()
_LABELLED = sha256(cbor.ARRAY_HEADS[3] + cbor.text_string(label("tool-call")))
_HASH_HEAD = cbor.BYTES_HEADS[32]
_MAPPINGS = (dict, Mapping)  # A test for `dict` is several times quicker than one for `Mapping`.


def call_digest(name: str, args_json: str) -> bytes:
    """`digest("tool-call", name, SHA-256(args_json))`. Every verification of a call needs one."""
    arguments, call = _EMPTY.copy(), _LABELLED.copy()
    arguments.update(args_json.encode())
    call.update(cbor.text_string(name) + _HASH_HEAD + arguments.digest())
    return call.digest()


def canonical_args(args: object) -> str:
    if isinstance(args, _MAPPINGS) and not isinstance(args, Value):
        return jcs.canonicalise(args, "args")
    if not isinstance(args, str):
        raise fields.wrong_type("args", "a mapping or JSON text", args)
    if len(args) <= _limits.ARGS_BYTES and not args.strip(" \t\r\n"):
        return "{}"
    text = jcs.canonicalise_text(args, "args")
    if not text.startswith("{"):
        raise InvalidInputError("args", "must be a JSON object")
    return text


@hides_its_fields
@dataclass(frozen=True, init=False)
class ToolCall(MappedValue):
    """A tool's name and arguments, given as a mapping or as JSON text.

    `args_json`, the canonical text, is what is signed: store, send and show that. Raises
    `InvalidInputError` with the path of anything in `args` that is not exact JSON.
    """

    name: str
    args_json: str

    if TYPE_CHECKING:

        @property
        def _digest(self) -> bytes: ...

    _name = "call"
    _required = ("name", "args")
    _optional = ()

    def __init__(self, name: str, args: Args) -> None:
        state = self.__dict__
        state["name"] = name = fields.text("name", name, _limits.TEXT_BYTES, required=True)
        state["args_json"] = args_json = canonical_args(args)
        state["_digest"] = call_digest(name, args_json)

    @property
    def args(self) -> dict[str, Any]:
        """A fresh parse of `args_json`. Changing it does not change the call."""
        args: dict[str, Any] = json.loads(self.args_json)
        return args

    def to_dict(self) -> dict[str, Any]:
        """The call as plain JSON data. `args` is text, so that no JSON library can round it."""
        return {"name": self.name, "args": self.args_json}
