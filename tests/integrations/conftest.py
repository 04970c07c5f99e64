import os

import pytest

from tests.integrations.harness import FRAMEWORKS, Person, app_class, open_worker

# Pydantic AI's banner comes with a check for newer releases, over the network.
os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")


@pytest.fixture
def person(tmp_path, keyring, clock):
    person = Person(tmp_path, keyring, clock=clock)
    yield person
    person.store.close()


@pytest.fixture
def worker(tmp_path, person, clock):
    store, worker = open_worker(tmp_path, clock=clock)
    yield worker
    store.close()


@pytest.fixture(params=FRAMEWORKS)
def framework(request):
    return request.param


@pytest.fixture(params=["sync", "async"])
def mode(request):
    return request.param


@pytest.fixture
def make(tmp_path, framework, mode, worker):
    """Build an agent from its model's steps. `worker=None` leaves the adapter out."""

    def make(*script, worker=worker, approve=("refund",), **options):
        return app_class(framework)(tmp_path, script, mode, worker, approve=approve, **options)

    return make
