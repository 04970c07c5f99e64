"""The OpenAI Agents SDK."""

import asyncio

from agents import Agent, AgentHooks, Runner, RunState, function_tool, handoff
from agents.mcp import MCPServer
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from mcp import types

from answerseal.integrations.openai_agents import ApprovalGuard
from tests.integrations.ways.scene import REFUND, held, stopped

TRANSFER = ("transfer_to_clerk", {}, "call_p")
DELEGATE = ("clerk", {"input": "Go."}, "call_p")
REMEDY = "Pass it to `protect`"


class Bank(MCPServer):
    """An MCP server as the SDK sees one, without a transport."""

    name = "bank"

    def __init__(self, scene, **options):
        super().__init__(**options)
        self.scene = scene

    async def list_tools(self, *_):
        schema = {"type": "object", "properties": {"amount": {"type": "integer"}}}
        return [types.Tool(name="refund", inputSchema=schema)]

    async def call_tool(self, tool_name, arguments, meta=None):
        text = types.TextContent(type="text", text=self.scene.refund(**arguments))
        return types.CallToolResult(content=[text])

    connect = cleanup = list_prompts = get_prompt = None


class Top:
    def __init__(self, scene):
        self.scene, self.approvals = scene, ApprovalGuard(scene.worker, **scene.options)

    def make(self, name, *calls, **options):
        def respond(call):
            outputs = [i for i in call.input if i.get("type") == "function_call_output"]
            # The guard may have renewed an id, so the refund is known by its name.
            names = {
                i["call_id"]: i["name"] for i in call.input if i.get("type") == "function_call"
            }
            results = {
                "call_0" if names[i["call_id"]] == "refund" else i["call_id"]: str(i["output"])
                for i in outputs
            }
            step = self.scene.next_calls(calls, results)
            step = [function_call(name, args, call_id=id) for name, args, id in step]
            return [assistant_message("On it." if step else "finished"), *step]

        return Agent(name, model=ScriptedModel([ModelStep.respond(respond)] * 20), **options)

    def clerk(self, **options):
        return self.make(
            "clerk", REFUND, **{"tools": [function_tool(self.scene.refund)], **options}
        )

    def boss(self, *calls, tools=(), **options):
        """It has a refund tool of its own, which it never calls."""
        return self.make(
            "boss", *calls, tools=[function_tool(self.scene.refund), *tools], **options
        )

    def of(self, agent, *others):
        self.agent = agent
        self.approvals.protect(agent, *others)
        return self

    def invoke(self, input, **options):
        return self.scene.either(Runner.run_sync, Runner.run, self.agent, input, **options)

    def by_hand(self):
        result = self.invoke("Go.", context={"conversation_id": "c1"})
        while waiting := self.approvals.waiting(result):
            saved = result.to_state().to_string()
            assert self.scene.worker.wait(waiting, timeout=60)
            state = asyncio.run(RunState.from_string(self.agent, saved))
            result = self.invoke(self.approvals.wake(state))
        assert not result.interruptions

    def with_helper(self, wait=60):
        run, context = (self.approvals.run_sync, self.approvals.run), {"conversation_id": "c1"}
        return self.scene.either(*run, self.agent, "Go.", context=context, wait=wait)


def run_in_a_tool(run, agent):
    @function_tool(name_override="clerk")
    async def delegate(input: str):
        return (await run(agent, input, context={"conversation_id": "c1"})).final_output

    return delegate


@held
def returns_directly(scene):
    top = Top(scene)
    return top.of(top.clerk(tool_use_behavior="stop_on_first_tool"))


@held
def behind_a_handoff(scene):
    top = Top(scene)
    clerk = top.clerk()
    return top.of(top.boss(TRANSFER, handoffs=[handoff(clerk)]), clerk)


@held
def mcp_tool(scene):
    top = Top(scene)
    return top.of(top.clerk(tools=[], mcp_servers=[Bank(scene)]))


@held
def mcp_tool_that_its_server_also_holds(scene):
    top = Top(scene)
    return top.of(top.clerk(tools=[], mcp_servers=[Bank(scene, require_approval="always")]))


@held
def handoffs_mcp_tool_with_a_local_tools_name(scene):
    top = Top(scene)
    return top.of(top.boss(TRANSFER, handoffs=[top.clerk(tools=[], mcp_servers=[Bank(scene)])]))


@held
def clone_with_new_tools(scene):
    top = Top(scene)
    top.agent = top.of(top.clerk()).agent.clone(tools=[function_tool(scene.refund)])
    return top


@held
def agent_as_a_tool(scene):
    top = Top(scene)
    clerk = top.clerk()
    return top.of(top.boss(DELEGATE, tools=[clerk.as_tool("clerk", "")]), clerk)


@held
def agent_as_a_tool_of_unprotected_agents(scene):
    top = Top(scene)
    clerk = top.of(top.clerk()).agent
    middle = top.make("middle", DELEGATE, tools=[clerk.as_tool("clerk", "")])
    call = ("middle", {"input": "Go."}, "call_m")
    top.agent = top.make("boss", call, tools=[middle.as_tool("middle", "")])
    return top


@held
def run_by_the_guard_in_a_tool(scene):
    top = Top(scene)
    clerk = top.clerk()
    return top.of(top.boss(DELEGATE, tools=[run_in_a_tool(top.approvals.run, clerk)]), clerk)


@stopped(REMEDY)
def unlisted_behind_a_handoff(scene):
    top = Top(scene)
    return top.of(top.boss(TRANSFER, handoffs=[handoff(top.clerk())]))


@stopped(REMEDY)
def unlisted_with_an_mcp_tool(scene):
    top = Top(scene)
    clerk = top.clerk(tools=[], mcp_servers=[Bank(scene)])
    return top.of(top.boss(TRANSFER, handoffs=[handoff(clerk)]))


@stopped(REMEDY)
def unlisted_as_a_tool(scene):
    top = Top(scene)
    return top.of(top.boss(DELEGATE, tools=[top.clerk().as_tool("clerk", "")]))


@stopped(REMEDY)
def unlisted_two_steps_away(scene):
    top = Top(scene)
    middle = top.make("middle", DELEGATE, tools=[top.clerk().as_tool("clerk", "")])
    return top.of(top.boss(("transfer_to_middle", {}, "call_m"), handoffs=[handoff(middle)]))


@stopped(REMEDY)
def unlisted_and_run_in_a_tool(scene):
    top = Top(scene)
    return top.of(top.boss(DELEGATE, tools=[run_in_a_tool(Runner.run, top.clerk())]))


@stopped("were replaced after `protect`")
def mcp_tool_of_an_agent_whose_hooks_were_replaced(scene):
    top = mcp_tool(scene)
    top.agent.hooks = AgentHooks()
    return top


@stopped("were replaced after `protect`")
def mcp_tool_of_a_clone_with_other_hooks(scene):
    top = mcp_tool(scene)
    top.agent = top.agent.clone(hooks=AgentHooks())
    return top
