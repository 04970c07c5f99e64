import pytest

from answerseal import Decision, InvalidInputError, ToolCall


@pytest.mark.parametrize("blank", ["", " ", "\r\n", "\t", "\xa0"])
def test_an_edit_from_an_empty_text_box_is_refused(blank):
    with pytest.raises(InvalidInputError, match="args: is empty"):
        Decision.approve(args=blank)
    with pytest.raises(InvalidInputError, match="args: is empty"):
        Decision.from_dict({"verdict": "approve", "args": blank})


def test_an_edit_to_no_arguments_is_spelled_out():
    assert Decision.approve(args="{}").args == Decision.approve(args={}).args == {}


def test_a_models_blank_arguments_still_mean_none():
    assert ToolCall("ping", "").args == {}
