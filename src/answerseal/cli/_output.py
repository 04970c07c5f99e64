"""What every command prints, for people or as JSON."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from answerseal import InvalidInputError
from answerseal._encoding.display import printable

REJECTED, BAD_INPUT = 1, 2
_JSON = "answerseal.json"

F = TypeVar("F", bound=Callable[..., Any])


def json_option(command: F) -> F:
    """Adds `--json`. The command does not receive it: `emit` and `wants_json` look it up."""

    def remember(ctx: click.Context, _: click.Parameter, value: bool) -> None:
        ctx.meta[_JSON] = value

    return click.option(
        "--json",
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=remember,
        help="Print JSON, errors too.",
    )(command)


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get(_JSON))


def emit(data: object, *lines: str) -> None:
    """Print `data` as one line of JSON under `--json`, or else `lines` with controls escaped."""
    if wants_json():
        click.echo(json.dumps(data))
    else:
        for line in lines:
            click.echo(printable(line))


def report_error(ctx: click.Context, error: Exception) -> None:
    if ctx.meta.get(_JSON):
        bad_input = isinstance(error, InvalidInputError | OSError)
        code = "invalid_input" if bad_input else getattr(error, "code", "unavailable")
        click.echo(json.dumps({"ok": False, "code": code, "error": str(error)}))
    else:
        click.echo(f"Error: {printable(str(error))}", err=True)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the imports that a command takes from an optional part."""
    try:
        yield
    except ModuleNotFoundError as error:
        problem = f"{error.name} is not installed; install answerseal with its [{extra}] extra"
        raise InvalidInputError(click.get_current_context().command_path, problem) from None
