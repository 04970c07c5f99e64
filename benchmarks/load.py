"""What one write costs while others wait, watch, or cancel with a slow key."""

import asyncio
import contextlib
import itertools
import threading
import time
from statistics import median

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from answerseal import Occurrence, Verifier
from answerseal.service import AsyncControlPlane, AsyncWorker, ControlPlane
from answerseal.signing import Keyring, Signer
from benchmarks.report import machine, ratios, row
from benchmarks.service import respond
from benchmarks.stores import CALL, Bench, databases
from benchmarks.timing import Ratio

ROUNDS, WRITES = 5, 40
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
    """The mean seconds of a reply. It includes whatever the reply makes others in the process do."""
    return sum(seconds(respond(bench), item) for item in bench.parked(WRITES)) / WRITES


def until_quiet():
    """Return once this process has all but stopped using the processor."""
    while True:
        before = time.process_time()
        time.sleep(0.2)
        if time.process_time() - before < 0.02:
            return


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


def beside_others(url):
    """For waiters and for watchers: the seconds of a write with them and with none, by round.

    They are in the writer's process and tenant, each on a request or a conversation of its own.
    """
    # The listener outlives its last waiter by a few seconds, and "none" is timed once it has ended.
    with contextlib.closing(Bench(url)) as bench:
        worker = AsyncWorker(bench.store, Verifier(bench.keyring.public_keys()))
        server = AsyncControlPlane(bench.store, bench.signer)
        places = [
            Occurrence(conversation_id=str(n), turn_id="t", call_id="c") for n in range(WAITERS)
        ]
        for at in places:
            bench.worker.request_approval(at, CALL)

        async def watch(at):
            async for _ in server.approvals.watch(conversation_id=at.conversation_id):
                pass

        loads = {
            f"{WAITERS:,} waiters": [lambda at=at: worker.wait([at], timeout=600) for at in places],
            f"{WATCHERS} watchers": [lambda at=at: watch(at) for at in places[:WATCHERS]],
        }
        times = {name: ([], []) for name in loads}
        for _ in range(ROUNDS // 2):
            while bench.store._changes._listener:
                time.sleep(0.1)
            idle = [write(bench) for _ in range(ROUNDS)]
            for name, jobs in loads.items():
                with running(jobs):
                    times[name][0].extend(write(bench) for _ in range(ROUNDS))
                times[name][1].extend(idle)
        return times


def beside_a_cancellation(url):
    """The seconds of each write in tenant B: while A cancels, and before and after that."""
    with contextlib.closing(Bench(url)) as bench:
        numbers, busy = itertools.count(), []

        def ask(tenant_id, **options):
            ids = {"conversation_id": "c", "turn_id": "t", "call_id": str(next(numbers))}
            bench.worker.request_approval(Occurrence(tenant_id=tenant_id, **ids), CALL, **options)

        def spaced_write():
            time.sleep(0.01)
            return seconds(ask, ["B"])

        for _ in range(CANCELLED):
            ask("A", run_id="big")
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
            for name, (loaded, idle) in beside_others(new_url()).items():
                work, ratio = f"{store}: `respond` with {name}", Ratio.of(loaded, idle)
                lines.append(row(work, median(loaded) * 1e6, "times none", ratio, "at most", 1.5))
            busy, idle = beside_a_cancellation(new_url())
            work = f"{store}: B's request while A cancels {CANCELLED:,}"
            ratio = Ratio.of(busy, [median(idle)] * len(busy))
            lines.append(row(work, median(busy) * 1e6, "times idle", ratio, "at most", 3))
    ratios(lines)


if __name__ == "__main__":
    main()
