"""The public gate, for a model loop of your own or any other host of tools.

    gate = Gate(worker, approve={"refund": lambda args: args["amount"] > 50})
    result = gate.run(at, ToolCall("refund", {"amount": 100}), refund, wait=60)
    tell_the_model(result.message)

- A chosen tool runs only after a claim, so at most once for an occurrence.
- Every method may be called again with the same arguments, from any process, and carries on.
- A refusal is a result, for the model. An abort raises `TurnAbortedError`, for the program.
"""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NoReturn, TypeAlias, Unpack

from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, Question, ToolCall, fields
from answerseal._model.tool_call import Args
from answerseal._verification.results import VerifiedApproval
from answerseal._worker import BaseAsyncWorker, BaseWorker, arguments
from answerseal.integrations import _questions, _results, _schemas
from answerseal.integrations._core import GateCore
from answerseal.integrations._errors import TurnAbortedError
from answerseal.integrations._rules import ASK_QUESTION, GateOptions
from answerseal.integrations._steps import Exempt, Pause, Replay, Step, Stop, Tell

Call: TypeAlias = ToolCall | tuple[str, Args]
Tool: TypeAlias = Callable[..., Any]
Attempt: TypeAlias = Callable[[], Step]


@dataclass(frozen=True)
class GateResult:
    """Where a call stands. `message` is what to tell the model.

    `status` is one of these:

    - `"done"`: the tool has run, or the questions are settled. `value` is the result or the
      verified answers. If `replayed`, the tool ran earlier, and `value` is its result as JSON.
    - `"pending"`: nobody has decided on the requests in `waiting`. Call again.
    - `"refused"`: the tool did not run, and will not.
    - `"unknown"`: the tool was started and left no result. It is not run again.
    - `"allowed"`, from `claim` alone: run `call` now. `message` is empty unless it was edited.

    `call` is what ran or may run, with any edit. `approval` is set only by the claim that passed.
    """

    status: Literal["done", "pending", "refused", "unknown", "allowed"]
    message: str = field(repr=False)
    value: Any = field(default=None, repr=False)
    call: ToolCall | None = field(default=None, repr=False)
    approval: VerifiedApproval | None = field(default=None, repr=False)
    replayed: bool = False
    waiting: tuple[Occurrence, ...] = ()

    def __bool__(self) -> NoReturn:
        raise TypeError("a gate's result may be a refusal; look at its status")


class _Gate:
    def __init__(
        self, worker: BaseWorker | BaseAsyncWorker, **options: Unpack[GateOptions]
    ) -> None:
        self._core = GateCore(worker, options, GateOptions.__annotations__)

    def covers(self, name: str) -> bool:
        """Whether this is a chosen tool, or the gate's own `ask_question`."""
        return self._core.rules.covers(name)

    def question_tool(self, schema_key: str = "parameters") -> dict[str, Any]:
        """The `name`, `description` and JSON schema of `ask_question`, to offer to a model.

        OpenAI calls the schema `parameters`, and Anthropic calls it `input_schema`.
        """
        if not self._core.rules.asks():
            raise InvalidInputError("ask_question", "is off; give the gate ask_question=True")
        about = {"name": ASK_QUESTION, "description": _questions.DESCRIPTION}
        return {**about, schema_key: _questions.schema()}

    def _claiming(
        self,
        at: Occurrence,
        call: Call,
        caller: object,
        schema: Mapping[str, Any] | None,
        tool: Tool | None = None,
        *,
        needs_tool: bool = False,
    ) -> Attempt:
        if isinstance(call, ToolCall):
            call = call.name, call.args_json
        if not (isinstance(call, tuple) and len(call) == 2 and isinstance(call[0], str)):
            raise fields.wrong_type("call", "a ToolCall, or a (name, arguments) pair", call)
        if not (schema is None or isinstance(schema, Mapping)):
            raise fields.wrong_type("schema", "a JSON schema, as a mapping", schema)
        if not (tool is None or callable(tool)):
            raise fields.wrong_type("tool", "a function", tool)
        core, (name, args) = self._core, call
        place = core.rules.place(fields.instance("at", at, Occurrence), caller)
        if needs_tool and tool is None and not core.rules.asks(name):
            return lambda: Tell("Not run: there is no such tool.")
        parameters = _schemas.of_function(tool, schema)
        return lambda: core.claim(place, core.review(place, name, args, parameters))

    def _asking(self, at: Occurrence, questions: Sequence[Question], caller: object) -> Attempt:
        place = self._core.rules.place(fields.instance("at", at, Occurrence), caller)
        return partial(self._core.ask, place, questions)

    def _keep(self, at: Occurrence, value: object) -> None:
        self._core.keep(at, partial(_results.plain, value))


class Gate(_Gate):
    """Holds chosen tools until a signed approval covers the call, and runs each at most once.

    `approve` chooses the tools, and `ask_question=True` adds that tool. The other options are the
    defaults of a `Rule`. docs/integrations.md lists them all. It is thread-safe.

    In every method, `wait` is how many seconds to wait for a person: 0 makes the request and
    returns, and None waits for ever. `caller` is any object of yours, which is handed to rules of
    two parameters and to options that are functions.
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
        """
        if inspect.iscoroutinefunction(tool):
            raise InvalidInputError("tool", "is async, which needs AsyncGate")
        result = self._settle(self._claiming(at, call, caller, schema, tool, needs_tool=True), wait)
        if result.status != "allowed" or tool is None or result.call is None:
            return result
        value = tool(**result.call.args)
        if inspect.isawaitable(value):
            raise InvalidInputError("tool", "gave an awaitable, which needs AsyncGate")
        if result.approval:
            self._keep(at, value)
        return _done(result, value)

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
        return self._settle(self._claiming(at, call, caller, schema), wait)

    def keep(self, at: Occurrence, value: object) -> None:
        """Store the result of a call that `claim` allowed. A failure is logged, not raised."""
        self._keep(at, value)

    def ask(
        self,
        at: Occurrence,
        questions: Sequence[Question],
        *,
        wait: float | None = None,
        caller: object = None,
    ) -> GateResult:
        """Ask questions of your own. Once all are settled, `value` holds the verified answers."""
        return self._settle(self._asking(at, questions, caller), wait)

    def withdraw(self, at: Occurrence) -> bool:
        """Take back a call's open request, or its open questions. False if none was open."""
        return self._core.withdraw(at)

    def withdraw_all(self, conversation_id: str, tenant_id: str = "") -> int:
        """Take back what is open for this gate's tools, as on a new user message, and count it."""
        return self._core.withdraw_all(conversation_id, tenant_id)

    def _settle(self, attempt: Attempt, wait: float | None) -> GateResult:
        waits = _waits(wait)
        step = attempt()
        if isinstance(step, Pause) and waits and self._core.wait(step.occurrences, wait):
            step = attempt()
        return _result(step)


class AsyncGate(_Gate):
    """`Gate` for asyncio. No method blocks the loop, and a plain tool runs on a thread."""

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
        """`Gate.run`, for a tool that is async or plain."""
        attempt = self._claiming(at, call, caller, schema, tool, needs_tool=True)
        result = await self._settle(attempt, wait)
        if result.status != "allowed" or tool is None or result.call is None:
            return result
        # An async tool only makes its coroutine on the thread, and runs here.
        value = await asyncio.to_thread(partial(tool, **result.call.args))
        if inspect.isawaitable(value):
            value = await value
        if result.approval:
            await self.keep(at, value)
        return _done(result, value)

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
        return await self._settle(self._claiming(at, call, caller, schema), wait)

    async def keep(self, at: Occurrence, value: object) -> None:
        """As `Gate.keep`."""
        await asyncio.to_thread(self._keep, at, value)

    async def ask(
        self,
        at: Occurrence,
        questions: Sequence[Question],
        *,
        wait: float | None = None,
        caller: object = None,
    ) -> GateResult:
        """As `Gate.ask`."""
        return await self._settle(self._asking(at, questions, caller), wait)

    async def withdraw(self, at: Occurrence) -> bool:
        """As `Gate.withdraw`."""
        return await asyncio.to_thread(self._core.withdraw, at)

    async def withdraw_all(self, conversation_id: str, tenant_id: str = "") -> int:
        """As `Gate.withdraw_all`."""
        return await asyncio.to_thread(self._core.withdraw_all, conversation_id, tenant_id)

    async def _settle(self, attempt: Attempt, wait: float | None) -> GateResult:
        waits = _waits(wait)
        step = await asyncio.to_thread(attempt)
        if (
            isinstance(step, Pause)
            and waits
            and await self._core.wait_async(step.occurrences, wait)
        ):
            step = await asyncio.to_thread(attempt)
        return _result(step)


def _waits(wait: float | None) -> bool:
    return wait is None or arguments.seconds("wait", wait) > 0


def _result(step: Step) -> GateResult:
    if isinstance(step, Stop):
        raise TurnAbortedError(step.at, step.reason)
    if isinstance(step, Pause):
        return GateResult("pending", step.text, waiting=step.occurrences)
    if isinstance(step, Tell):
        replayed = step.status == "done" and step.answers is None
        return GateResult(step.status, step.text, step.answers, replayed=replayed)
    if isinstance(step, Exempt):
        return GateResult("allowed", "", call=step.call)
    if isinstance(step, Replay):
        return _done(GateResult("done", step.note, call=step.call, replayed=True), step.result)
    return GateResult("allowed", step.note, call=step.call, approval=step.approval)


def _done(result: GateResult, value: object) -> GateResult:
    message = "\n\n".join(filter(None, [result.message, _results.text(value)]))
    return replace(result, status="done", value=value, message=message)
