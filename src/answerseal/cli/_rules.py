"""`answerseal rules`: start a rules file, check it, and try it on recorded calls."""

import json
import sys
from collections import Counter
from importlib.resources import files
from typing import Any

import click

from answerseal import InvalidInputError, _files, printable
from answerseal._audit.lines import read_lines
from answerseal._gate.parameters import as_sent
from answerseal._model import fields
from answerseal._model.scope import Scope
from answerseal._rules import claude, file
from answerseal._rules.check import faults
from answerseal._rules.demands import Refusal
from answerseal._rules.rules import DeadRuleError, Rules
from answerseal._rules.scopes import scopes_of
from answerseal._rules.shell import Command
from answerseal._rules.verdict import Allow, Ask, Verdict, judge
from answerseal._rules.when import Call
from answerseal._wire import grant_words
from answerseal.cli._input import open_input
from answerseal.cli._output import BAD_INPUT, REJECTED, counted, emit, json_option, wants_json

_STARTERS = ("claude-code", "mcp")
_MOST_COMMANDS = 10

_project_option = click.option(
    "--project",
    metavar="DIR",
    help="The folder that {project} stands for. Default: CLAUDE_PROJECT_DIR, or the current one.",
)


@click.group()
def rules() -> None:
    """Say which calls run unasked, which need a person, and which are refused."""


@rules.command()
@click.argument("host", type=click.Choice(_STARTERS))
def init(host: str) -> None:
    """Print a short, commented rules file to start from."""
    starter = files("answerseal._rules") / "starters" / f"{host}.toml"
    click.echo(starter.read_text("utf-8"), nl=False)


@rules.command()
@click.argument("path", metavar="FILE")
@_project_option
@json_option
def check(path: str, project: str | None) -> None:
    """Load FILE and its policies. Exit with 1 if a table is hidden, dead or overlapping."""
    try:
        found = list(faults(claude.with_whole_servers(file.read(path, project))))
    except DeadRuleError as error:
        found = [error.problem]
    emit(
        {"ok": not found, "faults": found}, *(found or ["No table is hidden, dead or overlapping."])
    )
    if found:
        sys.exit(REJECTED)


@rules.command()
@click.argument("path", metavar="FILE")
@_project_option
@json_option
def explain(path: str, project: str | None) -> None:
    """Give the verdict of FILE on each call on stdin. Nothing is run, and nobody is asked.

    Each line is a JSON object with the tool's "name", its "args", and optionally the "cwd" in which
    it would run and its "conversation". A line that cannot be read is named, and the exit code is
    then 2.
    """
    loaded = claude.widened(file.read(path, project)).protecting(
        _files.key_setting("ANSWERSEAL_KEYS")
    )
    totals: Counter[str] = Counter()
    asking: Counter[str] = Counter()
    granted: set[Scope] = set()
    with open_input("-", "calls") as calls:
        for line in read_lines(calls):
            try:
                call, verdict, scopes = _judged(loaded, line.parse())
            except InvalidInputError as error:
                totals["unread"] += 1
                _report_unread(f"line {line.number}: {str(error).removeprefix('line: ')}")
                continue
            shown = _shown(verdict, scopes)
            totals["covered"] += bool(scopes) and granted.issuperset(scopes)
            granted.update(scopes)
            totals[shown["verdict"]] += 1
            if isinstance(verdict, Ask):
                asking.update({_kind_of(call, command) for command in verdict.commands or [None]})
            emit(
                shown, f"{shown['verdict']:5}  {_brief(call):50}  {shown['why']}", *_offered(scopes)
            )
    if not wants_json():
        _print_totals(totals, asking)
    if totals["unread"]:
        sys.exit(BAD_INPUT)


def _judged(loaded: Rules, line: dict[str, Any]) -> tuple[Call, Verdict, tuple[Scope, ...]]:
    if not line.keys() >= {"name", "args"}:
        raise InvalidInputError("line", 'must have the tool\'s "name" and its "args"')
    name = fields.instance("name", line["name"], str)
    cwd = None if line.get("cwd") is None else fields.instance("cwd", line["cwd"], str)
    call = Call(name, as_sent(name, line["args"]).args, cwd)
    named = line.get("conversation")
    conversation = fields.instance("conversation", "unnamed" if named is None else named, str)
    verdict = judge(loaded, call)
    return call, verdict, scopes_of(verdict, call, "", conversation)


def _shown(verdict: Verdict, scopes: tuple[Scope, ...]) -> dict[str, Any]:
    if isinstance(verdict, Refusal):
        return {"verdict": "deny", "why": verdict.reason}
    if isinstance(verdict, Allow):
        return {"verdict": "allow", "why": verdict.why}
    demand, why = verdict.demand, verdict.why or "The tool's default entry asks."
    people = "policy" if demand.policy else "responders" if demand.responders else "anyone"
    return {"verdict": "ask", "why": why, "people": people, "scopes": [s.id for s in scopes]}


def _offered(scopes: tuple[Scope, ...]) -> list[str]:
    return [f"{'':7}A grant would cover {grant_words.brief(scope)}." for scope in scopes]


def _kind_of(call: Call, command: Command | None) -> str:
    """A command by its program and any subcommand, as a `runs` list would give it."""
    if command is None:
        return call.name
    if not command.plain:
        return f"{call.name}: a line that is not plain"
    program, *words = command.words[:2]
    return " ".join([f"{call.name}: {program}", *(word for word in words if word.isalpha())])


def _brief(call: Call) -> str:
    first = next(iter(call.args.values()), "")
    text = printable(f"{call.name} {first if isinstance(first, str) else json.dumps(first)}"[:200])
    return text if len(text) <= 50 else text[:49] + "…"


def _report_unread(problem: str) -> None:
    if wants_json():  # Each line of input still gets a line of output.
        emit({"ok": False, "code": "invalid_input", "error": problem})
    else:
        click.echo(f"Error: {printable(problem)}", err=True)


def _print_totals(totals: Counter[str], asking: Counter[str]) -> None:
    verdicts = ("allow", "ask", "deny")
    count = sum(totals[verdict] for verdict in verdicts)
    shares = [f"{totals[v]} {v} ({totals[v] / (count or 1):.0%})" for v in verdicts]
    lines = ["", f"{counted(count, 'call')}: {', '.join(shares)}."]
    if totals["covered"]:
        left = totals["ask"] - totals["covered"]
        lines += [f"With every grant taken and none run out, {left} ask ({left / count:.0%})."]
    if asking:
        lines += ["", "These ask most often:"]
        ranked = sorted(asking.items(), key=lambda item: (-item[1], item[0]))
        lines += [f"{number:7}  {kind}" for kind, number in ranked[:_MOST_COMMANDS]]
    emit(None, *lines)
