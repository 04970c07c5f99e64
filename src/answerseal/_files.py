"""Reading files and settings as people really save them."""

import io
import json
import os
import re
from typing import Any, TypeAlias

from answerseal._encoding.display import printable
from answerseal._errors import InvalidInputError

StrPath: TypeAlias = str | os.PathLike[str]

KEY_FILE_BYTES = 1024 * 1024

_OUTER = " \t\r\n\f\v\x85\xa0\u2028\u2029\u3000\ufeff"
_BARE_KEY = r"(0x)?[0-9a-f]{64,}|(?=.*[A-Z])[A-Za-z0-9+/_\r\n-]{43,}={0,2}"


def read_text(path: StrPath, field: str, limit: int = KEY_FILE_BYTES) -> str:
    return decode_text(read_bytes(path, field, limit), field, limit)


def read_bytes(path: StrPath, field: str, limit: int = KEY_FILE_BYTES) -> bytes:
    """At most one byte more than `limit`, which is enough for `decode_text` to refuse."""
    if not isinstance(path, str | os.PathLike):
        raise InvalidInputError(field, f"must be a path, not {type(path).__name__}")
    try:
        with open_bytes(path) as file:
            return file.read(limit + 1)
    except (OSError, ValueError) as error:
        problem = cannot_read(path, error)
    raise InvalidInputError(field, problem)


def open_bytes(source: StrPath | int) -> io.BufferedReader:
    """A path or a descriptor, as a file whose reads come up short only at its end."""
    return io.BufferedReader(_WaitingFile(source, closefd=not isinstance(source, int)))


class _WaitingFile(io.FileIO):
    """Waits for more input where a non-blocking pipe would seem to have ended.

    The pipe is left non-blocking, because that setting is shared with the program that made it.
    """

    def readinto(self, buffer: Any, /) -> int:
        while (size := super().readinto(buffer)) is None:
            import select

            select.select([self], [], [])
        return size


def cannot_read(path: StrPath, error: OSError | ValueError) -> str:
    cause = error.strerror if isinstance(error, OSError) else "it is not a valid path"
    return f"cannot read {describe(path)}: {cause}"


def describe(path: StrPath) -> str:
    """A path for an error message. People pass a key where its path belongs; that is not echoed."""
    name = os.fsdecode(path)
    if len(name) > 255 or "\n" in name or is_key_text(name):
        return "the path given, which looks like a file's content"
    return printable(name)


def decode_text(data: str | bytes, field: str, limit: int = KEY_FILE_BYTES) -> str:
    """Text without its byte order mark, from UTF-8 or from UTF-16 as PowerShell writes it."""
    if not isinstance(data, str | bytes):
        raise InvalidInputError(field, f"must be text, not {type(data).__name__}")
    if len(data) > limit:
        raise InvalidInputError(field, f"is larger than {limit:,} bytes, the limit")
    if isinstance(data, str):
        return data.removeprefix("\ufeff")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        position = error.start
    remedy = "unpack it if it is compressed, or else save it as UTF-8"
    raise InvalidInputError(field, f"is not UTF-8 or UTF-16 text (byte {position}); {remedy}")


def trim(text: str) -> str:
    """`text` without the white space and byte order mark that shells and editors put around it."""
    return text.strip(_OUTER)


def setting(name: str) -> str:
    return os.environ.get(name, "").strip()


def key_setting(name: str) -> str:
    """A variable for keys, without the quotes that `docker run --env-file` leaves on their text."""
    return unquote(setting(name))


def unquote(text: str) -> str:
    text = text.strip()
    for _ in range(3):  # each layer copies the text, so their number is bounded
        if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
            text = text[1:-1].strip()
    return text


def is_key_text(value: str) -> bool:
    """Whether a setting holds a key itself, rather than the path of one."""
    if os.path.exists(value):
        return False
    if any(mark in value for mark in ("{", "----", " AAAA", "PuTTY-User-Key")):
        return True
    # A bare key in hex or base64. The latter may hold slashes, but names no folder that exists.
    folder = os.path.dirname(value).rstrip("/")
    return not os.path.isdir(folder) and re.fullmatch(_BARE_KEY, value) is not None
