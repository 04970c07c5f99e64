import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from answerseal import Verifier
from answerseal.policy import Approver, Policy
from answerseal.server import Edges, Workers
from answerseal.service import ControlPlane, Worker, open_store
from answerseal.signing import EdgeKey, Keyring, Signer
from tests.support import ROOT
from tests.support.postgres import Postgres, free_port
from tests.support.servers import run, serving
from tools import chaos


def set_up(folder, store, keyring):
    keyring.save(folder / "keyring.json")
    (folder / "jwks.json").write_text(keyring.public_keys().to_json())
    (folder / "go").mkdir()
    approvers = []
    for n in range(chaos.EDGES):
        (key := EdgeKey.generate()).save(folder / f"edge{n}.json")
        who = chaos.person(n)
        identity = {"public_key": key.public_key(), "provider": who.provider, "scope": who.scope}
        (folder / f"edge{n}.secret").write_text(Edges(store).add(f"edge{n}", **identity))
        approvers.append(Approver(who.external_id, vouched=[(key.public_key(), who)]))
    (folder / "two.json").write_text(Policy(approvers, 2).to_json())
    for n in range(chaos.GATES):
        (folder / f"gate{n}.secret").write_text(Workers(store).add(f"gate{n}"))


def storm(folder, url, options):
    """Gives the gates' exit codes, and the length of each outage."""

    def start(replica):
        flags = "--port", ports[replica], "--store", url, "--keyring", "keyring.json"
        servers[replica] = stack.enter_context(serving(folder, *flags))

    def party(role, own, replica):
        words = role, own, servers[replica % 2].url, options.calls
        process = subprocess.Popen(
            [sys.executable, "-m", "tools.chaos.parties", *map(str, words)],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            stdout=subprocess.PIPE,
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        assert process.stdout.readline() == b"ready\n"
        return process

    dice, ports, servers, outages = random.Random(options.seed), [free_port(), free_port()], {}, []
    with contextlib.ExitStack() as stack:
        start(0)
        start(1)
        for n in range(chaos.EDGES):
            party("edge", n, n + 1)
        gates = [party("gate", n, n) for n in range(chaos.GATES)]
        for kill in range(options.kills):
            for number in range(kill, options.calls, options.kills):
                (folder / "go" / str(number)).touch()
            time.sleep(dice.uniform(0.1, 0.9))
            victims = dice.choice([[0], [1], [0, 1], [0, 1]])
            for replica in victims:
                servers[replica].kill()
            outages.append(dice.uniform(2, options.longest))
            time.sleep(outages[-1])
            for replica in victims:
                start(replica)
            time.sleep(6)  # A watch can take five seconds to reconnect.
        return [gate.wait(180) for gate in gates], outages


def tally(folder, url, store, keyring, calls):
    """What was found, and what should have been."""
    worker = Worker(store, Verifier(keyring))
    approved = [n for n in range(calls) if chaos.is_approved(n)]
    runs = Counter(map(int, (folder / "runs.txt").read_text().split()))
    states = [worker.get_approval(chaos.occurrence(n)) for n in approved]
    kept = [
        state is not None and state.result == {"result": {"done": n}}
        for n, state in zip(approved, states, strict=True)
    ]
    (plane := ControlPlane(store, Signer(keyring))).checkpoint()
    export = run(folder, "log", "export", "--store", url).stdout
    flags = "--origin", plane.log.latest().partition("\n")[0], "--keys", "jwks.json", "--json"
    policy = "--policy", "two.json", "--tool", "transfer"
    audit = json.loads(run(folder, "log", "verify", "-", *flags, *policy, typed=export).stdout)
    return {
        "approved calls that ran exactly once": (
            sum(runs[n] == 1 for n in approved),
            len(approved),
        ),
        "runs in all": (runs.total(), len(approved)),
        "results stored": (kept.count(True), len(approved)),
        "records that `log verify` passed": (audit.get("verified"), calls),
        "quorums that it passed": (audit.get("quorums"), sum(n % 3 == 0 for n in approved)),
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.chaos", description=chaos.__doc__)
    parser.add_argument("--calls", type=int, default=300)
    parser.add_argument("--kills", type=int, default=12)
    parser.add_argument("--longest", type=float, default=30, help="the longest outage, in seconds")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with (
        contextlib.closing(Postgres()) as postgres,
        tempfile.TemporaryDirectory() as name,
        open_store(postgres.url) as store,
    ):
        set_up(folder := Path(name), store, keyring := Keyring.generate())
        exits, outages = storm(folder, postgres.url, options)
        counts = tally(folder, postgres.url, store, keyring, options.calls)
    print(f"{len(outages)} outages of {min(outages):.0f} to {max(outages):.0f} s")
    counts["gates that met no error"] = exits.count(0), chaos.GATES
    for what, (found, due) in counts.items():
        print(f"{what}: {found} of {due}")
    sys.exit(any(found != due for found, due in counts.values()))


if __name__ == "__main__":
    main()
