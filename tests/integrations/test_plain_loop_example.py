"""examples/plain_loop.py, beside a real `answerseal serve` and `answerseal inbox`."""

import os
import subprocess
import sys

import pytest

from answerseal import KeySet, Verifier
from answerseal.service import Worker, open_store
from tests.support import ROOT
from tests.support.servers import command, serving, until

LOOP = [sys.executable, ROOT / "examples" / "plain_loop.py", "chat-1"]


@pytest.mark.slow
def test_it_pauses_is_approved_from_the_inbox_runs_once_and_replays(tmp_path):
    def run(arguments, typed="", **variables):
        options = {"cwd": tmp_path, "env": os.environ | variables, "text": True, "timeout": 120}
        return subprocess.run(arguments, input=typed, capture_output=True, check=True, **options)

    with serving(tmp_path) as server, open_store(f"sqlite:///{tmp_path}/answerseal.db") as store:
        worker = Worker(store, Verifier(KeySet.load(tmp_path / "jwks.json")))
        bearer = run(command("edges", "add", "terminal")).stdout.strip()
        edge = {"ANSWERSEAL_SERVER": server.url, "ANSWERSEAL_BEARER": bearer}
        with subprocess.Popen(LOOP, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as loop:
            try:
                until(lambda: worker.pending(conversation_id="chat-1"), 120)
                run(command("inbox", "--once"), "2\ns\n", **edge)
                until(lambda: [r for r in worker.pending(conversation_id="chat-1") if r.call], 120)
                assert loop.poll() is None
                run(command("inbox", "--once"), "a\n", **edge)
                first = loop.communicate(timeout=120)[0]
            finally:
                loop.kill()
    again = run(LOOP).stdout
    assert '"selected": ["Late"]' in first
    assert first.endswith("Refunded 100 on order A-17.\n")
    assert first.count("The bank pays 100.\n") == 1
    assert again == first.replace("The bank pays 100.\n", "")
