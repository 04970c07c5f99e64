"""A LangChain tool may hand its approved call on to a tool of its own name, and nothing more."""

import pytest

from answerseal import InvalidInputError
from tests.integrations.ways.langgraph import REMEDY, wrapped
from tests.integrations.ways.scene import Scene


@pytest.mark.parametrize(("amounts", "refunds"), [([900], []), ([100, 100], [100])])
def test_a_wrapper_can_neither_change_the_call_nor_repeat_it(
    worker, person, mode, amounts, refunds
):
    scene = Scene(worker, mode)
    top = wrapped(scene, lambda inner, _: [inner.invoke({"amount": each}) for each in amounts])
    with person.at_the_inbox(), pytest.raises(InvalidInputError, match=REMEDY):
        top.by_hand()
    assert scene.refunds == refunds
