"""Other people's text, made safe to put in a message, a log or a terminal."""

import re

from answerseal._errors import InvalidInputError

# Printable to Python, yet drawn as nothing: fillers, joiners and variation selectors.
_INVISIBLE = frozenset(
    map(
        chr,
        (
            *(0x034F, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x2800, 0x3164, 0xFFA0),
            *range(0x180B, 0x1810),
            *range(0xFE00, 0xFE0F),
            *range(0xE0100, 0xE01F0),
        ),
    )
)
# The last variation selector, U+FE0F, spells an emoji after a symbol. Elsewhere it is invisible.
STRAY_SELECTOR = re.compile("(?<![\u2190-\u2bff\U0001f000-\U0001faff])\ufe0f")


def printable(text: str, *, multiline: bool = False) -> str:
    """`text` with each control, bidirectional and invisible character written as a JSON escape.

    Such characters could hide or reorder what a person is asked to approve. The result is one
    line, unless `multiline` keeps the line feeds. HTML and Markdown still need their own escaping.
    """
    if not isinstance(text, str):
        raise InvalidInputError("text", f"must be a string, not {type(text).__name__}")
    if multiline:
        return "\n".join(map(printable, text.split("\n")))
    if text.isascii() and text.isprintable():
        return text
    shown = "".join(c if c.isprintable() and c not in _INVISIBLE else _escape(c) for c in text)
    return STRAY_SELECTOR.sub(r"\\ufe0f", shown)


def quoted(text: str, limit: int = 40) -> str:
    """A short, quoted, printable excerpt for an error message."""
    return '"' + printable(text[:limit]) + ('..."' if len(text) > limit else '"')


def _escape(character: str) -> str:
    short = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}.get(character)
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    return short or "".join("\\u" + unit for unit in units)
