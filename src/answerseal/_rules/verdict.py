"""From rules and a call to a verdict. The step numbers are those of docs/rules.md.

What cannot be judged never runs unasked, and never runs on fewer people's word than it might have
needed. Nothing here depends on the order of the tables.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from answerseal._rules import paths, wording
from answerseal._rules.demands import Demand, Refusal, combine
from answerseal._rules.rules import Outcome, Rules, Table
from answerseal._rules.shell import Command
from answerseal._rules.truth import NO, UNSURE, YES, Truth
from answerseal._rules.when import Call, as_one_command, commands_in


class Allow(NamedTuple):
    """The call may run unasked.

    `otherwise` applies if it must ask all the same. `in_full` says that a rule which gives the
    tool's very name let it run, and no mere pattern.
    """

    why: str
    otherwise: Demand
    in_full: bool


class Ask(NamedTuple):
    """`why` is for the approver, and is empty if the tool's name alone is the cause.

    `commands` are those that ask. `grantable` is None unless a grant may cover the call. It then
    holds the commands that each need one, if the offer names a shell line.
    """

    why: str
    demand: Demand
    commands: tuple[Command, ...] = ()
    grantable: tuple[Command, ...] | None = None


Verdict: TypeAlias = Allow | Ask | Refusal
_ANYONE = Demand()


class _Part(NamedTuple):
    """One command of the call's shell line, or else the whole call, and what each table says."""

    command: Command | None
    answers: list[tuple[Table, Truth]]
    argument: str | None = None  # the one that holds `command`

    def tables(self, kind: str, answer: Truth) -> list[Table]:
        return [table for table, said in self.answers if table.kind == kind and said is answer]


def judge(
    rules: Rules,
    call: Call,
    defaults: Demand = _ANYONE,
    evaluate: Callable[[Callable[..., Any]], Outcome] | None = None,
) -> Verdict:
    """`defaults` fills the demands' gaps. `evaluate` runs an entry that is a function."""
    if misspelt := rules.misspelling_of(call.name):
        return Refusal(wording.misspelt(misspelt, call.name))
    entry, by_function = rules.entry(call.name), False
    if callable(entry):
        entry, by_function = evaluate(entry) if evaluate else Refusal(wording.FAILED), True
    if isinstance(entry, Refusal):
        return entry
    default = defaults if entry is False else entry.over(defaults)
    parts = _parts(rules.tables_for(call.name), call)

    if denying := [table for part in parts for table in part.tables("deny", YES)]:  # step 1
        return Refusal(wording.denied(denying, call))

    demands: list[Demand] = []
    notes, asking, allowing = wording.Notes(call), [], []
    protection = _protection(rules, call, parts)
    for part in parts:
        applying = part.tables("approve", YES)  # step 2
        found = [table.demand.over(default) for table in applying]
        notes.applies(applying, part.command)

        allows = [] if protection else part.tables("allow", YES)  # step 3
        allowing += allows
        if not (found or allows or entry is False):
            found.append(default)
            notes.reason(rules.reasons.get(rules.key_for(call.name), ""))
            notes.not_allowed([t for t, _ in part.answers], part.command, protection)

        unsure, may_deny = part.tables("approve", UNSURE), part.tables("deny", UNSURE)  # step 4
        found += [table.demand.over(default) for table in unsure]
        if may_deny and not found:
            found.append(default)
        notes.unsure(unsure + may_deny, part.command)

        demands += found
        asking += [part] if found else []

    if not demands:
        by_table = bool(allowing) and all(call.name in table.tools for table in allowing)
        in_full = by_table or (by_function and call.name in rules.entries)
        return Allow(wording.allowed(allowing), default, in_full)
    if (demand := combine(demands)) is None:
        return Refusal(notes.conflict())
    commands = tuple(part.command for part in asking if part.command)
    offer = None if protection else demand.grant
    grantable = _grantable(rules, call, offer.command, parts, asking) if offer else None
    return Ask(notes.why(), demand, commands, grantable)


def _grantable(
    rules: Rules, call: Call, argument: str | None, parts: list[_Part], asking: list[_Part]
) -> tuple[Command, ...] | None:
    """For a call whose only demand is the default entry's. Every test must have judged it."""
    for test in (test for table in rules.tables_for(call.name) for test in table.when):
        commands = commands_in(test.value_in(call), call) if test.runs else []
        answers = (test.on_commands([command], call.cwd) for command in commands)
        if UNSURE in (test.on_value(call), *answers):
            return None

    needing = [part.command for part in parts if part.command]
    if argument is not None:
        if not isinstance(line := call.args.get(argument), str):
            return None
        if any(part.argument == argument for part in parts):
            needing = [
                part.command for part in asking if part.command and part.argument == argument
            ]
        else:
            needing = commands_in(line, call)
        # What a command reads from a pipe may be a program, and is no part of its words.
        if not needing or any(command.piped or not command.plain for command in needing):
            return None

    # An agent must not switch its own gate off under a grant, any more than unasked.
    named = list(paths.named_by(word for command in needing for word in command.words[1:]))
    texts = [*_texts(call.args), *named]
    if paths.any_is_hidden(texts if argument is None else named, call.cwd, rules.project):
        return None
    if _own_files(rules, call, texts, ["."] if needing else [], rules.project):
        return None
    return () if argument is None else tuple(needing)


def _parts(tables: Sequence[Table], call: Call) -> list[_Part]:
    """The call, once for each command of each argument that some table reads as a shell line."""
    shell_tests = [test for table in tables for test in table.when if test.runs]
    given = sorted({test.argument for test in shell_tests} & call.args.keys())
    lines = {name: commands_in(call.args[name], call) for name in given}
    if not lines:
        return [_Part(None, [(table, _answer(table, call, lines)) for table in tables])]
    parts = []
    for name, commands in lines.items():
        rest = [(table, _answer(table, call, lines, but=name)) for table in tables]
        for command in commands:
            answers = [(t, _on_command(t, said, name, command, call)) for t, said in rest]
            parts.append(_Part(command, answers, name))
        if command_ := as_one_command(call.args[name]):
            # The list may be one command and its words. That reading can only make the call ask.
            answers = [(t, _on_command(t, said, name, command_, call)) for t, said in rest]
            doubts = [(t, UNSURE) for t, said in answers if said is not NO]
            parts[-1].answers.extend(doubts)
    return parts


def _answer(
    table: Table, call: Call, lines: Mapping[str, list[Command]], but: str | None = None
) -> Truth:
    """What the table says, leaving out the `runs` test on the argument `but`."""
    answer = YES
    for test in table.when:
        answer = min(answer, test.on_value(call))
        if test.runs and test.argument != but:
            commands = lines.get(test.argument) or commands_in(test.value_in(call), call)
            answer = min(answer, test.on_commands(commands, call.cwd))
    return answer


def _on_command(table: Table, rest: Truth, argument: str, command: Command, call: Call) -> Truth:
    for test in table.when:
        if rest is not NO and test.runs and test.argument == argument:
            return min(rest, test.on_commands([command], call.cwd))
    return rest


def _protection(rules: Rules, call: Call, parts: Sequence[_Part]) -> str:
    """Why no `[[allow]]` covers this call, whatever it tests. It is empty if one may."""
    allowing = {table.label: table for part in parts for table in part.tables("allow", YES)}
    if not allowing:
        return ""
    tests = [test for table in allowing.values() for test in table.when]
    words = [word for part in parts if part.command for word in part.command.words[1:]]
    texts = [*_texts(call.args), *paths.named_by(words)]
    # `ls .` must not ask because the rules lie in the project. But where the folder above it is
    # allowed too, a call could move the project aside, and change the rules there.
    folders = [folder for test in tests for folder in test.under + test.paths]
    spared = None if paths.any_is_above(folders, rules.project) else rules.project
    # A search that names no folder starts at a default, or at the working folder.
    starts = list(_texts(*(test.value_in(call) for test in tests if test.under)))
    starts += ["."] if any(test.runs for test in tests) else []
    return _own_files(rules, call, texts, starts, spared)


def _own_files(
    rules: Rules, call: Call, texts: list[str], starts: list[str], spared: str | None
) -> str:
    """The cause, if a text names one of the gate's files, or a search could come upon a secret."""
    if paths.reaches(texts, call.cwd, rules.protected, spared):
        return wording.PROTECTED
    if not rules.secrets:
        return ""
    return (
        wording.MAY_SEARCH if paths.reaches(texts + starts, call.cwd, rules.secrets, None) else ""
    )


def _texts(*given: object) -> Iterator[str]:
    values = list(given)
    while values:
        value = values.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, Mapping):
            values += value.values()
        elif isinstance(value, list | tuple):
            values += value
