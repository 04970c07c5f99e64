"""A gate or an edge, run in the folder that `__main__` has set up."""

import contextlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from answerseal import Decision, KeySet, Verifier
from answerseal.dialer import ApprovalDialer, CallError, RemoteWorker
from answerseal.integrations import Gate, Rule
from answerseal.policy import Policy
from answerseal.signing import EdgeKey, EdgeSigner
from tools import chaos


def gate(own, url, calls):
    def tool(number: int):
        with open("runs.txt", "a") as runs:
            runs.write(f"{number}\n")
        time.sleep(0.05)
        return {"done": number}

    def run(number):
        while not Path(f"go/{number}").exists():
            time.sleep(0.02)
        return guard.run(chaos.occurrence(number), chaos.call(number), tool).status

    bearer, verifier = Path(f"gate{own}.secret").read_text(), Verifier(KeySet.load("jwks.json"))
    worker = RemoteWorker(url, bearer=bearer, verifier=verifier)
    guard = Gate(worker, approve={"refund": True, "transfer": Rule(policy=Policy.load("two.json"))})
    worker.get_run(run_id="none")
    print("ready", flush=True)
    with ThreadPoolExecutor(calls) as pool:
        list(pool.map(run, [n for n in range(calls) if n // 3 % chaos.GATES == own]))


def edge(own, url, _calls):
    """Every edge replies to every call, so they race. A person tries again after an error."""

    def reply(prompt):
        approves = chaos.is_approved(prompt.call.args["number"])
        decision = Decision.approve() if approves else Decision.deny()
        while True:
            with contextlib.suppress(CallError):
                return dialer.reply(prompt, decision, responder=who, edge_signer=signer)
            time.sleep(0.5)

    bearer, verifier = Path(f"edge{own}.secret").read_text(), Verifier(KeySet.load("jwks.json"))
    dialer = ApprovalDialer(url, bearer=bearer, verifier=verifier)
    who, signer, seen = chaos.person(own), EdgeSigner(EdgeKey.load(f"edge{own}.json")), set()
    print("ready", flush=True)
    with ThreadPoolExecutor(8) as pool:
        for prompt in dialer.watch(conversation_id=None):
            if prompt.is_open and prompt.occurrence not in seen:
                seen.add(prompt.occurrence)
                pool.submit(reply, prompt)


if __name__ == "__main__":
    role, own, url, calls = sys.argv[1:]
    {"gate": gate, "edge": edge}[role](int(own), url, int(calls))
