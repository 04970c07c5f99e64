"""How the stores in this folder were made. They never change; add others beside them.

It ran with the first source that wrote schema 3. Each `.json` holds the logs that this source then
exported, and what a test needs to carry on: the policy, one more vote, and the bearer secrets,
which open nothing but these stores.
"""

import contextlib
import json
import re
import sqlite3
import subprocess
import tempfile
from pathlib import Path

from answerseal import Answer, Decision, Occurrence, Question, Responder, ToolCall, Verifier
from answerseal.policy import Approver, Policy
from answerseal.server import Edges, Workers
from answerseal.service import (
    ControlPlane,
    RequestContext,
    Worker,
    _restoring,
    export_log,
    open_store,
    purge,
)
from answerseal.signing import EdgeKey, EdgeSigner, Keyring, Signer
from tests.support import Clock
from tests.support.authenticator import Authenticator
from tests.support.postgres import Postgres, find_binaries

HERE = Path(__file__).parent
TENANTS = "", "ünï\0code"
CALL = ToolCall("refund", {"amount": 100, "note": "naïve \0 100% ?"})
ALICE = Responder("slack", "T01", "U1", "Alice")
APPROVE = Decision.approve()


def fill(store, keyring):
    clock, edge_key, bob = Clock(), EdgeKey.generate(), Authenticator()
    worker = Worker(store, Verifier(keyring.public_keys(), clock=clock), clock=clock)
    server = ControlPlane(store, Signer(keyring, clock=clock))
    edge, public_key = EdgeSigner(edge_key, clock=clock), edge_key.public_key()
    alice = Approver("alice", vouched=[(public_key, ALICE)])
    policy = Policy([alice, Approver("bob", passkeys=[bob.passkey])], threshold=2)

    def ask(name, tenant_id="", **options):
        at = Occurrence(conversation_id="c1", turn_id=name, call_id=name, tenant_id=tenant_id)
        worker.request_approval(at, CALL, **options)
        return at

    def respond(at, decision=APPROVE, **reply):
        server.approvals.respond(at, decision, server.approvals.get(at).token, **reply)
        return at

    def vote(at, text):
        server.approvals.vote(at, text, server.approvals.get(at).token)

    respond(ask("purged"))
    purge(store, older_than=0, clock=clock)
    respond(ask("voided"))
    _restoring.restore(store, clock.now)
    worker.claim(at := respond(ask("ran")), CALL)
    worker.store_result(at, {"refunded": 100})
    at = ask("vouched", TENANTS[1], responders=[ALICE], allow_edits=True)
    edit = Decision.approve(args={"amount": 50})
    assertion = edge.sign_responder_assertion(at, CALL, edit, ALICE)
    respond(at, edit, responder=ALICE, assertion=assertion, edge_key=public_key)
    at = ask("quorum", policy=policy)
    vote(at, edge.sign_vote(at, CALL, APPROVE, ALICE))
    vote(at, bob.vote(at, CALL, clock=clock))
    turn = {"conversation_id": "c2", "turn_id": "t1", "call_id": "ask"}
    worker.ask([Question("Where?", options=["staging", "production"])], run_id="queued", **turn)
    worker.park(run_id="queued")
    server.questions.answer({0: Answer.select(1)}, **turn)
    server.checkpoint()

    # No checkpoint holds what follows.
    respond(ask("aborted"), Decision.abort("stop"))
    worker.withdraw(ask("withdrawn"))
    context = RequestContext(summary="Parcel lost", link="https://shop.example/1")
    ask("open", allow_edits=True, context=context, edit_schema={"type": "object"})
    at = ask("voting", policy=policy, run_id="waiting")
    worker.park(run_id="waiting")
    vote(at, edge.sign_vote(at, CALL, APPROVE, ALICE))

    workers = Workers(store)
    bearers = {name: workers.add(name, tenants=TENANTS) for name in ("agent", "former")}
    workers.revoke("former")
    bearers["slack"] = Edges(store).add(
        "slack", public_key=public_key, provider="slack", scope="T01"
    )
    return {
        "logs": {tenant: list(export_log(store, tenant_id=tenant)) for tenant in TENANTS},
        "policy": policy.to_dict(),
        "last_vote": bob.vote(at, CALL, clock=clock),
        "bearers": bearers,
    }


def make(name, url, keyring):
    with open_store(url) as store:
        (HERE / f"{name}.json").write_text(json.dumps(fill(store, keyring)) + "\n")


if __name__ == "__main__":
    keys = Keyring.generate()
    (HERE / "jwks.json").write_text(keys.public_keys().to_json())
    with tempfile.TemporaryDirectory() as folder:
        make("sqlite", f"sqlite:///{folder}/a.db", keys)
        with contextlib.closing(sqlite3.connect(f"{folder}/a.db")) as connection:
            (HERE / "sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n", "utf-8")
    with contextlib.closing(Postgres()) as postgres:
        make("postgres", postgres.url, keys)
        dump = [find_binaries() / "pg_dump", "--no-owner", "--inserts", postgres.url]
        lines = subprocess.check_output(dump, encoding="utf-8").splitlines(keepends=True)
        # What only psql understands is left out, so that any client can load the file. Empty lines
        # stay, because each checkpoint holds one.
        text = "".join(line for line in lines if not line.startswith(("--", "\\")))
        (HERE / "postgres.sql").write_text(re.sub(r"\n{3,}", "\n", text).lstrip(), "utf-8")
