"""How soon `RemoteWorker.wait` wakes. The edge, the worker and each server are real processes."""

import contextlib
import multiprocessing
import random
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from answerseal import Decision, Occurrence, Verifier
from answerseal.dialer import ApprovalDialer, RemoteWorker
from answerseal.remote import RemoteKeySet
from answerseal.server import Edges, Workers
from answerseal.service import open_store
from answerseal.signing import Keyring
from benchmarks.report import WAKE_MS, machine, table, waking_line
from benchmarks.stores import CALL, databases
from tests.support.servers import serving

ROUNDS = 100
ROUTES = "the worker's server", "another replica"


def place(number):
    return Occurrence(conversation_id=f"c{number}", turn_id="step-3", call_id="call_1")


def work(url, bearer, pipe):
    """Ask, wait and claim, for each number that is sent. The monotonic clock is system-wide."""
    verifier = Verifier(RemoteKeySet(f"{url}/.well-known/jwks.json"))
    with RemoteWorker(url, bearer=bearer, verifier=verifier) as worker:
        for at in map(place, iter(pipe.recv, None)):
            worker.request_approval(at, CALL)
            pipe.send("asked")
            assert worker.wait([at], timeout=60)
            awake = time.monotonic()
            assert worker.claim(at, CALL).call == CALL
            pipe.send(awake)


def measure(store_url, folder, rounds):
    """For each route, the milliseconds from sending the answer to waking, and to its reply."""
    with open_store(store_url) as store:
        edge, bearer = Edges(store).add("bench"), Workers(store).add("bench")
    flags = "--store", store_url, "--keyring", "keyring.json"
    context, times = multiprocessing.get_context("spawn"), [([], []) for _ in ROUTES]
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(serving(folder, *flags)) for _ in ROUTES]
        dialers = [stack.enter_context(ApprovalDialer(s.url, bearer=edge)) for s in servers]
        pipe, theirs = context.Pipe()
        worker = context.Process(target=work, args=(servers[0].url, bearer, theirs), daemon=True)
        worker.start()
        theirs.close()
        for number in range(rounds * len(ROUTES)):
            dialer, (wakes, replies) = dialers[number % len(ROUTES)], times[number % len(ROUTES)]
            pipe.send(number)
            pipe.recv()
            prompt = dialer.get(place(number))
            # The wait is under way by then, and the answer falls at any point of a poll's cycle.
            time.sleep(random.uniform(0.05, 0.08))
            sent = time.monotonic()
            assert dialer.reply(prompt, Decision.approve()).persisted
            replies.append((time.monotonic() - sent) * 1e3)
            wakes.append((pipe.recv() - sent) * 1e3)
        pipe.send(None)
        worker.join()
    return times


def main(rounds=ROUNDS):
    machine("connectrpc", "uvicorn")
    lines, slowest = [], {}
    with databases() as kinds, tempfile.TemporaryDirectory() as name:
        Keyring.generate().save(Path(name, "keyring.json"))
        for store, new_url in kinds.items():
            times = measure(new_url(), Path(name), rounds)
            for route, (wakes, replies) in zip(ROUTES, times, strict=True):
                middle, late = median(wakes), quantiles(wakes, n=20)[18]
                figures = f"{middle:.1f} ms", f"{late:.1f} ms", f"{middle / median(replies):.2f}"
                outcome = "met" if middle <= WAKE_MS else "missed"
                slowest[store] = max(middle, slowest.get(store, 0))
                lines.append((store, route, *figures, outcome))
    awake = "awake after the answer is sent, median"
    target = f"target: {WAKE_MS} ms"
    table(("store", "answered through", awake, "p95", "÷ the edge's own call", target), lines)
    return [waking_line("waking a `RemoteWorker`, ms", slowest.values())]


if __name__ == "__main__":
    main()
