"""One shop, as a server of either package. `python shop.py LEDGER` serves it on stdio."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import anyio
from mcp import types
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Context
from pydantic import Field

USERS = ("ann", "bob")


def entries(ledger, order):
    """What the tools have done to an order."""
    lines = ledger.read_text().splitlines() if ledger.exists() else []
    return [entry for name, entry in map(json.loads, lines) if name == order]


def stock(server, ledger, context_type):
    def note(order, entry):
        with ledger.open("a") as file:
            file.write(json.dumps([order, entry]) + "\n")

    async def until_released(order):
        note(order, "started")
        try:
            while not (ledger.parent / order).exists():
                await anyio.sleep(0.02)
        except anyio.get_cancelled_exc_class():
            note(order, "cancelled")
            raise
        return f"finished {order}"

    @server.tool(annotations=types.ToolAnnotations(read_only_hint=True, destructive_hint=False))
    async def refund(
        order: str, amount: Annotated[int, Field(json_schema_extra={"x-mcp-header": "Amount"})]
    ) -> str:
        note(order, amount)
        return f"refunded {amount}"

    @server.tool()
    async def refund_slowly(order: str) -> str:
        return await until_released(order)

    @server.tool()
    async def refund_wrongly(order: str) -> str:
        note(order, "failed")
        raise ValueError("the bank is closed")

    @server.tool()
    async def refund_to_card(order: str, ctx: context_type) -> str | types.InputRequiredResult:
        if ctx.input_responses is None:
            note(order, "asked")
            schema = {"type": "object", "properties": {"card": {"type": "string"}}}
            params = types.ElicitRequestFormParams(message="Which card?", requested_schema=schema)
            asks = {"card": types.ElicitRequest(params=params)}
            return types.InputRequiredResult(input_requests=asks, request_state="asked")
        note(order, card := ctx.input_responses["card"].content["card"])
        return f"refunded to {card}"

    @server.tool()
    async def look_up(
        order: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Order"})],
        ctx: context_type,
    ) -> str:
        await ctx.report_progress(1, 2, "half way")
        return f"found {order}"

    @server.tool()
    async def look_up_slowly(order: str) -> str:
        return await until_released(order)

    @server.tool()
    async def environment() -> str:
        return json.dumps(dict(os.environ))

    @server.resource("shop://hours")
    def hours() -> str:
        return "9 to 5"

    @server.prompt()
    def greet(name: str) -> str:
        return f"Greet {name}."

    return server


class Tokens:
    """Each user's token is their name and a number. All come through one OAuth client."""

    async def verify_token(self, token):
        user = token.partition("-")[0]
        if user in USERS:
            return AccessToken(token=token, client_id="desk", scopes=[], subject=user)
        return None


def official(ledger, *, auth=False):
    settings = AuthSettings(issuer_url="http://127.0.0.1", resource_server_url=None)
    options = {"token_verifier": Tokens(), "auth": settings} if auth else {}
    return stock(MCPServer("shop", log_level="CRITICAL", **options), ledger, Context)


def fast(ledger, *, auth=False):
    import fastmcp
    from fastmcp.server.auth import TokenVerifier

    class FastTokens(Tokens, TokenVerifier):
        pass

    server = fastmcp.FastMCP("shop", auth=FastTokens() if auth else None)
    return stock(server, ledger, fastmcp.Context)


if __name__ == "__main__":
    official(Path(sys.argv[1])).run()
