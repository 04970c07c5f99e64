from hashlib import sha256
from unittest.mock import ANY

import cbor2
import pytest
from hypothesis import given

from answerseal import Decision, Responder, ToolCall, canonical_json
from tests.format.forge import invalid
from tests.model.strategies import arguments, names


@given(names, arguments)
def test_the_digest_is_the_specified_one(name, args):
    items = ["answerseal/v1/tool-call", name, sha256(canonical_json(args)).digest()]
    assert ToolCall(name, args)._digest == sha256(cbor2.dumps(items)).digest()


def test_a_float_that_came_back_as_an_integer_with_keys_reordered_is_the_same_call():
    sent, returned = ToolCall("f", {"n": 1.0, "a": 2}), ToolCall("f", '{"a": 2,\n "n": 1}')
    assert sent == returned
    assert sent._digest == returned._digest


def test_values_that_loose_comparison_confuses_are_different_calls():
    values = [1, True, "1", 0, False, "", None, [], [None], {}, 2**53, 2**53 + 1]
    calls = [ToolCall("f", {}), *(ToolCall("f", {"n": value}) for value in values)]
    assert len({call._digest for call in calls}) == len(set(calls)) == len(calls)


def test_a_lone_surrogate_is_refused_with_its_path_and_harms_no_other_call():
    with invalid("args.to[1]", "surrogate"):
        ToolCall("send", {"to": ["a", "\ud800"]})
    with invalid("args.to[1]", "surrogate"):
        ToolCall("send", '{"to": ["a", "\\ud800"]}')
    assert ToolCall("send", {"to": ["a"]}).args_json == '{"to":["a"]}'


@pytest.mark.parametrize("blank", ["", " \t\r\n"])
def test_only_json_white_space_means_no_arguments(blank):
    assert ToolCall("f", blank) == ToolCall("f", {})


@pytest.mark.parametrize("args", ["\xa0", "\f", "X", "null", "[]", '"{}"', "1", None, [], b"{}"])
def test_arguments_must_be_an_object(args):
    with invalid("args"):
        ToolCall("f", args)


def test_blank_arguments_count_towards_the_limit():
    assert ToolCall("f", " " * 2**23).args == {}
    with invalid("args", "8 MiB"):
        ToolCall("f", " " * (2**23 + 1))


def test_a_call_needs_a_name():
    with invalid("name", "empty"):
        ToolCall("", {})


def test_changing_the_given_or_returned_arguments_does_not_change_the_call():
    args = {"ids": [2**64]}
    call = ToolCall("f", args)
    args["ids"].append(1)
    call.args["ids"].append(2)
    assert call.args == {"ids": [2**64]}


def test_each_way_to_decide_has_its_verdict():
    made = [
        Decision.approve(),
        Decision.approve(args='{"b": 1.0}', reason="less"),
        Decision.deny("no"),
        Decision.abort("stop"),
        Decision.time_out(),
        Decision.cancel("gone"),
    ]
    assert [(d.verdict, d.args, d.reason) for d in made] == [
        ("approve", None, ""),
        ("approve", {"b": 1}, "less"),
        ("deny", None, "no"),
        ("abort", None, "stop"),
        ("timed_out", None, ""),
        ("cancelled", None, "gone"),
    ]


@pytest.mark.parametrize("make", [Decision.deny, Decision.abort, Decision.cancel])
def test_a_reason_is_optional(make):
    assert make().reason == Decision(make().verdict).reason == ""


@pytest.mark.parametrize("verdict", [{}, "false", "Approve", 1, True, None, ANY])
def test_an_unclear_verdict_is_refused_and_never_an_approval(verdict):
    with invalid("verdict"):
        Decision.from_dict({"verdict": verdict})


def test_only_an_approval_can_edit():
    with invalid("args"):
        Decision("deny", args={})


def test_a_responder_needs_a_provider_and_an_id_only():
    assert Responder("slack", "", "U1").display_name == ""
    with invalid("provider", "empty"):
        Responder("", "T1", "U1")
    with invalid("external_id", "empty"):
        Responder("slack", "T1", "")
