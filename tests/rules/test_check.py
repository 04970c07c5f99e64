"""Tables that load, and yet do less than they seem to."""

import pytest

from answerseal import InvalidInputError
from answerseal._rules.check import faults
from answerseal.cli._hook_start import checked
from tests.rules.conftest import ASK_ALL, people, table


def found(project, *tables):
    return list(faults(project.load(*tables).rules))


def test_patterns_that_are_hidden_or_overlap_are_found(project):
    assert found(project, table("approve", tools=["db_*", "db_drop_*"])) == [
        "approve[0]: 'db_drop_*' is hidden by 'db_*', which comes first."
    ]

    def beside(first, second):
        return found(
            project, table("approve", tools=first), table("approve", "timeout = 5", tools=second)
        )

    assert beside("db_*", "*_drop") == [
        "approve[1]: '*_drop' overlaps 'db_*' in approve[0], which decides for a tool that "
        "matches both."
    ]
    assert (
        len(beside("ab*c*z", "a*d*yz"))
        == len(beside("*yz", "a*z"))
        == len(beside("z*b", "*ab"))
        == 1
    )
    for pair in (("db_drop_*", "db_*"), ("a*", "b*"), ("*a", "*b"), ("a*", "ab"), ("a*x*", "b*y*")):
        assert beside(*pair) == []
    assert found(project, table("approve", tools=["db_*", "*_drop"])) == []
    assert found(project, "exempt = 'read_*'\n", table("approve", tools="*_secret")) == []


@pytest.mark.parametrize(
    ("chosen", "allowed", "is_dead"),
    [
        *(("a", "b", True), ("a*", "b*", True), ("a", "ab*", True), ("*x", "ex", True)),
        *(("a", "e*", True), ("ab", "a*", False), ("a*", "*b", False), ("a", ["e", "a"], False)),
    ],
)
def test_an_allowance_for_tools_that_never_ask_is_dead(project, chosen, allowed, is_dead):
    tables = "exempt = 'e*'\n", table("approve", tools=chosen), table("allow", tools=allowed)
    dead = "allow[0] is dead: no default entry asks about its tools."
    assert found(project, *tables) == [dead] * is_dead


@pytest.mark.parametrize(
    ("narrow", "wide", "is_hidden"),
    [
        ("a.one_of = [1]", "a.one_of = [1, 2]", True),
        ("a.one_of = [1]", "a.one_of = [1]", True),
        ("a.one_of = [1, 2]", "a.one_of = [1]", False),
        ("a.one_of = [1]", "b.one_of = [1]", False),
        ("a.above = 1", "a.one_of = [1]", False),
        ("a.above = 5", "a.above = 5", True),
        ("a.above = 5", "a.at_least = 5", True),
        ("a.at_least = 6", "a.above = 5", True),
        ("a.at_least = 5", "a.above = 5", False),
        ("a.below = 4", "a.at_most = 5", True),
        ("a.below = 9", "a.above = 5", False),
        ("a.above = 1", "a.below = 5", False),
        ("a.under = 'x/y'", "a.under = ['x/', 'z']", True),
        ("a.under = ['X', 'xy']", "a.under = ['X', 'x']", False),
        ("a.under = 'X'", "a.under = 'X'", True),
        ("a.one_of = ['x']", "a.under = 'x'", False),
        ("a.runs = 'git push -f'", "a.runs = 'git push'", True),
        ("a.runs = ['git push', 'ls']", "a.runs = 'git'", False),
        ("a.one_of = ['ls']", "a.runs = 'git'", False),
    ],
)
def test_a_table_is_hidden_by_a_stronger_one_that_covers_it(project, narrow, wide, is_hidden):
    for weak, strong in (("allow", "approve"), ("allow", "deny"), ("approve", "deny")):
        tables = table(weak, f"when.{narrow}"), table(strong, f"when.{wide}", tools="t*")
        hidden = f"{weak}[0] is hidden: {strong}[0] applies wherever it does, and wins."
        assert found(project, *tables, ASK_ALL) == [hidden] * is_hidden
    assert found(project, table("allow", tools=["t", "u"]), table("deny"), ASK_ALL) == []


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        ("a.above = 1", "a.above = 5", True),
        ("a.above = 5", "a.at_most = 5", False),
        ("a.above = 5", "b.at_most = 5", True),
        ("a.one_of = [1]", "a.one_of = [2]", False),
        ("a.one_of = [1]", "a.one_of = [1, 2]", True),
        ("a.one_of = [1]", "a.below = 2", True),
        ("a.under = 'x'", "a.under = 'x/y'", True),
        ("a.under = 'x'", "a.under = 'y'", False),
        ("a.under = '/'", "a.one_of = ['/y']", True),
        ("a.runs = 'git'", "a.runs = 'git push'", True),
        ("a.runs = 'git pull'", "a.runs = 'git push'", False),
        ("a.runs = 'git'", "a.one_of = ['git']", True),
    ],
)
def test_tables_overlap_if_a_call_could_meet_different_people(project, first, second, overlap):
    def beside(first, second, name="bob", tools="t*"):
        ours = table("approve", f"when.{first}", people("ann"))
        return found(project, ours, table("approve", f"when.{second}", people(name), tools=tools))

    fault = (
        "approve[0] and approve[1] overlap and name different people, so a call that meets both "
        "is refused."
    )
    assert beside(first, second) == beside(second, first) == [fault] * overlap
    assert beside(first, second, name="ann") == beside(first, second, tools="tu*") == []


@pytest.mark.parametrize("name", ["Bash(npm:*)", "Edit|Write", "Edit,Write", "Edit Write"])
def test_a_name_in_another_programs_syntax_is_found(project, name):
    assert found(project, ASK_ALL, table("allow", tools=name)) == [
        f"allow[0]: {name!r} is no tool's name. Give each tool's name alone, with * for any text, "
        "and commands in when.command.runs."
    ]


def test_a_name_that_is_nearly_another_tables_is_found(project):
    denial = table("deny", "when.a.above = 1", tools="refunds")
    assert found(project, "exempt = 'refund'\n", denial) == [
        "deny[0]: 'refunds' is nearly 'refund' in exempt. Correct it, or give both tools a default "
        "entry."
    ]
    assert found(project, "exempt = ['refund', 'refunds']\n", denial) == []
    assert found(project, table("deny", tools=["refund", "refunds"])) == []
    assert (
        found(project, table("approve", tools=["refund", "*"]), table("allow", tools="refunds"))
        == []
    )


def test_an_allowance_for_a_tool_that_never_asks_stops_the_set_up(project):
    allow = '[[allow]]\ntools = ["deploy", "refund"]\nwhen.amount.at_most = 50\n'
    project.load(table("approve", tools=["deploy"]), allow)
    assert list(faults(project.rules)) == [
        "allow[0] is dead for 'refund', which has no default entry."
    ]
    with pytest.raises(InvalidInputError) as caught:
        checked(project.rules, "x")
    assert str(caught.value) == (
        "allow[0]: allows some calls of 'refund', but all the others would run unasked too. "
        "Name that tool in an [[approve]] table that has no `when`"
    )
    assert checked(project.load(table("approve", tools=["deploy", "ref*"]), allow).rules, "x")
