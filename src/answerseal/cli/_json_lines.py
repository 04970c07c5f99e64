"""JSON Lines as people save them, read as a stream."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from answerseal import InvalidInputError, _files
from answerseal._encoding.jcs import parse_document
from answerseal.cli._input import trim

# Room for a proposed and an approved call of 8 MiB each, with every byte as a six-character escape.
LINE_CHARS = 100 * 1024 * 1024
_CHUNK_BYTES = 64 * 1024

# Bytes that are not text become a lone surrogate, which no text decodes to: one line fails alone.
_NOT_TEXT = "\udcff"
_MARK = "answerseal-mark-not-text"
codecs.register_error(_MARK, lambda error: (_NOT_TEXT, getattr(error, "end", 0)))


class Line(NamedTuple):
    number: int
    text: str | None  # None for a line past the limit, which is the last one read

    def parse(self) -> dict[str, Any]:
        """The line's object. Raises `InvalidInputError` with the cause."""
        if self.text is None:
            limit = f"{LINE_CHARS:,} characters"
            problem = f"is longer than {limit}, the limit; nothing after it was read"
            raise InvalidInputError("line", problem)
        if _NOT_TEXT in self.text:
            raise InvalidInputError("line", "is not UTF-8 or UTF-16 text; save the file as UTF-8")
        if self.text in ("[", "{"):
            problem = "opens JSON that spans lines; the file must hold one object a line"
            raise InvalidInputError("line", problem)
        try:
            document = parse_document(self.text, "line")
        except InvalidInputError as error:
            # The parser sees one line, so its line number would contradict ours.
            problem = re.sub(r"\(line 1, (column \d+)\)$", r"(\1)", error.problem)
            raise InvalidInputError(error.field, problem) from None
        if not isinstance(document, dict):
            raise InvalidInputError("line", "must be a JSON object: the file holds one a line")
        return document


def read_lines(file: BinaryIO) -> Iterator[Line]:
    """The lines that are not blank, numbered as an editor numbers them."""
    number, size = 1, 0
    parts: list[str] = []
    for chunk in _text_chunks(file):
        for position, piece in enumerate(chunk.split("\n")):
            if position:
                if text := trim("".join(parts)):
                    yield Line(number, text)
                number, size, parts = number + 1, 0, []
            parts.append(piece)
            size += len(piece)
            if size > LINE_CHARS:
                yield Line(number, None)  # its end may never come, so it is not looked for
                return


def _text_chunks(file: BinaryIO) -> Iterator[str]:
    """The file's text, with every line end as LF, and one more LF to end the last line."""
    data = file.read(_CHUNK_BYTES)
    codec = codecs.getincrementaldecoder(_files.detect_encoding(data))(_MARK)
    decoder = io.IncrementalNewlineDecoder(codec, translate=True)
    while data:
        yield decoder.decode(data)
        # A short read is the end. Reading on would make a terminal wait for a second Ctrl-D.
        data = file.read(_CHUNK_BYTES) if len(data) == _CHUNK_BYTES else b""
    yield decoder.decode(b"", final=True) + "\n"
