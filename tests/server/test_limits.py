"""No credential and no tenant can take what the others need."""

import asyncio
import contextlib
import gc
import socket
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal import Decision, InvalidInputError, ToolCall
from answerseal.dialer import ApprovalDialer, CallError, RemoteWorker
from answerseal.server import App, _access, _allowance, _exchange, _rates
from answerseal.service import _ending, _listing
from answerseal.service._store.credentials import Credentials
from tests.service.helpers import decide, place, refused
from tests.support import Clock
from tests.support.servers import hosted, until

MIB = 1024 * 1024
LIST = "ApprovalService/ListPending"


@pytest.fixture
def stopwatch(monkeypatch):
    """The clock by which rates are measured."""
    clock = Clock()
    clock.monotonic = clock.__call__
    monkeypatch.setattr(_rates, "time", clock)
    return clock


def held(app, name="bot"):
    allowance = app._allowances.get(("edge", name))
    return allowance.held if allowance else 0


def unread(url, bearer, rpc="Watch"):
    """A call whose reply is never read."""
    body, kind = (bytes(5), "connect+proto") if rpc == "Watch" else (b"", "proto")
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", int(url.rpartition(":")[2])))
    head = (
        f"POST /answerseal.v1.ApprovalService/{rpc} HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {bearer}\r\nContent-Type: application/{kind}\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    client.sendall(head.encode() + body)
    return client


def ask_for_large_calls(site, count):
    for n in range(count):
        site.worker.request_approval(place(str(n)), ToolCall("write", {"text": "x" * 8_000_000}))


@pytest.mark.parametrize(
    "limit", ["max_calls_per_second", "max_waits_per_worker", "max_streams_per_edge", "metrics"]
)
def test_a_bad_setting_is_refused_by_name(site, limit):
    with pytest.raises(InvalidInputError, match=limit):
        App(site.plane, **{limit: 0})


def test_each_credential_has_a_rate_of_its_own_and_a_burst(site, stopwatch):
    other = site.edges.add("other")
    with hosted(App(site.plane, max_calls_per_second=1)) as url:
        assert [site.rpc(LIST, {}, url=url)[0] for _ in range(10)] == [200] * 10
        status, error = site.rpc(LIST, {}, url=url)
        assert (status, error["code"]) == (429, "resource_exhausted")
        assert error["message"].startswith("rate_limited: ")
        assert site.rpc(LIST, {}, url=url, bearer=other)[0] == 200
        stopwatch.now += 1
        assert [site.rpc(LIST, {}, url=url)[0] for _ in range(2)] == [200, 429]


def test_a_dialer_waits_out_a_rate_limit(site, stopwatch, caplog):
    with (
        hosted(App(site.plane, max_calls_per_second=1)) as url,
        ApprovalDialer(url, bearer=site.bearer, retries=20) as dialer,
        ThreadPoolExecutor() as pool,
    ):
        calls = pool.submit(lambda: [dialer.list_pending(conversation_id=None) for _ in range(11)])
        until(lambda: "rate_limited" in caplog.text)
        stopwatch.now += 1
        assert calls.result(60) == [[]] * 11


def test_a_wait_past_the_limit_takes_its_turn(site, verifier, clock, call, caplog):
    app, places = App(site.plane, max_waits_per_worker=1), [place("a"), place("b")]
    with (
        hosted(app) as url,
        RemoteWorker(url, bearer=site.worker_bearer, verifier=verifier, clock=clock) as worker,
        ThreadPoolExecutor() as pool,
    ):
        for at in places:
            worker.request_approval(at, call)
        waits = [pool.submit(worker.wait, [at], timeout=60) for at in places]
        until(lambda: "from worker agent at 127.0.0.1: too_many_streams" in caplog.text)
        assert app._streams.waits == 1
        for at in places:
            decide(site.plane, at)
        assert [wait.result(60) for wait in waits] == [True, True]


@pytest.mark.slow
def test_unread_watches_hold_bounded_memory_which_a_revocation_frees(site):
    ask_for_large_calls(site, 4)
    app, other = App(site.plane), site.edges.add("other")

    def traced():
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    with hosted(app) as url, contextlib.ExitStack() as stack:
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        for _ in range(32):
            stack.enter_context(unread(url, site.bearer))
        until(lambda: app._streams.watches == 32 and held(app) >= _allowance.WATCH_BYTES, 60)
        with (
            ApprovalDialer(url, bearer=other, timeout=60) as dialer,
            contextlib.closing(dialer.watch(conversation_id=None)) as stream,
        ):
            assert [next(stream).occurrence.call_id for _ in range(4)] == list("0123")
        assert held(app) < _allowance.WATCH_BYTES + 9 * MIB
        assert tracemalloc.get_traced_memory()[1] < 400 * MIB
        site.edges.revoke("bot")
        until(lambda: (app._streams.watches, held(app)) == (0, 0), 20)
        until(lambda: traced() < 20 * MIB)


@pytest.mark.slow
def test_watches_take_turns_with_large_calls_once_unread_ones_are_cut_off(site, monkeypatch):
    monkeypatch.setattr(_exchange, "UNREAD_SECONDS", 3)
    monkeypatch.setattr(_allowance, "WATCH_BYTES", MIB)
    ask_for_large_calls(site, 2)

    def read_both(dialer):
        with contextlib.closing(dialer.watch(conversation_id=None)) as stream:
            return [next(stream).occurrence.call_id for _ in range(2)]

    with unread(site.url, site.bearer), ApprovalDialer(site.url, bearer=site.bearer) as dialer:
        until(lambda: held(site.app) > MIB)
        with ThreadPoolExecutor() as pool:
            assert list(pool.map(read_both, [dialer] * 2)) == [["0", "1"]] * 2


@pytest.mark.slow
def test_a_dialer_that_was_cut_off_for_not_reading_misses_nothing(site, monkeypatch, call, caplog):
    monkeypatch.setattr(_exchange, "UNREAD_SECONDS", 1)
    site.worker.request_approval(place("small"), call)
    with (
        ApprovalDialer(site.url, bearer=site.bearer) as dialer,
        contextlib.closing(dialer.watch(conversation_id=None)) as stream,
    ):
        assert next(stream).occurrence.call_id == "small"
        ask_for_large_calls(site, 6)
        until(lambda: ": unread" in caplog.text, 60)
        assert [next(stream).occurrence.call_id for _ in range(6)] == list("012345")


def test_unread_replies_leave_no_room_for_large_messages_but_small_ones_pass(
    site, monkeypatch, at, call
):
    monkeypatch.setattr(_allowance, "HELD_BYTES", MIB)
    ask_for_large_calls(site, 1)
    site.worker.request_approval(at, call, allow_edits=True)
    edit = Decision.approve(args={"text": "x" * 300_000})
    with ApprovalDialer(site.url, bearer=site.bearer, retries=0) as dialer:
        with unread(site.url, site.bearer, "ListPending"):
            until(lambda: held(site.app) > MIB)
            prompt = dialer.get(at)
            with refused("rate_limited", CallError):
                dialer.reply(prompt, edit)
            with refused("rate_limited", CallError):
                dialer.list_pending(conversation_id=None)
        until(lambda: not held(site.app))
        assert dialer.reply(prompt, edit).persisted


def test_one_tenants_stuck_calls_and_a_stuck_sweep_leave_threads_for_another_tenant(
    site, monkeypatch, call
):
    release, stuck, read = threading.Event(), [], _listing.pending

    def pending(plane, scope, *args):
        if scope.tenant_id == "slow":
            stuck.append(scope)
            release.wait()
        return read(plane, scope, *args)

    monkeypatch.setattr(_listing, "pending", pending)
    monkeypatch.setattr(_ending, "sweep", lambda _: release.wait())
    bearer, at = site.edges.add("both", tenants=["slow", "quick"]), place("a", tenant_id="quick")
    site.worker.request_approval(at, call)
    with (
        hosted(App(site.plane), lifespan="on") as url,
        ApprovalDialer(url, bearer=bearer, timeout=60, retries=0) as dialer,
        ThreadPoolExecutor(40) as pool,
    ):
        try:
            slow = [
                pool.submit(dialer.list_pending, conversation_id=None, tenant_id="slow")
                for _ in range(40)
            ]
            until(lambda: len(stuck) == 32)
            [prompt] = dialer.list_pending(conversation_id=None, tenant_id="quick")
            assert dialer.reply(prompt, Decision.approve()).persisted
            until(lambda: site.plane.log.latest(tenant_id="quick"))
            assert len(stuck) == 32
        finally:
            release.set()
        assert [each.result(60) for each in slow] == [[]] * 40


def test_calls_share_the_renewal_of_a_bearers_look_up_and_still_see_a_revocation(site, monkeypatch):
    gate, headers = site.app._bearers, {b"authorization": f"Bearer {site.bearer}".encode()}
    clock, reads, read = Clock(), [], Credentials.with_secret
    clock.monotonic = clock.__call__
    monkeypatch.setattr(_access, "time", clock)
    monkeypatch.setattr(Credentials, "with_secret", lambda *args: reads.append(1) or read(*args))

    async def admit(count):
        clock.now += 1
        calls = [gate.admit({}, headers) for _ in range(count)]
        return await asyncio.gather(*calls, return_exceptions=True)

    assert {who.name for count in (1, 50) for who in asyncio.run(admit(count))} == {"bot"}
    site.edges.revoke("bot")
    assert {error.code.value for error in asyncio.run(admit(50))} == {"unauthenticated"}
    assert len(reads) == 3
