"""The proxy for one client on stdio. It passes on every message but the calls to chosen tools.

It is no MCP server or client of its own. The two ends agree on the revision and the capabilities
between themselves, so methods and extensions that this module never heard of work too.
"""

import asyncio
import logging
import signal
import threading
from collections.abc import Coroutine, Hashable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, BinaryIO

from mcp import MCPError, types

from answerseal.integrations._mcp import messages, runs
from answerseal.integrations._mcp.callers import Caller
from answerseal.integrations._mcp.exchange import LostError, schema_of
from answerseal.integrations._mcp.guard import Guard
from answerseal.integrations._mcp.messages import MalformedError, Message, ServerError
from answerseal.integrations._mcp.proxying import LEAVING, ProxyExchange
from answerseal.integrations._mcp.raw import Raw, part
from answerseal.integrations._mcp.results import Json
from answerseal.integrations._mcp.servers import Server

log = logging.getLogger("answerseal.integrations")

_GRACE_SECONDS = 2.0
_ENDED = "the MCP server has ended; see its log, and start it again"


async def serve(
    guard: Guard, caller: Caller, server: Server, reader: BinaryIO, writer: BinaryIO
) -> bool:
    """Relay until one end leaves or a signal comes. False if it was the server that left."""
    output: SimpleQueue[bytes] = SimpleQueue()
    loop, relay = asyncio.get_running_loop(), _Relay(guard, caller, server, output)
    client_left, signalled = asyncio.Event(), asyncio.Event()

    def read() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError):
                for line in reader:
                    loop.call_soon_threadsafe(relay.from_client, line.rstrip(b"\r\n"))
            loop.call_soon_threadsafe(client_left.set)

    def write() -> None:
        """On a thread, so that a client that does not read cannot keep a signal waiting."""
        with suppress(OSError):  # The client has gone, and the end of its input will say so.
            for line in iter(output.get, b""):
                writer.write(line)
                writer.flush()

    async def wind_down() -> None:
        await client_left.wait()
        await relay.finish()

    for name in "SIGTERM", "SIGINT", "SIGHUP":
        with suppress(AttributeError, NotImplementedError):  # Windows has no such handlers.
            loop.add_signal_handler(getattr(signal, name), signalled.set)
    listening = asyncio.create_task(server.run(relay))
    ends = [listening, asyncio.create_task(wind_down()), asyncio.create_task(signalled.wait())]
    await asyncio.sleep(0)
    threading.Thread(target=read, name="answerseal-stdin", daemon=True).start()
    (writing := threading.Thread(target=write, name="answerseal-stdout", daemon=True)).start()
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    is_orderly = client_left.is_set() or signalled.is_set()
    relay.drop_waiting_calls(LEAVING if is_orderly else _ENDED)
    await server.stop(0 if signalled.is_set() else _GRACE_SECONDS)
    await relay.server_has_ended()
    output.put(b"")
    writing.join(_GRACE_SECONDS if signalled.is_set() else runs.LINGER_SECONDS)
    return is_orderly


class _Relay:
    def __init__(
        self, guard: Guard, caller: Caller, server: Server, output: SimpleQueue[bytes]
    ) -> None:
        self._guard, self._caller, self._server, self._output = guard, caller, server, output
        self._tasks: set[asyncio.Task[None]] = set()
        self._owed: dict[Hashable, Message] = {}  # the client's requests that have no reply yet
        self._nothing_owed = asyncio.Event()
        self._held: dict[Hashable, tuple[asyncio.Task[None], _RelayExchange]] = {}
        self._asked: dict[Hashable, asyncio.Future[Message]] = {}
        self._greeting: Message | None = None
        self._tools: list[Json] = []
        self._tools_are_stale = True
        self._checking: asyncio.Task[None] | None = None
        self._is_ending = False

    # From the client

    def from_client(self, line: bytes) -> None:
        try:
            if line.strip():
                self._on_message(messages.from_client(line))
        except MalformedError as error:
            self.tell_client(error.reply)

    def _on_message(self, message: Message) -> None:
        if message.answers_us:
            return None
        if message.cancels is not None:
            self._settle(message.cancels)
            if held := self._held.pop(message.cancels, None):
                held[0].cancel()
                return None
        if message.is_request:
            self._owed[message.key] = message
            if self._is_ending:
                return self.unanswered(message, MCPError(types.CONNECTION_CLOSED, _ENDED))
            if message.method == "initialize":
                self._greeting = message
            elif message.method == "tools/list":
                self._tools_are_stale = True
            if message.method in ("tools/list", "tools/call") and not self._checking:
                self._checking = self._spawn(self._check_names(message.params))
        if (name := message.tool) is not None:
            is_plain = self._guard.knows(name) and not self._guard.covers(name)
            if not is_plain or self._lacks_schema(message):
                return self._hold(message, name)
        return self._tell_server(message)

    def _lacks_schema(self, call: Message) -> bool:
        """A tool's schema says which arguments a modern request repeats in headers."""
        is_needed = self._server.mirrors_arguments and self._tools_are_stale
        return is_needed and bool(messages.modern_version(call.params))

    def _hold(self, message: Message, name: str) -> None:
        """The client is still read meanwhile: a server may ask it something before it lists."""
        declared = part(self._greeting and self._greeting.params, "capabilities")
        opens_urls = messages.opens_urls(declared)
        exchange = _RelayExchange(self, self._guard, message, self._caller, opens_urls)
        self._held[message.key] = self._spawn(self._judge(message, name, exchange)), exchange

    async def _judge(self, message: Message, name: str, exchange: "_RelayExchange") -> None:
        try:
            await self._guard.require_listed(name, exchange.tools)
            if self._lacks_schema(message):
                await exchange.tools()
            if await exchange.passes(name):
                self._tell_server(message)
            else:
                self._reply(await exchange.answer())
        except Exception as error:
            self.unanswered(message, messages.as_error(error))
        finally:
            if message.key in self._held and self._held[message.key][1] is exchange:
                del self._held[message.key]

    def _tell_server(self, message: Message) -> None:
        name = message.tool if self._server.mirrors_arguments else None
        self._server.send(message, schema_of(self._tools, name) if name else None)

    # From the server

    async def from_server(self, message: Message) -> None:
        if message.answers_us:
            if (reply := self._asked.get(message.key)) and not reply.done():
                reply.set_result(message)
        elif message.method is None and message.key in self._owed:
            if self._owed[message.key] is self._greeting:
                self._guard.note_name(part(message.body, "result"))
            self._reply(message)
        else:
            self.tell_client(message)

    def unanswered(self, message: Message, error: MCPError) -> None:
        if not message.is_request:
            log.warning("a message was not delivered: %s", error.message)
        elif (reply := self._asked.get(message.key)) and not reply.done():
            reply.set_exception(error)
        elif message.key in self._owed:
            self._reply(messages.failure(message.id, error))

    def _reply(self, reply: Message) -> None:
        self._settle(reply.key)
        self.tell_client(reply)

    def _settle(self, key: Hashable) -> None:
        self._owed.pop(key, None)
        if not self._owed:
            self._nothing_owed.set()

    def tell_client(self, message: Message) -> None:
        self._output.put(message.line)

    # The proxy's own requests

    async def ask_server(self, method: str, params: Json) -> Raw:
        if self._is_ending:
            raise MCPError(types.CONNECTION_CLOSED, _ENDED)
        request = messages.request(method, params)
        self._asked[request.key] = reply = asyncio.get_running_loop().create_future()
        try:
            self._tell_server(request)
            return messages.result_of(await reply)
        except ServerError:
            if self._is_ending:  # A server that is stopped may fail a call that has taken effect.
                raise LostError(_ENDED) from None
            raise
        except asyncio.CancelledError:
            cancel = messages.notification("notifications/cancelled", {"requestId": request.id})
            self._tell_server(cancel)
            raise
        finally:
            del self._asked[request.key]

    async def list_tools(self, params: object) -> list[Json]:
        self._tools = await self._guard.list_tools(self.ask_server, params)
        self._tools_are_stale = False
        return self._tools

    async def _check_names(self, params: object) -> None:
        with suppress(MCPError):
            self._guard.note_listed(await self.list_tools(params))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    # The end

    async def finish(self) -> None:
        """The client has sent its last. What the server has been given may still be answered."""
        if self._tasks:  # A call that needs no approval may only be waiting for the list of tools.
            await asyncio.wait(self._tasks, timeout=_GRACE_SECONDS)
        self.drop_waiting_calls(LEAVING)
        if self._asked:  # A server may take the end of its input for an order to stop its tools.
            await asyncio.wait(self._asked.values(), timeout=runs.LINGER_SECONDS)
        self._server.finish()
        if self._owed:
            self._nothing_owed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._nothing_owed.wait(), runs.LINGER_SECONDS)

    def drop_waiting_calls(self, cause: str) -> None:
        """Their requests stay open, and an approval that comes now is left for a retry."""
        self._is_ending = True
        for key, (task, exchange) in list(self._held.items()):
            if not exchange.has_started and key in self._owed:
                task.cancel()
                self.unanswered(self._owed[key], MCPError(types.CONNECTION_CLOSED, cause))

    async def server_has_ended(self) -> None:
        """Store and deliver each result that it gave, and fail all else."""
        for reply in self._asked.values():
            if not reply.done():
                reply.set_exception(LostError(_ENDED))
        if self._tasks:
            await asyncio.wait(self._tasks)
        for message in list(self._owed.values()):
            self.unanswered(message, LostError(_ENDED))


class _RelayExchange(ProxyExchange):
    def __init__(
        self, relay: _Relay, guard: Guard, message: Message, caller: Caller, opens_urls: bool
    ) -> None:
        super().__init__(guard, message, caller, opens_urls)
        self._relay = relay

    async def tools(self) -> list[Json]:
        return await self._relay.list_tools(self._message.params)

    async def ask_server(self, method: str, params: Json) -> Raw:
        return await self._relay.ask_server(method, params)

    async def tell_client(self, message: Message) -> None:
        self._relay.tell_client(message)
