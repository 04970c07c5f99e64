"""A process that plays every part at once, as a fleet of identical replicas would.

It appends what was acknowledged to a shared file, one write a line, for the test to check.
Usage: actor.py STORE_URL FOLDER race|churn|serve [SERVER_URL]

Given a server, its worker is a RemoteWorker. With `serve`, this process is that server.
"""

import json
import os
import random
import socket
import sys
import time
from pathlib import Path

from answerseal import Decision, Occurrence, ToolCall, Verifier
from answerseal.service import ClaimError, ControlPlane, RunError, Worker, open_store
from answerseal.signing import Keyring, Signer

CALL = ToolCall("refund", {"amount": 100})
SPEED = 10  # the actors' clock runs fast, so that a dead worker's lease ends soon
LEASE = 10


def places(run_id):
    return [Occurrence(conversation_id=run_id, turn_id="t", call_id=name) for name in "ab"]


class Actor:
    def __init__(self, url, folder, server_url=None):
        with open(f"{folder}/start") as file:
            start = float(file.read())

        def clock():
            return start + (time.time() - start) * SPEED

        keyring, self.store = Keyring.load(f"{folder}/keyring.json"), open_store(url)
        self.worker = Worker(self.store, Verifier(keyring, clock=clock), clock=clock, lease=LEASE)
        if server_url:
            from answerseal.dialer import RemoteWorker

            bearer, verifier = Path(folder, "bearer").read_text(), Verifier(keyring, clock=clock)
            self.worker = RemoteWorker(
                server_url, bearer=bearer, verifier=verifier, lease=LEASE, retries=100
            )
        self.server = ControlPlane(
            self.store, Signer(keyring, clock=clock), dispatcher=self.dispatch
        )
        self.journal = os.open(f"{folder}/journal", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def note(self, *event):
        os.write(self.journal, (json.dumps(event) + "\n").encode())

    def dispatch(self, resume):
        self.note("dispatched", resume.run_id, resume.id)

    def start(self, run_id):
        try:
            for at in places(run_id):
                self.worker.request_approval(at, CALL, run_id=run_id)
                self.note("asked", run_id, at.call_id)
            if not self.worker.park(run_id=run_id):
                self.finish(run_id)
        except RunError:
            pass  # our lease ended, and the run is another's now

    def respond(self, prompts):
        for prompt in prompts:
            at, decision = prompt.occurrence, Decision.approve(reason=str(os.getpid()))
            outcome = self.server.approvals.respond(at, decision, prompt.token)
            self.note(
                "won" if outcome.persisted else "lost",
                at.conversation_id,
                at.call_id,
                outcome.record,
            )
            if outcome.resumed:
                self.note("resumed", at.conversation_id)

    def claim(self, run_id):
        for at in places(run_id):
            try:
                self.worker.claim(at, CALL)
            except ClaimError as error:
                if error.code not in ("already_claimed", "pending", "unknown_request"):
                    raise
            else:
                self.note("ran", run_id, at.call_id)
                self.worker.store_result(at, "done")

    def finish(self, run_id):
        self.claim(run_id)
        self.worker.complete(run_id=run_id)

    def resume(self):
        while resume := self.worker.next_resume(timeout=0):
            self.note("took", resume.run_id)
            self.start(resume.run_id)  # a replay of the step, as a framework would make

    def pending(self):
        return self.server.approvals.list_pending(conversation_id=None)


def serve(actor, port):
    import uvicorn

    from answerseal.server import App

    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(App(actor.server), lifespan="off", ws="none", log_config=None)
    config.load()
    print("ready", flush=True)
    uvicorn.Server(config).run([listener])


def main(url, folder, mode, server_url=None):
    if mode == "serve":
        return serve(Actor(url, folder), int(server_url.rpartition(":")[2]))
    actor = Actor(url, folder, server_url)
    prompts = actor.pending()
    print("ready", flush=True)
    if mode == "race":
        input()
        for prompt in prompts:
            actor.respond([prompt])
            actor.claim(prompt.occurrence.conversation_id)
        # Nobody dies here, so no run may be taken twice.
        actor.worker._lease = 3600
        return actor.resume()
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        actor.start(f"{random.getrandbits(64):x}")
        actor.respond(actor.pending())
        actor.server.recover()
        actor.resume()
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
