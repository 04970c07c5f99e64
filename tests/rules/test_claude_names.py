"""A name in the rules covers the tools that Claude's users mean by it."""

import pytest

from answerseal import InvalidInputError
from answerseal._rules import claude, file
from answerseal._rules.demands import Demand, Refusal
from answerseal._rules.rules import Rules
from answerseal._rules.verdict import Allow, judge
from answerseal._rules.when import Call
from tests.cli.shell import run
from tests.rules.conftest import ASK_ALL, people, table

RM = '[[KIND]]\ntools = "Bash"\nwhen.command.runs = ["rm"]\n'


def boss(name):
    return table("approve", 'reason = "Why."', people("boss"), tools=name)


def outcome(project, tables, tool, command="ls"):
    rules = claude.adapted(project.load(*tables).rules)
    verdict = judge(rules, Call(tool, {"command": command}, "/srv"))
    if isinstance(verdict, Allow | Refusal):
        return "allow" if isinstance(verdict, Allow) else "deny"
    assert ("Why." in verdict.why) == bool(verdict.demand.responders)
    return "boss" if verdict.demand.responders else "ask"


@pytest.mark.parametrize(
    ("name", "tool", "is_covered"),
    [
        ("mcp__billing", "mcp__billing__refund", True),
        ("mcp__my_bank", "mcp__my_bank__refund", True),
        ("mcp__billing", "mcp__plugin_finance_billing__refund", True),
        ("mcp__billing__refund", "mcp__plugin_finance_billing__refund", True),
        ("mcp__billing__re*", "mcp__claude_ai_billing__refund", True),
        ("mcp__plugin_finance_billing", "mcp__plugin_finance_billing__refund", True),
        ("mcp__billing", "mcp__billing2__refund", False),
        ("mcp__billing__refund", "mcp__billing__refund__all", False),
        ("mcp__billing__refund", "mcp__plugin_finance_billing__look_up", False),
        *(("Bash", tool, True) for tool in ("Bash", "Monitor", "PowerShell")),
        *(("Edit", tool, True) for tool in ("Write", "MultiEdit", "NotebookEdit")),
        ("Task", "Agent", True),
        ("eBay", "mcp__eBay__bid", True),
        ("refund", "mcp__billing__refund", True),
        ("billing", "mcp__billing__refund", True),
        ("refund", "mcp__billing__look_up", False),
        ("Write", "mcp__files__Write", False),
        ("Bash*", "Monitor", True),
        ("Bash", "Read", False),
        ("Monitor", "Bash", False),
    ],
)
def test_a_name_covers_its_other_spellings(project, name, tool, is_covered):
    assert outcome(project, [boss(name)], tool) == ("boss" if is_covered else "allow")
    assert outcome(project, [boss(name), ASK_ALL], tool) == ("boss" if is_covered else "ask")
    assert outcome(project, [table("deny", tools=name)], tool) == (
        "deny" if is_covered else "allow"
    )


@pytest.mark.parametrize(
    ("tables", "tool", "command", "expected"),
    [
        ([ASK_ALL, boss("Bash")], "Monitor", "ls", "boss"),
        ([table("approve", tools="Ba*"), boss("Bash")], "Monitor", "ls", "boss"),
        ([ASK_ALL, boss("mcp__a__b")], "mcp__plugin_p_a__b", "ls", "boss"),
        ([RM.replace("KIND", "deny")], "Monitor", "rm x", "deny"),
        ([RM.replace("KIND", "approve")], "PowerShell", "rm x", "ask"),
        ([boss("Bash"), RM.replace("KIND", "allow")], "Monitor", "rm x", "boss"),
        (
            ["exempt = 'Monitor'\n", boss("Bash"), RM.replace("KIND", "deny")],
            "Monitor",
            "rm x",
            "allow",
        ),
        ([table("approve", tools="Monitor"), boss("Bash")], "Monitor", "ls", "ask"),
        (["exempt = 'Bash'\n", ASK_ALL], "Monitor", "ls", "ask"),
        (["exempt = 'mcp__docs'\n", ASK_ALL], "mcp__docs__read", "ls", "allow"),
        (["exempt = 'mcp__docs'\n", ASK_ALL], "mcp__plugin_p_docs__read", "ls", "ask"),
        (["exempt = 'mcp__a__get*'\n", boss("mcp__a")], "mcp__a__get_x", "ls", "allow"),
        ([boss("mcp__a"), table("approve", tools="mcp__a__b")], "mcp__plugin_p_a__b", "ls", "ask"),
        (
            [boss("mcp__plugin_p_a__*"), table("approve", tools="mcp__a__b")],
            "mcp__plugin_p_a__b",
            "ls",
            "boss",
        ),
        (
            [table("approve", tools="mcp__a"), boss("mcp__plugin_p_a__*")],
            "mcp__plugin_p_a__b",
            "ls",
            "boss",
        ),
        ([table("approve", tools="mcp__*"), boss("mcp__a__b")], "mcp__plugin_p_a__b", "ls", "boss"),
        (["exempt = 'mcp__plugin_*'\n", boss("mcp__a")], "mcp__plugin_p_a__b", "ls", "boss"),
        ([boss("Power*"), table("approve", tools="Bash")], "PowerShell", "ls", "boss"),
        ([boss("*"), table("approve", tools="Bash")], "Monitor", "ls", "boss"),
        ([table("approve", tools=["mcp__a", "mcp__a__*"])], "mcp__a__b", "ls", "ask"),
        ([ASK_ALL, table("allow", tools="mcp__a")], "mcp__a__b", "ls", "allow"),
        ([ASK_ALL, table("allow", tools="mcp__a")], "mcp__plugin_p_a__b", "ls", "ask"),
        (["exempt = 'mcp__a__b'\n", boss("mcp__a")], "mcp__plugin_p_a__b", "ls", "boss"),
        ([boss("bash"), ASK_ALL], "Bash", "ls", "deny"),
        ([boss("powershell"), table("approve", tools="Bash")], "PowerShell", "ls", "deny"),
        (["exempt = 'mcp__db__*'\n", boss("mcp__db__Drop")], "mcp__db__drop", "ls", "deny"),
    ],
)
def test_the_entry_that_was_meant_applies(project, tables, tool, command, expected):
    assert outcome(project, tables, tool, command) == expected


def test_a_whole_server_below_a_pattern_that_hides_it_is_refused(project):
    with pytest.raises(InvalidInputError, match=r"approve\[1\].*never applies"):
        claude.adapted(project.load(ASK_ALL, boss("mcp__billing")).rules)


@pytest.mark.parametrize(
    "name", ["Bash*rm*", "Bash_*push", "Read*env", "mcp__billing__", "mcp_billing"]
)
def test_a_name_that_is_meant_for_arguments_is_refused(project, name):
    with pytest.raises(InvalidInputError, match=r"when\.command\.runs"):
        claude.adapted(project.load(table("deny", tools=name)).rules)


@pytest.mark.parametrize("other", ["exempt = 'mcp__a__*'\n", table("approve", tools="mcp__a__*")])
def test_two_spellings_of_one_server_may_not_disagree(project, other):
    with pytest.raises(InvalidInputError) as caught:
        claude.adapted(project.load(other, boss("mcp__a")).rules)
    assert caught.value.field == project.rules.labels["mcp__a"]
    assert caught.value.problem == "'mcp__a' and 'mcp__a__*' are the same tools; give them one rule"


def test_in_python_a_refusal_is_implied_and_a_function_only_where_nothing_else_asks():
    def entry(entries):
        return claude.adapted(Rules(entries)).entry("Monitor")

    refusal, policy = Refusal("No."), Demand(policy=object)
    assert [entry({"Bash": each, "*": Demand()}) for each in (refusal, policy, bool)] == [
        refusal,
        policy,
        Demand(),
    ]
    assert (entry({"Bash": bool}), entry({"Bash": policy, "*": bool})) == (bool, bool)
    assert entry({"Bash": Demand(policy=dict), "*": policy}) == policy
    with pytest.raises(InvalidInputError, match=r"^approve: 'mcp__a' and"):
        entry({"mcp__a": Demand(), "mcp__a__*": False})


def test_a_whole_server_keeps_its_place_and_its_reason(project):
    rules = claude.adapted(project.load(boss("mcp__a")).rules)
    assert ("mcp__a__*", "approve[0]") in rules.all_names()
    assert claude.adapted(Rules({"mcp__a": Demand()})).reasons["mcp__a__*"] == ""


@pytest.mark.parametrize(
    ("given", "under", "is_assumed"),
    [(None, "{project}", True), ("/srv", "{project}", False), (None, "/srv", False)],
)
def test_the_project_is_assumed_only_if_it_is_used_and_not_given(
    tmp_path, monkeypatch, given, under, is_assumed
):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    (path := tmp_path / "rules.toml").write_text(
        ASK_ALL + table("allow", f'when.a.under = ["{under}"]')
    )
    assert file.read(path, given).project_is_assumed is is_assumed


def test_a_table_that_denies_needs_no_default_entry(project):
    assert project.load(table("deny")).rules.check_allowances() is None


def test_an_allowance_within_a_whole_server_is_not_called_dead(tmp_path):
    allow = table("allow", "when.amount.at_most = 5", tools="mcp__a__b")
    (path := tmp_path / "rules.toml").write_text(table("approve", tools="mcp__a") + allow)
    assert run("rules", "check", path).exit_code == 0
