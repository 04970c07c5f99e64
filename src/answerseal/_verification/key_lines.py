"""The lines of a PEM or OpenSSH key file, sorted by what each one is.

1. A comment runs from `#` to the end of its line. Nothing in a comment is a key.
2. A line that starts with an OpenSSH key gives that one key. The rest of it is a comment.
3. A line that starts with `@revoked` revokes its key, wherever else the file lists that key.
4. Any other line may belong to a PEM block. An OpenSSH key in it is not trusted.

For example, this file gives the key NEW, and revokes OLD:

    ssh-ed25519 NEW # replaces ssh-ed25519 OLDER
    ssh-ed25519 OLD me@laptop
    @revoked * ssh-ed25519 OLD
"""

import re
from typing import NamedTuple

from answerseal import _limits
from answerseal._errors import InvalidInputError

_SSH_KEY = re.compile(r"(?<![\w@.-])((?:ssh|ecdsa|sk)-[\w@.-]{1,60})[ \t]+(AAAA[\w+/=]*)")
_REVOKED = re.compile("@revoked", re.IGNORECASE)
_ESCAPED_LINE_END = re.compile(r"(?<!\\)(?:\\r)?\\n")


class SshKey(NamedTuple):
    kind: str
    body: str


class KeyLines(NamedTuple):
    listed: list[SshKey]
    revoked: list[SshKey]
    other_text: str  # without comments
    stray_line: int | None  # the first line with an OpenSSH key that does not start it


def read(text: str, field: str) -> KeyLines:
    listed: list[SshKey] = []
    revoked: list[SshKey] = []
    other: list[str] = []
    stray_line = None
    for number, whole in enumerate(_split(text), 1):
        line = whole.partition("#")[0].strip().removeprefix("\ufeff")
        keys = list(_SSH_KEY.finditer(line))
        if _REVOKED.match(line) or (keys and _REVOKED.search(line)):
            # To pass over a revocation that cannot be read would leave its key trusted.
            if not _REVOKED.match(line) or len(keys) != 1:
                problem = f"line {number} must be `@revoked` and then one OpenSSH key"
                raise InvalidInputError(field, problem)
            revoked.append(SshKey(*keys.pop().groups()))
        elif keys and keys[0].start() == 0:
            listed.append(SshKey(*keys.pop(0).groups()))
        else:
            other.append(line)
        if keys and stray_line is None:
            stray_line = number
        if len(listed) + len(revoked) > _limits.KEYS:
            raise InvalidInputError(field, f"has more than {_limits.KEYS:,} keys, the limit")
    return KeyLines(listed, revoked, "\n".join(other), stray_line)


def _split(text: str) -> list[str]:
    """A file has one kind of line end, so that a comment cannot end where its reader sees no end.

    Only a text with no real line end, such as a value in a `.env` file, has them written as `\\n`.
    """
    for line_end in "\n", "\r":
        if line_end in text.strip():
            return text.split(line_end)
    return _ESCAPED_LINE_END.split(text)
