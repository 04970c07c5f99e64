"""What every command prints, for people or as JSON."""

import json
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from answerseal import InvalidInputError
from answerseal._audit.findings import INVALID, Finding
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


def report_finding(finding: Finding) -> None:
    line, code, message = finding
    if code is None:
        data = {"line": line, "ok": True, "note": message}
    else:
        data = {"line": line, "ok": False, "code": code, "error": message}
    lead = {None: "note: ", INVALID: f"{INVALID}: "}.get(code, "")
    emit(data, f"line {line}: {lead}{message}")


def exit_code(rejected: int, invalid: int) -> int:
    """A rejection is the graver news, so it is not hidden behind a line that could not be read."""
    return REJECTED if rejected else BAD_INPUT if invalid else 0


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def keep_output_private() -> None:
    """Call this before printing a secret or a call. `> file` makes a file that anyone can read."""
    try:
        descriptor = sys.stdout.fileno()
        mode = os.fstat(descriptor).st_mode
    except (AttributeError, OSError, ValueError):  # It is closed, or no file at all.
        return
    if os.name == "posix" and stat.S_ISREG(mode) and mode & 0o077:
        try:
            os.fchmod(descriptor, mode & 0o700)
        except OSError as error:
            problem = (
                f"is a file that others can read, and cannot be made private: {error.strerror}"
            )
            raise InvalidInputError("standard output", problem) from None
