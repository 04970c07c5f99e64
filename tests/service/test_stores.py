"""Opening, migrating and failing."""

import os
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from answerseal import Decision, InvalidInputError, KeySet, ToolCall, Verifier
from answerseal.service import (
    ControlPlane,
    StoreError,
    Worker,
    _ending,
    export_records,
    open_store,
)
from answerseal.service._store import requests, schema, settling
from answerseal.service._store.keys import tenant as tenant_key
from tests.service.helpers import decide, place, refused
from tests.support.postgres import Postgres, free_port
from tests.support.stores import sql

RELEASED = Path(__file__).parent / "released"


def versions(store):
    return sorted(version for (version,) in sql(store, "SELECT version FROM answerseal_schema"))


def pragma(store, text):
    return store.database.read(lambda sql: sql.execute(f"PRAGMA {text}").fetchone())


def test_processes_that_start_together_migrate_once(store_url):
    program = (
        "import sys, answerseal.service as s; print(flush=True); input();"
        "s.open_store(sys.argv[1]).close()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    children = [
        subprocess.Popen([sys.executable, "-c", program, store_url], **pipes) for _ in range(6)
    ]
    for child in children:
        child.stdout.readline()
    for child in children:
        child.stdin.write(b"\n")
        child.stdin.flush()
    for child in children:
        child.communicate(timeout=60)
    assert [child.returncode for child in children] == [0] * 6
    with open_store(store_url) as store:
        assert versions(store) == list(range(1, len(schema.MIGRATIONS) + 1))


def test_an_older_schema_is_migrated(store_url, verifier, at, call, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:1])
        open_store(store_url).close()
    with open_store(store_url) as store:
        assert versions(store) == list(range(1, len(schema.MIGRATIONS) + 1))
        assert Worker(store, verifier).request_approval(at, call, run_id="r1").is_new


def test_a_failed_migration_leaves_the_store_as_it_was(store, store_url, monkeypatch):
    before = versions(store)
    monkeypatch.setattr(
        schema, "MIGRATIONS", (*schema.MIGRATIONS, "CREATE TABLE half (a TEXT); NONSENSE")
    )
    with refused("store_unavailable"):
        open_store(store_url)
    assert versions(store) == before
    with refused("store_unavailable"):
        sql(store, "SELECT * FROM half")


def test_a_newer_schema_is_refused(store, store_url):
    sql(store, "INSERT INTO answerseal_schema VALUES (999)")
    with refused("schema_too_new", StoreError):
        open_store(store_url)


def test_a_database_of_the_first_release_opens_whole(tmp_path, clock, call):
    with sqlite3.connect(tmp_path / "old.db") as connection:
        connection.executescript((RELEASED / "schema-2.sql").read_text())
    connection.close()
    with open_store(f"sqlite:///{tmp_path / 'old.db'}") as store:
        worker = Worker(
            store, Verifier(KeySet.load(RELEASED / "jwks.json"), clock=clock), clock=clock
        )
        assert [a.labels for a in worker.answered(run_id="r1", turn_id="t3")] == [("production",)]
        assert [request.call for request in worker.pending(run_id="r2")] == [call]
        assert worker.get_approval(place("ran")).result == {"refunded": 100}
        assert worker.claim(place("edited"), ToolCall("refund", {"amount": 50})).edge_kid
        with refused("aborted"):
            worker.claim(place("void", turn_id="t4"), call)
        with refused("purged"):
            worker.claim(place("purged"), call)
        assert worker.next_resume(timeout=0).run_id == "r1"
        assert len(list(export_records(store))) == 5
        from answerseal.server import Edges

        assert [(edge.name, edge.provider) for edge in Edges(store).list()] == [("slack", "slack")]


@pytest.mark.parametrize(
    "url",
    [
        "",
        "answerseal.db",
        "sqlite://x",
        "sqlite:///",
        "mysql://u:hunter2@h/d",
        None,
        "sqlite:///\ud800",
        "postgresql://u:hunter2@a..b/d",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(InvalidInputError, match="url") as caught:
        open_store(url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz", "x@hunter2", "x/hunter2"])
def test_no_postgres_error_holds_the_password(password):
    with pytest.raises((StoreError, InvalidInputError)) as caught:
        open_store(f"postgresql://test:{password}@127.0.0.1:{free_port()}/db")
    assert "hunter2" not in str(caught.value)


def test_sqlite_is_private_durable_and_in_wal_mode(tmp_path):
    with open_store(f"sqlite:///{tmp_path / 'a.db'}") as store:
        assert pragma(store, "journal_mode") == ("wal",)
        assert pragma(store, "synchronous") == (2,)
        assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_postgres_commits_durably_whatever_its_default(postgres):
    with open_store(postgres.new_store_url() + "%20-csynchronous_commit%3Doff") as store:
        assert sql(store, "SELECT current_setting('synchronous_commit')") == [("on",)]


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("not a database\n" * 100)
    for target in (path, tmp_path / "missing" / "a.db"):
        with refused("store_unavailable"):
            open_store(f"sqlite:///{target}")
    assert path.read_text() == "not a database\n" * 100


def test_a_scratch_store_works_across_connections(verifier, at, call):
    with open_store("sqlite:///:memory:") as store:
        Worker(store, verifier).request_approval(at, call)
        assert Worker(store, verifier).get_approval(at).status == "pending"


def test_a_closed_or_forked_store_says_so(store, worker, at, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: -1)
        with pytest.raises(StoreError, match="fork"):
            worker.get_approval(at)
    store.close()
    with refused("store_closed"):
        worker.get_approval(at)


def test_a_full_sqlite_disk_is_our_error_and_loses_nothing(tmp_path, verifier):
    url, big = f"sqlite:///{tmp_path / 'a.db'}", ToolCall("write", {"text": "x" * 50_000})
    with open_store(url) as store:
        worker, stored = Worker(store, verifier), []
        pragma(store, "max_page_count = 100")  # SQLITE_FULL, as from the disk

        def fill():
            for n in range(100):
                stored.append(worker.request_approval(place(str(n)), big, run_id="r1"))

        with pytest.raises(StoreError, match="full"):
            fill()
        pragma(store, "max_page_count = 100000")
        stored.append(worker.request_approval(place("after"), big, run_id="r1"))
    with open_store(url) as store:
        assert Worker(store, verifier).pending(run_id="r1") == stored
        assert len(stored) > 2


def test_a_full_postgres_disk_is_our_error_and_loses_nothing(
    postgres, verifier, signer, clock, at, call
):
    with open_store(postgres.new_store_url()) as store:
        worker, server = Worker(store, verifier, clock=clock), ControlPlane(store, signer)
        worker.request_approval(at, call, run_id="r1")
        worker.park(run_id="r1")
        sql(
            store,
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql "
            "AS 'BEGIN RAISE disk_full; END'",
        )
        sql(store, "CREATE TRIGGER t BEFORE UPDATE ON answerseal_runs EXECUTE FUNCTION no_room()")
        with pytest.raises(StoreError, match="disk_full"):
            decide(server, at)
        sql(store, "DROP TRIGGER t ON answerseal_runs")
        assert decide(server, at).resumed


def test_failed_writes_leave_a_postgres_connection_usable(
    postgres, verifier, signer, clock, call, monkeypatch
):
    monkeypatch.setattr("answerseal.service._store.postgres_pool.SIZE", 1)
    with open_store(postgres.new_store_url()) as store:
        worker, server = Worker(store, verifier, clock=clock), ControlPlane(store, signer)
        sql(store, "ALTER TABLE answerseal_requests ADD CHECK (length(settlement) < 2000)")
        # One of the failures comes just as psycopg prepares the statements that follow it.
        for n, fails in enumerate([True, *[True, False] * 8, False]):
            worker.request_approval(at := place(str(n)), call, run_id=str(n))
            if fails:
                with refused("store_unavailable"):
                    decide(server, at, Decision.deny("x" * 2000))
            else:
                assert decide(server, at).persisted


def test_a_postgres_crash_is_our_error_and_the_store_comes_back_whole(
    postgres, verifier, signer, clock, at, call, monkeypatch
):
    monkeypatch.setattr("answerseal.service._store.postgres_pool.WAIT_SECONDS", 1)
    own = Postgres()
    try:
        with open_store(own.new_store_url()) as store:
            worker = Worker(store, verifier, clock=clock)
            worker.request_approval(at, call)
            decide(ControlPlane(store, signer), at)
            own.crash()
            with refused("store_unavailable", StoreError):
                worker.claim(at, call)
            own.start()
            monkeypatch.setattr("answerseal.service._store.postgres_pool.WAIT_SECONDS", 60)
            assert worker.claim(at, call).call == call
    finally:
        own.close()


def test_one_tenants_blocked_writers_leave_connections_for_the_others(postgres):
    with open_store(postgres.new_store_url()) as store, ThreadPoolExecutor(12) as pool:
        go_on, busy = threading.Event(), tenant_key("busy")
        try:
            for _ in range(12):
                pool.submit(store.database.write, busy, lambda _: go_on.wait())
            time.sleep(0.3)
            assert (
                store.database.write(tenant_key("other"), lambda sql: requests.head(sql, "other"))
                == 0
            )
        finally:
            go_on.set()


@pytest.mark.parametrize("together", [1, 4])
def test_plans_that_postgres_made_on_an_empty_table_read_few_rows_of_a_full_one(
    postgres, verifier, signer, clock, call, monkeypatch, together
):
    monkeypatch.setattr("answerseal.service._store.postgres_pool.SIZE", 1)
    rows_read = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relnamespace = current_schema()::regnamespace"""
    with open_store(
        postgres.new_store_url() + "%20-cplan_cache_mode%3Dforce_generic_plan"
    ) as store:
        worker, server = Worker(store, verifier, clock=clock), ControlPlane(store, signer)
        plane, signed = server._plane, []
        for n in range(300):
            worker.request_approval(at := place(str(n)), call, run_id=str(n))
            worker.park(run_id=str(n))
            signed.append(_ending.sign(plane, plane.read(at, "approval"), Decision.cancel()))
            if n < 20 * together and len(signed) == together:
                store.settling.commit_all(signed)
                signed.clear()

        def record(tables):
            before = tables.execute(rows_read).fetchone()[0]
            settling._settle_each(tables, signed[-together:])
            return tables.execute(rows_read).fetchone()[0] - before

        assert 0 < store.database.write(tenant_key(""), record) < 20 * together


def test_a_connection_dropped_in_mid_transaction_is_tried_again_once_rolled_back(postgres):
    with open_store(postgres.new_store_url()) as store:
        tries = []

        def work(tables):
            tries.append(tables.execute("INSERT INTO answerseal_schema VALUES (-1)").rowcount)
            if len(tries) == 1:
                tables.execute("SELECT pg_terminate_backend(pg_backend_pid())")

        store.database.write(bytes(32), work)
        assert tries == [1, 1]
        assert versions(store).count(-1) == 1
