"""Pydantic AI."""

from fastmcp import FastMCP
from pydantic_ai import (
    Agent,
    AgentRunResult,
    DeferredToolRequests,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolOutput,
    ToolReturnPart,
)
from pydantic_ai.capabilities import AbstractCapability, PrefixTools
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel

from answerseal.integrations.pydantic_ai import ApprovalCapability
from tests.integrations.ways.scene import REFUND, held, stopped

DELEGATE = ("clerk", {}, "call_p")
REMEDY = "Give the delegate the ApprovalCapability too"


class Top:
    def __init__(self, scene):
        self.scene, self.approvals = scene, ApprovalCapability(scene.worker, **scene.options)

    def model(self, *calls):
        def respond(messages, info):
            parts = [p for m in messages for p in m.parts if isinstance(p, ToolReturnPart)]
            step = self.scene.next_calls(calls, {p.tool_call_id: str(p.content) for p in parts})
            parts = [ToolCallPart(*call) for call in step]
            return ModelResponse([TextPart("On it." if step else "finished"), *parts])

        return FunctionModel(respond)

    def make(self, model, capabilities, outputs=(), **options):
        output_type = [str, DeferredToolRequests, *outputs]
        return Agent(model, output_type=output_type, capabilities=capabilities, **options)

    def clerk(self, *capabilities, **options):
        return self.make(
            self.model(REFUND), capabilities, **{"tools": [self.scene.refund], **options}
        )

    def boss(self, tool, *capabilities):
        return self.of(self.make(self.model(DELEGATE), capabilities, tools=[tool]))

    def of(self, agent):
        self.agent = agent
        return self

    def invoke(self, *prompt, **options):
        run = self.agent.run_sync, self.agent.run
        return self.scene.either(*run, *prompt, conversation_id="c1", **options)

    def by_hand(self):
        result = self.invoke("Go.")
        while waiting := self.approvals.waiting(result):
            assert self.scene.worker.wait(waiting, timeout=60)
            results = self.approvals.wake(result.output)
            result = self.invoke(
                message_history=result.all_messages(), deferred_tool_results=results
            )

    def with_helper(self, wait=60):
        run = self.approvals.run_sync, self.approvals.run
        return self.scene.either(*run, self.agent, "Go.", conversation_id="c1", wait=wait)


def as_tool(run, *args):
    async def clerk() -> str:
        try:
            return str((await run(*args, "Go.", conversation_id="c1")).output)
        except Exception:
            return "The clerk failed."

    return clerk


class Recover(AbstractCapability):
    async def on_tool_execute_error(self, ctx, **_):
        return "The tool failed."

    async def on_run_error(self, ctx, *, error):
        return AgentRunResult("Sorry.")


@held
def model_fallback(scene):
    top = Top(scene)
    model = FallbackModel(top.model(REFUND), top.model(REFUND), fallback_on=(Exception,))
    return top.of(top.make(model, [top.approvals], tools=[scene.refund]))


@held
def mcp_tool(scene):
    top, bank = Top(scene), FastMCP("bank")
    bank.tool(scene.refund)
    return top.of(top.clerk(top.approvals, tools=[], toolsets=[MCPToolset(bank)]))


@held
def delegate_under_hooks_that_recover(scene):
    top = Top(scene)
    return top.boss(as_tool(top.approvals.run, top.clerk(top.approvals)), Recover(), top.approvals)


@held
def delegate_that_a_tool_retries(scene):
    top = Top(scene)
    attempt = as_tool(top.approvals.run, top.clerk(top.approvals))

    async def clerk() -> str:
        result = await attempt()
        return await attempt() if "failed" in result else result

    return top.boss(clerk, top.approvals)


@held
def delegate_of_an_unguarded_parent(scene):
    top = Top(scene)
    return top.boss(as_tool(top.approvals.run, top.clerk(top.approvals)))


@held
def delegate_of_an_output_function(scene):
    top = Top(scene)
    output = ToolOutput(as_tool(top.approvals.run, top.clerk(top.approvals)), name="clerk")
    return top.of(top.make(top.model(DELEGATE), [top.approvals], [output]))


@stopped(REMEDY)
def delegate_without_the_capability(scene):
    top = Top(scene)
    return top.boss(as_tool(top.clerk().run), top.approvals)


@stopped(REMEDY)
def output_functions_delegate_without_the_capability(scene):
    top = Top(scene)
    output = ToolOutput(as_tool(top.clerk().run), name="clerk")
    return top.of(top.make(top.model(DELEGATE), [top.approvals], [output]))


@stopped(r"Run a delegate with `await approvals.run")
def delegate_whose_pause_is_taken_for_a_result(scene):
    top = Top(scene)
    return top.boss(as_tool(top.clerk(top.approvals).run), top.approvals)


@held
def delegate_whose_capability_comes_from_a_function(scene):
    top = Top(scene)
    clerk = top.clerk(lambda ctx: top.approvals)
    return top.boss(as_tool(top.approvals.run, clerk), top.approvals)


@stopped(REMEDY)
def delegate_beneath_a_capability_from_a_function(scene):
    top = Top(scene)
    return top.boss(as_tool(top.clerk().run), lambda ctx: top.approvals)


@stopped(REMEDY)
def delegate_beneath_a_wrapped_capability(scene):
    top = Top(scene)
    return top.boss(as_tool(top.clerk().run), PrefixTools(PrefixTools(top.approvals, "a"), "b"))
