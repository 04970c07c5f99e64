"""`answerseal inbox`: an edge in the terminal."""

import contextlib
import getpass
import io
import sys

import click

from answerseal import InvalidInputError, Responder, Verifier
from answerseal.cli import _home
from answerseal.cli._home_options import implied_home
from answerseal.cli._input import standard_input
from answerseal.cli._key_options import keys_option, load_edge_key, load_keys, vote_ttl_option
from answerseal.cli._output import json_option, needs_extra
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


@click.command()
@server_option
@edge_bearer_option
@click.option("--no-bearer", is_flag=True, help="Send none, to `serve --allow-anonymous`.")
@dialing_options
@keys_option
@click.option("--conversation", metavar="ID", help="Only this conversation.")
@click.option("--tenant", metavar="ID", help="Needed if the edge has several tenants.")
@click.option("--provider", metavar="NAME", help="Say who replies: the edge's registered provider.")
@click.option("--scope", default="", metavar="ID", help="Its registered scope.")
@click.option("--user", metavar="ID", help="Who replies. Default: your login name.")
@click.option("--edge-key", metavar="PATH", help="The edge's private key, to vouch and to vote.")
@vote_ttl_option
@click.option("--once", is_flag=True, help="Go through what is open now, then stop.")
@click.option("--grants", is_flag=True, help="List the live grants and revoke any, then stop.")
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
    vote_ttl: int,
    once: bool,
    grants: bool,
) -> None:
    """Answer questions and decide on tool calls as they arrive.

    Every prompt is verified before it is shown: under --keys, or else the server's own keys.
    """
    with needs_extra("dialer"):
        from answerseal.dialer import ApprovalDialer, QuestionDialer
    from answerseal.cli._inbox.edge import Inbox

    if home := implied_home("--edge-key", "--provider", "--scope", "--user"):
        if not home.is_running():
            raise InvalidInputError("inbox", _home.NOT_RUNNING)
        setup = home.setup()
        server, provider, user = setup.server, "web", setup.person
        bearer_file, edge_key = home.path(_home.EDGE_SECRET), home.path(_home.EDGE_KEY)
        keys_source = home.path(_home.KEYS)
    if provider is None and (edge_key or user or scope):
        raise InvalidInputError("--provider", "is needed with --edge-key, --user or --scope")
    if no_bearer and bearer_file is not None:
        raise InvalidInputError("--no-bearer", "cannot go with --bearer-file")
    bearer = None if no_bearer else require_bearer(bearer_file, EDGE_BEARER)
    QuestionDialer(server, bearer=bearer, **dialing()).close()  # It names a bad address first.
    if names_no_keys(keys_source):
        try:
            keys = load_keys(keys_url(server))
        except InvalidInputError as error:
            problem = f"is `answerseal serve` running there? {error.problem}"
            raise InvalidInputError("--server", problem) from None
    else:
        keys = load_keys(keys_source)
    edge = Inbox(
        QuestionDialer(server, bearer=bearer, verifier=Verifier(keys), **dialing()),
        ApprovalDialer(server, bearer=bearer, verifier=Verifier(keys), **dialing()),
        None if provider is None else Responder(provider, scope, user or getpass.getuser()),
        None if edge_key is None else load_edge_key(edge_key),
        {"conversation_id": conversation, "tenant_id": tenant},
        vote_ttl,
    )
    if isinstance(sys.stdin, io.TextIOWrapper):  # bad bytes then spoil one reply, not the stream
        sys.stdin = io.TextIOWrapper(standard_input(), sys.stdin.encoding, "surrogateescape")
    with contextlib.suppress(EOFError):
        if grants:
            edge.go_through_grants()
        elif once:
            edge.go_through_once()
        else:
            edge.follow()
