import copy
import json
import pickle
from dataclasses import FrozenInstanceError

import pytest
from hypothesis import given
from hypothesis import strategies as st

from answerseal import (
    Answer,
    Decision,
    InvalidInputError,
    Occurrence,
    Option,
    Question,
    Responder,
    ToolCall,
    VerificationError,
)
from tests.format.forge import AT, CALL, QUESTION, WHO, invalid
from tests.model import strategies

KINDS = {
    Occurrence: strategies.occurrences,
    Option: strategies.options,
    Question: strategies.questions,
    Answer: strategies.answers,
    ToolCall: strategies.calls,
    Decision: strategies.decisions,
    Responder: strategies.responders,
}
EXAMPLES = [
    AT,
    Option("a", "b"),
    QUESTION,
    Answer.select(0, text="x"),
    CALL,
    Decision.approve(args={"a": 1}, reason="r"),
    WHO,
]
each_example = pytest.mark.parametrize("value", EXAMPLES, ids=lambda value: type(value).__name__)


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_every_value_goes_to_and_from_json_without_loss(kind, data):
    value = data.draw(KINDS[kind])
    assert json.loads(value.to_json()) == value.to_dict()
    assert vars(kind.from_json(value.to_json())) == vars(value)
    assert vars(kind.from_dict(value.to_dict())) == vars(value)


@each_example
def test_the_json_form_is_plain_data_that_reads_back(value):
    assert json.loads(value.to_json()) == value.to_dict()
    assert type(value).from_json(value.to_json().encode()) == value


def test_the_json_text_is_one_compact_line():
    assert Answer.select(0, 1).to_json() == '{"state":"answered","indices":[0,1],"text":null}'


def test_big_integers_survive_a_json_reader_that_rounds():
    for value in (ToolCall("f", {"id": 2**63 + 1}), Decision.approve(args={"id": 2**63 + 1})):
        assert type(value).from_dict(json.loads(value.to_json(), parse_int=float)) == value


@each_example
def test_values_are_frozen_hashable_and_can_be_copied(value):
    with pytest.raises(FrozenInstanceError):
        setattr(value, next(iter(vars(value))), "other")
    for twin in (copy.deepcopy(value), pickle.loads(pickle.dumps(value))):
        assert vars(twin) == vars(value)
        assert hash(twin) == hash(value)


@each_example
def test_unknown_missing_and_repeated_members_are_refused(value):
    kind, data = type(value), value.to_dict()
    first = next(iter(data))
    with invalid(kind._name, '"extra\\n"'):
        kind.from_dict(data | {"extra\n": 1})
    with invalid(first, "missing"):
        kind.from_dict({name: data[name] for name in data if name != first})
    with invalid(f"{kind._name}.{first}", "duplicate"):
        kind.from_json(f'{{"{first}":"x",{value.to_json()[1:]}')
    with invalid(kind._name, "an object"):
        kind.from_json("[]")


@each_example
@given(data=st.data())
def test_any_member_of_any_json_type_raises_only_our_error(value, data):
    members = value.to_dict()
    members[data.draw(st.sampled_from(list(members)))] = data.draw(strategies.json_values())
    try:
        read = type(value).from_dict(members)
    except InvalidInputError:
        return
    assert type(value).from_json(read.to_json()) == read


def test_errors_cross_a_process_boundary():
    mistake = pickle.loads(pickle.dumps(InvalidInputError("ttl", "is odd")))
    refusal = pickle.loads(pickle.dumps(VerificationError("expired", "long ago")))
    assert (mistake.field, str(mistake)) == ("ttl", "ttl: is odd")
    assert (refusal.code, str(refusal)) == ("expired", "expired: long ago")
