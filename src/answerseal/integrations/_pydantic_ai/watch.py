"""Sees every tool call of every Pydantic AI agent, so that a delegate cannot pass the gate by.

A delegate is an agent that a tool runs. It inherits no capability, and the framework has no hook
that it would inherit. So `install` wraps `ToolManager.execute_tool_call`, which every function tool
goes through. The wrapper runs the tool in a scope, and ends the run if:

- a chosen tool is called beneath a guarded agent by a delegate that does not guard it;
- a delegate's call was aborted; or
- a delegate paused on the gate, and the tool took the pause for a result.

An output function is no tool, so a second wrapper stops a delegate's that is chosen.
"""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, wraps
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability, CombinedCapability, WrapperCapability
from pydantic_ai.output import OutputContext
from pydantic_ai.tool_manager import ToolManager, ValidatedToolCall

from answerseal._errors import InvalidInputError
from answerseal._gate import scope
from answerseal._gate.core import GateCore
from answerseal._gate.scope import EnclosingGate
from answerseal._threads import on_thread


class Gated(AbstractCapability[Any]):
    """What the wrapper needs of an `ApprovalCapability`."""

    _gate: GateCore


def _gates(ctx: RunContext[Any]) -> list[Gated]:
    """The run's gates, with those that a function gave or another capability wraps."""
    found: dict[int, AbstractCapability[Any]] = {}

    def visit(capability: AbstractCapability[Any]) -> None:
        if id(capability) not in found:
            found[id(capability)] = capability
            # `apply` skips a capability that is wrapped on its own.
            if isinstance(capability, WrapperCapability):
                capability.wrapped.apply(visit)

    if ctx.root_capability is not None:
        ctx.root_capability.apply(visit)
    return [capability for capability in found.values() if isinstance(capability, Gated)]


@asynccontextmanager
async def beneath(ctx: RunContext[Any]) -> AsyncIterator[None]:
    """The scope of one tool or output function of this run."""
    with scope.entered(EnclosingGate(each._gate.judge, ctx) for each in _gates(ctx)) as inner:
        yield
        if inner.pauses and inner.error is None:
            for at, gate in list(inner.pauses.items()):
                await on_thread(gate.withdraw, at)
            problem = (
                "paused inside a tool, which took the pause for a result, so its requests are "
                "withdrawn. Run a delegate with `await approvals.run(delegate, ...)`, which waits"
            )
            raise inner.halt(InvalidInputError("delegate", problem))


def require_watched(ctx: RunContext[Any]) -> None:
    """The second check, from a public hook: a release that bypasses the wrapper stops the run."""
    guards = scope.current().guards
    if not any(getattr(guard.caller, "run_id", None) == ctx.run_id for guard in guards):
        problem = (
            "no longer runs tools through the method that answerseal watches, so a delegate could "
            "pass the gate by. Install a release that the [pydantic-ai] extra allows"
        )
        raise scope.current().halt(InvalidInputError("pydantic_ai", problem))


def refuse_output_function(output: OutputContext) -> None:
    """An output function ends the run, and so has no way to pause for a person."""
    above = scope.current()
    if not (output.has_function and above.guards):
        return
    names = [output.function_name] if output.function_name else []
    if output.object_def and not names:  # A union's schema tags each function with its name.
        names = re.findall(r'"const": "(\w+)"', json.dumps(output.object_def.json_schema))
    if tool := output.tool_call and output.tool_call.tool_name:
        # The framework's default name would put every output function under `*`, exempt or not.
        in_full = any(guard.judge.rules.gives_in_full(tool) for guard in above.guards)
        names += [tool] if in_full or not tool.startswith("final_result") else []
    for name in filter(above.chooses, names):
        problem = (
            f"covers {name!r}, an output function, which cannot be held and was not run. Make "
            "it a tool, or exempt it by name"
        )
        raise above.halt(InvalidInputError("approve", problem))


@cache
def install() -> None:
    _watch_tools()
    _watch_outputs()


def _watch_outputs() -> None:
    """Every run's output goes through a `CombinedCapability`, even if that holds none."""
    original = CombinedCapability.wrap_output_process

    @wraps(original)
    async def wrap_output_process(
        self: CombinedCapability[Any], ctx: RunContext[Any], **options: Any
    ) -> Any:
        refuse_output_function(options["output_context"])
        return await original(self, ctx, **options)

    CombinedCapability.wrap_output_process = wrap_output_process  # type: ignore[method-assign]


def _watch_tools() -> None:
    original = ToolManager.execute_tool_call

    @wraps(original)
    async def execute_tool_call(
        self: ToolManager[Any], validated: ValidatedToolCall[Any], **options: Any
    ) -> Any:
        name, gates, above = validated.call.tool_name, _gates(validated.ctx), scope.current()
        above.raise_if_halted()
        if above.chooses(name) and not any(each._gate.judge.chooses(name) for each in gates):
            problem = (
                f"names {name!r}, which a delegate called without passing the gate, and it was not "
                "run. Give the delegate the ApprovalCapability too, and run it with "
                "`await approvals.run(delegate, ...)`"
            )
            raise above.halt(InvalidInputError("approve", problem))
        async with beneath(validated.ctx):
            return await original(self, validated, **options)

    ToolManager.execute_tool_call = execute_tool_call  # type: ignore[method-assign]
