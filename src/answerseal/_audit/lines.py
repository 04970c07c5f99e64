"""JSON Lines as people save them, read as a stream."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from answerseal import InvalidInputError
from answerseal._encoding.jcs import parse_document
from answerseal._files import trim

# Room for a proposed and an approved call of 8 MiB each, with every byte as a six-character escape.
LINE_CHARS = 100 * 1024 * 1024
TOO_LARGE_FOR_MEMORY = "needs more memory than this process may use, so it was not checked"

# Bytes that are not text become a lone surrogate, which no text decodes to: one line fails alone.
_NOT_TEXT = "\udcff"
_MARK = "answerseal-mark-not-text"
codecs.register_error(_MARK, lambda error: (_NOT_TEXT, getattr(error, "end", 0)))


class ExportLine(NamedTuple):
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
        except MemoryError:
            raise InvalidInputError("line", TOO_LARGE_FOR_MEMORY) from None
        except InvalidInputError as error:
            # The parser sees one line, so its line number would contradict ours.
            problem = re.sub(r"\(line 1, (column \d+)\)$", r"(\1)", error.problem)
            raise InvalidInputError(error.field, problem) from None
        if not isinstance(document, dict):
            raise InvalidInputError("line", "must be a JSON object: the file holds one a line")
        return document


def read_lines(file: io.BufferedReader) -> Iterator[ExportLine]:
    """The lines that are not blank, numbered as an editor numbers them."""
    text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), _MARK)
    try:
        for number in count(1):
            if not (line := text.readline(LINE_CHARS + 1)):
                return
            if len(line) > LINE_CHARS and not line.endswith("\n"):
                yield ExportLine(number, None)  # its end may never come, so it is not looked for
                return
            if line := trim(line):
                yield ExportLine(number, line)
    finally:
        if not file.closed:
            text.detach()  # or the wrapper would close the caller's file
