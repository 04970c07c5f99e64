"""A key behind a backend can be slow, or down. It holds up only those who need its signature."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from answerseal import Decision
from answerseal._encoding import jcs
from answerseal.service import ControlPlane, Worker, _listing
from answerseal.service._parts import SIGNATURES_AT_ONCE
from answerseal.service._store import rows
from answerseal.signing import Keyring, KeysUnavailableError
from tests.service.helpers import IDS, answer, decide, place, prompt_at, refused
from tests.signing.keys import Backend

PATIENCE = 60


class Key(Backend):
    """A backend that calls `before` ahead of each signature."""

    def __init__(self):
        super().__init__()
        self.before, self.signed = lambda: None, []

    def sign(self, message):
        self.before()
        self.signed.append(message)
        return super().sign(message)

    def fail_after(self, count):
        allowed = iter(range(count))

        def before():
            if next(allowed, None) is None:
                raise ConnectionError

        self.before = before

    @contextmanager
    def stuck_in(self, job, after=0):
        """Run `job` on a thread, and hold it inside a signature until the block ends."""
        entered, freed, allowed = threading.Event(), threading.Event(), iter(range(after))

        def before():
            if next(allowed, None) is None:
                entered.set()
                assert freed.wait(PATIENCE)

        self.before = before
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(job)
            try:
                assert entered.wait(PATIENCE)
                yield future
            finally:
                freed.set()


@pytest.fixture
def key():
    return Key()


@pytest.fixture
def keyring(key):
    return Keyring.from_backend(key, compact_secret=bytes(32))


@pytest.fixture(params=["cancel_run", "cancel_turn", "abort"])
def how(request):
    return request.param


@pytest.fixture
def stop(how, worker, server, call):
    """Stops a parked turn that has an approved call and three open ones."""
    for name in ("approved", "a", "b", "c"):
        worker.request_approval(place(name), call, run_id="r1")
    decide(server, place("approved"))
    worker.park(run_id="r1")
    token = prompt_at(server.approvals, place("a")).token
    return {
        "cancel_run": lambda: server.cancel_run(run_id="r1"),
        "cancel_turn": lambda: server.cancel_turn(conversation_id="c1", turn_id="t3"),
        "abort": lambda: server.approvals.respond(place("a"), Decision.abort(), token),
    }[how]


def assert_stopped(how, worker, server, call):
    cause = "aborted" if how == "abort" else "cancelled"
    assert server.approvals.list_pending(conversation_id="c1") == []
    assert worker.get_approval(place("b")).withdrawn
    with refused(cause):
        worker.claim(place("approved"), call)
    with refused(cause):
        worker.request_approval(place("new"), call)


def assert_ended(how, worker):
    assert [worker.get_approval(place(name)).status for name in "bc"] == ["cancelled"] * 2
    assert worker.get_run(run_id="r1").state == ("ended" if how == "cancel_run" else "queued")


def test_a_turn_is_stopped_and_the_store_is_free_while_its_endings_are_signed(
    worker, server, key, call, how, stop
):
    with key.stuck_in(stop, after=int(how == "abort")) as stopping:
        assert_stopped(how, worker, server, call)
        assert worker.request_approval(place("x", turn_id="t4"), call).is_new
        assert worker.request_approval(place("x", tenant_id="acme"), call).is_new
    assert stopping.result().resumed if how == "abort" else stopping.result() == 3
    assert_ended(how, worker)


def test_after_a_failure_between_closing_and_signing_another_plane_signs_the_endings(
    store, signer, worker, server, key, call, how, stop
):
    key.fail_after(int(how == "abort"))
    if how == "abort":
        assert stop().status == "recorded"
    else:
        with pytest.raises(KeysUnavailableError):
            stop()
    assert_stopped(how, worker, server, call)
    key.before, delivered = lambda: None, []
    fresh = ControlPlane(store, signer, dispatcher=delivered.append)
    assert [fresh.expire(), fresh.expire()] == [2 if how == "abort" else 3, 0]
    assert len(delivered) == (how != "cancel_run")
    assert_ended(how, worker)


@pytest.mark.parametrize("how", ["cancel_turn", "abort"])
def test_stopping_a_turn_does_not_wait_for_the_endings_of_other_turns(
    store, worker, verifier, clock, key, question, how, stop
):
    [request] = worker.ask([question], **IDS | {"turn_id": "t4"})
    Worker(store, verifier, clock=clock).withdraw(request.occurrence)
    key.signed.clear()
    stop()
    assert len(key.signed) == 3
    assert_ended(how, worker)


def test_a_reply_that_was_being_signed_loses_to_a_withdrawal(worker, server, key, at, call):
    worker.request_approval(at, call)
    reply = at, Decision.approve(), prompt_at(server.approvals, at).token
    with key.stuck_in(lambda: server.approvals.respond(*reply)) as replying:
        assert worker.withdraw(at)
    assert replying.result().status == "already_decided"
    assert worker.get_approval(at).status == "cancelled"


def test_get_tells_how_a_request_ended_when_its_time_out_loses_to_a_stopped_turn(
    worker, server, key, clock, at, call
):
    def stop_without_signing():
        key.fail_after(0)
        with pytest.raises(KeysUnavailableError):
            server.cancel_turn(conversation_id="c1", turn_id="t3")
        key.before = lambda: None

    worker.request_approval(at, call, timeout=1)
    clock.now += 1
    key.before = stop_without_signing
    assert not server.approvals.get(at).is_open
    assert worker.get_approval(at).status == "cancelled"


def test_a_reason_too_long_for_the_key_holds_up_no_ending(worker, server, key, at, call):
    key.max_message_bytes = 4096
    worker.request_approval(at, call)
    assert server.cancel_turn(conversation_id="c1", turn_id="t3", reason="x" * 4096) == 1
    assert "too long" in worker.get_approval(at).decision.reason


def test_nothing_is_signed_parsed_or_awaited_under_a_write_lock(
    store, signer, worker, key, clock, call, question, monkeypatch
):
    here, seen, transact = threading.local(), set(), store.database._transact

    def flagged(tenant, work, deadline):
        def locked(sql):
            here.locked = True
            try:
                return work(sql)
            finally:
                here.locked = False

        return transact(tenant, locked, deadline)

    def watched(name, function):
        def wrapper(*arguments):
            seen.add((name, getattr(here, "locked", False)))
            return function(*arguments)

        return wrapper

    monkeypatch.setattr(store.database, "_transact", flagged)
    for module, name in ((rows, "decode"), (rows, "encode"), (jcs, "canonicalise")):
        monkeypatch.setattr(module, name, watched(name, getattr(module, name)))
    key.before = watched("sign", lambda: None)
    hooks = {name: watched(name, lambda *_: True) for name in ("authorize", "dispatcher")}
    server = ControlPlane(store, signer, **hooks)

    def ask(turn):
        worker.request_approval(at := place("a", turn_id=turn), call, run_id=turn, timeout=5)
        worker.request_approval(at, call, run_id=turn)
        worker.park(run_id=turn)
        return at

    decide(server, at := ask("approved"))
    worker.claim(at, call)
    worker.store_result(at, "done")
    answer(server, worker.ask([question], **IDS)[0].occurrence)
    decide(server, ask("aborted"), Decision.abort())
    server.cancel(ask("cancelled"))
    server.cancel_turn(conversation_id="c1", turn_id=ask("turn").turn_id)
    server.cancel_run(run_id=ask("run").turn_id)
    worker.withdraw(ask("withdrawn"))
    ask("overdue")
    clock.now += 5
    assert server.expire() == 2
    names = "decode", "encode", "canonicalise", "sign", "authorize", "dispatcher"
    assert seen == {(name, False) for name in names}


@pytest.mark.parametrize("falls_due", ["with the backlog", "during the sweep"])
def test_one_tenants_backlog_does_not_delay_anothers_time_out(
    worker, server, key, clock, question, call, falls_due
):
    for n in range(3):
        ids = IDS | {"call_id": str(n), "tenant_id": "busy"}
        worker.ask([question] * 32, **ids, timeout=1)
    worker.request_approval(quiet := place("a", tenant_id="quiet"), call, timeout=2)
    due = clock.now + 2
    clock.now = due if falls_due == "with the backlog" else due - 1
    waited = []

    def before():
        clock.now = due
        waited.append(worker.get_approval(quiet).status == "pending")

    key.before = before
    assert server.expire() == 97
    assert sum(waited) <= 4 * SIGNATURES_AT_ONCE + 1


def test_a_listing_overlaps_its_signatures_and_makes_one_for_each_prompt(
    worker, server, key, question
):
    worker.ask([question] * 2 * SIGNATURES_AT_ONCE, **IDS)
    key.signed.clear()
    key.before = threading.Barrier(SIGNATURES_AT_ONCE, timeout=PATIENCE).wait
    prompts = server.questions.list_pending(conversation_id="c1")
    assert [prompt.occurrence.index for prompt in prompts] == list(range(2 * SIGNATURES_AT_ONCE))
    assert len(key.signed) == len(prompts)


def test_a_slow_key_cuts_a_page_short_and_loses_no_prompt(
    worker, server, key, question, monkeypatch
):
    monkeypatch.setattr("answerseal.service._listing.PAGE_SECONDS", -1)
    worker.ask([question] * 20, **IDS)
    page, cursor = _listing.pending(server._plane, _listing.scope("question", "c1", ""), 100, None)
    assert (len(page), cursor) == (SIGNATURES_AT_ONCE, page[-1].cursor)
    key.signed.clear()
    prompts = server.questions.list_pending(conversation_id="c1")
    assert len(key.signed) == 20
    stream = server.questions.watch(conversation_id="c1")
    for listed in (prompts, [next(stream) for _ in range(20)]):
        assert [prompt.occurrence.index for prompt in listed] == list(range(20))
