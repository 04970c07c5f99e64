import uuid

import pytest

from tests.mcp.office import opened


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with opened(tmp_path_factory.mktemp("office")) as office:
        yield office


@pytest.fixture(scope="module")
def ledger(office):
    return office.folder / "ledger"


@pytest.fixture(scope="module")
def portal():
    from anyio.from_thread import start_blocking_portal

    with start_blocking_portal() as portal:
        yield portal


@pytest.fixture
def order():
    """Tests share servers and connections, and keep apart by the order that they name."""
    return uuid.uuid4().hex
