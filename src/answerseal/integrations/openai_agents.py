"""Approvals and questions for the OpenAI Agents SDK. Extra: `[openai-agents]`."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Unpack, cast

from answerseal._errors import InvalidInputError
from answerseal._gate import scope
from answerseal._gate.core import GateCore
from answerseal._gate.options import Options
from answerseal._gate.questions import ASK_QUESTION
from answerseal._gate.scope import EnclosingGate
from answerseal._gate.steps import Pause
from answerseal._gate.waiting import Waiter
from answerseal._model import Occurrence, fields
from answerseal._threads import on_thread
from answerseal._worker import BaseAsyncWorker, BaseWorker
from answerseal.integrations._errors import missing_extra

try:
    from agents import (
        Agent,
        RunContextWrapper,
        Runner,
        RunResult,
        RunResultStreaming,
        RunState,
        ToolApprovalItem,
    )

    from answerseal.integrations._openai.tools import Guarded, ask_tool, carry_turns, is_rejected
    from answerseal.integrations._openai.watch import ProtectedConfig, TurnHooks, install, names_of
except ImportError as error:
    raise missing_extra("openai-agents", error) from error

__all__ = ["ApprovalGuard"]


class ApprovalGuard:
    """Holds chosen tools until a signed approval covers the call, and adds `ask_question`.

    Each run needs a context with a `conversation_id`: a dict, or an object that also has a dict
    named `answerseal`. The guard keeps its turn ids there. A setting that is a function gets the
    `RunContextWrapper`. docs/integrations.md lists the options.
    """

    def __init__(self, worker: BaseWorker | BaseAsyncWorker, **options: Unpack[Options]) -> None:
        self._gate = GateCore(worker, options, Options.__annotations__, tools_are_known=True)
        install()

    def protect(self, *agents: Agent[Any]) -> None:
        """Guard these agents in place, and every `Agent` in their `handoffs`.

        List an agent that is behind `handoff()` or `as_tool()` yourself: one that is left out and
        has a chosen tool ends any run that reaches it. Raises `InvalidInputError`, and changes
        nothing, if a chosen tool is absent or cannot be guarded.

        A tool that only a subclass's `get_all_tools` gives is held too, but must be listed in
        `may_be_absent`. An edit must pass the tool's input guardrails.
        """
        judge, found = self._gate.judge, _with_handoffs(agents)
        names = {name for agent in found for tool in agent.tools for name in names_of(tool)}
        if not any(
            agent.mcp_servers for agent in found
        ):  # Otherwise the tools are known only in a run.
            judge.check_names(names)
        if any(isinstance(agent.hooks, TurnHooks) for agent in found):
            raise InvalidInputError("agents", "holds one that is already protected")
        if judge.asks() and ASK_QUESTION in names:
            raise InvalidInputError("ask_question", "is the name of a tool that an agent has")
        changes = []
        for agent in found:
            hooks = TurnHooks(self._gate, agent, found)
            tools = hooks.guard([*agent.tools, *([ask_tool()] if judge.asks() else [])])
            changes.append((agent, tools, hooks))
        for agent, tools, hooks in changes:
            config = ProtectedConfig(agent.mcp_config)
            config.judge = judge
            agent.tools, agent.hooks, agent.mcp_config = tools, hooks, cast(Any, config)

    def waiting(self, result: RunResult | RunResultStreaming) -> list[Occurrence]:
        """The requests that a run's result is paused on."""
        return [
            at
            for item, guarded in self._ours(result.interruptions)
            for at in guarded.requests(result.context_wrapper, item)
        ]

    def wake(self, state: RunState[Any, Any], *, context: Any = None) -> RunState[Any, Any]:
        """Mark the decided calls in `state` to go back to the gate, and return it.

        It decides nothing, and leaves open requests and others' interruptions paused. A call that
        you have rejected stays so, and its request is withdrawn. If you will resume with a new
        `context`, pass it here too, and it is given the state's turn ids.

        It blocks briefly on the store. Do not call `state.approve` on an open request: a tool that
        has started cannot pause, so the model is told that nobody has decided.
        """
        ours = list(self._ours(fields.instance("state", state, RunState).get_interruptions()))
        run = _context_of(state) if ours else RunContextWrapper(None)
        if ours and context is not None:
            old, run = (
                run,
                context if isinstance(context, RunContextWrapper) else RunContextWrapper(context),
            )
            carry_turns(old.context, run.context)
        for item, guarded in ours:
            if is_rejected(state, item):
                guarded.withdraw(run, item)
            elif not isinstance(guarded.review(run, item.call_id, item.arguments or ""), Pause):
                state.approve(item)
        return state

    async def run(
        self, agent: Agent[Any], input: Any, *, wait: float | None = None, **kwargs: Any
    ) -> RunResult:
        """`Runner.run`, waiting for decisions and resuming until it needs no more.

        If a pause outlasts `wait` seconds, the paused result is returned.

        Once a tool has started, the SDK wraps every error but `TurnAbortedError` in `UserError`.
        """
        waiter = Waiter(self._gate, wait)
        with scope.entered([EnclosingGate(self._gate.judge, None)], in_tool=False):
            while True:
                if isinstance(input, RunState):
                    await on_thread(partial(self.wake, input, context=kwargs.get("context")))
                result = await Runner.run(agent, input, **kwargs)
                if not any(self._ours(result.interruptions)):
                    return result
                if not await waiter.wait_async(await on_thread(self.waiting, result)):
                    return result
                input, kwargs = result.to_state(), _resuming(kwargs)

    def run_sync(
        self, agent: Agent[Any], input: Any, *, wait: float | None = None, **kwargs: Any
    ) -> RunResult:
        """`run`, on `Runner.run_sync`."""
        waiter = Waiter(self._gate, wait)
        with scope.entered([EnclosingGate(self._gate.judge, None)], in_tool=False):
            while True:
                if isinstance(input, RunState):
                    self.wake(input, context=kwargs.get("context"))
                result = Runner.run_sync(agent, input, **kwargs)
                if not (
                    any(self._ours(result.interruptions)) and waiter.wait(self.waiting(result))
                ):
                    return result
                input, kwargs = result.to_state(), _resuming(kwargs)

    def _ours(self, items: list[ToolApprovalItem]) -> Iterator[tuple[ToolApprovalItem, Guarded]]:
        for item in items:
            hooks = item.agent.hooks
            guarded = hooks.find(item.raw_item) if isinstance(hooks, TurnHooks) else None
            if guarded is not None and guarded.gate is self._gate:
                yield item, guarded


def _with_handoffs(agents: tuple[Agent[Any], ...]) -> list[Agent[Any]]:
    found: dict[int, Agent[Any]] = {}
    queue = [fields.instance("agents", agent, Agent) for agent in agents]
    for agent in queue:
        if id(agent) not in found:
            found[id(agent)] = agent
            queue.extend(target for target in agent.handoffs if isinstance(target, Agent))
    return list(found.values())


def _context_of(state: RunState[Any, Any]) -> RunContextWrapper[Any]:
    """A state shows its context only by serialising it: a mapping as it is, others to a hook."""
    objects: list[object] = []

    def capture(context: object) -> dict[str, Any]:
        objects.append(context)
        return {}

    mapping = state.to_json(context_serializer=capture)["context"]["context"]
    return RunContextWrapper(objects[0] if objects else mapping)


def _resuming(kwargs: dict[str, Any]) -> dict[str, Any]:
    """The state carries these, and a second `context` would replace the one with the turn ids."""
    return {name: kwargs[name] for name in kwargs.keys() - {"context", "previous_response_id"}}
