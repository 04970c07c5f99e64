"""`answerseal web`: the web inbox, and the people who may sign in to it."""

import logging
import threading

import click

from answerseal import InvalidInputError, Verifier
from answerseal._wire.addresses import is_loopback
from answerseal.cli._key_options import keys_option, load_edge_key, load_keys, vote_ttl_option
from answerseal.cli._listening import listen
from answerseal.cli._output import emit, json_option, needs_extra, wants_json
from answerseal.cli._server_options import (
    EDGE_BEARER,
    dialing,
    dialing_options,
    edge_bearer_option,
    keys_url,
    names_no_keys,
    require_bearer,
    server_option,
)
from answerseal.cli._web_people import (
    entry,
    invite,
    notify,
    open_people,
    people,
    remove,
    state_option,
)

_FILE = click.Path(exists=True, dir_okay=False)
log = logging.getLogger("answerseal.web")


@click.group(invoke_without_command=True, commands=[invite, people, entry, remove, notify])
@click.option("--url", metavar="URL", help="Where people open it. Default: http://localhost:PORT.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8421, show_default=True)
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this PEM chain.")
@click.option("--tls-key", type=_FILE, help="Its private key, if that is a separate file.")
@state_option
@server_option
@edge_bearer_option
@dialing_options
@keys_option
@click.option("--edge-key", metavar="PATH", help="The edge's private key. Required.")
@click.option("--provider", default="web", show_default=True, help="As the edge is registered.")
@click.option("--scope", default="", metavar="ID", help="As the edge is registered.")
@click.option("--tenant", metavar="ID", help="Needed if the edge has several tenants.")
@vote_ttl_option
@json_option
@click.pass_context
def web(
    ctx: click.Context,
    url: str | None,
    host: str,
    port: int,
    tls_cert: str | None,
    tls_key: str | None,
    state: str,
    server: str,
    bearer_file: str | None,
    keys_source: str | None,
    edge_key: str | None,
    provider: str,
    scope: str,
    tenant: str | None,
    vote_ttl: int,
) -> None:
    """Serve the pages on which people answer and approve.

    Every request is verified before it is shown: under --keys, or else the server's own keys.
    """
    if ctx.invoked_subcommand is not None:
        sources = map(ctx.get_parameter_source, ctx.params)
        if wants_json() or click.core.ParameterSource.COMMANDLINE in sources:
            raise click.UsageError(f"options go after `{ctx.invoked_subcommand}`")
        return
    with needs_extra("web"):
        from answerseal.web import App, _uvicorn
    if edge_key is None:
        remedy = "`answerseal keygen --edge` makes one, and `answerseal edges add` registers it"
        raise InvalidInputError("--edge-key", f"is required; {remedy}")
    if tls_key and not tls_cert:
        raise InvalidInputError("--tls-key", "needs --tls-cert")
    if url is None and not is_loopback(host):
        raise InvalidInputError("--url", "is needed off loopback: the address that people open")
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("answerseal").setLevel(logging.INFO)

    key, bearer = load_edge_key(edge_key), require_bearer(bearer_file, EDGE_BEARER)
    verifier = Verifier(load_keys(keys_url(server) if names_no_keys(keys_source) else keys_source))
    with listen(host, port) as listener:
        port = listener.getsockname()[1]
        url = url or f"http{'s' * bool(tls_cert)}://localhost:{port}"
        app = App(
            server,
            bearer=bearer,
            verifier=verifier,
            edge_key=key,
            url=url,
            state=state,
            provider=provider,
            scope=scope,
            tenant_id=tenant,
            vote_ttl=vote_ttl,
            **dialing(),
        )
        if not open_people(state).list():
            log.info("nobody can sign in yet; invite someone with `answerseal web invite NAME`")
        with _uvicorn.stopping_on_signals(), _uvicorn.run(app, listener, tls_cert, tls_key):
            emit({"ok": True, "url": url, "port": port}, f"The inbox is at {url}")
            threading.Event().wait()
