"""How the stores in this folder were made. They never change; add others beside them.

It ran with the source of commit 66ff988 first on PYTHONPATH. Each `.json` holds what that code
then read back from its store.
"""

import contextlib
import json
import sqlite3
import subprocess
import tempfile
from pathlib import Path

from answerseal import Answer, Decision, Occurrence, Question, Responder, ToolCall, Verifier
from answerseal.server import Edges
from answerseal.service import ControlPlane, Worker, export_records, open_store, purge
from answerseal.signing import EdgeKey, EdgeSigner, Keyring, Signer
from tests.support import Clock
from tests.support.postgres import Postgres, find_binaries

HERE = Path(__file__).parent
TENANTS = "", "ünï\0code"
CALL = ToolCall("refund", {"amount": 100, "note": "naïve \0 100% ?"})
ALICE = Responder("slack", "T01", "U1", "Alice")


def fill(store, keyring, tenant):
    clock, edge = Clock(), EdgeKey.generate()
    worker = Worker(store, Verifier(keyring.public_keys(), clock=clock), clock=clock)
    server, ids = ControlPlane(store, Signer(keyring, clock=clock)), {"tenant_id": tenant}

    def call(name, decision=None, reply=None, **options):
        at = Occurrence(conversation_id="c1", turn_id=name, call_id=name, **ids)
        worker.request_approval(at, CALL, **options)
        if decision:
            token = Signer(keyring, clock=clock).mint_approval_token(at, CALL)
            server.approvals.respond(at, decision, token, **(reply(at) if reply else {}))
        return at

    def vouched(at):
        signer = EdgeSigner(edge, clock=clock)
        assertion = signer.sign_responder_assertion(at, CALL, Decision.approve(), ALICE)
        return {"responder": ALICE, "assertion": assertion, "edge_key": edge.public_key()}

    call("purged", Decision.approve())
    purge(store, older_than=0, clock=clock, **ids)
    worker.claim(at := call("ran", Decision.approve()), CALL)
    worker.store_result(at, {"refunded": 100})
    worker.claim(call("unknown", Decision.approve()), CALL)
    call("vouched", Decision.approve(), vouched, responders=[ALICE])
    call("edited", Decision.approve(args={"amount": 50}), allow_edits=True)
    call("denied", Decision.deny("too much"))
    call("aborted", Decision.abort("stop"))
    call("cancelled", Decision.approve(), run_id="cancelled")
    server.cancel_run(run_id="cancelled", **ids)
    call("timed out", timeout=1)
    clock.now += 1
    server.expire()
    call("overdue", timeout=60)
    call("open", run_id="waiting", responders=[ALICE])
    worker.park(run_id="waiting", **ids)
    turn = {"conversation_id": "c2", "turn_id": "t1", "call_id": "ask", **ids}
    worker.ask([Question("Where?", options=["staging", "production"])], run_id="queued", **turn)
    worker.park(run_id="queued", **ids)
    server.questions.answer({0: Answer.select(1)}, **turn)
    return list(export_records(store, **ids))


def make(name, url, keyring):
    with open_store(url) as store:
        exports = {tenant: fill(store, keyring, tenant) for tenant in TENANTS}
        Edges(store).add("slack", tenants=TENANTS, provider="slack", scope="T01")
    (HERE / f"{name}.json").write_text(json.dumps(exports) + "\n")


if __name__ == "__main__":
    keys = Keyring.generate()
    (HERE / "jwks.json").write_text(keys.public_keys().to_json())
    with tempfile.TemporaryDirectory() as folder:
        make("sqlite", f"sqlite:///{folder}/a.db", keys)
        with contextlib.closing(sqlite3.connect(f"{folder}/a.db")) as connection:
            (HERE / "sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n")
    with contextlib.closing(Postgres()) as postgres:
        make("postgres", postgres.url, keys)
        dump = [find_binaries() / "pg_dump", "--no-owner", "--inserts", postgres.url]
        lines = subprocess.check_output(dump, text=True).splitlines(keepends=True)
        # What only psql understands is left out, so that any client can load the file.
        kept = [line for line in lines if line.strip() and not line.startswith(("--", "\\"))]
        (HERE / "postgres.sql").write_text("".join(kept))
