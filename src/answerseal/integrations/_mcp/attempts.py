"""The occurrences of MCP calls.

A call brings no id that lasts: request ids repeat, and a retry has a new one. So its occurrence is
made of the server, the caller, the call's digest, and a number that counts the requests which this
caller has made for this very call. The numbers have no gaps, so any process can find the latest
request in the store, and nothing that a client sends can point at another caller's.

Each request has a turn to itself, because an abort stops a turn for good.
"""

import json
from collections.abc import Sequence
from hashlib import sha256

from answerseal._model import Occurrence, ToolCall
from answerseal._wire.grant_words import MCP_CONVERSATION
from answerseal.integrations._mcp.callers import Caller


def series_of(
    server: str, caller: Caller, call: ToolCall, scope: Sequence[str], tenant_id: str
) -> Occurrence:
    """One caller's requests for one call are at `numbered(series, 0)` and up."""
    call_id = _digest(call.name, call.args_json, *scope)
    conversation = _digest(server, *caller.identity)
    if scope:  # A grant holds for a whole conversation, and must not reach another account.
        conversation = _digest(conversation, *scope)
    return Occurrence(
        conversation_id=MCP_CONVERSATION + conversation,
        turn_id=call_id,
        call_id=call_id,
        tenant_id=tenant_id,
    )


def _digest(*parts: str) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()
