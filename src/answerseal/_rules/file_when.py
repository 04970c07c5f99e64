"""Reading the `when` of a rules file's table."""

import os
import re
import shlex
from collections.abc import Callable, Collection
from typing import Any

from answerseal._encoding import jcs
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._rules import shell
from answerseal._rules.rules import DeadRuleError
from answerseal._rules.when import BOUNDS, MISSING, Condition, is_empty_range, is_number

LONGEST_LIST = 10_000
_TESTS = ("one_of", *BOUNDS, "under", "runs", "paths")


def only(table: dict[str, Any], keys: Collection[str], where: str) -> None:
    """A misspelt key must not quietly loosen a rule."""
    for key in table:
        if key not in keys:
            raise InvalidInputError(where + key, f"is unknown; the keys here are {', '.join(keys)}")


def texts(field: str, given: object) -> tuple[str, ...]:
    listed = fields.sequence(field, [given] if isinstance(given, str) else given, LONGEST_LIST)
    return tuple(fields.text(field, text, 4096, required=True) for text in listed)


def conditions(
    field: str, given: object, allowing: bool, folder: Callable[[str, str], str]
) -> tuple[Condition, ...]:
    """`folder` gives the full path of a folder as the file spells it."""
    if not (given and isinstance(given, dict)):
        raise InvalidInputError(field, "must give tests, as in `when.amount.above = 1000`")
    return tuple(
        _condition(f"{field}.{name}", name, given[name], allowing, folder) for name in sorted(given)
    )


def _condition(
    field: str, argument: str, tests: object, allowing: bool, folder: Callable[[str, str], str]
) -> Condition:
    if not isinstance(tests, dict) or not tests.keys() - {"default"}:
        problem = f"needs a test, such as `when.{argument}.one_of = [...]`; the tests are "
        raise InvalidInputError(field, problem + ", ".join(_TESTS))
    only(tests, (*_TESTS, "default"), field + ".")
    for name, value in tests.items():
        if value == [] and name != "default":
            raise DeadRuleError(f"{field}.{name}", "is empty, so it could never hold")
    if "paths" in tests and not (allowing and "runs" in tests):
        raise InvalidInputError(f"{field}.paths", "goes only beside `runs`, under [[allow]]")
    if ("under" in tests) + ("runs" in tests) + bool(tests.keys() & BOUNDS) > 1:
        raise DeadRuleError(
            field, "has tests for values of different kinds, so it could never hold"
        )

    def folders(test: str) -> tuple[str, ...]:
        where = f"{field}.{test}"
        return tuple(folder(where, text) for text in texts(where, tests.get(test, [])))

    default = tests.get("default", MISSING)
    if default is not MISSING:
        jcs.canonicalise(default, f"{field}.default")
    if "under" in tests and isinstance(default, str) and default.startswith(("~", "{")):
        default = folder(f"{field}.default", default)
    listed = fields.sequence(f"{field}.one_of", tests.get("one_of", []), LONGEST_LIST)
    lines = texts(f"{field}.runs", tests.get("runs", []))
    words_of = first_words if allowing else _pattern
    return Condition(
        argument,
        allowing,
        default,
        one_of=frozenset(jcs.canonicalise(value, f"{field}.one_of") for value in listed),
        bounds=_bounds(field, tests),
        under=folders("under"),
        runs=tuple(words_of(f"{field}.runs", line) for line in lines),
        paths=folders("paths"),
    )


def _bounds(field: str, tests: dict[str, Any]) -> tuple[tuple[str, float], ...]:
    bounds = {name: tests[name] for name in BOUNDS if name in tests}
    for name, bound in bounds.items():
        if not is_number(bound):
            raise fields.wrong_type(f"{field}.{name}", "a finite number", bound)
    if is_empty_range(tuple(bounds.items())):
        raise DeadRuleError(field, "has a range that holds no number")
    return tuple(bounds.items())


def first_words(field: str, line: str) -> tuple[str, ...]:
    """The words with which a command must start, to be allowed or to share a grant."""
    if words := shell.one_plain_command(line):
        return words
    if "*" in line:
        problem = "has a *; give only the first words, and any further ones are allowed"
    else:
        problem = "is not one plain command, and only those can be allowed"
    raise DeadRuleError(field, f"{line!r} {problem}")


def _pattern(field: str, line: str) -> tuple[str, ...]:
    """A program's base name, and the words that must follow it in order."""
    # Claude Code's own settings write `git push *` and `git push:*`. Both must catch `git push`.
    # `npm run test:*` must catch `test:unit` too, while `rm:*` is not meant for `rmdir`.
    line = line.strip().removesuffix(" *")
    line = re.sub(r"(?<=\w):\*$", "*" if " " in line else "", line)
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise InvalidInputError(field, f"{line!r} cannot be split into words: {error}") from None
    if not words or re.search(r"[|&;<>()$`]", re.sub(r"""\\.|'[^']*'|"[^"]*\"""", "", line)):
        raise DeadRuleError(field, f"{line!r} is not one command; give a program and its words")
    return shell.program_of(words[0]), *words[1:]


def full_path(field: str, text: str, *, project: str, beside: str) -> str:
    """A folder that starts at `~`, at `{project}`, or else beside the rules file."""
    start, _, rest = text.replace(os.sep, "/").partition("/")
    if start == "{project}" and os.path.dirname(project) == project:
        raise InvalidInputError(
            field, "has {project}, which is the root folder here; name a folder"
        )
    path = os.path.join(project, *filter(None, rest.split("/"))) if start == "{project}" else text
    if re.search(r"[*{\0]|^[$%]", rest if start == "{project}" else text) or (
        path := os.path.expanduser(path)
    ).startswith("~"):
        problem = "is no folder's path; it may start with ~ or {project}, and takes no wildcard"
        raise InvalidInputError(field, f"{text!r} {problem}")
    return os.path.join(beside, path)
