"""Flags that build an occurrence or a question. A command receives the value, not the flags."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import click

from answerseal import Occurrence, Question

Command: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Command], Command]


def bundle(
    name: str, build: Callable[..., object], /, **flags: Callable[[str], Decorator]
) -> Decorator:
    """Adds `flags`, and passes the command `build(**their values)` as its argument `name`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(*args: Any, **given: Any) -> Any:
            values = {keyword: given.pop(f"{name}_{keyword}") for keyword in flags}
            return command(*args, **given, **{name: build(**values)})

        decorated: Command = run
        for keyword, add in reversed(flags.items()):
            decorated = add(f"{name}_{keyword}")(decorated)
        return decorated

    return decorate


def flag(spelling: str, **settings: Any) -> Callable[[str], Decorator]:
    """A `click.option` for `bundle`, which names its parameter."""
    return lambda parameter: click.option(spelling, parameter, **settings)


def occurrence_options(**defaults: str | Callable[[], str]) -> Decorator:
    """Adds the five ids as `occurrence`.

    `conversation_id`, `turn_id` and `call_id` are required unless `defaults` gives them a value,
    or a function that makes one.
    """

    def id_flag(spelling: str, field: str, about: str) -> Callable[[str], Decorator]:
        presence = {"default": defaults[field]} if field in defaults else {"required": True}
        return flag(spelling, metavar="ID", help=about, **presence)

    return bundle(
        "occurrence",
        Occurrence,
        conversation_id=id_flag("--conversation", "conversation_id", "The conversation's id."),
        turn_id=id_flag("--turn", "turn_id", "The model step's id."),
        call_id=id_flag("--call-id", "call_id", "The tool call's id."),
        index=flag(
            "--index", type=int, default=0, metavar="N", help="The request's place in its call."
        ),
        tenant_id=flag("--tenant", default="", metavar="ID", help="The tenant's id, if any."),
    )


# Everything about a question but its prompt, by the keywords of `Question`.
QUESTION_FLAGS = {
    "options": flag(
        "--option", multiple=True, metavar="LABEL", help="An option. Repeat it, in order."
    ),
    "header": flag("--header", default="", help="A short heading."),
    "key": flag("--key", default="", metavar="NAME", help="The question's name in its call."),
    "multiple": flag("--multiple", is_flag=True, help="Several options may be chosen."),
    "allow_text": flag("--allow-text", is_flag=True, help="Take text as well as options."),
    "default": flag(
        "--default", type=int, metavar="INDEX", help="The option taken on a time-out, from 0."
    ),
}

# For a command that takes the prompt its own way: `make_question(prompt)` gives the `Question`.
question_shape_options = bundle(
    "make_question", functools.partial(functools.partial, Question), **QUESTION_FLAGS
)
