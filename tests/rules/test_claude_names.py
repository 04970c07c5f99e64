"""A name in the rules covers the tools that Claude's users mean by it."""

import pytest

from answerseal import InvalidInputError
from answerseal._rules import claude
from answerseal._rules.demands import Refusal
from answerseal._rules.verdict import Allow, judge
from answerseal._rules.when import Call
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


@pytest.mark.parametrize("name", ["Bash*rm*", "Bash_*push", "Read*env"])
def test_a_name_that_is_meant_for_arguments_is_refused(project, name):
    with pytest.raises(InvalidInputError, match=r"when\.command\.runs"):
        claude.adapted(project.load(table("deny", tools=name)).rules)
