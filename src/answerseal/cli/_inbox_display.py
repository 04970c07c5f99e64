"""Showing a prompt in a terminal.

Other people's text is escaped, and set off by a mark in the margin so that it cannot pass for the
inbox's own. What is signed has a bar. What the agent only says of it has a colon. What a grant
covers has a plus.
"""

import difflib
import json
import time
from collections.abc import Iterator, Sequence
from typing import Any

import click

from answerseal import ToolCall, printable
from answerseal._model.scope import Scope
from answerseal._wire import grant_words
from answerseal._wire.grant_words import lifetime
from answerseal._wire.grants import LiveGrant
from answerseal._wire.values import ApprovalPrompt, QuestionPrompt
from answerseal.cli._output import counted

_CONTEXT = {"summary": "", "asked_by": "Asked by ", "agent": "Agent ", "link": "See "}
_COMPARED_LINES = 2000  # Comparing takes quadratic time at worst.


def say(text: str = "", *, bold: bool = False) -> None:
    click.secho(printable(text), bold=bold or None, err=True)


def _quote(text: str, indent: str = "", mark: str = "|") -> None:
    for line in text.split("\n"):
        say(f"  {mark} {indent}{line}")


def show(prompt: QuestionPrompt | ApprovalPrompt, others: int) -> None:
    """`others` is how many more prompts wait for this person."""
    now, is_question = int(time.time()), isinstance(prompt, QuestionPrompt)
    facts = [f"asked {_span(now - prompt.created_at)} ago"]
    if prompt.deadline is not None:
        facts.append(f"{_span(prompt.deadline - now)} left")
    if others:
        facts.append(f"{others:,} more waiting")
    where = (
        f"{'Question' if is_question else 'Approval'} in {prompt.occurrence.conversation_id[:60]}"
    )
    say()
    say(", ".join([where, *facts]), bold=True)
    if prompt.context is not None and any((said := prompt.context.to_dict()).values()):
        say("  The agent says, and nobody has checked:")
        for name, lead in _CONTEXT.items():
            if said[name]:
                _quote(lead + said[name], mark=":")
    if isinstance(prompt, QuestionPrompt):
        _show_question(prompt)
        return
    show_call(prompt.call)
    if prompt.policy is not None:
        voted = f"{', '.join(prompt.voted)} voted, and " if prompt.voted else ""
        say(f"  This takes votes: {voted}{prompt.votes_needed} more must approve.")
    elif prompt.scopes:
        say(f"  A grant also lets this run again, unasked, for {lifetime(prompt.grant_seconds)}:")
        for line in covered_by(prompt.scopes):
            _quote(line, mark="+")


def covered_by(scopes: Sequence[Scope]) -> Iterator[str]:
    """Each is one line, with the scope's text as JSON, so that it cannot pass for ours."""
    for lead, text, tail in grant_words.lines(scopes):
        quoted = (
            text
            if text is None or lead == grant_words.FIXED
            else json.dumps(text, ensure_ascii=False)
        )
        yield f"{lead}: " + ", ".join(filter(None, [quoted, tail]))


def grant_lines(grant: LiveGrant, name: str) -> Iterator[str]:
    """A live grant, under the `name` by which it can be revoked."""
    left, who = _span(grant.expires_at - int(time.time())), grant_words.giver(grant.responder)
    yield f"{name} {left} left, {counted(grant.uses, 'use')}, given by {who}"
    yield from (f"  + {line}" for line in covered_by([grant.scope]))
    yield f"  + Conversation: {json.dumps(grant.scope.conversation_id[:80], ensure_ascii=False)}"


def _span(seconds: int) -> str:
    for unit, size in ("d", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit}"
    return f"{max(0, seconds)} s"


def _show_question(prompt: QuestionPrompt) -> None:
    question = prompt.question
    if question.header:
        _quote(f"[{question.header}]")
    _quote(question.prompt)
    for number, option in enumerate(question.options, 1):
        say(f"  {number}) {option.label}")
        if option.description:
            _quote(option.description, "   ")


def show_call(call: ToolCall) -> None:
    text = "\n".join(_lines(call.args))
    say(f"  Tool: {call.name}")
    _quote(text)
    if text.count("\n") >= 20 or len(text) > 1500:
        say(f"  That was {call.name[:60]}, with {len(text):,} characters of arguments: scroll up.")


def show_difference(proposed: ToolCall, edited: ToolCall) -> None:
    before, after = list(_lines(proposed.args)), list(_lines(edited.args))
    if max(len(before), len(after)) > _COMPARED_LINES:
        say("  This is too long to compare. The whole call, as edited:")
        show_call(edited)
        return
    say("  Your edit takes out each line marked -, and puts in each line marked +:")
    for line in list(difflib.unified_diff(before, after, lineterm=""))[2:]:
        _quote("..." if line.startswith("@@") else line)


def _lines(value: Any, indent: str = "", lead: str = "") -> Iterator[str]:
    """A value much as JSON, but text of several lines is numbered lines, which mimic nothing."""
    inner = indent + "  "
    if isinstance(value, str) and "\n" in value:
        lines = value.split("\n")
        yield f"{indent}{lead}text of {len(lines):,} lines"
        yield from (f"{inner}{number}: {line}" for number, line in enumerate(lines, 1))
    elif value and isinstance(value, dict):
        yield f"{indent}{lead}{{"
        for name, member in value.items():
            yield from _lines(member, inner, f"{json.dumps(name, ensure_ascii=False)}: ")
        yield indent + "}"
    elif value and isinstance(value, list):
        yield f"{indent}{lead}["
        for member in value:
            yield from _lines(member, inner)
        yield indent + "]"
    else:
        yield f"{indent}{lead}{json.dumps(value, ensure_ascii=False)}"
