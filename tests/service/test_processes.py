"""Real processes on one store, racing and being killed.

ANSWERSEAL_TEST_KILLS=200 gives the long run.
"""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict

import pytest

from answerseal.server import Workers
from answerseal.service import export_records
from tests.service import actor
from tests.support.postgres import free_port
from tests.support.servers import until
from tests.support.stores import sql

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("ANSWERSEAL_TEST_KILLS", 12))


@pytest.fixture
def me(store_url, keyring, tmp_path):
    keyring.save(tmp_path / "keyring.json")
    (tmp_path / "start").write_text(str(time.time()))
    opened = actor.Actor(store_url, tmp_path)
    yield opened
    opened.store.close()


@pytest.fixture(params=["local", "remote"])
def server_url(request, me, tmp_path):
    """Where the actors' workers find the server. Empty for workers that use the store directly."""
    if request.param == "local":
        return ""
    (tmp_path / "bearer").write_text(Workers(me.store).add("actors"))
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture
def spawn(store_url, tmp_path, server_url):
    children = []

    def start(mode):
        args = [sys.executable, actor.__file__, store_url, tmp_path, mode, server_url]
        children.append(
            subprocess.Popen(args, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        )
        return children[-1]

    yield start
    for child in children:
        with child:
            child.kill()


def serve(spawn):
    server = spawn("serve")
    assert server.stdout.readline() == b"ready\n"
    return server


def check_journal(me, tmp_path):
    """Nothing acknowledged is lost or doubled, and every run has ended."""
    events = defaultdict(list)
    for line in (tmp_path / "journal").read_text().splitlines():
        kind, *rest = json.loads(line)
        events[kind].append(tuple(rest))
    stored = {
        (line["occurrence"]["conversation_id"], line["occurrence"]["call_id"]): line
        for line in export_records(me.store)
    }
    assert set(events["asked"]) <= stored.keys()
    for *request, record in events["won"] + events["lost"]:
        assert stored[tuple(request)]["artifact"] == record
    for once in ([event[:2] for event in events["won"]], events["ran"]):
        assert max(Counter(once).values()) == 1
    assert all(line["meta"]["claimed"] for line in stored.values())
    assert sql(me.store, "SELECT DISTINCT state FROM answerseal_runs") == [("ended",)]
    return events, stored


def test_eight_processes_race_on_the_same_requests(me, spawn, tmp_path, server_url):
    if server_url:
        serve(spawn)
    runs = [(f"run{n}",) for n in range(25)]
    for (run_id,) in runs:
        me.start(run_id)
    children = [spawn("race") for _ in range(8)]
    assert [child.stdout.readline() for child in children] == [b"ready\n"] * 8
    for child in children:
        child.stdin.write(b"\n")
    assert [child.wait(120) for child in children] == [0] * 8

    events, _ = check_journal(me, tmp_path)
    assert (len(events["won"]), len(events["lost"]), len(events["ran"])) == (50, 350, 50)
    assert sorted(events["resumed"]) == sorted(events["took"]) == sorted(runs)
    # A server's upkeep may deliver a resume again before its first delivery is noted.
    dispatched = set(events["dispatched"]) if server_url else events["dispatched"]
    assert sorted(event[:1] for event in dispatched) == sorted(runs)


def test_sigkills_at_random_points_lose_double_and_strand_nothing(me, spawn, tmp_path, server_url):
    chance, server = random.Random(0), server_url and serve(spawn)
    children = [spawn("churn") for _ in range(3)]
    for kill in range(KILLS):
        victim = children.pop(0)
        assert victim.stdout.readline() == b"ready\n"
        if server and kill % 2:  # The workers that it was serving retry, and must lose nothing.
            time.sleep(chance.uniform(0.005, 0.3))
            server.kill()
            server.wait()
            server = serve(spawn)
        time.sleep(chance.uniform(0.005, 0.15))
        victim.kill()
        assert victim.wait() == -signal.SIGKILL
        if kill + len(children) + 1 < KILLS:
            children.append(spawn("churn"))

    def drained():
        me.respond(me.pending())
        me.server.recover()
        me.resume()
        return not sql(me.store, "SELECT 1 FROM answerseal_runs WHERE state != 'ended'")

    until(drained, 60)
    events, stored = check_journal(me, tmp_path)
    # A kill between a claim and the work leaves an unknown outcome: at most once, not exactly.
    assert len(stored) - KILLS <= len(events["ran"]) <= len(stored)
    print(f"{KILLS} kills, {len(stored)} requests, {len(stored) - len(events['ran'])} never ran")
