"""The strict reader against cbor2, which forgives more, so each reading is encoded again."""

from io import BytesIO

import cbor2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from answerseal import VerificationError
from answerseal._encoding import cbor
from answerseal._format.reader import Reader, read_byte_strings, read_head, read_texts
from tests.format.forge import refused

BOUNDARIES = [0, 1, 23, 24, 255, 256, 2**16 - 1, 2**16, 2**32 - 1, 2**32, 2**64 - 1]
READERS = {
    int: lambda data: read_head(data, 0, cbor.UINT),
    bytes: lambda data: first(*read_byte_strings(data, 0, 1)),
    str: lambda data: first(*read_texts(data, 0, 1, 2**20)),
}


def first(items, end):
    return items[0], end


def ours(kind, data):
    try:
        return READERS[kind](data)
    except VerificationError as error:
        code = error.code
    assert code == "malformed"
    return None


def cbor2s(kind, data):
    """The first item and its end, if it is of this kind and `data` has its shortest spelling."""
    # A string that claims more bytes than there are is cut short. cbor2 5 can crash on a huge one.
    if data and data[0] >> 5 in (2, 3) and 24 <= (info := data[0] & 31) < 28:
        claimed = int.from_bytes(data[1 : 1 + 2 ** (info - 24)])
        if claimed > len(data):
            return None
    try:
        item = cbor2.load(BytesIO(data))
    except Exception:  # cbor2 raises many kinds.
        return None
    if type(item) is not kind or (kind is int and not 0 <= item < 2**64):
        return None
    again = cbor2.dumps(item)
    return (item, len(again)) if data.startswith(again) else None


@pytest.mark.parametrize("kind", READERS)
def test_every_first_byte_and_every_form_of_head_reads_as_in_cbor2(kind):
    for first_byte in range(256):
        for rest in (b"", b"\x17" + b"a" * 23, b"\x18" + b"a" * 24, b"\x18" + b"a" * 23):
            assert ours(kind, bytes([first_byte]) + rest) == cbor2s(
                kind, bytes([first_byte]) + rest
            )
    major = cbor2.dumps(kind())[0]
    for number in BOUNDARIES:
        content = b"" if kind is int else b"a" * min(number, 2**16)
        for info, size in zip(range(24, 28), (1, 2, 4, 8), strict=True):
            whole = bytes([major | info]) + (number % 256**size).to_bytes(size) + content
            for data in (whole, whole[:-1], whole + b"\0"):
                assert ours(kind, data) == cbor2s(kind, data)


@given(st.integers(0, 2**64 - 1) | st.binary(max_size=40) | st.text(max_size=40), st.data())
def test_a_damaged_item_reads_as_in_cbor2(item, data):
    encoded = cbor2.dumps(item)
    start, size = data.draw(st.integers(0, len(encoded))), data.draw(st.integers(0, 2))
    damaged = encoded[:start] + data.draw(st.binary(max_size=2)) + encoded[start + size :]
    assert ours(type(item), encoded) == (item, len(encoded))
    for kind in READERS:
        assert ours(kind, damaged) == cbor2s(kind, damaged)


def test_a_reader_goes_from_head_to_head_and_must_reach_the_end():
    reader = Reader(cbor2.dumps([7, 300]))
    assert (reader.head(cbor.ARRAY), reader.head(cbor.UINT)) == (2, 7)
    with refused("malformed"):
        reader.end()
    assert reader.head(cbor.UINT) == 300
    reader.end()
