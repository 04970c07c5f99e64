"""The sentences that tell a model why its call was refused, and an approver why it asks."""

from collections.abc import Iterable, Sequence

from answerseal._encoding.display import printable, quoted
from answerseal._rules import paths
from answerseal._rules.rules import Table
from answerseal._rules.shell import Command
from answerseal._rules.truth import UNSURE, YES
from answerseal._rules.when import MISSING, Call, Condition

FAILED = "The tool's rule could not be evaluated on these arguments."
NAMES_ALONE = "Give each tool's name alone, with * for any text, and commands in when.command.runs"
PROTECTED = "It names the gate's own rules, policies, keys or secrets."
MAY_SEARCH = (
    "It could search a folder that holds the gate's keyring or secret. "
    "Keep those out of the folders that the rules allow."
)
_MOST_SENTENCES, _MOST_ITEMS = 4, 3


def misspelt(name: str, tool: str) -> str:
    return (
        f"The rules name {name!r}, which differs from {tool[:200]!r} only in case, punctuation or "
        "a final s. Their owner must correct that name, or give this tool an entry of its own."
    )


def denied(tables: Iterable[Table], call: Call) -> str:
    always = f"the tool is {quoted(call.name)}"
    reasons = {t.reason or f"It is forbidden when {_tests(t) or always}." for t in tables}
    return " ".join(sorted(reasons)[:_MOST_SENTENCES])


def allowed(tables: Sequence[Table]) -> str:
    if not tables:
        return "No rule asks about this call."
    return f"It is allowed by {_some(sorted({table.label for table in tables}))}."


class Notes:
    """What a verdict found on its way."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._reasons: set[str] = set()
        self._doubts: dict[str, dict[str, Table]] = {}
        self._unlisted: list[str] = []
        self._commands: set[Command | None] = set()

    def reason(self, text: str) -> None:
        if text:
            self._reasons.add(text)

    def applies(self, tables: Iterable[Table], command: Command | None) -> None:
        for table in tables:
            self._commands.add(command)
            self.reason(table.reason or f"A rule asks when {_tests(table)}.")

    def not_allowed(
        self, tables: Sequence[Table], command: Command | None, protection: str
    ) -> None:
        self._commands.add(command)
        tests = [test for table in tables if table.kind == "allow" for test in table.when]
        if protection:
            self.reason(protection)
        elif command and not command.plain:
            self._doubts.setdefault(_not_plain(command), {})
        elif command and all(test.further_words(command) is None for test in tests):
            self._unlisted.append(quoted(" ".join(command.words)))
        else:
            for test in tests:
                self.reason(_unmet(test, command, self._call))

    def unsure(self, tables: Iterable[Table], command: Command | None) -> None:
        for table in tables:
            doubts = [_doubt(t, self._call) for t in table.when if t.on_value(self._call) is UNSURE]
            self._doubts.setdefault(min(doubts or [_not_plain(command)]), {})[table.label] = table

    def why(self) -> str:
        sentences = []
        for doubt, tables in sorted(self._doubts.items()):
            # An approver most needs to know of a rule that might have forbidden the call.
            ranked = sorted(tables.values(), key=lambda t: (t.kind != "deny", t.label))
            listed = _some([_named(table) for table in ranked], "and")
            sentences.append(f"{doubt}, so {listed or 'it'} could not be judged.")
        if self._unlisted:
            sentences.append(f"No rule allows {_some(self._unlisted)}.")
        return " ".join([*sentences, *sorted(self._reasons)][:_MOST_SENTENCES])

    def conflict(self) -> str:
        lead = "Its rules name different people to approve it."
        if self._doubts:
            return f"{lead} {'. '.join(sorted(self._doubts))}. Mend that, and call again."
        if len(self._commands) > 1:
            return f"{lead} Split the line, and send each command as a call of its own."
        return f"{lead} {self.why()} Change those arguments so that only one of the rules applies."


def _not_plain(command: Command | None) -> str:
    where = f" at {quoted(command.obstacle)}" if command and command.obstacle else ""
    return f"The command is not a plain shell line{where}"


def _named(table: Table) -> str:
    if table.kind == "deny":
        return f"{table.label} (which forbids the call when {_tests(table)})"
    # An approver could take a table's commands for those of the line, so they are not quoted.
    lists_commands = any(test.runs for test in table.when)
    return table.label if lists_commands else f"{table.label} ({_tests(table)})"


def _unmet(test: Condition, command: Command | None, call: Call) -> str:
    """Why a test under `[[allow]]` fails. It is empty if it holds, or is for other commands."""
    if (said := test.on_value(call)) is not YES:
        lead = f"{_doubt(test, call)}. " if said is UNSURE else ""
        return f"{lead}It is allowed only when {_test(test)}."
    if not (command and test.paths) or (further := test.further_words(command)) is None:
        return ""
    folders = _some(test.paths)
    if (said := paths.stays_within((), call.cwd, test.paths)) is UNSURE:
        return "The call's working folder is not known."
    if said is not YES:
        return f"The working folder is not a visible one under {folders}, or holds a file HEAD."
    for word in further:
        if paths.stays_within([word], call.cwd, test.paths) is not YES:
            return f"{quoted(word)}, read as a path, is not a visible one under {folders}."
    return ""


def _doubt(test: Condition, call: Call) -> str:
    value, lead = test.value_in(call), f"The argument {quoted(test.argument)}"
    if value is MISSING:
        return f"{lead} is missing"
    if test.bounds:
        return f"{lead} is not a number"
    if test.under:
        return f"{lead} is not an exact path" + ("" if call.cwd else ", or needs a working folder")
    return f"{lead} is not of the type of {_some(sorted(test.one_of))}"


def _tests(table: Table) -> str:
    return " and ".join(map(_test, table.when))


def _test(test: Condition) -> str:
    said = [f"is {name.replace('_', ' ')} {bound}" for name, bound in test.bounds]
    if test.one_of:
        said.append(f"is {_some(sorted(test.one_of))}")
    if test.under:
        said.append(f"is {'a visible path ' if test.allowing else ''}under {_some(test.under)}")
    if test.runs:
        said.append(f"runs {_some([quoted(' '.join(words)) for words in test.runs])}")
    return f"{printable(test.argument)} {' and '.join(said)}"


def _some(items: Sequence[str], joint: str = "or") -> str:
    shown = [printable(item[:200]) for item in items[:_MOST_ITEMS]]
    if len(items) > _MOST_ITEMS:
        shown.append(f"{len(items) - _MOST_ITEMS} more")
    return f" {joint} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
