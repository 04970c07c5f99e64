"""Lanes, which every thread of the service, its clients and the gate comes from."""

import asyncio
import subprocess
import sys
import threading

import pytest

from answerseal import _threads
from answerseal._threads import Lane, submit
from answerseal.service import AsyncControlPlane, AsyncWorker
from tests.service.helpers import place
from tests.support.servers import until


def test_a_lane_keeps_its_order_and_passes_over_what_was_cancelled():
    lane, release, ran = Lane(object()), threading.Event(), []
    submit(lane, release.wait)
    jobs = [submit(lane, lambda n=n: ran.append(n) or 1 / n) for n in range(4)]
    assert jobs[2].cancel()
    release.set()
    assert jobs[3].result(30) == 1 / 3
    assert isinstance(jobs[0].exception(), ZeroDivisionError)
    assert ran == [0, 1, 3]
    until(lambda: lane not in _threads._pool._lines)


def test_an_idle_thread_ends_and_no_job_is_lost_meanwhile(monkeypatch):
    monkeypatch.setattr(_threads, "_IDLE_SECONDS", 0.0001)
    lane = Lane(object(), width=4)
    threads = {submit(lane, threading.current_thread).result(30) for _ in range(2000)}
    until(lambda: not any(thread.is_alive() for thread in threads))


@pytest.mark.parametrize("twin", ["worker", "control plane"])
def test_one_tenants_stuck_calls_leave_threads_for_another(
    store, signer, verifier, monkeypatch, twin
):
    release, read = threading.Event(), store.database.read
    get = AsyncControlPlane(store, signer).approvals.get
    get = AsyncWorker(store, verifier).get_approval if twin == "worker" else get

    def stuck(work):
        release.wait()
        return read(work)

    async def main():
        monkeypatch.setattr(store.database, "read", lambda work: arrived.append(1) or stuck(work))
        slow = [asyncio.create_task(get(place("a", tenant_id="slow"))) for _ in range(100)]
        await asyncio.to_thread(until, lambda: len(arrived) == 32)
        monkeypatch.undo()
        try:
            assert await asyncio.wait_for(get(place("a", tenant_id="quick")), 30) is None
        finally:
            release.set()
        await asyncio.gather(*slow)

    arrived = []
    asyncio.run(main())


def test_a_process_finishes_its_jobs_and_a_forked_child_has_threads_of_its_own():
    program = """if True:
        import os, threading, time
        from answerseal._threads import Lane, submit

        submit(Lane("first"), int).result()
        submit(Lane("hung", abandoned=True), threading.Event().wait)
        if not os.fork():
            print(submit(Lane("hung", abandoned=True), lambda: "child").result(30), flush=True)
            os._exit(0)
        os.wait()
        submit(Lane("last"), lambda: time.sleep(0.2) or print("finished"))
    """
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60)
    assert printed.split() == ["child", "finished"]
