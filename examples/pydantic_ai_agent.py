"""A Pydantic AI agent that asks a question, then needs approval for a refund. It needs no API key.

In one folder, run `answerseal serve`, then this program, and reply from `answerseal inbox`.
"""

import os
import uuid

from local_worker import local_worker
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models.function import FunctionModel

from answerseal.integrations import TurnAbortedError
from answerseal.integrations.pydantic_ai import ApprovalCapability

CALLS = [
    ("ask_question", {"questions": [{"prompt": "Why?", "options": ["Damaged", "Late"]}]}),
    ("refund", {"order": "A-17", "amount": 100}),
]


def script(messages, info):
    """Stands in for a model: it makes each call in turn, then repeats what it was told."""
    told = [p.content for m in messages for p in m.parts if isinstance(p, ToolReturnPart)]
    if len(told) < len(CALLS):
        return ModelResponse([ToolCallPart(*CALLS[len(told)])])
    return ModelResponse([TextPart("\n".join(told))])


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on order {order}."


Agent.instrument_all(False)
os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
model, worker, conversation_id = FunctionModel(script), local_worker(), uuid.uuid4().hex
print("The agent will ask a question, then for an approval. Reply from `answerseal inbox`.")

try:
    approvals = ApprovalCapability(worker, approve=["refund"], ask_question=True, allow_edits=True)
    outputs = [str, DeferredToolRequests]
    agent = Agent(model, tools=[refund], output_type=outputs, capabilities=[approvals])
    result = approvals.run_sync(agent, "Refund order A-17.", conversation_id=conversation_id)
    print(result.output)
except TurnAbortedError as error:
    print(f"Aborted: {error.reason!r}")
