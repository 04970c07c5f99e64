"""`answerseal edges`."""

from typing import TYPE_CHECKING

import click

from answerseal import EdgePublicKey
from answerseal.cli._credentials import describe, keep_command, show_secret, tenants_option
from answerseal.cli._output import emit, json_option, keep_output_private, needs_extra
from answerseal.cli._store_options import load_store, store_option

if TYPE_CHECKING:
    from answerseal.server import Edge, Edges


@click.group()
def edges() -> None:
    """Register the edges that may call the server."""


def _registry(store_url: str | None, *, create: bool = False) -> "Edges":
    with needs_extra("server"):
        from answerseal.server import Edges
    return Edges(load_store(store_url, create=create))


@edges.command()
@click.argument("name")
@store_option
@tenants_option
@click.option("--edge-key", metavar="PATH", help="Its public key, to vouch for who approved.")
@click.option("--provider", metavar="NAME", help="The provider of the people it speaks for.")
@click.option("--scope", default="", metavar="ID", help="Their workspace or site.")
@json_option
def add(
    name: str,
    store_url: str | None,
    tenants: tuple[str, ...],
    edge_key: str | None,
    provider: str | None,
    scope: str,
) -> None:
    """Register an edge, and print its bearer secret, once."""
    key = None if edge_key is None else EdgePublicKey.load(edge_key)
    keep_output_private()
    secret = _registry(store_url, create=True).add(
        name, tenants=tenants or ("",), public_key=key, provider=provider, scope=scope
    )
    show_secret(name, secret)


@edges.command(name="list")
@store_option
@json_option
def list_edges(store_url: str | None) -> None:
    """List the edges."""
    found = _registry(store_url).list()
    data = [vars(edge) | {"public_key": edge.public_key and edge.public_key.kid} for edge in found]
    emit({"ok": True, "edges": data}, *(map(_line, found) if found else ["No edges."]))


def _line(edge: "Edge") -> str:
    parts = [describe(edge)]
    if edge.provider is not None:
        parts.append(f"speaks for {edge.provider}/{edge.scope}")
    if edge.public_key is not None:
        parts.append(f"key {edge.public_key.kid}")
    return "  ".join(parts)


@edges.command()
@click.argument("name")
@store_option
@json_option
def revoke(name: str, store_url: str | None) -> None:
    """Refuse an edge's secret from now on, and end its streams."""
    _registry(store_url).revoke(name)
    emit({"ok": True, "name": name}, f"Revoked {name}.")


edges.add_command(keep_command("edge", _registry))
