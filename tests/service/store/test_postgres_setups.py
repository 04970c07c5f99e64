"""PostgreSQL as people really run it: behind a pooler, or in an old encoding."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from answerseal import ToolCall
from answerseal.service import ControlPlane, Worker, open_store
from tests.service.helpers import decide, place
from tests.service.store.helpers import (
    PATIENCE,
    TENANT,
    add_all,
    numbers,
    until,
    with_numbers,
)
from tests.support import need
from tests.support.postgres import PgBouncer, find_pgbouncer

pytestmark = pytest.mark.slow

SETTINGS = """SELECT current_setting('synchronous_commit'),
    current_setting('idle_in_transaction_session_timeout')"""


@pytest.fixture
def pooled_url(postgres):
    need(find_pgbouncer(), "PgBouncer")
    database = postgres.new_database()
    postgres.execute(f"ALTER DATABASE {database} SET synchronous_commit = off")
    with contextlib.closing(PgBouncer(postgres, database)) as pooler:
        yield pooler.url


@pytest.fixture
def ascii_url(postgres):
    return postgres.url.removesuffix("postgres") + postgres.new_database("ENCODING 'SQL_ASCII'")


def test_every_transaction_through_a_pooler_is_durable_and_leaves_nothing_behind(pooled_url):
    def work(sql, n):
        add_all(sql, [n])
        return sql.execute(f"{SETTINGS}, pg_backend_pid()").fetchone()

    with open_store(pooled_url) as store, ThreadPoolExecutor(6) as pool:
        with_numbers(store)
        with store.changes.subscribe([TENANT]):
            write = lambda n: store.database.write(bytes([n]) * 32, lambda sql: work(sql, n))  # noqa: E731
            seen = set(pool.map(write, range(120)))
        assert numbers(store) == list(range(120))
    assert len(seen) > 1
    assert {(durable, limit) for durable, limit, _ in seen} == {("on", "15s")}
    left = f"""{SETTINGS}, (SELECT count(*) FROM pg_prepared_statements),
        (SELECT count(*) FROM pg_listening_channels())"""
    with psycopg.connect(pooled_url, autocommit=True, prepare_threshold=None) as neighbour:
        assert {neighbour.execute(left).fetchone() for _ in range(6)} == {("off", "0", 0, 0)}


def cycle(worker, server, at, call):
    worker.request_approval(at, call, run_id=at.call_id)
    assert worker.park(run_id=at.call_id)
    assert decide(server, at).resumed
    assert worker.claim(at, call).call == call
    worker.store_result(at, "naïve")
    assert worker.get_approval(at).result == "naïve"
    worker.complete(run_id=at.call_id)


def test_the_service_works_through_a_pooler(pooled_url, verifier, signer, clock, call):
    with open_store(pooled_url) as store, ThreadPoolExecutor(4) as pool:
        worker, server = Worker(store, verifier, clock=clock), ControlPlane(store, signer)
        places = [place(str(n), conversation_id=str(n)) for n in range(60)]
        assert len(list(pool.map(lambda at: cycle(worker, server, at, call), places))) == 60


def test_a_worker_behind_a_pooler_learns_of_a_decision_made_elsewhere(
    pooled_url, verifier, signer, clock, at, call
):
    with open_store(pooled_url) as store, open_store(pooled_url) as elsewhere:
        worker = Worker(store, verifier, clock=clock)
        worker.request_approval(at, call)
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(worker.wait, [at], timeout=10 * PATIENCE)
            until(lambda: store.changes._subscriptions)
            decide(ControlPlane(elsewhere, signer), at)
            assert waiting.result(PATIENCE)


def test_the_service_works_on_an_sql_ascii_database(
    ascii_url, verifier, signer, clock, monkeypatch
):
    monkeypatch.setenv("PGCLIENTENCODING", "SQL_ASCII")
    with open_store(ascii_url) as store:
        worker, server = Worker(store, verifier, clock=clock), ControlPlane(store, signer)
        cycle(worker, server, place("été"), ToolCall("grüßen", {"name": "世界"}))


@pytest.mark.parametrize(("given", "used"), [("local", "on"), ("remote_apply", "remote_apply")])
def test_a_commit_waits_for_synchronous_standbys(postgres, given, used):
    with open_store(f"{postgres.new_store_url()}%20-csynchronous_commit%3D{given}") as store:
        assert store.database.write(TENANT, lambda sql: sql.execute(SETTINGS).fetchone()[0]) == used


def test_a_role_with_no_special_rights_can_keep_a_store(postgres):
    postgres.execute("CREATE ROLE plain LOGIN")
    name = postgres.new_database("OWNER plain")
    with open_store(f"postgresql://plain@127.0.0.1:{postgres.port}/{name}") as store:
        store.check_ready()
        store.check_original()
