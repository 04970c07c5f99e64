"""One guarded tool of the OpenAI Agents SDK, and the hook that names each turn."""

import asyncio
import copy
import json
import uuid
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from agents import (
    AgentHooks,
    AgentsException,
    FunctionTool,
    ItemHelpers,
    ModelResponse,
    RunContextWrapper,
    ToolApprovalItem,
    ToolInputGuardrailData,
    ToolOriginType,
)
from agents.function_schema import function_schema
from agents.tool import get_function_tool_origin
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence
from answerseal._model.tool_call import Args
from answerseal.integrations import _questions, _schemas, _steps
from answerseal.integrations._core import GateCore
from answerseal.integrations._errors import TurnAbortedError
from answerseal.integrations._rules import ASK_QUESTION, Place
from answerseal.integrations._steps import Approved, Exempt, Pause, Replay, Step, Stop, Tell

_TURNS = "answerseal"


class _TurnAbortedError(TurnAbortedError, AgentsException):
    """The SDK lets its own kind of exception out of a tool, and wraps any other."""


class Guarded:
    """`tool` is a copy of the original that goes through the gate."""

    def __init__(self, gate: GateCore, agent_name: str, original: FunctionTool) -> None:
        self.gate, self.name, self._agent_name = gate, original.qualified_name, agent_name
        origin = get_function_tool_origin(original)
        if origin is not None and origin.type == ToolOriginType.AGENT_AS_TOOL:
            problem = f"names {self.name!r}, an agent; choose the tools inside it instead"
            raise InvalidInputError("approve", problem)
        if original.output_json_schema is not None:
            problem = f"names {self.name!r}, whose output schema leaves no room for a denial"
            raise InvalidInputError("approve", problem)
        self._original, self._parse = original, partial(_schemas.parse, _schema(original))
        self.tool = copy.copy(original)
        self.tool.needs_approval = self._needs_approval
        self.tool.on_invoke_tool = self._invoke

    def stamp(self, context: RunContextWrapper[Any], call_id: str, turn_id: str) -> None:
        # By agent and call, since an agent that runs as a tool shares its caller's context.
        _turns(context.context).setdefault(self._agent_name, {})[call_id] = turn_id
        self._place(context, call_id)

    def review(self, context: RunContextWrapper[Any], call_id: str | None, args: Args) -> Step:
        place = self._place(context, call_id)
        return self.gate.review(place, self.name, args, _schemas.Parameters(self._parse, None))

    def requests(self, context: RunContextWrapper[Any], item: ToolApprovalItem) -> list[Occurrence]:
        return self.gate.requests_at(self._place(context, item.call_id).at)

    def _place(self, context: RunContextWrapper[Any], call_id: str | None) -> Place:
        conversation_id = _member(context.context, "conversation_id")
        if not conversation_id:
            raise InvalidInputError("context", "needs a conversation_id to bind approvals to")
        turns = _turns(context.context).get(self._agent_name)
        turn_id = turns.get(call_id) if isinstance(turns, Mapping) else None
        if not turn_id:
            problem = f"has no turn id for this call: keep its {_TURNS!r}, and the agent's hooks"
            raise InvalidInputError("context", problem)
        return self.gate.rules.locate(context, conversation_id, turn_id, call_id)

    async def _needs_approval(
        self, context: RunContextWrapper[Any], args: dict[str, Any], call_id: str
    ) -> bool:
        return isinstance(await asyncio.to_thread(self.review, context, call_id, args), Pause)

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        place = self._place(context, context.tool_call_id)
        step = await asyncio.to_thread(self.review, context, context.tool_call_id, arguments)
        if isinstance(step, Exempt):
            return await self._original.on_invoke_tool(context, arguments)
        if isinstance(step, Approved) and step.edited:
            context.tool_arguments = arguments = step.call.args_json
            step = await self._guardrails_refusal(context) or step
        if isinstance(step, Approved):
            step = await asyncio.to_thread(self.gate.claim, place, step)
        if isinstance(step, Stop):
            raise _TurnAbortedError(step.at, step.reason)
        if isinstance(step, Pause):  # the state claimed an approval, and a tool cannot pause
            return "Not run: nobody has decided on this request."
        if isinstance(step, Tell):
            return step.text
        if isinstance(step, Replay):
            return step.result
        result = await self._original.on_invoke_tool(context, arguments)
        if step.note:
            result = _annotate(result, step.note)
        await asyncio.to_thread(self.gate.keep, place.at, partial(_encode, result))
        return result

    async def _guardrails_refusal(self, context: ToolContext[Any]) -> Tell | None:
        """The SDK showed the tool's guardrails the proposed call only."""
        agent: Any = context.agent
        for guardrail in self.tool.tool_input_guardrails or ():
            output = await guardrail.run(ToolInputGuardrailData(context=context, agent=agent))
            if output.behavior["type"] != "allow":
                return _steps.invalid_edit(output.behavior.get("message", "A guardrail tripped."))
        return None


class TurnHooks(AgentHooks[Any]):
    """Names each model step, which the SDK does not, and passes every event on."""

    def __init__(self, guarded: list[Guarded], inner: AgentHooks[Any] | None) -> None:
        self._guarded = {item.name: item for item in guarded}
        self._inner = inner or AgentHooks()
        for name in dir(AgentHooks):
            if name.startswith("on_") and name != "on_llm_end":
                setattr(self, name, getattr(self._inner, name))

    def find(self, item: object) -> Guarded | None:
        if _member(item, "type") != "function_call":
            return None
        name, namespace = _member(item, "name"), _member(item, "namespace")
        # A tool that is loaded on demand is called in a namespace of its own name.
        qualified = self._guarded.get(f"{namespace}.{name}")
        return qualified or (self._guarded.get(name) if namespace in (None, "", name) else None)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Any, response: ModelResponse
    ) -> None:
        await self._inner.on_llm_end(context, agent, response)
        turn_id = uuid.uuid4().hex
        for item in response.output:
            if isinstance(item, ResponseFunctionToolCall) and (guarded := self.find(item)):
                guarded.stamp(context, item.call_id, turn_id)
                if not item.arguments.strip():  # the SDK pauses without asking `needs_approval`
                    await asyncio.to_thread(guarded.review, context, item.call_id, "")


def ask_tool() -> FunctionTool:
    async def unguarded(context: ToolContext[Any], arguments: str) -> NoReturn:
        raise InvalidInputError(ASK_QUESTION, "works only behind its ApprovalGuard")

    return FunctionTool(ASK_QUESTION, _questions.DESCRIPTION, _questions.schema(), unguarded)


def _member(holder: object, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def _turns(context: object) -> MutableMapping[str, Any]:
    if isinstance(context, MutableMapping):
        context.setdefault(_TURNS, {})
    turns = _member(context, _TURNS)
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
