"""Providers reuse, omit and double call ids. One approval never covers two calls.

LangGraph and Pydantic AI let the adapter renew an id. The OpenAI SDK refuses such a step itself.
"""

import pytest
from agents import ModelBehaviorError

from answerseal import Decision
from tests.integrations.harness import refund

renewing = pytest.mark.parametrize("framework", ["langgraph", "pydantic_ai"])
refusing = pytest.mark.parametrize("framework", ["openai_agents"])


@renewing
@pytest.mark.parametrize("amount", [999, 100])
def test_an_id_reused_in_a_later_step_needs_its_own_approval(make, person, amount):
    app = make([refund(100)], [refund(amount)])
    first = app.start()
    person.approve()
    second = app.resume(first.saved)
    assert second.waiting[0].call_id == first.waiting[0].call_id
    assert (app.effects, person.amounts()) == ([100], [amount])
    person.approve()
    app.resume(second.saved)
    assert app.effects == [100, amount]


def test_an_id_reused_in_a_later_run_needs_its_own_approval(make, person):
    app = make([refund(100)])
    first = app.start()
    person.approve()
    app.resume(first.saved)
    (app.folder / "checkpoints.db").unlink(missing_ok=True)  # the history was trimmed
    assert app.start().waiting != first.waiting
    assert (app.effects, person.amounts()) == ([100], [100])


@renewing
@pytest.mark.parametrize("call_id", ["call_1", None, ""])
def test_two_calls_with_one_id_or_none_are_decided_apart(make, person, call_id):
    app = make([refund(100, call_id), refund(999, call_id)])
    paused = app.start()
    person.approve(100)
    paused = app.resume(paused.saved)
    assert (app.effects, person.amounts()) == ([100], [999])
    person.decide(Decision.deny())
    assert app.resume(paused.saved).output == "finished"
    assert app.effects == [100]


@renewing
def test_two_like_calls_with_one_id_need_two_approvals(make, person):
    make([refund(100), refund(100)]).start()
    assert person.amounts() == [100, 100]


@renewing
def test_a_chosen_call_cannot_hide_behind_a_free_calls_id(make, person):
    app = make([refund(100), ("look_up", {}, "call_1")])
    paused = app.start()
    assert app.effects == ["look_up"]
    person.approve()
    app.resume(paused.saved)
    assert app.effects == ["look_up", 100]


@refusing
@pytest.mark.parametrize("step", [[refund(100), refund(999)], [refund(100, None)]])
def test_a_refused_step_runs_nothing_and_asks_nobody(make, person, step):
    app = make(step)
    with pytest.raises(ModelBehaviorError, match="call ID"):
        app.start()
    assert (app.effects, person.calls()) == ([], [])


@refusing
def test_a_refused_reuse_runs_nothing_more(make, person):
    app = make([refund(100)], [refund(999)])
    paused = app.start()
    person.approve()
    with pytest.raises(ModelBehaviorError, match="call ID"):
        app.resume(paused.saved)
    assert (app.effects, person.calls()) == ([100], [])


@refusing
def test_two_like_calls_with_one_id_run_once(make, person):
    app = make([refund(100), refund(100)])
    paused = app.start()
    person.approve()
    app.resume(paused.saved)
    assert app.effects == [100]
