"""Replies that share a transaction get just what each would have got alone."""

import asyncio

import pytest

from answerseal import Decision
from answerseal.service import AsyncControlPlane, StoreError, _replying, _settling
from answerseal.service._store import runs
from tests.service.helpers import place, refused
from tests.support.stores import sql

YES, NO, ABORT = Decision.approve(), Decision.deny(), Decision.abort()


@pytest.fixture
def batch(server, clock):
    """Commit (call id, decision) pairs in one transaction. Gives who won and what they queued."""

    def batch(*replies):
        plane, signed = server._plane, []
        for name, decision in replies:
            row, reply = (
                plane.read(place(name), "approval"),
                _replying.Submission("approval", place(name), decision, ""),
            )
            signed.append(_replying.sign(plane, row, reply, None, clock.now))
        results = _settling.commit_all(plane, signed)
        return [(won, run and run.run_id) for won, run in results]

    return batch


@pytest.fixture
def together(store, signer, call):
    """Send (call id, decision) pairs at once. Gives each one's outcome or error."""

    def together(*replies, **hooks):
        plane = AsyncControlPlane(store, signer, **hooks)

        def reply(name, decision, token=None):
            token = token or signer.mint_approval_token(place(name), call)
            return plane.approvals.respond(place(name), decision, token)

        async def main():
            return await asyncio.gather(*(reply(*each) for each in replies), return_exceptions=True)

        return asyncio.run(main())

    return together


@pytest.fixture
def parked(worker, call):
    """Calls a and b block the run r1, and c the run r2."""
    for name, run_id in ("a", "r1"), ("b", "r1"), ("c", "r2"):
        worker.request_approval(place(name), call, run_id=run_id)
        worker.park(run_id=run_id)


def test_one_commit_records_the_first_of_each_and_resumes_each_run_once(batch, worker, parked):
    results = batch(("a", YES), ("a", NO), ("b", NO), ("b", YES), ("c", YES))
    assert results == [(True, None), (False, None), (True, "r1"), (False, None), (True, "r2")]
    assert [worker.get_approval(place(name)).status for name in "abc"] == [
        "approve",
        "deny",
        "approve",
    ]


def test_more_replies_than_one_commit_holds_resume_their_run_once(together, worker, server, call):
    names = [str(n) for n in range(70)]
    for name in names:
        worker.request_approval(place(name), call, run_id="r1")
    worker.park(run_id="r1")
    stream = server.approvals.watch(conversation_id="c1")
    assert [next(stream).is_open for _ in names] == [True] * 70
    outcomes = together(*[(name, YES) for name in names])
    settled = [next(stream).occurrence.call_id for _ in names]
    assert sorted(settled) == sorted(names)
    assert [n for n, o in zip(names, outcomes, strict=True) if o.resumed] == settled[-1:]


@pytest.mark.parametrize(
    ("replies", "statuses"),
    [
        ([("a", YES), ("b", ABORT), ("c", YES)], ["approve", "abort", "cancelled"]),
        ([("a", YES), ("a", ABORT), ("c", YES)], ["approve", "pending", "approve"]),
    ],
)
def test_an_abort_takes_effect_in_its_place(batch, worker, server, parked, replies, statuses):
    batch(*replies)
    server.expire()
    assert [worker.get_approval(place(name)).status for name in "abc"] == statuses


def test_a_bad_token_or_a_damaged_row_fails_alone(together, store, parked):
    sql(store, "UPDATE answerseal_requests SET request = '{' WHERE opened = 1")
    damaged, forged, fine = together(("a", YES), ("b", YES, "junk"), ("c", YES))
    assert (damaged.code, forged.code, fine.status) == ("store_damaged", "malformed", "recorded")


def test_a_failed_commit_acknowledges_nobody(together, store, worker, parked, monkeypatch):
    def full(*_):
        raise StoreError("store_unavailable", "the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(runs, "put", full)
        assert [error.code for error in together(("a", YES), ("c", YES))] == [
            "store_unavailable"
        ] * 2
    assert worker.get_approval(place("a")).status == "pending"


def test_hooks_see_each_reply_and_each_resume(together, store, signer, worker, parked):
    resumes = []

    def authorize(request, _, choice):
        return choice == YES

    hooks = {"dispatcher": resumes.append, "authorize": authorize}
    with refused("not_allowed"):
        raise together(("a", NO), **hooks)[0]
    outcomes = together(("a", YES), ("b", YES), ("c", YES), **hooks)
    assert [outcome.persisted for outcome in outcomes] == [True] * 3
    assert sorted(resume.run_id for resume in resumes) == ["r1", "r2"]
    assert asyncio.run(AsyncControlPlane(store, signer, **hooks).recover()) == 0
