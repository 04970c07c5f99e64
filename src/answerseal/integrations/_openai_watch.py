"""Sees the tools of every agent that an OpenAI Agents run reaches, and names each model step.

The SDK has no hook that a handoff's target or a nested agent inherits, and does not say which agent
is behind `handoff()` or `as_tool()`. So `install` wraps `Agent.get_all_tools`, which every agent
calls before each model step. Beneath a protected agent, the wrapper:

- guards a protected agent's chosen tools that appear late, as those of MCP servers do;
- stops an agent that has a chosen tool and was not protected;
- runs each tool in a scope, so that both also hold in runs that the tool starts.
"""

import asyncio
import copy
import uuid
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
from answerseal.integrations import _scope
from answerseal.integrations._core import GateCore
from answerseal.integrations._openai_tools import SAID, Guarded, beneath, is_agent, member
from answerseal.integrations._rules import Rules
from answerseal.integrations._scope import Guard

# The rules of the protected agents that each run has been through. They outlast a handoff.
_RUNS: WeakKeyDictionary[RunContextWrapper[Any], set[Rules]] = WeakKeyDictionary()


class _UnguardedError(InvalidInputError, AgentsException):
    """The SDK lets its own kind of exception out of a tool, and wraps any other."""


class ProtectedConfig(dict[str, Any]):
    """A protected agent's `mcp_config`. It marks the agent and its clones, whatever their hooks."""

    rules: Rules


class TurnHooks(AgentHooks[Any]):
    """A protected agent's hooks. They name each model step, and pass every event on."""

    def __init__(self, gate: GateCore, agent: Agent[Any], local_tools: list[str]) -> None:
        self.gate, self._agent_name, self._local_tools = gate, agent.name, local_tools
        self._guarded: dict[str, Guarded] = {}
        self._inner = agent.hooks or AgentHooks()
        for name in dir(AgentHooks):
            if name.startswith("on_") and name not in vars(TurnHooks):
                setattr(self, name, getattr(self._inner, name))

    def guard(self, tools: list[Tool]) -> list[Tool]:
        """These tools, with a guarded copy in place of each that is chosen."""
        return [self._guard(tool) for tool in tools]

    def _guard(self, tool: Tool) -> Tool:
        if not any(map(self.gate.rules.covers, _names(tool))):
            return tool
        if not isinstance(tool, FunctionTool):
            problem = (
                f"covers {_names(tool)}, which is no function tool and cannot be held. Take it "
                "from the agent, exempt it by name, or reach its server through `mcp_servers`"
            )
            raise InvalidInputError("approve", problem)
        guarded = Guarded.of(tool) or Guarded(self.gate, self._agent_name, tool)
        if guarded.gate is not self.gate:
            raise InvalidInputError("agents", "holds a tool that another ApprovalGuard protects")
        self._guarded[guarded.name] = guarded
        return tool if Guarded.of(tool) else guarded.tool

    def warn_of_absent(self, tools: list[Tool]) -> None:
        self.gate.rules.warn_of_absent([*self._local_tools, *(n for t in tools for n in _names(t))])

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
        await self._inner.on_llm_start(context, agent, system_prompt, input_items)
        # A resumed run's input ends in a tool's result, and a handoff's run has spoken before.
        if context not in SAID and input_items and member(input_items[-1], "role") == "user":
            conversation_id = member(context.context, "conversation_id")
            await asyncio.to_thread(self.gate.on_new_message, context, conversation_id)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Any, response: ModelResponse
    ) -> None:
        await self._inner.on_llm_end(context, agent, response)
        turn_id = uuid.uuid4().hex
        SAID[context] = "".join(ItemHelpers.extract_text(item) or "" for item in response.output)
        for item in response.output:
            if isinstance(item, ResponseFunctionToolCall) and (guarded := self.find(item)):
                guarded.stamp(context, item, turn_id)
                await asyncio.to_thread(guarded.review_unreadable, context, agent, item)


def _names(tool: Tool) -> list[str]:
    if isinstance(tool, HostedMCPTool):
        allowed = tool.tool_config.get("allowed_tools") or []
        return list(allowed.get("tool_names") or [] if isinstance(allowed, dict) else allowed)
    return [tool.qualified_name if isinstance(tool, FunctionTool) else tool.name]


@cache
def install() -> None:
    original = Agent.get_all_tools

    @wraps(original)
    async def get_all_tools(self: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Tool]:
        tools = await original(self, run_context)
        try:
            return _watched(self, run_context, tools)
        except InvalidInputError as error:
            raise _scope.current().halt(_UnguardedError(error.field, error.problem)) from None

    Agent.get_all_tools = get_all_tools  # type: ignore[method-assign,assignment]


def _watched(agent: Agent[Any], run: RunContextWrapper[Any], tools: list[Tool]) -> list[Tool]:
    scope = _scope.current()
    scope.raise_if_halted()
    if isinstance(hooks := agent.hooks, TurnHooks):
        _RUNS.setdefault(run, set()).add(hooks.gate.rules)
        tools = hooks.guard(tools)
        if agent.mcp_servers:
            hooks.warn_of_absent(tools)
    elif agent.mcp_servers:
        _stop_if_hooks_were_replaced(agent, tools)
    guards = [Guard(rules, run) for rules in _RUNS.get(run, ())]
    above = [*scope.guards, *guards]
    for name in (name for tool in tools if not Guarded.of(tool) for name in _names(tool)):
        if any(guard.rules.chooses(name) for guard in above):
            problem = (
                f"lacks {agent.name!r}, which is reached from a protected agent and has the chosen "
                f"tool {name!r}. Pass it to `protect` in the same call"
            )
            raise InvalidInputError("agents", problem)
    return [_scoped(tool, guards) if guards or is_agent(tool) else tool for tool in tools]


def _stop_if_hooks_were_replaced(agent: Agent[Any], tools: list[Tool]) -> None:
    """A guarded copy refuses to run without our hooks, but an MCP tool has no such copy yet."""
    config, names = cast(object, agent.mcp_config), [n for tool in tools for n in _names(tool)]
    if isinstance(config, ProtectedConfig) and any(map(config.rules.chooses, names)):
        problem = f"of {agent.name!r} were replaced after `protect`. Set them before it"
        raise InvalidInputError("hooks", problem)


def _scoped(tool: Tool, guards: list[Guard]) -> Tool:
    if not isinstance(tool, FunctionTool):
        return tool
    # The SDK checks what a tool's own approval function saw only if the tool is not wrapped.
    if callable(tool.needs_approval) and not (Guarded.of(tool) or is_agent(tool)):
        return tool

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        with beneath(guards):
            return await tool.on_invoke_tool(context, arguments)

    scoped = copy.copy(tool)
    scoped.on_invoke_tool = invoke
    return scoped
