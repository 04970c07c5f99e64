"""Grants among real processes: a revocation in a race, kills, a restore and an old server."""

import contextlib
import os
import subprocess
import sys
import time
from collections import Counter

import pytest

from answerseal._format.log import read_entry
from answerseal.service import Worker, open_store
from tests.cli.shell import run
from tests.grants.helpers import at, give, live, use
from tests.service.helpers import refused
from tests.support import ROOT
from tests.support.releases import source_at
from tests.support.servers import until
from tests.support.stores import sql

OLD_SERVER = """
import sys
from answerseal import Decision, Occurrence, ToolCall, Verifier
from answerseal.service import ControlPlane, StoreError, Worker, open_store
from answerseal.signing import Keyring, Signer

keyring, store = Keyring.load(sys.argv[2]), open_store(sys.argv[1])
worker, server = Worker(store, Verifier(keyring)), ControlPlane(store, Signer(keyring))
at, new = (Occurrence(conversation_id="c1", turn_id=turn, call_id="call") for turn in "ab")
call = ToolCall("Bash", {"command": "make"})
worker.request_approval(at, call, run_id="run")
token = server.approvals.get(at).token
print("ready", flush=True)
input()
for attempt in (
    lambda: server.approvals.respond(at, Decision.abort(), token),
    lambda: server.cancel_run(run_id="run"),
    lambda: worker.claim(at, call),
    lambda: server.approvals.list_pending(conversation_id=None),
):
    try:
        print(attempt())
    except StoreError:
        print("refused")
"""


@pytest.mark.parametrize("kills", [0, pytest.param(3, marks=pytest.mark.slow)])
def test_a_revocation_that_races_with_50_uses(
    store_url, store, worker, server, keyring, clock, tmp_path, kills
):
    clock.now = int(time.time())
    give(worker, server, at(0))
    (tmp_path / "jwks.json").write_text(keyring.public_keys().to_json())
    (journal := tmp_path / "journal").touch()
    with contextlib.ExitStack() as stack:

        def busy():
            command = [sys.executable, "-m", "tests.grants.user", store_url, tmp_path]
            child = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
            stack.enter_context(child)
            stack.callback(child.kill)
            until(lambda: journal.read_text().count(f"ran {child.pid}-") >= 25, 120)
            return child

        children = [busy(), busy()]
        for _ in range(kills):
            children.pop(0).kill()
            children.append(busy())
        assert server.approvals.revoke_all_grants(conversation_id="c1") == 1
        with journal.open("a") as file:
            file.write("revoked -\n")
        assert [child.communicate(timeout=120)[0] for child in children] == ["not_covered\n"] * 2

    events = [tuple(line.split()) for line in journal.read_text().splitlines()]
    ran = Counter(at(name).id for event, name in events if event == "ran")
    late = {
        at(name).id for event, name in events[events.index(("revoked", "-")) :] if event == "began"
    }
    rows = sql(store, "SELECT entry FROM answerseal_log ORDER BY position")
    _, _, *uses, last = (read_entry(entry) for (entry,) in rows)
    logged = Counter(entry.occurrence_id.hex() for entry in uses)
    assert (last.kind, {entry.kind for entry in uses}) == ("grant-revocation", {"grant-use"})
    assert set(logged.values()) == set(ran.values()) == {1}
    assert late.isdisjoint(logged)
    assert ran <= logged
    assert len(logged - ran) <= 25 * kills  # A thread may die between its claim and its run.
    assert sql(store, "SELECT uses FROM answerseal_grants") == [(len(uses),)]


def test_a_restore_ends_every_grant(worker, server, store_url, verifier, clock):
    give(worker, server, at(1))
    assert run("restore", "--in-place", "--store", store_url).exit_code == 0
    with open_store(store_url) as restored, refused("not_covered"):
        use(Worker(restored, verifier, clock=clock), at(2))
    assert live(server) == []


@pytest.mark.slow
def test_a_running_server_of_the_last_release_acknowledges_nothing(store_url, keyring, tmp_path):
    """It would stop a turn or a run, and leave their grants live."""
    keyring.save(tmp_path / "keyring.json")
    command = [sys.executable, "-c", OLD_SERVER, store_url, tmp_path / "keyring.json"]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": source_at("20c4c99", tmp_path)}
    with subprocess.Popen(command, env=environment, **options) as old:
        assert old.stdout.readline() == "ready\n"
        open_store(store_url).close()
        assert old.communicate("\n", timeout=120)[0].split("\n") == ["refused"] * 4 + [""]
