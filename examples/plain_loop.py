"""A tool loop with no framework: it asks a question, then needs approval for a refund.

In one folder, run `answerseal serve`, then this program, and reply from `answerseal inbox`. It
needs no API key. The five numbered lines are all that the gate adds to the loop.

Give a conversation's id as the argument to play it again: nobody is asked twice, the refund does
not run twice, and the model gets the stored results.
"""

import json
import sys
import uuid

from local_worker import local_worker

from answerseal import Occurrence
from answerseal.integrations import Gate, TurnAbortedError

CALLS = [
    ("ask_question", {"questions": [{"prompt": "Why?", "options": ["Damaged", "Late"]}]}),
    ("refund", {"order": "A-17", "amount": 100}),
]
REFUND = {
    "name": "refund",
    "description": "Refund an order.",
    "parameters": {
        "type": "object",
        "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}},
        "required": ["order", "amount"],
    },
}


def model(messages, tools):
    """Stands in for a model: it makes each call in turn, then repeats what it was told."""
    told = [message["content"] for message in messages if message["role"] == "tool"]
    if len(told) == len(CALLS):
        return {"role": "assistant", "content": "\n".join(told)}
    name, arguments = CALLS[len(told)]
    call = {"id": "call_0", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "id": f"reply_{len(told)}", "tool_calls": [call]}


def refund(order: str, amount: int) -> str:
    print(f"The bank pays {amount}.")
    return f"Refunded {amount} on order {order}."


worker, chat = local_worker(), sys.argv[1] if sys.argv[1:] else uuid.uuid4().hex
functions, tools = {"refund": refund}, [{"type": "function", "function": REFUND}]
messages = [{"role": "user", "content": "Refund order A-17."}]
print(f"Conversation {chat}. Reply from `answerseal inbox`.", flush=True)

try:
    gate = Gate(worker, approve=["refund"], ask_question=True, allow_edits=True)  # 1
    tools.append({"type": "function", "function": gate.question_tool()})  # 2
    while (reply := model(messages, tools)).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            at = Occurrence(conversation_id=chat, turn_id=reply["id"], call_id=call["id"])  # 3
            result = gate.run(at, (name, arguments), functions.get(name))  # 4
            content = result.message  # 5
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    print(reply["content"])
except TurnAbortedError as error:
    print(f"Aborted: {error.reason!r}")
