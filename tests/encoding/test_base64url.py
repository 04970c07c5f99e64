from base64 import urlsafe_b64encode
from contextlib import suppress
from string import ascii_letters, digits

import pytest
from hypothesis import given
from hypothesis import strategies as st

from answerseal._encoding import base64url

ALPHABET = ascii_letters + digits + "-_"


@given(st.binary())
def test_agrees_with_the_standard_library(data):
    text = urlsafe_b64encode(data).decode().rstrip("=")
    assert base64url.encode(data) == text
    assert base64url.decode(text) == data


def test_every_character_can_end_a_text():
    for last in ALPHABET:
        assert base64url.encode(base64url.decode("AAA" + last)) == "AAA" + last


@given(st.text(ALPHABET + "+/= \né", max_size=9))
def test_whatever_decodes_encodes_to_the_same_text(text):
    with suppress(ValueError):
        assert base64url.encode(base64url.decode(text)) == text


@pytest.mark.parametrize(("start", "spellings"), [("", 0), ("A", 4), ("AA", 16), ("AAA", 64)])
def test_unused_bits_must_be_zero(start, spellings):
    decoded = []
    for last in map(chr, range(300)):
        with suppress(ValueError):
            decoded.append(base64url.decode(start + last))
    assert len(set(decoded)) == len(decoded) == spellings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("AAAA\n", "white space"),
        ("AAAA\r", "white space"),
        ("AA AA", "white space"),
        ("AAAA\t\t\t\t", "white space"),
        ("AA==", "padding"),
        ("AAA+", "'+' or '/'"),
        ("AAA/", "'+' or '/'"),
        ("AAAé", "outside base64url"),
        ("AAAA....", "outside base64url"),
        ("AAA\ud800", "outside base64url"),
        ("A-_AA", "length"),
        ("-", "length"),
        ("__", "unused bits"),
        ("AB", "unused bits"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause.replace("+", r"\+")) as caught:
        base64url.decode(text)
    assert caught.value.__context__ is None
