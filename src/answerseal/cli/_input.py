"""Where a command's input comes from: an argument, a file, or standard input as `-`."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from answerseal import InvalidInputError, VerificationError, _files, _limits

_STDIN_READER = "answerseal.stdin"
# Room for the longest value in UTF-16, with white space around it. The exact limits come later.
_ARTIFACT_BYTES = 4 * _limits.ARTIFACT_CHARS
_JSON_BYTES = 2 * _limits.ARGS_BYTES + 1024


@contextmanager
def open_input(path: str, field: str) -> Iterator[io.BufferedReader]:
    """The file at `path`, or standard input for `-`."""
    try:
        file = _standard_input(field) if path == "-" else _files.open_bytes(path)
    except InvalidInputError:
        raise
    except (OSError, ValueError) as error:
        raise InvalidInputError(field, _files.cannot_read(path, error)) from None
    try:
        with file:
            yield file
    except MemoryError:
        problem = "needs more memory than this process may use; the rest of it was not read"
        raise InvalidInputError(field, problem) from None


def standard_input() -> io.BufferedReader:
    """Standard input, read to its real end even if it is a non-blocking pipe."""
    buffer: Any = sys.stdin.buffer
    if isinstance(getattr(buffer, "raw", None), io.FileIO):
        return _files.open_bytes(buffer.fileno())
    return io.BufferedReader(buffer)  # a Windows console, or a stand-in


def _standard_input(field: str) -> io.BufferedReader:
    # A second reader would get nothing, and empty arguments mean {}.
    first = click.get_current_context().meta.setdefault(_STDIN_READER, field)
    if first != field:
        raise InvalidInputError(field, f"cannot be -, because {first} reads standard input")
    if sys.stdin is None:
        raise InvalidInputError(field, "is -, but standard input is closed")
    return standard_input()


def read_artifact(given: str, field: str = "artifact") -> str:
    """An artifact given in place or as `-`. It is the peer's text, so it never names a file."""
    if given == "-":
        data = _standard_input(field).read(_ARTIFACT_BYTES + 1)
        if len(data) > _ARTIFACT_BYTES:
            limit = f"{_limits.ARTIFACT_CHARS:,} characters"
            raise VerificationError("too_large", f"the {field} is longer than {limit}, the limit")
        given = _files.decode_text(data, field, _ARTIFACT_BYTES)
    if not (artifact := _files.trim(given)):
        raise InvalidInputError(field, "is empty")
    return artifact


def read_json_text(given: str, field: str) -> str:
    """JSON given in place, as `@FILE` or as `-`."""
    if given != "-" and not given.startswith("@"):
        return given.removeprefix("\ufeff")
    with open_input(given.removeprefix("@"), field) as file:
        data = file.read(_JSON_BYTES + 1)
    if len(data) > _JSON_BYTES:
        raise InvalidInputError(field, f"is larger than {_limits.ARGS_BYTES >> 20} MiB, the limit")
    return _files.decode_text(data, field, _JSON_BYTES)


@contextmanager
def known_as(field: str, name: str) -> Iterator[None]:
    """Reports a fault in the library's `field` under the `name` that the user gave it."""
    try:
        yield
    except InvalidInputError as error:
        renamed = re.sub(rf"^{field}\b", name, error.field)
        raise InvalidInputError(renamed, error.problem) from None
