"""A real PostgreSQL that is paused, or fails over to its standby."""

import contextlib
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal.service import ControlPlane, StoreError, Worker, open_store
from answerseal.service._store import database, postgres_pool
from answerseal.service._store import postgres as driver
from tests.cli.shell import run
from tests.service.helpers import decide, refused
from tests.service.store.helpers import (
    PATIENCE,
    TENANT,
    add,
    add_all,
    numbers,
    pass_word,
    unavailable,
    until,
    with_numbers,
)
from tests.support import need
from tests.support.postgres import Postgres, find_binaries

pytestmark = pytest.mark.slow
pauses = pytest.mark.skipif(sys.platform != "linux", reason="the server's processes are in /proc")


@pytest.fixture
def primary():
    need(find_binaries(), "PostgreSQL")
    with contextlib.closing(Postgres()) as server:
        yield server


@pytest.fixture
def lagging(primary):
    """A standby for which no commit waits."""
    with contextlib.closing(Postgres(standby_of=primary)) as server:
        yield server


@pytest.fixture
def standby(primary, lagging):
    primary.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
    primary.execute("SELECT pg_reload_conf()")
    until(lambda: primary.execute("SELECT sync_state FROM pg_stat_replication") == [("sync",)])
    return lagging


@pytest.fixture
def pool():
    with ThreadPoolExecutor(40) as threads:
        yield threads


@contextlib.contextmanager
def short_deadlines():
    with pytest.MonkeyPatch.context() as patch:
        for name in "READ_SECONDS", "WRITE_SECONDS", "READY_SECONDS":
            patch.setattr(database, name, 1)
        yield


def caught_up(primary, standby):
    [(position,)] = primary.execute("SELECT pg_current_wal_lsn()")
    until(lambda: standby.execute(f"SELECT pg_last_wal_replay_lsn() >= '{position}'")[0][0])


def is_ready(store):
    with contextlib.suppress(StoreError):
        store.database.check_ready()
        return True
    return False


@pauses
def test_every_call_to_a_paused_server_ends_and_the_store_comes_back(primary, pool):
    with open_store(primary.url) as store:
        add(with_numbers(store), 0)
        with short_deadlines(), primary.paused():
            calls = [pool.submit(numbers, store) for _ in range(12)]
            calls += [pool.submit(add, store, n) for n in range(1, 6)]
            calls += [
                pool.submit(store.database.write_shared, TENANT, add_all, n) for n in range(6, 12)
            ]
            calls += [pool.submit(store.database.check_ready)]
            calls += [pool.submit(open_store, f"{primary.url}?connect_timeout=2")]
            assert all(isinstance(call.exception(PATIENCE), StoreError) for call in calls)
        add(store, 12)
        assert numbers(store) == [0, 12]


@pauses
def test_closing_ends_the_calls_to_a_paused_server(primary, pool, monkeypatch):
    monkeypatch.setattr(database, "WRITE_SECONDS", 10 * PATIENCE)
    with open_store(primary.url) as store, store.changes.subscribe([TENANT]):
        pass_word(with_numbers(store), store)
        with primary.paused():
            calls = [pool.submit(add, store, n) for n in range(5)]
            until(lambda: store.database._watchdog._deadlines)
            pool.submit(store.close).result(PATIENCE)
            assert {call.exception(PATIENCE).code for call in calls} == {"store_closed"}


@pauses
def test_waiters_are_woken_while_the_server_is_paused(primary, monkeypatch):
    monkeypatch.setattr(driver, "_HEARTBEAT_SECONDS", 1)
    with open_store(primary.url) as store, store.changes.subscribe([TENANT]) as subscription:
        until(lambda: store.changes._hearing)
        with primary.paused():
            for _ in range(3):
                subscription.reset()
                assert subscription.wait(PATIENCE)
        until(lambda: store.changes._hearing)


@pauses
def test_a_wait_on_a_paused_server_ends_and_a_longer_one_is_told_why(
    primary, pool, verifier, clock, at, call, monkeypatch
):
    monkeypatch.setattr(driver, "_HEARTBEAT_SECONDS", 1)
    with open_store(primary.url) as store:
        worker = Worker(store, verifier, clock=clock)
        worker.request_approval(at, call)
        long = pool.submit(worker.wait, [at], timeout=10 * PATIENCE)
        until(lambda: store.changes._hearing)
        with short_deadlines(), primary.paused():
            short = pool.submit(worker.wait, [at], timeout=2)
            assert short.exception(PATIENCE).code == "store_unavailable"
            assert long.exception(PATIENCE).code == "store_unavailable"


def test_an_approval_passes_once_across_a_failover(
    primary, standby, verifier, signer, clock, at, call
):
    url = f"postgresql://test@127.0.0.1:{primary.port},127.0.0.1:{standby.port}/postgres"
    with open_store(url) as store:
        worker = Worker(store, verifier, clock=clock)
        worker.request_approval(at, call)
        decide(ControlPlane(store, signer), at)
        caught_up(primary, standby)
        primary.restart_as_standby()
        standby.promote()
        assert worker.claim(at, call).call == call
        with refused("already_claimed"):
            worker.claim(at, call)


def test_a_url_with_both_hosts_follows_a_failover(primary, standby):
    url = f"postgresql://test@127.0.0.1:{primary.port},127.0.0.1:{standby.port}/postgres"
    with open_store(url) as store, open_store(url) as elsewhere:
        add(with_numbers(store), 1)
        pass_word(elsewhere, store)
        caught_up(primary, standby)
        primary.restart_as_standby()
        assert not is_ready(store)
        standby.promote()
        add(store, 2)
        assert standby.execute("SELECT sum(n) FROM numbers") == [(3,)]
        until(lambda: is_ready(store))
        pass_word(elsewhere, store)


def test_connections_left_on_a_read_only_node_are_replaced(primary, standby):
    """One address leads to the old primary, and later to the new one, as a DNS name does."""
    with open_store(primary.url) as store:
        add(with_numbers(store), 1)
        caught_up(primary, standby)
        primary.restart_as_standby()
        standby.promote()
        with unavailable("read-only"):
            add(store, 2)
        with unavailable("read-only"):
            store.database.check_ready()
        assert numbers(store) == [1]
        # New connections go there; the old ones live on.
        store.database._settings["port"] = standby.port
        until(lambda: is_ready(store))
        add(store, 3)
        assert numbers(store) == [1, 3]


def test_a_store_that_only_reads_leaves_a_read_only_node_too(primary, standby, monkeypatch):
    monkeypatch.setattr(postgres_pool, "_READ_ONLY_SECONDS", 0.5)
    with open_store(primary.url) as store:
        add(with_numbers(store), 1)
        caught_up(primary, standby)
        primary.restart_as_standby()
        standby.promote()
        standby.execute("INSERT INTO numbers VALUES (2)")
        assert numbers(store) == [1]
        store.database._settings["port"] = standby.port
        until(lambda: numbers(store) == [1, 2])


def test_a_claim_that_a_promoted_standby_lacks_is_not_made_again(
    primary, lagging, verifier, signer, clock, at, call
):
    with open_store(primary.url) as store:
        worker = Worker(store, verifier, clock=clock)
        worker.request_approval(at, call)
        decide(ControlPlane(store, signer), at)
        caught_up(primary, lagging)
        lagging.promote()
        worker.claim(at, call)
    with open_store(lagging.url) as store:
        worker = Worker(store, verifier, clock=clock)
        for _ in "before", "after its first checkpoint":
            with refused("needs_restore"):
                worker.claim(at, call)
            lagging.execute("CHECKPOINT")
        assert run("restore", "--in-place", "--store", lagging.url).exit_code == 0
        with refused("voided"):
            worker.claim(at, call)


def test_a_crash_or_a_restart_is_no_restore(primary):
    with open_store(primary.url) as store:
        add(with_numbers(store), 1)
        primary.crash()
        primary.start()
        primary.execute("VACUUM FULL")
        add(store, 2)


def test_the_first_write_goes_to_the_second_host_if_the_first_hangs(primary):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts = f"127.0.0.1:{silent.getsockname()[1]},127.0.0.1:{primary.port}"
        with open_store(f"postgresql://test@{hosts}/postgres") as store:
            add(with_numbers(store), 1)
            assert numbers(store) == [1]
