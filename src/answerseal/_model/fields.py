"""Checks on a caller's arguments. Each returns the plain value or raises, naming the field."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import floor
from typing import Any, TypeAlias, TypeVar

from answerseal._errors import InvalidInputError

T = TypeVar("T")
Clock: TypeAlias = Callable[[], float]
_NUMBERS = (float, int)


def wrong_type(field: str, expected: str, value: object) -> InvalidInputError:
    found = "None" if value is None else type(value).__name__
    return InvalidInputError(field, f"must be {expected}, not {found}")


def instance(field: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        article = "an" if kind.__name__[0] in "AEIOU" else "a"
        raise wrong_type(field, f"{article} {kind.__name__}", value)
    return value


def text(field: str, value: object, limit: int, *, required: bool = False) -> str:
    if type(value) is not str:
        if not isinstance(value, str):
            raise wrong_type(field, "a string", value)
        value = str.__str__(value)
    if required and not value:
        raise InvalidInputError(field, "must not be empty")
    if len(value) > limit or (not value.isascii() and _utf8_size(field, value) > limit):
        raise InvalidInputError(field, f"is longer than {limit // 1024} KiB of UTF-8, the limit")
    return value


def _utf8_size(field: str, value: str) -> int:
    # Raised outside the handler: a UnicodeEncodeError in the context would carry the whole text.
    with suppress(UnicodeEncodeError):
        return len(value.encode())
    raise InvalidInputError(field, "holds a lone surrogate, which is not Unicode text")


def integer(field: str, value: object, low: int, high: int) -> int:
    if not isinstance(value, int) or isinstance(value, bool):
        raise wrong_type(field, "an integer", value)
    if not low <= value <= high:
        raise InvalidInputError(field, f"must be from {low:,} to {high:,}")
    return int.__int__(value)


def flag(field: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise wrong_type(field, "true or false", value)
    return value


def one_of(field: str, value: object, allowed: Sequence[T]) -> T:
    if not isinstance(value, str) or value not in allowed:
        raise InvalidInputError(field, "must be one of " + ", ".join(map(str, allowed)))
    return allowed[allowed.index(value)]


def sequence(field: str, value: object, limit: int) -> Sequence[Any]:
    if isinstance(value, str | bytes | bytearray) or not isinstance(value, Sequence):
        raise wrong_type(field, "a list", value)
    if len(value) > limit:
        raise InvalidInputError(field, f"has more than {limit:,} items, the limit")
    return value


def clock(value: Clock) -> Clock:
    if not callable(value):
        raise wrong_type("clock", "a callable that gives Unix seconds", value)
    return value


def now(read: Clock) -> int:
    """The clock's reading in whole seconds."""
    reading = read()
    # NaN fails the comparison. The bound, the year 9999, catches a clock that gives milliseconds.
    if isinstance(reading, _NUMBERS) and 0.0 <= reading < 253_402_300_800.0:
        return floor(reading)
    raise InvalidInputError("clock", "must give Unix seconds, as time.time does")
