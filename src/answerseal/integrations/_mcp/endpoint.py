"""An MCP server on Streamable HTTP, as both proxies reach it."""

import asyncio
import urllib.request
from base64 import b64encode
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeAlias

import anyio
import httpx2
from mcp import MCPError, types

from answerseal._wire.addresses import is_loopback
from answerseal.integrations._mcp import messages
from answerseal.integrations._mcp.exchange import LostError, UnstartedError
from answerseal.integrations._mcp.messages import Message, ServerError
from answerseal.integrations._mcp.raw import part

Headers: TypeAlias = list[tuple[bytes, bytes]]
Deliver: TypeAlias = Callable[[Message], Awaitable[None]]

SESSION = "mcp-session-id"
EVENTS = "text/event-stream"
OF_ONE_MESSAGE = b"mcp-method", b"mcp-name", b"mcp-param-"

_MOST_REDIRECTS = _MOST_RESUMPTIONS = 3
# How long a call may take, and how large its result may be, is for the client to say.
_TIMEOUT = {"timeout": httpx2.Timeout(30, read=None).as_dict()}
# Servers close an idle connection after 5 seconds, and a call that meets that has no known outcome.
_LIMITS = httpx2.Limits(max_connections=None, keepalive_expiry=3)
_BEFORE_SENDING = httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError


class StatusError(Exception):
    """The server answered in HTTP, and not with success."""

    def __init__(self, reply: httpx2.Response) -> None:
        self.reply = reply
        self.is_at_the_door = False  # Any request would get this, so the tool did not run.

    @property
    def forgot_the_session(self) -> bool:
        return self.is_at_the_door and self.reply.status_code != 401

    def as_error(self, on_401: str) -> MCPError:
        status = self.reply.status_code
        if self.forgot_the_session:
            return UnstartedError("the MCP server has forgotten this session; connect again")
        if status == 401:
            problem = f"the MCP server answered 401 Unauthorized; {on_401}"
            return (UnstartedError if self.is_at_the_door else LostError)(problem)
        if part(error := part(Message(self.reply.content).body, "error"), "code") is not None:
            return ServerError(error)
        problem = f"the MCP server answered {status} {self.reply.reason_phrase}"
        if self.reply.is_server_error:
            return LostError(problem)
        return MCPError(types.INTERNAL_ERROR, f"{problem}; check the proxy's --url and its headers")


class Stream:
    """The messages that come for one request, or for none. It can span several connections."""

    def __init__(self, deliver: Deliver, awaited: object = None) -> None:
        self._deliver, self._awaited = deliver, awaited
        self.is_answered, self.last_id, self.pause = False, "", 1.0

    async def read(self, reply: httpx2.Response) -> None:
        if not reply.is_success:
            await reply.aread()
            raise StatusError(reply)
        if not reply.headers.get("content-type", "").lower().startswith(EVENTS):
            message = Message((await reply.aread()).strip())
            error = part(message.body, "error")
            if error and self._awaited not in (None, message.key):
                raise ServerError(error)  # The error must carry the request's id.
            if message.body.members:
                await self._take(message)
            return
        # Reading to the end frees the connection for the next call, but an end may never come.
        with anyio.CancelScope() as scope:
            async for event in httpx2.EventSource(reply, max_event_size=None):
                self.last_id = event.id or self.last_id
                self.pause = self.pause if event.retry is None else event.retry / 1000
                if event.data and event.event == "message":
                    await self._take(Message(event.data.encode()))
                if self.is_answered:
                    scope.deadline = anyio.current_time() + 1

    async def _take(self, message: Message) -> None:
        is_reply = message.method is None and message.key is not None
        self.is_answered |= is_reply and message.key == self._awaited
        await self._deliver(message)


class Endpoint:
    def __init__(self, url: str) -> None:
        given = httpx2.URL(url)
        self.url = given.copy_with(userinfo=b"")
        sign_in = b"Basic " + b64encode(f"{given.username}:{given.password}".encode())
        self._sign_in = [(b"authorization", sign_in)] if given.userinfo else []
        # A bare transport: a client object would share one caller's cookies with the next.
        self._transport = httpx2.AsyncHTTPTransport(limits=_LIMITS, proxy=_proxy_for(self.url))

    async def send(self, message: Message, headers: Headers, deliver: Deliver) -> httpx2.Headers:
        """Post a message, and deliver all that comes for it. Gives the reply's headers.

        Raises `StatusError` or `MCPError`, and only if a request is left with no reply.
        """
        stream = Stream(deliver, message.key if message.is_request else None)
        try:
            async with self.open("POST", headers, message.data) as reply:
                await stream.read(reply)
        except StatusError as refused:
            refused.is_at_the_door = await self._refuses_all(headers, refused.reply.status_code)
            raise
        except LostError:
            if not (stream.is_answered or stream.last_id):
                raise
        if SESSION in reply.headers and SESSION not in reply.request.headers:
            headers = [*headers, (SESSION.encode(), reply.headers[SESSION].encode())]
        failures = 0
        while message.is_request and not stream.is_answered:
            if not stream.last_id or failures == _MOST_RESUMPTIONS:
                raise LostError("the MCP server ended its reply before it had answered")
            await asyncio.sleep(stream.pause)
            failures, left_at = failures + 1, stream.last_id
            with suppress(MCPError, StatusError):
                await self.listen(stream, headers)
                failures = 0
            failures = failures if stream.last_id == left_at else 0
        return reply.headers

    async def _refuses_all(self, headers: Headers, status: int) -> bool:
        """A tool may fail with any status after it has acted. So a ping must be refused as well.

        For a session that is gone, the specification says 404, and many servers say 400.
        """
        has_session = any(name == SESSION.encode() for name, _ in headers)
        if status != 401 and not (has_session and status in (400, 404)):
            return False
        plain = [pair for pair in headers if not pair[0].startswith(OF_ONE_MESSAGE)]
        with suppress(MCPError), anyio.move_on_after(10):
            async with self.open("POST", plain, messages.request("ping", {}).data) as reply:
                return reply.status_code == status
        return False

    async def listen(self, stream: Stream, headers: Headers) -> None:
        """Read a stream from where it was left."""
        left_at = [(b"last-event-id", stream.last_id.encode())] if stream.last_id else []
        async with self.open("GET", headers + left_at) as reply:
            await stream.read(reply)

    @asynccontextmanager
    async def open(
        self, method: str, headers: Headers, body: bytes | None = None, path: bytes | None = None
    ) -> AsyncIterator[httpx2.Response]:
        """The endpoint's reply, which is never a redirect, or else that of another `path`."""
        url = self.url if path is None else self.url.copy_with(raw_path=path)
        try:
            for _ in range(_MOST_REDIRECTS + 1):
                request = httpx2.Request(
                    method, url, headers=headers + self._sign_in, content=body, extensions=_TIMEOUT
                )
                reply = await self._transport.handle_async_request(request)
                reply.request = request
                try:
                    if path is not None or not reply.is_redirect:
                        yield reply
                        return
                    await reply.aread()
                finally:
                    if not reply.is_closed:
                        with anyio.CancelScope(shield=True):
                            await reply.aclose()
                url = self._redirected(url, reply)
        except _BEFORE_SENDING as error:
            tls = ", with TLS and a certificate that is trusted" * (url.scheme == "https")
            problem = f"the MCP server cannot be reached ({type(error).__name__})"
            raise UnstartedError(
                f"{problem}; check that it runs at the proxy's --url{tls}"
            ) from None
        except httpx2.HTTPError as error:
            raise LostError(f"the MCP server did not answer ({type(error).__name__})") from None
        raise MCPError(types.INTERNAL_ERROR, "the MCP server redirects without end")

    def _redirected(self, url: httpx2.URL, reply: httpx2.Response) -> httpx2.URL:
        """A client that followed a redirect would leave the proxy, so we follow it or nobody."""
        with suppress(httpx2.InvalidURL, KeyError):
            target = url.join(reply.headers["location"])
            if (target.scheme, target.netloc) == (url.scheme, url.netloc) and (
                reply.status_code in (307, 308) or reply.request.method == "GET"
            ):
                return target
        problem = f"the MCP server redirects with {reply.status_code}, which is not safe to follow"
        raise MCPError(types.INTERNAL_ERROR, f"{problem}; give the proxy its final --url")


def _proxy_for(url: httpx2.URL) -> str | None:
    """Only what TLS protects goes through another proxy, and nothing that is for this machine."""
    if url.scheme != "https" or is_loopback(url.host) or urllib.request.proxy_bypass(url.host):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get("https") or proxies.get("all")
    return proxy if proxy is None or "://" in proxy else f"http://{proxy}"
