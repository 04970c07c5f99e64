"""A LangChain agent that asks a question, then needs approval for a refund. It needs no API key.

In one folder, run `answerseal serve`, then this program, and reply from `answerseal inbox`.
"""

import uuid

import langsmith
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from local_worker import local_worker

from answerseal.integrations import TurnAbortedError
from answerseal.integrations.langgraph import ApprovalMiddleware

CALLS = [
    ("ask_question", {"questions": [{"prompt": "Why?", "options": ["Damaged", "Late"]}]}),
    ("refund", {"order": "A-17", "amount": 100}),
]


class Script(BaseChatModel):
    """Stands in for a model: it makes each call in turn, then repeats what it was told."""

    @property
    def _llm_type(self):
        return "script"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, *args, **kwargs):
        told = [message.text for message in messages if isinstance(message, ToolMessage)]
        reply = AIMessage("\n".join(told))
        if len(told) < len(CALLS):
            name, args = CALLS[len(told)]
            reply = AIMessage("", tool_calls=[{"name": name, "args": args, "id": name}])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on order {order}."


langsmith.configure(enabled=False)
model, worker, conversation_id = Script(), local_worker(), uuid.uuid4().hex
print("The agent will ask a question, then for an approval. Reply from `answerseal inbox`.")

try:
    approvals = ApprovalMiddleware(worker, approve=["refund"], ask_question=True, allow_edits=True)
    agent = create_agent(model, [refund], middleware=[approvals], checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": conversation_id}}
    result = approvals.run(agent, {"messages": [("user", "Refund order A-17.")]}, config)
    print(result["messages"][-1].text)
except TurnAbortedError as error:
    print(f"Aborted: {error.reason!r}")
