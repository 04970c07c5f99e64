import cbor2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from answerseal._encoding import cbor
from answerseal._encoding.digest import digest

items = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2**64 - 1) | st.binary() | st.text(),
    lambda inner: st.lists(inner, max_size=5),
    max_leaves=12,
)
EDGES = [edge + step for edge in (24, 2**8, 2**16, 2**32) for step in (-1, 0, 1)]


@given(st.lists(items))
def test_agrees_with_cbor2(array):
    assert cbor.encode(array) == cbor2.dumps(array, canonical=True)


@given(st.lists(items))
def test_is_injective_because_it_decodes(array):
    assert repr(cbor2.loads(cbor.encode(array))) == repr(array)


@pytest.mark.parametrize("number", [0, 1, *EDGES, 2**64 - 1])
def test_integers_take_their_shortest_head(number):
    assert cbor.encode([number]) == cbor2.dumps([number])


@pytest.mark.parametrize("size", [0, *EDGES[:9]])
def test_strings_and_arrays_take_their_shortest_head(size):
    text, data = "é" * (size // 2) + "a" * (size % 2), bytes(size)
    assert cbor.encode([text, data, (None,) * size]) == cbor2.dumps([text, data, [None] * size])
    assert cbor.text_string(text) == cbor2.dumps(text)
    assert cbor.byte_string(data) == cbor2.dumps(data)


def test_booleans_are_not_integers():
    assert cbor.encode([False, True, 0, 1]).hex() == "84f4f50001"


@pytest.mark.parametrize("number", [-1, -(2**40), 2**64])
def test_integers_out_of_range_have_no_encoding(number):
    with pytest.raises(OverflowError):
        cbor.encode([number])


@pytest.mark.parametrize("item", [1.0, {}, {1}, bytearray(b"a")])
def test_other_types_have_no_encoding(item):
    with pytest.raises(TypeError):
        cbor.encode([[item]])


def test_the_label_keeps_digests_of_the_same_fields_apart():
    assert digest("question", "a") != digest("occurrence", "a")
    assert digest("question", "a") != digest("question", "b")
