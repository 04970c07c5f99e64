"""The tests under `when`. Each says yes, no or unsure, and none converts a value."""

import operator
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from answerseal._encoding import jcs
from answerseal._errors import InvalidInputError
from answerseal._rules import paths, shell
from answerseal._rules.shell import UNREADABLE, Command
from answerseal._rules.truth import NO, UNSURE, YES, Truth, whether

MISSING: Any = object()
BOUNDS = {
    "above": operator.gt,
    "at_least": operator.ge,
    "below": operator.lt,
    "at_most": operator.le,
}
# By the first character of their JSON. All else is a number.
_TYPES = {"t": bool, "f": bool, '"': str, "[": list, "{": dict, "n": type(None)}


class Call(NamedTuple):
    """A call as the model sent it. `cwd` is the folder in which it would run, if that is known."""

    name: str
    args: Mapping[str, Any]
    cwd: str | None = None


class Condition(NamedTuple):
    """The tests on one argument. A test that is not given is empty.

    `allowing` is true under `[[allow]]`, where a test must hold of every value, and strictly.
    """

    argument: str
    allowing: bool
    default: Any = MISSING
    one_of: frozenset[str] = frozenset()  # as canonical JSON
    bounds: tuple[tuple[str, float], ...] = ()
    under: tuple[str, ...] = ()
    runs: tuple[tuple[str, ...], ...] = ()
    paths: tuple[str, ...] = ()

    def value_in(self, call: Call) -> Any:
        return call.args.get(self.argument, self.default)

    def on_value(self, call: Call) -> Truth:
        """What the tests say of the argument as a whole. `on_commands` does the rest."""
        value = self.value_in(call)
        values = value if isinstance(value, list | tuple) else [value]
        if value is MISSING:
            return UNSURE
        if self.one_of and _canonical(value) in self.one_of:
            values = [value]  # The whole list equals a listed value.
        answers = (self._on_one(each, call.cwd) for each in values)
        return (min if self.allowing else max)(answers, default=UNSURE)

    def _on_one(self, value: Any, cwd: str | None) -> Truth:
        answer = YES
        if self.one_of:
            answer = min(answer, _is_one_of(value, self.one_of))
        if self.bounds:
            answer = min(answer, _is_in_range(value, self.bounds))
        if self.under:
            test = paths.is_within if self.allowing else paths.may_be_within
            answer = min(answer, test(value, cwd, self.under) if _is_a_path(value) else UNSURE)
        return answer

    def on_commands(self, commands: Sequence[Command], cwd: str | None) -> Truth:
        if self.allowing:
            return min(self._allows(command, cwd) for command in commands)
        return max(map(self._catches, commands))

    def further_words(self, command: Command) -> tuple[str, ...] | None:
        """Under `[[allow]]`: what follows the listed words, if the command starts with any."""
        sizes = [len(start) for start in self.runs if command.words[: len(start)] == start]
        return command.words[max(sizes) :] if sizes else None

    def _allows(self, command: Command, cwd: str | None) -> Truth:
        if not command.plain:
            return UNSURE
        if (further := self.further_words(command)) is None:
            return NO
        return paths.stays_within(further, cwd, self.paths) if self.paths else YES

    def _catches(self, command: Command) -> Truth:
        if command.words:
            program = shell.program_of(command.words[0])
            for wanted, *others in self.runs:
                if not _word_matches(wanted, program):
                    continue
                words = iter(command.words[1:])  # Each search goes on from the last one's match.
                if all(any(_word_matches(other, word) for word in words) for other in others):
                    return YES
        return NO if command.plain else UNSURE


def commands_in(value: Any, call: Call) -> list[Command]:
    """The commands of a shell line, or of a list of lines. There is always at least one."""
    lines = value if isinstance(value, list | tuple) else [value]
    is_powershell = re.search("powershell|pwsh", call.name, re.IGNORECASE)
    commands = []
    for line in lines:
        if isinstance(line, str) and not is_powershell:
            commands += shell.commands_of(line, lambda words: _stays(words, call.cwd))
        else:
            commands.append(UNREADABLE)
    return list(dict.fromkeys(commands)) or [UNREADABLE]


def as_one_command(value: Any) -> Command | None:
    """Some tools take a list for the words of one command, and not for several lines."""
    if isinstance(value, list | tuple) and value[1:] and all(isinstance(w, str) for w in value):
        return Command(tuple(value), shell.is_plain(tuple(value)))
    return None


def _stays(words: tuple[str, ...], cwd: str | None) -> bool:
    return len(words) == 2 and words[0] == "cd" and paths.is_same_folder(words[1], cwd)


def _word_matches(pattern: str, word: str) -> bool:
    if "*" not in pattern:
        return pattern == word
    return fnmatchcase(word, pattern.replace("[", "[[]").replace("?", "[?]"))


def _is_one_of(value: Any, texts: frozenset[str]) -> Truth:
    """An unlisted value is unsure unless all those listed have its type: "5" may mean 5."""
    if (text := _canonical(value)) is None:
        return UNSURE
    if text in texts:
        return YES
    return NO if len({_TYPES.get(each[0]) for each in (text, *texts)}) == 1 else UNSURE


def _canonical(value: Any) -> str | None:
    try:
        return jcs.canonicalise(value, "value")
    except InvalidInputError:
        return None


def is_number(value: Any) -> bool:
    if isinstance(value, float):
        return abs(value) < float("inf")
    return isinstance(value, int) and not isinstance(value, bool)


def is_empty_range(bounds: Sequence[tuple[str, float]]) -> bool:
    lower = [(BOUNDS[test], bound) for test, bound in bounds if test in ("above", "at_least")]
    upper = [(BOUNDS[test], bound) for test, bound in bounds if test in ("below", "at_most")]
    return not all(
        over(high, low) and under(low, high) for over, low in lower for under, high in upper
    )


def _is_in_range(value: Any, bounds: Sequence[tuple[str, float]]) -> Truth:
    if not is_number(value):
        return UNSURE
    return whether(all(BOUNDS[test](value, bound) for test, bound in bounds))


def _is_a_path(value: Any) -> bool:
    """Tools trim a path, unquote it, expand it or take it for a URL, each in its way."""
    if not isinstance(value, str) or not 0 < len(value) <= paths.LONGEST_PATH:
        return False
    if value != value.strip() or re.match(r"""["'$%]|[A-Za-z][\w+.-]+:/""", value):
        return False
    # As a glob, `{..,src}/*` and `**/../x` may lead elsewhere, and `../*` may start at another
    # argument's folder. `*.{ts,tsx}` stays where it starts.
    has_odd_braces = "{" in re.sub(r"\{\w[\w.-]*(?:,\w[\w.-]*)*\}", "", value)
    return not (has_odd_braces or ("*" in value and ".." in value.split("/")))
