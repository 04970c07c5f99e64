"""What is particular to SQLite."""

import contextlib
import sqlite3

import pytest

from answerseal.service import open_store
from answerseal.service._store import database, sqlite
from answerseal.service._store.sqlite_connections import WAL_BYTES
from tests.service.store.helpers import TENANT, add, numbers, unavailable, with_numbers


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.db"


@pytest.fixture
def store(path):
    with open_store(f"sqlite:///{path}") as opened:
        yield with_numbers(opened)


@pytest.fixture
def outsider(store, path):
    with contextlib.closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
        yield connection


def test_an_old_sqlite_is_refused_before_a_file_is_made(path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with unavailable("is needed"):
        open_store(f"sqlite:///{path}")
    assert not path.exists()


def test_another_programs_write_lock_delays_only_writes_and_only_until_their_deadline(
    store, path, outsider, monkeypatch
):
    outsider.execute("BEGIN IMMEDIATE")
    with monkeypatch.context() as patch:
        patch.setattr(database, "WRITE_SECONDS", 0.1)
        patch.setattr(database, "READY_SECONDS", 0.1)
        with unavailable("locked"):
            add(store, 1)
        with unavailable("locked"):
            store.database.check_ready()
    with open_store(f"sqlite:///{path}") as second:
        assert numbers(second) == []
    outsider.execute("ROLLBACK")
    store.database.check_ready()


def test_the_log_stays_short_and_no_checkpoint_can_meet_a_write(store, path, outsider, monkeypatch):
    checkpoints, checkpoint = [], sqlite.Sqlite._checkpoint

    def watched(self):
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            outsider.execute("BEGIN IMMEDIATE")
        checkpoints.append(checkpoint(self))

    monkeypatch.setattr(sqlite.Sqlite, "_checkpoint", watched)
    size = path.stat().st_size
    for n in range(14):
        add(store, bytes([n]) * 500_000)  # Its index holds it too.
        assert path.with_name("a.db-wal").stat().st_size < WAL_BYTES + 2_000_000
        assert checkpoints or path.stat().st_size == size
    assert 2 <= len(checkpoints) <= 4
    assert store.database.read(lambda sql: sql.execute("PRAGMA wal_autocheckpoint").fetchone()) == (
        0,
    )
    assert len(numbers(store)) == 14


def test_a_write_to_a_deleted_store_is_not_acknowledged(store, path):
    for file in path.parent.iterdir():
        file.unlink()
    with unavailable():
        add(store, 1)
    with unavailable():
        store.database.check_ready()
    assert not path.exists()


def test_a_store_that_cannot_be_written_to_is_not_ready(store):
    store.database.write(TENANT, lambda sql: None)
    store.database.read(lambda sql: sql.execute("PRAGMA query_only = ON").fetchall())
    with unavailable("readonly"):
        store.database.check_ready()
