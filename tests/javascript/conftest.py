import pytest

from tests.javascript.runtimes import in_chromium, in_node, in_workerd, operations_of
from tests.support.npm import install_ours


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A user's project outside the checkout, with the packed package installed."""
    folder = tmp_path_factory.mktemp("project")
    install_ours(folder)
    return folder


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(in_node, id="node", marks=pytest.mark.slow),
        pytest.param(in_chromium, id="chromium", marks=pytest.mark.slow),
        pytest.param(in_workerd, id="workerd", marks=pytest.mark.slow),
    ],
)
def runtime(request, project):
    with request.param(project) as exchange:
        yield operations_of(exchange)
