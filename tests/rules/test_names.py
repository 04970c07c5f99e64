"""A name that guards nothing is an error."""

from dataclasses import replace

import pytest

from answerseal import InvalidInputError
from answerseal._rules import claude, names
from answerseal._rules.demands import Demand
from answerseal._rules.rules import Rules, refuse_hidden
from tests.rules.conftest import ASK_ALL, table


def asking(*listed, **more):
    return Rules(dict.fromkeys(listed, Demand()), **more)


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        *(("refunds", "refund"), ("refund", "refunds"), ("Refund", "refund"), ("DB_*", "db-drop")),
        *(("send-mail", "send_mail"), ("sendMail", "send__mail"), ("db__*", "db.drop")),
    ],
)
def test_a_tool_that_is_nearly_a_listed_one_is_refused(project, name, tool):
    for kind in ("approve", "deny"):
        project.load(table(kind, tools=name))
        assert project.why(tool).startswith(f"The rules name {name!r}, which differs from {tool!r}")
        assert (project.says(tool), project.rules.chooses(tool)) == ("deny", True)
    for own, verdict in ((f"exempt = {tool!r}\n", "allow"), (table("allow", tools=tool), "deny")):
        assert project.load(own, table("approve", tools=name)).says(tool) == verdict
    assert (
        project.load(table("deny", "when.a.above = 1", tools=[name, tool])).says(tool, a=1)
        == "allow"
    )


@pytest.mark.parametrize(
    ("name", "tool"), [("read_*", "readme"), ("refund", "refunded"), ("a", "b")]
)
def test_another_tool_is_not_taken_for_a_misspelling(project, name, tool):
    project.load(table("approve", tools=name), table("allow", tools=f"{tool}s"))
    assert (project.says(tool), project.rules.chooses(tool)) == ("allow", False)


def test_a_tool_is_chosen_if_any_table_might_ask_or_deny(project):
    project.load(table("approve", tools="a*"), table("deny", tools="b"), table("allow", tools="c*"))
    assert [project.rules.chooses(tool) for tool in ("ax", "b", "cx")] == [True, True, False]


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("refunds", "refund"),
        ("pay", "Billing_tools_PAY"),
        ("*pay*x", "play"),
        ("pay*", "Billing_tools_PAY"),
    ],
)
def test_where_the_tools_are_known_a_name_must_match_one(name, nearest):
    tools = ["refund", "Billing_tools_PAY", "play"]
    rules = asking("ref*", "play", name, tools_are_known=True)
    with pytest.raises(InvalidInputError) as caught:
        rules.check_names(tools)
    assert str(caught.value).startswith(f"approve: {name!r} matches no tool")
    assert f"The nearest tool is {nearest!r}." in str(caught.value)
    replace(rules, may_be_absent=("x", name[:-1] + "*")).check_names(tools)


def test_known_tools_need_no_guessing_but_for_a_name_that_may_be_absent():
    rules = asking("refund", "b", tools_are_known=True)
    assert rules.misspelling_of("refunds") is None
    assert replace(rules, may_be_absent=("refund",)).misspelling_of("refunds") == "refund"
    with pytest.raises(InvalidInputError, match=r"no call may run\. Correct the name"):
        rules.check_names([])
    Rules({"absent": False}, tools_are_known=True).check_names([])


@pytest.mark.parametrize(
    ("listed", "hidden"),
    [
        (["db_*", "db_drop_*"], [("db_drop_*", "db_*")]),
        (["db_drop_*", "db_*", "db_drop"], []),
        (["*_x", "*", "a*b_x"], [("a*b_x", "*_x")]),
        (["a*b*c", "a*d*c", "a*d*e*c"], [("a*d*e*c", "a*d*c")]),
        (["*a*", "*b", "a*b"], [("a*b", "*a*")]),
        (["x*", "*", "*x*", "x*y"], [("*x*", "*"), ("x*y", "x*")]),
    ],
)
def test_a_pattern_is_hidden_by_the_first_that_matches_all_its_tools(listed, hidden):
    assert list(names.hidden(listed)) == hidden


def test_a_hidden_pattern_in_a_mapping_is_refused_naming_both():
    cause = r"^approve: 'db_drop_\*' never applies, because 'db_\*' comes first\. Put the narrower"
    with pytest.raises(InvalidInputError, match=cause):
        refuse_hidden({"db_*": Demand(), "db_drop_*": Demand(timeout=5)}, {})


@pytest.mark.parametrize("name", ["Edit|Write", "Bash(git:*)", "Bash "])
def test_claude_codes_own_spellings_are_refused(project, name):
    claude.adapted(project.load(ASK_ALL, table("deny", tools="mcp__Db-2__*")).rules)
    with pytest.raises(InvalidInputError, match=r"^deny\[0\]: .* can match no tool of Claude's"):
        claude.adapted(project.load(ASK_ALL, table("deny", tools=name)).rules)
    with pytest.raises(InvalidInputError, match=r"^approve: "):
        claude.adapted(asking(name))


def test_only_a_full_path_is_an_events_working_folder():
    assert [claude.cwd_of({"cwd": cwd}) for cwd in ("/a", "a", 5)] == ["/a", None, None]


def test_a_name_without_a_star_is_no_pattern():
    assert [names.matches("a?", tool) for tool in ("a?", "ab")] == [True, False]


def test_a_name_is_given_in_full_by_an_entry_or_a_table(project):
    tables = table("approve", tools=["a", "c*"]), table("deny", tools=["b", "d*"])
    rules = project.load(*tables).rules
    assert [rules.gives_in_full(name) for name in "abcd"] == [True, True, False, False]
