"""PostgreSQL as people really run it: behind a pooler, or in an old encoding."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from answerseal.service import open_store
from tests.service.store.helpers import (
    PATIENCE,
    TENANT,
    add,
    add_all,
    numbers,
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
        with store._changes.subscribe([TENANT]):
            write = lambda n: store._write(bytes([n]) * 32, lambda sql: work(sql, n))  # noqa: E731
            seen = set(pool.map(write, range(120)))
        assert numbers(store) == list(range(120))
    assert len(seen) > 1
    assert {(durable, limit) for durable, limit, _ in seen} == {("on", "15s")}
    left = f"""{SETTINGS}, (SELECT count(*) FROM pg_prepared_statements),
        (SELECT count(*) FROM pg_listening_channels())"""
    with psycopg.connect(pooled_url, autocommit=True, prepare_threshold=None) as neighbour:
        assert {neighbour.execute(left).fetchone() for _ in range(6)} == {("off", "0", 0, 0)}


def test_waiters_behind_a_pooler_poll(pooled_url):
    with open_store(pooled_url) as store, store._changes.subscribe([TENANT]) as subscription:
        for _ in range(3):
            subscription.reset()
            assert subscription.wait(PATIENCE)


def test_text_in_an_sql_ascii_database_is_read_as_text(ascii_url, monkeypatch):
    monkeypatch.setenv("PGCLIENTENCODING", "SQL_ASCII")
    with open_store(ascii_url) as store:
        add(with_numbers(store), 1)
        assert store._read(lambda sql: sql.execute("SELECT 'a'::text").fetchone()) == ("a",)
