"""A tool call, held as the canonical text of its arguments."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any, TypeAlias

from answerseal import _limits
from answerseal._encoding import jcs
from answerseal._encoding.digest import preimage
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._model.value import Value

Args: TypeAlias = Mapping[str, Any] | str


def canonical_args(args: object) -> str:
    if isinstance(args, Mapping):
        return jcs.canonicalise(args, "args").decode()
    if not isinstance(args, str):
        raise fields.wrong_type("args", "a mapping or JSON text", args)
    if len(args) <= _limits.ARGS_BYTES and not args.strip(" \t\r\n"):
        return "{}"
    text = jcs.canonicalise_text(args, "args").decode()
    if not text.startswith("{"):
        raise InvalidInputError("args", "must be a JSON object")
    return text


@dataclass(frozen=True, init=False)
class ToolCall(Value):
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
        vars(self).update(
            name=fields.text("name", name, _limits.TEXT_BYTES, required=True),
            args_json=canonical_args(args),
        )
        vars(self)["_digest"] = sha256(self._preimage()).digest()

    def _preimage(self) -> bytes:
        return preimage("tool-call", self.name, sha256(self.args_json.encode()).digest())

    @property
    def args(self) -> dict[str, Any]:
        """A fresh parse of `args_json`. Changing it does not change the call."""
        args: dict[str, Any] = json.loads(self.args_json)
        return args

    def to_dict(self) -> dict[str, Any]:
        """The call as plain JSON data. `args` is text, so that no JSON library can round it."""
        return {"name": self.name, "args": self.args_json}
