"""Showing a prompt in a terminal.

Other people's text is escaped, and set off by a mark in the margin so that it cannot pass for the
inbox's own. What is signed has a bar. What the agent only says of it has a colon. What a grant
covers has a plus.
"""

import difflib
import time

import click

from answerseal import ToolCall, printable
from answerseal._wire.grant_words import lifetime
from answerseal._wire.legible import mixed_words, outline, prose
from answerseal._wire.values import ApprovalPrompt, QuestionPrompt
from answerseal.cli._grant_lines import covered_by, span

_CONTEXT = {"summary": "", "asked_by": "Asked by ", "agent": "Agent ", "link": "See "}
_MIXED_WORDS = 10
_COMPARED_LINES = 2000  # Comparing takes quadratic time at worst.


def say(text: str = "", *, bold: bool = False) -> None:
    click.secho(printable(text), bold=bold or None, err=True)


def _quote(text: str, indent: str = "", mark: str = "|") -> None:
    for line in text.split("\n"):
        say(f"  {mark} {indent}{line}")


def _quote_prose(text: str, indent: str = "", mark: str = "|") -> None:
    for line in text.split("\n"):
        click.echo(f"  {mark} {indent}{prose(line)}", err=True)


def _point_out_mixed_scripts(*texts: str) -> None:
    words = mixed_words("\n".join(texts))
    for word in words[:_MIXED_WORDS]:
        say(f"  ! This word mixes scripts: {word[:200]}", bold=True)
    if more := len(words[_MIXED_WORDS:]):
        say(f"  ! So do {more:,} more.", bold=True)


def show(prompt: QuestionPrompt | ApprovalPrompt, others: int) -> None:
    """`others` is how many more prompts wait for this person."""
    now, is_question = int(time.time()), isinstance(prompt, QuestionPrompt)
    facts = [f"asked {span(now - prompt.created_at)} ago"]
    if prompt.deadline is not None:
        facts.append(f"{span(prompt.deadline - now)} left")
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
                _quote_prose(lead + said[name], mark=":")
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


def _show_question(prompt: QuestionPrompt) -> None:
    question = prompt.question
    if question.header:
        _quote_prose(f"[{question.header}]")
    _quote_prose(question.prompt)
    for number, option in enumerate(question.options, 1):
        click.echo(f"  {number}) {prose(option.label)}", err=True)
        if option.description:
            _quote_prose(option.description, "   ")
    offered = (f"{option.label} {option.description}" for option in question.options)
    _point_out_mixed_scripts(question.header, question.prompt, *offered)


def show_call(call: ToolCall) -> None:
    text = "\n".join(outline(call.args))
    say(f"  Tool: {call.name}")
    _quote(text)
    _point_out_mixed_scripts(call.name, text)
    if text.count("\n") >= 20 or len(text) > 1500:
        say(f"  That was {call.name[:60]}, with {len(text):,} characters of arguments: scroll up.")


def show_difference(proposed: ToolCall, edited: ToolCall) -> None:
    before, after = list(outline(proposed.args)), list(outline(edited.args))
    if max(len(before), len(after)) > _COMPARED_LINES:
        say("  This is too long to compare. The whole call, as edited:")
        show_call(edited)
        return
    say("  Your edit takes out each line marked -, and puts in each line marked +:")
    for line in list(difflib.unified_diff(before, after, lineterm=""))[2:]:
        _quote("..." if line.startswith("@@") else line)
