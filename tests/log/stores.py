"""Logs in a real store."""

from answerseal import Decision, ToolCall
from answerseal.log import LogVerifier
from answerseal.service._store import keys
from tests.log.logs import at_number
from tests.support.stores import sql

CALL = ToolCall("refund", {"amount": 100})


def decide(worker, server, numbers, tenant_id="", decision=None):
    """Requests and decides a call for each number, and gives the records."""
    records = []
    for number in numbers:
        at = at_number(number, tenant_id)
        worker.request_approval(at, CALL, allow_edits=True)
        token = server.approvals.get(at).token
        records.append(server.approvals.respond(at, decision or Decision.approve(), token).record)
    return records


def verifier_of(keyring, checkpoint):
    return LogVerifier(keyring, origin=checkpoint.split("\n")[0])


def latest(keyring, server, tenant_id=""):
    text = server.log.latest(tenant_id=tenant_id)
    return verifier_of(keyring, text).verify_checkpoint(text)


def roll_back(store, size, checkpoint=None):
    """Leave the default tenant's log as a backup taken at `size` would have it."""
    tenant = keys.tenant("")
    for table, column in ("log", "position"), ("tree", "position"), ("requests", "log_index"):
        where = f"tenant_key = ? AND {column} >= ?"
        sql(store, f"DELETE FROM answerseal_{table} WHERE {where}", tenant, size)
    statement = "UPDATE answerseal_checkpoints SET size = ?, checkpoint = ? WHERE tenant_key = ?"
    sql(store, statement, size, checkpoint, tenant)
