"""Runs vectors against an implementation, and says where it differs."""

import json
import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from typing import Any

from answerseal import _files
from answerseal._encoding.display import printable, quoted
from answerseal._errors import InvalidInputError
from answerseal.vectors import _ours, _runs, _storage
from answerseal.vectors._process import BreakdownError, Implementation
from answerseal.vectors._schema import Json

TIMEOUT = 30.0


@dataclass(frozen=True)
class Failure:
    """A case that did not pass: its id, and one printable line on what happened instead."""

    id: str
    problem: str


@dataclass(frozen=True)
class Report:
    """The outcome of `check`. It is true only if every case ran and passed.

    `not_run` counts the cases left when the command kept hanging, or never replied at all.
    """

    passed: int
    failures: tuple[Failure, ...]
    not_run: int

    def __bool__(self) -> bool:
        return not self.failures and not self.not_run


def check(
    path: _files.StrPath, *, command: str | Sequence[str] | None = None, timeout: float = TIMEOUT
) -> Report:
    """Run the vectors in a folder, or in one file, against `command` or else this library.

    `command` runs without a shell, and has `timeout` seconds for each reply. Raises
    `InvalidInputError` if a file is not a vector file or the command cannot be started.
    """
    if type(timeout) not in (int, float) or not 0 < timeout <= 86_400:
        raise InvalidInputError("timeout", "must be above 0 and at most 86,400 seconds")
    words = None if command is None else _words(command)
    cases = _storage.read(_storage.as_path("vectors", path))
    if words is None:
        return _run(cases, _ours.respond, lambda: False)
    with closing(Implementation(words, timeout)) as other:
        return _run(cases, other.respond, lambda: other.hopeless)


def _words(command: object) -> list[str]:
    if isinstance(command, str):
        try:
            # A backslash is part of a path on Windows, not an escape.
            command = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
        except ValueError as error:
            raise InvalidInputError("command", f"cannot be split into words: {error}") from None
    if isinstance(command, list | tuple) and command:
        words = [os.fspath(word) if isinstance(word, os.PathLike) else word for word in command]
        if all(isinstance(word, str) for word in words):
            return words
    raise InvalidInputError("command", "must name a program, as text or as a list of words")


def _run(
    cases: list[Json], respond: Callable[[str, Json], Json], give_up: Callable[[], bool]
) -> Report:
    passed, failures = 0, []
    for packed in cases:
        if give_up():
            break
        case = _runs.unpack(packed, "case")
        try:
            problem = _difference(case["expect"], respond(case["operation"], case["input"]))
        except BreakdownError as error:
            problem = str(error)
        if problem:
            failures.append(Failure(case["id"], printable(problem)))
        else:
            passed += 1
    return Report(passed, tuple(failures), len(cases) - passed - len(failures))


def _difference(expect: Json, reply: Json) -> str | None:
    wanted = expect.get("code", "a result")
    if "code" in reply:
        if "code" in expect and reply["code"] == wanted:
            return None
        detail = f" ({reply['detail'][:200]})" if reply.get("detail") else ""
        return f"expected {wanted}, got {_short(_text(reply['code']))}{detail}"
    if "code" in expect:
        return f"expected {wanted}, but it was accepted"
    if not isinstance(reply["result"], dict):
        return "the result is not an object"
    ours, theirs = expect["result"], reply["result"]
    problems = [f"unknown member {quoted(name)}" for name in theirs if name not in ours][:3]
    for name, value in ours.items():
        if name not in theirs:
            problems.append(f"{name} is missing")
        elif (a := _text(value)) != (b := _text(theirs[name])):
            start = max(0, sum(takewhile(bool, map(eq, a, b))) - 30)  # just before they part
            problems.append(f"expected {name} {_short(a, start)}, got {_short(b, start)}")
    return "; ".join(problems) or None


def _text(value: Any) -> str:
    """Values are compared as JSON text, because in Python `True == 1`."""
    value = list(map(_runs.whole, value)) if isinstance(value, list) else _runs.whole(value)
    try:
        return json.dumps(value, sort_keys=True)
    except RecursionError:
        return "a value nested too deeply to show"


def _short(text: str, start: int = 0) -> str:
    return "..." * bool(start) + text[start : start + 80] + "..." * (len(text) > start + 80)
