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

from mcp import MCPError, types

from answerseal import _limits
from answerseal._errors import AnswersealError, InvalidInputError
from answerseal._gate import steps
from answerseal._gate.core import GateCore
from answerseal._gate.gate_result import GateResult, is_claimed
from answerseal._gate.options import GuardOptions
from answerseal._model import Occurrence, ToolCall, fields
from answerseal._rules.demands import Refusal
from answerseal._rules.verdict import Allow, Verdict
from answerseal._threads import on_thread
from answerseal._wire.addresses import inbox_address
from answerseal._worker import BaseAsyncWorker, BaseWorker, arguments
from answerseal._worker.backend import numbered
from answerseal._worker.errors import StoreError
from answerseal.integrations._mcp.attempts import series_of
from answerseal.integrations._mcp.exchange import (
    Exchange,
    LostError,
    UnstartedError,
    list_tools,
)
from answerseal.integrations._mcp.held import HeldCall
from answerseal.integrations._mcp.raw import Raw, member, members_of
from answerseal.integrations._mcp.results import (
    Json,
    Result,
    changed,
    refusal,
    with_note,
    with_text,
)
from answerseal.integrations._mcp.runs import REMEMBER_SECONDS, Execution, Recent

log = logging.getLogger("answerseal.integrations")

BEAT_SECONDS = 5.0
ELSEWHERE_SECONDS = 5.0
DEFAULT_TIMEOUT = 3600

_OUR_INPUT = "answerseal/page"
_ANONYMOUS = (
    "Not run: this tool needs approval, and the server cannot tell who is calling. "
    "Its operator must turn on authentication, or name the caller with `caller` or --caller."
)
_PENDING = "Not run yet: nobody has decided. Make the same call again to go on waiting."
_SHARED = "This is the result of an identical call that was already under way. The tool ran once."
_FAILED = "An identical call was already under way, and it failed. It was not run again."


class Guard:
    """`scope` tells apart servers that share a `name`. The other options are the gate's.

    A name that `is_guessed` from a command or a URL is shown beside the one that the server gives.
    `obstacle` says why nobody can be asked just now, if that is known without asking.
    """

    def __init__(
        self,
        worker: BaseWorker | BaseAsyncWorker,
        options: Mapping[str, Any],
        *,
        name: str,
        inbox: str | None,
        wait: float | None,
        scope: Collection[str] = (),
        is_guessed: bool = False,
        obstacle: Callable[[], str | None] | None = None,
    ) -> None:
        fields.text("name", name, _limits.TEXT_BYTES, required=True)
        defaults = {"timeout": DEFAULT_TIMEOUT}
        self._gate = GateCore(
            worker, options, GuardOptions.__annotations__, tools_are_known=True, defaults=defaults
        )
        self._server = json.dumps([name, *scope])
        self._name = self._shown_name = name
        self._is_guessed, self._obstacle = is_guessed, obstacle
        self._inbox = inbox_address(inbox)
        self._wait = math.inf if wait is None else arguments.seconds("wait", wait)
        self._listed: Recent[frozenset[str]] = Recent(limit=1000)
        self._runs: dict[str, Execution] = {}
        self._notices: set[asyncio.Task[None]] = set()
        self._untold: Recent[bool] = Recent()
        self._warned: Recent[bool] = Recent(seconds=math.inf)
        self._next_rounds: Recent[GateResult] = Recent()
        # Claims whose call never reached the server, with the cause.
        self._unspent: Recent[tuple[GateResult, str]] = Recent()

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

    async def list_tools(
        self, ask: Callable[[str, Json], Awaitable[Raw]], params: object
    ) -> list[Json]:
        async def page(asking: Json) -> Raw:
            self.note_name(result := await ask("tools/list", asking))
            return result

        return await list_tools(page, params)

    def note_name(self, result: object) -> None:
        """A server names itself in its greeting, or from 2026-07-28 in every result."""
        modern = member(result, "_meta", types.SERVER_INFO_META_KEY, "name")
        said = modern or member(result, "serverInfo", "name")
        if self._is_guessed and said and isinstance(said, str):
            quoted = json.dumps(said[:100].encode(errors="replace").decode(), ensure_ascii=False)
            self._shown_name = f"{quoted}, by its own word ({self._name})"

    async def allows(self, exchange: Exchange) -> bool:
        """Whether a rules file lets this call to a chosen tool run unasked."""
        return isinstance(await self._verdict(exchange), Allow)

    async def _verdict(self, exchange: Exchange) -> Verdict | None:
        name, caller = exchange.params["name"], exchange.caller and exchange.caller.name
        if not isinstance(args := exchange.params.get("arguments") or {}, dict):
            return None
        return await on_thread(self._gate.judge.settles_alone, name, args, caller)

    async def call(self, exchange: Exchange) -> Result:
        """The result of a call to a chosen tool. What the tool raises is raised."""
        result = await self._answer(exchange)
        wants_a_task = member(exchange.params, "task") is not None
        if wants_a_task and isinstance(result, dict) and result.get("isError"):
            # A client that asked for a task cannot read a plain result, so it gets an error.
            texts = (str(member(block, "text")) for block in result.get("content", ()))
            raise MCPError(types.INVALID_REQUEST, " ".join(texts))
        if exchange.modern and "content" in members_of(result) and not member(result, "resultType"):
            return changed(result, {"resultType": "complete"})
        return result

    async def _answer(self, exchange: Exchange) -> Result:
        params, caller = _without_our_input(exchange.params), exchange.caller
        if isinstance(verdict := await self._verdict(exchange), Refusal):
            return refusal(steps.refused(verdict).text)
        if verdict is not None:
            return await exchange.run(params)
        if caller is None:
            return refusal(_ANONYMOUS)
        try:
            call = ToolCall(params["name"], params.get("arguments") or {})
        except InvalidInputError as error:
            return refusal(f"Not run: the arguments are invalid. {error}")
        held = HeldCall(
            self._gate, exchange, call, caller, await exchange.tools(), self._shown_name
        )
        tenant_id = self._gate.settings.tenant(caller.name)
        series = series_of(self._server, caller, call, held.scope, tenant_id)
        if (
            _is_later_round(params)
            and (claim := self._next_rounds.pop(_round(series, params))) is not None
        ):
            return await self._run(held, series, params, claim)

        if blocked := await self._blocked():
            return blocked
        try:
            at, result = await self._request(series, held)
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
            if blocked := await self._blocked():
                return blocked
            cause = getattr(error, "code", type(error).__name__)
            remedy = (
                "Try it later." if isinstance(error, StoreError) else "The guard's log says why."
            )
            return refusal(f"Not run: its approval could not be checked ({cause}). {remedy}")

        if result.status == "pending":
            return refusal(_PENDING + (f" The request is at {page}" if page else ""))
        self._untold.pop(at.id)
        if result.status == "allowed" and result.call is not None:
            if not is_claimed(result):  # A function exempts these arguments.
                return await exchange.run(params | {"arguments": result.call.args})
            exchange.has_started = True
            run = self._start(at, Execution(result, self._run(held, series, params, result)))
            await run.ends_within(None)
            return await self._hand_over(at, run)
        if result.status == "unknown":
            return await self._share(at, held, result)
        if result.status == "done" and isinstance(kept := result.value, dict | str):
            return with_text(Raw(kept) if isinstance(kept, str) else kept, _SHARED)
        return refusal(result.message)

    async def _blocked(self) -> Json | None:
        obstacle = await on_thread(self._obstacle) if self._obstacle else None
        return refusal(f"Not run: {obstacle}") if obstacle else None

    async def _request(self, series: Occurrence, held: HeldCall) -> tuple[Occurrence, GateResult]:
        """Join the latest request unless it is finished, or else make the next."""
        count, found, fresh = await on_thread(held.latest, series)
        if found and not self._warned.get((at := numbered(series, count - 1)).id):
            is_void = found.stopped or found.revoked or found.purged
            if not is_void and (unspent := self._unspent.pop(at.id)):
                if not unspent[0].grants:
                    return at, unspent[0]
                at = numbered(series, count)  # The grants may have ended since, so claim anew.
                return at, await held.claim(at, fresh)
            # After a purge, an identical call is a new one, unless its caller is owed a reply.
            is_owed = self._untold.get(at.id)
            if not found.purged or is_owed or at.id in self._runs:
                result = await held.claim(at, found)
                # A client that never heard a denial gets it now, in place of a new request.
                if result.status != "done" and (result.status != "refused" or is_owed):
                    return at, result
        return numbered(series, count), await held.claim(numbered(series, count), fresh)

    async def _decision(
        self, at: Occurrence, held: HeldCall, page: str | None, result: GateResult
    ) -> GateResult:
        exchange, deadline = held.exchange, time.monotonic() + self._wait
        elicitation = None
        if page and exchange.opens_urls and not exchange.modern:
            elicitation = asyncio.create_task(_elicit(exchange, held.call, page, at.id))
        waiting = "Waiting for approval" + (f" at {page}" if page else ".")
        if self._wait:
            await held.progress(waiting)
        beats = asyncio.create_task(held.beat(waiting, BEAT_SECONDS))
        try:
            while result.status == "pending" and (left := deadline - time.monotonic()) > 0:
                if await self._gate.wait_async([at], None if left == math.inf else left):
                    result = await held.claim(at)
        finally:
            self._untold.put(at.id, True)
            beats.cancel()
            if elicitation:
                elicitation.cancel()
        if elicitation and result.status != "pending":
            # Not awaited: a cancellation here would spend the claim with no run.
            self._notices.add(notice := asyncio.create_task(exchange.elicited(at.id)))
            notice.add_done_callback(self._notices.discard)
        return result

    async def _outcome_elsewhere(
        self, at: Occurrence, held: HeldCall, result: GateResult
    ) -> GateResult:
        """The call was claimed and has no result. Another process may be about to store one."""
        deadline = time.monotonic() + ELSEWHERE_SECONDS
        while result.status == "unknown" and at.id not in self._runs:
            if time.monotonic() > deadline or self._unspent.get(at.id):
                break
            await asyncio.sleep(0.25)
            result = await held.claim(at)
        return result

    def _start(self, at: Occurrence, run: Execution) -> Execution:
        def forget_later(task: "asyncio.Task[Result]") -> None:
            task.get_loop().call_later(REMEMBER_SECONDS, self._forget, at, run)

        self._runs[at.id] = run
        run.task.add_done_callback(forget_later)
        return run

    def _forget(self, at: Occurrence, run: Execution) -> bool:
        """True only the first time."""
        return self._runs.get(at.id) is run and bool(self._runs.pop(at.id))

    async def _run(
        self, held: HeldCall, series: Occurrence, params: Json, claim: GateResult
    ) -> Result:
        approved, held.exchange.has_started = claim.call or held.call, True
        result = await held.exchange.run_once(params | {"arguments": approved.args})
        if member(result, "resultType") == "input_required":
            # The tool has a question of its own. The approval covers one reply to it, and no more.
            self._next_rounds.put(_round(series, result), claim)
        return with_note(result, claim.message, held.output_schema, is_edit=approved != held.call)

    async def _share(self, at: Occurrence, held: HeldCall, unknown: GateResult) -> Result:
        """The result of a call that something else claimed, if it runs in this process."""
        if unspent := self._unspent.get(at.id):
            return refusal(unspent[1])
        if run := self._runs.get(at.id):
            held.exchange.has_started = True
            while not await run.ends_within(BEAT_SECONDS):
                await held.progress("Waiting for an identical call that is under way.")
            if not run.task.cancelled():
                result = await self._hand_over(at, run)
                return result if run.task.exception() else with_text(result, _SHARED)
        # The caller has now been warned, so its next call is a new request.
        self._warned.put(at.id, True)
        await self._gate.keep_async(at, partial(refusal, unknown.message))
        return refusal(unknown.message)

    async def _hand_over(self, at: Occurrence, run: Execution) -> Result:
        error = run.task.exception()
        if isinstance(error, UnstartedError):
            told = f"Not run: {error.message}. Then make the same call again."
            if self._forget(at, run):
                self._unspent.put(at.id, (run.claim, told))
            return refusal(told)
        if isinstance(error, LostError):  # Nothing is stored, so that a blind retry is warned too.
            self._forget(at, run)
            return refusal(f"{steps.UNKNOWN} The cause: {error.message}.")
        kept = refusal(_FAILED) if error else run.task.result()
        await self._gate.keep_async(at, lambda: kept.text if isinstance(kept, Raw) else kept)
        self._forget(at, run)
        return run.task.result()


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
    if _OUR_INPUT in members_of(params.get("inputResponses")):
        return {key: value for key, value in params.items() if key != "inputResponses"}
    return params


def _is_later_round(params: Json) -> bool:
    return any(member(params, name) is not None for name in ("requestState", "inputResponses"))


def _round(series: Occurrence, message: Result) -> tuple[str, str]:
    """What ties a tool's `input_required` to the request that answers it."""
    return series.id, json.dumps(member(message, "requestState"))
