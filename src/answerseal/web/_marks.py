"""Other people's text as HTML, with a mark on whatever could mislead.

No typed text can imitate a mark, because all of it is escaped.
"""

import functools
import re

from markupsafe import Markup, escape

from answerseal import printable
from answerseal._encoding.display import STRAY_SELECTOR
from answerseal._wire import legible

_SHORT_NAMES = {"\t": "tab", "\n": "LF", "\r": "CR"}
_TAB = Markup('<span class="tab">\t</span>')
_FOREIGN = Markup('<u title="U+{:04X}">{}</u>')
_MIXED = '<mark title="The underlined letters are of another script">mixed scripts</mark>'
_TRAILING = Markup('<span class="trailing" title="White space at the end of the line">{}</span>')


def marked(text: str) -> Markup:
    """For arguments and names: every hidden character, and every word that mixes scripts."""
    return Markup().join(
        _mixed(piece, foreign) if foreign else _hidden(piece)
        for piece, foreign in legible.split_words(text)
    )


def prose(text: str) -> Markup:
    """For what people write to each other. It keeps the characters that a language needs."""
    return Markup().join(
        piece if kept else marked(piece) for piece, kept in legible.split_prose(text)
    )


def code(line: str) -> Markup:
    """For one line of a longer text. A tab indents, and white space at its end is drawn."""
    body = line.rstrip(" \t")
    html, end = (_TAB.join(map(marked, part.split("\t"))) for part in (body, line[len(body) :]))
    return html + _TRAILING.format(end) if end else html


def hidden_in(text: str) -> set[str]:
    """The characters of `text` that a reader could not see for what they are."""
    return set() if printable(text) == text else {c for c in set(text) if printable(c) != c}


def link_host(link: str) -> str | None:
    """The host of a plain http or https link. Anything else is shown as text, and not linked."""
    match = re.fullmatch(r"https?://([a-z0-9.-]+)(:[0-9]+)?([/?#]\S*)?", link, re.I | re.ASCII)
    return match[1].lower() if match and not hidden_in(link) else None


def _hidden(text: str) -> Markup:
    if text.isascii() and text.isprintable():
        return escape(text)
    marks = {ord(character): _mark(character) for character in hidden_in(text) - {"\ufe0f"}}
    html = str(escape(text)).translate(marks)
    return Markup(STRAY_SELECTOR.sub(lambda found: _mark(found[0]), html))  # noqa: S704


def _mark(character: str) -> str:
    name = _SHORT_NAMES.get(character) or f"U+{ord(character):04X}"
    return f'<mark title="A hidden character">{name}</mark>'


@functools.lru_cache(maxsize=256)
def _letter(character: str, is_foreign: bool) -> Markup:
    html = _hidden(character)
    return _FOREIGN.format(ord(character), html) if is_foreign else html


def _mixed(word: str, foreign: frozenset[str]) -> Markup:
    return Markup("".join(_letter(c, c in foreign) for c in word) + _MIXED)  # noqa: S704
