"""A reader of the format's CBOR that is told the type of each item and knows one spelling of it.

It has no notion of tags, maps, floats or indefinite lengths, and it never recurses. So it is as
safe on bytes that nobody has signed as on those of the server.
"""

from answerseal._encoding import cbor
from answerseal._encoding.cbor import BYTES, TEXT
from answerseal._errors import VerificationError

_NULL = b"\xf6"


class Reader:
    """Reads `data` from left to right. Each method takes one item, or raises `malformed`."""

    __slots__ = ("_at", "_data")

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def head(self, major: int) -> int:
        """The argument of a shortest head: an unsigned integer, or the length of what follows."""
        data, at = self._data, self._at
        argument = data[at] - major if at < len(data) else -1
        if 0 <= argument < 24:
            self._at = at + 1
            return argument
        if 24 <= argument < 28:
            self._at = end = at + 1 + (1 << argument - 24)
            argument = int.from_bytes(data[at + 1 : end])
            if data[at:end] == cbor.head(major, argument):
                return argument
        raise _malformed("a field is missing, is of the wrong type or is not in its shortest form")

    def byte_string(self, major: int = BYTES) -> bytes:
        size = self.head(major)
        start = self._at
        self._at = end = start + size
        if end > len(self._data):
            raise _malformed("a string is cut short")
        return self._data[start:end]

    def text(self, limit: int) -> str:
        """A text string of at most `limit` bytes."""
        content = self.byte_string(TEXT)
        if len(content) > limit:
            raise _malformed(f"a text is longer than {limit:,} bytes, its limit")
        try:
            return content.decode()
        except UnicodeDecodeError:
            pass  # The refusal is raised below, because this error would carry the whole text.
        raise _malformed("a text is not UTF-8")

    def null(self) -> bool:
        """Take a null if one comes next, and say whether it did."""
        if self._data[self._at : self._at + 1] != _NULL:
            return False
        self._at += 1
        return True

    def end(self) -> None:
        if self._at != len(self._data):
            raise _malformed("bytes follow the last field")


def _malformed(problem: str) -> VerificationError:
    return VerificationError("malformed", problem)
