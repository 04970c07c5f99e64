"""What one grant covers (section 13 of docs/format.md)."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from answerseal import _limits
from answerseal._encoding.digest import digest
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._model.grant_offer import free_names
from answerseal._model.occurrence import Occurrence
from answerseal._model.tool_call import Args, ToolCall, canonical_args
from answerseal._model.value import MappedValue, hides_its_fields


@hides_its_fields
@dataclass(frozen=True, init=False)
class Scope(MappedValue):
    """The calls that one grant covers: those of one tool, in one conversation and folder.

    `args` holds the arguments that must stay the same, and `any` names those that may differ.
    `command` names an argument that holds a shell line. The scope is then for one command in it,
    which has exactly `words`, or with `prefix` starts with them. Raises `InvalidInputError`.
    """

    tenant_id: str
    conversation_id: str
    tool: str
    args_json: str
    any: tuple[str, ...]
    command: str | None
    words: tuple[str, ...]
    prefix: bool
    folder: str | None

    if TYPE_CHECKING:

        @property
        def _digest(self) -> bytes: ...

    _name = "scope"
    _required = ("conversation_id", "tool", "args")
    _optional = ("any", "command", "words", "prefix", "folder", "tenant_id")

    def __init__(
        self,
        *,
        conversation_id: str,
        tool: str,
        args: Args,
        any: Sequence[str] = (),
        command: str | None = None,
        words: Sequence[str] = (),
        prefix: bool = False,
        folder: str | None = None,
        tenant_id: str = "",
    ) -> None:
        ids, limit = _limits.ID_BYTES, _limits.TEXT_BYTES
        tenant_id = fields.text("tenant_id", tenant_id, ids)
        conversation_id = fields.text("conversation_id", conversation_id, ids, required=True)
        tool = fields.text("tool", tool, limit, required=True)
        args_json = fields.text("args", canonical_args(args), _limits.LONG_TEXT_BYTES)
        free = free_names(any, command)
        if not json.loads(args_json).keys().isdisjoint((*free, command)):
            raise InvalidInputError("args", "holds an argument that `any` or `command` names")
        listed = fields.sequence("words", words, _limits.WORDS)
        words = tuple(fields.text("words", word, limit) for word in listed)
        if (command is None) != (not words):
            raise InvalidInputError("words", "must be given with `command`, and only with it")
        if fields.flag("prefix", prefix) and command is None:
            raise InvalidInputError("prefix", "goes only with `command`")
        if folder is not None:
            folder = fields.text("folder", folder, limit, required=True)
        where = tenant_id, conversation_id, tool, sha256(args_json.encode()).digest()
        vars(self).update(
            tenant_id=tenant_id,
            conversation_id=conversation_id,
            tool=tool,
            args_json=args_json,
            any=free,
            command=command,
            words=words,
            prefix=prefix,
            folder=folder,
            _digest=digest("grant-scope", *where, free, command, words, prefix, folder),
        )

    @property
    def id(self) -> str:
        """The scope's digest, as 64 hex digits."""
        return self._digest.hex()

    @property
    def args(self) -> dict[str, Any]:
        """A fresh parse of the arguments that must stay the same."""
        args: dict[str, Any] = json.loads(self.args_json)
        return args

    def to_dict(self) -> dict[str, Any]:
        """The scope as plain JSON data. `args` is text, so that no JSON library can round it."""
        return {
            "conversation_id": self.conversation_id,
            "tool": self.tool,
            "args": self.args_json,
            "any": list(self.any),
            "command": self.command,
            "words": list(self.words),
            "prefix": self.prefix,
            "folder": self.folder,
            "tenant_id": self.tenant_id,
        }


def scope_at(scope: object, at: Occurrence) -> Scope:
    """`scope`, if it is of the occurrence's tenant and conversation."""
    checked = fields.instance("scope", scope, Scope)
    if (checked.tenant_id, checked.conversation_id) != (at.tenant_id, at.conversation_id):
        raise InvalidInputError("scope", "is of another tenant or conversation than the occurrence")
    return checked


def scopes_of_call(given: object, at: Occurrence, call: ToolCall) -> tuple[Scope, ...]:
    """The scopes, if each is for this call as far as can be told without reading a shell line."""
    scopes = tuple(scope_at(each, at) for each in fields.sequence("scopes", given, _limits.SCOPES))
    if len(set(scopes)) < len(scopes):
        raise InvalidInputError("scopes", "holds a scope twice")
    args = call.args
    for scope in scopes:
        free = (*scope.any, scope.command)
        same = {name: value for name, value in args.items() if name not in free}
        if scope.tool != call.name or canonical_args(same) != scope.args_json:
            raise InvalidInputError("scopes", "holds a scope of another tool, or other arguments")
    return scopes
