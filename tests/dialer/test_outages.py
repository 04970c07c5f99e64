"""A worker outlasts its server's absence, and each way of failing names its cause."""

import asyncio
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal import InvalidInputError, ToolCall, _threads
from answerseal._worker import outages
from answerseal.dialer import (
    ApprovalDialer,
    AsyncRemoteWorker,
    CallError,
    RemoteWorker,
    StoreError,
)
from answerseal.server._app import QUESTION_BYTES
from tests.service.helpers import decide, refused
from tests.support.postgres import free_port
from tests.support.servers import hosted, nginx, until


class Proxy:
    """It answers 502 while the server is `away`, which begins just after the RPC `away_after`."""

    def __init__(self, app):
        self.app, self.away, self.away_after, self.refused = app, False, "", 0

    async def __call__(self, scope, receive, send):
        async def lose(_):
            pass

        if self.away_after and scope["path"].endswith(self.away_after):
            await self.app(scope, receive, lose)
            self.away, self.away_after = True, ""
        if not self.away:
            return await self.app(scope, receive, send)
        self.refused += 1
        await send({"type": "http.response.start", "status": 502, "headers": []})
        return await send({"type": "http.response.body", "body": b""})

    def outlasted_by(self, work):
        """What `work` gives if the server returns only after more tries than `retries` allows."""
        with ThreadPoolExecutor(1) as pool:
            self.refused, running = 0, pool.submit(work)
            until(lambda: self.refused > 4 or running.done())
            self.away = False
            return running.result(60)


@pytest.fixture
def proxy(site, verifier, clock):
    def connect(kind=RemoteWorker, **options):
        return kind(url, bearer=site.worker_bearer, verifier=verifier, clock=clock, **options)

    with hosted(made := Proxy(site.app), interface="asgi3") as url:
        made.connect = connect
        yield made


@pytest.fixture
def approved(site, at, call):
    site.worker.request_approval(at, call)
    decide(site.plane, at)


def test_a_claim_and_a_result_whose_replies_are_lost_are_sent_again(
    site, proxy, at, call, approved
):
    worker, proxy.away_after = proxy.connect(), "/Claim"
    assert proxy.outlasted_by(lambda: worker.claim(at, call)).call == call
    proxy.away = True
    proxy.outlasted_by(lambda: proxy.connect().store_result(at, "ran"))
    assert site.worker.get_approval(at).result == "ran"


def test_a_claim_that_the_outage_outlasts_is_left_for_its_worker_alone(
    site, proxy, at, call, approved
):
    worker, proxy.away_after = proxy.connect(outage=0.2, retries=0), "/Claim"
    with refused("server_unreachable", StoreError):
        worker.claim(at, call)
    proxy.away = False
    with refused("already_claimed"):
        site.worker.claim(at, call)
    assert worker.claim(at, call).call == call
    with refused("already_claimed"):
        worker.claim(at, call)


def test_a_local_claim_whose_commit_was_not_acknowledged_passes_once(
    store, worker, server, at, call, monkeypatch
):
    def unacknowledged(*arguments):
        monkeypatch.undo()
        store.database._transact(*arguments)
        raise StoreError("store_unavailable", "the connection was lost")

    worker.request_approval(at, call)
    decide(server, at)
    monkeypatch.setattr(store.database, "_transact", unacknowledged)
    assert worker.claim(at, call).call == call
    with refused("already_claimed"):
        worker.claim(at, call)


@pytest.mark.parametrize("kind", [RemoteWorker, AsyncRemoteWorker])
def test_a_wait_that_begins_in_an_outage_outlasts_it(proxy, at, approved, kind):
    def wait():
        waited = proxy.connect(kind, lease=1).wait([at])
        return asyncio.run(waited) if kind is AsyncRemoteWorker else waited

    proxy.away = True
    assert proxy.outlasted_by(wait)


def test_an_outage_counts_from_its_first_failure_and_not_from_the_start_of_the_wait(
    site, proxy, at, call, monkeypatch
):
    monkeypatch.setattr("answerseal._worker.messages.LONGEST_WAIT_SECONDS", 0.05)
    site.worker.request_approval(at, call)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(proxy.connect(outage=2, retries=0).wait, [at])
        time.sleep(2.1)
        proxy.away = True
        until(lambda: proxy.refused > 1 or waiting.done())
        proxy.away = False
        decide(site.plane, at)
        assert waiting.result(60)


def test_short_waits_end_on_time_and_do_not_hide_a_long_outage(proxy, at, approved):
    worker, proxy.away = proxy.connect(outage=1.5, retries=0), True
    assert (worker.wait([at], timeout=0), worker.next_resume(timeout=0)) == (False, None)
    with refused("server_unreachable"):
        until(lambda: worker.wait([at], timeout=0.1))


def test_other_calls_outlast_an_outage_only_once_the_server_has_answered(proxy, at, approved):
    worker, proxy.away = proxy.connect(retries=0), True
    with refused("server_unreachable"):
        worker.get_approval(at)
    proxy.away = False
    worker.get_approval(at)
    proxy.away = True
    with refused("server_unreachable"), outages.within(0):
        worker.get_approval(at)
    assert proxy.outlasted_by(lambda: worker.get_approval(at)).status == "approve"


def test_a_cancelled_call_is_not_tried_again(site, proxy, at, call):
    async def main():
        worker = proxy.connect(AsyncRemoteWorker)
        await worker.get_approval(at)
        proxy.away = True
        asking = asyncio.create_task(worker.request_approval(at, call))
        await asyncio.to_thread(until, lambda: proxy.refused)
        asking.cancel()
        await asyncio.wait([asking])
        return worker._lane

    lane = asyncio.run(main())
    until(lambda: lane not in _threads._pool._lines)
    assert site.worker.get_approval(at) is None


def test_a_server_that_is_not_running_is_named(verifier, at):
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(StoreError, match=f"no server answered at {url}; .*`answerseal serve`"):
        RemoteWorker(url, bearer="x", verifier=verifier, retries=0).get_approval(at)
    with pytest.raises(CallError, match="no server answered"):
        ApprovalDialer(url, bearer="x", retries=0).get(at)


@pytest.mark.slow
def test_a_proxys_size_limit_is_named(site, verifier, at):
    with nginx(f"location / {{ proxy_pass {site.url}; }}", free_port()) as url:
        worker = RemoteWorker(url, bearer=site.worker_bearer, verifier=verifier)
        worker.get_approval(at)
        with pytest.raises(InvalidInputError, match=r"proxy .* client_max_body_size"):
            worker.request_approval(at, ToolCall("write", {"text": "x" * 2_000_000}))


def test_a_chunked_body_that_is_too_large_has_our_code(site):
    status, reply = site.rpc("QuestionService/ListPending", iter([b" " * (QUESTION_BYTES + 1)]))
    assert (status, reply["message"].partition(":")[0]) == (429, "too_large")


def test_workers_that_were_forked_from_one_hold_their_own_leases_and_load_no_signing_code(
    site, keyring, at, call
):
    site.worker.request_approval(at, call, run_id="r1")
    program = """if True:
        import os, sys
        from answerseal import KeySet, Verifier
        from answerseal.dialer import RemoteWorker, RunError

        url, bearer, keys = sys.argv[1:]
        worker = RemoteWorker(url, bearer=bearer, verifier=Verifier(KeySet.parse(keys)))
        for _ in range(2):
            if not os.fork():
                try:
                    worker.renew(run_id="r1")
                    print("held", flush=True)
                except RunError as error:
                    print(error.code, flush=True)
                os._exit(0)
            os.wait()
        print([name for name in ("signing", "service") if f"answerseal.{name}" in sys.modules])
    """
    given = site.url, site.worker_bearer, keyring.public_keys().to_json()
    printed = subprocess.check_output([sys.executable, "-c", program, *given], text=True)
    assert printed.split() == ["held", "lease_lost", "[]"]


def test_a_wait_that_is_overdue_makes_no_further_try_at_a_silent_server(verifier, at):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with RemoteWorker(url, bearer="asw_x", verifier=verifier, timeout=0.3) as worker:
            assert worker.wait([at], timeout=0.1) is False
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
