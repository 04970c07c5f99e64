"""The rules file, which chooses tools for the MCP proxy and for the Claude Code hook.

    exempt = ["db_read"]

    [[approve]]
    tools = ["refund", "db_*"]
    policy = "managers.json"

The hook reads this file before every tool call, so this module stands apart from the gate and
imports next to nothing. `answerseal.integrations.rules_file` turns its entries into rules.
"""

import os
import re
import tomllib
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal, TypeAlias

from answerseal import _files
from answerseal._encoding.display import printable
from answerseal._errors import InvalidInputError
from answerseal._model import Responder, fields

# For each name or pattern, the keywords of its `Rule`, or False. The policy is still a path.
Entries: TypeAlias = dict[str, dict[str, Any] | Literal[False]]

_RULE_KEYS = ("tools", "responders", "policy", "allow_edits", "timeout")
_LONGEST_LIST = 10_000


def read(path: _files.StrPath) -> Entries:
    """Raises `InvalidInputError`, naming the file and the place in it."""
    text = _files.read_text(path, "rules")
    try:
        return _entries(tomllib.loads(text), os.path.dirname(os.path.abspath(path)))
    except InvalidInputError as error:
        problem = str(error)
    except (ValueError, RecursionError) as error:
        problem = f"is not valid TOML: {error}"
    raise InvalidInputError("rules", f"{_files.describe(path)}: {printable(problem)}")


def matches(pattern: str, name: str) -> bool:
    return pattern == name or ("*" in pattern and fnmatchcase(name, pattern))


def chooses(entries: Mapping[str, object], name: str) -> bool:
    """As the gate chooses: by the entry for this very name, or else the first that matches."""
    key = name if name in entries else next((key for key in entries if matches(key, name)), name)
    return entries.get(key, False) is not False


def check_claude_names(names: Collection[str]) -> None:
    """Claude's own settings take `Edit|Write` and `Bash(git:*)`. Here they would guard nothing."""
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9_*-]+", name):
            advice = "give each tool's name alone, where * stands for any text"
            raise InvalidInputError("approve", f"{name!r} can match no tool of Claude's; {advice}")


def check_claude_case(names: Collection[str], tool: str) -> None:
    """A hook is told of no list of tools, so it finds a misspelt name when the tool is called."""
    if not any(matches(name, tool) for name in names):
        for name in names:
            if matches(name.lower(), tool.lower()):
                raise InvalidInputError("approve", f"{name!r} differs from {tool!r} only in case")


def _entries(document: dict[str, Any], folder: str) -> Entries:
    _only(document, ("approve", "exempt"), "")
    # Exemptions come first, so that an exempt pattern beats a chosen one.
    entries: Entries = dict.fromkeys(_names("exempt", document.get("exempt", [])), False)
    tables = document.get("approve")
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise InvalidInputError("approve", "needs at least one [[approve]] table with `tools`")
    for number, table in enumerate(tables):
        where = f"approve[{number}]."
        if "exempt" in table:
            raise InvalidInputError(where + "exempt", "belongs above the first [[approve]]")
        _only(table, _RULE_KEYS, where)
        if not (names := _names(where + "tools", table.pop("tools", []))):
            raise InvalidInputError(where + "tools", "must name at least one tool")
        if "policy" in table:
            policy = fields.text(where + "policy", table["policy"], 4096, required=True)
            table["policy"] = os.path.join(folder, os.path.expanduser(policy))
        if "responders" in table:
            table["responders"] = _responders(where + "responders", table["responders"])
        for name in names:
            if entries.setdefault(name, table) is not table:
                raise InvalidInputError(where + "tools", f"names {name!r}, which has a rule above")
    return entries


def _only(table: dict[str, Any], keys: Collection[str], where: str) -> None:
    """A misspelt key must not quietly loosen a rule."""
    for key in table:
        if key not in keys:
            raise InvalidInputError(where + key, f"is unknown; the keys here are {', '.join(keys)}")


def _names(field: str, given: object) -> list[str]:
    names = fields.sequence(field, [given] if isinstance(given, str) else given, _LONGEST_LIST)
    return [fields.text(field, name, 4096, required=True) for name in names]


def _responders(field: str, given: object) -> list[Responder]:
    responders = []
    for number, who in enumerate(fields.sequence(field, given, _LONGEST_LIST)):
        try:
            responders.append(Responder.from_dict(who))
        except InvalidInputError as error:
            raise InvalidInputError(f"{field}[{number}]", str(error)) from None
    return responders
