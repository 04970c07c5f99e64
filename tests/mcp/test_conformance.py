"""The official conformance suite finds the same through the proxy as without it."""

import contextlib
import json
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal import Decision
from tests.mcp.node import HERE, bare, conforming, on_a_port, program
from tests.support import ROOT, need
from tests.support.npm import install_packages
from tests.support.servers import hosted

pytestmark = [
    pytest.mark.slow,
    # The suite tests logging and sampling, which a later revision deprecates.
    pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning"),
]


def is_recent(node):
    return int(subprocess.check_output([node, "-p", "parseInt(process.versions.node)"])) >= 22


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """Gives a function from a server's URL to the sorted (scenario, check, status) of a run."""
    found = filter(None, map(shutil.which, ["node", ROOT / ".node22/bin/node"]))
    node = next(filter(is_recent, found), None)
    need(node, "Node 22 (on PATH, or in .node22 as .ci/run puts it)")
    install_packages(HERE)

    def run(url):
        folder = tmp_path_factory.mktemp("conformance")
        arguments = "server", "--suite", "all", "--url", url, "--output-dir", folder
        subprocess.run([node, program("conformance"), *arguments], env=bare(folder), timeout=300)
        return sorted(
            (re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*", "", path.parent.name), c["id"], c["status"])
            for path in folder.glob("*/checks.json")
            for c in json.loads(path.read_text())
            if c["status"] != "INFO"  # These are a log of the traffic.
        )

    return run


@pytest.fixture(scope="module")
def url():
    with hosted(conforming.app(), lifespan="on") as address:
        yield f"{address}/mcp"


@pytest.fixture(scope="module")
def direct(suite, url):
    checks = suite(url)
    assert [check for check in checks if check[2] == "FAILURE"] == []
    assert sum(status == "SUCCESS" for _, _, status in checks) >= 40
    return checks


@contextlib.contextmanager
def approving(office):
    """Approve every request meanwhile. Gives the names of the tools that were approved."""
    approved, done = [], threading.Event()

    def approve():
        while not done.wait(0.02):
            for prompt in office.open():
                office.plane.approvals.respond(prompt.occurrence, Decision.approve(), prompt.token)
                approved.append(prompt.call.name)

    with ThreadPoolExecutor() as pool:
        approver = pool.submit(approve)
        try:
            yield approved
        finally:
            done.set()
        approver.result()


def test_every_check_ends_the_same_when_no_tool_is_chosen(office, suite, url, direct):
    with on_a_port(office, url, "--approve", "absent", "--may-be-absent", "absent") as proxy:
        assert suite(proxy) == direct


def test_every_check_ends_the_same_when_every_call_is_approved(office, suite, url, direct):
    flags = "--approve", "*", "--caller", "suite"  # The suite sends no token.
    with on_a_port(office, url, *flags) as proxy, approving(office) as approved:
        checks = suite(proxy)
    assert sorted(approved) == sorted(name for name in conforming.TOOLS if name.startswith("test_"))
    assert checks == direct
