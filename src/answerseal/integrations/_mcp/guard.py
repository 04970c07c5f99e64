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
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from mcp import MCPError, types

from answerseal import _limits
from answerseal._errors import AnswersealError, InvalidInputError, VerificationError
from answerseal._gate import parameters, steps
from answerseal._gate.core import GateCore
from answerseal._gate.errors import TurnAbortedError
from answerseal._gate.gate_result import GateResult
from answerseal._gate.options import GuardOptions
from answerseal._gate.steps import because
from answerseal._model import Occurrence, ToolCall, fields
from answerseal._rules.demands import Refusal
from answerseal._threads import on_thread
from answerseal._wire.values import RequestContext
from answerseal._worker import BaseAsyncWorker, BaseWorker, arguments
from answerseal.integrations._mcp.attempts import Attempts
from answerseal.integrations._mcp.callers import Caller
from answerseal.integrations._mcp.exchange import Exchange, Json, refusal, schema_of, with_note
from answerseal.integrations._mcp.runs import REMEMBER_SECONDS, Recent, Run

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
        defaults: Json = {
            "timeout": DEFAULT_TIMEOUT,
            "context": lambda caller: RequestContext(asked_by=caller, agent=name),
        }
        self._gate = GateCore(
            worker, options, GuardOptions.__annotations__, tools_are_known=True, defaults=defaults
        )
        self._server = json.dumps([name, *scope])
        self._inbox = _inbox(inbox)
        self._wait = math.inf if wait is None else arguments.seconds("wait", wait)
        self._listed: Recent[frozenset[str]] = Recent(limit=1000)
        self._runs: dict[str, Run] = {}
        self._notices: set[asyncio.Task[None]] = set()
        self._untold: Recent[bool] = Recent()
        self._warned: Recent[bool] = Recent(seconds=math.inf)
        self._next_rounds: Recent[tuple[Json, str]] = Recent()

    def covers(self, name: str) -> bool:
        return self._gate.judge.covers(name)

    def has_listing(self, client: Hashable = None) -> bool:
        """Whether the server lately listed its tools to `client`, and the rules' names fit them."""
        return self._listed.get(client) is not None

    def knows(self, name: str, client: Hashable = None) -> bool:
        """Whether that listing holds this name, or the rules give it in full."""
        listed = self._listed.get(client)
        in_full = "*" not in name and self._gate.judge.rules.gives_in_full(name)
        return listed is not None and (name in listed or in_full)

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
        """Raises `MCPError`, which stops every call, if a name in the rules guards none of them."""
        names = frozenset(tool["name"] for tool in tools)
        try:
            self._gate.judge.rules.check_names(names)
        except InvalidInputError as error:
            self._listed.pop(client)
            log.error("%s", error)
            raise MCPError(types.INTERNAL_ERROR, f"Not run: the rules' {error.problem}") from None
        self._listed.put(client, names)

    async def call(self, exchange: Exchange) -> Json:
        """The result of a call to a chosen tool. What the tool raises is raised."""
        result = await self._answer(exchange)
        return {"resultType": "complete"} | result if exchange.modern else result

    async def _answer(self, exchange: Exchange) -> Json:
        params, caller = _without_our_input(exchange.params), exchange.caller
        if isinstance(args := params.get("arguments") or {}, dict):
            given = params["name"], args, caller and caller.name
            verdict = await on_thread(self._gate.judge.settles_alone, *given)
            if isinstance(verdict, Refusal):
                return refusal(steps.refused(verdict).text)
            if verdict is not None:
                return await exchange.run(params)
        if caller is None:
            return refusal(_ANONYMOUS)
        try:
            call = ToolCall(params["name"], params.get("arguments") or {})
        except InvalidInputError as error:
            return refusal(f"Not run: the arguments are invalid. {error}")
        attempts = Attempts(self._server, caller, call, self._gate.settings.tenant(caller.name))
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
            if result.approval is None:  # A function exempts these arguments.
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
        count = await on_thread(attempts.count, self._gate)
        if count and not self._warned.get((at := attempts.at(count - 1)).id):
            # A record that does not verify must not bar this call for ever.
            with suppress(VerificationError):
                result = await held.claim(at, 0)
                # A refusal that came while the client was away is still news to its retry.
                told = result.status == "refused" and not self._untold.get(at.id)
                if not (told or result.status == "done" or await self._is_purged(at, result)):
                    return at, result
        return attempts.at(count), await held.claim(attempts.at(count), 0)

    async def _is_purged(self, at: Occurrence, result: GateResult) -> bool:
        """After a purge, an identical call is a new one, unless its caller is owed a reply."""
        if result.status != "unknown" or at.id in self._runs or self._untold.get(at.id):
            return False
        return (await on_thread(self._gate.situation, at)).purged

    async def _decision(
        self, at: Occurrence, held: "_Held", page: str | None, result: GateResult
    ) -> GateResult:
        exchange, deadline = held.exchange, time.monotonic() + self._wait
        elicitation = None
        if page and exchange.opens_urls and not exchange.modern:
            elicitation = asyncio.create_task(_elicit(exchange, held.call, page, at.id))
        waiting = "Waiting for approval" + (f" at {page}" if page else ".")
        if self._wait:
            await held.progress(waiting)
        # The beats go on through an outage, in which one round of the loop can last a minute.
        beats = asyncio.create_task(held.beat(waiting))
        try:
            while result.status == "pending" and (left := deadline - time.monotonic()) > 0:
                self._untold.put(at.id, True)
                result = await held.claim(at, min(left, BEAT_SECONDS))
        finally:
            beats.cancel()
            if elicitation:
                elicitation.cancel()
        if elicitation and result.status != "pending":
            # Not awaited: a cancellation here would spend the claim with no run.
            self._notices.add(notice := asyncio.create_task(exchange.elicited(at.id)))
            notice.add_done_callback(self._notices.discard)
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
        result = await exchange.run_once(params)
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
        self._warned.put(at.id, True)
        await self._gate.keep_async(at, partial(refusal, unknown.message))
        return refusal(unknown.message)

    async def _hand_over(self, at: Occurrence, run: Run) -> Json:
        kept = refusal(_FAILED) if run.task.exception() else run.task.result()
        await self._gate.keep_async(at, lambda: kept)
        self._runs.pop(at.id, None)
        return run.task.result()


class _Held:
    """One call, while the guard holds it."""

    def __init__(
        self,
        gate: GateCore,
        exchange: Exchange,
        call: ToolCall,
        caller: Caller,
        schema: Json | None,
    ) -> None:
        self.exchange, self.call = exchange, call
        self._gate, self._caller, self._tool = gate, caller, parameters.of_function(None, schema)
        self._beats = 0

    async def claim(self, at: Occurrence, wait: float) -> GateResult:
        try:
            place = self._gate.settings.place(at, self._caller.name)
            review = partial(
                self._gate.review, place, self.call.name, self.call.args_json, self._tool
            )
            return await self._gate.settle_async(place, review, wait)
        except TurnAbortedError as error:
            # MCP gives a server no way to end the turn, so the model is asked to.
            told = "Not run: a person aborted. Stop this task." + because(error.reason)
            return GateResult("refused", told)

    async def beat(self, message: str) -> None:
        with suppress(Exception):  # If the client has gone, its call is cancelled anyway.
            while True:
                await asyncio.sleep(BEAT_SECONDS)
                await self.progress(message)

    async def progress(self, message: str) -> None:
        # Progress must rise, and the tool's own follows ours, so ours stays close to 0.
        self._beats += 1
        await self.exchange.progress(self._beats / 1e6, message)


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
