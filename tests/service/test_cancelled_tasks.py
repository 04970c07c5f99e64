"""Cancelling an async call strands nothing."""

import asyncio
import threading
from contextlib import asynccontextmanager

import pytest

from answerseal import Decision
from answerseal._worker import as_async, gating
from answerseal.service import AsyncControlPlane, Worker
from tests.service.helpers import decide, prompt_at, refused

PATIENCE = 60


@pytest.fixture
def cancelled_in_its_write(store, monkeypatch):
    """Cancels a call just as its transaction is about to begin, and then lets that go on."""

    @asynccontextmanager
    async def cancelled(call):
        transact = store.database._transact
        entered, freed, committed = (threading.Event() for _ in range(3))

        def held(*arguments):
            monkeypatch.setattr(store.database, "_transact", transact)
            entered.set()
            assert freed.wait(PATIENCE)
            try:
                return transact(*arguments)
            finally:
                committed.set()

        monkeypatch.setattr(store.database, "_transact", held)
        task = asyncio.create_task(call)
        assert await asyncio.to_thread(entered.wait, PATIENCE)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        freed.set()
        assert await asyncio.to_thread(committed.wait, PATIENCE)
        yield

    return cancelled


@pytest.fixture
def parked(worker, at, call):
    worker.request_approval(at, call, run_id="r1")
    worker.park(run_id="r1")


def test_a_cancelled_next_resume_releases_the_run_that_it_took(
    store, worker, server, verifier, clock, at, parked, cancelled_in_its_write
):
    async def main():
        async with cancelled_in_its_write(as_async(worker).next_resume()):
            other = as_async(Worker(store, verifier, clock=clock))
            return await other.next_resume(timeout=PATIENCE)  # The clock stands, so no lease ends.

    decide(server, at)
    assert asyncio.run(main()).run_id == "r1"


def test_a_cancelled_claim_leaves_its_approval_for_one_retry_by_its_own_worker(
    store, verifier, worker, server, at, call, parked, cancelled_in_its_write
):
    async def main():
        async with cancelled_in_its_write(as_async(worker).claim(at, call)):
            return worker.get_approval(at)

    decide(server, at)
    state = asyncio.run(main())
    assert (state.claimed, state.has_result) == (True, False)
    with refused("already_claimed"):
        Worker(store, verifier).claim(at, call)
    assert worker.claim(at, call).call == call
    with refused("already_claimed"):
        worker.claim(at, call)


@pytest.mark.parametrize("use", ["respond", "cancel_turn"])
def test_a_cancelled_call_that_has_begun_to_write_still_settles_and_delivers(
    store, signer, worker, server, at, parked, cancelled_in_its_write, use
):
    token = prompt_at(server.approvals, at).token

    async def main():
        delivered = asyncio.Queue()
        plane = AsyncControlPlane(store, signer, dispatcher=delivered.put)
        if use == "respond":
            call = plane.approvals.respond(at, Decision.deny(), token)
        else:
            call = plane.cancel_turn(conversation_id="c1", turn_id="t3")
        async with cancelled_in_its_write(call):
            return await asyncio.wait_for(delivered.get(), PATIENCE)

    assert worker.take(asyncio.run(main()))
    assert worker.get_approval(at).status == ("deny" if use == "respond" else "cancelled")


def test_a_reply_cancelled_while_it_awaits_authorize_cancels_the_hook_and_records_nothing(
    store, signer, worker, server, at, parked
):
    token = prompt_at(server.approvals, at).token

    async def main():
        entered, ended = asyncio.Event(), asyncio.Event()

        async def authorize(*_):
            entered.set()
            try:
                await asyncio.Event().wait()
            finally:
                ended.set()

        plane = AsyncControlPlane(store, signer, authorize=authorize)
        task = asyncio.create_task(plane.approvals.respond(at, Decision.approve(), token))
        async with asyncio.timeout(PATIENCE / 2):  # less than the hook's own deadline
            await entered.wait()
            task.cancel()
            await ended.wait()

    asyncio.run(main())
    assert decide(server, at, Decision.deny()).status == "recorded"


@pytest.mark.parametrize("since", ["cancelled", "revoked", "expired"])
def test_the_retry_of_a_cancelled_claim_neither_passes_nor_asks_anew_once_it_is_outdated(
    keyring, worker, server, clock, at, call, parked, cancelled_in_its_write, since
):
    async def main():
        async with cancelled_in_its_write(as_async(worker).claim(at, call)):
            pass

    decide(server, at)
    asyncio.run(main())
    if since == "cancelled":
        server.cancel_turn(conversation_id=at.conversation_id, turn_id=at.turn_id)
    elif since == "revoked":
        worker._backend._store.signers.note([], [keyring.active_kid])
    else:
        clock.now += 2 * 86400
    for _ in range(2):
        with refused("already_claimed"):
            worker.claim(at, call)
    assert gating.situation(worker, at).claimed
