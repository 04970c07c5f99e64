"""Every way to guard the shop, and the real MCP client to call it with."""

import contextlib
import sys
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from answerseal.integrations._mcp.gateway import Gateway
from answerseal.integrations._mcp.guard import Guard
from tests.mcp import shop
from tests.support.servers import command, hosted

LEGACY, MODERN = "2025-11-25", "2026-07-28"
INBOX = "https://ok.example"
OPTIONS = {"approve": ["refund*"], "allow_edits": True}
FLAGS = ("--approve", "refund*", "--allow-edits", "--inbox", INBOX)
SHOP = (sys.executable, str(Path(shop.__file__)))


def text(result):
    return "\n".join(block.text for block in result.content)


class Desk:
    """A connected client. `start` gives a future, so that a test can decide meanwhile."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def start(self, tool, *, timeout=60, progress=None, **arguments):
        async def record(value, total, message):
            progress.append((value, message))

        callback = None if progress is None else record
        return self.portal.start_task_soon(
            self.client.call_tool, tool, arguments, timeout, callback
        )

    def call(self, tool, **arguments):
        return self.start(tool, **arguments).result()

    def round(self, tool, arguments, **carried):
        """One round of a modern call, with whatever state and replies the test sends."""
        return self.portal.start_task_soon(
            lambda: self.client.session.call_tool(
                tool, arguments, allow_input_required=True, **carried
            )
        )


@contextlib.contextmanager
def connected(portal, transport, revision, pages=None):
    """Given a list of `pages`, the client can be asked things, and notes there what it opens."""

    async def elicit(context, params):
        if params.mode == "url":
            pages.append(params.url)
            return types.ElicitResult(action="accept")
        return types.ElicitResult(action="accept", content={"card": "visa"})

    client = Client(
        transport,
        # Not "auto", which falls back to the earlier revision if a process is slow to start.
        mode="legacy" if revision == LEGACY else MODERN,
        elicitation_callback=None if pages is None else elicit,
    )
    with portal.wrap_async_context_manager(client):
        assert client.protocol_version == revision
        yield Desk(portal, client)


@contextlib.asynccontextmanager
async def over_http(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as client,
        streamable_http_client(url, http_client=client) as streams,
    ):
        yield streams


@contextlib.asynccontextmanager
async def through_proxy(office, *arguments, **environment):
    [program, *args] = command("mcp-proxy", *arguments)
    server = StdioServerParameters(
        command=program, args=args, env=office.environment(**environment), cwd=office.folder
    )
    with open(office.folder / "proxy.log", "a") as log:
        async with stdio_client(server, log) as streams:
            yield streams


def guarded(kind, worker, ledger, *, auth=False, **options):
    """The shop behind one of the two middlewares."""
    options = {"name": "shop", "inbox": INBOX} | OPTIONS | options
    if kind == "mcp":
        from answerseal.integrations.mcp import ApprovalMiddleware

        server = shop.official(ledger, auth=auth)
        server.middleware.append(ApprovalMiddleware(worker, **options))
    else:
        from answerseal.integrations.fastmcp import ApprovalMiddleware

        server = shop.fast(ledger, auth=auth)
        server.add_middleware(ApprovalMiddleware(worker, **options))
    return server


@contextlib.contextmanager
def on_http(server):
    app = server.http_app() if hasattr(server, "http_app") else server.streamable_http_app()
    with hosted(app, lifespan="on") as url:
        yield url + "/mcp"


@contextlib.contextmanager
def gateway(worker, url):
    guard = Guard(worker, OPTIONS, name="shop", inbox=INBOX, wait=None)
    with hosted(Gateway(guard, url, None), interface="asgi3") as address:
        yield address + "/mcp"


@contextlib.contextmanager
def hosting(kind, office, ledger):
    """Gives a function from a user's name to a transport that calls as that user."""
    if kind in ("mcp", "fastmcp"):
        with on_http(guarded(kind, office.worker, ledger, auth=True)) as url:
            yield lambda user: over_http(url, user)
    elif kind == "stdio-proxy":
        yield lambda user: through_proxy(office, *FLAGS, "--caller", user, "--", *SHOP, ledger)
    else:
        with on_http(shop.official(ledger, auth=True)) as url:
            if kind == "url-proxy":
                flags = (*FLAGS, "--url", url, "--header", "Authorization: Bearer ${TOKEN}")
                yield lambda user: through_proxy(office, *flags, "--caller", user, TOKEN=user)
            else:
                with gateway(office.worker, url) as address:
                    yield lambda user: over_http(address, user)
