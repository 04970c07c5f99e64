"""Logs in a real store."""

from answerseal import Decision, ToolCall
from answerseal.log import LogVerifier
from tests.log.logs import at_number

CALL = ToolCall("refund", {"amount": 100})


def decide(worker, server, numbers, tenant_id="", decision=None):
    """Requests and decides a call for each number, and gives the records."""
    records = []
    for number in numbers:
        at = at_number(number, tenant_id)
        worker.request_approval(at, CALL)
        token = server.approvals.get(at).token
        records.append(server.approvals.respond(at, decision or Decision.approve(), token).record)
    return records


def verifier_of(keyring, checkpoint):
    return LogVerifier(keyring, origin=checkpoint.split("\n")[0])


def latest(keyring, server, tenant_id=""):
    text = server.log.latest(tenant_id=tenant_id)
    return verifier_of(keyring, text).verify_checkpoint(text)
