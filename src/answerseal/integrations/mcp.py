"""Approvals for a server that is written with the official `mcp` package.

server = MCPServer("shop")
server.middleware.append(ApprovalMiddleware(worker, name="shop", approve=["refund"]))
"""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, cast

from answerseal.integrations._errors import missing_extra

try:
    from mcp.server.auth.middleware.auth_context import get_access_token
    from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
    from pydantic import BaseModel
except ImportError as error:
    raise missing_extra("mcp", error) from None

from answerseal._gate.steps import CHANGED, UNKNOWN
from answerseal.integrations._mcp.callers import Caller, identify
from answerseal.integrations._mcp.exchange import list_tools, tool_name
from answerseal.integrations._mcp.middleware import GuardMiddleware
from answerseal.integrations._mcp.results import Json, refusal
from answerseal.integrations._mcp.sessions import SessionExchange

__all__ = ["ApprovalMiddleware"]


class ApprovalMiddleware(GuardMiddleware):
    """Holds each call to a chosen tool until a signed approval covers it, and runs it once.

    `name` names the server to approvers. Replicas share it, and no other server may.
    `caller` replaces the access token as the source of the caller's identity: it is a name, or a
    function of the request's context that gives an authenticated name or None. `inbox` is the web
    inbox's address. `wait` is how many seconds a call waits before it tells the model to call
    again. docs/mcp.md lists the other options. Raises `InvalidInputError` naming the option.
    """

    async def __call__(
        self, ctx: ServerRequestContext[Any, Any], call_next: CallNext
    ) -> HandlerResult:
        if ctx.method != "tools/call":
            return await call_next(ctx)
        name = tool_name(ctx.params)
        await self._guard.require_listed(name, lambda: _tools(ctx, call_next))
        if not self._guard.covers(name):
            return await call_next(ctx)
        if ctx.request_id is None:  # A notification has no reply to wait for.
            return None
        over_http = ctx.request is not None
        caller = identify(self._caller, ctx, get_access_token(), over_http=over_http)
        return cast(Json, await self._guard.call(_SdkExchange(ctx, call_next, caller)))


class _SdkExchange(SessionExchange):
    def __init__(
        self, ctx: ServerRequestContext[Any, Any], call_next: CallNext, caller: Caller | None
    ) -> None:
        super().__init__(ctx.session, ctx.request_id)
        self._ctx, self._call_next = ctx, call_next
        self.params, self.caller = dict(ctx.params or {}), caller

    async def tools(self) -> list[Json]:
        return await _tools(self._ctx, self._call_next)

    async def run(self, params: Json) -> Json:
        return _plain(await self._call_next(replace(self._ctx, params=params)))

    async def run_once(self, params: Json) -> Json:
        return _plain(
            await _once(self._call_next, deepcopy(_call_in(params)))(
                replace(self._ctx, params=params)
            )
        )


def _once(call_next: CallNext, approved: object) -> CallNext:
    """The rest of the chain, in which no later middleware can repeat or change the call."""
    if isinstance(call_next, partial):  # The SDK binds each middleware to what follows it.
        *bound, rest = call_next.args
        return partial(call_next.func, *bound, _once(rest, approved))
    unspent = [call_next]

    async def handler(ctx: ServerRequestContext[Any, Any]) -> HandlerResult:
        if ctx.method != "tools/call":
            return await call_next(ctx)
        if _call_in(ctx.params or {}) != approved:
            return refusal(CHANGED)
        return await unspent.pop()(ctx) if unspent else refusal(UNKNOWN)

    return handler


def _call_in(params: Mapping[str, Any]) -> object:
    return params.get("name"), params.get("arguments") or {}


async def _tools(ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> list[Json]:
    async def page(params: Json) -> Json:
        return _plain(await call_next(replace(ctx, method="tools/list", params=params)))

    return await list_tools(page, ctx.params)


def _plain(result: HandlerResult) -> Json:
    if isinstance(result, BaseModel):
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)
    return result or {}
