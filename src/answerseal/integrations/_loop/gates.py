"""The public gate, for a model loop of your own or any other host of tools.

    gate = Gate(worker, approve={"refund": lambda args: args["amount"] > 50})
    result = gate.run(at, ToolCall("refund", {"amount": 100}), refund, wait=60)
    tell_the_model(result.message)

- A chosen tool runs only after a claim, so at most once for an occurrence.
- Every method may be called again with the same arguments, from any process, and carries on.
- A refusal is a result, for the model. An abort raises `TurnAbortedError`, for the program.
"""

import asyncio
import contextvars
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias, Unpack

from answerseal._errors import InvalidInputError
from answerseal._gate import parameters, questions, results
from answerseal._gate.core import GateCore
from answerseal._gate.gate_result import GateResult, done, is_claimed
from answerseal._gate.options import GateOptions, Place
from answerseal._gate.steps import Step, Tell
from answerseal._model import Occurrence, Question, ToolCall, fields
from answerseal._model.tool_call import Args
from answerseal._threads import Lane, Twin, awaitable, submit
from answerseal._worker import BaseAsyncWorker, BaseWorker

Call: TypeAlias = ToolCall | tuple[str, Args]
Tool: TypeAlias = Callable[..., Any]
Review: TypeAlias = tuple[Place, Callable[[], Step]]


class _BaseGate:
    def __init__(
        self, worker: BaseWorker | BaseAsyncWorker, **options: Unpack[GateOptions]
    ) -> None:
        self._core = GateCore(worker, options, GateOptions.__annotations__, tools_are_known=False)

    def covers(self, name: str) -> bool:
        """Whether this is a chosen tool, or the gate's own `ask_question`."""
        return self._core.judge.covers(name)

    def question_tool(self, schema_key: str = "parameters") -> dict[str, Any]:
        """The `name`, `description` and JSON schema of `ask_question`, to offer to a model.

        OpenAI calls the schema `parameters`, and Anthropic calls it `input_schema`.
        """
        if not self._core.judge.asks():
            raise InvalidInputError("ask_question", "is off; give the gate ask_question=True")
        about = {"name": questions.ASK_QUESTION, "description": questions.DESCRIPTION}
        return {**about, schema_key: questions.schema()}

    def _claiming(
        self,
        at: Occurrence,
        call: Call,
        caller: object,
        schema: Mapping[str, Any] | None,
        tool: Tool | None = None,
        *,
        needs_tool: bool = False,
    ) -> Review:
        if isinstance(call, ToolCall):
            call = call.name, call.args_json
        if not (isinstance(call, tuple) and len(call) == 2 and isinstance(call[0], str)):
            raise fields.wrong_type("call", "a ToolCall, or a (name, arguments) pair", call)
        if not (schema is None or isinstance(schema, Mapping)):
            raise fields.wrong_type("schema", "a JSON schema, as a mapping", schema)
        if not (tool is None or callable(tool)):
            raise fields.wrong_type("tool", "a function", tool)
        core, (name, args) = self._core, call
        place = core.settings.place(fields.instance("at", at, Occurrence), caller)
        if needs_tool and tool is None and not core.judge.asks(name):
            return place, lambda: Tell("Not run: there is no such tool.")
        return place, partial(core.review, place, name, args, parameters.of_function(tool, schema))

    def _asking(self, at: Occurrence, asked: Sequence[Question], caller: object) -> Review:
        place = self._core.settings.place(fields.instance("at", at, Occurrence), caller)
        return place, partial(self._core.ask, place, asked)

    def _run(self, at: Occurrence, allowed: GateResult, tool: Callable[[], Any]) -> Any:
        value = tool()
        if is_claimed(allowed) and not inspect.isawaitable(value):
            self._core.keep(at, partial(results.plain, value))
        return value


class Gate(_BaseGate):
    """Holds chosen tools until a signed approval covers the call, and runs each at most once.

    `approve` chooses the tools, and `ask_question=True` adds that tool. The other options are the
    defaults of a `Rule`. docs/integrations.md lists them all. It is thread-safe.

    In every method, `wait` is how many seconds to wait for a person: 0 makes the request and
    returns, and None waits for ever. `caller` is any object of yours, which is handed to rules
    that take it and to options that are functions.
    """

    def run(
        self,
        at: Occurrence,
        call: Call,
        tool: Tool | None,
        *,
        wait: float | None = None,
        caller: object = None,
        schema: Mapping[str, Any] | None = None,
    ) -> GateResult:
        """Call `tool(**arguments)` if the call is exempt or approved, and keep its result.

        `call` may be a `(name, arguments)` pair straight from a model, so that bad JSON is a
        refusal. `tool` is None for `ask_question`, and for a name that the model made up. An edit
        must fit the tool's signature, and its JSON `schema` if you give one. What the tool raises
        is raised, and the call's outcome is then unknown.

        In a replayed result, dataclasses and Pydantic models are objects, dates are ISO 8601, bytes
        are base64, and any other object is text.
        """
        if inspect.iscoroutinefunction(tool):
            raise InvalidInputError("tool", "is async, which needs AsyncGate")
        review = self._claiming(at, call, caller, schema, tool, needs_tool=True)
        result = self._core.settle(*review, wait)
        if result.status != "allowed" or tool is None or result.call is None:
            return result
        value = self._run(at, result, partial(tool, **result.call.args))
        if inspect.isawaitable(value):
            raise InvalidInputError("tool", "gave an awaitable, which needs AsyncGate")
        return done(result, value)

    def claim(
        self,
        at: Occurrence,
        call: Call,
        *,
        wait: float | None = None,
        caller: object = None,
        schema: Mapping[str, Any] | None = None,
    ) -> GateResult:
        """`run`, for a host that runs the tool itself. An approved call is `"allowed"` once."""
        return self._core.settle(*self._claiming(at, call, caller, schema), wait)

    def keep(self, at: Occurrence, value: object) -> None:
        """Store the result of a call that `claim` allowed. A failure is logged, not raised."""
        self._core.keep(at, partial(results.plain, value))

    def ask(
        self,
        at: Occurrence,
        questions: Sequence[Question],
        *,
        wait: float | None = None,
        caller: object = None,
    ) -> GateResult:
        """Ask questions of your own. Once all are settled, `value` holds the verified answers."""
        return self._core.settle(*self._asking(at, questions, caller), wait)

    def withdraw(self, at: Occurrence) -> bool:
        """Take back a call's open request, or its open questions. False if none was open."""
        return self._core.withdraw(at)

    def withdraw_all(self, conversation_id: str, tenant_id: str | None = None) -> int:
        """Take back what is open for this gate's tools, as on a new user message, and count it.

        Among named tenants, it needs `tenant_id` unless the default tenant has the conversation.
        """
        return self._core.withdraw_all(conversation_id, tenant_id)


class AsyncGate(_BaseGate, Twin[Gate]):
    """`Gate` for asyncio. No method blocks the loop, and each plain tool gets a thread."""

    def __init__(
        self, worker: BaseWorker | BaseAsyncWorker, **options: Unpack[GateOptions]
    ) -> None:
        Twin.__init__(self, Gate(worker, **options), Lane(self, width=64))
        self._core = self._blocking._core

    withdraw = awaitable(Gate.withdraw)
    withdraw_all = awaitable(Gate.withdraw_all)

    async def run(
        self,
        at: Occurrence,
        call: Call,
        tool: Tool | None,
        *,
        wait: float | None = None,
        caller: object = None,
        schema: Mapping[str, Any] | None = None,
    ) -> GateResult:
        """`Gate.run`, for a tool that is async or plain.

        A call that is cancelled before its tool starts leaves the approval for a retry. If the
        claim was already being written, only the same worker object can retry, and any other gets
        `"unknown"`.
        """
        review = self._claiming(at, call, caller, schema, tool, needs_tool=True)
        result = await self._core.settle_async(*review, wait)
        if result.status != "allowed" or tool is None or result.call is None:
            return result
        start = partial(tool, **result.call.args)
        if inspect.iscoroutinefunction(tool):
            value = start()
        else:
            value = await _on_its_own_thread(partial(self._run, at, result, start))
        if inspect.isawaitable(value):
            value = await value
            if is_claimed(result):
                await self.keep(at, value)
        return done(result, value)

    async def claim(
        self,
        at: Occurrence,
        call: Call,
        *,
        wait: float | None = None,
        caller: object = None,
        schema: Mapping[str, Any] | None = None,
    ) -> GateResult:
        """As `Gate.claim`."""
        return await self._core.settle_async(*self._claiming(at, call, caller, schema), wait)

    async def keep(self, at: Occurrence, value: object) -> None:
        """As `Gate.keep`."""
        await self._core.keep_async(at, partial(results.plain, value))

    async def ask(
        self,
        at: Occurrence,
        questions: Sequence[Question],
        *,
        wait: float | None = None,
        caller: object = None,
    ) -> GateResult:
        """As `Gate.ask`."""
        return await self._core.settle_async(*self._asking(at, questions, caller), wait)


async def _on_its_own_thread(work: Callable[[], Any]) -> Any:
    """A slow tool must hold up no other call. The work goes on if the caller leaves."""
    running = submit(Lane(work), partial(contextvars.copy_context().run, work))
    return await asyncio.shield(asyncio.wrap_future(running))
