import enum
import inspect
import json
import struct
import sys
import tracemalloc
from collections import OrderedDict
from decimal import Decimal
from math import inf, isfinite, nan
from types import MappingProxyType

import pytest
import rfc8785
from hypothesis import assume, given
from hypothesis import strategies as st

from answerseal import InvalidInputError, ToolCall, _limits, canonical_json
from answerseal._encoding.jcs import _write, canonicalise_text, parse_document, parse_strict
from tests.format.forge import invalid
from tests.model.strategies import json_values
from tests.support import public_data

MIB = 1024 * 1024


@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
def test_rfc_8785_public_data(name):
    text = public_data(f"jcs/testdata/input/{name}.json").read_text("utf-8")
    expected = public_data(f"jcs/testdata/output/{name}.json").read_bytes()
    assert canonicalise_text(text, "args").encode() == expected
    assert canonical_json(json.loads(text)) == expected


def test_agrees_with_rfc8785_on_real_calls():
    lines = public_data("tau-bench/tool-calls.jsonl").read_text("utf-8").splitlines()
    assert lines
    for row in map(json.loads, lines):
        expected = rfc8785.dumps(json.loads(row["arguments"]))
        assert ToolCall(row["tool"], row["arguments"]).args_json.encode() == expected


@given(json_values(st.integers(-(2**53) + 1, 2**53 - 1)))
def test_agrees_with_rfc8785_wherever_that_accepts(value):
    assert canonical_json(value) == rfc8785.dumps(value)


@given(st.binary(min_size=8, max_size=8))
def test_agrees_with_rfc8785_on_any_double(bits):
    [number] = struct.unpack(">d", bits)
    assume(isfinite(number))
    assert canonical_json(number) == rfc8785.dumps(number)


def test_agrees_with_rfc8785_where_the_notation_changes():
    numbers = [0.0, -0.0, 5e-324, 1.7976931348623157e308, 100.0, 0.5]
    numbers += [float(f"{m}e{e}") for m in (1, -1, 1.25, -9.876543210987654) for e in range(-9, 24)]
    assert canonical_json(numbers) == rfc8785.dumps(numbers)


@given(json_values())
def test_the_canonical_text_is_its_own_canonical_form(value):
    text = canonical_json(value).decode()
    assert canonicalise_text(text, "args") == text
    assert canonicalise_text(json.dumps(value, indent=1), "args") == text


@given(json_values(st.integers(-(2**53), 2**53)))
def test_is_injective_because_it_parses_back(value):
    assert json.loads(canonical_json(value), parse_int=float) == value


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("-0", "0"),
        ("1.0", "1"),
        ("1e21", "1e+21"),
        ("1e-400", "0"),
        ("18446744073709551615", "18446744073709551615"),
        ("9007199254740993.0", "9007199254740992"),
        ('"\\ud83d\\ude00\\u007f\\u001f\\/"', '"😀\x7f\\u001f/"'),
        (
            '[ {}, [], true, false, null, {"b": 1, "a": 2} ]',
            '[{},[],true,false,null,{"a":2,"b":1}]',
        ),
    ],
)
def test_text_is_rewritten_as_the_format_says(text, canonical):
    assert canonicalise_text(text, "args") == canonical


@pytest.mark.parametrize("keys", [("\uffff", "😀"), ("😀", "\uffff")])
def test_keys_sort_by_utf_16_units_as_in_javascript(keys):
    assert canonical_json(dict.fromkeys(keys, 0)).decode() == '{"😀":0,"\uffff":0}'


def test_subclasses_tuples_and_mappings_stand_for_their_plain_values():
    class Backwards(str):
        def __lt__(self, other):
            return str.__gt__(self, other)

    class Metres(float):
        def __repr__(self):
            return "some metres"

    colour, size = enum.Enum("Colour", {"RED": "red"}, type=str), enum.IntEnum("Size", "ONE")
    keys = {Backwards("a"): 1, Backwards("b"): 2}
    value = (colour.RED, size.ONE, Metres(1.5), MappingProxyType(keys), OrderedDict(b=[], a=()))
    assert canonical_json(value) == b'["red",1,1.5,{"a":1,"b":2},{"a":[],"b":[]}]'


@pytest.mark.parametrize(
    ("value", "path", "cause"),
    [
        ({"a": [0, nan]}, "value.a[1]", "NaN"),
        ({"a b": inf}, 'value["a b"]', "infinite"),
        ({"é": -inf}, 'value["é"]', "infinite"),
        ({"k" * 40: nan}, "value." + "k" * 40, "NaN"),
        ({"k" * 41: nan}, 'value["' + "k" * 40 + '..."]', "NaN"),
        ({"\x1b[2J": nan}, 'value["\\u001b[2J"]', "NaN"),
        ({"a": {"b": "\ud800"}}, "value.a.b", "surrogate"),
        ({"a": {"\udc00": 1}}, 'value.a["\\udc00"]', "surrogate"),
        ({"a": {1: 2}}, "value.a", "not a string"),
        ([b"bytes"], "value[0]", "bytes"),
        ([{1}], "value[0]", "set"),
        (Decimal(1), "value", "Decimal"),
    ],
)
def test_what_is_not_json_is_refused_with_its_path(value, path, cause):
    with invalid(path, cause):
        canonical_json(value)


@pytest.mark.parametrize(
    ("text", "path", "cause"),
    [
        ('{"a": [{"z": 0, "b": 1, "\\u0062": 1}]}', "args.a[0].b", "duplicate"),
        ('{"a": NaN}', "args.a", "NaN"),
        ('{"a": -Infinity}', "args.a", "infinite"),
        ('{"a": 1e400}', "args.a", "double"),
        ('{"a": "\\ud800"}', "args.a", "surrogate"),
        ('{"a": "\ud800"}', "args.a", "surrogate"),
        ("\ufeff{}", "args", "not JSON"),
        ('{"a": 1,}', "args", "line 1"),
        ('{"a": 01}', "args", "not JSON"),
        ('{"a": ١}', "args", "not JSON"),
        ('{"a": "\n"}', "args", "not JSON"),
        ("{} {}", "args", "not JSON"),
    ],
)
def test_text_must_be_strict_json(text, path, cause):
    with invalid(path, cause):
        canonicalise_text(text, "args")
    with invalid(path, cause):
        parse_strict(text, "args")


@pytest.mark.parametrize("sign", [1, -1])
def test_an_integer_has_1000_digits_at_most(sign):
    most = sign * (10**1000 - 1)
    assert canonical_json(most).decode() == canonicalise_text(str(most), "args") == str(most)
    with invalid("value[0]", "1,000 digits"):
        canonical_json([most + sign])
    for digits in (str(most + sign), "9" * 100_000):
        with invalid("args[0]", "1,000 digits"):
            canonicalise_text(f"[{digits}]", "args")
    assert parse_document(str(most), "doc") == most
    with invalid("doc[0]", "1,000 digits"):
        parse_document(f"[{most + sign}]", "doc")


@pytest.mark.parametrize(("start", "end"), [("[", "]"), ('{"a":', "}")])
def test_nesting_has_128_levels_at_most(start, end):
    def nested(levels):
        return start * levels + "0" + end * levels

    assert canonicalise_text(nested(128), "args") == nested(128)
    for levels in (129, 200_000):
        with invalid("args", "128 levels"):
            canonicalise_text(nested(levels), "args")


def test_tuples_count_as_levels():
    value = ()
    for _ in range(127):
        value = (value,)
    assert canonical_json(value) == b"[" * 128 + b"]" * 128
    with invalid("value", "128 levels"):
        canonical_json((value,))


def test_a_value_that_holds_itself_is_too_deep():
    loop = {}
    loop["again"] = [loop]
    with invalid("value", "128 levels"):
        canonical_json(loop)


@pytest.mark.parametrize("filler", ["a", "é"])
def test_the_canonical_form_has_8_mib_at_most(filler):
    def of_size(size):
        room = size - len('{"a":[{},[],0],"b":""}')
        width = len(filler.encode())
        return {"a": [{}, [], 0], "b": filler * (room // width) + "a" * (room % width)}

    assert len(canonical_json(of_size(8 * MIB))) == 8 * MIB
    with invalid("value", "8 MiB"):
        canonical_json(of_size(8 * MIB + 1))


@pytest.mark.parametrize("value", [[0] * 50, {"": 0}, {"a": [{}, []], "b": {"c": "d"}}, "a"])
def test_no_early_refusal_stops_a_value_that_just_fits(monkeypatch, value):
    text = canonical_json(value)
    assert _write(value, [], 128, len(text) + 7) == 7
    monkeypatch.setattr(_limits, "ARGS_BYTES", len(text))
    assert canonical_json(value) == text


@pytest.mark.parametrize(
    "value",
    [
        ["\ud800" * 101],
        [nan] * 51,
        dict.fromkeys(range(21)),
        [10**100, nan],
        {"a": 10**100, "b": nan},
        {"a": "a" * 60, "b": "b" * 60, "c": nan},
    ],
    ids=["text", "array", "object", "after an item", "after a member", "after strings"],
)
def test_work_stops_at_the_limit_and_never_reaches_a_later_fault(monkeypatch, value):
    monkeypatch.setattr(_limits, "ARGS_BYTES", 100)
    with invalid("value", "larger than"):
        canonical_json(value)


def test_a_string_past_the_limit_is_refused_without_being_copied():
    value = {"a": "a" * 9 * MIB}
    tracemalloc.start()
    try:
        with invalid("value", "larger than"):
            canonical_json(value)
        assert tracemalloc.get_traced_memory()[1] < MIB
    finally:
        tracemalloc.stop()


def test_running_out_of_stack_raises_our_own_error():
    value, limit = json.loads("[" * 128 + "]" * 128), sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 100)
    try:
        with invalid("value", "deep"):
            canonical_json(value)
    finally:
        sys.setrecursionlimit(limit)


def test_no_depth_hides_a_documents_duplicate_key():
    for depth in range(1, 6000, 250):
        with pytest.raises(InvalidInputError, match=r"^doc.*(duplicate|deep)"):
            parse_document("[" * depth + '{"a": 1, "a": 2}' + "]" * depth, "doc")


@pytest.mark.parametrize("small", ['"a"', '"é"'])
def test_text_has_8_mib_at_most_even_if_its_canonical_form_is_small(small):
    text = small.encode().ljust(8 * MIB).decode()
    assert canonicalise_text(text, "args") == small
    with invalid("args", "8 MiB"):
        canonicalise_text(text + " ", "args")


@pytest.mark.parametrize("double", [lambda v: [v, v], lambda v: {"a": v, "b": v}])
def test_shared_references_cannot_blow_up_the_work(double):
    value = "a" * 100_000
    for _ in range(100):
        value = double(value)
    with invalid("value", "8 MiB"):
        canonical_json(value)


@pytest.mark.parametrize("text", ['{"a": ["é"]}', '\ufeff{"a": ["é"]}\r\n'])
def test_a_document_may_be_text_or_bytes_with_a_byte_order_mark(text):
    assert parse_document(text, "doc") == parse_document(text.encode(), "doc") == {"a": ["é"]}


@pytest.mark.parametrize(
    ("text", "path", "cause"),
    [
        (b'"\xff"', "doc", "UTF-8"),
        (None, "doc", "JSON text"),
        ("{", "doc", "not JSON"),
        ('{"a": [0, {"b": 1, "b": 2}]}', "doc.a[1].b", "duplicate"),
        ("[" * 200_000, "doc", "deep"),
    ],
    ids=range(5),
)
def test_a_bad_document_is_refused_with_its_cause(text, path, cause):
    with invalid(path, cause):
        parse_document(text, "doc")
