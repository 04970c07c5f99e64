"""Reading a person's choice on one prompt that the terminal has shown."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

import click

from answerseal import Answer, Decision, InvalidInputError, Question, ToolCall, _limits, printable
from answerseal._model import fields
from answerseal._model.answer import misfit
from answerseal._wire.edit_schema import objections
from answerseal._wire.grant_words import lifetime
from answerseal._wire.grants import LiveGrant
from answerseal._wire.values import ApprovalPrompt, QuestionPrompt
from answerseal.cli._grant_lines import grant_lines
from answerseal.cli._inbox.display import say, show, show_call, show_difference


class SettledMeanwhile(Exception):
    """The prompt on the screen was settled elsewhere."""


class Choice(NamedTuple):
    """`grant` is the seconds for which an approval also allows the prompt's scopes."""

    reply: Answer | Decision
    grant: int | None = None


class Dialogue:
    """`review_grants` lists the live grants, and revokes those that the person picks."""

    def __init__(self, review_grants: Callable[["Dialogue"], None]) -> None:
        self._review_grants = review_grants
        self._interrupted = False

    def interrupt(self) -> None:
        """Another thread calls this when the prompt is settled elsewhere.

        The next prompt waits for Enter, so that a key meant for this one cannot decide that one.
        A script's input is read on as it is, or its later lines would reach the wrong prompts.
        """
        if sys.stdin.isatty():
            self._interrupted = True
            say()
            say("This has just been settled elsewhere. Press Enter to go on.", bold=True)

    def choose(self, prompt: QuestionPrompt | ApprovalPrompt) -> Choice | None:
        """None to skip. Raises `EOFError` to quit."""
        _drop_type_ahead()
        if isinstance(prompt, QuestionPrompt):
            answer = self._choose_answer(prompt.question)
            return None if answer is None else Choice(answer)
        return self._choose_decision(prompt)

    def pick_grants(self, grants: Sequence[LiveGrant]) -> Sequence[LiveGrant]:
        """Show the grants, and give those that are to be revoked."""
        numbered = {str(number): grant for number, grant in enumerate(grants, 1)}
        for number, grant in numbered.items():
            for line in grant_lines(grant, f"{number})"):
                say(line)
        while True:
            words = self._read("Revoke: numbers, [a]ll, or Enter for none: ").lower()
            if words in ("a", "all"):
                return grants
            if (picked := set(words.replace(",", " ").split())) <= numbered.keys():
                return [numbered[number] for number in picked]
            say("That will not do: choose from what is offered.")

    def _read(self, label: str) -> str:
        click.echo(label, nl=False, err=True)
        line = sys.stdin.readline()
        if not line:
            raise EOFError
        if self._interrupted:
            raise SettledMeanwhile
        if not sys.stdin.isatty():
            click.echo(err=True)
        return line.strip()

    def _choose_answer(self, question: Question) -> Answer | None:
        numbers = "numbers, as 1,2" if question.multiple else "a number"
        offers = [numbers] * bool(question.options) + ["[t]ype"] * question.allow_text
        while True:
            reply = self._read(", ".join([*offers, "[d]ecline", "[s]kip", "[q]uit"]) + ": ").lower()
            if reply in ("s", "skip"):
                return None
            try:
                return self._answer(question, reply)
            except InvalidInputError as error:
                say(f"That will not do: {error.problem}.")

    def _answer(self, question: Question, reply: str) -> Answer:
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
        return Answer.select(*indices, text=self._read("Your answer: ") if typed else None)

    def _choose_decision(self, prompt: ApprovalPrompt) -> Choice | None:
        offers = ["[a]pprove", *["[e]dit"] * prompt.allow_edits, "[d]eny", "a[b]ort the turn"]
        if may_grant := bool(prompt.scopes) and prompt.policy is None:
            offers.insert(1, f"approve and [g]rant for {lifetime(prompt.grant_seconds)}")
            offers.append("[l]ist grants")
        while True:
            reply = self._read(", ".join([*offers, "[s]kip", "[q]uit"]) + ": ").lower()
            try:
                if reply in ("a", "approve"):
                    return Choice(Decision.approve())
                if reply in ("g", "grant") and may_grant:
                    return Choice(Decision.approve(), prompt.grant_seconds)
                if reply in ("d", "deny"):
                    return Choice(Decision.deny(self._reason(prompt)))
                if reply in ("b", "abort"):
                    return Choice(Decision.abort(self._reason(prompt)))
                if reply in ("l", "list") and may_grant:
                    self._review_grants(self)
                    show(prompt, 0)
                    continue
                if reply in ("s", "skip"):
                    return None
                if reply in ("q", "quit"):
                    raise EOFError
                if reply not in ("e", "edit") or not prompt.allow_edits:
                    say("That will not do: choose from what is offered.")
                elif edited := self._edit(prompt):
                    return Choice(Decision.approve(args=edited.args_json))
                else:
                    show_call(prompt.call)
            except InvalidInputError as error:
                say(f"That will not do: {error}.")

    def _reason(self, prompt: ApprovalPrompt) -> str:
        reason = self._read("Reason (optional): ")
        if prompt.policy is not None:
            fields.text("reason", reason, _limits.VOTE_REASON_BYTES)
        return reason

    def _edit(self, prompt: ApprovalPrompt) -> ToolCall | None:
        """None if the person goes back. An edit that is refused comes back to the editor."""
        call, in_editor = prompt.call, sys.stdin.isatty() and _has_editor()
        text: str | None = _as_json(call)
        while True:
            if in_editor:
                text = _open_editor(text)
            else:
                text = self._read("All the arguments, as one line of JSON (empty to go back): ")
            if not text or not text.strip():
                return None
            try:
                edited = _checked(ToolCall(call.name, text), prompt)
            except InvalidInputError as error:
                if not in_editor:
                    raise
                say(f"That will not do: {error}.")
                if not self._agrees("Edit it again?"):
                    return None
            else:
                show_difference(call, edited)
                return edited if self._agrees("Approve this instead?") else None

    def _agrees(self, question: str) -> bool:
        return self._read(f"{question} [y/N]: ").lower() in ("y", "yes")


def _drop_type_ahead() -> None:
    """Keys pressed before a prompt was on the screen must not decide it."""
    if sys.stdin.isatty() and sys.platform != "win32":
        import termios

        with contextlib.suppress(termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _as_json(call: ToolCall) -> str:
    """It is still JSON once escaped, as `printable` writes JSON's own escapes."""
    return printable(json.dumps(call.args, indent=2, ensure_ascii=False), multiline=True)


def _has_editor() -> bool:
    return bool(os.environ.get("VISUAL") or os.environ.get("EDITOR"))


def _open_editor(text: str | None) -> str | None:
    try:
        return click.edit(text, extension=".json")
    except click.ClickException as error:
        raise InvalidInputError("editor", error.message) from None


def _checked(edited: ToolCall, prompt: ApprovalPrompt) -> ToolCall:
    if prompt.edit_schema is not None and (
        found := objections(prompt.edit_schema, edited.args_json)
    ):
        raise InvalidInputError("edit", " ".join(found).removesuffix("."))
    return edited
