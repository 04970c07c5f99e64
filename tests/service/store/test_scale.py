"""Work stays in proportion as tables grow. These tests count what is read, and time nothing."""

import contextlib
import inspect
import os
from dataclasses import replace
from functools import partial

import pytest

from answerseal.service import ControlPlane, Worker, open_store
from answerseal.service._store import keys, requests, rows
from answerseal.service._store.sqlite_connections import SqliteConnections
from tests.service.helpers import decide, place
from tests.service.store.helpers import until

ROWS_READ = """SELECT
    (SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE schemaname = '{0}') +
    (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE schemaname = '{0}')"""


class Meter:
    """Counts the rows that PostgreSQL reads, or tens of the instructions that SQLite runs."""

    def __init__(self, url, postgres):
        self.url, self.postgres, self.steps = url, postgres, 0

    @contextlib.contextmanager
    def store(self):
        def connect(connections, real=SqliteConnections.connect):
            connection = real(connections)
            connection.set_progress_handler(self.step, 10)
            return connection

        url = f"{self.url}&application_name=metered" if self.postgres else self.url
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(SqliteConnections, "connect", connect)
            with open_store(url) as store:
                yield store

    def before_and_after_analyze(self):
        yield
        if self.postgres:  # Nothing analyzes an SQLite store.
            with self.store() as store:
                analyze = "ANALYZE answerseal_requests, answerseal_runs"
                store.database.write(bytes(32), lambda sql: sql.defer(analyze, [()]))
            yield

    def step(self):
        self.steps += 1

    def read(self):
        if not self.postgres:
            return self.steps
        # A backend has reported its counts by the time that it is gone.
        alive = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'metered'"
        until(lambda: not self.postgres.execute(alive))
        return self.postgres.execute(ROWS_READ.format(self.url.rpartition("%3D")[2]))[0][0]


@pytest.fixture
def meter(store_url, request):
    postgres = None if store_url.startswith("sqlite") else request.getfixturevalue("postgres")
    meter = Meter(store_url, postgres)
    with meter.store() as store:
        for table in ("requests", "runs", "log", "stopped_turns") if postgres else ():
            statement = f"ALTER TABLE answerseal_{table} SET (autovacuum_enabled = off)"
            store.database.write(
                bytes(32), lambda sql, statement=statement: sql.defer(statement, [()])
            )
    return meter


def copy(store, request, count, per_turn):
    """Store copies of a request, much more quickly than a worker could."""

    def fill(sql, numbers):
        for n in numbers:
            each = replace(request, occurrence=place(str(n), turn_id=str(n // per_turn)))
            requests.insert(sql, [requests.NewRequest(each, rows.encode(each, 1), None)], None)

    for start in range(1, count, 500):
        store.database.write(
            keys.tenant(""), partial(fill, numbers=range(start, min(start + 500, count)))
        )


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(("count", "per_turn"), [(400, 1), (400, 400), slow(10_000, 2)])
def test_cancelling_a_run_before_analyze_is_linear(
    meter, verifier, signer, clock, call, count, per_turn
):
    with meter.store() as store:
        worker = Worker(store, verifier, clock=clock)
        first = worker.request_approval(place("0", turn_id="0"), call, run_id="r1")
        worker.park(run_id="r1")
        copy(store, first, count, per_turn)
    before = meter.read()
    with meter.store() as store:
        assert ControlPlane(store, signer).cancel_run(run_id="r1") == count
    assert count < meter.read() - before < count * (20 if meter.postgres else 100)


@pytest.mark.parametrize("count", [1000, slow(10_000)])
def test_looking_up_and_listing_read_few_rows(meter, verifier, signer, clock, call, count):
    quiet = place("quiet", conversation_id="quiet")
    with meter.store() as store:
        worker, server = Worker(store, verifier, clock=clock), ControlPlane(store, signer)
        worker.request_approval(quiet, call)
        decide(server, quiet)
        copy(store, worker.request_approval(place("0", turn_id="0"), call), count, 2)
        token = signer.mint_compact_token(at := place("8", turn_id="4"), call)
    for _ in meter.before_and_after_analyze():
        for look in (
            lambda side: side.get(at),
            lambda side: side.find(token),
            lambda side: side.list_pending(conversation_id=None, limit=2),
            lambda side: side.list_pending(conversation_id="c1", limit=2),
            lambda side: side.list_settled(conversation_id=None, limit=2),
            lambda side: side.list_settled(conversation_id="quiet", limit=2),
        ):
            before = meter.read()
            with meter.store() as store:
                assert all(look(ControlPlane(store, signer).approvals) for _ in range(12))
            assert 0 < meter.read() - before < 900, inspect.getsource(look)


@pytest.mark.parametrize("count", [2000, slow(100_000)])
def test_one_tenants_queue_does_not_slow_anothers_next_resume(
    meter, verifier, signer, clock, call, count
):
    insert = """INSERT INTO answerseal_runs (run_key, tenant_key, names, state, generation, due_at,
        cancelled) VALUES (?, ?, '["a","r","n"]', 'queued', 1, 1, 0)"""
    with meter.store() as store:
        for _ in range(count // 2000):
            queued = [(os.urandom(32), keys.tenant("a")) for _ in range(2000)]
            store.database.write(
                bytes(32), lambda sql, queued=queued: sql.execute_many(insert, queued)
            )
        worker = Worker(store, verifier, clock=clock)
        for n in range(12):
            worker.request_approval(at := place(str(n), tenant_id="b"), call, run_id=str(n))
            worker.park(run_id=str(n), tenant_id="b")
            decide(ControlPlane(store, signer), at)
    for _ in meter.before_and_after_analyze():
        before = meter.read()
        with meter.store() as store:
            worker = Worker(store, verifier, clock=clock)
            for _ in range(6):
                assert worker.next_resume(tenant_id="b", timeout=0).tenant_id == "b"
                assert worker.next_resume(tenant_id="c", timeout=0) is None
        assert 0 < meter.read() - before < 1000
