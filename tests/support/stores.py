"""Fixtures for the service. A test that takes `store` runs on SQLite and on PostgreSQL."""

import pytest

from answerseal.service import ControlPlane, Worker, open_store
from tests.support import need
from tests.support.postgres import Postgres, find_binaries


@pytest.fixture(scope="session")
def postgres():
    need(find_binaries(), "PostgreSQL")
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'store.db'}"
    return request.getfixturevalue("postgres").new_store_url()


@pytest.fixture
def store(store_url):
    with open_store(store_url) as opened:
        yield opened


@pytest.fixture
def worker(store, verifier, clock):
    return Worker(store, verifier, clock=clock)


@pytest.fixture
def server(store, signer):
    return ControlPlane(store, signer)


def sql(store, statement, *values):
    """Run a statement behind the service's back, as someone with the database's password could."""

    def run(tables):
        cursor = tables.execute(statement, values)
        return cursor.fetchall() if statement.startswith("SELECT") else None

    return store.database.write(bytes(32), run)
