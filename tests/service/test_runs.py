"""Parking a run, and resuming it once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal import Decision, InvalidInputError
from answerseal.service import ControlPlane, Resume, RunError, StoreError, Worker, open_store
from answerseal.service._rules.runs import TRANSITIONS
from answerseal.service._store import runs
from tests.service.helpers import IDS, answer, at_once, decide, place, prompt_at, refused


@pytest.fixture
def other(store, verifier, clock):
    return Worker(store, verifier, clock=clock)


@pytest.fixture
def parked(worker, at, call):
    worker.request_approval(at, call, run_id="r1")
    assert worker.park(run_id="r1")
    return at


def state(worker):
    return worker.get_run(run_id="r1").state


def test_every_state_but_ended_has_an_exit():
    assert {start for start, _ in TRANSITIONS} == {"queued", "running", "waiting"}
    assert all(TRANSITIONS[start, "cancel"] == "ended" for start, _ in TRANSITIONS)


def test_questions_and_approvals_block_one_run_and_the_last_resumes_it(
    worker, server, question, parked
):
    [asked] = worker.ask([question], **IDS, run_id="r1")
    assert not decide(server, parked).resumed
    assert state(worker) == "waiting"
    assert answer(server, asked.occurrence).resumed
    assert state(worker) == "queued"
    assert worker.next_resume(timeout=0).run_id == "r1"
    assert worker.next_resume(timeout=0) is None
    worker.complete(run_id="r1")
    worker.complete(run_id="r1")
    assert state(worker) == "ended"


def test_a_run_cannot_carry_on_to_its_end_past_a_stored_question(worker, question):
    worker.ask([question], **IDS, run_id="r1")
    with refused("requests_open", RunError):
        worker.complete(run_id="r1")
    assert worker.park(run_id="r1")
    with refused("requests_open", RunError):
        worker.complete(run_id="r1")


def test_an_answer_that_lands_before_park_keeps_the_run_on_one_worker(
    worker, other, server, at, call
):
    worker.request_approval(at, call, run_id="r1")
    assert not decide(server, at).resumed
    assert other.next_resume(timeout=0) is None
    assert sorted(at_once(lambda: worker.park(run_id="r1"), lambda: other.park(run_id="r1"))) == [
        False,
        True,
    ]


def test_an_answer_racing_park_is_either_resumed_or_carried_on(worker, server, call):
    for n in range(25):
        at, run_id = place(f"call_{n}"), f"r{n}"
        worker.request_approval(at, call, run_id=run_id)
        token = prompt_at(server.approvals, at).token
        let_go, outcome = at_once(
            lambda run_id=run_id: worker.park(run_id=run_id),
            lambda at=at, token=token: server.approvals.respond(at, Decision.approve(), token),
        )
        assert let_go == outcome.resumed


def test_a_first_call_answered_before_the_second_is_asked_resumes_once(worker, server, call):
    worker.request_approval(place("a"), call, run_id="r1")
    first = decide(server, place("a"))
    worker.request_approval(place("b"), call, run_id="r1")
    assert worker.park(run_id="r1")
    assert (first.resumed, decide(server, place("b")).resumed) == (False, True)


def test_both_last_answers_at_once_resume_once(worker, server, call):
    for n in range(15):
        places = place(f"a{n}"), place(f"b{n}")
        for at in places:
            worker.request_approval(at, call, run_id=f"r{n}")
        worker.park(run_id=f"r{n}")
        prompts = [prompt_at(server.approvals, at) for at in places]
        outcomes = at_once(
            *[
                lambda p=p: server.approvals.respond(p.occurrence, Decision.deny(), p.token)
                for p in prompts
            ]
        )
        assert sorted(outcome.resumed for outcome in outcomes) == [False, True]


def test_a_failure_between_recording_and_queueing_undoes_both(worker, server, parked, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(runs, "put", lambda sql, *_: sql.execute("SELECT * FROM nowhere"))
        with refused("store_unavailable", StoreError):
            decide(server, parked)
    assert (worker.get_approval(parked).status, state(worker)) == ("pending", "waiting")
    assert decide(server, parked).resumed


def test_a_crash_before_the_dispatch_is_recovered_by_a_fresh_process(store, signer, worker, parked):
    def die(_):
        raise SystemExit

    with pytest.raises(SystemExit):
        decide(ControlPlane(store, signer, dispatcher=die), parked)
    resumes = []
    assert ControlPlane(store, signer, dispatcher=resumes.append).recover() == 1
    assert worker.take(resumes[0])


def test_the_run_is_already_queued_when_its_job_is(store, signer, worker, parked):
    seen = []
    decide(ControlPlane(store, signer, dispatcher=lambda _: seen.append(state(worker))), parked)
    assert seen == ["queued"]


def test_a_resume_is_redelivered_under_one_id_until_it_is_taken(
    store, signer, worker, clock, parked, caplog
):
    resumes = []

    def flaky(resume):
        resumes.append(resume)
        if len(resumes) == 1:
            raise ConnectionError("amqp://user:hunter2@broker")

    server = ControlPlane(store, signer, dispatcher=flaky)
    assert decide(server, parked).resumed
    assert "ConnectionError" in caplog.text
    assert "hunter2" not in caplog.text
    assert (server.recover(), server.recover()) == (1, 0)
    clock.now += 60  # the broker lost it
    assert server.recover() == 1
    assert resumes == [resumes[0]] * 3
    assert worker.take(Resume.from_json(resumes[0].to_json()))
    clock.now += 60
    assert server.recover() == 0


def test_one_worker_at_a_time_takes_a_resume_and_a_lapsed_one_is_fenced(
    store, signer, verifier, clock, call, parked
):
    resumes = []
    server = ControlPlane(store, signer, dispatcher=resumes.append)
    decide(server, parked)
    workers = [Worker(store, verifier, clock=clock, id_factory=lambda: "same") for _ in range(8)]
    taken = at_once(*[lambda w=w: w.take(resumes[0]) for w in workers])
    assert sum(taken) == 1
    holder, rival = workers[taken.index(True)], workers[taken.index(False)]
    clock.now += 299
    holder.renew(run_id="r1")
    clock.now += 299
    assert (server.recover(), rival.take(resumes[0])) == (0, False)
    clock.now += 1
    assert server.recover() == 1
    assert resumes[1] == resumes[0]
    assert rival.take(resumes[0])
    assert holder.park(run_id="r1")
    for act in (holder.renew, holder.complete):
        with refused("lease_lost", RunError):
            act(run_id="r1")
    with refused("lease_lost"):
        holder.request_approval(place("next"), call, run_id="r1")
    rival.complete(run_id="r1")


def test_a_worker_that_lost_its_lease_cannot_swallow_a_later_resume(
    worker, other, server, clock, call, parked
):
    decide(server, parked)
    worker.next_resume(timeout=0)
    clock.now += 300
    other.next_resume(timeout=0)
    other.request_approval(place("next"), call, run_id="r1")
    other.park(run_id="r1")
    decide(server, place("next"))
    for act in (worker.complete, worker.renew):
        with refused("lease_lost", RunError):
            act(run_id="r1")
    assert state(worker) == "queued"
    other.complete(run_id="r1")


def test_a_heartbeat_after_parking_does_not_take_the_resume(worker, other, server, parked):
    decide(server, parked)
    with refused("lease_lost", RunError):
        worker.renew(run_id="r1")
    assert other.next_resume(timeout=0).run_id == "r1"


def test_waiting_keeps_the_lease(worker, other, server, clock, at, call):
    worker.request_approval(at, call, run_id="r1")
    for _ in range(3):
        clock.now += 200
        assert worker.wait([at], timeout=0) is False
        server.recover()
    assert not decide(server, at).resumed
    assert other.next_resume(timeout=0) is None


def test_a_run_cancelled_before_its_first_request_makes_none(worker, server, at, call):
    assert server.cancel_run(run_id="r1") == 0
    with refused("run_ended", RunError):
        worker.request_approval(at, call, run_id="r1")
    assert worker.get_run(run_id="r1").cancelled


def test_an_old_resume_does_not_stand_for_a_later_one(worker, server, call, parked):
    decide(server, parked)
    first = worker.next_resume(timeout=0)
    worker.request_approval(place("next", turn_id="t4"), call, run_id="r1")
    worker.park(run_id="r1")
    assert not worker.take(first)
    decide(server, place("next", turn_id="t4"))
    assert not worker.take(first)
    assert worker.next_resume(timeout=0).id != first.id


@pytest.mark.parametrize("answered_first", [True, False])
def test_a_worker_that_dies_before_parking_strands_nothing(
    worker, other, server, clock, at, call, answered_first
):
    worker.request_approval(at, call, run_id="r1")
    if answered_first:
        decide(server, at)
    clock.now += 300
    if not answered_first:
        assert other.next_resume(timeout=0) is None
        assert decide(server, at).resumed
    assert other.next_resume(timeout=0).run_id == "r1"


def test_recovery_pages_through_runs_that_fall_due_together(
    store, signer, worker, server, clock, call, monkeypatch
):
    monkeypatch.setattr("answerseal.service._delivering._PAGE", 2)
    for name in "abcde":
        worker.request_approval(place(name), call, run_id=name)
        decide(server, place(name))
    clock.now += 300
    resumes = []
    assert ControlPlane(store, signer, dispatcher=resumes.append).recover() == 5
    assert sorted(resume.run_id for resume in resumes) == list("abcde")


def test_every_lease_is_freed_before_any_delivery(store, signer, worker, server, clock, call):
    for name in "ab":
        worker.request_approval(place(name), call, run_id=name)
        decide(server, place(name))
    clock.now += 300
    seen = []

    def dispatch(_):
        seen.extend(worker.get_run(run_id=name).state for name in "ab")

    ControlPlane(store, signer, dispatcher=dispatch).recover()
    assert seen == ["queued"] * 4


def test_an_abort_that_wakes_another_run_says_the_same_on_a_retry(
    worker, server, signer, call, parked
):
    worker.request_approval(place("b"), call)
    reply = place("b"), Decision.abort(), signer.mint_approval_token(place("b"), call)
    assert len({server.approvals.respond(*reply, submission_id="s") for _ in range(2)}) == 1
    assert state(worker) == "queued"


def test_a_released_run_is_free_at_once(worker, other, server, parked):
    decide(server, parked)
    resume = worker.next_resume(timeout=0)
    other.release(run_id="r1")
    assert state(worker) == "running"
    worker.release(run_id="r1")
    assert other.next_resume(timeout=0) == resume


def test_a_cancelled_run_never_resumes(worker, server, call, parked):
    assert server.cancel_run(run_id="r1") == 1
    assert worker.get_run(run_id="r1").cancelled
    assert worker.next_resume(timeout=0) is None
    assert worker.park(run_id="r1")
    with refused("run_ended"):
        worker.request_approval(place("x", turn_id="t4"), call, run_id="r1")
    with refused("run_ended"):
        worker.complete(run_id="r1")


def test_a_run_that_asked_nothing_carries_on(worker):
    assert worker.park(run_id="r1") is False
    worker.complete(run_id="r1")
    assert worker.get_run(run_id="r1") is None


def test_waiters_are_woken_by_another_connection_not_by_their_own_polling(
    store_url, signer, worker, parked, monkeypatch
):
    monkeypatch.setattr("answerseal.service._local.LEASE_CHECK_SECONDS", 3600)
    assert worker.wait([parked], timeout=0.05) is False
    with ThreadPoolExecutor() as pool, open_store(store_url) as elsewhere:
        waits = (
            pool.submit(worker.wait, [parked], timeout=60),
            pool.submit(worker.next_resume, timeout=60),
        )
        with pytest.raises(TimeoutError):
            waits[0].result(0.3)
        decide(ControlPlane(elsewhere, signer), parked)
        assert waits[0].result(30) is True
        assert waits[1].result(30).run_id == "r1"


def test_waiting_on_nothing_stored_is_a_mistake(worker, at):
    with pytest.raises(InvalidInputError, match="no request"):
        worker.wait([at])
