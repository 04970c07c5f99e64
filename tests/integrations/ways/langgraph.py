"""LangChain agents, LangGraph graphs and deep agents."""

import asyncio

from deepagents import create_deep_agent
from deepagents.middleware.subagents import GENERAL_PURPOSE_SUBAGENT
from fastmcp import Client, FastMCP
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    ToolRetryMiddleware,
    before_model,
)
from langchain.mcp import as_langchain_tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from answerseal.integrations.langgraph import ApprovalMiddleware
from tests.integrations.ways.scene import REFUND, held, stopped

HELLO = {"messages": [("user", "Go.")]}
CONFIG = {"configurable": {"thread_id": "c1"}}
DELEGATE = ("clerk", {}, "call_p")
TASK = ("task", {"description": "Refund.", "subagent_type": "general-purpose"}, "call_p")
REMEDY = "Give the sub-agent the ApprovalMiddleware too"


class Model(BaseChatModel):
    """Makes `calls`. As a deep agent's sub-agent, which shares it, it asks for the refund."""

    scene: object
    calls: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        calls = [REFUND] if "Refund." in [m.text for m in messages] else self.calls
        results = {m.tool_call_id: m.text for m in messages if isinstance(m, ToolMessage)}
        calls = [
            {"name": n, "args": a, "id": i} for n, a, i in self.scene.next_calls(calls, results)
        ]
        message = AIMessage("On it." if calls else "finished", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])


class Top:
    def __init__(self, scene):
        self.scene, self.approvals = scene, ApprovalMiddleware(scene.worker, **scene.options)

    def model(self, *calls):
        return Model(scene=self.scene, calls=list(calls or [REFUND]))

    def clerk(self, *middleware, tool=None, **options):
        tools = [tool or self.scene.refund]
        return create_agent(self.model(), tools, middleware=middleware, **options)

    def of(self, agent):
        self.agent = agent
        agent.checkpointer = InMemorySaver()
        return self

    def boss(self, tool, *middleware, calls=(DELEGATE,)):
        return self.of(create_agent(self.model(*calls), [tool], middleware=middleware))

    def invoke(self, input):
        return self.scene.either(self.agent.invoke, self.agent.ainvoke, input, CONFIG)

    def by_hand(self):
        result = self.invoke(HELLO)
        while waiting := self.approvals.waiting(result):
            assert self.scene.worker.wait(waiting, timeout=60)
            result = self.invoke(None)

    def with_helper(self, input=HELLO, wait=60):
        run = self.approvals.run, self.approvals.arun
        return self.scene.either(*run, self.agent, input, CONFIG, wait=wait)


def as_tool(runnable, input=HELLO, *, careful=False):
    """A `careful` tool turns any error but a pause into text, as applications often do."""

    def told(error):
        if not careful or isinstance(error, GraphInterrupt):
            raise error
        return "The clerk failed."

    def call():
        try:
            return str(runnable.invoke(input))
        except Exception as error:
            return told(error)

    async def acall():
        try:
            return str(await runnable.ainvoke(input))
        except Exception as error:
            return told(error)

    return StructuredTool.from_function(call, acall, name="clerk", description="The clerk.")


def retry():
    return ToolRetryMiddleware(max_retries=2, initial_delay=0)


class Apologise(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        try:
            return handler(request)
        except Exception:
            return AIMessage("Sorry.")

    async def awrap_model_call(self, request, handler):
        try:
            return await handler(request)
        except Exception:
            return AIMessage("Sorry.")


def behind(scene, middleware):
    top = Top(scene)
    return top.of(top.clerk(middleware, top.approvals))


def graph(top, tool_node):
    def model(state):
        return {"messages": [top.model().invoke(state["messages"])]}

    built = StateGraph(MessagesState).add_node(model).add_node("tools", tool_node)
    built.add_edge(START, "model").add_edge("tools", "model")
    return built.add_conditional_edges("model", tools_condition).compile()


@held
def model_retry(scene):
    return behind(scene, ModelRetryMiddleware(max_retries=2, initial_delay=0))


@held
def model_fallback(scene):
    return behind(scene, ModelFallbackMiddleware(Model(scene=scene, calls=[REFUND])))


@held
def middleware_that_swallows_errors(scene):
    return behind(scene, Apologise())


@held
def hook_that_appends_a_message(scene):
    @before_model
    def remind(state, runtime):
        return {"messages": [HumanMessage("Be brief.")]}

    return behind(scene, remind)


@held
def returns_directly(scene):
    top = Top(scene)
    tool = StructuredTool.from_function(scene.refund, return_direct=True)
    return top.of(top.clerk(top.approvals, tool=tool))


@held
def mcp_tool(scene):
    async def fetch():
        async with Client(bank) as client:
            [listed] = await client.list_tools()
            return await as_langchain_tool(listed, client)

    top, bank = Top(scene), FastMCP("bank")
    bank.tool(scene.refund)
    scene.mode = "async"  # Such a tool cannot be called in the blocking style.
    return top.of(top.clerk(top.approvals, tool=asyncio.run(fetch())))


def wrapped(scene, call):
    """A tool named `refund` that gives `call` the real tool of that name, and its arguments."""
    inner = StructuredTool.from_function(scene.refund)
    outer = inner.model_copy(update={"func": lambda **args: call(inner, args)})
    top = Top(scene)
    return top.of(top.clerk(top.approvals, tool=outer))


@held
def wrapper_with_the_tools_name(scene):
    return wrapped(scene, lambda inner, args: inner.invoke(args))


@held
def own_graph(scene):
    top = Top(scene)
    return top.of(graph(top, top.approvals.tool_node([scene.refund])))


@held
def agent_as_a_node(scene):
    top = Top(scene)
    outer = StateGraph(MessagesState).add_node("clerk", top.clerk(top.approvals))
    return top.of(outer.add_edge(START, "clerk").compile())


@held
def sub_agent_under_tool_retry(scene):
    top = Top(scene)
    return top.boss(as_tool(top.clerk(top.approvals)), top.approvals, retry())


@held
def sub_agent_of_an_unguarded_parent_that_retries(scene):
    top = Top(scene)
    return top.boss(as_tool(top.clerk(top.approvals)), retry())


@held
def sub_agent_in_a_careful_tool(scene):
    top = Top(scene)
    own = ApprovalMiddleware(scene.worker, **scene.options)
    return top.boss(as_tool(top.clerk(own), careful=True), retry(), top.approvals)


@held
def deep_sub_agent(scene):
    top = Top(scene)
    options = {"middleware": [top.approvals]}
    subagents = [{**GENERAL_PURPOSE_SUBAGENT, **options}]
    return top.of(
        create_deep_agent(top.model(TASK), [scene.refund], subagents=subagents, **options)
    )


@stopped(REMEDY)
def deep_sub_agent_without_the_middleware(scene):
    top = Top(scene)
    return top.of(create_deep_agent(top.model(TASK), [scene.refund], middleware=[top.approvals]))


@stopped(REMEDY)
def sub_agent_without_the_middleware(scene):
    top = Top(scene)
    return top.boss(as_tool(top.clerk(retry()), careful=True), retry(), top.approvals)


@stopped(REMEDY)
def sub_graph_that_handles_tool_errors(scene):
    top = Top(scene)
    inner = graph(top, ToolNode([scene.refund], handle_tool_errors=True))
    return top.boss(as_tool(inner), top.approvals)


@stopped(REMEDY)
def tool_that_calls_the_tool(scene):
    top = Top(scene)
    refund = StructuredTool.from_function(scene.refund)
    return top.boss(as_tool(refund, {"amount": 100}, careful=True), top.approvals)


@stopped("Give both agents the same rule")
def sub_agent_with_a_looser_rule(scene):
    top = Top(scene)
    looser = ApprovalMiddleware(scene.worker, approve={"refund": lambda args: False})
    return top.boss(as_tool(top.clerk(looser, retry())), top.approvals)
