"""A write wakes only those that it concerns."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal.service import ControlPlane, Worker, open_store
from tests.service.helpers import decide, place

WRITES, PATIENCE = 12, 60


@pytest.mark.parametrize("writer", ["the same store", "another connection"])
def test_a_write_wakes_only_those_that_it_concerns(
    store, store_url, signer, verifier, clock, call, monkeypatch, writer
):
    worker, server = Worker(store, verifier, clock=clock), ControlPlane(store, signer)
    reads, query, has_read = Counter(), store.database._query, threading.Semaphore(0)
    here = threading.local()

    def counted(work, deadline):
        if name := getattr(here, "name", None):
            reads[name] += 1
            if reads[name] == 1:
                has_read.release()
        return query(work, deadline)

    def stand_by(name):
        here.name = name
        return bystanders[name]()

    def watch(**scope):
        return next(server.approvals.watch(**scope))

    def write(name, replier):
        worker.request_approval(at := place(name), call)
        concerned = pool.submit(worker.wait, [at], timeout=PATIENCE)
        decide(replier, at)
        assert concerned.result()

    other = place("other")
    worker.request_approval(other, call, run_id="r1")
    worker.park(run_id="r1")
    bystanders = {
        "another request": lambda: worker.wait([other], timeout=PATIENCE),
        "another conversation": lambda: watch(conversation_id="c2"),
        "another tenant": lambda: watch(conversation_id=None, tenant_id="acme"),
    }
    monkeypatch.setattr(store.database, "_query", counted)
    with open_store(store_url) as second, ThreadPoolExecutor(len(bystanders) + 1) as pool:
        replier = server if writer == "the same store" else ControlPlane(second, signer)
        waits = [pool.submit(stand_by, name) for name in bystanders]
        try:
            assert all(has_read.acquire(timeout=PATIENCE) for _ in bystanders)
            write("first", ControlPlane(second, signer))  # Once this is heard, the store listens.
            before = reads.copy()
            for n in range(WRITES):
                write(str(n), replier)
            most = max((reads - before).values(), default=0)
        finally:
            decide(replier, other)
            worker.request_approval(place("x", conversation_id="c2"), call)
            worker.request_approval(place("x", tenant_id="acme"), call)
        assert all(wait.result() for wait in waits)
    # Everyone is woken once when the store starts to listen, and that read may come late.
    assert most <= WRITES / 2
