import enum
from dataclasses import replace
from hashlib import sha256

import cbor2
import pytest
from hypothesis import given

from answerseal import Answer, Option, Question
from tests.format.forge import invalid
from tests.model.strategies import questions


@given(questions)
def test_the_digest_is_the_specified_one(q):
    options = [[option.label, option.description] for option in q.options]
    items = [q.key, q.header, q.prompt, options, q.multiple, q.allow_text, q.default]
    assert q._digest == sha256(cbor2.dumps(["answerseal/v1/question", *items])).digest()


def test_every_field_is_kept_and_bound(question):
    changes = [
        {"prompt": "Deploy where? "},
        {"options": (Option("production"), Option("staging"))},
        {"options": (Option("staging", "safe"), Option("production"))},
        {"options": (Option("staging,production"),)},
        {"key": "x"},
        {"header": "x"},
        {"multiple": True},
        {"allow_text": True},
        {"default": 0},
        {"default": 1},
    ]
    variants = [replace(question, **change) for change in changes]
    for change, variant in zip(changes, variants, strict=True):
        assert change.items() <= vars(variant).items()
    assert len({q._digest for q in [question, *variants]}) == len(changes) + 1


def test_an_option_is_a_label_a_pair_a_mapping_or_an_option():
    given = ["a", ("b", "B"), ["c", "C"], {"label": "d"}, Option("e", "E")]
    expected = (Option("a", ""), Option("b", "B"), Option("c", "C"), Option("d"), Option("e", "E"))
    assert Question("?", given).options == expected


def test_a_question_without_options_takes_text():
    assert Question("Why?", allow_text=False).allow_text is True
    assert Question("Why?")._digest == Question("Why?", allow_text=True)._digest


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"prompt": ""}, "prompt"),
        ({"options": "ab"}, "options"),
        ({"options": b"ab"}, "options"),
        ({"options": bytearray(b"ab")}, "options"),
        ({"options": {"a", "b"}}, "options"),
        ({"options": ["a", ""]}, "options[1].label"),
        ({"options": [("a", None)]}, "options[0].description"),
        ({"options": [("a", "b", "c")]}, "options[0]"),
        ({"options": [{1, 2}]}, "options[0]"),
        ({"options": [{"label": "a", "value": 1}]}, "options[0]"),
        ({"options": [{}]}, "options[0].label"),
        ({"multiple": 1}, "multiple"),
        ({"allow_text": "false"}, "allow_text"),
        ({"options": [], "allow_text": None}, "allow_text"),
        ({"options": [], "multiple": True}, "multiple"),
        ({"default": 2}, "default"),
        ({"default": -1}, "default"),
        ({"default": True}, "default"),
    ],
)
def test_a_bad_question_is_refused_by_field(question, change, field):
    with invalid(field):
        replace(question, **change)


def test_a_default_needs_options():
    with invalid("default", "no options"):
        Question("Why?", default=0)


def test_an_answer_holds_its_indices_in_order():
    assert Answer.select(99, 0, 2, text="x") == Answer("answered", [0, 2, 99], "x")
    assert Answer.select(2, 0).indices == (0, 2)


def test_string_enums_become_plain_text():
    word = enum.StrEnum("Word", "answered").answered
    answer = Answer(word, text=word)
    assert (type(answer.state), type(answer.text)) == (str, str)


def test_each_way_to_answer_has_its_state():
    made = [Answer.write("x"), Answer.decline(), Answer.time_out(), Answer.cancel()]
    assert [(answer.state, answer.indices, answer.text) for answer in made] == [
        ("answered", (), "x"),
        ("declined", (), None),
        ("timed_out", (), None),
        ("cancelled", (), None),
    ]


@pytest.mark.parametrize(
    ("data", "field"),
    [
        ({}, "state"),
        ({"state": "yes"}, "state"),
        ({"state": "answered"}, "indices"),
        ({"state": "answered", "indices": 0}, "indices"),
        ({"state": "answered", "indices": [None]}, "indices"),
        ({"state": "answered", "indices": [True]}, "indices"),
        ({"state": "answered", "indices": [-1]}, "indices"),
        ({"state": "answered", "indices": [100]}, "indices"),
        ({"state": "answered", "indices": [1, 1]}, "indices"),
        ({"state": "answered", "indices": [0], "text": ""}, "text"),
        ({"state": "declined", "indices": [0]}, "state"),
        ({"state": "timed_out", "indices": [0]}, "state"),
        ({"state": "cancelled", "text": "x"}, "state"),
    ],
)
def test_a_bad_answer_is_refused_and_never_becomes_option_zero(data, field):
    with invalid(field):
        Answer.from_dict(data)


@pytest.mark.parametrize("text", [None, ""])
def test_a_written_answer_needs_text(text):
    with invalid("text"):
        Answer.write(text)
