"""`answerseal web` and `answerseal demo --web`, as processes."""

import contextlib
import json
import subprocess
import time

import httpx
import pytest

from answerseal.policy import Approver
from tests.cli.shell import json_lines, run
from tests.support.servers import command, until
from tests.web.world import ORIGIN, Page, Visitor


@contextlib.contextmanager
def running(folder, *arguments):
    """Gives the process and its first line. The process must then stop cleanly when asked to."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command(*arguments, "--json"), cwd=folder, **pipes) as process:
        try:
            ready = json.loads(process.stdout.readline() or "null")
            assert ready, process.stderr.read()
            assert ready["ok"], ready
            yield process, ready
            process.terminate()
            assert process.wait(30) == 0
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()


@pytest.mark.slow
def test_an_administrator_runs_the_inbox_and_invites_lists_and_removes_people(
    world, tmp_path, monkeypatch
):
    world.clock.now = int(time.time())
    monkeypatch.chdir(tmp_path)
    world.edge_key.save("edge.json")
    (tmp_path / "bearer.txt").write_text(world.bearer + "\r\n")
    flags = "--edge-key", "edge.json", "--bearer-file", "bearer.txt", "--server", world.url
    with (
        running(tmp_path, "web", *flags, "--url", ORIGIN, "--port", 0) as (_, ready),
        httpx.Client(base_url=f"http://127.0.0.1:{ready['port']}", trust_env=False) as client,
    ):
        link = run("web", "invite", "ann", "--display-name", "Ann Lee").stdout.strip()
        assert "ann  Ann Lee  (no passkey yet)" in run("web", "people").stdout
        assert run("web", "entry", "ann").exit_code == 2
        ann, at = Visitor(client), world.request()
        ann.enrol(link)
        ann.waits_to_see("/", at)
        assert ann.reply(at, "decide", action="approve").status_code == 200

        passkey = ann.authenticator.passkey
        assert Approver.from_json(run("web", "entry", "ann").stdout).passkeys == (passkey,)
        assert json_lines(run("web", "people", "--json"))[0]["people"][0]["passkeys"] == [
            passkey.id
        ]
        assert run("web", "remove", "ann").exit_code == 0
        assert ann.get("/").status_code == 401


def test_a_command_that_lacks_something_says_what(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for arguments, words in [
        ([], "keygen --edge"),
        (["invite", "ann"], "answerseal-web.db does not exist"),
        (["--state", "other.db", "people"], "options go after `people`"),
        (["--edge-key", "edge.json", "--host", "0.0.0.0"], "--url: is needed"),
    ]:
        result = run("web", *arguments)
        assert result.exit_code == 2
        assert words in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_demo_runs_its_refund_once_two_managers_have_approved(tmp_path):
    with running(tmp_path, "demo", "--web") as (process, ready):
        for name in "ann", "bob":
            with httpx.Client(base_url=ready["url"], trust_env=False) as client:
                assert client.get("/").status_code == 401
                client.get(ready["links"][name])
                until(lambda client=client: len(Page(client.get("/").text).listed) == 5)
                pages = {
                    each: Page(client.get(f"/requests/{each}").text)
                    for each in Page(client.get("/").text).listed
                }
                [(refund, page)] = [pair for pair in pages.items() if "Votes" in pair[1].text]
                response = client.post(
                    f"/requests/{refund}/decide",
                    headers={
                        "origin": ready["url"],
                        "x-answerseal-page": page.attribute("data-token"),
                    },
                    json={"action": "approve", "shown": page.attribute("data-shown")},
                )
                assert response.json()["status"] == {"ann": "counted", "bob": "recorded"}[name]
        report = json.loads(process.stdout.readline())
        assert (report["request"], report["status"]) == ("refund", "done")
    assert not list(tmp_path.iterdir())
