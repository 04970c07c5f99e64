"""What a covered call costs: its RPCs, and its time among many live grants."""

import contextlib
import itertools
from functools import partial

from answerseal import Decision, Occurrence, Verifier, _limits
from answerseal.dialer import RemoteWorker
from answerseal.grants import GrantOffer
from answerseal.integrations import Gate, Rule
from answerseal.server import App, Workers
from benchmarks import report
from benchmarks.guards import by_the_clock
from benchmarks.stores import Bench, databases
from tests.support.servers import hosted, without_upkeep

RULES = {"Bash": Rule(grant=GrantOffer(seconds=3600, command="command"))}
BATCH, RPCS = 10, 3
_turns = itertools.count()


def run(gate, conversation, line="make 0"):
    at = Occurrence(conversation_id=conversation, turn_id=str(next(_turns)), call_id="call")
    return gate.run(at, ("Bash", {"command": line}), lambda command: "ok", wait=0)


def covered(gate, conversation):
    for _ in range(BATCH):
        assert run(gate, conversation).grants


def give(bench, gate, conversation, count):
    approvals = bench.server.approvals
    for number in range(count):
        [at] = run(gate, conversation, f"make {number}").waiting
        prompt = approvals.get(at)
        approvals.respond(at, Decision.approve(), prompt.token, grant=3600, scopes=prompt.scopes)
    assert len(approvals.list_grants(conversation_id=conversation)) == count


def rpcs(bench):
    app, paths = without_upkeep(App(bench.server)), []

    async def counting(scope, receive, send):
        paths.append(scope["path"])
        await app(scope, receive, send)

    options = {"bearer": Workers(bench.store).add("bench"), "verifier": Verifier(bench.keyring)}
    with hosted(counting) as url, RemoteWorker(url, **options) as worker:
        covered(Gate(worker, approve=RULES), "many")
    return len(paths) / BATCH


def main():
    report.machine("connectrpc")
    rows, counts = [], []
    with databases() as kinds:
        for store, new_url in kinds.items():
            with contextlib.closing(Bench(new_url())) as bench:
                gate = Gate(bench.worker, approve=RULES)
                give(bench, gate, "one", 1)
                give(bench, gate, "many", _limits.LIVE_GRANTS)
                jobs = {name: partial(covered, gate, name) for name in ("one", "many")}
                timings = by_the_clock(jobs, BATCH, rounds=60)
                measured = timings.micros("many"), "256 grants / 1", timings.ratio("many", "one")
                rows.append(report.Row(f"a covered call, {store}", *measured, "at most", 1.2))
                counts.append(rpcs(bench))
                print(f"{store}: {counts[-1]:g} RPCs for a covered call.\n")
    report.ratios(rows)
    figures = (report.marked(f"{count:g}", count <= RPCS) for count in counts)
    return [
        ("RPCs of a covered call, with its result stored", *figures, f"≤{RPCS}"),
        report.by_store("a covered call with 256 live grants, over one", rows),
    ]


if __name__ == "__main__":
    main()
