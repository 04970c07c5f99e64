"""The proxy for one client on stdio. It passes on every message but the calls to chosen tools.

It is no MCP server or client of its own. The two ends agree on the revision and the capabilities
between themselves, so methods and extensions that this module never heard of work too.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp import MCPError, StdioServerParameters, stdio_client, stdio_server, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp.shared.message import ClientMessageMetadata, SessionMessage

from answerseal.integrations._mcp import messages
from answerseal.integrations._mcp.callers import Caller
from answerseal.integrations._mcp.exchange import Json, list_tools, member, schema_of, tool_name
from answerseal.integrations._mcp.guard import Guard

Transport = AbstractAsyncContextManager[Any]

_CLOSED = (anyio.ClosedResourceError, anyio.BrokenResourceError)


def started(command: Sequence[str], environment: dict[str, str]) -> Transport:
    server = StdioServerParameters(command=command[0], args=list(command[1:]), env=environment)
    return stdio_client(server)


@asynccontextmanager
async def reached(url: str, headers: Mapping[str, str]) -> AsyncIterator[Any]:
    # How long a call may take, and how large its result may be, is for the client to say.
    async with (
        httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(30, read=None)) as client,
        streamable_http_client(
            url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


async def serve(
    guard: Guard, caller: Caller, server: Transport, *, over_http: bool, on_lost: Callable[[], None]
) -> None:
    """Relay until the client leaves. `on_lost` is called if the server leaves first."""
    async with server as (from_server, to_server), stdio_server() as (from_client, to_client):
        relay = _Relay(guard, caller, to_client, to_server, over_http)

        async def pass_replies() -> None:
            async for item in from_server:
                if isinstance(item, SessionMessage):
                    await relay.from_server(item.message)
            on_lost()

        replies = asyncio.create_task(pass_replies())
        try:
            async with to_client:
                async for item in from_client:
                    if isinstance(item, SessionMessage):  # The transport answers what is malformed.
                        await relay.from_client(item.message)
        finally:
            for task in (replies, *relay.tasks):
                task.cancel()


class _Relay:
    def __init__(
        self, guard: Guard, caller: Caller, to_client: Any, to_server: Any, over_http: bool
    ) -> None:
        self._guard, self._caller = guard, caller
        self._to_client, self._to_server, self._over_http = to_client, to_server, over_http
        self.tasks: set[asyncio.Task[None]] = set()
        self._held: dict[types.RequestId, asyncio.Task[None]] = {}
        self._asked: dict[object, asyncio.Future[types.JSONRPCMessage]] = {}
        self._greeting: types.JSONRPCRequest | None = None
        self._agreed: dict[str, str] = {}
        self._tools: list[Json] | None = None
        self._checking: asyncio.Task[None] | None = None

    async def from_client(self, message: types.JSONRPCMessage) -> None:
        if messages.answers_us(message):
            return
        if (cancelled := messages.cancelled_id(message)) in self._held:
            self._held[cancelled].cancel()
            return
        try:
            messages.check_method(message)
            if isinstance(message, types.JSONRPCRequest):
                await self._on_request(message)
            else:
                await self._tell_server(message)
        except MCPError as error:
            if isinstance(message, types.JSONRPCRequest):
                await self.tell_client(messages.failure(message.id, error))

    async def _on_request(self, message: types.JSONRPCRequest) -> None:
        if message.method == "initialize":
            self._greeting = message
        elif message.method == "tools/list":
            self._tools = None
        if message.method in ("tools/list", "tools/call") and not self._checking:
            self._checking = self._spawn(self._check_names(message.params))
        if message.method == "tools/call":
            name = tool_name(message.params)
            if (
                self._guard.covers(name)
                or not self._guard.knows(name)
                or self._lacks_schema(message)
            ):
                return self._hold(message, name)
        return await self._tell_server(message)

    def _lacks_schema(self, call: types.JSONRPCRequest) -> bool:
        """A tool's schema says which arguments a modern request repeats in headers."""
        return (
            self._over_http and self._tools is None and bool(messages.modern_version(call.params))
        )

    async def _judge(self, message: types.JSONRPCRequest, name: str) -> None:
        try:
            await self._guard.require_listed(name, lambda: self._list_tools(message.params))
            if self._lacks_schema(message):
                await self._list_tools(message.params)
        except MCPError as error:
            return await self.tell_client(messages.failure(message.id, error))
        if not self._guard.covers(name):
            self._held.pop(message.id, None)  # From here on, a cancellation is for the server.
            return await self._tell_server(message)
        declared = member(self._greeting and self._greeting.params, "capabilities")
        exchange = _Exchange(self, message, self._caller, messages.opens_urls(declared))
        return await exchange.answer(self._guard)

    def _hold(self, message: types.JSONRPCRequest, name: str) -> None:
        """The client is still read meanwhile: a server may ask it something before it lists."""
        self._held[message.id] = task = self._spawn(self._judge(message, name))
        task.add_done_callback(
            lambda _: self._held.get(message.id) is task and self._held.pop(message.id)
        )

    async def from_server(self, message: types.JSONRPCMessage) -> None:
        if messages.answers_us(message):
            reply = self._asked.get(getattr(message, "id", None))
            if reply and not reply.done():
                reply.set_result(message)
            return
        greeting = self._greeting
        if isinstance(message, types.JSONRPCResponse) and greeting and message.id == greeting.id:
            version = message.result.get("protocolVersion")
            if isinstance(version, str):
                self._agreed = {MCP_PROTOCOL_VERSION_HEADER: version}
        await self.tell_client(message)

    async def ask_server(self, method: str, params: Json) -> Json:
        request = messages.request(method, params)
        self._asked[request.id] = reply = asyncio.get_running_loop().create_future()
        try:
            await self._tell_server(request)
            return messages.result_of(await reply)
        except asyncio.CancelledError:
            cancel = messages.notification("notifications/cancelled", {"requestId": request.id})
            self._spawn(self._tell_server(cancel))
            raise
        finally:
            del self._asked[request.id]

    async def tell_client(self, message: types.JSONRPCMessage) -> None:
        with suppress(*_CLOSED):
            await self._to_client.send(SessionMessage(message))

    async def _tell_server(self, message: types.JSONRPCMessage) -> None:
        metadata = None
        if self._over_http:
            headers = dict(self._agreed)
            if isinstance(message, types.JSONRPCRequest):
                name = member(message.params, "name") if message.method == "tools/call" else None
                headers |= messages.routing_headers(message, schema_of(self._tools or [], name))
            metadata = ClientMessageMetadata(headers=headers)
        with suppress(*_CLOSED):
            await self._to_server.send(SessionMessage(message, metadata))

    async def _list_tools(self, params: object) -> list[Json]:
        self._tools = await list_tools(lambda page: self.ask_server("tools/list", page), params)
        return self._tools

    async def _check_names(self, params: object) -> None:
        with suppress(MCPError):
            self._guard.note_listed(await self._list_tools(params))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self.tasks.discard)
        return task


class _Exchange(messages.ProxyExchange):
    def __init__(
        self, relay: _Relay, message: types.JSONRPCRequest, caller: Caller, opens_urls: bool
    ) -> None:
        super().__init__(message, caller, opens_urls)
        self._relay = relay

    async def ask_server(self, method: str, params: Json) -> Json:
        return await self._relay.ask_server(method, params)

    async def tell_client(self, message: types.JSONRPCMessage) -> None:
        await self._relay.tell_client(message)
