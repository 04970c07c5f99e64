"""One guarded tool of the OpenAI Agents SDK, and the turn ids that it keeps in the context."""

import copy
import inspect
import json
import uuid
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from agents import (
    AgentsException,
    FunctionTool,
    ItemHelpers,
    RunContextWrapper,
    RunState,
    ToolApprovalItem,
    ToolInputGuardrailData,
    ToolOriginType,
)
from agents.function_schema import function_schema
from agents.tool import get_function_tool_origin
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from answerseal._errors import InvalidInputError
from answerseal._gate import parameters, questions, scope, steps
from answerseal._gate.core import GateCore
from answerseal._gate.errors import TurnAbortedError
from answerseal._gate.options import Place
from answerseal._gate.questions import ASK_QUESTION
from answerseal._gate.scope import EnclosingGate
from answerseal._gate.steps import Approved, Exempt, Pause, Replay, Step, Stop, Tell
from answerseal._model import Occurrence, ToolCall
from answerseal._model.tool_call import Args
from answerseal._threads import on_thread

_TURNS = "answerseal"
# The text that the model wrote in each run's latest step.
SAID: WeakKeyDictionary[RunContextWrapper[Any], str] = WeakKeyDictionary()


class _SdkAbortError(TurnAbortedError, AgentsException):
    """The SDK lets its own kind of exception out of a tool, and wraps any other."""


class Guarded:
    """`tool` is a copy of the original that goes through the gate."""

    def __init__(self, gate: GateCore, agent_name: str, original: FunctionTool) -> None:
        self.gate, self.name, self._agent_name = gate, original.qualified_name, agent_name
        if is_agent(original):
            problem = f"names {self.name!r}, an agent; choose the tools inside it instead"
            raise InvalidInputError("approve", problem)
        if original.output_json_schema is not None:
            problem = f"names {self.name!r}, whose output schema leaves no room for a denial"
            raise InvalidInputError("approve", problem)
        self._original = original
        schema = _schema(original)
        self._parameters = parameters.of_schema(schema, original.params_json_schema)
        self._is_validated = not isinstance(schema, Mapping)
        self.tool = copy.copy(original)
        self.tool.needs_approval = self._needs_approval
        self.tool.on_invoke_tool = self._invoke

    @staticmethod
    def of(tool: object) -> "Guarded | None":
        """The guard that this tool goes through, if any."""
        invoke = getattr(tool, "on_invoke_tool", None)
        owner = getattr(getattr(invoke, "unscoped", invoke), "__self__", None)
        return owner if isinstance(owner, Guarded) else None

    def stamp(
        self, context: RunContextWrapper[Any], call: ResponseFunctionToolCall, turn_id: str
    ) -> None:
        # An agent that runs as a tool shares its caller's context, so turns are kept by agent. Two
        # runs of one such agent may still use one call id, and then the later gets a new one.
        turns = _turns(context.context).setdefault(self._agent_name, {})
        if scope.current().in_tool and turns.get(call.call_id, turn_id) != turn_id:
            call.call_id = f"call_{uuid.uuid4().hex}"
        turns[call.call_id] = turn_id
        self._place(context, call.call_id)

    def review(self, context: RunContextWrapper[Any], call_id: str | None, args: Args) -> Step:
        return self.gate.review(self._place(context, call_id), self.name, args, self._parameters)

    async def _review_with_its_own_demand(
        self, context: RunContextWrapper[Any], call_id: str, args: Args
    ) -> Step:
        """The guarded copy has lost the tool's own `needs_approval`, so the gate is told of it."""
        step = await on_thread(self.review, context, call_id, args)
        if not (isinstance(step, Exempt) and await self._asks_by_itself(context, call_id, args)):
            return step
        tool = replace(self._parameters, needs_approval=True)
        place = self._place(context, call_id)
        return await on_thread(self.gate.review, place, self.name, args, tool)

    async def _asks_by_itself(
        self, context: RunContextWrapper[Any], call_id: str, args: Args
    ) -> bool:
        own = self._original.needs_approval
        if not callable(own):
            return own
        call = parameters.as_sent(self.name, args)
        if self._is_validated:
            # As in the SDK, a function cannot waive approval of values that the tool will not get.
            validated = self._parameters.parse(call, "pass")
            if repr(sorted(validated.items())) != repr(sorted(call.args.items())):
                return True
        asks = own(context, call.args, call_id)
        return bool(await asks if inspect.isawaitable(asks) else asks)

    async def review_unreadable(
        self, context: RunContextWrapper[Any], agent: Any, call: ResponseFunctionToolCall
    ) -> None:
        """On arguments that are no JSON object, the SDK pauses without asking `needs_approval`."""
        with suppress(InvalidInputError):
            if call.arguments.strip():
                ToolCall(self.name, call.arguments)
                return
        step = await self._review_with_its_own_demand(context, call.call_id, call.arguments)
        if not isinstance(step, Pause):
            context.approve_tool(ToolApprovalItem(agent, call))

    def requests(self, context: RunContextWrapper[Any], item: ToolApprovalItem) -> list[Occurrence]:
        return self.gate.requests_at(self._place(context, item.call_id).at)

    def withdraw(self, context: RunContextWrapper[Any], item: ToolApprovalItem) -> None:
        self.gate.withdraw(self._place(context, item.call_id).at)

    def _place(self, context: RunContextWrapper[Any], call_id: str | None) -> Place:
        conversation_id = member(context.context, "conversation_id")
        if not conversation_id:
            raise InvalidInputError("context", "needs a conversation_id to bind approvals to")
        turns = _turns(context.context).get(self._agent_name)
        turn_id = turns.get(call_id) if isinstance(turns, Mapping) else None
        if not turn_id:
            problem = (
                f"has no turn id for this call: keep its {_TURNS!r}, and the agent's hooks. To "
                "resume with a new context, use the guard's `run`, or `wake(state, context=...)`"
            )
            raise InvalidInputError("context", problem)
        names, said = (conversation_id, turn_id, call_id), SAID.get(context)
        return self.gate.settings.locate(context, *names, agent=self._agent_name, said=said)

    async def _needs_approval(
        self, context: RunContextWrapper[Any], args: dict[str, Any], call_id: str
    ) -> bool:
        return isinstance(await self._review_with_its_own_demand(context, call_id, args), Pause)

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        place = self._place(context, context.tool_call_id)
        step = await self._review_with_its_own_demand(context, context.tool_call_id, arguments)
        if isinstance(step, Exempt):
            return await self._original.on_invoke_tool(context, arguments)
        if isinstance(step, Approved) and step.edited:
            context.tool_arguments = arguments = step.call.args_json
            step = await self._guardrails_refusal(context) or step
        step = await self.gate.claim_async(place, step)
        if isinstance(step, Stop):
            raise scope.current().halt(_SdkAbortError(step.at, step.reason))
        if isinstance(step, Pause) and step.is_new:  # Its grant has ended since the SDK asked.
            await on_thread(self.gate.withdraw, place.at)
            return steps.ASK_AGAIN
        if isinstance(step, Tell | Pause):  # A tool that has started cannot pause.
            return step.text
        if isinstance(step, Replay):
            return step.result
        result = await self._original.on_invoke_tool(context, arguments)
        if step.note:
            result = _annotate(result, step.note)
        await self.gate.keep_async(place.at, partial(_encode, result))
        return result

    async def _guardrails_refusal(self, context: ToolContext[Any]) -> Tell | None:
        """The SDK showed the tool's guardrails the proposed call only."""
        agent: Any = context.agent
        for guardrail in self.tool.tool_input_guardrails or ():
            output = await guardrail.run(ToolInputGuardrailData(context=context, agent=agent))
            if output.behavior["type"] != "allow":
                return steps.invalid_edit(output.behavior.get("message", "A guardrail tripped."))
        return None


@contextmanager
def beneath(guards: list[EnclosingGate]) -> Iterator[None]:
    """The scope of one tool. An abort leaves it as an error that the SDK does not wrap."""
    try:
        with scope.entered(guards):
            yield
    except TurnAbortedError as error:
        raise _SdkAbortError(error.occurrence, error.reason) from None


def is_rejected(state: RunState[Any, Any], item: ToolApprovalItem) -> bool:
    """Whether `state.reject` was called on this item. The SDK has no public way to ask."""
    while nested := state._find_nested_approval_state(item):
        state, item = nested
    item, run = state._find_current_approval_item(item) or item, state._context
    names = item.tool_name or "", item.call_id or ""
    return run is not None and run.get_approval_status(*names, existing_pending=item) is False


def is_agent(tool: object) -> bool:
    origin = get_function_tool_origin(tool) if isinstance(tool, FunctionTool) else None
    return origin is not None and origin.type == ToolOriginType.AGENT_AS_TOOL


def carry_turns(old: object, new: object) -> None:
    """Give a new context the turn ids of the one that it replaces, within one conversation."""
    if member(old, "conversation_id") == member(new, "conversation_id"):
        for agent_name, turns in list((member(old, _TURNS) or {}).items()):
            _turns(new).setdefault(agent_name, {}).update(turns)


def ask_tool() -> FunctionTool:
    async def unguarded(context: ToolContext[Any], arguments: str) -> NoReturn:
        raise InvalidInputError(ASK_QUESTION, "works only behind its ApprovalGuard")

    return FunctionTool(ASK_QUESTION, questions.DESCRIPTION, questions.schema(), unguarded)


def member(holder: object, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def _turns(context: object) -> MutableMapping[str, Any]:
    if isinstance(context, MutableMapping):
        context.setdefault(_TURNS, {})
    turns = member(context, _TURNS)
    if not isinstance(turns, MutableMapping):
        problem = f"must be a dict, or an object with a dict named {_TURNS}, and a conversation_id"
        raise InvalidInputError("context", problem)
    return turns


def _schema(tool: FunctionTool) -> Any:
    """The model of a decorated function's parameters, or else the tool's JSON schema."""
    # A tool made by hand wraps no function, and a callable object has no schema of its own.
    with suppress(AttributeError, TypeError, NameError, AgentsException):
        schema = function_schema(
            tool.__wrapped__, use_docstring_info=False, strict_json_schema=False
        )
        if schema.params_json_schema.get("properties", {}).keys() == (
            tool.params_json_schema.get("properties", {}).keys()
        ):
            return schema.params_pydantic_model
    return tool.params_json_schema


def _as_sent(result: Any) -> str | list[Any]:
    """What the SDK would send the model: text, or parts."""
    call = ResponseFunctionToolCall(type="function_call", call_id="_", name="_", arguments="{}")
    sent = ItemHelpers.tool_call_output_item(call, result)["output"]
    if isinstance(sent, str):
        return sent
    parts = result if isinstance(result, list | tuple) else [result]
    return [p if isinstance(p, dict) else p.model_dump(exclude_none=True) for p in parts]


def _annotate(result: object, note: str) -> object:
    sent = _as_sent(result)
    return f"{note}\n\n{sent}" if isinstance(sent, str) else [{"type": "text", "text": note}, *sent]


def _encode(result: object) -> object:
    """The value itself where JSON can hold it, since it may become the run's final output."""
    with suppress(TypeError, ValueError):
        if repr(json.loads(json.dumps(result, allow_nan=False))) == repr(result):
            return result
    return _as_sent(result)
