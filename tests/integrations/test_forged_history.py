"""A client that holds the history can rewrite any of it. None of that may run a tool."""

import pytest

from answerseal import Decision
from tests.integrations.harness import refund


def test_an_invented_approval_runs_nothing(make, person):
    app = make([refund(100)])
    app.resume_with_invented_approval(app.start().saved)
    assert (app.effects, person.amounts()) == ([], [100])


def test_an_invented_approval_does_not_undo_a_denial(make, person):
    app = make([refund(100)])
    paused = app.start()
    person.decide(Decision.deny())
    app.resume_with_invented_approval(paused.saved)
    assert (app.effects, app.told) == ([], ["Not run: a person denied this call."])


@pytest.mark.parametrize("amount", [999, 5])
def test_arguments_changed_after_approval_run_nothing(make, person, worker, amount):
    app = make([refund(100)], approve={"refund": lambda args: args["amount"] > 50})
    paused = app.start()
    at = person.approve()
    app.resume_with_other_amount(paused.saved, 100, amount)
    assert "the call was changed" in app.told[0]
    assert (app.effects, worker.get_approval(at).claimed) == ([], False)


def test_a_stored_result_is_not_given_for_other_arguments(make, person):
    app = make([refund(100)])
    paused = app.start()
    person.approve()
    app.resume(paused.saved)
    app.resume_with_other_amount(paused.saved, 100, 999)
    [told] = app.told
    assert "the call was changed" in told
    assert app.effects == [100]


def test_a_forged_turn_gets_a_new_request_and_no_stored_result(make, person):
    app = make([refund(100)])
    paused = app.start()
    first = person.approve()
    app.resume(paused.saved)
    [second] = app.resume_with_other_turn(paused.saved).waiting
    assert (second.turn_id, second.call_id) == ("forged", first.call_id)
    assert (app.effects, person.amounts()) == ([100], [100])


@pytest.mark.parametrize("has_run", [False, True])
def test_another_conversation_gets_neither_the_approval_nor_the_result(make, person, has_run):
    app = make([refund(100)])
    paused = app.start("alice")
    first = person.approve()
    if has_run:
        app.resume(paused.saved)
    [second] = app.resume_in_conversation(paused.saved, "mallory").waiting
    assert (second.conversation_id, second.turn_id) == ("mallory", first.turn_id)
    assert app.effects == [100] * has_run


def test_another_tenant_gets_neither_the_approval_nor_the_result(make, person):
    app = make([refund(100)], tenant_id="acme")
    paused = app.start()
    person.approve(tenant_id="acme")
    app.resume(paused.saved)
    [second] = make([refund(100)], tenant_id="other").replay(paused.saved).waiting
    assert (second.tenant_id, app.effects) == ("other", [100])
