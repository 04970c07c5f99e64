"""The server behind a real nginx that has been told nothing but where to send requests."""

import json
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal import Decision
from answerseal.dialer import ApprovalDialer, CallError, RemoteWorker
from tests.service.helpers import decide, place
from tests.support.postgres import free_port
from tests.support.servers import nginx, until

pytestmark = pytest.mark.slow


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def proxy(site, port):
    return lambda: nginx(f"location / {{ proxy_pass {site.url}; }}", port)


@pytest.fixture
def away(port, tmp_path):
    """A proxy with no route to the server, as during a deployment. Gives its count of 404s."""
    log = tmp_path / "access.log"
    log.touch()
    return lambda: nginx(f"access_log {log}; return 404;", port), lambda: log.stat().st_size


def watch_on_a_thread(dialer, count):
    seen, stream = queue.Queue(), dialer.watch(conversation_id=None)

    def follow():
        try:
            for _ in range(count):
                seen.put(next(stream))
        except CallError as error:
            seen.put(error)
        stream.close()

    threading.Thread(target=follow, daemon=True).start()
    return lambda: seen.get(timeout=25)


def test_a_watch_arrives_through_nginx_message_by_message(site, proxy, at, call):
    site.worker.request_approval(at, call)
    with proxy() as url, ApprovalDialer(url, bearer=site.bearer) as dialer:
        following = watch_on_a_thread(dialer, 2)
        assert dialer.reply(following(), Decision.approve()).persisted
        assert not following().is_open


def test_a_watch_outlasts_a_proxys_passing_404_and_misses_nothing(site, proxy, away, port, call):
    lost, refusals = away
    site.worker.request_approval(place("before"), call)
    with ApprovalDialer(f"http://127.0.0.1:{port}", bearer=site.bearer) as dialer:
        with proxy():
            following = watch_on_a_thread(dialer, 2)
            assert following().occurrence.call_id == "before"
        with lost():
            site.worker.request_approval(place("meanwhile"), call)
            until(refusals)
        with proxy():
            assert following().occurrence.call_id == "meanwhile"


def test_a_remote_workers_wait_outlasts_a_passing_404_and_wakes(
    site, proxy, away, port, verifier, clock, at, call
):
    lost, refusals = away
    options = {"bearer": site.worker_bearer, "verifier": verifier, "clock": clock}
    with (
        RemoteWorker(f"http://127.0.0.1:{port}", **options) as worker,
        ThreadPoolExecutor() as pool,
    ):
        with proxy():
            worker.request_approval(at, call)
            waiting = pool.submit(worker.wait, [at], timeout=60)
            until(lambda: site.app._streams.waits)
        with lost():
            until(refusals)
            until(lambda: not site.app._streams.waits)
        with proxy():
            until(lambda: site.app._streams.waits)
            decide(site.plane, at)
            assert waiting.result(60)
            assert worker.claim(at, call).call == call


def test_an_edit_passes_up_to_nginxs_own_limit_and_beyond_it_changes_nothing(site, proxy, at, call):
    site.worker.request_approval(at, call, allow_edits=True)
    file = 'print("héllo")\n' * 30_000
    with proxy() as url, ApprovalDialer(url, bearer=site.bearer) as dialer:
        prompt = dialer.get(at)
        with pytest.raises(CallError, match=r"too_large: .* client_max_body_size"):
            dialer.reply(prompt, Decision.approve(args={"content": file * 2}))
        assert dialer.reply(prompt, Decision.approve(args={"content": file})).persisted
        assert json.loads(dialer.get(at).approved_call.args_json) == {"content": file}
