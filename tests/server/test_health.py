"""Liveness, readiness and shutdown, while the database is in trouble."""

import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal import Verifier
from answerseal.dialer import ApprovalDialer, CallError, RemoteWorker
from answerseal.server import Edges, Workers
from answerseal.service import open_store
from tests.service.helpers import at_once
from tests.support import need
from tests.support.postgres import Postgres, find_binaries
from tests.support.servers import get, serving, until

CHECKS = "livez", "readyz", "healthz"


def statuses(url):
    return [get(f"{url}/{name}")[0] for name in CHECKS]


@pytest.fixture
def database():
    need(find_binaries(), "PostgreSQL")
    with contextlib.closing(Postgres()) as server:
        yield server


def test_a_server_without_its_store_is_alive_and_not_ready(site):
    assert statuses(site.url) == [200, 200, 200]
    site.store.close()
    assert statuses(site.url) == [200, 503, 503]


def test_callers_at_once_share_a_probe(site, monkeypatch):
    probes, probe = [], site.store.database.check_ready
    monkeypatch.setattr(site.store, "check_ready", lambda: probes.append(probe()))
    assert set(at_once(*[lambda: get(f"{site.url}/readyz")[0]] * 60)) == {200}
    assert 1 <= len(probes) < 30


@pytest.mark.slow
def test_a_paused_database_fails_readiness_and_does_not_hold_up_a_stop(
    database, keyring, tmp_path, at, call
):
    keyring.save(tmp_path / "keys.json")
    with open_store(database.url) as store:
        edge, bearer = Edges(store).add("bot"), Workers(store).add("agent")
    verifier = Verifier(keyring.public_keys())
    with (
        serving(tmp_path, "--store", database.url, "--keyring", "keys.json") as server,
        RemoteWorker(server.url, bearer=bearer, verifier=verifier, retries=0) as worker,
        ApprovalDialer(server.url, bearer=edge, retries=0, timeout=60) as dialer,
        ThreadPoolExecutor() as pool,
    ):
        with database.paused():
            assert statuses(server.url) == [200, 503, 503]
        until(lambda: statuses(server.url) == [200, 200, 200])
        worker.request_approval(at, call)
        stream = dialer.watch(conversation_id=None)
        assert next(stream).is_open
        waiting = pool.submit(worker.wait, [at], timeout=5)
        with database.paused():
            listing = pool.submit(dialer.list_pending, conversation_id=None)
            assert get(f"{server.url}/healthz")[0] == 503
            server.send_signal(signal.SIGTERM)
            assert server.wait(40) == 0
        assert isinstance(listing.exception(60), CallError)
        assert waiting.result(60) is False  # A wait outlasts an outage, up to its own timeout.
        stream.close()
    assert "Traceback" not in (tmp_path / "serve.log").read_text()


@pytest.mark.slow
def test_a_read_only_database_fails_readiness_until_it_takes_writes_again(database, tmp_path):
    with serving(tmp_path, "--store", database.url) as server:
        assert statuses(server.url) == [200, 200, 200]
        database.restart_as_standby()
        assert statuses(server.url) == [200, 503, 503]
        until(lambda: "read-only" in (get(f"{server.url}/readyz") and log(tmp_path)))
        database.restart_as_primary()
        until(lambda: statuses(server.url) == [200, 200, 200])
        database.restart_as_standby()
        server.send_signal(signal.SIGTERM)
        assert server.wait(40) == 0


def log(folder):
    return (folder / "serve.log").read_text()
