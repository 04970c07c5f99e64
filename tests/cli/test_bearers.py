"""Every command that calls the control plane finds its secret in the same way."""

import pytest

from answerseal.signing import EdgeKey
from tests.support.postgres import free_port
from tests.support.servers import run

COMMANDS = {
    "inbox": ["inbox", "--once"],
    "web": ["web", "--edge-key", "edge.json"],
    "ask": ["ask", "Deploy?", "--option", "yes"],
    "mcp-proxy": ["mcp-proxy", "--approve", "refund"],
}


@pytest.fixture(params=COMMANDS)
def start(request, tmp_path):
    EdgeKey.generate().save(tmp_path / "edge.json")

    def start(*flags):
        server = ["--server", f"http://127.0.0.1:{free_port()}"]
        tail = ["--", "true"] if request.param == "mcp-proxy" else []
        unset = {"ANSWERSEAL_BEARER": "", "ANSWERSEAL_WORKER_BEARER": ""}
        return run(tmp_path, *COMMANDS[request.param], *server, *flags, *tail, **unset)

    start.role = "edges" if request.param in ("inbox", "web") else "workers"
    return start


def test_without_a_secret_the_command_says_how_to_make_one(start):
    done = start()
    assert done.returncode == 2
    assert f"answerseal {start.role} add NAME" in done.stderr


def test_an_empty_bearer_file_is_named(start, tmp_path):
    (tmp_path / "bearer.txt").write_text("\r\n")
    done = start("--bearer-file", "bearer.txt")
    assert done.returncode == 2
    assert "bearer.txt is empty" in done.stderr
