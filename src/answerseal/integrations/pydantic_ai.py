"""Approvals and questions for Pydantic AI agents. Extra: `[pydantic-ai]`."""

import copy
import uuid
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NoReturn, Self, Unpack
from weakref import WeakValueDictionary

from answerseal._errors import InvalidInputError
from answerseal._gate import parameters, questions, scope, steps
from answerseal._gate.core import GateCore
from answerseal._gate.errors import TurnAbortedError
from answerseal._gate.options import Options, Place
from answerseal._gate.parameters import Parameters, Purpose, as_sent
from answerseal._gate.questions import ASK_QUESTION
from answerseal._gate.steps import Approved, Exempt, Pause, Replay, Stop, Tell
from answerseal._gate.waiting import Waiter
from answerseal._model import Occurrence, ToolCall
from answerseal._threads import on_thread
from answerseal._worker import BaseAsyncWorker, BaseWorker
from answerseal.integrations._errors import missing_extra

try:
    from pydantic import TypeAdapter, ValidationError
    from pydantic_ai import (
        AbstractToolset,
        AgentRunResult,
        ApprovalRequired,
        DeferredToolRequests,
        DeferredToolResults,
        FunctionToolset,
        ModelResponse,
        ModelRetry,
        RunContext,
        Tool,
        ToolCallPart,
        ToolDefinition,
        ToolFailed,
        ToolReturn,
        ToolsetTool,
        UserPromptPart,
        WrapperToolset,
    )
    from pydantic_ai.agent import AbstractAgent
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.models import ModelRequestContext

    from answerseal.integrations._pydantic_ai.watch import (
        Gated,
        beneath,
        install,
        refuse_output_function,
        require_watched,
    )
except ImportError as error:
    raise missing_extra("pydantic-ai", error) from error

__all__ = ["ApprovalCapability"]

_TURN = "answerseal_turn"


@dataclass
class _Validated:
    """What validation saw of one guarded call."""

    place: Place
    proposed: ToolCall
    edit: ToolCall | None  # what was validated in its place
    args: dict[str, Any] | None = None  # a copy of what the validator gave
    invalid: bool = False


class ApprovalCapability(Gated):
    """Holds chosen tools until a signed approval covers the call, and adds `ask_question`.

    The agent needs `DeferredToolRequests` among its output types. Pass `conversation_id=` to each
    run if clients hold the history, which otherwise names it. A setting that is a function gets
    the `RunContext`. docs/integrations.md lists the options.
    """

    def __init__(self, worker: BaseWorker | BaseAsyncWorker, **options: Unpack[Options]) -> None:
        self._gate = GateCore(worker, options, Options.__annotations__, tools_are_known=True)
        self._seen: dict[str | None, _Validated] = {}
        self._need_approval: set[str] = set()
        self._stop: Stop | None = None
        self._asked_model = False
        self._agents: WeakValueDictionary[int, AbstractAgent[Any, Any]] = WeakValueDictionary()
        install()

    def waiting(self, result: AgentRunResult[Any] | DeferredToolRequests) -> list[Occurrence]:
        """The requests that a run's result, or its output, is paused on.

        A tool that saves its delegate's pause, to resume it later, must call this before it
        returns. Otherwise the requests are withdrawn, and the run ends with `InvalidInputError`.
        """
        waiting = _paused_on(result.output if isinstance(result, AgentRunResult) else result)
        for at in waiting:  # A tool that asks this of its delegate has seen the pause.
            scope.current().pauses.pop(at, None)
        return waiting

    def wake(self, requests: DeferredToolRequests) -> DeferredToolResults:
        """The `deferred_tool_results` that send our calls back to the gate. It decides nothing.

        Add results for any other deferred call: a resume must cover them all.
        """
        if not isinstance(requests, DeferredToolRequests):
            raise InvalidInputError("requests", "must be a paused run's DeferredToolRequests")
        ids = [call.tool_call_id for call in requests.approvals]
        ours = {
            id: requests.metadata[id] for id in ids if steps.paused_on(requests.metadata.get(id))
        }
        # The metadata names each call's turn, for a history that has lost it.
        return DeferredToolResults(approvals=dict.fromkeys(ours, True), metadata=ours)

    async def run(
        self,
        agent: AbstractAgent[Any, Any],
        user_prompt: Any = None,
        *,
        wait: float | None = None,
        **kwargs: Any,
    ) -> AgentRunResult[Any]:
        """`agent.run`, waiting for decisions and resuming until it needs no more.

        The paused result is returned if a pause outlasts `wait` seconds, or holds another's call.

        After an abort of the agent's own call, `capture_run_messages()` holds a history that can
        take a new prompt.
        """
        waiter = Waiter(self._gate, wait)
        result: AgentRunResult[Any] = await agent.run(user_prompt, **kwargs)
        while self._can_resume(result) and await waiter.wait_async(_paused_on(result.output)):
            result = await agent.run(**self._resuming(result, kwargs))
        return result

    def run_sync(
        self,
        agent: AbstractAgent[Any, Any],
        user_prompt: Any = None,
        *,
        wait: float | None = None,
        **kwargs: Any,
    ) -> AgentRunResult[Any]:
        """`run`, on `agent.run_sync`."""
        waiter = Waiter(self._gate, wait)
        result: AgentRunResult[Any] = agent.run_sync(user_prompt, **kwargs)
        while self._can_resume(result) and waiter.wait(_paused_on(result.output)):
            result = agent.run_sync(**self._resuming(result, kwargs))
        return result

    def _can_resume(self, result: AgentRunResult[Any]) -> bool:
        output = result.output
        return bool(_paused_on(output)) and output.remaining(self.wake(output)) is None

    def _resuming(self, result: AgentRunResult[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        # The usage is carried over so that limits hold for the whole. A run id is never reused.
        return {name: kwargs[name] for name in kwargs.keys() - {"run_id", "conversation"}} | {
            "message_history": result.all_messages(),
            "deferred_tool_results": self.wake(result.output),
            "conversation_id": result.conversation_id,
            "usage": result.usage,
        }

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        # Inside every other capability, so that none stands between the gate and the tool.
        return CapabilityOrdering(position="innermost", wrapped_by=[AbstractCapability])

    def for_agent(self, agent: AbstractAgent[Any, Any]) -> Self:
        self._agents[id(agent)] = agent
        return self

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own = copy.copy(self)
        own._seen, own._need_approval, own._stop, own._asked_model = {}, set(), None, False
        return own

    def get_toolset(self) -> AbstractToolset[Any] | None:
        if not self._gate.judge.asks():
            return None
        schema = questions.schema()
        return FunctionToolset(
            [Tool.from_schema(_unguarded, ASK_QUESTION, questions.DESCRIPTION, schema)]
        )

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        # `before_tool_execute` hooks run inside `wrap_tool_execute`. Only a toolset comes later.
        return _GuardedToolset(toolset, self)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # Raised only once every call has its result, and past hooks that swallow tools' errors.
        self._raise_if_stopped()
        scope.current().raise_if_halted()
        self._seen.clear()
        last = request_context.messages[-1].parts
        if not self._asked_model and any(isinstance(part, UserPromptPart) for part in last):
            await on_thread(self._gate.on_new_message, ctx, ctx.conversation_id)
        self._asked_model = True
        return request_context

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        self._raise_if_stopped()  # the step paused on another's call, so no request came
        scope.current().pauses.update(dict.fromkeys(_paused_on(result.output), self._gate))
        return result

    async def on_run_error(self, ctx: RunContext[Any], *, error: BaseException) -> NoReturn:
        if isinstance(error, TurnAbortedError):  # If another hook recovers, `after_run` raises.
            self._stop = Stop(error.occurrence, error.reason)
        raise error

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: Any, output: Any, handler: Any
    ) -> Any:
        async with beneath(ctx):  # An output function may hand over to another agent.
            refuse_output_function(output_context)
            return await handler(output)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        calls = [(call.tool_name, call.tool_call_id) for call in response.tool_calls]
        if not any(self._gate.judge.covers(name) for name, _ in calls):
            return response
        ids = iter(self._gate.judge.unique_ids(calls))
        parts = [
            replace(part, tool_call_id=next(ids) or "") if isinstance(part, ToolCallPart) else part
            for part in response.parts
        ]
        metadata = {**(response.metadata or {}), _TURN: uuid.uuid4().hex}
        return replace(response, parts=parts, metadata=metadata)

    async def before_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: str | dict[str, Any],
    ) -> str | dict[str, Any]:
        if not self._gate.judge.covers(call.tool_name):
            return args
        place, pauses = self._place(ctx, call), scope.current().pauses
        for at in [at for at in pauses if replace(at, index=0) == place.at]:
            pauses.pop(at, None)  # The tool above has resumed its delegate.
        try:
            proposed = as_sent(call.tool_name, args)
        except InvalidInputError as error:
            raise ModelRetry(f"The arguments are invalid. {error}") from None
        # An edit goes in here, so the tool's validators and the later hooks all see it.
        edit = await on_thread(self._gate.edit_of, place.at, proposed)
        self._seen[call.tool_call_id] = _Validated(place, proposed, edit)
        return args if edit is None else edit.args_json

    async def after_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
    ) -> dict[str, Any]:
        if (seen := self._seen.get(call.tool_call_id)) and not seen.invalid:
            seen.args = copy.deepcopy(args)
        return args

    async def on_tool_validate_error(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: str | dict[str, Any],
        error: ValidationError | ModelRetry,
    ) -> dict[str, Any]:
        if seen := self._seen.get(call.tool_call_id):
            seen.invalid = True  # whatever another hook puts in its place was never shown
            if seen.edit is not None:
                problem = (
                    parameters.describe(error) if isinstance(error, ValidationError) else error
                )
                raise ToolFailed(steps.invalid_edit(problem).text)
        raise error

    def _place(self, ctx: RunContext[Any], call: ToolCallPart) -> Place:
        step = next((m for m in reversed(ctx.messages) if isinstance(m, ModelResponse)), None)
        ids = [part.tool_call_id for part in step.tool_calls] if step else []
        if step is None or not call.tool_call_id or ids.count(call.tool_call_id) != 1:
            raise ToolFailed(steps.NO_ID)
        turn_id = (step.metadata or {}).get(_TURN)
        for at in steps.paused_on(ctx.tool_call_metadata):
            turn_id = turn_id or (at.call_id == call.tool_call_id and at.turn_id)
        if not turn_id:
            problem = (
                f"has lost the last response's metadata[{_TURN!r}], which names the turn. Keep the "
                "paused run's DeferredToolRequests, and resume with `approvals.wake(requests)`"
            )
            raise InvalidInputError("message_history", problem)
        names, agent = (
            (ctx.conversation_id, turn_id, call.tool_call_id),
            ctx.agent.name if ctx.agent else None,
        )
        return self._gate.settings.locate(ctx, *names, agent=agent, said=step.text)

    def _delegates_tools(self, ctx: RunContext[Any]) -> set[str]:
        """The function tools of the other agents that have this capability."""
        others = [agent for agent in self._agents.values() if agent is not ctx.agent]
        toolsets = [each for agent in others for each in agent.toolsets]
        return {
            name for each in toolsets if isinstance(each, FunctionToolset) for name in each.tools
        }

    def _raise_if_stopped(self) -> None:
        if self._stop is not None:
            raise scope.current().halt(TurnAbortedError(self._stop.at, self._stop.reason))

    def _hold_back(self, step: Pause | Tell | Stop) -> NoReturn:
        if isinstance(step, Pause):
            raise ApprovalRequired(step.to_dict())
        if isinstance(step, Stop):
            self._stop = step
        raise ToolFailed(step.text)


@dataclass
class _GuardedToolset(WrapperToolset[Any]):
    owner: ApprovalCapability

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        judge, tools = self.owner._gate.judge, dict(await super().get_tools(ctx))
        try:
            judge.check_names(tools.keys() | self.owner._delegates_tools(ctx))
        except InvalidInputError as error:
            raise scope.current().halt(error) from None
        for name, tool in tools.items():
            # `requires_approval=True` would pause before the gate, and nobody would be asked.
            if judge.chooses(name) and tool.tool_def.kind == "unapproved":
                tools[name] = replace(tool, tool_def=replace(tool.tool_def, kind="function"))
                self.owner._need_approval.add(name)
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        require_watched(ctx)
        owner, gate = self.owner, self.owner._gate
        seen = owner._seen.get(ctx.tool_call_id)
        if seen is None and not gate.judge.covers(name):
            return await super().call_tool(name, tool_args, ctx, tool)
        if seen is None or seen.args is None or seen.args != tool_args:
            owner._hold_back(Tell(steps.CHANGED))
        place, proposed = seen.place, seen.proposed
        known = _parameters(seen, tool, ctx, needs_approval=name in owner._need_approval)
        step = await on_thread(gate.review, place, proposed.name, proposed.args_json, known)
        if (
            isinstance(step, Approved | Exempt)
            and (step.call if step.edited else None) != seen.edit
        ):
            step = Pause((place.at,))  # the edit landed after validation, so go round again
        if isinstance(step, Exempt):
            return await super().call_tool(name, tool_args, ctx, tool)
        step = await gate.claim_async(place, step)
        if isinstance(step, Replay):
            return _decode(step.result)
        if isinstance(step, Tell) and not step.failed:
            return step.text
        if not isinstance(step, Approved | Exempt):
            owner._hold_back(step)
        try:
            result = await super().call_tool(name, tool_args, ctx, tool)
        except (ModelRetry, ToolFailed) as error:
            if step.note:
                error.message = f"{step.note}\n\n{error.message}"
            raise
        result = _annotate(result, step.note) if step.note else result
        await gate.keep_async(place.at, partial(_encode, result))
        return result


def _parameters(
    seen: _Validated, tool: ToolsetTool[Any], ctx: RunContext[Any], *, needs_approval: bool
) -> Parameters:
    schema = tool.tool_def.parameters_json_schema
    # A tool that is made from a JSON schema, as MCP's are, has no validator of its own. Its
    # arguments come out of validation as they went in.
    is_bare = seen.args == (seen.edit or seen.proposed).args

    def parse(call: ToolCall, purpose: Purpose) -> dict[str, Any]:
        defaults = parameters.parse(schema, call, purpose) if is_bare or purpose == "edit" else {}
        if seen.args is not None and (call if purpose == "edit" else None) == seen.edit:
            return (defaults if is_bare else {}) | copy.deepcopy(seen.args)
        try:
            context = ctx.validation_context
            args = tool.args_validator.validate_json(call.args_json, context=context)
        except ValidationError as error:
            raise parameters.describe(error) from None
        return (defaults if is_bare else {}) | dict(args)

    return Parameters(parse, lambda: schema, needs_approval)


def _paused_on(output: object) -> list[Occurrence]:
    pauses = output.metadata.values() if isinstance(output, DeferredToolRequests) else ()
    return [at for value in pauses for at in steps.paused_on(value)]


def _unguarded(**_: Any) -> NoReturn:
    raise InvalidInputError(ASK_QUESTION, "works only behind its ApprovalCapability")


def _annotate(result: Any, note: str) -> Any:
    if isinstance(result, ToolReturn):
        return replace(result, return_value=_annotate(result.return_value, note))
    return f"{note}\n\n{result}" if isinstance(result, str) else [note, result]


@cache
def _returns() -> TypeAdapter[list[ToolReturn[Any]]]:
    return TypeAdapter(
        list[ToolReturn[Any]], config={"ser_json_bytes": "base64", "val_json_bytes": "base64"}
    )


def _encode(result: Any) -> dict[str, Any]:
    wrapped = isinstance(result, ToolReturn)
    text = _returns().dump_json([result if wrapped else ToolReturn(result)], by_alias=True)
    return {"wrapped": wrapped, "json": text.decode()}


def _decode(stored: dict[str, Any]) -> Any:
    [result] = _returns().validate_json(stored["json"])
    return result if stored["wrapped"] else result.return_value
