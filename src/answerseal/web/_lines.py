"""The difference between two texts, by lines: minimal, numbered and folded. It does no I/O."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar, NamedTuple

from rapidfuzz.distance import Indel

from answerseal._wire.legible import lines_of

_CONTEXT = 3  # unchanged lines that stay in view on each side of a change
_PAIRS = 500_000_000  # Matching needs a bit of memory for each pair of lines.


class DiffLine(NamedTuple):
    """`sign` is "-", "+" or " ". `old` and `new` are its numbers, in the texts that have it."""

    sign: str
    old: int | None
    new: int | None
    text: str


class Stretch(NamedTuple):
    lines: list[DiffLine]
    folded: bool = False


@dataclass(frozen=True)
class Difference:
    kind: ClassVar = "difference"
    cut: ClassVar = 0
    runs: list[Stretch]
    digits: int  # of the highest line number
    is_crlf: bool


def compare(before: str, after: str, *, folds: bool = True) -> Difference:
    (old, was_crlf), (new, is_crlf) = lines_of(before), lines_of(after)
    if was_crlf != is_crlf:  # The endings are part of the change, so each CR is shown.
        old, new, is_crlf = before.split("\n"), after.split("\n"), False
    lines = _lines(old, new)
    groups = [list(group) for _, group in groupby(lines, lambda line: line.sign == " ")]
    runs = [
        run
        for index, group in enumerate(groups)
        for run in _runs(group, is_first=index == 0, is_last=index == len(groups) - 1)
    ]
    runs = runs if folds else [Stretch(run.lines) for run in runs]
    return Difference(runs, len(str(max(len(old), len(new)))), is_crlf)


def _lines(old: list[str], new: list[str]) -> Iterator[DiffLine]:
    # The library compares hashes, so it is given numbers, of which no two can be taken for one.
    numbers = {line: number for number, line in enumerate({*old, *new})}
    steps = [("replace", 0, len(old), 0, len(new))]
    if len(old) * len(new) <= _PAIRS:
        first, second = ([numbers[line] for line in lines] for lines in (old, new))
        steps = Indel.opcodes(first, second).as_list()
    for tag, start, end, new_start, new_end in steps:
        if tag == "equal":
            shift = new_start - start
            yield from (DiffLine(" ", n + 1, n + 1 + shift, old[n]) for n in range(start, end))
        else:
            yield from (DiffLine("-", n + 1, None, old[n]) for n in range(start, end))
            yield from (DiffLine("+", None, n + 1, new[n]) for n in range(new_start, new_end))


def _runs(lines: list[DiffLine], *, is_first: bool, is_last: bool) -> list[Stretch]:
    if lines[0].sign != " ":
        return [Stretch(sorted(lines, key=lambda line: line.sign == "+"))]
    start, end = 0 if is_first else _CONTEXT, len(lines) - (0 if is_last else _CONTEXT)
    if end - start < _CONTEXT or (is_first and is_last):
        return [Stretch(lines)]
    return [Stretch(lines[:start]), Stretch(lines[start:end], folded=True), Stretch(lines[end:])]
