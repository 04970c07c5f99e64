"""A grant in plain words, so that every edge here says the same of it.

The parts that are other people's text are kept apart from ours, for each medium to mark and escape.
"""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from answerseal._model import Responder
from answerseal._model.responder import identity
from answerseal._model.scope import Scope

MCP_CONVERSATION = "mcp/"
FURTHER = "with any further arguments"
FIXED = "Only with"
_UNITS = (86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second")


class Phrase(NamedTuple):
    """Our words, then text from the scope if there is any, and then more of our words."""

    lead: str
    text: str | None = None
    tail: str = ""


def lines(scopes: Sequence[Scope]) -> list[Phrase]:
    """Every field of every scope. Scopes that differ only in their words are said together."""
    alike: dict[object, list[Scope]] = {}
    for scope in scopes:
        key = scope.tool, scope.args_json, scope.any, scope.command, scope.folder
        alike.setdefault(key, []).append(scope)
    return [line for group in alike.values() for line in _of_alike(group)]


def _of_alike(scopes: list[Scope]) -> list[Phrase]:
    first = scopes[0]
    said = [Phrase("Tool", first.tool)]
    for scope in (scope for scope in scopes if scope.words):
        said.append(
            Phrase("Command", shlex.join(scope.words), FURTHER if scope.prefix else "exactly")
        )
    if first.args_json != "{}":
        said.append(Phrase(FIXED, first.args_json))
    if first.any:
        said.append(Phrase("With any", ", ".join(first.any)))
    if first.folder is not None:
        said.append(Phrase("In the folder", first.folder))
    is_mcp = first.conversation_id.startswith(MCP_CONVERSATION)
    whom = "this caller on this MCP server, in any chat" if is_mcp else "one conversation"
    said.append(Phrase("For", None, whom))
    if first.words:
        said.append(Phrase("Note", None, "A command runs whatever its files hold by then."))
    return said


def brief(scope: Scope) -> str:
    if scope.words:
        return f"`{shlex.join(scope.words)}`" + (f" {FURTHER}" if scope.prefix else "")
    free = f", with any {', '.join(scope.any)}" if scope.any else ""
    return f"{scope.tool} {scope.args_json}{free}"


def lifetime(seconds: int) -> str:
    """It is exact, in the largest unit that divides it."""
    size, unit = next(pair for pair in _UNITS if seconds % pair[0] == 0)
    return f"{seconds // size:,} {unit}{'s' * (seconds != size)}"


def giver(who: Responder | None) -> str:
    if who is None:
        return "someone who was not named"
    account = " ".join(filter(None, identity(who)))
    return f"{who.display_name} ({account})" if who.display_name else account
