"""What is particular to Claude's tools, for the hook's quick start and the SDK's hooks alike."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from answerseal._errors import InvalidInputError
from answerseal._rules import names, wording
from answerseal._rules.rules import DeadRuleError, Rules, Table, refuse_hidden

# Tools that do the work of another, and so would be a way round its rule.
_ALIKE = {
    "Bash": ("Monitor", "PowerShell"),
    "Edit": ("Write", "MultiEdit", "NotebookEdit"),
    "Task": ("Agent",),
}
_A_WHOLE_SERVER = re.compile(r"mcp__(?:(?!__)[^*])+")
_OF_A_SERVER = re.compile(r"mcp__(?!plugin_|claude_ai_|\*)(.+)")
# These can match no tool. Whoever writes one means a command, a path or a whole server.
_MISTAKEN = re.compile(
    r"(Bash|Monitor|PowerShell|Read|Edit|Write|WebFetch)[-_]?\*+[^*]|.*__$|mcp[-_][^_*]"
)


def adapted(rules: Rules) -> Rules:
    """The rules, with each name widened to the tools that Claude's users mean by it.

    Claude's own settings take `Edit|Write` and `Bash(git:*)`. Here those would guard nothing, so
    they raise `InvalidInputError`.
    """
    for name, label in rules.all_names():
        if not re.fullmatch(r"[A-Za-z0-9_*-]+", name) or _MISTAKEN.match(name):
            problem = f"{name!r} can match no tool of Claude's. {wording.NAMES_ALONE}"
            raise InvalidInputError(label, problem)
    return widened(rules)


def with_whole_servers(rules: Rules) -> Rules:
    """`mcp__billing` stands for `mcp__billing__*`."""
    entries, labels, reasons = {}, dict(rules.labels), dict(rules.reasons)
    for key, entry in rules.entries.items():
        entries[key] = entry
        for pattern in _as_a_pattern(key):
            labels[pattern], reasons[pattern] = labels.get(key, "approve"), reasons.get(key, "")
            if rules.entries.get(pattern, entry) != entry:
                problem = f"{key!r} and {pattern!r} are the same tools; give them one rule"
                raise DeadRuleError(labels[pattern], problem)
            entries[pattern] = entry
    refuse_hidden(entries, labels)

    tables = tuple(_with_more(table, _as_a_pattern) for table in rules.tables)
    return replace(rules, entries=entries, labels=labels, reasons=reasons, tables=tables)


def widened(rules: Rules) -> Rules:
    """Only what asks or denies is taken to cover other tools than those that it spells."""

    def implied_by(name: str) -> list[str]:
        if own := _OF_A_SERVER.fullmatch(name):
            return [f"mcp__plugin_*_{own[1]}", f"mcp__claude_ai_{own[1]}"]
        if name[:1].islower():  # None of Claude's own tools is so named.
            return [f"mcp__*__{name}", f"mcp__{name}__*"]
        alike = (others for tool, others in _ALIKE.items() if names.matches(name, tool))
        return [other for other in chain(*alike) if other not in rules.entries]

    rules = with_whole_servers(rules)
    guarding = [key for key, entry in rules.entries.items() if entry is not False]
    guarding.sort(key=lambda key: "*" in key)  # A full name comes before every pattern.
    return replace(
        rules,
        tables=tuple(t if t.kind == "allow" else _with_more(t, implied_by) for t in rules.tables),
        implied=tuple((name, key) for key in guarding for name in implied_by(key)),
    )


def _with_more(table: Table, more: Callable[[str], list[str]]) -> Table:
    return table._replace(tools=tuple(chain(table.tools, *map(more, table.tools))))


def _as_a_pattern(name: str) -> list[str]:
    return [f"{name}__*"] if _A_WHOLE_SERVER.fullmatch(name) else []


def cwd_of(event: Mapping[str, Any]) -> str | None:
    """The folder in which the event's call would run. It follows the agent's `cd`."""
    folder = event.get("cwd")
    return folder if isinstance(folder, str) and os.path.isabs(folder) else None
