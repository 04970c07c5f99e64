"""One call, while the guard holds it."""

import asyncio
import json
from contextlib import suppress
from functools import partial

from answerseal._gate import parameters
from answerseal._gate.core import GateCore
from answerseal._gate.errors import TurnAbortedError
from answerseal._gate.gate_result import GateResult
from answerseal._gate.steps import because
from answerseal._model import Occurrence, ToolCall
from answerseal._wire.values import RequestContext
from answerseal._worker.gating import Situation
from answerseal.integrations._mcp.callers import Caller
from answerseal.integrations._mcp.exchange import Exchange, schema_of
from answerseal.integrations._mcp.raw import member
from answerseal.integrations._mcp.results import Json


class HeldCall:
    def __init__(
        self,
        gate: GateCore,
        exchange: Exchange,
        call: ToolCall,
        caller: Caller,
        tools: list[Json],
        server: str,
    ) -> None:
        self.exchange, self.call = exchange, call
        self._gate, self._caller, self._beats = gate, caller, 0
        self._tool = parameters.of_function(None, schema_of(tools, call.name))
        self.output_schema = schema_of(tools, call.name, "outputSchema")
        # FastMCP can hold several tools under one name, and takes the version from here.
        version = member(exchange.params, "_meta", "fastmcp", "version")
        named = [] if version is None else [f"The tool's version is {json.dumps(version)}."]
        self.scope = [*exchange.scope, *named]
        summary = "".join(named)[:200]
        self._context = RequestContext(summary=summary, asked_by=caller.name, agent=server)

    def latest(self, series: Occurrence) -> tuple[int, Situation | None, Situation]:
        place = self._gate.settings.place(series, self._caller.name, self._context)
        return self._gate.latest(place, self.call, self._tool)

    async def claim(self, at: Occurrence, found: Situation | None = None) -> GateResult:
        """Make the request, or claim its approval. `found` is its situation, if that is known."""
        try:
            place = self._gate.settings.place(at, self._caller.name, self._context)
            given = place, self.call.name, self.call.args_json, self._tool, found
            return await self._gate.settle_async(place, partial(self._gate.review, *given), 0)
        except TurnAbortedError as error:
            # MCP gives a server no way to end the turn, so the model is asked to.
            told = "Not run: a person aborted. Stop this task." + because(error.reason)
            return GateResult("refused", told)

    async def beat(self, message: str, seconds: float) -> None:
        with suppress(Exception):  # If the client has gone, its call is cancelled anyway.
            while True:
                await asyncio.sleep(seconds)
                await self.progress(message)

    async def progress(self, message: str) -> None:
        # Progress must rise, and the tool's own may start at 0. So ours rises towards 0.
        self._beats += 1
        await self.exchange.progress(-1e-6 / self._beats, message)
