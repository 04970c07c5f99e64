"""Showing one prompt in a terminal, and reading the person's choice.

Other people's text is escaped, and set off by a bar so that it cannot pass for the inbox's own.
"""

import contextlib
import json
import os
import sys
import time

import click

from answerseal import Answer, Decision, InvalidInputError, Question, ToolCall
from answerseal._encoding.display import printable
from answerseal._model.answer import misfit
from answerseal._wire.values import ApprovalPrompt, QuestionPrompt


def say(text: str = "", *, bold: bool = False) -> None:
    click.secho(printable(text), bold=bold or None, err=True)


def _quote(text: str, indent: str = "") -> None:
    for line in text.split("\n"):
        say(f"  | {indent}{line}")


def _read(label: str) -> str:
    click.echo(label, nl=False, err=True)
    line = sys.stdin.readline()
    if not line:
        raise EOFError
    if not sys.stdin.isatty():
        click.echo(err=True)
    return line.strip()


def _heading(kind: str, prompt: QuestionPrompt | ApprovalPrompt) -> None:
    say()
    left = (
        "" if prompt.deadline is None else f", {max(0, prompt.deadline - int(time.time()))} s left"
    )
    say(f"{kind} in {prompt.occurrence.conversation_id[:60]}{left}", bold=True)


def _drop_type_ahead() -> None:
    """Keys pressed before a prompt was on the screen must not decide it."""
    if sys.stdin.isatty() and sys.platform != "win32":
        import termios

        with contextlib.suppress(termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)


def choose_answer(prompt: QuestionPrompt) -> Answer | None:
    """None to skip."""
    question = prompt.question
    _heading("Question", prompt)
    if question.header:
        _quote(f"[{question.header}]")
    _quote(question.prompt)
    for number, option in enumerate(question.options, 1):
        say(f"  {number}) {option.label}")
        if option.description:
            _quote(option.description, "   ")
    offers = ["numbers, as 1,2" if question.multiple else "a number"] if question.options else []
    offers += ["[t]ype"] * question.allow_text + ["[d]ecline", "[s]kip", "[q]uit"]
    _drop_type_ahead()
    while True:
        reply = _read(", ".join(offers) + ": ").lower()
        if reply in ("s", "skip"):
            return None
        try:
            return _answer(question, reply)
        except InvalidInputError as error:
            say(f"That will not do: {error.problem}.")


def _answer(question: Question, reply: str) -> Answer:
    if reply in ("q", "quit"):
        raise EOFError
    if reply in ("d", "decline"):
        return Answer.decline()
    words = reply.replace(",", " ").split()
    numbers = {str(index + 1): index for index in range(len(question.options))}
    typed = [word for word in words if word in ("t", "type")]
    if not words or any(word not in numbers and word not in typed for word in words):
        raise InvalidInputError("reply", "choose from what is offered")
    indices = sorted({numbers[word] for word in words if word in numbers})
    if problem := misfit(question, "answered", indices, "text" if typed else None):
        raise InvalidInputError("reply", problem)
    return Answer.select(*indices, text=_read("Your answer: ") if typed else None)


def choose_decision(prompt: ApprovalPrompt) -> Decision | None:
    """None to skip."""
    _heading("Approval", prompt)
    _show_call(prompt.call)
    offers = ["[a]pprove", *["[e]dit"] * prompt.allow_edits, "[d]eny", "a[b]ort the turn"]
    _drop_type_ahead()
    while True:
        reply = _read(", ".join([*offers, "[s]kip", "[q]uit"]) + ": ").lower()
        try:
            if reply in ("a", "approve"):
                return Decision.approve()
            if reply in ("d", "deny"):
                return Decision.deny(_read("Reason (optional): "))
            if reply in ("b", "abort"):
                return Decision.abort(_read("Reason (optional): "))
            if reply in ("s", "skip"):
                return None
            if reply in ("q", "quit"):
                raise EOFError
            if reply not in ("e", "edit") or not prompt.allow_edits:
                say("That will not do: choose from what is offered.")
            elif edited := _edit(prompt.call):
                return Decision.approve(args=edited.args_json)
            else:
                _show_call(prompt.call)
        except InvalidInputError as error:
            say(f"That will not do: {error}.")


def _laid_out(call: ToolCall) -> str:
    """Still JSON once escaped, as `printable` writes JSON's own escapes."""
    lines = json.dumps(call.args, indent=2, ensure_ascii=False).split("\n")
    return "\n".join(map(printable, lines))


def _show_call(call: ToolCall) -> None:
    text = _laid_out(call)
    say(f"  Tool: {call.name}")
    _quote(text)
    if text.count("\n") >= 20 or len(text) > 1500:
        say(f"  That was {call.name[:60]}, with {len(text):,} characters of arguments: scroll up.")


def _edit(call: ToolCall) -> ToolCall | None:
    if sys.stdin.isatty() and (os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        try:
            text = click.edit(_laid_out(call), extension=".json")
        except click.ClickException as error:
            raise InvalidInputError("editor", error.message) from None
    else:
        text = _read("All the arguments, as one line of JSON (empty to go back): ")
    if not text or not text.strip():
        return None
    edited = ToolCall(call.name, text)
    _show_call(edited)
    return edited if _read("Approve this instead? [y/N]: ").lower() in ("y", "yes") else None
