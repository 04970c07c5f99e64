"""Tests on values, the verdict's four steps, and how demands combine."""

import pytest

from answerseal import InvalidInputError
from answerseal._rules.demands import Demand, Refusal
from answerseal._rules.rules import Rules
from answerseal._rules.verdict import Allow, judge
from answerseal._rules.when import Call
from tests.rules.conftest import ASK_ALL, people, table, who

ANSWERS = {"deny": "yes", "allow": "no", "ask": "unsure"}
LARGE = "when.n.above = 1000"


@pytest.mark.parametrize(
    ("test", "yes", "no", "unsure"),
    [
        (
            "above = 5",
            [5.000001, 10**400, [1, 6]],
            [5, 5.0, [1, 2]],
            ["6", True, None, [], [1, "6"]],
        ),
        ("at_least = 5", [5, 5.0], [4.9], [float("nan"), float("inf"), float("-inf"), [[6]]]),
        ("below = 5", [4], [5], [{}]),
        ("at_most = 9007199254740992", [2.0**53], [2**53 + 1], []),
        ("above = 1, below = 3, one_of = [2, 4]", [2, 2.0], [1, 2.5, 4], ["2"]),
        ("at_least = 5, at_most = 5", [5], [4, 6], []),
        ("one_of = [1]", [1, 1.0, [2, 1]], [2, -1, 0.5], [True, "1", None, {}, float("nan")]),
        ("one_of = [true]", [True], [False], [1, "true", None]),
        ("one_of = ['5']", ["5"], ["6", ""], [5]),
        ("one_of = ['a', 1]", ["a", 1], [], ["1", 2]),
        ("one_of = [[1, 2]]", [[1, 2], [[1, 2]]], [[[1]]], [[1], {}]),
        ("one_of = [{ a = 1 }]", [{"a": 1}], [{"a": 2}], ["a"]),
    ],
)
def test_a_test_says_yes_no_or_unsure(project, test, yes, no, unsure):
    project.load(table("deny", f"when.n = {{ {test} }}"))
    for answer, values in {"yes": yes, "no": no, "unsure": unsure}.items():
        assert [ANSWERS[project.says(n=value)] for value in values] == [answer] * len(values)
    assert ANSWERS[project.says(other=1)] == "unsure"


def test_a_default_stands_for_a_missing_value_alone(project):
    project.load(table("deny", "when.n = { above = 5, default = 0 }"))
    assert (project.says(), project.says(n=None), project.says(n=6)) == ("allow", "ask", "deny")


def test_an_allowance_needs_yes_for_every_value_and_every_argument(project):
    project.load(ASK_ALL, table("allow", "when.n.below = 5", "when.m.one_of = ['a']"))
    assert project.says(n=[1, 2], m="a") == "allow"
    for n, m in (([1, 5], "a"), ([], "a"), ("1", "a"), (1, "b")):
        assert project.says(n=n, m=m) == "ask"
    assert project.says("other", n=1, m="a") == "ask"


def test_a_denial_beats_asking_which_beats_allowing_and_exemption(project):
    tables = table("allow"), table("approve", "when.n.above = 1"), table("deny", "when.n.above = 2")
    for start in (ASK_ALL, "exempt = ['t']\n", ""):
        project.load(start, *tables)
        assert [project.says(n=n) for n in (1, 2, 3, "3")] == ["allow", "ask", "deny", "ask"]


def test_a_table_takes_its_missing_fields_from_the_default_entry(project):
    policy = project.policy("two.json", "bob")
    project.load(
        table("approve", people("ann"), "allow_edits = true", "timeout = 60"),
        table("approve", "when.n.one_of = [1]", "timeout = 90"),
        table("approve", "when.n.one_of = [2]", people("bob"), "allow_edits = false"),
        table("approve", "when.n.one_of = [3]", "policy = 'two.json'"),
    )
    assert project.verdict(n=0).demand == Demand((who("ann"),), None, True, 60)
    assert project.verdict(n=1).demand == Demand((who("ann"),), None, True, 90)
    assert project.verdict(n=2).demand == Demand((who("bob"),), None, False, 60)
    demand = project.verdict(n=3).demand
    assert demand._replace(policy=demand.policy()) == Demand(None, policy, False, 60)


def test_the_gates_settings_fill_what_is_still_missing(project):
    defaults = Demand((who("ann"),), None, True, 60, "a context")
    project.load(table("approve", tools="u"), table("approve", LARGE), table("allow", tools="u"))
    assert judge(project.rules, Call("t", {"n": 5000}), defaults).demand == defaults
    for tool in "tu":
        assert judge(project.rules, Call(tool, {"n": 5}), defaults).otherwise == defaults


def test_a_number_sent_as_text_still_goes_to_the_named_people(project):
    project.load(ASK_ALL, "timeout = 9\n", table("approve", LARGE, people("ann")))
    assert project.verdict(n=5).demand.responders is None
    assert project.verdict(n="5000").demand == Demand((who("ann"),), None, False, 9)


def test_an_unsure_denial_asks_the_default_entrys_people_unless_a_table_applies(project):
    tables = (
        table("allow"),
        table("deny", "when.m.above = 1"),
        table("approve", LARGE, people("bob")),
    )
    project.load(table("approve", people("ann")), *tables)
    assert project.verdict(n=1).demand.responders == (who("ann"),)
    assert project.verdict(n=5000).demand.responders == (who("bob"),)


def test_edits_need_every_demands_leave_and_the_shortest_time_out_stands(project):
    project.load(
        table("approve", "when.n.above = 1", "allow_edits = true", "timeout = 60"),
        table("approve", "when.n.above = 2", "allow_edits = true", people("ann", "bob")),
        table("approve", "when.n.above = 3", "timeout = 30", people("bob", "ann")),
    )
    both = who("ann"), who("bob")
    assert project.verdict(n=3).demand == Demand(both, None, True, 60)
    assert project.verdict(n=4).demand == Demand(both, None, False, 30)


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        (people("ann"), people("bob"), "deny"),
        (people("ann"), people("ann", "bob"), "deny"),
        (people("ann"), "policy = 'a.json'", "deny"),
        ("policy = 'a.json'", "policy = 'b.json'", "deny"),
        ("policy = 'a.json'", "policy = 'copy.json'", "ask"),
        ("policy = 'a.json'", "", "ask"),
        ("timeout = 1", "timeout = 2", "ask"),
    ],
)
def test_two_demands_that_name_different_people_refuse_the_call(project, first, second, verdict):
    (project.folder / "copy.json").write_text(project.policy("a.json", "ann").to_json())
    project.policy("b.json", "bob")
    tables = (table("approve", f"when.c.runs = '{c}'", d) for c, d in (("a", first), ("b", second)))
    project.load(*tables)
    assert (project.says(c="a"), project.says(c="b"), project.says(c="a; b")) == (
        "ask",
        "ask",
        verdict,
    )


def test_a_verdict_lists_the_commands_that_ask(project):
    project.load(ASK_ALL, table("allow", "when.c.runs = 'ls'"))
    assert [c.words for c in project.verdict(c="a 1; ls; b; a 1").commands] == [("a", "1"), ("b",)]
    assert project.verdict("other").commands == ()


def test_only_a_rule_with_the_tools_very_name_allows_it_in_full(project):
    project.load("exempt = ['e']\n", ASK_ALL, table("allow"), table("allow", tools="u*"))
    assert [project.verdict(tool).in_full for tool in "tue"] == [True, False, False]
    rules = Rules({"t": print, "*": print})
    assert [judge(rules, Call(t, {}), evaluate=lambda _: False).in_full for t in "tu"] == [
        True,
        False,
    ]


def test_an_entry_that_is_a_function_decides_or_else_refuses():
    rules, call, refusal = Rules({}, by_name={"t": print}.get), Call("t", {}), Refusal("No.")
    assert judge(rules, call, evaluate={print: refusal}.get) == refusal
    assert judge(rules, call, evaluate=lambda _: Demand(timeout=5)).demand.timeout == 5
    own = Demand(context="its own")
    assert judge(rules, call, Demand(context="the gate's"), lambda _: own) == ("", own, (), None)
    assert isinstance(judge(rules, call, evaluate=lambda _: False), Allow)
    assert "could not be evaluated" in judge(rules, call).reason
    with pytest.raises(InvalidInputError, match=r"^reason"):
        Refusal("")


def test_the_order_of_equal_lists_of_people_does_not_follow_the_tables(project):
    tables = [table("approve", LARGE, people(*names)) for names in ("ab", "ba")]
    assert project.load(*tables).verdict().demand == project.load(*tables[::-1]).verdict().demand
