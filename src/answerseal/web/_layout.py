"""Arguments laid out to be read. There is no I/O here.

What a person sees must be what the tool gets:

- a number is shown as its canonical text, so no digit is rounded;
- text is shown in quotation marks, or as numbered lines, so it cannot pass for another type;
- a character that would be invisible or would reorder others is shown as a mark;
- a call of up to `WHOLE` characters is shown whole. In a larger one each value gets a share of the
  room, so a long value cannot push another out of sight, and each cut is marked.
"""

import json
import re
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from markupsafe import Markup, escape

from answerseal import ToolCall, canonical_json, printable
from answerseal._encoding.display import STRAY_SELECTOR

WHOLE = 100_000
_ROW = 50  # A row of the page counts as this many characters of room.
_DEPTH = 5  # Deeper values are shown as JSON, since more indentation would leave them no width.
_SHORT_NAMES = {"\t": "tab", "\n": "LF", "\r": "CR"}


@dataclass(frozen=True)
class Text:
    """A string, or the start of one. `cut` counts the characters left out."""

    kind: ClassVar = "text"
    lines: list[str]
    cut: int = 0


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


Node: TypeAlias = Text | Literal | Group


def lay_out(value: Any, room: int | None = None, depth: int = 0) -> Node:
    """`room` is about how many characters may be shown. None shows everything."""
    if isinstance(value, str):
        lines = value[:room].split("\n")
        if room is None:
            return Text(lines)
        del lines[room // _ROW + 1 :]
        return Text(lines, len(value) - len("\n".join(lines)))
    if not (value and isinstance(value, dict | list) and depth < _DEPTH):
        text = canonical_json(value).decode()
        shown = text[:room] if isinstance(value, dict | list) else text
        return Literal(shown, len(text) - len(shown))
    members = list(value.items()) if isinstance(value, dict) else [(None, each) for each in value]
    kept = members if room is None else members[: max(1, room // (2 * _ROW))]
    share = None if room is None else max(_ROW, room // len(kept) - _ROW)
    rows = [
        (None if name is None else _name(name, share), lay_out(member, share, depth + 1))
        for name, member in kept
    ]
    return Group(rows, isinstance(value, list), len(members) - len(kept))


def lay_out_call(call: ToolCall) -> Node:
    return lay_out(call.args, None if len(call.args_json) <= WHOLE else WHOLE)


def is_cut(node: Node | None) -> bool:
    if node is None:
        return False
    rows = node.rows if isinstance(node, Group) else []
    return node.cut > 0 or any(is_cut(name) or is_cut(member) for name, member in rows)


def _name(name: str, room: int | None) -> Text:
    shown = name[:room]
    return Text([shown], len(name) - len(shown))


def hidden_in(text: str) -> set[str]:
    """The characters of `text` that a reader could not see for what they are."""
    return set() if printable(text) == text else {c for c in set(text) if printable(c) != c}


def marked(text: str) -> Markup:
    """`text` as HTML, with each hidden character drawn as a mark that no typed text can imitate."""
    marks = {ord(character): _mark(character) for character in hidden_in(text) - {"\ufe0f"}}
    html = str(escape(text)).translate(marks)
    return Markup(STRAY_SELECTOR.sub(lambda found: _mark(found[0]), html))  # noqa: S704


def _mark(character: str) -> str:
    name = _SHORT_NAMES.get(character) or f"U+{ord(character):04X}"
    return f'<mark title="A hidden character">{name}</mark>'


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def preview(call: ToolCall, limit: int) -> str:
    """A line or so of the arguments, for a list."""
    if len(call.args_json) > WHOLE:
        return f"{len(call.args_json):,} characters of arguments"
    parts = (
        f"{shorten(name, limit // 4)}: {shorten(canonical_json(value).decode(), limit // 3)}"
        for name, value in call.args.items()
    )
    return shorten(", ".join(parts), limit)


def as_json(value: Any) -> str:
    """Indented JSON that reads back as `value`, with every hidden character as an escape."""
    return printable(json.dumps(value, indent=2, ensure_ascii=False), multiline=True)


def whole_text(call: ToolCall) -> str:
    """All of a call's arguments as JSON. Deep indentation could make a large call huge."""
    return as_json(call.args) if len(call.args_json) <= 10 * WHOLE else printable(call.args_json)


def link_host(link: str) -> str | None:
    """The host of a plain http or https link. Anything else is shown as text, and not linked."""
    match = re.fullmatch(r"https?://([a-z0-9.-]+)(:[0-9]+)?([/?#]\S*)?", link, re.I | re.ASCII)
    return match[1].lower() if match and not hidden_in(link) else None
