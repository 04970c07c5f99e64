"""Long text as runs, so that a case at an 8 MiB limit takes one line of a file."""

from typing import Any

from answerseal._errors import InvalidInputError

_MARK = "$runs"
_LONG, _LONGEST_UNIT, _FEWEST = 512, 8, 64
_CASE_CHARS = 64 * 1024 * 1024


def pack(value: Any) -> Any:
    """`value`, with each long and repetitive string as `{"$runs": [[text, times], ...]}`."""
    if isinstance(value, dict):
        return {name: pack(member) for name, member in value.items()}
    if isinstance(value, list):
        return [pack(item) for item in value]
    if isinstance(value, str) and len(value) > _LONG:
        runs = _runs(value)
        if any(times > 1 for _, times in runs):
            return {_MARK: [list(run) for run in runs]}
    return value


def _runs(text: str) -> list[tuple[str, int]]:
    runs = []
    start = position = 0
    while position < len(text):
        for size in range(1, _LONGEST_UNIT + 1):
            unit = text[position : position + size]
            if text.startswith(unit * _FEWEST, position):
                times = _times(text, position, unit)
                runs += [(text[start:position], 1), (unit, times)]
                start = position = position + len(unit) * times
                break
        else:
            position += 1
    return [run for run in (*runs, (text[start:], 1)) if run[0]]


def _times(text: str, position: int, unit: str) -> int:
    times = 0
    for step in (4096, 64, 1):
        block = unit * step
        while text.startswith(block, position + times * len(unit)):
            times += step
    return times


def unpack(case: Any, where: str) -> Any:
    """The inverse of `pack`. A small file cannot make it fill the memory."""
    room = _CASE_CHARS

    def expand(value: Any, depth: int) -> Any:
        nonlocal room
        if depth > 16:
            raise InvalidInputError(where, "is nested more than 16 levels deep, the limit")
        if isinstance(value, list):
            return [expand(item, depth + 1) for item in value]
        if isinstance(value, int | float) and not abs(value) < 2**53:
            raise InvalidInputError(where, "has NaN, or a number that a double cannot hold exactly")
        if not isinstance(value, dict):
            return whole(value)
        if _MARK not in value:
            return {name: expand(member, depth + 1) for name, member in value.items()}
        runs = expand(value[_MARK], depth + 1)
        if len(value) > 1 or not isinstance(runs, list) or not all(map(_is_run, runs)):
            raise InvalidInputError(where, f'has a "{_MARK}" that is not [[text, times], ...]')
        room -= sum(len(text) * times for text, times in runs)
        if room < 0:
            raise InvalidInputError(where, f"expands past {_CASE_CHARS:,} characters, the limit")
        return "".join(text * times for text, times in runs)

    return expand(case, 0)


def whole(value: Any) -> Any:
    """`1.0` as `1`. JSON has one kind of number, and some libraries write each with a point."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_run(run: object) -> bool:
    return isinstance(run, list) and list(map(type, run)) == [str, int] and run[0] and run[1] > 0
