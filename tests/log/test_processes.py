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

import pytest

from answerseal.service import ControlPlane
from answerseal.signing import Signer
from tests.cli.shell import json_lines, run
from tests.log.logs import at_number
from tests.log.replica import TENANTS
from tests.log.stores import latest, verifier_of
from tests.support import ROOT
from tests.support.stores import sql

KILLS = int(os.environ.get("ANSWERSEAL_TEST_KILLS", 9))


def race_and_kill(store_url, folder):
    """Three replicas run at once, and each in turn is killed and replaced."""
    command = [sys.executable, "-m", "tests.log.replica", store_url, folder]
    chance, children = random.Random(0), []
    try:
        for kill in range(KILLS):
            while len(children) < min(kill + 3, KILLS):
                children.append(subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT))
            assert children[kill].stdout.readline() == b"working\n"
            time.sleep(chance.uniform(0.005, 0.15))
            children[kill].kill()
            assert children[kill].wait() == -signal.SIGKILL
    finally:
        for child in children:
            with child:
                child.kill()


@pytest.mark.slow
def test_racing_replicas_that_are_killed_leave_no_gap_and_no_fork(
    store, store_url, keyring, tmp_path
):
    keyring.save(tmp_path / "keyring.json")
    (tmp_path / "keys.json").write_text(keyring.public_keys().to_json())
    race_and_kill(store_url, tmp_path)
    server = ControlPlane(store, Signer(keyring))
    server.checkpoint()
    heads = {tenant_id: latest(keyring, server, tenant_id) for tenant_id in TENANTS}
    tenant_of = {head.origin: tenant_id for tenant_id, head in heads.items()}

    events = [json.loads(line) for line in (tmp_path / "journal").read_text().splitlines()]
    records = [rest for kind, *rest in events if kind == "record"]
    checkpoints = [rest[0] for kind, *rest in events if kind == "checkpoint"]
    assert min(len(records), len(checkpoints)) >= KILLS
    for tenant_id, call_id, record in records:
        at, verifier = at_number(call_id, tenant_id), verifier_of(keyring, heads[tenant_id].text)
        assert verifier.verify_inclusion(server.log.prove(at), at, record)
    for text in checkpoints:
        verifier = verifier_of(keyring, text)
        kept = verifier.verify_checkpoint(text)
        last, hashes = server.log.prove_consistency(kept.size, tenant_id=tenant_of[kept.origin])
        assert verifier.verify_consistency(last, kept, hashes) == heads[tenant_of[kept.origin]]

    # Every decision is in the log, whether or not its replica lived to acknowledge it.
    logged = 0
    for tenant_id, head in heads.items():
        export = run("log", "export", "--store", store_url, "--tenant", tenant_id).stdout
        told = "--keys", tmp_path / "keys.json", "--origin", head.origin, "--json"
        result = run("log", "verify", "-", *told, "--purged-before", "9999-01-01", stdin=export)
        assert result.exit_code == 0, result.output
        [proven] = json_lines(result)
        logged += proven["verified"] + proven["purged"]
    statement = "SELECT count(*) FROM answerseal_requests WHERE decided_at IS NOT NULL"
    assert sql(store, statement) == [(logged,)]
    print(f"{KILLS} kills, {logged} decisions, {len(checkpoints)} checkpoints")
