"""JSON that stays as its sender wrote it.

Parsing and writing it again would change `1e400` and `1.10`, and most parsers refuse half an emoji
or deep nesting. So only the members that are asked for are read, and the rest remains text.
"""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

_SKIPPING = json.JSONDecoder(parse_int=len, parse_float=len)
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_SPACE = r"[ \t\r\n]*"
_OPENING = re.compile(rf"{_SPACE}\{{{_SPACE}(\}}{_SPACE}\Z)?")
_NAME = re.compile(rf"({_STRING}){_SPACE}:{_SPACE}")
_AFTER_A_VALUE = re.compile(rf"{_SPACE}(?:,{_SPACE}|(\}}{_SPACE}\Z))")
_STRING_OR_BRACKET = re.compile(rf'{_STRING}|["\[\]{{}}]')


class Raw:
    """The text of one JSON value."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def members(self) -> dict[str, "Raw"]:
        """It is empty unless this is an object."""
        try:
            return dict(split(self.text, any_depth=True))
        except ValueError:
            return {}


def split(text: str, *, any_depth: bool) -> list[tuple[str, Raw]]:
    """An object's members, repeated ones too. Raises `ValueError` for anything else.

    With `any_depth`, a value that is too deep to be checked is passed over by its brackets alone.
    Without it, that raises `RecursionError`.
    """
    members, mark = [], _OPENING.match(text)
    while mark and not mark[1] and (name := _NAME.match(text, mark.end())):
        try:
            end = _SKIPPING.raw_decode(text, name.end())[1]
        except RecursionError:
            if not any_depth:
                raise
            end = _closing(text, name.end())
        members.append((json.loads(name[1]), Raw(text[name.end() : end])))
        mark = _AFTER_A_VALUE.match(text, end)
    if not (mark and mark[1]):
        raise ValueError("not a JSON object")
    return members


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token[0] == '"':  # A string is left open, and to search on would take quadratic time.
            break
        depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(token[0], 0)
        if not depth:
            return token.end()
    raise ValueError("a bracket is left open")


def members_of(value: object) -> Mapping[str, Any]:
    return value.members if isinstance(value, Raw) else value if isinstance(value, Mapping) else {}


def part(value: object, *path: str) -> Any:
    """What stands at `path` in a peer's JSON, as it is held. None if it has another shape."""
    for name in path:
        value = members_of(value).get(name)
    return value


def member(value: object, *path: str) -> Any:
    """`part`, parsed. None if Python cannot hold it."""
    found = part(value, *path)
    try:
        return json.loads(found.text) if isinstance(found, Raw) else found
    except (ValueError, RecursionError):
        return None


def dumps(value: object) -> str:
    if isinstance(value, Raw):
        return value.text
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(k)}:{dumps(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, separators=(",", ":"))
