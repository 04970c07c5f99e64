"""Replies that share a transaction get just what each would have got alone."""

import asyncio
from functools import partial

import pytest

from answerseal import Decision
from answerseal.server._convoy import Convoys
from answerseal.service import ControlPlane, StoreError
from answerseal.service._approvals import ApprovalDesk
from answerseal.service._flow import run_async
from tests.service.helpers import place
from tests.support.stores import sql

YES, NO, ABORT = Decision.approve(), Decision.deny(), Decision.abort()


@pytest.fixture
def together(server, signer, call):
    """Send (call id, decision) pairs at once. Gives each one's outcome or error."""

    def together(*replies, plane=server, abandon=()):
        advance, desk = partial(Convoys().advance, ""), ApprovalDesk(plane._core)

        def reply(name, decision, token=None):
            token = token or signer.mint_approval_token(place(name), call)
            return run_async(desk.respond(place(name), decision, token), advance)

        async def main():
            tasks = [asyncio.create_task(reply(*each)) for each in replies]
            await asyncio.sleep(0)
            for index in abandon:
                tasks[index].cancel()
            return await asyncio.gather(*tasks, return_exceptions=True)

        return asyncio.run(main())

    return together


@pytest.fixture
def parked(worker, call):
    """Calls a and b block the run r1, and c the run r2."""
    for name, run_id in ("a", "r1"), ("b", "r1"), ("c", "r2"):
        worker.request_approval(place(name), call, run_id=run_id)
        worker.park(run_id=run_id)


@pytest.fixture
def commits(store, parked, monkeypatch):
    made, write = [], store._write
    monkeypatch.setattr(store, "_write", lambda *args: made.append(1) or write(*args))
    return made


def test_one_commit_records_the_first_of_each_and_resumes_each_run_once(together, commits):
    replies = ("a", YES), ("a", NO), ("b", NO), ("b", YES), ("c", YES), ("nowhere", YES)
    outcomes = together(*replies)
    assert [(outcome.status, outcome.resumed) for outcome in outcomes] == [
        ("recorded", False),
        ("already_decided", False),
        ("recorded", True),
        ("already_decided", False),
        ("recorded", True),
        ("unknown", False),
    ]
    assert outcomes[1].record == outcomes[0].record
    assert len(commits) == 1


def test_more_replies_than_one_convoy_holds_are_all_recorded_in_order(
    together, worker, server, call
):
    names = [str(n) for n in range(70)]
    for name in names:
        worker.request_approval(place(name), call, run_id="r1")
    worker.park(run_id="r1")
    stream = server.approvals.watch(conversation_id="c1")
    assert [next(stream).is_open for _ in names] == [True] * 70
    outcomes = together(*[(name, YES) for name in names])
    assert [outcome.resumed for outcome in outcomes] == [False] * 69 + [True]
    assert [next(stream).occurrence.call_id for _ in names] == names


@pytest.mark.parametrize(
    ("replies", "statuses"),
    [
        ([("a", YES), ("b", ABORT), ("c", YES)], ["approve", "abort", "cancelled"]),
        ([("a", YES), ("a", ABORT), ("c", YES)], ["approve", "pending", "approve"]),
    ],
)
def test_an_abort_takes_effect_in_its_place(together, worker, parked, replies, statuses):
    together(*replies)
    assert [worker.get_approval(place(name)).status for name in "abc"] == statuses


def test_a_bad_token_or_a_damaged_row_fails_alone(together, store, parked):
    sql(store, "UPDATE answerseal_requests SET request = '{' WHERE opened = 1")
    damaged, forged, fine = together(("a", YES), ("b", YES, "junk"), ("c", YES))
    assert (damaged.code, forged.code, fine.status) == ("store_damaged", "malformed", "recorded")


def test_a_failed_commit_acknowledges_nobody(together, store, worker, parked, monkeypatch):
    def full(*_):
        raise StoreError("store_unavailable", "the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("answerseal.service._store.tables.Tables.unblock", full)
        assert [error.code for error in together(("a", YES), ("c", YES))] == [
            "store_unavailable"
        ] * 2
    assert worker.get_approval(place("a")).status == "pending"


def test_a_caller_that_leaves_takes_nobody_with_it(together, parked):
    gone, stayed = together(("a", YES), ("c", YES), abandon=[0])
    assert isinstance(gone, asyncio.CancelledError)
    assert stayed.persisted


def test_hooks_see_each_reply_and_each_resume(together, store, signer, worker, parked):
    resumes = []

    def authorize(request, _, choice):
        return choice == YES

    plane = ControlPlane(store, signer, dispatcher=resumes.append, authorize=authorize)
    vetoed, *rest = together(("a", NO), ("a", YES), ("b", YES), ("c", YES), plane=plane)
    assert vetoed.code == "not_allowed"
    assert [outcome.persisted for outcome in rest] == [True] * 3
    assert sorted(resume.run_id for resume in resumes) == ["r1", "r2"]
    assert plane.recover() == 0
