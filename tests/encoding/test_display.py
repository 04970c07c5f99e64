import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from answerseal import InvalidInputError, printable
from answerseal._encoding.display import quoted


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("café 日本 ❤\ufe0f", "café 日本 ❤\ufe0f"),
        ("ann\ufe0f@example.com", r"ann\ufe0f@example.com"),
        ("\ufe0f❤\ufe0f\ufe0f", r"\ufe0f" + "❤\ufe0f" + r"\ufe0f"),
        ("\u2800\ufe0f", r"\u2800\ufe0f"),
        ("a\nb\r\t", r"a\nb\r\t"),
        ("\x1b[2J\x7f\x9b", r"\u001b[2J\u007f\u009b"),
        ("\u202eabc", r"\u202eabc"),
        ("a\u200b\u3164\u2028", r"a\u200b\u3164\u2028"),
        ("\U000e0041\U000e0100", r"\udb40\udc41\udb40\udd00"),
        ("\ud800", r"\ud800"),
    ],
)
def test_controls_and_invisible_characters_are_escaped(text, shown):
    assert printable(text) == shown


@given(st.text())
def test_json_text_means_the_same_once_printable(text):
    shown = printable(json.dumps(text, ensure_ascii=False))
    assert shown.isprintable()
    assert json.loads(shown) == text


def test_an_excerpt_says_when_it_was_cut():
    assert quoted("a" * 40) == '"' + "a" * 40 + '"'
    assert quoted("\n" + "a" * 40) == '"\\n' + "a" * 39 + '..."'


def test_multiline_keeps_line_feeds_and_no_other_line_end():
    assert printable("a\n\u202eb\r\n\u2028", multiline=True) == "a\n\\u202eb\\r\n\\u2028"


def test_only_text_can_be_made_printable():
    with pytest.raises(InvalidInputError, match="must be a string, not bytes"):
        printable(b"\x1b")
