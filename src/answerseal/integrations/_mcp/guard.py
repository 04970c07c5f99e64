"""The gate, as an MCP client meets it. Both middlewares and both proxies are this and a transport.

1. A call joins the caller's latest request for that very call, unless that request is finished.
   Otherwise it makes a new one.
2. It waits inside the call, and reports progress. A call that is cancelled leaves its request
   open, because a client's time-out looks the same, and a retry must find it.
3. Once the claim passes, the tool runs. Identical calls that arrive meanwhile share its result.
4. The result is stored as it is handed to the client, and that finishes the request.

A server may answer to names that it does not list, and a rule for one name would miss the others.
So a name is judged only if the server lists it, or the rules give it in full.

No state of ours travels through the client, so there is none to replay.
"""

import asyncio
import json
import logging
import math
import time
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from mcp import MCPError, types

from answerseal import _limits, _rules_file
from answerseal._errors import AnswersealError, InvalidInputError, VerificationError
from answerseal._model import Occurrence, ToolCall, fields
from answerseal._wire.values import RequestContext
from answerseal._worker import BaseAsyncWorker, BaseWorker, arguments, as_async
from answerseal.integrations import AsyncGate, GateResult, TurnAbortedError
from answerseal.integrations._guard_options import split
from answerseal.integrations._mcp.attempts import Attempts
from answerseal.integrations._mcp.callers import Caller
from answerseal.integrations._mcp.exchange import Exchange, Json, refusal, schema_of, with_note
from answerseal.integrations._mcp.runs import REMEMBER_SECONDS, Recent, Run
from answerseal.integrations._steps import because

log = logging.getLogger("answerseal.integrations")

BEAT_SECONDS = 5.0
ELSEWHERE_SECONDS = 5.0
DEFAULT_TIMEOUT = 3600

_OUR_INPUT = "answerseal/page"
_ANONYMOUS = (
    "Not run: this tool needs approval, and the server cannot tell who is calling. "
    "Its operator must turn on authentication, or name the caller."
)
_PENDING = "Not run yet: nobody has decided. Make the same call again to go on waiting."
_SHARED = "This is the result of an identical call that was already under way. The tool ran once."
_FAILED = "An identical call was already under way, and it failed. It was not run again."


class Guard:
    """`scope` tells apart servers that share a `name`. The other options are the gate's."""

    def __init__(
        self,
        worker: BaseWorker | BaseAsyncWorker,
        options: Mapping[str, Any],
        *,
        name: str,
        inbox: str | None,
        wait: float | None,
        scope: Collection[str] = (),
    ) -> None:
        fields.text("name", name, _limits.TEXT_BYTES, required=True)
        given, self._tenant = split(options)
        defaults: Json = {
            "timeout": DEFAULT_TIMEOUT,
            "context": lambda caller: RequestContext(asked_by=caller, agent=name),
        }
        self._gate = AsyncGate(worker, **defaults | given)
        self._worker = as_async(worker)
        self._server = json.dumps([name, *scope])
        self._inbox = _inbox(inbox)
        self._wait = math.inf if wait is None else arguments.seconds("wait", wait)
        self._unchecked_names = _chosen_names(given["approve"])
        self._named = _full_names(given["approve"])
        self._listed: Recent[frozenset[str]] = Recent(limit=1000)
        self._runs: dict[str, Run] = {}
        self._untold: Recent[bool] = Recent()
        self._next_rounds: Recent[tuple[Json, str]] = Recent()

    def covers(self, name: str) -> bool:
        return self._gate.covers(name)

    def knows(self, name: str, client: Hashable = None) -> bool:
        """Whether the rules give this name in full, or the server lately listed it to `client`."""
        return name in self._named or name in (self._listed.get(client) or ())

    async def require_listed(
        self, name: str, tools: Callable[[], Awaitable[list[Json]]], client: Hashable = None
    ) -> None:
        """Raises `MCPError` for a name that may be another tool's alias.

        Asking a person would not do, because the alias would escape that tool's own rule.
        """
        if not self.knows(name, client):
            self.note_listed(await tools(), client)  # The tool may be new.
        if not self.knows(name, client):
            problem = "the server does not list it, and the approval rules do not name it in full"
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool {name[:200]!r}: {problem}")

    def note_listed(self, tools: list[Json], client: Hashable = None) -> None:
        self._listed.put(client, frozenset(tool["name"] for tool in tools))
        self.check_names(tools)

    @property
    def has_unchecked_names(self) -> bool:
        return bool(self._unchecked_names)

    def check_names(self, tools: list[Json]) -> None:
        """A misspelt name guards nothing. It is no error, because a server's tools come and go."""
        names, self._unchecked_names = self._unchecked_names, []
        for name in names:
            if not any(_rules_file.matches(name, tool["name"]) for tool in tools):
                log.warning("%r matches no tool that the server lists, so it guards nothing", name)

    async def call(self, exchange: Exchange) -> Json:
        """The result of a call to a chosen tool. What the tool raises is raised."""
        result = await self._answer(exchange)
        return {"resultType": "complete"} | result if exchange.modern else result

    async def _answer(self, exchange: Exchange) -> Json:
        if (caller := exchange.caller) is None:
            return refusal(_ANONYMOUS)
        params = _without_our_input(exchange.params)
        try:
            call = ToolCall(params["name"], params.get("arguments") or {})
        except InvalidInputError as error:
            return refusal(f"Not run: the arguments are invalid. {error}")
        attempts = Attempts(self._server, caller, call, self._tenant(caller.name))
        if _is_later_round(params) and (round_ := self._next_rounds.pop(_round(attempts, params))):
            return await self._run(exchange, attempts, params | {"arguments": round_[0]}, round_[1])

        schema = schema_of(await exchange.tools(), call.name)
        held = _Held(self._gate, exchange, call, caller, schema)
        try:
            at, result = await self._request(attempts, held)
            if result.status == "pending":
                self._untold.put(at.id, True)
                page = self._inbox and f"{self._inbox}/requests/{at.id}"
                first_round = exchange.modern and not _is_later_round(exchange.params)
                if page and exchange.opens_urls and first_round:
                    return _input_required(call, page)
                result = await self._decision(at, held, page, result)
            if result.status == "unknown":
                result = await self._outcome_elsewhere(at, held, result)
        except AnswersealError as error:
            log.error("a call to %r was not run: %s", call.name, error)
            cause = getattr(error, "code", type(error).__name__)
            return refusal(f"Not run: its approval could not be checked ({cause}). Try it later.")

        if result.status == "pending":
            return refusal(_PENDING + (f" The request is at {page}" if page else ""))
        self._untold.pop(at.id)
        if result.status == "allowed" and result.call is not None:
            approved = params | {"arguments": result.call.args}
            if result.approval is None:  # A rule exempts these arguments.
                return await exchange.run(approved)
            run = self._start(at, Run(self._run(exchange, attempts, approved, result.message)))
            await run.ends_within(None)
            return await self._hand_over(at, run)
        if result.status == "unknown":
            return await self._share(at, held, result)
        if result.status == "done" and isinstance(result.value, dict):
            return with_note(result.value, _SHARED)
        return refusal(result.message)

    async def _request(self, attempts: Attempts, held: "_Held") -> tuple[Occurrence, GateResult]:
        """Join the latest request unless it is finished, or else make the next."""
        if count := await attempts.count(self._worker):
            # A record under a key that was since revoked must not bar this call for ever.
            with suppress(VerificationError):
                result = await held.claim(at := attempts.at(count - 1), 0)
                # A refusal that came while the client was away is still news to its retry.
                told = result.status == "refused" and not self._untold.get(at.id)
                if not (told or result.status == "done"):
                    return at, result
        return attempts.at(count), await held.claim(attempts.at(count), 0)

    async def _decision(
        self, at: Occurrence, held: "_Held", page: str | None, result: GateResult
    ) -> GateResult:
        exchange, deadline = held.exchange, time.monotonic() + self._wait
        elicitation = None
        if page and exchange.opens_urls and not exchange.modern:
            elicitation = asyncio.create_task(_elicit(exchange, held.call, page, at.id))
        try:
            while result.status == "pending" and (left := deadline - time.monotonic()) > 0:
                await held.progress("Waiting for approval" + (f" at {page}" if page else "."))
                self._untold.put(at.id, True)
                result = await held.claim(at, min(left, BEAT_SECONDS))
        finally:
            if elicitation:
                elicitation.cancel()
        if elicitation and result.status != "pending":
            await exchange.elicited(at.id)
        return result

    async def _outcome_elsewhere(
        self, at: Occurrence, held: "_Held", result: GateResult
    ) -> GateResult:
        """The call was claimed and has no result. Another process may be about to store one."""
        deadline = time.monotonic() + ELSEWHERE_SECONDS
        while result.status == "unknown" and at.id not in self._runs:
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(0.25)
            result = await held.claim(at, 0)
        return result

    def _start(self, at: Occurrence, run: Run) -> Run:
        def forget_later(task: "asyncio.Task[Json]") -> None:
            task.get_loop().call_later(REMEMBER_SECONDS, self._runs.pop, at.id, None)

        self._runs[at.id] = run
        run.task.add_done_callback(forget_later)
        return run

    async def _run(self, exchange: Exchange, attempts: Attempts, params: Json, note: str) -> Json:
        result = await exchange.run(params)
        if result.get("resultType") == "input_required":
            # The tool has a question of its own. The approval covers one reply to it, and no more.
            self._next_rounds.put(_round(attempts, result), (params["arguments"], note))
        return with_note(result, note)

    async def _share(self, at: Occurrence, held: "_Held", unknown: GateResult) -> Json:
        """The result of a call that something else claimed, if it runs in this process."""
        if run := self._runs.get(at.id):
            while not await run.ends_within(BEAT_SECONDS):
                await held.progress("Waiting for an identical call that is under way.")
            if not run.task.cancelled():
                return with_note(await self._hand_over(at, run), _SHARED)
        # The caller has now been warned, so its next call is a new request.
        await self._gate.keep(at, warning := refusal(unknown.message))
        return warning

    async def _hand_over(self, at: Occurrence, run: Run) -> Json:
        await self._gate.keep(at, refusal(_FAILED) if run.task.exception() else run.task.result())
        self._runs.pop(at.id, None)
        return run.task.result()


class _Held:
    """One call, while the guard holds it."""

    def __init__(
        self,
        gate: AsyncGate,
        exchange: Exchange,
        call: ToolCall,
        caller: Caller,
        schema: Json | None,
    ) -> None:
        self.exchange, self.call = exchange, call
        self._gate, self._caller, self._schema = gate, caller, schema
        self._beats = 0

    async def claim(self, at: Occurrence, wait: float) -> GateResult:
        try:
            return await self._gate.claim(
                at, self.call, wait=wait, caller=self._caller.name, schema=self._schema
            )
        except TurnAbortedError as error:
            # MCP gives a server no way to end the turn, so the model is asked to.
            told = "Not run: a person aborted. Stop this task." + because(error.reason)
            return GateResult("refused", told)

    async def progress(self, message: str) -> None:
        # Progress must rise, and the tool's own follows ours, so ours stays close to 0.
        self._beats += 1
        await self.exchange.progress(self._beats / 1e6, message)


def _chosen_names(approve: Any) -> list[str]:
    if isinstance(approve, Mapping):
        return [name for name, choice in approve.items() if choice is not False]
    return [] if callable(approve) else list(approve)


def _full_names(approve: Any) -> set[str]:
    return set() if callable(approve) else {name for name in approve if "*" not in name}


def _inbox(url: str | None) -> str | None:
    if url is None:
        return None
    with suppress(ValueError):
        parts = urlsplit(fields.instance("inbox", url, str))
        if parts.scheme in ("http", "https") and parts.hostname and not set(url) & set("@?# "):
            return url.rstrip("/")
    raise InvalidInputError("inbox", "must be the web inbox's address, such as https://ok.example")


def _invitation(call: ToolCall) -> str:
    return f"The call to {call.name} needs approval. Open its page to see it, or to decide."


def _input_required(call: ToolCall, page: str) -> Json:
    params = {"mode": "url", "message": _invitation(call), "url": page}
    request = {"method": "elicitation/create", "params": params}
    return {"resultType": "input_required", "inputRequests": {_OUR_INPUT: request}}


async def _elicit(exchange: Exchange, call: ToolCall, page: str, elicitation_id: str) -> None:
    with suppress(MCPError):  # The page is a courtesy, and the call waits all the same.
        await exchange.elicit(_invitation(call), page, elicitation_id)


def _without_our_input(params: Json) -> Json:
    """The tool must not take the client's reply to us for a reply to itself."""
    replies = params.get("inputResponses")
    if isinstance(replies, dict) and _OUR_INPUT in replies:
        return {key: value for key, value in params.items() if key != "inputResponses"}
    return params


def _is_later_round(params: Json) -> bool:
    return params.get("requestState") is not None or params.get("inputResponses") is not None


def _round(attempts: Attempts, message: Json) -> tuple[str, str]:
    """What ties a tool's `input_required` to the request that answers it."""
    return attempts.at(0).id, json.dumps(message.get("requestState"))
