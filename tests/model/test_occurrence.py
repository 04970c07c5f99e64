import enum
from dataclasses import replace
from hashlib import sha256

import cbor2
import pytest
from hypothesis import given

from answerseal import Occurrence
from answerseal._model import fields
from tests.format.forge import invalid
from tests.model.strategies import occurrences

IDS = ["tenant_id", "conversation_id", "turn_id", "call_id"]


def specified_id(at):
    ids = [getattr(at, name) for name in IDS]
    return sha256(cbor2.dumps(["answerseal/v1/occurrence", *ids, at.index])).hexdigest()


@given(occurrences)
def test_the_id_is_the_specified_digest(at):
    assert at.id == specified_id(at)


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("text", ["a" * 23, "a" * 24, "a" * 255, "a" * 256, "é" * 128])
def test_short_and_long_ids_encode_alike(at, name, text):
    changed = replace(at, **{name: text})
    assert getattr(changed, name) == text
    assert changed.id == specified_id(changed)


@pytest.mark.parametrize("index", [0, 23, 24, 255, 256, 2**32 - 1])
def test_small_and_large_indices_encode_alike(at, index):
    changed = replace(at, index=index)
    assert changed.index == index
    assert changed.id == specified_id(changed)


def test_ordinary_ids_skip_the_slower_general_checks(at, monkeypatch):
    monkeypatch.delattr(fields, "text")
    assert replace(at).id == specified_id(at)


@given(occurrences, occurrences)
def test_ids_are_equal_exactly_when_occurrences_are(one, other):
    assert (one.id == other.id) == (one == other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("a\nb", "c"), ("a", "b\nc")),
        (("conv-1", "2t"), ("conv-12", "t")),
        (("conv-1", "t"), ("conv-12", "t")),
        (("é", "t"), ("e\u0301", "t")),
        (("a", "t"), ("a ", "t")),
    ],
)
def test_ids_are_never_joined_trimmed_or_normalised(one, other):
    ids = {Occurrence(conversation_id=c, turn_id=t, call_id="x").id for c, t in (one, other)}
    assert len(ids) == 2


def test_the_same_call_id_in_a_later_model_step_is_another_occurrence(at):
    assert replace(at, turn_id="t4").id != at.id


def test_the_tenant_is_empty_and_the_index_zero_unless_given():
    at = Occurrence(conversation_id="c", turn_id="t", call_id="x")
    assert (at.tenant_id, at.index) == ("", 0)


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("bad", [None, 1602167511.0003, 7, b"id", "\ud800"], ids=ascii)
def test_an_id_that_is_not_text_is_refused_by_name(at, name, bad):
    with invalid(name):
        replace(at, **{name: bad})


@pytest.mark.parametrize("name", IDS[1:])
def test_only_the_tenant_may_be_empty(at, name):
    with invalid(name, "empty"):
        replace(at, **{name: ""})


@pytest.mark.parametrize("bad", [True, False, -1, -256, 2**32, 0.0, "0", None])
def test_a_bad_index_is_refused_by_name(at, bad):
    with invalid("index"):
        replace(at, index=bad)


@pytest.mark.parametrize("name", IDS)
def test_a_string_enum_becomes_plain_text(at, name):
    changed = replace(at, **{name: enum.Enum("Id", {"ONE": "one"}, type=str).ONE})
    assert type(getattr(changed, name)) is str
    assert changed.id == replace(at, **{name: "one"}).id


def test_ids_that_are_all_of_one_wrong_type_are_refused():
    with invalid("tenant_id"):
        Occurrence(**dict.fromkeys(IDS, b"id"))


def test_an_integer_enum_becomes_a_plain_index(at):
    changed = replace(at, index=enum.IntEnum("Index", "ONE").ONE)
    assert type(changed.index) is int
    assert changed.id == replace(at, index=1).id
