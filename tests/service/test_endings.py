"""Withdrawing requests, and what stays true after a run, a request or a key has ended."""

from dataclasses import replace

import pytest

from answerseal import Decision, InvalidInputError, VerificationError, Verifier
from answerseal.service import ControlPlane, Worker, _ending, purge
from answerseal.service._local import LocalBackend
from tests.service.helpers import IDS, at_once, decide, place, prompt_at, refused
from tests.support.stores import sql


@pytest.fixture
def verifier(keyring, clock):
    """It follows the keyring, so it sees a key being retired or revoked."""
    return Verifier(keyring, clock=clock)


def test_a_withdrawn_request_is_unlisted_and_unanswerable_and_is_signed_cancelled(
    worker, server, at, call
):
    worker.request_approval(at, call, run_id="r1")
    token = prompt_at(server.approvals, at).token
    assert [worker.withdraw(at), worker.withdraw(at)] == [True, False]
    assert server.approvals.list_pending(conversation_id="c1") == []
    assert worker.pending(run_id="r1") == worker.pending(conversation_id="c1") == []
    with refused("not_approved"):
        worker.claim(at, call)
    assert server.approvals.respond(at, Decision.approve(), token).status == "already_decided"
    assert not worker.request_approval(at, call, run_id="r1").is_new
    state = worker.get_approval(at)
    assert (state.status, state.withdrawn) == ("cancelled", False)
    assert "withdrew" in state.decision.reason


def test_a_withdrawal_awaits_its_record_and_then_edges_and_waiters_see_it(
    store, server, verifier, clock, at, call
):
    worker = Worker(store, verifier, clock=clock)  # A server would sign the ending at once.
    worker.request_approval(at, call)
    stream = server.approvals.watch(conversation_id="c1")
    token = next(stream).token
    worker.withdraw(at)
    state = worker.get_approval(at)
    assert (state.status, state.withdrawn) == ("pending", True)
    assert server.approvals.find(token) is None
    assert not worker.wait([at], timeout=0)
    assert server.expire() == 1
    assert not next(stream).is_open
    assert worker.wait([at], timeout=0)


def test_a_withdrawal_covers_a_question_and_a_call_and_leaves_the_turn_alone(
    worker, server, call, question
):
    [asked] = worker.ask([question], **IDS)
    worker.request_approval(at := asked.occurrence, call)
    worker.request_approval(place("kept"), call)
    assert worker.withdraw(at)
    server.expire()
    assert worker.get_answer(at).status == worker.get_approval(at).status == "cancelled"
    assert worker.turn_stopped(at) is None
    assert [each.occurrence for each in worker.pending(conversation_id="c1")] == [place("kept")]


def test_a_server_signs_the_endings_of_one_withdrawal_and_leaves_the_rest_to_the_sweep(
    store, server, verifier, clock, call, question
):
    worker = Worker(store, verifier, clock=clock)
    [asked] = worker.ask([question], **IDS)
    for at in asked.occurrence, place("other"):
        worker.request_approval(at, call)
        worker.withdraw(at)
    _ending.finish_at(server._plane, at := asked.occurrence)
    assert worker.get_answer(at).status == worker.get_approval(at).status == "cancelled"
    assert worker.get_approval(place("other")).status == "pending"


def test_only_what_is_open_can_be_withdrawn(worker, server, clock, call):
    worker.request_approval(place("approved"), call)
    worker.request_approval(place("overdue"), call, timeout=1)
    worker.request_approval(place("open"), call)
    decide(server, place("approved"))
    clock.now += 1
    others = place("approved"), place("overdue"), place("absent"), place("open", tenant_id="acme")
    assert not any(map(worker.withdraw, others))
    worker.claim(place("approved"), call)
    assert server.expire() == 1
    assert worker.get_approval(place("overdue")).status == "timed_out"
    with pytest.raises(InvalidInputError, match="occurrence"):
        worker.withdraw("open")


def test_withdrawing_the_last_request_resumes_a_parked_run_once(worker, server, at, call):
    worker.request_approval(at, call, run_id="r1")
    worker.park(run_id="r1")
    worker.withdraw(at)
    server.expire()
    assert worker.next_resume(timeout=0).run_id == "r1"
    assert worker.next_resume(timeout=0) is None


def test_a_withdrawn_request_does_not_keep_its_run_from_completing(worker, server, at, call):
    worker.request_approval(at, call, run_id="r1")
    with refused("requests_open"):
        worker.complete(run_id="r1")
    worker.withdraw(at)
    worker.complete(run_id="r1")
    server.expire()
    assert worker.get_run(run_id="r1").state == "ended"


def test_of_a_withdrawal_and_an_approval_that_race_one_wins(worker, server, call):
    for at in map(place, "abcdef"):
        worker.request_approval(at, call)
        reply = at, Decision.approve(), prompt_at(server.approvals, at).token
        withdrawn, outcome = at_once(
            lambda at=at: worker.withdraw(at), lambda reply=reply: server.approvals.respond(*reply)
        )
        assert withdrawn != outcome.persisted
        assert worker.get_approval(at).status == ("cancelled" if withdrawn else "approve")


def test_a_credential_withdraws_only_what_it_asked(store, worker, server, at, call):
    worker.request_approval(at, call)
    sql(store, "UPDATE answerseal_requests SET asker = 'laptop'")
    with refused("not_allowed"):
        LocalBackend(store, server._plane.clock, "builder").withdraw(at)
    assert LocalBackend(store, server._plane.clock, "laptop").withdraw(at)


def test_cancel_run_on_a_completed_run_voids_its_approvals(worker, server, at, call):
    worker.request_approval(at, call, run_id="r1")
    decide(server, at)
    worker.complete(run_id="r1")
    assert server.cancel_run(run_id="r1") == 0
    assert worker.get_approval(at).refusal == "cancelled"
    with refused("cancelled"):
        worker.claim(at, call)


@pytest.mark.parametrize("asked", [True, False])
def test_a_purge_does_not_let_a_cancelled_run_start_again(
    store, worker, server, clock, call, asked
):
    if asked:
        worker.request_approval(place("a"), call, run_id="secret")
    server.cancel_run(run_id="secret")
    assert purge(store, older_than=0, clock=clock) == asked
    assert "secret" not in repr(sql(store, "SELECT * FROM answerseal_runs"))
    with refused("run_ended"):
        worker.request_approval(place("b", turn_id="t4"), call, run_id="secret")


def test_find_does_not_show_an_overdue_request_as_open(worker, server, clock, at, call):
    worker.request_approval(at, call, timeout=1)
    prompt = prompt_at(server.approvals, at)
    clock.now += 1
    assert (
        server.approvals.find(prompt.token) is server.approvals.find(prompt.compact_token) is None
    )
    assert server.expire() == 1
    assert not server.approvals.find(prompt.token).is_open


@pytest.fixture(params=["retired_key", "revoked_key", "expired"])
def outdate(request, keyring, clock):
    """Outdates every approval so far, and gives the code with which a claim is refused."""

    def outdate():
        old = keyring.active_kid
        keyring.activate(keyring.stage())
        if request.param == "retired_key":
            keyring.retire(old, force=True)
        elif request.param == "revoked_key":
            keyring.revoke(old)
        else:
            clock.now += 86400
        return request.param

    return outdate


def test_an_outdated_approval_is_asked_anew_at_the_next_index(worker, server, at, call, outdate):
    worker.request_approval(at, call, run_id="r1")
    decide(server, at)
    code = outdate()
    if code == "revoked_key":
        with refused(code, VerificationError):
            worker.get_approval(at)
    else:
        assert worker.get_approval(at).refusal == code
    with pytest.raises(VerificationError, match=f"{code}.*at the next index"):
        worker.claim(at, call)
    again = replace(at, index=at.index + 1)
    assert worker.request_approval(again, call, run_id="r1").is_new
    decide(server, again)
    worker.claim(again, call)


def test_a_call_that_may_have_run_is_never_reported_as_outdated(
    store, worker, server, call, outdate
):
    for at in (place("claimed"), place("restored")):
        worker.request_approval(at, call)
        decide(server, at)
    worker.claim(place("claimed"), call)
    sql(store, "UPDATE answerseal_requests SET voided = 1 WHERE claimed_at IS NULL")
    outdate()
    with refused("already_claimed"):
        worker.claim(place("claimed"), call)
    with refused("voided"):
        worker.claim(place("restored"), call)


@pytest.mark.parametrize(
    "damage",
    [
        "closed_for = '5'",
        "votes = '[5]'",
        "request = replace(request, '\"approval\"', '\"other\"')",
        'request = replace(request, \'"created_at"\', \'"created_at":null,"was"\')',
    ],
)
def test_no_kind_of_damage_to_one_row_holds_up_other_endings(
    store, signer, worker, clock, call, damage
):
    worker.request_approval(place("damaged"), call, timeout=1)
    sql(store, f"UPDATE answerseal_requests SET {damage}")
    worker.request_approval(place("sound"), call, timeout=1)
    clock.now += 1
    assert ControlPlane(store, signer).expire() == 1
    with refused("store_damaged"):
        worker.get_approval(place("damaged"))
