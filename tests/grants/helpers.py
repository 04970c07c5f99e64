"""One tool whose calls offer a grant, for tests that play the worker by hand."""

from answerseal import Decision, Occurrence, ToolCall
from answerseal.grants import Scope

HOUR = 3600


def at(name, **ids):
    return Occurrence(**{"conversation_id": "c1", "turn_id": str(name), "call_id": "call"} | ids)


def bash(line):
    return ToolCall("Bash", {"command": line})


def scopes(line, place=None):
    place = place or at(0)
    where = {"conversation_id": place.conversation_id, "tenant_id": place.tenant_id}
    return [
        Scope(tool="Bash", args={}, command="command", words=command.split(), **where)
        for command in line.split(";")
    ]


def offer(worker, place, line="make", **options):
    options = {"scopes": scopes(line, place), "grant_seconds": HOUR} | options
    return worker.request_approval(place, bash(line), **options)


def take(server, place, seconds=HOUR, decision=None, **options):
    prompt, decision = server.approvals.get(place), decision or Decision.approve()
    options = {"grant": seconds, "scopes": prompt.scopes} | options
    return server.approvals.respond(place, decision, prompt.token, **options)


def give(worker, server, place, line="make", seconds=HOUR, **options):
    offer(worker, place, line)
    return take(server, place, seconds, **options)


def use(worker, place, line="make", **options):
    options = {"grant_seconds": HOUR} | options
    return worker.claim_granted(place, bash(line), scopes(line, place), **options)


def live(server, **where):
    return server.approvals.list_grants(**{"conversation_id": None} | where)
