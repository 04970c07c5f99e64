"""`answerseal inbox`: an edge in the terminal."""

import contextlib
import getpass
import io
import sys

import click

from answerseal import InvalidInputError, Responder, Verifier, _files
from answerseal.cli._input import standard_input
from answerseal.cli._key_options import keys_option, load_edge_key, load_keys
from answerseal.cli._output import json_option, needs_extra


@click.command()
@click.option(
    "--server",
    default="http://127.0.0.1:8420",
    envvar="ANSWERSEAL_SERVER",
    show_default=True,
    metavar="URL",
    help="The control plane, or ANSWERSEAL_SERVER.",
)
@click.option(
    "--bearer-file", metavar="PATH", help="The edge's secret. Default: ANSWERSEAL_BEARER."
)
@click.option("--no-bearer", is_flag=True, help="Send none, to `serve --allow-anonymous`.")
@keys_option
@click.option("--conversation", metavar="ID", help="Only this conversation.")
@click.option("--tenant", metavar="ID", help="Needed if the edge has several tenants.")
@click.option("--provider", metavar="NAME", help="Say who replies: the edge's registered provider.")
@click.option("--scope", default="", metavar="ID", help="Its registered scope.")
@click.option("--user", metavar="ID", help="Who replies. Default: your login name.")
@click.option("--edge-key", metavar="PATH", help="The edge's private key, to vouch and to vote.")
@click.option("--once", is_flag=True, help="Go through what is open now, then stop.")
@json_option
def inbox(
    server: str,
    bearer_file: str | None,
    no_bearer: bool,
    keys_source: str | None,
    conversation: str | None,
    tenant: str | None,
    provider: str | None,
    scope: str,
    user: str | None,
    edge_key: str | None,
    once: bool,
) -> None:
    """Answer questions and decide on tool calls as they arrive.

    Every prompt is verified before it is shown: under --keys, or else the server's own keys.
    """
    with needs_extra("dialer"):
        from answerseal.dialer import ApprovalDialer, QuestionDialer
    from answerseal.cli._inbox_edge import Inbox

    if provider is None and (edge_key or user or scope):
        raise InvalidInputError("--provider", "is needed with --edge-key, --user or --scope")
    bearer = edge_bearer(bearer_file, no_bearer)
    QuestionDialer(server, bearer=bearer).close()  # a bad address is named before keys are fetched
    if keys_source is None and not _files.setting("ANSWERSEAL_KEYS"):
        keys_source = server.rstrip("/") + "/.well-known/jwks.json"
        try:
            keys = load_keys(keys_source)
        except InvalidInputError as error:
            problem = f"is `answerseal serve` running there? {error.problem}"
            raise InvalidInputError("--server", problem) from None
    else:
        keys = load_keys(keys_source)
    edge = Inbox(
        QuestionDialer(server, bearer=bearer, verifier=Verifier(keys)),
        ApprovalDialer(server, bearer=bearer, verifier=Verifier(keys)),
        None if provider is None else Responder(provider, scope, user or getpass.getuser()),
        None if edge_key is None else load_edge_key(edge_key),
        {"conversation_id": conversation, "tenant_id": tenant},
    )
    if isinstance(sys.stdin, io.TextIOWrapper):  # bad bytes then spoil one reply, not the stream
        sys.stdin = io.TextIOWrapper(standard_input(), sys.stdin.encoding, "surrogateescape")
    with contextlib.suppress(EOFError):
        if once:
            edge.go_through_once()
        else:
            edge.follow()


def edge_bearer(path: str | None, none: bool) -> str | None:
    if none:
        if path is not None:
            raise InvalidInputError("--no-bearer", "cannot go with --bearer-file")
        return None
    if path is not None:
        return _files.read_text(path, "--bearer-file").strip()
    if secret := _files.setting("ANSWERSEAL_BEARER"):
        return secret
    remedy = "export ANSWERSEAL_BEARER=$(answerseal edges add terminal)"
    raise InvalidInputError("bearer", f"give --bearer-file, or run `{remedy}`")
