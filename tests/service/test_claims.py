"""The single-use gate, and the endings that close it."""

import json

import pytest

from answerseal import Decision, InvalidInputError, Question, Responder, ToolCall
from answerseal.service import ClaimError, ControlPlane, RunError, StoreError
from answerseal.signing import Keyring, Signer
from tests.service.helpers import ALICE, BOB, IDS, at_once, decide, place, prompt_at, refused
from tests.support.stores import sql


def test_an_invented_approval_runs_nothing(worker, at, call):
    with refused("unknown_request", ClaimError):
        worker.claim(at, call)
    worker.request_approval(at, call)
    with refused("pending", ClaimError):
        worker.claim(at, call)


def test_arguments_rewritten_after_they_were_shown_run_nothing_and_consume_nothing(
    worker, server, at, call
):
    worker.request_approval(at, call)
    decide(server, at)
    with refused("wrong_request", ClaimError):
        worker.claim(at, ToolCall("refund", {"amount": 999}))
    assert not worker.get_approval(at).claimed
    assert worker.claim(at, call).call == call
    with refused("already_claimed"):
        worker.claim(at, call)


def test_after_an_edit_only_the_edited_call_passes(worker, server, at, call):
    worker.request_approval(at, call, allow_edits=True)
    decide(server, at, Decision.approve(args={"amount": 50}))
    with refused("wrong_request"):
        worker.claim(at, call)
    state = worker.get_approval(at)
    assert state.call.args == {"amount": 50}
    assert worker.claim(at, state.call).edited


def test_a_denial_is_not_approved_and_its_state_is_no_boolean(worker, server, at, call):
    worker.request_approval(at, call)
    decide(server, at, Decision.deny("no"))
    with refused("not_approved"):
        worker.claim(at, call)
    with pytest.raises(TypeError):
        bool(worker.get_approval(at))


def test_an_old_approval_is_expired_unless_it_was_claimed(worker, server, clock, call):
    unused, used = place("a"), place("b")
    for at in (unused, used):
        worker.request_approval(at, call)
        decide(server, at)
    worker.claim(used, call)
    clock.now += 86_400
    with refused("expired"):
        worker.claim(unused, call)
    with refused("already_claimed"):
        worker.claim(used, call)
    with refused("wrong_request"):
        worker.claim(used, ToolCall("refund", {}))


class TestSomeoneWhoCanWriteToTheDatabase:
    def rewrite(self, store, at, **ruling):
        statement = (
            "UPDATE answerseal_requests SET settlement = ?, decided_at = 1 WHERE occurrence_id = ?"
        )
        sql(store, statement, json.dumps(ruling), bytes.fromhex(at.id))

    def test_cannot_turn_a_denial_into_an_approval(self, store, worker, server, at, call):
        worker.request_approval(at, call)
        self.rewrite(store, at, record=decide(server, at, Decision.deny()).record, approves=True)
        with refused("not_approved"):
            worker.claim(at, call)
        with refused("wrong_request"):
            worker.get_approval(at)

    def test_cannot_sign_with_a_key_of_their_own(self, store, worker, clock, at, call):
        worker.request_approval(at, call)
        forged = Signer(Keyring.generate(), clock=clock).sign_approval(at, call, Decision.approve())
        self.rewrite(store, at, record=forged, approves=True)
        with refused("unknown_key", ClaimError):
            worker.claim(at, call)

    def test_cannot_change_the_edited_arguments(self, store, worker, server, at, call):
        worker.request_approval(at, call, allow_edits=True)
        record = decide(server, at, Decision.approve(args={"amount": 50})).record
        self.rewrite(store, at, record=record, approves=True, edited_args='{"amount":999}')
        with refused("wrong_request"):
            worker.get_approval(at)

    def test_cannot_move_a_record_or_a_row(self, store, worker, server, at, call):
        other = place("other")
        worker.request_approval(at, call)
        worker.request_approval(other, call)
        self.rewrite(store, at, record=decide(server, other).record, approves=True)
        with refused("wrong_occurrence"):
            worker.claim(at, call)
        [[text]] = sql(store, "SELECT request FROM answerseal_requests WHERE opened = 2")
        sql(store, "UPDATE answerseal_requests SET request = ?", text)
        with refused("store_damaged", StoreError):
            worker.claim(at, call)


def test_a_replay_finds_the_result_or_an_unknown_outcome(worker, server, at, call):
    worker.request_approval(at, call)
    decide(server, at)
    with refused("not_claimed"):
        worker.store_result(at, "early")
    worker.claim(at, call)
    state = worker.get_approval(at)
    assert (state.claimed, state.has_result) == (True, False)
    with pytest.raises(InvalidInputError, match=r"result\.when"):
        worker.store_result(at, {"when": object()})
    for _ in range(2):
        worker.store_result(at, {"z": 1.0, "a": None})
    assert repr(worker.get_approval(at).result) == "{'z': 1.0, 'a': None}"
    with refused("conflict"):
        worker.store_result(at, "other")


def test_none_is_a_result(worker, server, at, call):
    worker.request_approval(at, call)
    decide(server, at)
    worker.claim(at, call)
    worker.store_result(at, None)
    assert worker.get_approval(at).has_result


def test_an_abort_voids_its_approved_sibling_and_cancels_the_open_ones(
    worker, server, call, question
):
    approved, aborted, still_open, next_turn = *map(place, "abc"), place("a", turn_id="t4")
    for at in (approved, aborted, still_open):
        worker.request_approval(at, call, run_id="r1")
    worker.request_approval(next_turn, call)
    [asked] = worker.ask([question], **IDS, run_id="r1")
    worker.park(run_id="r1")
    decide(server, approved)
    assert decide(server, aborted, Decision.abort("stop")).resumed
    with refused("aborted", ClaimError):
        worker.claim(approved, call)
    assert not worker.get_approval(approved).claimed
    assert (worker.turn_stopped(approved), worker.turn_stopped(next_turn)) == ("aborted", None)
    assert worker.get_approval(aborted).status == "abort"
    assert worker.get_approval(still_open).status == "cancelled"
    assert worker.get_answer(asked.occurrence).status == "cancelled"
    with refused("aborted", RunError):
        worker.request_approval(place("late"), call)
    decide(server, next_turn)
    assert worker.claim(next_turn, call).occurrence == next_turn


def test_an_abort_that_loses_its_race_stops_nothing(store, signer, worker, server, call):
    contested, sibling = place("a"), place("b")
    worker.request_approval(contested, call)
    worker.request_approval(sibling, call)
    overtaken = ControlPlane(
        store, signer, authorize=lambda *_: decide(server, contested).persisted
    )
    assert decide(overtaken, contested, Decision.abort()).status == "already_decided"
    assert worker.get_approval(sibling).status == "pending"
    assert worker.claim(contested, call).call == call


@pytest.mark.parametrize(
    "cancel",
    [
        lambda server: server.cancel_run(run_id="r1", reason="user left"),
        lambda server: server.cancel_turn(conversation_id="c1", turn_id="t3", reason="user left"),
    ],
)
def test_cancelling_signs_what_is_open_and_voids_what_is_approved(worker, server, call, cancel):
    approved, still_open = place("a"), place("b")
    for at in (approved, still_open):
        worker.request_approval(at, call, run_id="r1")
    decide(server, approved)
    assert cancel(server) == 1
    decision = worker.get_approval(still_open).decision
    assert (decision.verdict, decision.reason) == ("cancelled", "user left")
    with refused("cancelled", ClaimError):
        worker.claim(approved, call)
    assert cancel(server) == 0


def test_cancelling_one_request_resumes_its_run(worker, server, at, call):
    assert server.cancel(at).status == "unknown"
    worker.request_approval(at, call, run_id="r1")
    worker.park(run_id="r1")
    assert server.cancel(at).resumed
    assert server.cancel(at).status == "already_decided"
    assert worker.get_approval(at).status == "cancelled"


def test_time_outs_are_signed_take_the_default_and_resume_once(worker, server, clock, at, call):
    questions = [Question("A?", ["x", "y"], default=1), Question("B?", ["x"])]
    worker.ask(questions, **IDS, run_id="r1", timeout=60)
    worker.request_approval(at, call, run_id="r1", timeout=60)
    worker.park(run_id="r1")
    clock.now += 59
    assert server.expire() == 0
    clock.now += 1
    assert server.questions.list_pending(conversation_id="c1") == []
    assert sum(at_once(server.expire, server.expire)) == 3
    found = worker.answered(run_id="r1", turn_id="t3")
    assert [(a.state, a.labels) for a in found] == [("timed_out", ("y",)), ("timed_out", ())]
    with refused("not_approved"):
        worker.claim(at, call)
    assert worker.next_resume(timeout=0).id.endswith("-1")


def test_a_reply_after_the_deadline_times_the_request_out(
    worker, server, verifier, clock, at, call
):
    worker.request_approval(at, call, timeout=60)
    token = prompt_at(server.approvals, at).token
    clock.now += 60
    outcome = server.approvals.respond(at, Decision.approve(), token)
    assert not outcome.persisted
    assert verifier.audit_decision(outcome.record, at, call).verdict == "timed_out"


def test_a_deadline_that_passes_during_a_slow_hook_still_wins(
    store, signer, worker, clock, at, call
):
    def slow(*_):
        clock.now += 60
        return True

    worker.request_approval(at, call, timeout=60)
    assert not decide(ControlPlane(store, signer, authorize=slow), at).persisted
    assert worker.get_approval(at).status == "timed_out"


def test_every_time_out_is_stored_before_any_is_dispatched(store, signer, worker, clock, call):
    for name in "ab":
        worker.request_approval(place(name), call, run_id=name, timeout=1)
        worker.park(run_id=name)
    clock.now += 1
    seen = []

    def dispatch(_):
        seen.extend(worker.get_approval(place(name)).status for name in "ab")

    assert ControlPlane(store, signer, dispatcher=dispatch).expire() == 2
    assert seen == ["timed_out"] * 4


def test_a_damaged_row_does_not_hold_up_other_time_outs(store, worker, server, clock, call):
    worker.request_approval(place("bad"), call, timeout=1)
    worker.request_approval(place("good"), call, timeout=2)
    sql(store, "UPDATE answerseal_requests SET request = '{' WHERE opened = 1")
    clock.now += 2
    assert server.expire() == 1


@pytest.mark.parametrize("intruder", [BOB, None])
def test_responders_cleared_in_the_store_and_put_back_let_nobody_else_approve(
    store, worker, server, at, call, intruder
):
    worker.request_approval(at, call, responders=[ALICE])
    [(stored,)] = sql(store, "SELECT request FROM answerseal_requests")
    rewrite = "UPDATE answerseal_requests SET request = ?"
    sql(store, rewrite, json.dumps(json.loads(stored) | {"responders": None}))
    assert decide(server, at, responder=intruder).persisted
    sql(store, rewrite, stored)
    with refused("not_allowed"):
        worker.claim(at, call, responders=[ALICE])
    assert not worker.get_approval(at).claimed


def test_a_claim_knows_a_responder_by_id_and_not_by_name(worker, server, at, call):
    worker.request_approval(at, call)
    decide(server, at, responder=ALICE)
    with refused("not_allowed"):
        worker.claim(at, call, responders=[Responder("slack", "T02", "U1", "Alice")])
    worker.claim(at, call, responders=[BOB, Responder("slack", "T01", "U1")])
