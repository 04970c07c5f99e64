"""Two replicas on PostgreSQL, three gates and three edges, with the servers killed again and again.

Each party is a process with default settings. Calls are released in bursts, and each kill falls
within a burst. A gate calls `run` once for each call, so no retry of its own hides a failure.
"""

from answerseal import Occurrence, Responder, ToolCall

GATES = EDGES = 3


def occurrence(number):
    return Occurrence(conversation_id=f"c{number}", turn_id="t", call_id="call")


def call(number):
    """Every third call is under the policy."""
    return ToolCall("refund" if number % 3 else "transfer", {"number": number})


def is_approved(number):
    return number % 4 != 3


def person(edge):
    return Responder("chat", f"edge{edge}", f"person{edge}")
