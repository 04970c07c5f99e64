"""The gate and every adapter believe their own rules, whatever the store and the server say."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from answerseal import Answer, Decision, InvalidInputError, Responder, ToolCall, Verifier
from answerseal.integrations import Rule, TurnAbortedError
from answerseal.policy import Approver, Policy
from answerseal.service import RequestContext, Worker
from answerseal.signing import EdgeKey, EdgeSigner, Signer
from tests.integrations.harness import FRAMEWORKS, ask, refund

KEYS = {name: EdgeKey.generate() for name in ("ann", "bob", "cy", "eve", "mallory")}
LARGE = ToolCall("refund", {"amount": 5000})


def who(name):
    return Responder("slack", "T01", name)


def policy_of(*names):
    return Policy([Approver(n, vouched=[(KEYS[n].public_key(), who(n))]) for n in names], 2)


MANAGERS, CRONIES = policy_of("ann", "bob", "cy"), policy_of("eve", "mallory")


def by_amount(args):
    return Rule(policy=MANAGERS) if args["amount"] > 1000 else True


@pytest.fixture(params=["plain", *FRAMEWORKS])
def framework(request):
    return request.param


@pytest.fixture
def mode():
    return "sync"


@pytest.fixture
def vote(person, clock):
    def vote(name, at, call=LARGE, decision=None, *, send=True):
        signer = EdgeSigner(KEYS[name], clock=clock)
        signed = signer.sign_vote(at, call, decision or Decision.approve(), who(name))
        if send:
            [prompt] = [prompt for prompt in person.calls() if prompt.occurrence == at]
            person.plane.approvals.vote(at, signed, prompt.token)
        return signed

    return vote


@pytest.fixture
def sql(tmp_path):
    def sql(statement, *values):
        with closing(sqlite3.connect(tmp_path / "answerseal.db")) as database, database:
            assert database.execute(f"UPDATE answerseal_requests SET {statement}", values).rowcount

    return sql


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_policy_runs_the_tool_once_two_people_have_voted(make, vote):
    options = {"allow_edits": True, "responders": [who("eve")]}  # A policy sets both aside.
    app = make([refund(5000)], approve={"refund": by_amount}, **options)
    paused = app.start()
    [at] = paused.waiting
    vote("ann", at)
    paused = app.resume(paused.saved)
    assert (paused.waiting, app.effects) == ([at], [])
    vote("bob", at)
    assert (app.resume(paused.saved).output, app.effects) == ("finished", [5000])


def test_one_vote_aborts_under_a_policy(make, vote):
    app = make([refund(5000)], approve={"refund": by_amount})
    paused = app.start()
    vote("cy", paused.waiting[0], decision=Decision.abort())
    with pytest.raises(TurnAbortedError):
        app.resume(paused.saved)


def test_a_rule_can_leave_out_the_person_who_asked(make, person):
    def not_the_asker(args, caller):
        return Rule(policy=MANAGERS.without("cy"))

    make([refund(5000)], approve={"refund": not_the_asker}).start()
    assert person.calls()[0].policy == policy_of("ann", "bob")


class Adversary:
    """Holds the server's private key, can write to the store, and has two edges of their own."""

    def __init__(self, signer, sql, vote, at):
        self.signer, self.sql, self.at = signer, sql, at
        self.votes = lambda *names, at=at, call=LARGE: [
            vote(n, at, call, send=False) for n in names
        ]

    def settle(self, votes=(), call=LARGE, edit=None):
        decision = Decision.approve(args=edit)
        record = self.signer.sign_approval(self.at, call, decision, responder=None)
        settlement = {"record": record, "approves": True, "votes": votes}
        if edit:
            settlement["edited_args"] = ToolCall("refund", edit).args_json
        self.sql("settlement = ?, decided_at = 1", json.dumps(settlement))

    def forged_record(self):
        self.settle()

    def one_vote_twice(self):
        self.settle(self.votes("ann", "ann"))

    def swapped_policy(self):
        self.sql("policy = ?", json.dumps(CRONIES.to_dict()))
        self.settle(self.votes("eve", "mallory"))

    def stripped_policy(self):
        self.sql("policy = NULL")
        self.settle()

    def edit_of_a_voted_call(self):
        self.settle(self.votes("ann", "bob"), edit={"amount": 1_000_000})

    def votes_from_another_occurrence(self):
        self.settle(self.votes("ann", "bob", at=replace(self.at, call_id="other")))

    def votes_on_other_arguments(self):
        self.settle(self.votes("ann", "bob", call=ToolCall("refund", {"amount": 1001})))


@pytest.fixture
def attacked(make, worker, monkeypatch, keyring, clock, sql, vote):
    def attacked(amount):
        app = make([refund(amount)], approve={"refund": by_amount}, allow_edits=True)
        paused = app.start()
        # An honest store would refuse to be asked again under other rules. This one says nothing.
        monkeypatch.setattr(worker, "request_approval", lambda *_, **__: None)
        return app, paused, Adversary(Signer(keyring, clock=clock), sql, vote, paused.waiting[0])

    return attacked


@pytest.mark.parametrize(
    ("attack", "told"),
    [
        (Adversary.forged_record, "0 of the 2 people"),
        (Adversary.one_vote_twice, "1 of the 2 people"),
        (Adversary.swapped_policy, "unknown_key"),
        (Adversary.stripped_policy, "0 of the 2 people"),
        (Adversary.edit_of_a_voted_call, "do not let them make this edit"),
        (Adversary.votes_from_another_occurrence, "wrong_occurrence"),
        (Adversary.votes_on_other_arguments, "wrong_request"),
    ],
)
def test_the_server_and_the_store_together_cannot_run_the_tool(attacked, worker, attack, told):
    app, paused, adversary = attacked(5000)
    attack(adversary)
    assert worker.get_approval(adversary.at).status == "approve"  # The forgery does verify.
    app.resume(paused.saved)
    assert (app.effects, worker.get_approval(adversary.at).claimed) == ([], False)
    assert app.told[0].startswith("Not run")
    assert told in app.told[0]


def test_the_adversarys_writes_do_run_the_tool_when_the_votes_are_real(attacked):
    app, paused, adversary = attacked(5000)
    adversary.settle(adversary.votes("ann", "bob"))
    app.resume(paused.saved)
    assert app.effects == [5000]


def test_one_person_cannot_edit_a_small_call_into_one_that_needs_a_quorum(attacked, person):
    app, paused, _ = attacked(900)
    person.decide(Decision.approve(args={"amount": 90_000}), responder=who("ann"))
    app.resume(paused.saved)
    assert app.effects == []
    assert "do not let them make this edit" in app.told[0]


def test_a_large_call_cannot_be_edited_out_from_under_its_rule(attacked):
    app, paused, adversary = attacked(5000)
    adversary.settle(edit={"amount": 999})
    app.resume(paused.saved)
    assert app.effects == []


@pytest.mark.parametrize("call", [refund(100), ask({"prompt": "Why?"})])
def test_a_reply_made_while_the_stored_responders_were_cleared_is_refused(make, person, sql, call):
    app = make([call], responders=[who("ann")], ask_question=True)
    paused = app.start()
    sql("request = replace(request, '\"ann\"', '\"eve\"')")
    for prompt in person.questions():
        answer = Answer.write("Because.")
        person.plane.questions.respond(
            prompt.occurrence, answer, prompt.token, responder=who("eve")
        )
    if person.calls():
        person.approve(responder=who("eve"))
    sql("request = replace(request, '\"eve\"', '\"ann\"')")
    app.resume(paused.saved)
    assert app.effects == []
    assert "not one whom this worker allows" in app.told[0] or "may not give it" in app.told[0]


@pytest.mark.parametrize(
    ("has_run", "told"), [(False, "Not run: the key"), (True, "Outcome unknown")]
)
def test_a_decision_under_a_revoked_key_lets_the_model_go_on(
    make, person, keyring, clock, has_run, told
):
    app = make([refund(100)])
    paused = app.start()
    person.approve()
    if has_run:
        app.resume(paused.saved)
    keyring.revoke(keyring.active_kid)
    worker = Worker(person.store, Verifier(keyring.public_keys(), clock=clock), clock=clock)
    app = make([refund(100)], worker=worker)
    assert app.replay(paused.saved).output == "finished"
    assert (app.told[0].startswith(told), app.effects) == (True, [100] * has_run)


def test_a_request_carries_the_schema_for_edits_and_the_merged_context(make, person):
    rule = Rule(context=RequestContext(link="https://shop.example/A-17"))
    options = {"allow_edits": True, "context": lambda caller: RequestContext(asked_by="dee")}
    make([refund(100)], approve={"refund": rule}, **options).start()
    [prompt] = person.calls()
    assert (prompt.context.asked_by, prompt.context.link) == ("dee", "https://shop.example/A-17")
    assert prompt.edit_schema["properties"]["amount"]["type"] == "integer"


@pytest.mark.parametrize("more", [{"allow_edits": True}, {"responders": [who("ann")]}])
def test_a_policy_goes_with_neither_edits_nor_responders(more):
    with pytest.raises(InvalidInputError, match="cannot go with a policy"):
        Rule(policy=MANAGERS, **more)
