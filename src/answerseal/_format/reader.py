"""Reading the format's CBOR: the caller says which type comes next, and it has one spelling.

Nothing here knows tags, maps, floats or indefinite lengths, and nothing recurses. So it is as safe
on bytes that nobody has signed as on those of the server. Any fault raises `malformed`.

Each function reads at the position `at`, and gives what it read and the position after that. They
take several strings at once, because a call costs more than reading a string does.
"""

from answerseal._encoding.cbor import BYTES, TEXT
from answerseal._errors import VerificationError

NULL = b"\xf6"
# The heads with an argument after them: how many bytes it has, and the least that needs so many.
_LONG_HEADS = {24: (1, 24), 25: (2, 1 << 8), 26: (4, 1 << 16), 27: (8, 1 << 32)}


def read_head(data: bytes, at: int, major: int) -> tuple[int, int]:
    """The argument of a shortest head: an unsigned integer, or the length of what follows."""
    if at < len(data):
        argument = data[at] - major
        if 0 <= argument < 24:
            return argument, at + 1
        if argument in _LONG_HEADS:
            size, least = _LONG_HEADS[argument]
            end = at + 1 + size
            if end <= len(data):
                argument = data[at + 1] if size == 1 else int.from_bytes(data[at + 1 : end])
                if argument >= least:
                    return argument, end
    raise _malformed("a field is missing, is of the wrong type or is not in its shortest form")


def read_byte_strings(data: bytes, at: int, count: int) -> tuple[list[bytes], int]:
    found = []
    for _ in range(count):
        size, start = read_head(data, at, BYTES)
        at = start + size
        found.append(data[start:at])
    if at > len(data):
        raise _malformed("a byte string is cut short")
    return found, at


def read_texts(data: bytes, at: int, count: int, limit: int) -> tuple[list[str], int]:
    """Text strings of at most `limit` bytes each."""
    found = []
    try:
        while count:
            size, start = data[at] - TEXT, at + 1
            if not 0 <= size < 24:
                size, start = read_head(data, at, TEXT)
            if size > limit:
                raise _malformed(f"a text is longer than {limit:,} bytes, its limit")
            at = start + size
            found.append(data[start:at].decode())
            count -= 1
        if at <= len(data):
            return found, at
    except (IndexError, UnicodeDecodeError):
        pass  # The refusal is raised below, because a decoding error carries the whole text.
    raise _malformed("a text is cut short or is not UTF-8")


class Reader:
    """Reads a run of heads, such as a list of integers, and keeps the position for the caller."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def head(self, major: int) -> int:
        argument, self._at = read_head(self._data, self._at, major)
        return argument

    def end(self) -> None:
        if self._at != len(self._data):
            raise _malformed("bytes follow the last field")


def _malformed(problem: str) -> VerificationError:
    return VerificationError("malformed", problem)
