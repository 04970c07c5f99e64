"""Editing a call: the form's fields, the arguments that they give, and the difference.

A field that nobody touches gives back exactly the value that it was made from. So a string is
offered as plain text only if a text box keeps all of it, and every other value as JSON.
"""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from answerseal import InvalidInputError, ToolCall, canonical_json
from answerseal._encoding import jcs
from answerseal.web import _layout
from answerseal.web._layout import Node

_FIELDS = 200
_PATH = 200  # Each change repeats its path, so a value at a longer one is compared as a whole.
_ABSENT = object()


@dataclass(frozen=True)
class Field:
    """One argument in the form. It is not `present` if only the schema names it."""

    name: str
    text: str
    is_json: bool
    present: bool = True


@dataclass(frozen=True)
class Change:
    """One value that differs. `lines` compares two long texts, as pairs of a sign and a line."""

    path: str
    before: Node | None
    after: Node | None
    lines: list[tuple[str, str]] | None = None


def form_fields(call: ToolCall, schema: Mapping[str, Any] | None) -> list[Field] | None:
    """None if the call is too large to edit in a form."""
    if len(call.args_json) > _layout.WHOLE or len(args := call.args) > _FIELDS:
        return None
    found = [_field(name, value) for name, value in args.items()]
    known = schema.get("properties") if schema else None
    for name, rule in known.items() if isinstance(known, Mapping) else ():
        if name not in args and len(found) < _FIELDS:
            is_text = isinstance(rule, Mapping) and rule.get("type") == "string"
            found.append(Field(name, "", not is_text, present=False))
    return found


def _field(name: str, value: Any) -> Field:
    if isinstance(value, str) and _layout.hidden_in(value) <= {"\n", "\t"}:
        return Field(name, value, False)
    return Field(name, _layout.as_json(value), True)


def edited_call(
    call: ToolCall, fields: list[Field], typed: list[str | None], others: str
) -> ToolCall:
    """The call that a form gives. `typed` has None for a field that is left out.

    `others` is blank, or a JSON object of further arguments. Raises `InvalidInputError`.
    """
    if len(typed) != len(fields):
        raise InvalidInputError("fields", "are not those of this call")
    args = {
        field.name: jcs.parse_strict(text, field.name) if field.is_json else text
        for field, text in zip(fields, typed, strict=True)
        if text is not None
    }
    more = jcs.parse_strict(others, "Other arguments") if others.strip() else {}
    if not isinstance(more, dict):
        raise InvalidInputError("Other arguments", 'must be a JSON object, like {"name": 1}')
    if twice := more.keys() & args.keys():
        raise InvalidInputError(min(twice), "is given twice")
    return ToolCall(call.name, args | more)


def difference(proposed: ToolCall, edited: ToolCall) -> list[Change] | None:
    """Every value that differs. None if either call is too large to compare."""
    if max(len(proposed.args_json), len(edited.args_json)) > _layout.WHOLE:
        return None
    return list(_changes("", proposed.args, edited.args))


def _changes(path: str, before: Any, after: Any) -> Iterator[Change]:
    short = len(path) <= _PATH
    if short and isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            step = f".{name}" if name.isidentifier() else f"[{canonical_json(name).decode()}]"
            inner = (path + step).removeprefix(".")
            yield from _changes(inner, before.get(name, _ABSENT), after.get(name, _ABSENT))
    elif (
        short and isinstance(before, list) and isinstance(after, list) and len(before) == len(after)
    ):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from _changes(f"{path}[{index}]", *pair)
    elif before is _ABSENT:
        yield Change(path, None, _layout.lay_out(after))
    elif after is _ABSENT:
        yield Change(path, _layout.lay_out(before), None)
    elif canonical_json(before) != canonical_json(after):  # In Python, 1 == True.
        are_long = isinstance(before, str) and isinstance(after, str) and "\n" in before + after
        lines = list(_lines(before.split("\n"), after.split("\n"))) if are_long else None
        yield Change(path, _layout.lay_out(before), _layout.lay_out(after), lines)


def _lines(before: list[str], after: list[str]) -> Iterator[tuple[str, str]]:
    # Matching takes quadratic time at worst, so very many lines are compared as two blocks.
    if max(len(before), len(after)) > 2000:
        steps = [("replace", 0, len(before), 0, len(after))]
    else:
        steps = list(difflib.SequenceMatcher(None, before, after).get_opcodes())
    for step, start, end, new_start, new_end in steps:
        yield from ((" " if step == "equal" else "-", line) for line in before[start:end])
        if step != "equal":
            yield from (("+", line) for line in after[new_start:new_end])
