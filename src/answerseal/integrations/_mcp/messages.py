"""JSON-RPC messages, as both proxies read and write them.

A proxy never passes on a client's bytes. It passes on the message that it parsed and judged, so a
server cannot find another call in a repeated member or a stray line break.
"""

import logging
import secrets
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from mcp import MCPError, types
from mcp.shared import inbound

from answerseal.integrations._mcp.callers import Caller
from answerseal.integrations._mcp.exchange import Exchange, Json, list_tools, member, resembles
from answerseal.integrations._mcp.guard import Guard

log = logging.getLogger("answerseal.integrations")

_OUR_IDS = f"answerseal-{secrets.token_hex(8)}-"


def request(method: str, params: Json) -> types.JSONRPCRequest:
    """A request of the proxy's own, whose id cannot clash with the client's or the server's."""
    request_id = _OUR_IDS + secrets.token_hex(8)
    return types.JSONRPCRequest(jsonrpc="2.0", id=request_id, method=method, params=params)


def notification(method: str, params: Json) -> types.JSONRPCNotification:
    return types.JSONRPCNotification(jsonrpc="2.0", method=method, params=params)


def failure(request_id: types.RequestId | None, error: MCPError) -> types.JSONRPCError:
    return types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error.error)


def answers_us(message: types.JSONRPCMessage) -> bool:
    is_reply = isinstance(message, types.JSONRPCResponse | types.JSONRPCError)
    return is_reply and str(getattr(message, "id", "")).startswith(_OUR_IDS)


def check_method(message: types.JSONRPCMessage) -> None:
    """Raises `MCPError` for a call that has no id, or that only a lenient server would see."""
    method = getattr(message, "method", "")
    if resembles(method, "tools/call"):
        raise MCPError(types.METHOD_NOT_FOUND, "the method must be spelt tools/call")
    if method == "tools/call" and not isinstance(message, types.JSONRPCRequest):
        raise MCPError(types.INVALID_REQUEST, "tools/call needs an id")


def result_of(reply: types.JSONRPCMessage) -> Json:
    if isinstance(reply, types.JSONRPCResponse):
        return reply.result
    if isinstance(reply, types.JSONRPCError):
        raise MCPError.from_error_data(reply.error)
    raise MCPError(types.INTERNAL_ERROR, "the MCP server's reply is no response")


def cancelled_id(message: types.JSONRPCMessage) -> types.RequestId | None:
    if getattr(message, "method", None) != "notifications/cancelled":
        return None
    request_id = member(getattr(message, "params", None), "requestId")
    return request_id if isinstance(request_id, int | str) else None


def modern_version(params: object) -> str | None:
    """From 2026-07-28, every request names its revision."""
    version = member(params, "_meta", types.PROTOCOL_VERSION_META_KEY)
    return version if isinstance(version, str) else None


def opens_urls(capabilities: object) -> bool:
    return member(capabilities, "elicitation", "url") is not None


def routing_headers(message: types.JSONRPCRequest, schema: Json | None) -> dict[str, str]:
    """The HTTP headers in which a modern request repeats parts of its body."""
    if (version := modern_version(message.params)) is None:
        return {}
    headers = {
        inbound.MCP_PROTOCOL_VERSION_HEADER: inbound.encode_header_value(version),
        inbound.MCP_METHOD_HEADER: inbound.encode_header_value(message.method),
    }
    name = member(message.params, inbound.NAME_BEARING_METHODS.get(message.method, ""))
    if isinstance(name, str):
        headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
    arguments = member(message.params, "arguments")
    if schema and isinstance(arguments, Mapping) and not inbound.find_invalid_x_mcp_header(schema):
        headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), arguments)
    return headers


class ProxyExchange(Exchange):
    """A client's request, at a proxy. `greeted_with_urls` is what its `initialize` declared."""

    def __init__(
        self, message: types.JSONRPCRequest, caller: Caller | None, greeted_with_urls: bool
    ) -> None:
        self._id, self.params, self.caller = message.id, message.params or {}, caller
        self.modern = modern_version(self.params) is not None
        declared = member(self.params, "_meta", types.CLIENT_CAPABILITIES_META_KEY)
        self.opens_urls = opens_urls(declared) if self.modern else greeted_with_urls

    @abstractmethod
    async def ask_server(self, method: str, params: Json) -> Json: ...

    @abstractmethod
    async def tell_client(self, message: types.JSONRPCMessage) -> None: ...

    async def answer(self, guard: Guard) -> None:
        reply: types.JSONRPCMessage
        try:
            reply = types.JSONRPCResponse(jsonrpc="2.0", id=self._id, result=await guard.call(self))
        except MCPError as error:
            reply = failure(self._id, error)
        except Exception as error:
            # One call's fault must not end the others. The type alone: the text may quote it.
            log.error("a call failed with %s", type(error).__name__)
            reply = failure(self._id, MCPError(types.INTERNAL_ERROR, "the proxy failed"))
        await self.tell_client(reply)

    async def tools(self) -> list[Json]:
        return await list_tools(lambda params: self.ask_server("tools/list", params), self.params)

    async def run(self, params: Json) -> Json:
        return await self.ask_server("tools/call", params)

    async def progress(self, value: float, message: str) -> None:
        if (token := member(self.params, "_meta", "progressToken")) is not None:
            params: dict[str, Any] = {"progressToken": token, "progress": value, "message": message}
            await self.tell_client(notification("notifications/progress", params))

    async def elicit(self, message: str, url: str, elicitation_id: str) -> None:
        params = {"mode": "url", "message": message, "url": url, "elicitationId": elicitation_id}
        await self.tell_client(request("elicitation/create", params))

    async def elicited(self, elicitation_id: str) -> None:
        params = {"elicitationId": elicitation_id}
        await self.tell_client(notification("notifications/elicitation/complete", params))
