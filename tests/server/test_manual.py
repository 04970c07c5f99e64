"""The commands and code of the server's pages run as they are written."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal import ToolCall
from answerseal.dialer import RemoteWorker
from tests.service.helpers import decide
from tests.support import ROOT, need
from tests.support.postgres import free_port
from tests.support.servers import command, nginx, until


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.slow
def test_the_deploy_guide_runs_behind_its_own_nginx_directives(tmp_path):
    need(all(map(shutil.which, ("bash", "curl"))), "bash and curl")
    ports = {port: free_port() for port in ("8420", "9420", "8080")}

    def local(text):
        return re.sub("|".join(ports), lambda port: str(ports[port[0]]), text)

    guide = local("".join(blocks("operations.md", "bash")))
    script = f'set -euo pipefail\nanswerseal() {{ {shlex.join(command())} "$@"; }}\n{guide}'
    with (
        nginx(local(*blocks("operations.md", "nginx")), ports["8080"]),
        open(tmp_path / "printed", "w") as printed,
    ):
        shell = subprocess.Popen(
            ["bash", "-c", script], cwd=tmp_path, stdout=printed, start_new_session=True
        )
        try:
            assert shell.wait(240) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)  # The guide leaves its server running.
    shown = re.findall(r"^# (.*)", guide, re.MULTILINE)
    lines = (tmp_path / "printed").read_text().replace('{"status": "ok"}', "").splitlines()
    assert [line for line in lines if line in shown] == shown != []
    assert (tmp_path / "first.db").stat().st_size


@pytest.mark.slow
def test_the_nginx_directives_let_the_largest_call_through(site, verifier, clock, at):
    [directives] = blocks("operations.md", "nginx")
    call = ToolCall("write", {"text": "x" * 8_000_000})
    options = {"bearer": site.worker_bearer, "verifier": verifier, "clock": clock, "timeout": 60}
    with (
        nginx(directives.replace("http://127.0.0.1:8420", site.url), free_port()) as url,
        RemoteWorker(url, **options) as worker,
    ):
        assert worker.request_approval(at, call).call == call


def test_the_worker_example_runs_the_approved_call(site, keyring, clock, at, tmp_path, monkeypatch):
    clock.now, refunds = int(time.time()), []
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jwks.json").write_text(keyring.public_keys().to_json())
    [code] = [block for block in blocks("server.md", "python") if "RemoteWorker" in block]
    names = {"secret": site.worker_bearer, "refund": lambda amount: refunds.append(amount)}
    with ThreadPoolExecutor() as pool:
        code = code.replace("http://127.0.0.1:8420", site.url).replace("=600", "=30")
        example = pool.submit(exec, code, names)
        until(lambda: example.done() or site.plane.approvals.get(at))
        decide(site.plane, at)
        example.result(60)
    assert refunds == [100]
