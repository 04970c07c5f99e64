"""Sees the tools of every agent that an OpenAI Agents run reaches, and names each model step.

The SDK has no hook that a handoff's target or a nested agent inherits, and does not say which agent
is behind `handoff()` or `as_tool()`. So `install` wraps `Agent.get_all_tools`, which every agent
calls before each model step, and each override of it. Beneath a protected agent, the wrapper:

- guards a protected agent's chosen tools that appear late, as those of MCP servers do;
- stops an agent that has a chosen tool and was not protected;
- runs each tool in a scope, so that both also hold in runs that the tool starts.

A protected agent's hooks are the second check. They stop a run in which the wrapper was bypassed.
"""

import copy
import uuid
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, cast
from weakref import WeakKeyDictionary

from agents import (
    Agent,
    AgentHooks,
    AgentsException,
    FunctionTool,
    HostedMCPTool,
    ItemHelpers,
    ModelResponse,
    RunContextWrapper,
    Tool,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from answerseal._errors import InvalidInputError
from answerseal._gate import scope
from answerseal._gate.core import GateCore
from answerseal._gate.judging import Judge
from answerseal._gate.scope import EnclosingGate
from answerseal._threads import on_thread
from answerseal.integrations._openai.tools import SAID, Guarded, beneath, is_agent, member

# The rules of the protected agents that each run has been through. They outlast a handoff.
_RUNS: WeakKeyDictionary[RunContextWrapper[Any], set[Judge]] = WeakKeyDictionary()
# The agent whose tools are being listed. An override's call of `super()` is not watched again.
_LISTING: ContextVar[object] = ContextVar("answerseal_listing", default=None)


class _UnguardedError(InvalidInputError, AgentsException):
    """The SDK lets its own kind of exception out of a tool, and wraps any other."""


class ProtectedConfig(dict[str, Any]):
    """A protected agent's `mcp_config`. It marks the agent and its clones, whatever their hooks."""

    judge: Judge


class TurnHooks(AgentHooks[Any]):
    """A protected agent's hooks. They name each model step, and pass every event on."""

    def __init__(self, gate: GateCore, agent: Agent[Any], group: list[Agent[Any]]) -> None:
        """`group` holds the agents that were protected together, among which a name may be."""
        self.gate, self._agent_name, self._group = gate, agent.name, group
        self._guarded: dict[str, Guarded] = {}
        self._inner = agent.hooks or AgentHooks()
        for name in dir(AgentHooks):
            if name.startswith("on_") and name not in vars(TurnHooks):
                setattr(self, name, getattr(self._inner, name))

    def guard(self, tools: list[Tool]) -> list[Tool]:
        """These tools, with a guarded copy in place of each that is chosen."""
        return [self._guard(tool) for tool in tools]

    def _guard(self, tool: Tool) -> Tool:
        if not any(map(self.gate.judge.covers, names_of(tool))):
            return tool
        if not isinstance(tool, FunctionTool):
            problem = (
                f"covers {names_of(tool)}, which is no function tool and cannot be held. Take it "
                "from the agent, exempt it by name, or reach its server through `mcp_servers`"
            )
            raise InvalidInputError("approve", problem)
        guarded = Guarded.of(tool) or Guarded(self.gate, self._agent_name, tool)
        if guarded.gate is not self.gate:
            raise InvalidInputError("agents", "holds a tool that another ApprovalGuard protects")
        self._guarded[guarded.name] = guarded
        return tool if Guarded.of(tool) else guarded.tool

    async def check_names(self, run: RunContextWrapper[Any], tools: list[Tool]) -> None:
        """The other agents' servers are asked only if a name is found nowhere else."""
        if not (with_servers := [agent for agent in self._group if agent.mcp_servers]):
            return
        known = [*tools, *(tool for agent in self._group for tool in agent.tools)]
        with suppress(InvalidInputError):
            self.gate.judge.check_names({name for tool in known for name in names_of(tool)})
            return
        for agent in with_servers:
            known += await agent.get_mcp_tools(run)
        self.gate.judge.check_names({name for tool in known for name in names_of(tool)})

    def find(self, item: object) -> Guarded | None:
        if member(item, "type") != "function_call":
            return None
        name, namespace = member(item, "name"), member(item, "namespace")
        # A tool that is loaded on demand is called in a namespace of its own name.
        qualified = self._guarded.get(f"{namespace}.{name}")
        return qualified or (self._guarded.get(name) if namespace in (None, "", name) else None)

    async def on_llm_start(
        self, context: RunContextWrapper[Any], agent: Any, system_prompt: Any, input_items: Any
    ) -> None:
        self._require_watched(context)
        await self._inner.on_llm_start(context, agent, system_prompt, input_items)
        # A resumed run's input ends in a tool's result, and a handoff's run has spoken before.
        if context not in SAID and input_items and member(input_items[-1], "role") == "user":
            conversation_id = member(context.context, "conversation_id")
            await on_thread(self.gate.on_new_message, context, conversation_id)

    async def on_tool_start(self, context: RunContextWrapper[Any], agent: Any, tool: Tool) -> None:
        if any(map(self.gate.judge.chooses, names_of(tool))) and not Guarded.of(tool):
            raise _unwatched(self._agent_name)
        await self._inner.on_tool_start(context, agent, tool)

    def _require_watched(self, context: RunContextWrapper[Any]) -> None:
        if self.gate.judge not in _RUNS.get(context, ()):
            raise _unwatched(self._agent_name)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Any, response: ModelResponse
    ) -> None:
        await self._inner.on_llm_end(context, agent, response)
        turn_id = uuid.uuid4().hex
        SAID[context] = "".join(ItemHelpers.extract_text(item) or "" for item in response.output)
        for item in response.output:
            if isinstance(item, ResponseFunctionToolCall) and (guarded := self.find(item)):
                guarded.stamp(context, item, turn_id)
                with beneath(_guards_of(context)):
                    await guarded.review_unreadable(context, agent, item)


def names_of(tool: Tool) -> list[str]:
    if isinstance(tool, HostedMCPTool):
        allowed = tool.tool_config.get("allowed_tools") or []
        return list(allowed.get("tool_names") or [] if isinstance(allowed, dict) else allowed)
    return [tool.qualified_name if isinstance(tool, FunctionTool) else tool.name]


def _unwatched(agent_name: str) -> InvalidInputError:
    problem = (
        f"{agent_name!r} got its tools in a way that answerseal cannot see, so its run is stopped. "
        "Give them through `tools`, `mcp_servers` or a subclass's `get_all_tools`, and install a "
        "release that the [openai-agents] extra allows"
    )
    return scope.current().halt(_UnguardedError("agent", problem))


@cache
def install() -> None:
    """Watch `Agent`, the subclasses that it has, and those that it will have."""

    def init_subclass(kind: type[Agent[Any]], /, **options: Any) -> None:
        super(Agent, kind).__init_subclass__(**options)
        _watch(kind)

    cast(Any, Agent).__init_subclass__ = classmethod(init_subclass)
    kinds: list[type[Agent[Any]]] = [Agent]
    for kind in kinds:
        _watch(kind)
        kinds += kind.__subclasses__()


def _watch(kind: type[Agent[Any]]) -> None:
    original = kind.get_all_tools
    if getattr(original, "is_watched", None) is original:
        return

    @wraps(original)
    async def get_all_tools(self: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Tool]:
        if _LISTING.get() is self:
            return await original(self, run_context)
        token = _LISTING.set(self)
        try:
            tools = await original(self, run_context)
        finally:
            _LISTING.reset(token)
        try:
            return await _watched(self, run_context, tools)
        except InvalidInputError as error:
            raise scope.current().halt(_UnguardedError(error.field, error.problem)) from None

    vars(get_all_tools).update(is_watched=get_all_tools)
    cast(Any, kind).get_all_tools = get_all_tools


async def _watched(agent: Agent[Any], run: RunContextWrapper[Any], tools: list[Tool]) -> list[Tool]:
    outer = scope.current()
    outer.raise_if_halted()
    if isinstance(hooks := agent.hooks, TurnHooks):
        _RUNS.setdefault(run, set()).add(hooks.gate.judge)
        await hooks.check_names(run, tools)
        tools = hooks.guard(tools)
    else:
        _stop_if_hooks_were_replaced(agent, tools)
    guards = _guards_of(run)
    above = [*outer.guards, *guards]
    for name in (name for tool in tools if not Guarded.of(tool) for name in names_of(tool)):
        if any(guard.judge.chooses(name) for guard in above):
            problem = (
                f"lacks {agent.name!r}, which is reached from a protected agent and has the chosen "
                f"tool {name!r}. Pass it to `protect` in the same call"
            )
            raise InvalidInputError("agents", problem)
    return [_scoped(tool, guards) if guards or is_agent(tool) else tool for tool in tools]


def _guards_of(run: RunContextWrapper[Any]) -> list[EnclosingGate]:
    return [EnclosingGate(judge, run) for judge in _RUNS.get(run, ())]


def _stop_if_hooks_were_replaced(agent: Agent[Any], tools: list[Tool]) -> None:
    """A guarded copy refuses to run without our hooks, but a late tool has no such copy yet."""
    config, names = (
        cast(object, agent.mcp_config),
        [n for t in tools if not Guarded.of(t) for n in names_of(t)],
    )
    if isinstance(config, ProtectedConfig) and any(map(config.judge.chooses, names)):
        problem = f"of {agent.name!r} were replaced after `protect`. Set them before it"
        raise InvalidInputError("hooks", problem)


def _scoped(tool: Tool, guards: list[EnclosingGate]) -> Tool:
    if not isinstance(tool, FunctionTool):
        return tool
    # The SDK checks what a tool's own approval function saw only if the tool is not wrapped.
    if callable(tool.needs_approval) and not (Guarded.of(tool) or is_agent(tool)):
        return tool

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        with beneath(guards):
            return await tool.on_invoke_tool(context, arguments)

    async def needs_approval(*given: Any) -> Any:
        with beneath(guards):  # After a handoff, the earlier agents' rules still hold.
            return await cast(Any, tool.needs_approval)(*given)

    vars(invoke).update(unscoped=tool.on_invoke_tool)
    scoped = copy.copy(tool)
    scoped.on_invoke_tool = invoke
    if Guarded.of(tool) and callable(tool.needs_approval):
        scoped.needs_approval = needs_approval
    return scoped
