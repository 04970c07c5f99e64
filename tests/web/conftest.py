import pytest

from tests.web.world import World, client_of, enrolled


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as made:
        yield made


@pytest.fixture
def client(world):
    with client_of(world.inbox()) as made:
        yield made


@pytest.fixture
def ann(world, client):
    return enrolled(world, client, "ann")


@pytest.fixture
def bob(world, client):
    return enrolled(world, client, "bob")
