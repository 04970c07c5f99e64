"""What one write costs while others wait, watch, or cancel with a slow key."""

import asyncio
import contextlib
import itertools
import threading
import time
from functools import partial
from statistics import median

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from answerseal import Occurrence, Question, Verifier
from answerseal.service import AsyncControlPlane, AsyncWorker, ControlPlane
from answerseal.signing import Keyring, Signer
from benchmarks.report import Row, by_store, machine, named, ratios
from benchmarks.service import respond
from benchmarks.stores import CALL, Bench, databases
from benchmarks.timing import Ratio

ROUNDS, WRITES = 15, 10
WAITERS, WATCHERS, CANCELLED = 3000, 300, 1000
SIGNATURE_SECONDS = 0.05


class SlowKey:
    """A key behind a backend that takes as long as a distant KMS."""

    def __init__(self):
        self._key = Ed25519PrivateKey.generate()

    def public_key(self):
        return self._key.public_key().public_bytes_raw()

    def sign(self, message):
        time.sleep(SIGNATURE_SECONDS)
        return self._key.sign(message)


def seconds(work, item):
    start = time.perf_counter()
    work(*item)
    return time.perf_counter() - start


def write(bench):
    """The mean seconds of a reply, with whatever it makes others in the process do."""
    return sum(seconds(respond(bench), item) for item in bench.parked(WRITES)) / WRITES


def until_quiet():
    """Return once the waiters have all but stopped using the processor."""
    for _ in range(120):
        before = time.process_time()
        time.sleep(0.5)
        if time.process_time() - before < 0.025:
            return
    raise AssertionError("those who only wait keep the processor busy")


def open_questions(bench, conversation_id, **options):
    """Ten open requests, in one write."""
    ids = {"conversation_id": conversation_id, "turn_id": "t", "call_id": "c"}
    return [each.occurrence for each in bench.worker.ask([Question("Go?")] * 10, **ids, **options)]


@contextlib.contextmanager
def running(jobs):
    """Runs coroutines on a loop of their own, and checks that none ends before the block does."""

    async def main():
        tasks = [asyncio.create_task(job()) for job in jobs]
        started.set()
        await stop.wait()
        ended.extend(task for task in tasks if task.done())

    started, stop, ended = threading.Event(), asyncio.Event(), []
    loop = asyncio.new_event_loop()

    def run():
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(main())

    thread = threading.Thread(target=run)
    thread.start()
    started.wait()
    try:
        until_quiet()
        yield
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
    assert not ended, ended[0].result()


def beside_others(new_url):
    """For waiters and for watchers: the seconds of a write with them and with none, by round.

    They are in the writer's process and tenant, each on a request or a conversation of its own.
    A second store holds the same requests with nobody waiting, and the two take turns.
    """
    with (
        contextlib.closing(Bench(new_url())) as bench,
        contextlib.closing(Bench(new_url())) as twin,
    ):
        worker = AsyncWorker(bench.store, Verifier(bench.keyring.public_keys()))
        server = AsyncControlPlane(bench.store, bench.signer)
        names, places = list(map(str, range(WAITERS // 10))), []
        for name in names:
            places += open_questions(bench, name)
            open_questions(twin, name)

        async def watch(name):
            async for _ in server.approvals.watch(conversation_id=name):
                pass

        loads = {
            f"{WAITERS:,} waiters": [partial(worker.wait, [at], timeout=3600) for at in places],
            f"{WATCHERS} watchers": [partial(watch, name) for name in names[:WATCHERS]],
        }
        times = {}
        for name, jobs in loads.items():
            with running(jobs):
                rounds = [(write(bench), write(twin)) for _ in range(ROUNDS)]
            times[name] = tuple(zip(*rounds, strict=True))
        return times


def beside_a_cancellation(url):
    """The seconds of each write in tenant B: while A cancels, and before and after that."""
    with contextlib.closing(Bench(url)) as bench:
        numbers, busy = itertools.count(), []

        def ask():
            ids = {"conversation_id": "c", "turn_id": "t", "call_id": str(next(numbers))}
            bench.worker.request_approval(Occurrence(tenant_id="B", **ids), CALL)

        def spaced_write():
            time.sleep(0.01)
            return seconds(ask, ())

        for n in range(CANCELLED // 10):
            open_questions(bench, str(n), tenant_id="A", run_id="big")
        slow, cancelled = ControlPlane(bench.store, Signer(Keyring.from_backend(SlowKey()))), []
        thread = threading.Thread(
            target=lambda: cancelled.append(slow.cancel_run(run_id="big", tenant_id="A"))
        )
        idle = [spaced_write() for _ in range(100)]
        thread.start()
        while thread.is_alive():
            busy.append(spaced_write())
        idle += [spaced_write() for _ in range(100)]
        assert cancelled == [CANCELLED]
        return busy, idle


def main():
    machine("psycopg")
    lines = []
    with databases() as kinds:
        for store, new_url in kinds.items():
            for name, (loaded, idle) in beside_others(new_url).items():
                work, ratio = f"{store}: `respond` with {name}", Ratio.of(loaded, idle)
                lines.append(Row(work, median(loaded) * 1e6, "times none", ratio, "at most", 1.5))
            busy, idle = beside_a_cancellation(new_url())
            work = f"{store}: B's request while A cancels {CANCELLED:,}"
            ratio = Ratio.of(busy, [median(idle)] * len(busy))
            lines.append(Row(work, median(busy) * 1e6, "times idle", ratio, "at most", 3))
    ratios(lines)
    waiting = f"with {WAITERS:,} waiters or {WATCHERS} watchers, over none"
    cancelling = f"a request while another tenant cancels {CANCELLED:,}, over idle"
    return [by_store(waiting, named(lines, "with")), by_store(cancelling, named(lines, "B's"))]


if __name__ == "__main__":
    main()
