"""An OpenAI Agents agent that asks a question, then needs approval for a refund. No API key.

In one folder, run `answerseal serve`, then this program, and reply from `answerseal inbox`.
"""

import uuid

from agents import Agent, function_tool, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from local_worker import local_worker

from answerseal.integrations import TurnAbortedError
from answerseal.integrations.openai_agents import ApprovalGuard

CALLS = [
    ("ask_question", {"questions": [{"prompt": "Why?", "options": ["Damaged", "Late"]}]}),
    ("refund", {"order": "A-17", "amount": 100}),
]


def script(call):
    """Stands in for a model: it makes each call in turn, then repeats what it was told."""
    told = [item["output"] for item in call.input if item.get("type") == "function_call_output"]
    if len(told) < len(CALLS):
        name, args = CALLS[len(told)]
        return [function_call(name, args, call_id=name)]
    return [assistant_message("\n".join(told))]


@function_tool
def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on order {order}."


set_tracing_disabled(True)
model = ScriptedModel([ModelStep.respond(script)] * 3)
worker, conversation_id = local_worker(), uuid.uuid4().hex
print("The agent will ask a question, then for an approval. Reply from `answerseal inbox`.")

try:
    approvals = ApprovalGuard(worker, approve=["refund"], ask_question=True, allow_edits=True)
    agent = Agent("Clerk", model=model, tools=[refund])
    approvals.protect(agent)
    context = {"conversation_id": conversation_id}
    result = approvals.run_sync(agent, "Refund order A-17.", context=context)
    print(result.final_output)
except TurnAbortedError as error:
    print(f"Aborted: {error.reason!r}")
