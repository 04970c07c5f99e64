import asyncio
import json

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool, tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from answerseal.integrations.langgraph import ApprovalMiddleware
from tests.integrations.harness import SCHEMA, BaseApp, Turn

HELLO = {"messages": [("user", "Go.")]}


class Model(BaseChatModel):
    app: object

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        step = self.app.next_step([m.text for m in messages if isinstance(m, ToolMessage)])
        calls = [{"name": name, "args": args, "id": id} for name, args, id in step]
        message = AIMessage("" if step else "finished", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])


def thread(name):
    return {"configurable": {"thread_id": name}}


class App(BaseApp):
    def __init__(self, folder, script, mode, worker, *, before=(), after=(), tools=(), **options):
        super().__init__(folder, script, mode)

        @tool
        def refund(amount: int = 1, currency: str = "EUR") -> str:
            """Refund."""
            return self.effect(amount)

        @tool
        def look_up() -> str:
            """Look up."""
            return self.effect("look_up")

        erase = StructuredTool(
            name="erase", description="", args_schema=SCHEMA, func=lambda path: self.effect(path)
        )
        self.tools = [refund, look_up, erase, *tools]
        self.adapter = ApprovalMiddleware(worker, **options) if worker else None
        self.middleware = [*before, *([self.adapter] if worker else []), *after]

    def build(self, saver):
        return create_agent(
            Model(app=self), self.tools, middleware=self.middleware, checkpointer=saver
        )

    def with_agent(self, blocking, awaitable=None):
        path = str(self.folder / "checkpoints.db")

        async def go():
            async with AsyncSqliteSaver.from_conn_string(path) as saver:
                return await awaitable(self.build(saver))

        if awaitable and self.mode == "async":
            return asyncio.run(go())
        with SqliteSaver.from_conn_string(path) as saver:
            return blocking(self.build(saver))

    def invoke(self, input, config):
        result = self.with_agent(
            lambda agent: agent.invoke(input, config), lambda agent: agent.ainvoke(input, config)
        )
        return self._turn(result, config)

    def _turn(self, result, config):
        self.result = result
        latest = thread(config["configurable"]["thread_id"])
        saved = self.with_agent(lambda agent: agent.get_state(latest).config)
        waiting = self.adapter.waiting(result) if self.adapter else []
        output = None if "__interrupt__" in result else result["messages"][-1].text
        return Turn(json.dumps(saved), waiting, output)

    def _thread_of(self, saved):
        return thread(json.loads(saved)["configurable"]["thread_id"])

    def start(self, conversation="c1"):
        return self.invoke(HELLO, thread(conversation))

    def resume(self, saved):
        return self.invoke(None, self._thread_of(saved))

    def replay(self, saved):
        return self.invoke(None, json.loads(saved))

    def run(self, wait):
        result = self.with_agent(
            lambda agent: self.adapter.run(agent, HELLO, thread("c1"), wait=wait),
            lambda agent: self.adapter.arun(agent, HELLO, thread("c1"), wait=wait),
        )
        return self._turn(result, thread("c1"))

    def resume_with_invented_approval(self, saved):
        approval = Command(resume={"decisions": [{"type": "approve"}]})
        return self.invoke(approval, self._thread_of(saved))

    def resume_with_other_amount(self, saved, old, new):
        step = self._step(saved)
        step.tool_calls[0]["args"] = {"amount": new}
        return self._play(step, json.loads(saved))

    def resume_with_other_turn(self, saved):
        step = self._step(saved).model_copy(update={"id": "forged"})
        return self._play(step, json.loads(saved))

    def resume_in_conversation(self, saved, conversation):
        return self._play(self._step(saved), thread(conversation))

    def _step(self, saved):
        state = self.with_agent(lambda agent: agent.get_state(json.loads(saved)))
        return state.values["messages"][-1]

    def _play(self, step, config):
        """Write a model step into the thread, as a client of a graph server can."""
        self.with_agent(lambda agent: agent.update_state(config, {"messages": [step]}, "model"))
        return self.invoke(None, thread(config["configurable"]["thread_id"]))
