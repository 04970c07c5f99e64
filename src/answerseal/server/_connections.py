"""Accepting connections for `answerseal serve`, and dropping those that only take up room.

A connection is busy while the app works on a request that has arrived whole. At any other time the
server is waiting for the client: for a handshake, for headers, for a body, or for it to read.

- A connection that keeps the server waiting past its deadline is dropped.
- When there is no room for a new connection, the one that has kept it waiting longest is dropped.

Uvicorn has neither rule, and asyncio's own accept loop goes on until the process is out of files.
"""

import asyncio
import contextlib
import itertools
import math
import socket
import ssl
import sys
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Any, cast

from answerseal.server._exchange import Message, Receive, Send
from answerseal.server._logging import trouble

HEADER_SECONDS = 10.0
BODY_SECONDS = 30.0
BODY_BYTES_PER_SECOND = 16 * 1024  # What arrives of a body earns it more time, at this rate.
IDLE_SECONDS = 120.0
_FILES = 65_536
_ACCEPTS_AT_ONCE = 16
_STATE = "answerseal.connection"


def make_room() -> int:
    """Raise the limit on open files as far as is allowed, and give the share for connections."""
    files = _FILES
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _FILES if hard == resource.RLIM_INFINITY else min(_FILES, hard)
        if 0 <= soft < wanted:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                soft = wanted
        files = _FILES if soft == resource.RLIM_INFINITY else soft
    return files * 3 // 4  # The rest are for the store, the keys and the log.


class ClientConnections:
    """`speak_http(state)` makes a connection's protocol, whose requests carry that ASGI state."""

    def __init__(
        self, speak_http: Callable[[dict[str, Any]], asyncio.Protocol], capacity: int
    ) -> None:
        self.open: set[ClientConnection] = set()
        self.waiting: OrderedDict[ClientConnection, None] = OrderedDict()  # the longest first
        self.speak_http = speak_http
        self._capacity = capacity

    async def accept(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        loop = asyncio.get_running_loop()
        listener.setblocking(False)
        for count in itertools.count():
            if count % _ACCEPTS_AT_ONCE == 0:
                await asyncio.sleep(0)  # Dropped sockets close, and open ones get their turn.
            while len(self.open) >= self._capacity and not self.waiting:
                trouble.warning("all %d connections are busy, so new ones wait", self._capacity)
                await asyncio.sleep(0.1)
            try:
                accepted, _ = await loop.sock_accept(listener)
            except OSError as error:
                trouble.error("a connection could not be accepted: %s", error.strerror)
                await asyncio.sleep(0.1)
                continue
            if len(self.open) >= self._capacity and self.waiting:
                trouble.warning("dropped an idle connection, as %d are open", self._capacity)
                next(iter(self.waiting)).drop()
            ClientConnection(self, accepted, tls)

    def drop_overdue(self) -> None:
        now = time.monotonic()
        for connection in [each for each in self.waiting if each.deadline < now]:
            connection.drop()


class ClientConnection(asyncio.Protocol):
    """It passes every event on to the HTTP protocol, and notes whose turn it is."""

    def __init__(
        self, owner: ClientConnections, accepted: socket.socket, tls: ssl.SSLContext | None
    ):
        self.deadline = math.inf
        self._owner, self._socket = owner, accepted
        self._http = owner.speak_http({_STATE: self})
        self._transport: asyncio.Transport | None = None
        self._working = 0  # A pipelined request can begin just before the last one has ended.
        self._unread = False
        owner.open.add(self)
        self._allow(HEADER_SECONDS)
        self._starting = asyncio.create_task(self._start(tls))

    async def _start(self, tls: ssl.SSLContext | None) -> None:
        loop = asyncio.get_running_loop()
        try:
            await loop.connect_accepted_socket(lambda: self, self._socket, ssl=tls)
        except OSError:  # The handshake failed.
            self._socket.close()
            self._forget()

    def drop(self) -> None:
        self._forget()
        if self._transport is not None:
            self._transport.abort()
        else:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _allow(self, seconds: float) -> None:
        """Start the client's time afresh, unless it is the server's turn."""
        self._owner.waiting.pop(self, None)
        if self in self._owner.open and (self._unread or not self._working):
            self.deadline = time.monotonic() + seconds
            self._owner.waiting[self] = None

    def _forget(self) -> None:
        self._owner.open.discard(self)
        self._owner.waiting.pop(self, None)

    async def serve(
        self,
        app: Callable[[Message, Receive, Send], Awaitable[None]],
        scope: Message,
        receive: Receive,
        send: Send,
    ) -> None:
        arrived = False

        async def receive_in_time() -> Message:
            nonlocal arrived
            message = await receive()
            if message.get("more_body"):
                self.deadline += len(message["body"]) / BODY_BYTES_PER_SECOND
            elif not arrived:
                arrived = True
                self._working += 1
                self._allow(IDLE_SECONDS)
            return message

        self._allow(BODY_SECONDS)
        try:
            await app(scope, receive_in_time, send)
        finally:
            self._working -= arrived
            self._allow(IDLE_SECONDS)

    # asyncio's events

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._http.data_received(data)

    def eof_received(self) -> bool | None:
        return self._http.eof_received()

    def pause_writing(self) -> None:
        self._unread = True
        self._allow(IDLE_SECONDS)
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._unread = False
        self._allow(IDLE_SECONDS)
        self._http.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._forget()
        if self._transport is not None:
            self._http.connection_lost(exc)


def connection_of(scope: Message) -> ClientConnection:
    return cast(ClientConnection, scope["state"][_STATE])
