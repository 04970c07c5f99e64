"""`answerseal mcp-proxy`: the guard, in front of any MCP server."""

import asyncio
import logging
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from answerseal import InvalidInputError, printable
from answerseal._wire.addresses import is_loopback
from answerseal.cli._guard_options import GuardFlags, guard_options
from answerseal.cli._input import standard_input
from answerseal.cli._output import REJECTED, needs_extra
from answerseal.cli._server_options import dialing
from answerseal.integrations._mcp import scopes

if TYPE_CHECKING:
    from answerseal.integrations._mcp.gateway import Gateway


@click.command("mcp-proxy", context_settings={"allow_interspersed_args": False})
@guard_options
@click.option(
    "--may-be-absent",
    multiple=True,
    metavar="TOOL",
    help="A chosen tool that the server does not always list. Repeatable.",
)
@click.option("--allow-edits", is_flag=True, help="Let approvers edit, unless a rule says not.")
@click.option(
    "--timeout",
    type=click.IntRange(1),
    default=3600,
    show_default=True,
    metavar="SECONDS",
    help="How long a request stays open, unless its rule says.",
)
@click.option(
    "--wait",
    type=click.IntRange(0),
    metavar="SECONDS",
    help="Tell the model to call again after this long. Default: wait for the decision.",
)
@click.option("--name", metavar="NAME", help="The server's name, as approvers see it.")
@click.option("--caller", metavar="NAME", help="Who calls. Default: your login and host names.")
@click.option("--url", metavar="URL", help="A Streamable HTTP server, in place of COMMAND.")
@click.option(
    "--header",
    "headers",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="A header for --url. ${VARIABLE} is read from the environment. Repeatable.",
)
@click.option("--port", type=click.IntRange(0, 65535), help="Serve --url over HTTP, not stdio.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address for --port.")
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="A name, other than this machine's, under which clients reach --port. Repeatable.",
)
@click.option(
    "--volatile",
    multiple=True,
    metavar="NAME",
    help="A variable or a header that changes by itself, and tells no servers apart. Repeatable.",
)
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def mcp_proxy(
    flags: GuardFlags,
    may_be_absent: tuple[str, ...],
    allow_edits: bool,
    timeout: int,
    wait: int | None,
    name: str | None,
    caller: str | None,
    url: str | None,
    headers: tuple[str, ...],
    port: int | None,
    host: str,
    allowed_hosts: tuple[str, ...],
    volatile: tuple[str, ...],
    command: tuple[str, ...],
) -> None:
    """Hold an MCP server's chosen tools until a person approves, and pass on all else.

    It starts the server as COMMAND, or reaches it at --url:

    \b
        answerseal mcp-proxy --approve refund -- python shop.py
    """
    if bool(command) == (url is not None):
        raise click.UsageError("Give the MCP server as a COMMAND after --, or as --url.")
    if url is None and (headers or port is not None):
        raise click.UsageError("--header and --port need --url.")
    if allowed_hosts and port is None:
        raise click.UsageError("--allow-host needs --port.")
    if headers and port is not None:
        raise click.UsageError("--header cannot go with --port: each client sends its own.")
    options = {
        "approve": flags.read_rules("mcp"),
        "may_be_absent": may_be_absent,
        "tenant_id": flags.tenant,
        "allow_edits": allow_edits,
        "timeout": timeout,
    }
    sent = _headers(headers)
    # The server gets the environment that the client set for it, and none of our settings.
    inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith("ANSWERSEAL_")}
    if url is None:
        # One command in two folders or environments is two servers. Its arguments may be secret.
        guessed = os.path.basename(command[0])
        scope = [os.getcwd(), *command, *scopes.of_environment(inherited.items(), volatile)]
    else:
        # One URL under two credentials is two accounts, which must not share an approval.
        guessed = _host_of(url, has_secrets=bool(sent) or port is not None)
        ignored = {each.lower() for each in volatile}
        scope = [url, *sorted(f"{k}: {v}" for k, v in sent.items() if k.lower() not in ignored)]
    with needs_extra("mcp"):
        from answerseal.integrations._mcp import relay, servers
        from answerseal.integrations._mcp.callers import Caller
        from answerseal.integrations._mcp.gateway import Gateway
        from answerseal.integrations._mcp.guard import Guard

    _log_to_stderr()
    named = None if caller is None else Caller.named(caller)
    shown: dict[str, Any] = {"name": name or guessed, "is_guessed": not name, "inbox": flags.inbox}
    if obstacle := flags.obstacle():
        click.echo(f"answerseal mcp-proxy: {obstacle}", err=True)
    shown["obstacle"] = flags.obstacle if flags.home else None
    guard = Guard(flags.worker(), options, **shown, wait=wait, scope=scope)
    if url is not None and port is not None:
        hosts = [_name_in(each) for each in (host, *allowed_hosts)]
        gateway = Gateway(guard, url, named, allowed_hosts=hosts, volatile=volatile)
        return _serve(gateway, host, port, urlsplit(url).path)

    async def run() -> None:
        server = (
            servers.Session(url, sent)
            if url
            else await servers.ChildServer.start(command, inherited)
        )
        streams = standard_input(), sys.stdout.buffer
        if not (is_orderly := await relay.serve(guard, named or Caller.local(), server, *streams)):
            click.echo("Error: the MCP server has ended.", err=True)
        os._exit(0 if is_orderly else REJECTED)  # A thread may be reading stdin, and never end.

    return asyncio.run(run())


def _host_of(url: str, *, has_secrets: bool) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and (host := parts.hostname) and parts.port != 0:
            is_exposed = parts.scheme == "http" and not is_loopback(host)
            if is_exposed and (has_secrets or parts.username) and not dialing()["allow_plain_http"]:
                problem = "must use https off loopback, or secrets cross the network in the clear"
                raise click.UsageError(f"--url {problem}. If it is safe, give --allow-plain-http.")
            return host
    raise InvalidInputError("--url", "must be a URL such as https://shop.example/mcp")


def _name_in(given: str) -> str:
    """A host, whether or not it was given with a scheme and a port."""
    with suppress(ValueError):
        return urlsplit(given if "//" in given else f"//{given}").hostname or given
    return given


def _headers(lines: Sequence[str]) -> dict[str, str]:
    """No error quotes a header, which is often a credential."""
    headers = {}
    for line in lines:
        for variable in re.findall(r"\$\{(\w+)\}", line):
            if variable not in os.environ:
                raise InvalidInputError("--header", f"names ${{{variable}}}, which is not set")
        line = re.sub(r"\$\{(\w+)\}", lambda found: os.environ[found[1]], line)
        if not (header := re.fullmatch(r"([A-Za-z0-9_-]+):([ -~]*)", line.strip())):
            raise InvalidInputError("--header", "must be 'Name: value', in ASCII and on one line")
        headers[header[1]] = header[2].strip()
    return headers


class _Escaped(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # One line and no traceback: the SDK's tracebacks quote the message that it could not read.
        return f"answerseal mcp-proxy: {printable(record.getMessage())}"


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Escaped())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])


def _serve(app: "Gateway", host: str, port: int, path: str) -> None:
    import uvicorn

    from answerseal.cli._listening import listen

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: Any = None) -> None:
            app.stop()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=5,
    )
    with listen(host, port) as listener:
        shown = f"[{host}]" if ":" in host else host
        click.echo(f"Serving on http://{shown}:{listener.getsockname()[1]}{printable(path)}")
        Server(config).run([listener])
