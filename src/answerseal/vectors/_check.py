"""Runs vectors against an implementation, and says where it differs."""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from answerseal import _files
from answerseal._encoding.display import printable, quoted
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal.vectors import _ours, _runs, _storage
from answerseal.vectors._compare import Failure, failure_of
from answerseal.vectors._process import BreakdownError, Implementation
from answerseal.vectors._schema import OPERATIONS, PROFILES, Json

TIMEOUT = 30.0


@dataclass(frozen=True)
class Report:
    """The outcome of `check`. It is true only if every chosen case ran and passed.

    `failures` come grouped by cause: what was wrongly accepted first, and then the larger groups.
    `not_run` counts the cases left when the command kept hanging, or never replied at all.
    `left_out` counts the cases of each operation that was not chosen.
    """

    passed: int
    failures: tuple[Failure, ...]
    not_run: int
    left_out: dict[str, int] = field(default_factory=dict, hash=False)

    def __bool__(self) -> bool:
        return not self.failures and not self.not_run


def check(
    path: _files.StrPath,
    *,
    command: str | Sequence[str] | None = None,
    timeout: float = TIMEOUT,
    profiles: Sequence[str] = (),
    operations: Sequence[str] = (),
) -> Report:
    """Run the vectors in a folder, or in one file, against `command` or else this library.

    `command` runs without a shell, and has `timeout` seconds for each reply. If any `profiles` or
    `operations` are named, only their cases run. Raises `InvalidInputError` if a file is not a
    vector file, no case is chosen, or the command cannot be started.
    """
    chosen = _names("operations", operations, OPERATIONS)
    chosen += [each for name in _names("profiles", profiles, PROFILES) for each in PROFILES[name]]
    cases = _storage.read(_storage.as_path("vectors", path))
    wanted = [case for case in cases if not chosen or case["operation"] in chosen]
    if not wanted:
        raise InvalidInputError("vectors", "hold no case of the chosen operations")
    left_out = Counter(case["operation"] for case in cases)
    for operation in chosen or OPERATIONS:
        del left_out[operation]
    passed, failures = run(wanted, command, timeout)
    sizes = Counter(failure.cause for failure in failures)
    failures.sort(key=lambda each: (not each.accepted, -sizes[each.cause], each.cause))
    return Report(passed, tuple(failures), len(wanted) - passed - len(failures), dict(left_out))


def find_case(path: _files.StrPath, case_id: str) -> Json:
    """One case as its file has it, with long strings still packed."""
    for case in _storage.read(_storage.as_path("vectors", path)):
        if case["id"] == case_id:
            return case
    raise InvalidInputError(
        "case", f"no case has the id {quoted(case_id, 200)}; an id is FILE/OPERATION/NAME"
    )


def run(
    cases: list[Json], command: str | Sequence[str] | None, timeout: float
) -> tuple[int, list[Failure]]:
    """How many of `cases` passed, and those that failed."""
    if type(timeout) not in (int, float) or not 0 < timeout <= 86_400:
        raise InvalidInputError("timeout", "must be above 0 and at most 86,400 seconds")
    if command is None:
        return _run(cases, _ours.respond, lambda: False)
    with closing(Implementation(_words(command), timeout)) as other:
        return _run(cases, other.respond, lambda: other.hopeless)


def _names(field: str, given: object, known: Collection[str]) -> list[str]:
    return [fields.one_of(field, name, list(known)) for name in fields.sequence(field, given, 100)]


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
) -> tuple[int, list[Failure]]:
    passed, failures = 0, []
    for packed in cases:
        if give_up():
            break
        case = _runs.unpack(packed, "case")
        try:
            failure = failure_of(case, respond(case["operation"], case["input"]))
        except BreakdownError as error:
            failure = Failure(case["id"], printable(str(error)), "no usable reply")
        if failure:
            failures.append(failure)
        else:
            passed += 1
    return passed, failures
