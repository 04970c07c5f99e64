"""Canonical JSON: RFC 8785, except that an integer keeps its exact digits."""

import json
from collections.abc import Mapping
from contextlib import suppress
from json.encoder import encode_basestring as _quote
from math import isfinite
from typing import Any

from answerseal import _limits
from answerseal._encoding.display import quoted
from answerseal._errors import InvalidInputError

_LARGEST = 10**_limits.INTEGER_DIGITS - 1
_SMALLEST = -_LARGEST
_TOO_LONG = f"has more than {_limits.INTEGER_DIGITS:,} digits, the limit for an integer"
_TOO_DEEP = f"is nested more than {_limits.ARGS_DEPTH} levels deep, the limit"
_TOO_LARGE = f"is larger than {_limits.ARGS_BYTES >> 20} MiB, the limit"
_SURROGATE = "holds a lone surrogate, which is not Unicode text"


class _Fault(Exception):
    """What is wrong with a value. Containers add their step to `path` as it unwinds."""

    def __init__(self, problem: str, *path: str | int) -> None:
        self.problem = problem
        self.path = list(path)

    def report(self, field: str) -> InvalidInputError:
        # These two are faults of the whole value, not of the place where they came to light.
        steps = () if self.problem in (_TOO_LARGE, _TOO_DEEP) else reversed(self.path)
        return InvalidInputError(field + "".join(map(_step, steps)), self.problem)


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    plain = len(step) <= 40 and step.isascii() and step.isidentifier()
    return f".{step}" if plain else f"[{quoted(step)}]"


def canonical_json(value: object) -> bytes:
    """The canonical UTF-8 text of a JSON value: RFC 8785, but integers keep their exact digits.

    A `str` is a JSON string here; `ToolCall` is what reads JSON text. Raises `InvalidInputError`,
    with the path, for NaN, infinities, lone surrogates, non-JSON values and anything past a limit.
    """
    return canonicalise(value, "value").encode()


def canonicalise(value: object, field: str) -> str:
    out: list[str] = []
    try:
        _write(value, out, _limits.ARGS_DEPTH, _limits.ARGS_BYTES)
    except _Fault as fault:
        raise fault.report(field) from None
    except RecursionError:
        raise InvalidInputError(field, _TOO_DEEP) from None
    text = "".join(out)
    if len(text if text.isascii() else text.encode()) > _limits.ARGS_BYTES:
        raise InvalidInputError(field, _TOO_LARGE)
    return text


def _write(value: Any, out: list[str], depth: int, room: int) -> int:
    """Append `value` to `out`, and return what is left of `room`.

    `room` counts characters as they are written, so shared references cannot blow up the work.
    """
    kind = type(value)
    if kind is str:
        if len(value) > room:
            raise _Fault(_TOO_LARGE)
        if not value.isascii():
            _check_unicode(value)
        piece = _quote(value)
    elif kind is dict:
        return _write_object(value, out, depth, room)
    elif kind is int:
        if not _SMALLEST <= value <= _LARGEST:
            raise _Fault(_TOO_LONG)
        piece = f"{value}"
    elif kind is list:
        return _write_array(value, out, depth, room)
    elif kind is float:
        piece = _number(value)
    elif kind is bool:
        piece = "true" if value else "false"
    elif value is None:
        piece = "null"
    else:
        return _write(_plain(value), out, depth, room)
    out.append(piece)
    return room - len(piece)


def _write_object(members: dict[Any, Any], out: list[str], depth: int, room: int) -> int:
    if not depth:
        raise _Fault(_TOO_DEEP)
    if not members:
        out.append("{}")
        return room - 2
    if len(members) * 5 > room:
        raise _Fault(_TOO_LARGE)
    opener = "{"
    for key in _sorted_keys(members):
        value = members[key]
        # Most arguments are ASCII strings, which are written here to save a call for each.
        if type(value) is str and value.isascii() and len(value) < room:
            piece = f"{opener}{_quote(key)}:{_quote(value)}"
            out.append(piece)
            room -= len(piece)
        else:
            piece = f"{opener}{_quote(key)}:"
            out.append(piece)
            try:
                room = _write(value, out, depth - 1, room - len(piece))
            except _Fault as fault:
                fault.path.append(key)
                raise
        if room < 0:
            raise _Fault(_TOO_LARGE)
        opener = ","
    out.append("}")
    return room - 1


def _write_array(items: list[Any], out: list[str], depth: int, room: int) -> int:
    if not depth:
        raise _Fault(_TOO_DEEP)
    if not items:
        out.append("[]")
        return room - 2
    if len(items) * 2 > room:
        raise _Fault(_TOO_LARGE)
    opener = "["
    for index, item in enumerate(items):
        out.append(opener)
        try:
            room = _write(item, out, depth - 1, room - 1)
        except _Fault as fault:
            fault.path.append(index)
            raise
        if room < 0:
            raise _Fault(_TOO_LARGE)
        opener = ","
    out.append("]")
    return room - 1


def _sorted_keys(members: dict[Any, Any]) -> list[str]:
    """The keys in the order of their UTF-16 code units, which for ASCII is Python's own."""
    for key in members:
        if type(key) is not str or not key.isascii():
            return sorted(members, key=_code_units)
    return sorted(members)


def _code_units(key: object) -> bytes:
    if not isinstance(key, str):
        raise _Fault("has a key that is not a string")
    _check_unicode(key, key)
    return str.encode(key, "utf-16-be")


def _check_unicode(text: str, *path: str) -> None:
    try:
        str.encode(text)
        return
    except UnicodeEncodeError:
        pass  # raised below, because this error in the context would carry the whole text
    raise _Fault(_SURROGATE, *path)


def _plain(value: object) -> object:
    """The built-in value that a subclass (an enum, say), a tuple or a mapping stands for."""
    if isinstance(value, _Fault):
        raise value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float):
        return float.__float__(value)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Mapping):
        return _object(list(value.items()))
    raise _Fault(f"is of type {type(value).__name__}, which JSON does not have")


def _number(value: float) -> str:
    """ECMAScript's Number::toString. It has repr's digits, and only lays them out differently."""
    if not isfinite(value):
        raise _Fault("is NaN, infinite or beyond the range of a double")
    if not value:
        return "0"
    mantissa, _, exponent = repr(value).partition("e")
    if not exponent:
        return mantissa.removesuffix(".0")
    power = int(exponent)
    if not -7 < power < 21:
        return f"{mantissa}e{power:+}"
    sign = "-" if value < 0 else ""
    digits = mantissa.lstrip("-").replace(".", "")
    if power < 0:
        return f"{sign}0.{'0' * (-power - 1)}{digits}"
    return sign + digits.ljust(power + 1, "0")


# The parser cannot know a path, so its hooks leave a fault in the tree for a walk to locate.
def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any] | _Fault:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                return _Fault("is a duplicate key", str(key))
            seen.add(key)
    return members


def _integer(text: str) -> int | _Fault:
    return _Fault(_TOO_LONG) if len(text.lstrip("-")) > _limits.INTEGER_DIGITS else int(text)


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=_integer)


def canonicalise_text(text: str, field: str) -> str:
    """The canonical form of JSON text."""
    limit = _limits.ARGS_BYTES
    if len(text) > limit or len(text.encode(errors="replace")) > limit:
        raise InvalidInputError(field, _TOO_LARGE)
    return canonicalise(_parse(text, field), field)


def parse_strict(text: str, field: str) -> Any:
    """The value of JSON text that has a canonical form. Any other text is refused."""
    value = _parse(text, field)
    canonicalise(value, field)
    return value


def parse_document(text: object, field: str) -> Any:
    """Parse JSON that describes values or keys, refusing duplicate keys and huge integers.

    An error gives a position or a path, never a value: the text may hold secrets.
    """
    if isinstance(text, bytes):
        with suppress(UnicodeDecodeError):
            text = text.decode()
    if isinstance(text, bytes):
        raise InvalidInputError(field, "is not UTF-8 text")
    if not isinstance(text, str):
        raise InvalidInputError(field, f"must be JSON text, not {type(text).__name__}")
    document = _parse(text.removeprefix("\ufeff"), field)
    try:
        _raise_faults(document)
    except _Fault as fault:
        raise fault.report(field) from None
    except RecursionError:
        raise InvalidInputError(field, _TOO_DEEP) from None
    return document


def _raise_faults(value: Any) -> None:
    if type(value) is _Fault:
        raise value
    if type(value) is dict or type(value) is list:
        for step, child in value.items() if type(value) is dict else enumerate(value):
            try:
                if type(child) is not str:
                    _raise_faults(child)
            except _Fault as fault:
                fault.path.append(step)
                raise


def _parse(text: str, field: str) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        problem = f"is not JSON: {error.msg} (line {error.lineno}, column {error.colno})"
    except RecursionError:
        problem = _TOO_DEEP
    # Raised out here because a JSONDecodeError in the context would carry the whole text.
    raise InvalidInputError(field, problem)
