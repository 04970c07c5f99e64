"""Approvals and questions for LangChain agents and LangGraph graphs. Extra: `[langgraph]`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Annotated, Any, NotRequired, TypeVar, Unpack

from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence
from answerseal._worker import BaseAsyncWorker, BaseWorker
from answerseal.integrations import _questions, _scope, _steps
from answerseal.integrations._core import GateCore
from answerseal.integrations._errors import TurnAbortedError, missing_extra
from answerseal.integrations._rules import ASK_QUESTION, Options, Place
from answerseal.integrations._scope import Guard
from answerseal.integrations._steps import Approved, Exempt, Pause, Replay, Stop, Tell
from answerseal.integrations._waiting import Waiter

try:
    from langchain.agents.middleware import (
        AgentMiddleware,
        AgentState,
        ModelRequest,
        ModelResponse,
        ToolCallRequest,
    )
    from langchain.agents.middleware.types import PrivateStateAttr
    from langchain_core.messages import AIMessage, ToolMessage
    from langchain_core.runnables import Runnable, RunnableConfig
    from langchain_core.tools import BaseTool, StructuredTool
    from langgraph.checkpoint.base import BaseCheckpointSaver
    from langgraph.config import get_config
    from langgraph.errors import GraphInterrupt
    from langgraph.prebuilt import ToolNode, ToolRuntime
    from langgraph.runtime import Runtime
    from langgraph.types import Command, interrupt

    from answerseal.integrations import _langchain_tools as _tools
    from answerseal.integrations._langchain_tools import Result
    from answerseal.integrations._langchain_watch import AbortedError, watched
except ImportError as error:
    raise missing_extra("langgraph", error) from error

__all__ = ["ApprovalMiddleware"]

T = TypeVar("T")
_STOPPED = "answerseal_stopped"


def _latest(_: object, new: T) -> T:
    return new


@dataclass(frozen=True)
class _Admitted:
    """A request to hand on. `claimed` is set if it took an approval."""

    request: ToolCallRequest
    claimed: Place | None = None
    note: str = ""


class _State(AgentState[Any]):
    # The abort that ends this run. It is no message, since other middleware rewrites those.
    answerseal_stopped: NotRequired[Annotated[dict[str, Any], PrivateStateAttr, _latest]]


class ApprovalMiddleware(AgentMiddleware[Any, Any, Any]):
    """Holds chosen tools until a signed approval covers the call, and adds `ask_question`.

    The agent needs a checkpointer and a `thread_id`, which is the conversation. It pauses with an
    interrupt. Wake it with `agent.invoke(None, config)`: a resume's value is ignored. A setting
    that is a function gets the `ToolRuntime`. docs/integrations.md lists the options.
    """

    state_schema = _State

    def __init__(self, worker: BaseWorker | BaseAsyncWorker, **options: Unpack[Options]) -> None:
        self._gate = GateCore(worker, options)
        self.tools = [_ask_tool()] if self._gate.rules.asks() else []

    def waiting(self, result: Any) -> list[Occurrence]:
        """The requests that a run's result, or a state snapshot, is paused on."""
        if isinstance(result, Mapping):
            interrupts = result.get("__interrupt__", ())
        else:
            interrupts = getattr(result, "interrupts", ())
        return [at for item in interrupts for at in _steps.paused_on(item.value)]

    def run(
        self,
        agent: Runnable[Any, Any],
        input: Any,
        config: RunnableConfig,
        *,
        wait: float | None = None,
        **kwargs: Any,
    ) -> Any:
        """`agent.invoke`, waiting for decisions and resuming until it needs no more.

        If a pause outlasts `wait` seconds, the paused result is returned.
        """
        waiter = Waiter(self._gate, wait)
        with watched(Guard(self._gate.rules, None), in_tool=False):
            if self._supersedes(input):
                self._withdraw(self._paused(agent, config))
            result = agent.invoke(input, config, **kwargs)
            while (waiting := self.waiting(result)) and waiter.wait(waiting):
                if _moved_on(waiting, self._paused(agent, _at_latest(config))):
                    break
                result = agent.invoke(None, _at_latest(config), **kwargs)
        return result

    async def arun(
        self,
        agent: Runnable[Any, Any],
        input: Any,
        config: RunnableConfig,
        *,
        wait: float | None = None,
        **kwargs: Any,
    ) -> Any:
        """`run`, on `agent.ainvoke`."""
        waiter = Waiter(self._gate, wait)
        with watched(Guard(self._gate.rules, None), in_tool=False):
            if self._supersedes(input):
                await asyncio.to_thread(self._withdraw, await self._apaused(agent, config))
            result = await agent.ainvoke(input, config, **kwargs)
            while (waiting := self.waiting(result)) and await waiter.wait_async(waiting):
                if _moved_on(waiting, await self._apaused(agent, _at_latest(config))):
                    break
                result = await agent.ainvoke(None, _at_latest(config), **kwargs)
        return result

    def tool_node(self, tools: Sequence[BaseTool | Callable[..., Any]]) -> ToolNode:
        """A guarded `ToolNode` for a graph of your own. Bind `self.tools` to the model too."""
        siblings = _tools.Siblings()

        # No hook of ours stands before such a graph's model, so an abort is raised here.
        def wrap(request: ToolCallRequest, handler: Any) -> Result:
            return _unless_stopped(self.wrap_tool_call(request, handler))

        async def awrap(request: ToolCallRequest, handler: Any) -> Result:
            async with siblings.together(request):
                return _unless_stopped(await self.awrap_tool_call(request, handler))

        return ToolNode([*tools, *self.tools], wrap_tool_call=wrap, awrap_tool_call=awrap)

    def before_agent(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        """New input puts an end to what the thread's last run left open or stopped."""
        info = runtime.execution_info
        if info is not None and "|" not in info.checkpoint_ns:  # A nested graph has a longer one.
            self._gate.on_new_message(_as_tool_runtime(state, runtime), info.thread_id)
        return {_STOPPED: {}} if state.get(_STOPPED) else None

    def after_agent(self, state: Any, runtime: Runtime[Any]) -> None:
        """A tool that returns directly, or a hook that jumps, ends a run with no model call."""
        _raise_if_stopped(state)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        _raise_if_stopped(request.state)
        return self._with_unique_ids(handler(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        _raise_if_stopped(request.state)
        return self._with_unique_ids(await handler(request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        entry = self._admit(request) if self._guards(request) else _Admitted(request)
        if not isinstance(entry, _Admitted):
            return entry
        try:
            with watched(Guard(self._gate.rules, request.runtime)):
                result = handler(entry.request)
        except TurnAbortedError as error:
            return _stop(request, Stop(error.occurrence, error.reason))
        return self._finish(entry, result)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        guards = self._guards(request)
        entry = await asyncio.to_thread(self._admit, request) if guards else _Admitted(request)
        if not isinstance(entry, _Admitted):
            return entry
        try:
            with watched(Guard(self._gate.rules, request.runtime)):
                result = await handler(entry.request)
        except TurnAbortedError as error:
            return _stop(request, Stop(error.occurrence, error.reason))
        return await asyncio.to_thread(self._finish, entry, result) if guards else result

    def _supersedes(self, input: object) -> bool:
        """A graph of one's own has no `before_agent`, so `run` also withdraws on new input."""
        return not (input is None or isinstance(input, Command)) and self._gate.withdraws_stale()

    def _withdraw(self, waiting: list[Occurrence] | None) -> None:
        for at in waiting or ():
            self._gate.withdraw(at)

    def _paused(self, agent: Any, config: RunnableConfig) -> list[Occurrence] | None:
        """What the thread is paused on now, or None if the agent cannot say."""
        return self.waiting(agent.get_state(config)) if _has_state(agent, config) else None

    async def _apaused(self, agent: Any, config: RunnableConfig) -> list[Occurrence] | None:
        return self.waiting(await agent.aget_state(config)) if _has_state(agent, config) else None

    def _guards(self, request: ToolCallRequest) -> bool:
        self._gate.rules.warn_of_absent(tool.name for tool in request.runtime.tools)
        return self._gate.rules.covers(request.tool_call["name"])

    def _with_unique_ids(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        """Give a guarded call an id of its own where the provider did not. It is checkpointed."""
        for message in response.result:
            if isinstance(message, AIMessage):
                calls = message.tool_calls
                ids = self._gate.rules.unique_ids([(call["name"], call["id"]) for call in calls])
                for call, call_id in zip(calls, ids, strict=True):
                    call["id"] = call_id
        return response

    def _admit(self, request: ToolCallRequest) -> _Admitted | Result:
        call, tool = request.tool_call, request.tool
        if tool is None:
            return _reply(request, Tell("Not run: the approval middleware was given no such tool."))
        place = self._place(request)
        if place is None:
            return _reply(request, Tell(_steps.NO_ID))
        step = self._gate.review(place, call["name"], call["args"], _tools.parameters(tool))
        if isinstance(step, Approved):
            _discard_resume_values()
            step = self._gate.claim(place, step)
        if isinstance(step, Pause):
            # Old resume values come back one by one and decide nothing. The last call raises.
            while True:
                interrupt(step.to_dict())
        if isinstance(step, Stop):
            return _stop(request, step)
        if isinstance(step, Tell):
            return _reply(request, step)
        if isinstance(step, Replay):
            replayed: Result = _tools.decode(step.result)
            return replayed
        tool = _tools.pinned(tool, step.call, partial(_reply, request, Tell(_steps.CHANGED)))
        if isinstance(step, Exempt):
            return _Admitted(request.override(tool=tool))
        approved = call.copy()
        if step.edited:
            approved["args"] = step.call.args
        return _Admitted(request.override(tool=tool, tool_call=approved), place, step.note)

    def _finish(self, entry: _Admitted, result: Result) -> Result:
        if entry.claimed is not None:
            if entry.note:
                result = _tools.annotate(result, entry.claimed.at.call_id, entry.note)
            self._gate.keep(entry.claimed.at, partial(_tools.encode, result))
        return result

    def _place(self, request: ToolCallRequest) -> Place | None:
        info, state, call_id = (
            request.runtime.execution_info,
            request.state,
            request.tool_call["id"],
        )
        if info is None or not info.thread_id:
            problem = "is missing from config['configurable']; approvals are bound to the thread"
            raise InvalidInputError("thread_id", problem)
        if isinstance(state, Mapping):
            state = state.get("messages")
        messages = state if isinstance(state, list) else getattr(state, "messages", ())
        step = next((item for item in reversed(messages) if isinstance(item, AIMessage)), None)
        if step is None or not step.id:
            problem = "must hold the step's AIMessage with its id, which names the turn"
            raise InvalidInputError("messages", problem)
        if not call_id or [call["id"] for call in step.tool_calls].count(call_id) != 1:
            return None
        names, agent = (str(info.thread_id), step.id, call_id), step.name
        return self._gate.rules.locate(request.runtime, *names, agent=agent, said=step.text)


def _as_tool_runtime(state: Any, runtime: Runtime[Any]) -> ToolRuntime[Any, Any]:
    """Settings are functions of a `ToolRuntime`, also where no tool is called."""
    return ToolRuntime(
        state=state,
        context=runtime.context,
        config=get_config(),
        stream_writer=runtime.stream_writer,
        tool_call_id=None,
        store=runtime.store,
        execution_info=runtime.execution_info,
        server_info=runtime.server_info,
    )


def _ask_tool() -> BaseTool:
    def unguarded(**_: Any) -> str:
        raise InvalidInputError(ASK_QUESTION, "works only behind its ApprovalMiddleware")

    return StructuredTool(
        name=ASK_QUESTION,
        description=_questions.DESCRIPTION,
        args_schema=_questions.schema(),
        func=unguarded,
    )


def _reply(request: ToolCallRequest, step: Tell) -> ToolMessage:
    return ToolMessage(
        step.text,
        name=request.tool_call["name"],
        tool_call_id=request.tool_call["id"] or "",
        status="error" if step.failed else "success",
    )


def _stop(request: ToolCallRequest, step: Stop) -> Command[Any]:
    """The error is raised only once every call has its message, so the thread can take input."""
    stopped = {"at": step.at.to_dict(), "reason": step.reason}
    message = _reply(request, Tell(step.text))
    message.artifact = {_STOPPED: stopped}
    return Command(update={"messages": [message], _STOPPED: stopped})


def _raise_if_stopped(state: Mapping[str, Any]) -> None:
    stop = state.get(_STOPPED)
    for message in takewhile(lambda m: isinstance(m, ToolMessage), reversed(state["messages"])):
        if isinstance(message.artifact, dict):
            stop = stop or message.artifact.get(_STOPPED)
    if stop:
        error = AbortedError(Occurrence.from_dict(stop["at"]), stop["reason"])
        raise _scope.current().halt(error)


def _unless_stopped(result: Result) -> Result:
    if (
        isinstance(result, Command)
        and isinstance(result.update, dict)
        and _STOPPED in result.update
    ):
        _raise_if_stopped(result.update)
    return result


def _discard_resume_values() -> None:
    """Values that were sent to wake the gate must not answer some later `interrupt()`."""
    with suppress(GraphInterrupt):
        while True:
            interrupt(None)


def _has_state(agent: object, config: RunnableConfig) -> bool:
    saves = isinstance(getattr(agent, "checkpointer", None), BaseCheckpointSaver)
    return saves and "thread_id" in config.get("configurable", {}) and not _scope.current().in_tool


def _moved_on(waiting: list[Occurrence], now: list[Occurrence] | None) -> bool:
    """New input has paused the thread elsewhere, or is running. It is not ours to resume."""
    return now is not None and set(waiting).isdisjoint(now)


def _at_latest(config: RunnableConfig) -> RunnableConfig:
    """Resuming from the checkpoint that a fork began at would fork again, for ever."""
    configurable = dict(config.get("configurable", {}))
    configurable.pop("checkpoint_id", None)
    return {**config, "configurable": configurable}
