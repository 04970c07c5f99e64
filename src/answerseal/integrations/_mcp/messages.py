"""JSON-RPC messages, as both proxies read and write them.

A proxy passes on the bytes that it got. So it refuses a client's message in which some server
could find another call than the one that was judged.
"""

import json
import logging
import secrets
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from mcp import MCPError, types
from mcp.shared import inbound

from answerseal.integrations._mcp.exchange import resembles, tool_name
from answerseal.integrations._mcp.raw import Raw, dumps, member, part, split
from answerseal.integrations._mcp.results import Json

log = logging.getLogger("answerseal.integrations")

_OUR_IDS = f"answerseal-{secrets.token_hex(8)}-"
_LINE_ENDS = bytes.maketrans(b"\r\n", b"  ")


class Message:
    """`data` is the message as it came. One that is no JSON object has neither id nor method."""

    def __init__(self, data: bytes, body: Raw | None = None) -> None:
        self.data = data
        self.body = body or Raw(data.decode(errors="replace"))
        self.id: Raw | None = self.body.members.get("id")
        self.key = key_of(self.id)
        self.method = member(self.body, "method")
        self.params: Raw | None = self.body.members.get("params")

    @cached_property
    def tool(self) -> str | None:
        """The tool that it calls. Raises `MCPError` if that is unclear."""
        return tool_name(self.params) if self.method == "tools/call" else None

    @property
    def is_request(self) -> bool:
        return self.method is not None and self.key is not None

    @property
    def answers_us(self) -> bool:
        return self.method is None and isinstance(self.key, str) and self.key.startswith(_OUR_IDS)

    @property
    def cancels(self) -> Hashable:
        is_one = self.method == "notifications/cancelled"
        return key_of(part(self.params, "requestId")) if is_one else None

    @property
    def line(self) -> bytes:
        """In JSON a line end can only be white space, but a reader of lines would split there."""
        return self.data.translate(_LINE_ENDS) + b"\n"


class ServerError(MCPError):
    """The server's own error, which the client gets as it came."""

    def __init__(self, error: Raw) -> None:
        super().__init__(types.INTERNAL_ERROR, "the MCP server gave an error")
        self.raw = error


class MalformedError(MCPError):
    """A client's message that is not passed on. `reply` says why."""

    def __init__(self, code: int, problem: str, message: Message | None = None) -> None:
        super().__init__(code, problem)
        self.reply = failure(message and message.id, self)


def key_of(request_id: Raw | None) -> Hashable:
    """Equal for two spellings of one id, and None for no id."""
    if request_id is None or request_id.text == "null":
        return None
    value = member(request_id)
    return value if isinstance(value, str | int | float) else (request_id.text,)


def from_client(data: bytes) -> Message:
    """Raises `MalformedError`."""
    try:
        body = Raw(data.decode())
        pairs = split(body.text, any_depth=False)
    except RecursionError:
        problem = "the message is nested too deeply to be read; flatten its arguments"
        raise MalformedError(types.INVALID_REQUEST, problem, Message(data)) from None
    except ValueError:
        raise _not_one_message(data) from None
    body.members = dict(pairs)
    message = Message(data, body)
    try:
        _check(message, [name for name, _ in pairs])
    except MCPError as error:
        raise MalformedError(error.code, error.message, message) from None
    return message


def _not_one_message(data: bytes) -> MalformedError:
    if not isinstance(batch := member(Raw(data.decode(errors="replace"))), list):
        return MalformedError(types.PARSE_ERROR, "this is not one JSON-RPC message in UTF-8")
    problem = "MCP has no batches; send one JSON-RPC message at a time"
    error = MalformedError(types.INVALID_REQUEST, problem)
    ids = [member(each, "id") for each in batch if member(each, "method") is not None]
    if replies := [failure(each, error).data for each in ids if each is not None]:
        error.reply = Message(b"[" + b",".join(replies) + b"]")
    return error


def _check(message: Message, names: list[str]) -> None:
    _check_spelling(names, ["method"])
    if "method" not in names:
        return
    if not isinstance(message.method, str):
        raise MCPError(types.INVALID_REQUEST, "the method must be a string")
    if resembles(message.method, "tools/call"):
        raise MCPError(types.METHOD_NOT_FOUND, "the method must be spelt tools/call")
    if message.tool is None:
        return
    if message.key is None:
        raise MCPError(types.INVALID_REQUEST, "tools/call needs an id")
    _check_spelling(names, ["params"])
    inner = split(dumps(message.params), any_depth=True)
    _check_spelling([name for name, _ in inner], ["name", "arguments"])


def _check_spelling(names: list[str], known: Iterable[str]) -> None:
    for word in known:
        if names.count(word) > 1:
            raise MCPError(types.INVALID_REQUEST, f"the message has {word!r} twice; give it once")
        if other := next((name for name in names if resembles(name, word)), None):
            raise MCPError(types.INVALID_REQUEST, f"the message has {other[:50]!r}; write {word!r}")


def call_params(message: Message) -> Json:
    """A chosen call's parameters, with the name and the arguments read. Raises `MCPError`."""

    def once_each(pairs: list[tuple[str, Any]]) -> Json:
        if len(members := dict(pairs)) < len(pairs):
            raise ValueError
        return members

    given = part(message.params, "arguments")
    try:
        arguments = given and json.loads(given.text, object_pairs_hook=once_each)
        if isinstance(arguments, dict):  # Go's decoder would take `Amount` for `amount`.
            once_each([(name.casefold(), None) for name in arguments])
    except (ValueError, RecursionError):
        problem = "the arguments repeat a name, or are too long or deep to be judged"
        raise MCPError(types.INVALID_PARAMS, problem) from None
    members = message.params.members if message.params else {}
    return members | {"name": message.tool, "arguments": arguments}


def _made(**members: object) -> Message:
    return Message(dumps({"jsonrpc": "2.0", **members}).encode())


def request(method: str, params: object) -> Message:
    """A request of the proxy's own, whose id cannot clash with the client's or the server's."""
    return _made(id=_OUR_IDS + secrets.token_hex(8), method=method, params=params)


def notification(method: str, params: Json) -> Message:
    return _made(method=method, params=params)


def success(request_id: object, result: object) -> Message:
    return _made(id=request_id, result=result)


def failure(request_id: object, error: MCPError) -> Message:
    ours = {"code": error.code, "message": error.message}
    return _made(id=request_id, error=error.raw if isinstance(error, ServerError) else ours)


def as_error(error: Exception) -> MCPError:
    """One request's fault must end no other, and must not leave its own without a reply."""
    if isinstance(error, MCPError):
        return error
    log.error("a request failed with %s", type(error).__name__)  # Its text may quote the request.
    return MCPError(types.INTERNAL_ERROR, f"the approval proxy failed with {type(error).__name__}")


def result_of(reply: Message) -> Raw:
    members = reply.body.members
    if "error" in members and members["error"].text != "null":
        raise ServerError(members["error"])
    if "result" not in members:
        raise MCPError(types.INTERNAL_ERROR, "the MCP server's reply has no result")
    return members["result"]


def modern_version(params: object) -> str | None:
    """From 2026-07-28, every request names its revision."""
    version = member(params, "_meta", types.PROTOCOL_VERSION_META_KEY)
    return version if isinstance(version, str) else None


def opens_urls(capabilities: object) -> bool:
    return member(capabilities, "elicitation", "url") is not None


def routing_headers(message: Message, schema: Json | None) -> dict[str, str]:
    """The HTTP headers in which a modern request repeats parts of its body."""
    if (version := modern_version(message.params)) is None:
        return {}
    headers = {
        inbound.MCP_PROTOCOL_VERSION_HEADER: _header_value(version),
        inbound.MCP_METHOD_HEADER: _header_value(message.method),
    }
    name = member(message.params, inbound.NAME_BEARING_METHODS.get(message.method, ""))
    if isinstance(name, str):
        headers[inbound.MCP_NAME_HEADER] = _header_value(name)
    if schema and not inbound.find_invalid_x_mcp_header(schema):
        mirrored = inbound.x_mcp_header_map(schema)
        arguments = member(message.params, "arguments") if mirrored else None
        if isinstance(arguments, Mapping):
            # A lone surrogate fits no header. The server reports it.
            with suppress(UnicodeError):
                headers |= inbound.mcp_param_headers(mirrored, arguments)
    return headers


def _header_value(text: str) -> str:
    return inbound.encode_header_value(text.encode(errors="replace").decode())
