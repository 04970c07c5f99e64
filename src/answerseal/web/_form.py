"""The form in which a call is edited: a control for each argument, by the tool's schema.

Where the schema says nothing, the value's own type chooses the control. A control that nobody has
changed gives back exactly what it was made from, also if that was null or no argument at all.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from answerseal import InvalidInputError, ToolCall, canonical_json, printable
from answerseal._encoding import jcs
from answerseal._encoding.display import quoted
from answerseal._wire.legible import lines_of
from answerseal.web import _layout
from answerseal.web._problems import ProblemError

Control: TypeAlias = Literal["text", "integer", "number", "choice", "json"]
# What the page sends for a field: its text, None to leave it out, or False for null.
Typed: TypeAlias = str | Literal[False] | None

ABSENT = object()
_FIELDS = _CHOICES = 200
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_TYPES: dict[type, str] = {bool: "boolean", int: "number", float: "number", str: "string"}
_WORDS = {"true": "Yes (true)", "false": "No (false)", "null": "None (null)"}
_KINDS = {"text": "text", "integer": "a whole number", "number": "a number", "json": "JSON"}
_LIMITS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "in steps of {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
}


@dataclass(frozen=True)
class Field:
    """One argument. `value` is `ABSENT` if only the schema names it. `text` is what is shown first.

    `choices` holds each option's JSON text and its words.
    """

    name: str
    value: Any
    control: Control
    text: str
    hint: str
    choices: list[tuple[str, str]]
    may_omit: bool
    may_null: bool

    @property
    def blank(self) -> str:
        """What the control stands for while it is empty."""
        if self.text or self.value == "":
            return ""
        return "Left out" if self.value is ABSENT else _WORDS["null"]


def form_fields(call: ToolCall, schema: Mapping[str, Any] | None) -> list[Field] | None:
    """None if the call is too large to edit in a form."""
    if not _layout.is_whole(call) or len(args := call.args) > _FIELDS:
        return None
    root = schema or {}
    whole, _ = _resolved(root, root)
    rules = known if isinstance(known := whole.get("properties"), Mapping) else {}
    required = names if isinstance(names := whole.get("required"), list | tuple) else ()
    members = _layout.short_first(args) + [(name, ABSENT) for name in rules if name not in args]
    return [
        _field(name, value, *_resolved(rules.get(name), root), name in required)
        for name, value in members[:_FIELDS]
    ]


def _resolved(rule: object, root: Mapping[str, Any]) -> tuple[dict[str, Any], bool]:
    """A rule with its references followed and null set apart, and whether it takes null.

    This only chooses a control. The whole schema checks the edit.
    """
    found, nullable = dict(rule) if isinstance(rule, Mapping) else {}, False
    for _ in range(8):  # References may form a loop.
        inner: Any = None
        key = next((key for key in ("$ref", "allOf", "anyOf", "oneOf") if key in found), "")
        if isinstance(given := found.get(key), str) and given.startswith("#/"):
            inner = root
            for step in given[2:].split("/"):
                inner = inner.get(step) if isinstance(inner, Mapping) else None
        elif isinstance(given, list | tuple) and all(isinstance(each, Mapping) for each in given):
            others = [each for each in given if each.get("type") != "null"]
            nullable |= len(others) < len(given)
            if len(others) == 1:
                inner = others[0]
            elif all("const" in each for each in others):
                inner = {"enum": [each["const"] for each in others]}
        if not isinstance(inner, Mapping):
            break
        del found[key]
        found = {**inner, **found}
    if isinstance(types := found.get("type"), list | tuple):
        others = [each for each in types if each != "null"]
        nullable |= len(others) < len(types)
        found["type"] = others[0] if len(others) == 1 else None
    return found, nullable


def _field(name: str, value: Any, rule: dict[str, Any], nullable: bool, required: bool) -> Field:
    is_set = value is not ABSENT and value is not None
    own = _TYPES.get(type(value))
    kind = rule.get("type") or (
        None if rule.keys() & {"anyOf", "oneOf"} and own != "string" else own
    )
    options = [rule["const"]] if "const" in rule else rule.get("enum")
    if options is None and kind == "boolean":
        options = [True, False]

    control: Control = "json"
    text = "" if value is ABSENT else _as_json(value)
    choices = []
    if isinstance(options, list | tuple) and len(options) <= _CHOICES:
        offered = [*options, *[None] * nullable, *[value] * (value is not ABSENT)]
        choices = list(dict(map(_choice, offered)).items())
        control, text = "choice", "" if value is ABSENT else _choice(value)[0]
    elif kind in ("integer", "number") and (own == "number" or not is_set):
        control = "integer" if kind == "integer" else "number"
        text = canonical_json(value).decode() if is_set else ""
    elif kind == "string" and not is_set:
        control, text = "text", ""
    elif kind == own == "string":
        lines = "\n".join(lines_of(value)[0])
        if not re.search("[\r\0]", lines):  # A text box would change these.
            control, text = "text", lines
    may_omit = value is not ABSENT and not required
    may_null = nullable and value is not None and control not in ("choice", "json")
    return Field(name, value, control, text, _hint(control, rule), choices, may_omit, may_null)


def _choice(value: Any) -> tuple[str, str]:
    """The text is ASCII, so that it comes back from the page as it went."""
    text = json.dumps(value, sort_keys=True, default=dict)
    return text, f"“{value}”" if isinstance(value, str) else _WORDS.get(text, text)


def _hint(control: Control, rule: Mapping[str, Any]) -> str:
    if control == "choice":
        return ""
    limits = [
        words.format(limit)
        for key, words in _LIMITS.items()
        if type(limit := rule.get(key)) in (int, float)
    ]
    if isinstance(form := rule.get("format"), str):
        limits.append(f"in the format {_layout.shorten(form, 30)}")
    return ", ".join([_KINDS[control], *limits])


def _as_json(value: Any) -> str:
    return printable(json.dumps(value, indent=2, ensure_ascii=False), multiline=True)


def edited_call(
    call: ToolCall, fields: list[Field], typed: Sequence[Typed], others: str
) -> ToolCall:
    """The call that a form gives. `others` is blank, or a JSON object of further arguments."""
    if len(typed) != len(fields):
        raise InvalidInputError("fields", "are not those of this call")
    values = {field.name: _read(field, each) for field, each in zip(fields, typed, strict=True)}
    args = {name: value for name, value in values.items() if value is not ABSENT}
    more = _read_json("Other arguments", others) if others.strip() else {}
    if not isinstance(more, dict):
        raise _unfit("Other arguments", 'Write a JSON object, such as {"name": 1}.')
    if twice := more.keys() & args.keys():
        raise _unfit(quoted(min(twice)), "It is given twice. Take it out of the other arguments.")
    return ToolCall(call.name, args | more)


def _read(field: Field, typed: Typed) -> Any:
    name = quoted(field.name)
    if not isinstance(typed, str):
        return ABSENT if typed is None else None
    if typed == field.text:
        return field.value
    if field.control == "text":
        is_crlf = isinstance(field.value, str) and lines_of(field.value)[1]
        return typed.replace("\n", "\r\n") if is_crlf else typed
    if field.control in ("integer", "number"):
        # "1,000" is a thousand to some people and one to others, so it is not guessed at.
        if not _NUMBER.fullmatch(typed := typed.strip()):
            example = "1000" if field.control == "integer" else "1000 or 12.5"
            remedy = f"such as {example}, with no commas, spaces or currency sign"
            raise _unfit(name, f"Write {_KINDS[field.control]} in digits, {remedy}.")
        number = _read_json(name, typed)
        if field.control == "integer" and number != int(number):
            raise _unfit(name, "Write a whole number.")
        return number
    return _read_json(name, typed)


def _read_json(name: str, text: str) -> Any:
    try:
        return jcs.parse_strict(text, name)
    except InvalidInputError as error:
        remedy = 'In JSON, text goes in double quotes, as in ["a", "b"].'
        raise _unfit(name, f"It {error.problem}. {remedy}") from None


def _unfit(name: str, remedy: str) -> ProblemError:
    return ProblemError(422, f"{name} cannot be sent as it is", remedy)
