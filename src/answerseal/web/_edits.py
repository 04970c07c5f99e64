"""What an edit changes in a call's arguments. There is no I/O here."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from answerseal import ToolCall, canonical_json
from answerseal.web import _layout
from answerseal.web._form import ABSENT
from answerseal.web._layout import Node
from answerseal.web._lines import Difference, compare

_PATH = 200  # Each change repeats its path, so a value at a longer one is compared as a whole.


@dataclass(frozen=True)
class Change:
    """One value that differs. Two texts of several lines have `lines` in place of the values."""

    path: str
    before: Node | None
    after: Node | None
    lines: Difference | None = None


def difference(proposed: ToolCall, edited: ToolCall) -> list[Change] | None:
    """Every value that differs. None if either call is too large to compare."""
    if not (_layout.is_whole(proposed) and _layout.is_whole(edited)):
        return None
    return list(_changes("", proposed.args, edited.args))


def _changes(path: str, before: Any, after: Any) -> Iterator[Change]:
    short = len(path) <= _PATH
    if short and isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            step = f".{name}" if name.isidentifier() else f"[{canonical_json(name).decode()}]"
            inner = (path + step).removeprefix(".")
            yield from _changes(inner, before.get(name, ABSENT), after.get(name, ABSENT))
    elif (
        short and isinstance(before, list) and isinstance(after, list) and len(before) == len(after)
    ):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from _changes(f"{path}[{index}]", *pair)
    elif before is ABSENT:
        yield Change(path, None, _layout.lay_out(after))
    elif after is ABSENT:
        yield Change(path, _layout.lay_out(before), None)
    elif canonical_json(before) == canonical_json(after):  # In Python, 1 == True.
        return
    elif isinstance(before, str) and isinstance(after, str) and "\n" in before + after:
        yield Change(path, None, None, compare(before, after))
    else:
        yield Change(path, _layout.lay_out(before), _layout.lay_out(after))
