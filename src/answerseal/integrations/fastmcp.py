"""Approvals for a FastMCP server.

server = FastMCP("shop")
server.add_middleware(ApprovalMiddleware(worker, name="shop", approve=["refund"]))
"""

from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from copy import deepcopy
from functools import cache, wraps
from typing import Any, NamedTuple, cast

try:
    from fastmcp import Context, FastMCP
    from fastmcp.exceptions import NotFoundError, ToolError
    from fastmcp.server.dependencies import bind_request_context, get_access_token
    from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
    from fastmcp.server.providers.addressing import parse_hashed_backend_name
    from fastmcp.tools import FunctionTool
    from fastmcp.tools.base import InputRequiredToolResult, RawStructuredToolResult, ToolResult
    from fastmcp.utilities.versions import VersionSpec
    from mcp import types
    from mcp.server.context import ServerRequestContext
    from pydantic import BaseModel
except ImportError as error:
    remedy = "This adapter needs FastMCP and its extra: pip install 'answerseal[mcp]' fastmcp"
    raise ImportError(f"{error}. {remedy}", name=error.name) from None

from answerseal._gate.steps import CHANGED, UNKNOWN
from answerseal.integrations._mcp.callers import Caller, identify
from answerseal.integrations._mcp.middleware import GuardMiddleware
from answerseal.integrations._mcp.raw import member
from answerseal.integrations._mcp.results import Json
from answerseal.integrations._mcp.sessions import SessionExchange

__all__ = ["ApprovalMiddleware"]

_Call = MiddlewareContext[types.CallToolRequestParams]
_Next = CallNext[types.CallToolRequestParams, ToolResult]

_inside_a_tool: ContextVar[bool] = ContextVar("answerseal_inside_a_tool", default=False)


class _Started(NamedTuple):
    approved: tuple[str, Json]  # the tool's name and its arguments
    tools: list[object]


# What has been started under the claim of the call that is running, if it took one.
_started: ContextVar[_Started | None] = ContextVar("answerseal_started", default=None)


class ApprovalMiddleware(GuardMiddleware, Middleware):
    """Holds each call to a chosen tool until a signed approval covers it, and runs it once.

    It takes the options of `answerseal.integrations.mcp.ApprovalMiddleware`. A `caller` function is
    given FastMCP's `Context`.
    """

    async def on_call_tool(self, context: _Call, call_next: _Next) -> ToolResult:
        _count_starts()
        ctx = cast(Context, context.fastmcp_context)
        if not self._guard.has_listing():
            tools = await ctx.fastmcp.list_tools(run_middleware=False)
            self._guard.note_listed([{"name": tool.name} for tool in tools])
        name = await _listed_name(ctx, context.message.name)
        nested, token = _inside_a_tool.get(), _inside_a_tool.set(True)
        outer_claim = _started.set(None)  # A call that a tool makes is judged by itself.
        try:
            if not self._guard.covers(name):
                return await call_next(context)
            over_http = ctx.request_context is not None and ctx.request_context.request is not None
            caller = identify(self._caller, ctx, get_access_token(), over_http=over_http)
            exchange = _FastMcpExchange(context, call_next, name, caller)
            if nested and exchange.modern:
                # A tool that calls this one would take `input_required` for its result.
                exchange.opens_urls = False
            return exchange.to_result(cast(Json, await self._guard.call(exchange)))
        finally:
            _started.reset(outer_claim)
            _inside_a_tool.reset(token)


@cache
def _count_starts() -> None:
    """Later middleware may change a call, or retry it. FastMCP has no hook beneath it all.

    So this wraps `FastMCP.call_tool`, which the last middleware calls with `run_middleware=False`.
    """
    original: Any = FastMCP.call_tool

    @wraps(original)
    async def call_tool(self: FastMCP, name: str, arguments: Any = None, **options: Any) -> Any:
        started = _started.get()
        if started is None or options.get("run_middleware", True):
            return await original(self, name, arguments, **options)
        if (self, name) in started.tools:
            raise ToolError(UNKNOWN)
        if not started.tools and (name, arguments or {}) != started.approved:
            raise ToolError(CHANGED)
        started.tools.append((self, name))
        # A mounted server's tool hands the claimed call on. A function's calls are its own.
        tool = await self.get_tool(name, version=options.get("version"))
        token = _started.set(None if isinstance(tool, FunctionTool) else started)
        try:
            return await original(self, name, arguments, **options)
        finally:
            _started.reset(token)

    cast(Any, FastMCP).call_tool = call_tool


async def _listed_name(ctx: Context, name: str) -> str:
    """An app's tool also answers to a hashed name, which must not get round its rule."""
    hashed = parse_hashed_backend_name(name)
    if hashed is None or await ctx.fastmcp.get_tool(name) is not None:
        return name
    if (tool := await ctx.fastmcp.get_tool_by_hash(*hashed)) is None:
        # With a version from the call, FastMCP might still find a tool that we did not.
        raise NotFoundError(f"Unknown tool: {name!r}")
    return tool.name


class _FastMcpExchange(SessionExchange):
    def __init__(self, context: _Call, call_next: _Next, name: str, caller: Caller | None) -> None:
        self._context, self._call_next = context, call_next
        self._ctx = cast(Context, context.fastmcp_context)
        self._request = request = self._ctx.request_context
        session, request_id = (request.session, request.request_id) if request else (None, None)
        super().__init__(session, request_id)
        self.params, self.caller = _plain(context.message) | {"name": name}, caller
        self.params["arguments"] = context.message.arguments
        self._returned: tuple[Json, ToolResult] | None = None

    async def tools(self) -> list[Json]:
        name, version = self.params["name"], member(self.params, "_meta", "fastmcp", "version")
        pinned = VersionSpec(eq=version) if isinstance(version, str) else None
        if (tool := await self._ctx.fastmcp.get_tool(name, version=pinned)) is None:
            return []
        return [{"name": name, "inputSchema": tool.parameters, "outputSchema": tool.output_schema}]

    async def run(self, params: Json) -> Json:
        ours = "inputResponses" in self.params and "inputResponses" not in params
        update = {"arguments": params["arguments"]} | ({"input_responses": None} if ours else {})
        message = self._context.message.model_copy(update=update)
        with self._as_a_first_round(params) if ours else nullcontext():
            result = await self._call_next(self._context.copy(message=message))
        if isinstance(result, InputRequiredToolResult):
            plain = _plain(result.input_required)
        elif isinstance(result, ToolResult):
            plain = _plain(
                types.CallToolResult(
                    content=result.content,
                    structured_content=result.structured_content,
                    is_error=result.is_error,
                    _meta=result.meta,
                )
            )
            del plain["resultType"]
        else:  # An extension's own result, such as a background task.
            plain = _plain(result)
        self._returned = plain, result
        return plain

    async def run_once(self, params: Json) -> Json:
        token = _started.set(
            _Started((self._context.message.name, deepcopy(params["arguments"] or {})), [])
        )
        try:
            return await self.run(params)
        finally:
            _started.reset(token)

    def _as_a_first_round(self, params: Json) -> AbstractContextManager[object]:
        """A tool reads the client's replies from the request itself, so it is given another."""
        if (request := self._request) is None:
            return nullcontext()
        params = params | {"_meta": request.meta or {}}
        return bind_request_context(
            ServerRequestContext(
                session=request.session,
                lifespan_context=request.lifespan_context,
                protocol_version=request.protocol_version,
                method="tools/call",
                params=params,
                request_id=request.request_id,
                meta=types.CallToolRequestParams.model_validate(params).meta,
                request=request.request,
                close_sse_stream=request.close_sse_stream,
            )
        )

    def to_result(self, plain: Json) -> ToolResult:
        """The tool's own object where this request ran it, so that nothing of it is lost."""
        if self._returned and plain.get("content") == self._returned[0].get("content"):
            return self._returned[1]
        if plain.get("resultType") == "input_required":
            return InputRequiredToolResult(types.InputRequiredResult.model_validate(plain))
        result = types.CallToolResult.model_validate({"content": []} | plain)
        if isinstance(result.structured_content, dict | None):
            return ToolResult.from_mcp_result(result)
        return RawStructuredToolResult(
            result.content, result.structured_content, result.meta, result.is_error
        )


def _plain(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
