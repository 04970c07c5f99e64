import pytest
from hypothesis import given

from answerseal import ToolCall
from answerseal._model import stored
from tests.format.forge import invalid
from tests.model.strategies import arguments, names


@given(names, arguments)
def test_a_stored_call_is_the_call_that_was_stored(name, args):
    call = ToolCall(name, args)
    read = stored.call(call.name, call.args_json)
    assert read == stored.checked(read) == call
    assert read._digest == stored.checked(read)._digest == call._digest


def test_stored_text_that_is_not_canonical_gets_another_digest_once_it_is_checked():
    read = stored.call("refund", '{"b": 1, "a": 2}')
    checked = stored.checked(read)
    assert checked.args_json == '{"a":2,"b":1}'
    assert checked._digest != read._digest


def test_stored_text_that_repeats_a_key_is_refused_once_it_is_checked():
    read = stored.call("refund", '{"amount":1,"amount":900}')
    with invalid("args.amount", "duplicate"):
        stored.checked(read)


def test_a_call_from_the_constructor_is_not_checked_again():
    call = ToolCall("refund", {})
    assert stored.checked(call) is call


@pytest.mark.parametrize(("name", "text"), [(b"refund", "{}"), ("refund", b"{}"), ("refund", None)])
def test_a_column_that_is_not_text_is_refused(name, text):
    with pytest.raises(TypeError):
        stored.call(name, text)
