"""A grant means the same in the gate and every adapter."""

import pytest

from answerseal import Decision, Occurrence
from answerseal._worker.worker import BaseWorker
from answerseal.grants import GrantOffer
from answerseal.integrations import Gate, Rule
from tests.integrations.harness import FRAMEWORKS, refund
from tests.integrations.test_one_rules_file import under_langgraph, under_openai, under_pydantic_ai
from tests.integrations.ways.scene import Scene
from tests.support.servers import until

RULES = {"refund": Rule(grant=GrantOffer(seconds=3600))}
SCRIPT = [[refund(amount, f"call_{n}")] for n, amount in enumerate([100, 100, 100, 200])]


@pytest.fixture(params=["plain", *FRAMEWORKS])
def framework(request):
    return request.param


def grant(person):
    [prompt] = person.calls()
    person.approve(grant=prompt.grant_seconds, scopes=prompt.scopes)


def uses(person):
    return [each.uses for each in person.plane.approvals.list_grants(conversation_id=None)]


def test_the_same_call_runs_again_unasked_and_another_asks(make, person):
    app = make(*SCRIPT, approve=RULES)
    paused = app.start()
    grant(person)
    assert app.resume(paused.saved).waiting
    assert (app.effects, person.amounts(), uses(person)) == ([100] * 3, [200], [2])
    assert app.told == ["done: 100"] * 3


def test_a_plain_approval_grants_nothing(make, person):
    app = make(*SCRIPT, approve=RULES)
    paused = app.start()
    person.approve()
    app.resume(paused.saved)
    assert (app.effects, person.amounts(), uses(person)) == ([100], [100], [])


def test_a_grant_that_ends_just_before_its_use_makes_the_call_ask(make, person, monkeypatch):
    claim = BaseWorker._claim_use

    def revoked_first(*given):
        person.plane.approvals.revoke_all_grants(conversation_id=None)
        return claim(*given)

    monkeypatch.setattr(BaseWorker, "_claim_use", revoked_first)
    app = make(*SCRIPT, approve=RULES)
    paused = app.start()
    grant(person)
    paused = app.resume(paused.saved)
    assert (app.effects, person.amounts()) == ([100], [100])
    person.approve()
    app.resume(paused.saved)
    assert app.effects == [100, 100]


def test_a_covered_call_replays_its_result_also_once_the_grant_is_revoked(worker, person):
    gate, ran = Gate(worker, approve=RULES), []

    def run(turn, amount=5):
        at = Occurrence(conversation_id="c1", turn_id=turn, call_id="call")
        call = "refund", {"amount": amount}
        return gate.run(at, call, lambda amount: ran.append(amount) or "paid", wait=0)

    run("t1")
    grant(person)
    covered = run("t2")
    assert (covered.status, covered.approval, len(covered.grants)) == ("done", None, 1)
    person.plane.approvals.revoke_all_grants(conversation_id="c1")
    assert (run("t2").replayed, run("t2").value, run("t2", 6).status) == (True, "paid", "refused")
    assert (run("t3").status, ran) == ("pending", [5])


@pytest.mark.parametrize("build", [under_langgraph, under_pydantic_ai, under_openai])
@pytest.mark.parametrize("above", [RULES, ["refund"]], ids=["offers", "offers-none"])
def test_a_sub_agent_offers_only_what_the_agent_above_would(worker, person, build, above):
    scene, offered = Scene(worker, "sync", approve=above), []

    def deny():
        for prompt in person.calls():
            offered.append(bool(prompt.scopes))
            person.decide(Decision.deny())

    with person.meanwhile(deny):
        build(scene, approve=RULES).with_helper()
        until(lambda: offered)
    assert offered == [above is RULES]
