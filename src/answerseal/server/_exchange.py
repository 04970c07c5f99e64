"""One call, from its headers to its last byte: what it holds in memory, and how it ended."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from contextvars import ContextVar
from typing import Any, TypeAlias

from connectrpc.code import Code
from connectrpc.errors import ConnectError

from answerseal.server._allowance import LARGE_BYTES, Allowance
from answerseal.server._errors import code_of, refusal

Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]

UNREAD_SECONDS = 30
# Without the first header, nginx holds a stream's messages back until its buffer is full.
_UNBUFFERED = [(b"x-accel-buffering", b"no"), (b"cache-control", b"no-cache, no-transform")]


def too_large(limit: int) -> ConnectError:
    problem = f"the request is larger than {limit:,} bytes, the limit; send less"
    return refusal(Code.RESOURCE_EXHAUSTED, "too_large", problem)


class HttpExchange:
    """It stands between the ASGI server and the Connect library.

    `confirm` raises once the call should no longer be kept open for a client that is not reading.
    """

    def __init__(
        self,
        receive: Receive,
        send: Send,
        limit: int,
        allowance: Allowance,
        confirm: Callable[[], Awaitable[None]],
    ) -> None:
        self.allowance = allowance
        self.status = 0
        self.replying = False
        self.code = ""  # An error itself is not kept, as its traceback holds the messages.
        self.occurrence_id = ""  # what a reply was to, for the log
        self._receive, self._send, self._confirm = receive, send, confirm
        self._received, self._limit = 0, limit
        self._start: Message | None = None
        self._streaming = False

    async def receive(self) -> Message:
        message = await self._receive()
        if size := len(message.get("body", b"")):
            self._received += size
            self.allowance.held += size
            if self._received > self._limit:
                raise too_large(self._limit)
            self.allowance.check_room(self._received)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status, headers = message["status"], message["headers"]
            self._streaming = any(value.startswith(b"application/connect+") for _, value in headers)
            # It waits for the body, so that a reply with no room can still become a refusal.
            self._start = {**message, "headers": [*headers, *_UNBUFFERED * self._streaming]}
            return
        body = message["body"]
        self.allowance.check_room(len(body))
        if self._start is not None:
            start, self._start, self.replying = self._start, None, True
            await self._send(start)
        if self._streaming or len(body) > LARGE_BYTES:
            await self._send_in_pieces(body, message["more_body"])
        else:
            await self._send(message)

    def close(self) -> None:
        self.allowance.held -= self._received

    async def _send_in_pieces(self, body: bytes, more: bool) -> None:
        """The ASGI server would take the whole body at once, and keep it however long it lay."""
        self.allowance.held += len(body)
        try:
            for start in range(0, len(body) or 1, LARGE_BYTES):
                end = start + LARGE_BYTES
                piece = {"body": body[start:end], "more_body": more or end < len(body)}
                await self._send_piece({"type": "http.response.body", **piece})
        finally:
            self.allowance.held -= len(body)

    async def _send_piece(self, message: Message) -> None:
        sending = asyncio.ensure_future(self._send(message))
        try:
            for _ in range(UNREAD_SECONDS):
                await asyncio.wait([sending], timeout=1)
                if sending.done():
                    return sending.result()
                await self._confirm()
            raise refusal(Code.UNAVAILABLE, "unread", "the client has stopped reading")
        finally:
            sending.cancel()


exchange: ContextVar[HttpExchange] = ContextVar("answerseal.exchange")


class NoteError:
    """An interceptor that notes a call's error, whether we raised it or the Connect library did."""

    async def on_start(self, _ctx: object) -> None:
        return None

    async def on_end(self, _token: None, _ctx: object, error: Exception | None, /) -> None:
        if isinstance(error, ConnectError):
            exchange.get().code = code_of(error)
