"""Approvals and questions for LangChain agents and LangGraph graphs. Extra: `[langgraph]`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Annotated, Any, NotRequired, TypeVar, Unpack, cast

from answerseal._errors import InvalidInputError
from answerseal._gate import questions, scope, steps
from answerseal._gate.core import GateCore
from answerseal._gate.errors import TurnAbortedError
from answerseal._gate.options import Options, Place
from answerseal._gate.questions import ASK_QUESTION
from answerseal._gate.scope import EnclosingGate
from answerseal._gate.steps import Approved, Pause, Replay, Step, Stop, Tell
from answerseal._gate.waiting import Waiter
from answerseal._model import Occurrence
from answerseal._threads import on_thread
from answerseal._worker import BaseAsyncWorker, BaseWorker
from answerseal.integrations._errors import missing_extra

try:
    from langchain.agents.middleware import (
        AgentMiddleware,
        AgentState,
        ModelRequest,
        ModelResponse,
        ToolCallRequest,
    )
    from langchain.agents.middleware.types import PrivateStateAttr
    from langchain_core.messages import AIMessage, RemoveMessage, ToolCall, ToolMessage
    from langchain_core.runnables import Runnable, RunnableConfig
    from langchain_core.tools import BaseTool, StructuredTool
    from langgraph.checkpoint.base import BaseCheckpointSaver
    from langgraph.config import get_config
    from langgraph.errors import GraphInterrupt
    from langgraph.graph.message import REMOVE_ALL_MESSAGES
    from langgraph.prebuilt import ToolNode, ToolRuntime
    from langgraph.runtime import Runtime
    from langgraph.types import Command, interrupt

    from answerseal.integrations._langgraph import history, node
    from answerseal.integrations._langgraph import tools as _tools
    from answerseal.integrations._langgraph.tools import Result
    from answerseal.integrations._langgraph.watch import (
        AbortedError,
        check_names,
        require_watched,
        watched,
    )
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


class _AbortState(AgentState[Any]):
    # The abort that ends this run. It is no message, since other middleware rewrites those.
    answerseal_stopped: NotRequired[Annotated[dict[str, Any], PrivateStateAttr, _latest]]


class ApprovalMiddleware(AgentMiddleware[Any, Any, Any]):
    """Holds chosen tools until a signed approval covers the call, and adds `ask_question`.

    The agent needs a checkpointer and a `thread_id`, which is the conversation. It pauses with an
    interrupt. Wake it with `agent.invoke(None, config)`: a resume's value is ignored. A setting
    that is a function gets the `ToolRuntime`. docs/integrations.md lists the options.
    """

    state_schema = _AbortState

    def __init__(self, worker: BaseWorker | BaseAsyncWorker, **options: Unpack[Options]) -> None:
        self._gate = GateCore(worker, options, Options.__annotations__, tools_are_known=True)
        self.tools = [_ask_tool()] if self._gate.judge.asks() else []
        self._has_tool_node = False

    def waiting(self, result: Any) -> list[Occurrence]:
        """The requests that a run's result, or a state snapshot, is paused on."""
        if isinstance(result, Mapping):
            interrupts = result.get("__interrupt__", ())
        else:
            interrupts = getattr(result, "interrupts", ())
        return [at for item in interrupts for at in steps.paused_on(item.value)]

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
        with watched(EnclosingGate(self._gate.judge, None), in_tool=False):
            if _is_new(input):
                input = self._supersede(_snapshot(agent, config), input)
            result = agent.invoke(input, config, **kwargs)
            while (waiting := self.waiting(result)) and waiter.wait(waiting):
                if self._moved_on(waiting, _snapshot(agent, _at_latest(config))):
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
        with watched(EnclosingGate(self._gate.judge, None), in_tool=False):
            if _is_new(input):
                snapshot = await _asnapshot(agent, config)
                input = await on_thread(self._supersede, snapshot, input)
            result = await agent.ainvoke(input, config, **kwargs)
            while (waiting := self.waiting(result)) and await waiter.wait_async(waiting):
                if self._moved_on(waiting, await _asnapshot(agent, _at_latest(config))):
                    break
                result = await agent.ainvoke(None, _at_latest(config), **kwargs)
        return result

    def tool_node(self, tools: Sequence[BaseTool | Callable[..., Any]]) -> ToolNode:
        """A guarded `ToolNode` for a graph of your own. Bind `self.tools` to the model too.

        The graph's state needs `messages`. The node starts none of a step's calls until all are
        decided, and refuses a repeated or missing call id. An abort leaves the step's calls without
        results. New input gives results to the calls that it overtakes only through `run`.
        """
        siblings, self._has_tool_node = node.Siblings(), True

        # No hook of ours stands before such a graph's model, so an abort is raised here.
        def wrap(request: ToolCallRequest, handler: Any) -> Result:
            return _unless_stopped(self.wrap_tool_call(request, handler))

        async def awrap(request: ToolCallRequest, handler: Any) -> Result:
            async with siblings.together(request):
                return _unless_stopped(await self.awrap_tool_call(request, handler))

        def pause_of(request: ToolCallRequest) -> Pause | None:
            step = self._review(request)[1] if self._guards(request) else None
            if isinstance(step, Stop):
                _unless_stopped(_stop(request, step))
            return step if isinstance(step, Pause) else None

        every = [*tools, *self.tools]
        return node.PatientToolNode(every, pause_of, wrap_tool_call=wrap, awrap_tool_call=awrap)

    def before_agent(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        """New input puts an end to what the thread's last run left open or stopped."""
        info = runtime.execution_info
        update: dict[str, Any] = {_STOPPED: {}} if state.get(_STOPPED) else {}
        if info is None or "|" in info.checkpoint_ns:  # A nested graph's namespace is longer.
            return update or None
        caller, messages = _as_tool_runtime(state, runtime), state["messages"]
        self._gate.on_new_message(caller, info.thread_id)
        if messages and not isinstance(messages[-1], AIMessage):
            closed = history.closed(messages, partial(self._close, caller, info.thread_id))
            if len(closed) > len(messages):
                return {**update, "messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *closed]}
        return update or None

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
        entry: _Admitted | Result = _Admitted(request)
        if self._guards(request):
            place, step = self._review(request)
            entry = _carry_out(request, place, self._gate.claim(place, step) if place else step)
        if not isinstance(entry, _Admitted):
            return entry
        try:
            with watched(EnclosingGate(self._gate.judge, request.runtime)):
                result = handler(entry.request)
        except TurnAbortedError as error:
            return _stop(request, Stop(error.occurrence, error.reason))
        if entry.claimed is not None:
            result = _tools.annotate(result, entry.claimed.at.call_id, entry.note)
            self._gate.keep(entry.claimed.at, partial(_tools.encode, result))
        return result

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        entry: _Admitted | Result = _Admitted(request)
        if self._guards(request):
            place, step = await on_thread(self._review, request)
            step = await self._gate.claim_async(place, step) if place else step
            entry = _carry_out(request, place, step)
        if not isinstance(entry, _Admitted):
            return entry
        try:
            with watched(EnclosingGate(self._gate.judge, request.runtime)):
                result = await handler(entry.request)
        except TurnAbortedError as error:
            return _stop(request, Stop(error.occurrence, error.reason))
        if entry.claimed is not None:
            result = _tools.annotate(result, entry.claimed.at.call_id, entry.note)
            await self._gate.keep_async(entry.claimed.at, partial(_tools.encode, result))
        return result

    def _supersede(self, snapshot: Any, input: Any) -> Any:
        """Withdraw what the thread is paused on, and give the input that also closes its calls.

        A graph of one's own has no `before_agent` to do this.
        """
        if not (waiting := self.waiting(snapshot)):
            return input
        for at in waiting if self._gate.withdraws_stale() else ():
            self._gate.withdraw(at)
        if not (self._has_tool_node and isinstance(input, Mapping) and "messages" in input):
            return input
        close = partial(self._close_in, waiting[0].tenant_id, waiting[0].conversation_id)
        stored, new = snapshot.values.get("messages", []), input["messages"]
        closing = history.closed(stored[-1:], close)[1:]
        return {**input, "messages": [*closing, *(new if isinstance(new, list) else [new])]}

    def _close(self, caller: object, thread_id: object, step: AIMessage, call: ToolCall) -> Any:
        return self._close_in(self._gate.settings.tenant(caller), str(thread_id), step, call)

    def _close_in(self, tenant_id: str, thread_id: str, step: AIMessage, call: ToolCall) -> Any:
        names = {
            "conversation_id": thread_id,
            "turn_id": step.id or "?",
            "call_id": call["id"] or "",
        }
        ending = self._gate.ending(Occurrence(**names, tenant_id=tenant_id, index=0))
        if isinstance(ending, Tell):
            return history.reply(call, ending)
        result = _tools.decode(ending.result)
        is_message = isinstance(result, ToolMessage)
        return result if is_message else history.reply(call, Tell(steps.NOT_KEPT, "done"))

    def _moved_on(self, waiting: list[Occurrence], snapshot: Any) -> bool:
        """New input has paused the thread elsewhere, or is running. It is not ours to resume."""
        return snapshot is not None and set(waiting).isdisjoint(self.waiting(snapshot))

    def _guards(self, request: ToolCallRequest) -> bool:
        require_watched()
        tools = [*request.runtime.tools, *filter(None, [request.tool])]
        check_names(self._gate.judge, {tool.name for tool in tools})
        return self._gate.judge.covers(request.tool_call["name"])

    def _with_unique_ids(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        """Give a guarded call an id of its own where the provider did not. It is checkpointed."""
        for message in response.result:
            if isinstance(message, AIMessage):
                calls = message.tool_calls
                ids = self._gate.judge.unique_ids([(call["name"], call["id"]) for call in calls])
                for call, call_id in zip(calls, ids, strict=True):
                    call["id"] = call_id
        return response

    def _review(self, request: ToolCallRequest) -> tuple[Place | None, Step]:
        call, tool = request.tool_call, request.tool
        if tool is None:
            return None, Tell("Not run: the approval middleware was given no such tool.")
        if (place := self._place(request)) is None:
            return None, Tell(steps.NO_ID)
        return place, self._gate.review(
            place, call["name"], call["args"], _tools.parameters_of(tool)
        )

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
        return self._gate.settings.locate(request.runtime, *names, agent=agent, said=step.text)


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
        description=questions.DESCRIPTION,
        args_schema=questions.schema(),
        func=unguarded,
    )


def _carry_out(request: ToolCallRequest, place: Place | None, step: Step) -> _Admitted | Result:
    if isinstance(step, Pause):
        node.pause(step)
    if isinstance(step, Stop):
        return _stop(request, step)
    if isinstance(step, Tell):
        return history.reply(request.tool_call, step)
    if isinstance(step, Replay):
        replayed: Result = _tools.decode(step.result)
        return replayed
    call, is_claimed = request.tool_call.copy(), isinstance(step, Approved)
    if is_claimed:
        _discard_resume_values()
    if step.edited:
        call["args"] = step.call.args
    tool = _tools.pinned(cast(BaseTool, request.tool), call, once=is_claimed)
    admitted = request.override(tool=tool, tool_call=call)
    return _Admitted(admitted, place if is_claimed else None, step.note)


def _stop(request: ToolCallRequest, step: Stop) -> Command[Any]:
    """The error is raised only once every call has its message, so the thread can take input."""
    stopped = {"at": step.at.to_dict(), "reason": step.reason}
    message = history.reply(request.tool_call, Tell(step.text))
    return Command(update={"messages": [message], _STOPPED: stopped})


def _raise_if_stopped(state: Mapping[str, Any]) -> None:
    stop = state.get(_STOPPED)
    # A checkpoint that an earlier release stored may hold the abort in a message alone.
    for message in takewhile(lambda m: isinstance(m, ToolMessage), reversed(state["messages"])):
        if isinstance(message.artifact, dict):
            stop = stop or message.artifact.get(_STOPPED)
    if stop:
        error = AbortedError(Occurrence.from_dict(stop["at"]), stop["reason"])
        raise scope.current().halt(error)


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


def _is_new(input: object) -> bool:
    return not (input is None or isinstance(input, Command))


def _has_state(agent: object, config: RunnableConfig) -> bool:
    saves = isinstance(getattr(agent, "checkpointer", None), BaseCheckpointSaver)
    return saves and "thread_id" in config.get("configurable", {}) and not scope.current().in_tool


def _snapshot(agent: Any, config: RunnableConfig) -> Any:
    """The thread's state now, or None if the agent cannot say."""
    return agent.get_state(config) if _has_state(agent, config) else None


async def _asnapshot(agent: Any, config: RunnableConfig) -> Any:
    return await agent.aget_state(config) if _has_state(agent, config) else None


def _at_latest(config: RunnableConfig) -> RunnableConfig:
    """Resuming from the checkpoint that a fork began at would fork again, for ever."""
    configurable = dict(config.get("configurable", {}))
    configurable.pop("checkpoint_id", None)
    return {**config, "configurable": configurable}
