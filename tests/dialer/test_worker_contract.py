"""The service's own tests of a worker, unchanged, with a `RemoteWorker` as the worker."""

# ruff: noqa: F403

import pytest

from answerseal.dialer import RemoteWorker
from answerseal.server import App
from answerseal.service import ControlPlane
from tests.service.test_claims import *
from tests.service.test_requests import *
from tests.service.test_runs import *
from tests.support.servers import hosted, without_upkeep


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def store_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'store.db'}"
    return request.getfixturevalue("postgres").new_store_url()


@pytest.fixture(scope="module")
def host():
    """One socket for the module. Each test puts its own app behind it."""

    class Host:
        async def __call__(self, scope, receive, send):
            await self.app(scope, receive, send)

    with hosted(made := Host(), interface="asgi3") as made.url:
        yield made


@pytest.fixture
def connect(host, store, signer, verifier, clock):
    # The contract names tenants of every odd spelling, so this server checks no bearer.
    host.app, made = without_upkeep(App(ControlPlane(store, signer), allow_anonymous=True)), []

    def connect():
        made.append(RemoteWorker(host.url, bearer=None, verifier=verifier, clock=clock, retries=0))
        return made[-1]

    yield connect
    for worker in made:
        worker.close()


@pytest.fixture
def worker(connect):
    return connect()


@pytest.fixture
def other(connect):
    return connect()
