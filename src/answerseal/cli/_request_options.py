"""Flags that build a request, and a decision on it, for the commands that sign and verify."""

from typing import Any

import click

from answerseal import Decision, InvalidInputError, Question, Responder, ToolCall
from answerseal._model.decision import Verdict
from answerseal._model.tool_call import canonical_args
from answerseal.cli._input import known_as, read_json_text
from answerseal.cli._value_options import QUESTION_FLAGS, Decorator, bundle, flag

JSON_SOURCE = "JSON|@FILE|-"

_QUESTION = {
    "prompt": flag("--prompt", help="The question's text."),
    **QUESTION_FLAGS,
    "document": flag(
        "--question", metavar=JSON_SOURCE, help="The whole question, in place of its flags."
    ),
}
_CALL = {
    "tool": flag("--tool", metavar="NAME", help="The tool's name."),
    "args": flag("--args", metavar=JSON_SOURCE, help="The tool's arguments, a JSON object."),
}


def _any_given(values: dict[str, Any]) -> bool:
    # False is told by identity, because `--default 0` equals it.
    return any(value is not False and value not in (None, "", ()) for value in values.values())


def _question(document: str | None, **given: Any) -> Question:
    if document is not None:
        if _any_given(given):
            raise click.UsageError("--question takes the place of --prompt and its other flags.")
        return Question.from_json(read_json_text(document, "question"))
    if given["prompt"] is None:
        raise click.UsageError("Give the question, with --prompt or --question.")
    return Question(**given)


def _call(tool: str | None, args: str | None) -> ToolCall:
    if tool is None or args is None:
        raise click.UsageError("Give the call, with --tool and --args (which may be '{}').")
    with known_as("name", "tool"):
        return ToolCall(tool, read_json_text(args, "args"))


def _request(tool: str | None, args: str | None, **question: Any) -> Question | ToolCall:
    is_call = tool is not None or args is not None
    if is_call == _any_given(question):
        raise click.UsageError("Give either a question (--prompt) or a call (--tool and --args).")
    return _call(tool, args) if is_call else _question(**question)


question_options = bundle("question", _question, **_QUESTION)
call_options = bundle("call", _call, **_CALL)
request_options = bundle("request", _request, **_QUESTION, **_CALL)

edited_args_flag = flag(
    "--edited-args", metavar=JSON_SOURCE, help="The arguments approved in place of --args."
)


def read_edited_args(given: str | None) -> str | None:
    if given is None:
        return None
    # An unset shell variable must not pass for an edit that removes every argument.
    if not (text := read_json_text(given, "edited_args")).strip():
        raise InvalidInputError("edited_args", "is empty; to approve no arguments, give {}")
    with known_as("args", "edited_args"):
        return canonical_args(text)


def _decision(verdict: Verdict, edited: str | None, reason: str) -> Decision:
    with known_as("args", "edited_args"):
        return Decision(verdict, args=read_edited_args(edited), reason=reason)


def decision_options(verdicts: tuple[Verdict, ...]) -> Decorator:
    """Adds a decision's flags as `decision`. There is no default verdict."""
    return bundle(
        "decision",
        _decision,
        verdict=flag("--verdict", type=click.Choice(verdicts), required=True),
        edited=edited_args_flag,
        reason=flag("--reason", default="", help="Why, in the person's words."),
    )


def _responder(identity: tuple[str, str, str] | None, name: str) -> Responder | None:
    if identity is None and name:
        raise click.UsageError("--responder-name needs --responder.")
    return None if identity is None else Responder(*identity, name)


def responder_options(*, required: bool) -> Decorator:
    """Adds who decided as `responder`, which is None if the flags are optional and absent."""
    return bundle(
        "responder",
        _responder,
        identity=flag(
            "--responder",
            nargs=3,
            required=required,
            metavar="PROVIDER SCOPE ID",
            help="Who decided, such as: slack T01 U42.",
        ),
        name=flag("--responder-name", default="", help="The responder's display name."),
    )
