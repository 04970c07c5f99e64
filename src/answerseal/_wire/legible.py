"""Showing other people's text so that it cannot mislead, in any medium. It needs `regex`.

Arguments are strict: `printable` escapes every character that cannot be seen for what it is. Prose,
such as a question or a reason, keeps those that a language needs. In both, a word that mixes
scripts is pointed out.
"""

import json
from collections.abc import Iterator
from typing import Any

import regex  # type: ignore[import-untyped]

from answerseal._encoding.display import printable

_FLAGS = regex.VERSION1 | regex.VERBOSE

# Scripts in which a joiner or a non-joiner changes how the letters around it are drawn.
_JOINING = "".join(
    rf"\p{{scx={name}}}"
    for name in ("Arab", "Syrc", "Deva", "Beng", "Guru", "Gujr", "Orya", "Taml", "Telu", "Knda")
)
_JOINING += r"\p{scx=Mlym}\p{scx=Sinh}\p{scx=Mymr}\p{scx=Khmr}"
_TAGS = "|".join(
    "".join(chr(0xE0000 + ord(letter)) for letter in region) for region in ("eng", "sct", "wls")
)
_OF_PROSE = regex.compile(
    rf"""(
        [\u00a0\u2009\u202f\u3000]                              # spaces that can be seen
      | (?<=[{_JOINING}]) [\u200c\u200d]
      | [\p{{ExtPict}}--\p{{ASCII}}] [\ufe0f\p{{EMod}}]?         # an emoji, perhaps of several
        (?: \u200d \p{{ExtPict}} [\ufe0f\p{{EMod}}]? )* (?![\U000e0020-\U000e007f])
      | [0-9\#*] \ufe0f \u20e3                                   # a keycap
      | \U0001f3f4 \U000e0067\U000e0062 (?:{_TAGS}) \U000e007f   # the flags that are spelt in tags
    )""",
    _FLAGS,
)

# An escape in JSON text, such as \n, is no part of a word.
_JOINED = regex.compile(r"\\(?:[\\nrt]|u[0-9a-f]{4}) (*SKIP)(*FAIL) | \w+ (?:[.@-]\w+)*", _FLAGS)
_WORD = regex.compile(r"\w+")
# These scripts have many letters that look like another's.
_LOOK_ALIKE = [regex.compile(rf"\p{{sc={name}}}") for name in ("Latn", "Cyrl", "Grek")]
# Scripts that are written without spaces run into foreign words in any ordinary sentence.
_UNSPACED = "".join(
    rf"\p{{scx={name}}}"
    for name in ("Hani", "Hira", "Kana", "Hang", "Bopo", "Thai", "Laoo", "Khmr", "Mymr")
)
_LETTER = regex.compile(
    rf"[[\p{{L}}--[\p{{sc=Zyyy}}{_UNSPACED}]] \U0001d400-\U0001d7cb]".replace(" ", ""), _FLAGS
)


def split_prose(text: str) -> Iterator[tuple[str, bool]]:
    """The text in pieces, each with whether prose needs it just as it is."""
    pieces = [text] if text.isascii() else _OF_PROSE.split(text)
    return ((piece, index % 2 == 1) for index, piece in enumerate(pieces))


def prose(text: str) -> str:
    """`printable`, but for no-break spaces, emoji, and the joiners of the scripts that use them."""
    return "".join(piece if kept else printable(piece) for piece, kept in split_prose(text))


def split_words(text: str) -> Iterator[tuple[str, frozenset[str]]]:
    """The text in pieces. A word that mixes scripts is one, and comes with its foreign letters."""
    start = 0
    for word in () if text.isascii() else _words(text):
        if foreign := _foreign_letters(word[0]):
            yield text[start : word.start()], frozenset()
            yield word[0], foreign
            start = word.end()
    yield text[start:], frozenset()


def _words(text: str) -> Iterator[Any]:
    """What holds a dot is taken whole, as a host name or an address. Prose has hyphens too."""
    for joined in _JOINED.finditer(text):
        yield from [joined] if "." in joined[0] else _WORD.finditer(text, *joined.span())


def _foreign_letters(word: str) -> frozenset[str]:
    letters = frozenset(() if word.isascii() else _LETTER.findall(word))
    for script in _LOOK_ALIKE:
        if own := set(filter(script.match, letters)):
            return letters - own
    return frozenset()


def mixed_words(text: str) -> list[str]:
    """Each word that mixes scripts, once, with its foreign letters as escapes."""
    spelt = (
        "".join(json.dumps(each)[1:-1] if each in foreign else each for each in word)
        for word, foreign in split_words(text)
        if foreign
    )
    return list(dict.fromkeys(spelt))


def outline(value: Any, indent: str = "", lead: str = "") -> Iterator[str]:
    """A value much as JSON, but text of several lines is numbered lines, which mimic nothing.

    Each line still needs `printable`.
    """
    inner = indent + "  "
    if isinstance(value, str) and "\n" in value:
        lines, is_crlf = lines_of(value)
        yield f"{indent}{lead}text of {len(lines):,} lines" + ", ending in CR LF" * is_crlf
        width = len(str(len(lines)))
        yield from (f"{inner}{number:{width}}: {line}" for number, line in enumerate(lines, 1))
    elif value and isinstance(value, dict):
        yield f"{indent}{lead}{{"
        for name, member in value.items():
            yield from outline(member, inner, f"{json.dumps(name, ensure_ascii=False)}: ")
        yield indent + "}"
    elif value and isinstance(value, list):
        yield f"{indent}{lead}["
        for member in value:
            yield from outline(member, inner)
        yield indent + "]"
    else:
        yield f"{indent}{lead}{json.dumps(value, ensure_ascii=False)}"


def lines_of(text: str) -> tuple[list[str], bool]:
    """The lines, and whether every one was ended by CR LF. If not, each CR stays in its line."""
    is_crlf = text.count("\r\n") == text.count("\n") > 0
    return text.split("\r\n" if is_crlf else "\n"), is_crlf
