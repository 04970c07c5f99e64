"""What is particular to Claude's tools, for the hook's quick start and the SDK's hooks alike."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from answerseal._errors import InvalidInputError
from answerseal._rules import names, wording
from answerseal._rules.rules import Rules, refuse_hidden

T = TypeVar("T")


_OTHER_SHELLS = "Monitor", "PowerShell"
_A_WHOLE_SERVER = re.compile(r"mcp__(?:(?!__)[^*])+")
_OF_A_SERVER = re.compile(r"mcp__(?!plugin_|claude_ai_|\*)(.+)")
# These can match no tool. Whoever writes one means a command or a path.
_WITH_ARGUMENTS = re.compile(r"(Bash|Monitor|PowerShell|Read|Edit|Write|WebFetch)[-_]?\*+[^*]")


def adapted(rules: Rules) -> Rules:
    """The rules, with each name widened to the tools that Claude's users mean by it.

    Claude's own settings take `Edit|Write` and `Bash(git:*)`. Here those would guard nothing, so
    they raise `InvalidInputError`.
    """
    for name, label in rules.all_names():
        if not re.fullmatch(r"[A-Za-z0-9_*-]+", name) or _WITH_ARGUMENTS.match(name):
            problem = f"{name!r} can match no tool of Claude's. {wording.NAMES_ALONE}"
            raise InvalidInputError(label, problem)
    return widened(rules)


def widened(rules: Rules) -> Rules:
    # One that is misspelt in the rules stays blocked, and does not fall back on Bash's entry.
    shells = [n for n in _OTHER_SHELLS if n not in rules.entries and not rules.misspelling_of(n)]

    def meant_by(name: str, guards: bool) -> list[str]:
        """Only what asks or denies is taken to cover other tools than those that it spells."""
        meant = [f"{name}__*"] if _A_WHOLE_SERVER.fullmatch(name) else []
        if guards and (own := _OF_A_SERVER.fullmatch(meant[0] if meant else name)):
            meant += [f"mcp__plugin_*_{own[1]}", f"mcp__claude_ai_{own[1]}"]
        if guards and names.matches(name, "Bash"):
            meant += [other for other in shells if not names.matches(name, other)]
        return meant

    # A tool's full name beats every pattern, and so must the patterns that stand for it.
    keys = sorted(rules.entries, key=lambda key: "*" in key or bool(_A_WHOLE_SERVER.fullmatch(key)))
    origins: dict[str, str] = {}
    for key in keys:
        for name in key, *meant_by(key, rules.entries[key] is not False):
            is_for_bash = name in shells and key != rules.key_for("Bash")
            if not is_for_bash and (name == key or name not in rules.entries):
                origins.setdefault(name, key)
    if len(origins) > len(rules.entries):
        written = {name: key for name, key in origins.items() if name in (key, f"{key}__*")}
        refuse_hidden(_under(written, rules.entries), _under(written, rules.labels))
    tables = tuple(
        table._replace(
            tools=table.tools
            + tuple(more for name in table.tools for more in meant_by(name, table.kind != "allow"))
        )
        for table in rules.tables
    )
    return replace(
        rules,
        entries=_under(origins, rules.entries),
        labels=_under(origins, rules.labels),
        reasons=_under(origins, rules.reasons),
        tables=tables,
    )


def _under(origins: Mapping[str, str], held: Mapping[str, T]) -> dict[str, T]:
    return {name: held[key] for name, key in origins.items() if key in held}


def cwd_of(event: Mapping[str, Any]) -> str | None:
    """The folder in which the event's call would run. It follows the agent's `cd`."""
    folder = event.get("cwd")
    return folder if isinstance(folder, str) and os.path.isabs(folder) else None
