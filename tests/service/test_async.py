import asyncio
import inspect
import subprocess
import sys
import threading
from concurrent.futures import Future

import pytest

from answerseal import Decision, InvalidInputError
from answerseal.service import AsyncControlPlane, AsyncWorker, ControlPlane, Worker
from answerseal.service._store.keys import tenant as tenant_key
from tests.service.helpers import ALICE, BOB, place, refused
from tests.support.stores import sql


def methods(thing):
    found = inspect.getmembers(thing, inspect.ismethod)
    return {name: inspect.unwrap(method) for name, method in found if not name.startswith("_")}


def test_the_twins_are_one_implementation(store, signer, verifier):
    sync, twin = ControlPlane(store, signer), AsyncControlPlane(store, signer)
    pairs = [(Worker(store, verifier), AsyncWorker(store, verifier)), (sync, twin)]
    for one, other in [*pairs, (sync.questions, twin.questions), (sync.approvals, twin.approvals)]:
        blocking, awaited = methods(one), methods(other)
        assert blocking.keys() == awaited.keys()
        for name, method in blocking.items():
            # Waits hold no thread, and a claim or a take undoes itself if it is cancelled.
            if name in ("wait", "claim", "claim_granted", "take", "next_resume", "watch"):
                parameters = [inspect.signature(m).parameters for m in (method, awaited[name])]
                assert parameters[0] == parameters[1]
            else:
                assert getattr(method, "__func__", method) is awaited[name]


def test_async_hooks_may_call_the_service_under_more_load_than_there_are_threads(
    store, signer, verifier, clock, call
):
    worker, taken = AsyncWorker(store, verifier, clock=clock), []

    async def authorize(request, responder, _):
        return (
            await worker.get_approval(request.occurrence)
        ).status == "pending" and responder == ALICE

    async def dispatch(resume):
        taken.append(await worker.take(resume))

    server = AsyncControlPlane(store, signer, authorize=authorize, dispatcher=dispatch)

    async def main():
        for n in range(40):
            await worker.request_approval(place(str(n)), call, run_id=str(n))
            await worker.park(run_id=str(n))
        prompts = await server.approvals.list_pending(conversation_id="c1")
        waits = [asyncio.create_task(worker.wait([p.occurrence], timeout=60)) for p in prompts]
        respond, yes = server.approvals.respond, Decision.approve()
        with refused("not_allowed"):
            await respond(prompts[0].occurrence, yes, prompts[0].token, responder=BOB)
        await asyncio.gather(
            *[respond(p.occurrence, yes, p.token, responder=ALICE) for p in prompts]
        )
        return await asyncio.gather(*waits)

    assert asyncio.run(main()) == taken == [True] * 40


@pytest.mark.parametrize("style", ["blocking", "async"])
def test_a_hung_dispatcher_holds_up_no_reply_and_loses_no_resume(
    store, signer, worker, clock, call, monkeypatch, style
):
    monkeypatch.setattr("answerseal.service._parts.DISPATCH_SECONDS", 0.05)
    monkeypatch.setattr("answerseal.service._hooks._THREADS", 32)
    unstuck = threading.Event()

    async def hang(_):
        await asyncio.Event().wait()

    dispatcher = hang if style == "async" else lambda _: unstuck.wait()
    server = AsyncControlPlane(store, signer, dispatcher=dispatcher, authorize=lambda *_: True)
    for n in range(40):  # more than the hook has threads
        worker.request_approval(place(str(n)), call, run_id=str(n))
        worker.park(run_id=str(n))

    async def main():
        async with asyncio.timeout(60):
            for p in await server.approvals.list_pending(conversation_id="c1"):
                outcome = await server.approvals.respond(p.occurrence, Decision.deny(), p.token)
                assert outcome.resumed

    try:
        asyncio.run(main())
    finally:
        unstuck.set()
    clock.now += 60
    assert ControlPlane(store, signer, dispatcher=lambda _: None).recover() == 40


def test_a_blocked_store_does_not_block_the_loop(store, verifier, at, call):
    async def main():
        loop, release = asyncio.get_running_loop(), asyncio.Event()
        holding = loop.create_future()

        def hold(_):
            loop.call_soon_threadsafe(holding.set_result, None)
            asyncio.run_coroutine_threadsafe(release.wait(), loop).result(10)

        holder = asyncio.create_task(asyncio.to_thread(store.database.write, tenant_key(""), hold))
        await holding
        asking = asyncio.create_task(AsyncWorker(store, verifier).request_approval(at, call))
        await asyncio.sleep(0.1)
        assert not asking.done()
        release.set()
        await asyncio.gather(holder, asking)

    asyncio.run(main())
    assert len(sql(store, "SELECT 1 FROM answerseal_requests")) == 1


def test_a_cancelled_wait_or_watch_leaves_no_subscription(store, signer, verifier, clock, at, call):
    worker, server = AsyncWorker(store, verifier, clock=clock), AsyncControlPlane(store, signer)

    async def main():
        await worker.request_approval(at, call)
        stream = server.approvals.watch(conversation_id="c1")
        assert (await anext(stream)).call == call
        for waiting in (worker.wait([at]), anext(stream)):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(waiting, 0.3)

    asyncio.run(main())
    store.changes.wanted()  # This forgets the subscriptions that have ended.
    assert not store.changes._subscriptions


def test_the_blocking_plane_refuses_an_async_hook(store, signer):
    async def dispatch(_):
        pass

    with pytest.raises(InvalidInputError, match="AsyncControlPlane"):
        ControlPlane(store, signer, dispatcher=dispatch)


async def awaits_something_cancelled(*_):
    (future := asyncio.get_running_loop().create_future()).cancel()
    await future


def waits_on_something_cancelled(*_):
    (future := Future()).cancel()
    future.result()


@pytest.mark.parametrize(
    "hook", [awaits_something_cancelled, waits_on_something_cancelled, lambda *_: next(iter(()))]
)
def test_a_hook_that_stops_or_is_cancelled_has_only_failed(store, signer, worker, at, call, hook):
    worker.request_approval(at, call, run_id="r1")
    worker.park(run_id="r1")
    reply = at, Decision.approve(), signer.mint_approval_token(at, call)

    async def main():
        async with asyncio.timeout(30):
            with pytest.raises(RuntimeError):
                await AsyncControlPlane(store, signer, authorize=hook).approvals.respond(*reply)
            server = AsyncControlPlane(store, signer, dispatcher=hook)
            assert (await server.approvals.respond(*reply)).resumed
            assert await server.recover() == 0

    asyncio.run(main())
    assert ControlPlane(store, signer, dispatcher=lambda _: None).recover() == 1


def test_a_hung_hook_does_not_keep_its_process_alive():
    program = (
        "import asyncio, threading; from answerseal.service._hooks import Hook;"
        "asyncio.run(Hook(threading.Event().wait, 0.01).call_async(()))"
    )
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0
