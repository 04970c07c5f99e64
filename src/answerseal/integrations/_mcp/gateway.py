"""The proxy for many clients on HTTP: a reverse proxy in front of a Streamable HTTP server.

The server behind it goes on authenticating its clients. A client's bearer token is its identity,
and the server must list its tools under that token before any request is made. Only the server's
endpoint and its OAuth metadata are passed on, because another path could reach the tools too.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Collection, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from hashlib import sha256

import anyio
import httpx2
from mcp import MCPError, types
from mcp.shared import inbound
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from answerseal.integrations._mcp import addresses, endpoint, messages, scopes
from answerseal.integrations._mcp.callers import Caller
from answerseal.integrations._mcp.endpoint import EVENTS, SESSION, Endpoint, StatusError
from answerseal.integrations._mcp.exchange import schema_of
from answerseal.integrations._mcp.guard import Guard
from answerseal.integrations._mcp.messages import MalformedError, Message
from answerseal.integrations._mcp.proxying import LEAVING, ProxyExchange
from answerseal.integrations._mcp.raw import Raw, member, part
from answerseal.integrations._mcp.results import Json
from answerseal.integrations._mcp.runs import Recent

BODY_BYTES = 32 * 1024 * 1024

_OF_ONE_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"te"),
    *(b"trailer", b"transfer-encoding", b"upgrade", b"host", b"expect", b"date", b"alt-svc"),
}
_OF_THE_BODY = {b"content-length", b"content-encoding"}
_METADATA = "/.well-known/oauth-protected-resource"


class Gateway:
    """An ASGI app. With a `caller`, every client is that one caller."""

    def __init__(
        self,
        guard: Guard,
        url: str,
        caller: Caller | None,
        *,
        allowed_hosts: Collection[str] = (),
        volatile: Collection[str] = (),
    ) -> None:
        self._guard, self._endpoint, self._caller = guard, Endpoint(url), caller
        self._allowed_hosts, self._volatile = allowed_hosts, volatile
        self._held: dict[Hashable, anyio.CancelScope] = {}
        self._answering: dict[_GatewayExchange, anyio.CancelScope] = {}
        self._is_stopping = False
        self._opens_urls: Recent[bool] = Recent(seconds=math.inf)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            body = await _body(request)
        except ClientDisconnect:
            return

        async def leave_with_the_client() -> None:
            await receive()
            serving.cancel()

        with anyio.CancelScope() as serving:
            watching = asyncio.create_task(leave_with_the_client())
            try:
                if response := await self._serve(request, body, send):
                    await response(scope, receive, send)
            finally:
                watching.cancel()

    async def _serve(self, request: Request, body: bytes, send: Send) -> Response | None:
        """Send the response, or else give one to send."""
        path, ours = request.scope["path"], self._endpoint.url.path
        listening_on = request.scope.get("server") or [""]
        if foreign := addresses.foreign(request.headers, {listening_on[0], *self._allowed_hosts}):
            return _refusal(foreign[1], foreign[0])
        if len(body) > BODY_BYTES:
            return _refusal(f"a message holds at most {BODY_BYTES:,} bytes", 413)
        is_well_known = path.startswith("/.well-known/") and ".." not in path
        if is_well_known and request.method in ("GET", "OPTIONS"):
            return await self._pass_on(request, None, send, request.scope["raw_path"])
        if path.rstrip("/") != ours.rstrip("/"):
            return _refusal(f"the MCP endpoint is {ours}", 404)
        if request.scope["query_string"] not in (b"", self._endpoint.url.query):
            return _refusal("the proxy passes on no query; put it in the proxy's --url", 400)
        if request.method != "POST":
            return await self._pass_on(request, None, send)
        kinds = [kind.partition(";")[0] for kind in request.headers.getlist("content-type")]
        if [kind.strip().lower() for kind in kinds] != ["application/json"]:
            # A server that read the body as a form could find another call inside a string.
            return _refusal("the body must be application/json", 415)
        try:
            message = messages.from_client(body)
            _check_routing(request.headers, message)
        except MalformedError as error:
            return _response(error.reply, 400)
        try:
            return await self._on_message(request, message, send)
        except StatusError as refused:  # The client must get a 401, for example, as it stands.
            response = Response(refused.reply.content, refused.reply.status_code)
            response.raw_headers += self._returned(request, refused.reply, but=_OF_THE_BODY)
            return response
        except Exception as error:
            fault = messages.as_error(error)
            status = 502 if fault.code == types.CONNECTION_CLOSED else 200
            return _response(messages.failure(message.id, fault), status)

    async def _on_message(self, request: Request, message: Message, send: Send) -> Response | None:
        client = request.headers.get(SESSION), request.headers.get("authorization")
        if held := self._held.get((client, message.cancels)):
            held.cancel()
            return Response(status_code=202)
        if message.answers_us:
            return Response(status_code=202)
        name = message.tool
        if name is None or (self._guard.knows(name, client) and not self._guard.covers(name)):
            return await self._pass_on(request, message, send)

        caller, opens_urls = self._identify(request), bool(self._opens_urls.get(client[0]))
        exchange = _GatewayExchange(
            self._guard, self._endpoint, request, message, caller, opens_urls
        )
        exchange.scope = scopes.of_headers(request.headers.items(), self._volatile)
        with self._cancellable(client, message) as judging:
            await self._guard.require_listed(name, exchange.tools, client)
            if not (passes := await exchange.passes(name)):
                # The server refuses a stranger here, before anyone is asked.
                await exchange.tools()
        if judging.cancel_called:
            return Response(media_type=EVENTS)
        if passes:
            return await self._pass_on(request, message, send)
        async with exchange.streaming(send):
            with self._cancellable(client, message) as scope:
                self._answering[exchange] = scope
                try:
                    await exchange.tell_client(await exchange.answer())
                finally:
                    del self._answering[exchange]
            if scope.cancelled_caught and self._is_stopping:
                error = MCPError(types.CONNECTION_CLOSED, LEAVING)
                await exchange.tell_client(messages.failure(message.id, error))
        return None

    def stop(self) -> None:
        """Answer the calls that wait for a person. Their requests stay open for a retry."""
        self._is_stopping = True
        for exchange, scope in self._answering.items():
            if not exchange.has_started:
                scope.cancel()

    @contextmanager
    def _cancellable(self, client: Hashable, message: Message) -> Iterator[anyio.CancelScope]:
        with anyio.CancelScope() as scope:
            if client != (None, None):  # Otherwise one client could cancel another's call.
                self._held[client, message.key] = scope
            try:
                yield scope
            finally:
                self._held.pop((client, message.key), None)

    def _identify(self, request: Request) -> Caller | None:
        given = request.headers.getlist("authorization")
        scheme, _, token = given[0].partition(" ") if len(given) == 1 else ("", "", "")
        if self._caller or scheme.lower() != "bearer" or not token.strip():
            return self._caller
        return Caller(f"token {sha256(token.encode()).hexdigest()[:12]}", ("token", token))

    async def _pass_on(
        self, request: Request, message: Message | None, send: Send, path: bytes | None = None
    ) -> Response | None:
        body, has_begun = message.data if message else None, False
        greeting = message if message and message.method == "initialize" else None
        try:
            async with self._endpoint.open(request.method, _passed(request), body, path) as reply:
                if path and request.scope["path"].startswith(_METADATA) and reply.is_success:
                    stand_in = addresses.StandIn(self._endpoint.url, request.headers)
                    response = Response(stand_in.metadata(await reply.aread()), reply.status_code)
                    response.raw_headers += self._returned(request, reply, but=_OF_THE_BODY)
                    return response
                headers, has_begun = self._returned(request, reply), True
                status = reply.status_code
                await send({"type": "http.response.start", "status": status, "headers": headers})
                async for chunk in reply.aiter_raw():
                    if greeting:
                        self._note_greeting(greeting, reply, chunk)
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except MCPError as error:
            # A reply that has begun is left broken, as the client would have found it.
            failure = messages.failure(message and message.id, error)
            return None if has_begun else _response(failure, 502)
        await send({"type": "http.response.body"})
        return None

    def _note_greeting(self, greeting: Message, reply: httpx2.Response, chunk: bytes) -> None:
        if SESSION in reply.headers:
            declared = part(greeting.params, "capabilities")
            self._opens_urls.put(reply.headers[SESSION], messages.opens_urls(declared))
        for line in chunk, *chunk.splitlines():
            self._guard.note_name(part(Message(line.removeprefix(b"data:")).body, "result"))

    def _returned(
        self, request: Request, reply: httpx2.Response, but: Collection[bytes] = ()
    ) -> endpoint.Headers:
        stand_in = addresses.StandIn(self._endpoint.url, request.headers)
        return [
            (name, stand_in.challenge(value) if name == b"www-authenticate" else value)
            for name, value in ((name.lower(), value) for name, value in reply.headers.raw)
            if name not in _OF_ONE_HOP and name not in but
        ]


class _GatewayExchange(ProxyExchange):
    def __init__(
        self,
        guard: Guard,
        server: Endpoint,
        request: Request,
        message: Message,
        caller: Caller | None,
        opens_urls: bool,
    ) -> None:
        super().__init__(guard, message, caller, opens_urls)
        self._server, self._request = server, request
        self._tools: list[Json] | None = None
        self._cors: endpoint.Headers = []
        self._send: Send | None = None

    @asynccontextmanager
    async def streaming(self, send: Send) -> AsyncIterator[None]:
        headers = {"content-type": EVENTS, "cache-control": "no-store", "x-accel-buffering": "no"}
        raw = [(name.encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": 200, "headers": raw + self._cors})
        self._send = send
        try:
            yield
        finally:
            self._send = None  # An approved tool may run on after its client has left.
        await send({"type": "http.response.body"})

    async def tools(self) -> list[Json]:
        if self._tools is None:
            self._tools = await self._guard.list_tools(self.ask_server, self._message.params)
        return self._tools

    async def progress(self, value: float, message: str) -> None:
        await self._write(b": waiting\n\n")  # A silent stream is soon closed by a load balancer.
        await super().progress(value, message)

    async def tell_client(self, message: Message) -> None:
        await self._write(b"event: message\ndata: " + message.line + b"\n")

    async def _write(self, chunk: bytes) -> None:
        if self._send:
            await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def ask_server(self, method: str, params: Json) -> Raw:
        request, replies = messages.request(method, params), []

        async def deliver(message: Message) -> None:
            if message.answers_us:
                replies.append(message)
            else:
                await self.tell_client(message)

        headers = self._headers(request)
        try:
            returned = await self._server.send(request, headers, deliver)
        except StatusError as refused:
            if method == "tools/list":
                raise
            raise refused.as_error("renew the token") from None
        except asyncio.CancelledError:
            if not self.modern:  # A modern server takes the closed stream for a cancellation.
                cancel = messages.notification("notifications/cancelled", {"requestId": request.id})
                with anyio.move_on_after(5, shield=True), suppress(MCPError, StatusError):
                    await self._server.send(cancel, headers, deliver)
            raise
        self._cors = [
            pair for pair in returned.raw if pair[0].lower().startswith(b"access-control")
        ]
        return messages.result_of(replies[0])

    def _headers(self, request: Message) -> endpoint.Headers:
        """The client's headers, with those that repeat the body made anew: it may be edited."""
        schema = schema_of(self._tools or [], member(request.params, "name"))
        ours = {k.lower().encode(): v for k, v in messages.routing_headers(request, schema).items()}
        stale = b"accept-encoding", *endpoint.OF_ONE_MESSAGE, *ours
        kept = [
            pair
            for pair in _passed(self._request)
            if not pair[0].replace(b"_", b"-").startswith(stale)
        ]
        return kept + [(name, value.encode()) for name, value in ours.items()]


async def _body(request: Request) -> bytes:
    """Reading stops once the body is over the limit."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > BODY_BYTES:
            break
    return bytes(body)


def _check_routing(headers: Headers, message: Message) -> None:
    """Whatever routes by these headers must reach the very method and tool that were judged."""
    body = {inbound.MCP_METHOD_HEADER: message.method}
    if message.tool is not None:
        body[inbound.MCP_NAME_HEADER] = message.tool
    for given, value in headers.items():
        name = given.replace("_", "-")  # CGI and WSGI servers cannot tell the two apart.
        if name in body and inbound.decode_header_value(value) != body[name]:
            problem = f"the {name} header does not match the body"
            raise MalformedError(types.HEADER_MISMATCH, problem, message)


def _passed(request: Request) -> endpoint.Headers:
    """The body goes on as plain UTF-8, and no header may have the server read it otherwise."""
    return [
        (name, value.partition(b";")[0] if name == b"content-type" else value)
        for name, value in request.headers.raw
        if name not in _OF_ONE_HOP and name not in _OF_THE_BODY
    ]


def _response(reply: Message, status: int) -> Response:
    return Response(reply.data, status, media_type="application/json")


def _refusal(problem: str, status: int) -> Response:
    return _response(messages.failure(None, MCPError(types.INVALID_REQUEST, problem)), status)
