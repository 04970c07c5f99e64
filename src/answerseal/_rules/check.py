"""Finding the tables of a rules file that load, and yet do less than they seem to."""

import re
from collections.abc import Iterator
from itertools import combinations

from answerseal._rules import names, wording
from answerseal._rules.demands import combine
from answerseal._rules.rules import Rules, Table
from answerseal._rules.shell import Command
from answerseal._rules.truth import YES
from answerseal._rules.when import BOUNDS, Condition, is_empty_range


def faults(rules: Rules) -> Iterator[str]:
    """A sentence for each table that is hidden, dead or overlapping."""
    yield from _of_names(rules)
    yield from _of_patterns(rules)
    for table in rules.tables:
        if table.kind == "allow" and not any(_could_ask(rules, name) for name in table.tools):
            yield f"{table.label} is dead: no default entry asks about its tools."
        elif table.kind == "allow" and (name := rules.left_open_by(table)):
            yield f"{table.label} is dead for {name!r}, which has no default entry."
        stronger = {"allow": ("approve", "deny"), "approve": ("deny",), "deny": ()}[table.kind]
        for other in rules.tables:
            if other.kind in stronger and _covers(other, table):
                yield f"{table.label} is hidden: {other.label} applies wherever it does, and wins."
    asking = [table for table in rules.tables if table.kind == "approve"]
    for first, second in combinations(asking, 2):
        if combine([first.demand, second.demand]) is None and _may_meet(first, second):
            yield (
                f"{first.label} and {second.label} overlap and name different people, so a call "
                "that meets both is refused."
            )


def _of_names(rules: Rules) -> Iterator[str]:
    listed = rules.all_names()
    for name, label in listed:
        if re.search(r"[\s(|,]", name):
            yield f"{label}: {name!r} is no tool's name. {wording.NAMES_ALONE}."
    for table in (table for table in rules.tables if table.kind != "allow"):
        others = [
            each for each in listed if not any(names.matches(t, each[0]) for t in table.tools)
        ]
        for name in (name for name in table.tools if name not in rules.entries):
            for other, label in (each for each in others if names.resembles(name, each[0])):
                yield (
                    f"{table.label}: {name!r} is nearly {other!r} in {label}. Correct it, or give "
                    "both tools a default entry."
                )


def _of_patterns(rules: Rules) -> Iterator[str]:
    hidden = dict(names.hidden(rules.entries))
    for pattern, earlier in hidden.items():
        yield f"{rules.labels[pattern]}: {pattern!r} is hidden by {earlier!r}, which comes first."
    chosen = [n for n, entry in rules.entries.items() if "*" in n and entry is not False]
    for first, second in combinations((name for name in chosen if name not in hidden), 2):
        differ = rules.entries[first] != rules.entries[second]
        if differ and names.overlap(first, second) and not names.matches(second, first):
            yield (
                f"{rules.labels[second]}: {second!r} overlaps {first!r} in {rules.labels[first]}, "
                "which decides for a tool that matches both."
            )


def _could_ask(rules: Rules, name: str) -> bool:
    if rules.entry(name) is not False:
        return True
    chosen = (key for key, entry in rules.entries.items() if entry is not False)
    return "*" in name and any(_share_a_tool(name, key) for key in chosen)


def _share_a_tool(first: str, second: str) -> bool:
    if "*" in first and "*" in second:
        return names.overlap(first, second)
    return names.matches(first, second) or names.matches(second, first)


def _covers(wide: Table, narrow: Table) -> bool:
    """Whether `wide` says yes to every call to which `narrow` does."""
    tests = {test.argument: test for test in narrow.when}
    return all(any(names.matches(w, name) for w in wide.tools) for name in narrow.tools) and all(
        test.argument in tests and _implies(tests[test.argument], test) for test in wide.when
    )


def _implies(narrow: Condition, wide: Condition) -> bool:
    commands = [Command(words, plain=True) for words in narrow.runs]
    holds = (
        not wide.one_of or frozenset() < narrow.one_of <= wide.one_of,
        all(any(_is_tighter(own, bound) for own in narrow.bounds) for bound in wide.bounds),
        not wide.under or (narrow.under and all(_is_in(f, wide.under) for f in narrow.under)),
        not wide.runs or (commands and all(wide.on_commands([c], None) is YES for c in commands)),
    )
    return all(holds)


def _is_tighter(own: tuple[str, float], other: tuple[str, float]) -> bool:
    is_lower = (own[0] in ("above", "at_least"), other[0] in ("above", "at_least"))
    return own == other or (is_lower[0] == is_lower[1] and BOUNDS[other[0]](own[1], other[1]))


def _is_in(folder: str, folders: tuple[str, ...]) -> bool:
    return any(f"{folder}/".startswith(each.rstrip("/") + "/") for each in folders)


def _may_meet(first: Table, second: Table) -> bool:
    """Whether one call, or one command of a line, might make both tables say yes."""
    if not any(_share_a_tool(a, b) for a in first.tools for b in second.tools):
        return False
    theirs = {test.argument: test for test in second.when}
    return not any(_excludes(t, theirs[t.argument]) for t in first.when if t.argument in theirs)


def _excludes(a: Condition, b: Condition) -> bool:
    if a.one_of and b.one_of and a.one_of.isdisjoint(b.one_of):
        return True
    if a.under and b.under:
        return not any(_is_in(f, y.under) for x, y in ((a, b), (b, a)) for f in x.under)
    if a.runs and b.runs:
        commands = [(Command(words, True), y) for x, y in ((a, b), (b, a)) for words in x.runs]
        return not any(test.on_commands([command], None) is YES for command, test in commands)
    return is_empty_range((*a.bounds, *b.bounds))
