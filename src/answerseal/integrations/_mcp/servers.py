"""The two kinds of server behind a proxy on stdio: a child process, and a session on HTTP."""

import asyncio
import os
import shutil
import signal
import sys
from collections.abc import Coroutine, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

from mcp import MCPError
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER

from answerseal._errors import InvalidInputError
from answerseal.integrations._mcp import messages
from answerseal.integrations._mcp.endpoint import (
    EVENTS,
    SESSION,
    Endpoint,
    Headers,
    StatusError,
    Stream,
)
from answerseal.integrations._mcp.exchange import UnstartedError
from answerseal.integrations._mcp.messages import Message
from answerseal.integrations._mcp.raw import member
from answerseal.integrations._mcp.results import Json

_ON_401 = "give the proxy a token, with --header 'Authorization: Bearer ${TOKEN}'"


class Listener(Protocol):
    async def from_server(self, message: Message) -> None: ...

    def unanswered(self, message: Message, error: MCPError) -> None: ...


class Server(Protocol):
    mirrors_arguments: bool  # whether `send` needs a modern call's schema

    async def run(self, listener: Listener) -> None:
        """Hand on what the server says, until it has ended."""

    def send(self, message: Message, schema: Json | None = None) -> None: ...

    def finish(self) -> None:
        """No more will be sent."""

    async def stop(self, patience: float) -> None:
        """End it, once it has had `patience` seconds to end by itself."""


class ChildServer:
    mirrors_arguments = False

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process

    @classmethod
    async def start(cls, command: Sequence[str], environment: Mapping[str, str]) -> "ChildServer":
        if (program := shutil.which(command[0])) is None:  # On Windows, this finds `npx.cmd`.
            raise InvalidInputError("COMMAND", f"there is no program {command[0]!r}")
        pipe = asyncio.subprocess.PIPE
        options: dict[str, Any] = {"env": environment, "limit": sys.maxsize // 4}
        # In a group of its own, a server can be ended together with the `npx` that started it.
        return cls(
            await asyncio.create_subprocess_exec(
                program, *command[1:], stdin=pipe, stdout=pipe, start_new_session=True, **options
            )
        )

    async def run(self, listener: Listener) -> None:
        async def read() -> None:
            while self._process.stdout and (line := await self._process.stdout.readline()):
                await listener.from_server(Message(line.rstrip(b"\r\n")))

        # A process that the server left behind can hold its output open, so its exit counts too.
        reading, has_exited = asyncio.create_task(read()), False
        while not (reading.done() or has_exited):
            has_exited = self._process.returncode is not None
            await asyncio.wait([reading], timeout=0.5)

    def send(self, message: Message, schema: Json | None = None) -> None:
        if self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(message.line)

    def finish(self) -> None:
        if self._process.stdin:
            self._process.stdin.close()

    async def stop(self, patience: float) -> None:
        self.finish()
        for seconds, is_last in (patience, False), (1.0, True):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), seconds)
            with suppress(ProcessLookupError, PermissionError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self._process.pid, signal.SIGKILL if is_last else signal.SIGTERM)


class Session:
    """If the server forgets the session, the client's greeting is repeated to open another."""

    mirrors_arguments = True

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._endpoint = Endpoint(url)
        self._given = {"accept": f"application/json, {EVENTS}", "content-type": "application/json"}
        self._given |= {name.lower(): value for name, value in headers.items()}
        self._agreed: dict[str, str] = {}  # the session's id and its revision
        self._greeting: Message | None = None
        self._renewing = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._requests: dict[Hashable, tuple[Message, asyncio.Task[None]]] = {}
        self._before: asyncio.Task[None] | None = None
        self._listening: asyncio.Task[None] | None = None
        self._listener: Listener

    async def run(self, listener: Listener) -> None:
        self._listener = listener
        await asyncio.Future()

    def send(self, message: Message, schema: Json | None = None) -> None:
        cancelled = self._requests.get(message.cancels)
        if cancelled and messages.modern_version(cancelled[0].params):
            cancelled[1].cancel()  # A modern server takes the closed stream for the cancellation.
            return
        task = self._spawn(self._post(message, schema, self._before if message.method else None))
        if cancelled:  # Its stream would otherwise be resumed for ever.
            task.add_done_callback(lambda _: cancelled[1].cancel())
        if message.method == "initialize" or (message.method and not message.is_request):
            self._before = task  # Whatever follows must not overtake it.
        elif message.is_request:
            self._requests[message.key] = message, task
            task.add_done_callback(lambda _: self._requests.pop(message.key, None))

    async def _post(
        self, message: Message, schema: Json | None, before: "asyncio.Task[None] | None"
    ) -> None:
        if before and not before.done():
            await asyncio.wait([before])
        try:
            if message.method == "initialize":
                self._greeting, self._agreed = message, await self._greet(message)
                return
            await self._post_in_session(message, messages.routing_headers(message, schema))
            if message.method == "notifications/initialized":
                self._listen()
        except StatusError as refused:
            self._listener.unanswered(message, refused.as_error(_ON_401))
        except Exception as error:
            self._listener.unanswered(message, messages.as_error(error))

    async def _post_in_session(self, message: Message, routing: Mapping[str, str]) -> None:
        agreed, deliver = self._agreed, self._listener.from_server
        try:
            await self._endpoint.send(message, self._headers(agreed, routing), deliver)
        except StatusError as refused:
            if not (refused.forgot_the_session and message.is_request):
                raise
            await self._renew(agreed)
            await self._endpoint.send(message, self._headers(self._agreed, routing), deliver)

    async def _greet(self, greeting: Message) -> dict[str, str]:
        agreed = {}

        async def deliver(message: Message) -> None:
            if isinstance(version := member(message.body, "result", "protocolVersion"), str):
                agreed[MCP_PROTOCOL_VERSION_HEADER] = version
            await self._listener.from_server(message)

        replied = await self._endpoint.send(greeting, self._headers(), deliver)
        if SESSION in replied:
            agreed[SESSION] = replied[SESSION]
        return agreed

    async def _renew(self, forgotten: dict[str, str]) -> None:
        """If this fails, the old session stays, so that the next request tries again."""
        async with self._renewing:
            if self._agreed is not forgotten or not self._greeting:
                return None
            with suppress(MCPError, StatusError):
                agreed = await self._greet(messages.request("initialize", self._greeting.params))
                if MCP_PROTOCOL_VERSION_HEADER in agreed:
                    ready = messages.notification("notifications/initialized", {})
                    headers = self._headers(agreed)
                    await self._endpoint.send(ready, headers, self._listener.from_server)
                    self._agreed = agreed
                    return self._listen()
            raise UnstartedError(
                "the MCP server forgot its session and opens no other; see its log"
            )

    def _listen(self) -> None:
        """What the server says outside any request comes on a stream of its own, if it has one."""

        async def listen(headers: Headers) -> None:
            stream = Stream(self._listener.from_server)
            while True:
                try:
                    with suppress(MCPError):
                        await self._endpoint.listen(stream, headers)
                except StatusError as refused:
                    if (status := refused.reply.status_code) < 500 and status not in (409, 429):
                        return
                await asyncio.sleep(max(stream.pause, 0.1))

        if self._listening:
            self._listening.cancel()
        self._listening = self._spawn(listen(self._headers(self._agreed)))

    def _headers(self, *more: Mapping[str, str]) -> Headers:
        merged = {name.lower(): v for each in (self._given, *more) for name, v in each.items()}
        return [(name.encode(), value.encode(errors="replace")) for name, value in merged.items()]

    def _spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def finish(self) -> None:
        pass

    async def stop(self, patience: float) -> None:
        if sending := self._tasks - {self._listening}:
            await asyncio.wait(sending, timeout=patience)
        for task in self._tasks:
            task.cancel()
        if SESSION in self._agreed:
            with suppress(MCPError, TimeoutError):
                async with (
                    asyncio.timeout(1),
                    self._endpoint.open("DELETE", self._headers(self._agreed)),
                ):
                    pass
