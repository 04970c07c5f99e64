import pytest

from tests.remote.source import Source


@pytest.fixture
def source(keyring):
    with Source(keyring) as source:
        yield source
