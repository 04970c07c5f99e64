"""Arguments laid out to be read. There is no I/O here.

What a person sees must be what the tool gets:

- a number is shown as its canonical text, so no digit is rounded;
- text is shown in quotation marks, or as numbered lines, so it cannot pass for another type;
- short arguments come first, so that a path is not hidden below a file's content;
- an old and a new text, such as `old_string` and `new_string`, are shown as their difference;
- in a call that is too large to show whole, each value gets a share of the room. So a long value
  cannot push another out of sight, and each cut is marked.
"""

import re
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from answerseal import ToolCall, canonical_json, printable
from answerseal._wire import legible
from answerseal.web._lines import Difference, compare

_ROOM = 100_000  # A call of this many characters is whole, whatever its shape.
_LONGEST, _MOST_PARTS = 500_000, 20_000  # So is a longer one with few enough rows and marks.
_ROW = 50  # A row of the page counts as this many characters of room.
_SHORT = 200
_DEPTH = 5  # Deeper values are shown as JSON, since more indentation would leave them no width.
# These tools fail unless the file holds the old text. To any other, the agent could give a false
# one, and so have lines that are new folded away as unchanged.
_CHECK_OLD = "Edit", "MultiEdit"
_OLD_TEXT = re.compile("old_?(?:string|str|text|content|source)", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Text:
    """A string, or the start of one. `cut` counts the characters left out."""

    kind: ClassVar = "text"
    lines: list[str]
    cut: int = 0
    is_crlf: bool = False


@dataclass(frozen=True)
class Literal:
    """A value as its JSON text."""

    kind: ClassVar = "literal"
    text: str
    cut: int = 0


@dataclass(frozen=True)
class Group:
    """An object's members, or a list's items with no names. `cut` counts those left out."""

    kind: ClassVar = "group"
    rows: list[tuple[Text | None, "Node"]]
    is_list: bool
    cut: int = 0


Node: TypeAlias = Text | Literal | Group | Difference


def is_whole(call: ToolCall) -> bool:
    """Whether the call is small enough to be shown whole, edited and compared."""
    text = call.args_json
    if not _ROOM < len(text) <= _LONGEST:
        return len(text) <= _ROOM
    may_be_marked = len(text) - len(text.encode("ascii", "ignore")) + text.count("\\u")
    return text.count("\\n") + text.count(",") + may_be_marked <= _MOST_PARTS


def lay_out_call(call: ToolCall) -> Node:
    return lay_out(call.args, None if is_whole(call) else _ROOM, folds=call.name in _CHECK_OLD)


def lay_out(value: Any, room: int | None = None, depth: int = 0, *, folds: bool = False) -> Node:
    """`room` is about how many characters may be shown. None shows everything."""
    if isinstance(value, str):
        return _text(value, room)
    if not (value and isinstance(value, dict | list) and depth < _DEPTH):
        text = canonical_json(value).decode()
        shown = text[:room] if isinstance(value, dict | list) else text
        return Literal(shown, len(text) - len(shown))
    members: list[tuple[Any, Any]] = [(None, each) for each in value]
    if isinstance(value, dict):
        members = short_first(value if room else _with_differences(value, folds))
    kept = members if room is None else members[: max(1, room // (2 * _ROW))]
    share = None if room is None else max(_ROW, room // len(kept) - _ROW)
    rows = [
        (
            None if name is None else _name(name, share),
            member
            if isinstance(member, Difference)
            else lay_out(member, share, depth + 1, folds=folds),
        )
        for name, member in kept
    ]
    return Group(rows, isinstance(value, list), len(members) - len(kept))


def short_first(members: dict[str, Any]) -> list[tuple[str, Any]]:
    def is_long(value: object) -> bool:
        if isinstance(value, str):
            return "\n" in value or len(value) > _SHORT
        return bool(value) and isinstance(value, dict | list | Difference)

    return sorted(members.items(), key=lambda member: is_long(member[1]))


def _with_differences(members: dict[str, Any], folds: bool) -> dict[str, Any]:
    shown = dict(members)
    for old in filter(_OLD_TEXT.fullmatch, members):
        new = "new" + old[3:]
        both = f"{old} → {new}"
        if all(isinstance(shown.get(name), str) for name in (old, new)) and both not in shown:
            shown[both] = compare(shown.pop(old), shown.pop(new), folds=folds)
    return shown


def _text(value: str, room: int | None) -> Text:
    lines, is_crlf = legible.lines_of(value[:room])
    if room is not None:
        del lines[room // _ROW + 1 :]
    return Text(lines, len(value) - len(("\r\n" if is_crlf else "\n").join(lines)), is_crlf)


def _name(name: str, room: int | None) -> Text:
    shown = name[:room]
    return Text([shown], len(name) - len(shown))


def is_cut(node: Node | None) -> bool:
    if node is None:
        return False
    rows = node.rows if isinstance(node, Group) else []
    return node.cut > 0 or any(is_cut(name) or is_cut(member) for name, member in rows)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def preview(call: ToolCall, limit: int) -> str:
    """A line or so of the arguments, for a list."""
    if len(call.args_json) > _LONGEST:
        return f"{len(call.args_json):,} characters of arguments"
    parts = (
        f"{shorten(name, limit // 4)}: {shorten(canonical_json(value).decode(), limit // 3)}"
        for name, value in short_first(call.args)[:limit]
    )
    return shorten(", ".join(parts), limit)


def whole_text(call: ToolCall) -> str:
    """All of a call's arguments as plain text. Deep indentation could make a large call huge."""
    lines, size = [], 0
    for line in legible.outline(call.args):
        lines.append("\t".join(map(printable, line.split("\t"))))
        if (size := size + len(line)) > 10 * _ROOM + 4 * len(call.args_json):
            return printable(call.args_json)
    return "\n".join(lines)
