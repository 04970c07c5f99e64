"""`answerseal edges` and `answerseal workers`, which differ only in what `add` takes."""

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import click

from answerseal import EdgePublicKey
from answerseal.cli._output import emit, json_option, keep_output_private, needs_extra, wants_json
from answerseal.cli._store_options import load_store, store_option

if TYPE_CHECKING:
    from answerseal.server import Edges, Workers

Role: TypeAlias = Literal["edge", "worker"]

_tenants_option = click.option(
    "--tenant", "tenants", multiple=True, metavar="ID", help="A tenant it may act in. Repeat it."
)


def _registry(role: Role, store_url: str | None, *, create: bool = False) -> "Edges | Workers":
    with needs_extra("server"):
        from answerseal.server import Edges, Workers
    return (Edges if role == "edge" else Workers)(load_store(store_url, create=create))


def _group(role: Role) -> click.Group:
    group = click.Group(f"{role}s", help=f"Register the {role}s that may call the server.")

    @group.command("list", help=f"List the {role}s.")
    @store_option
    @json_option
    def list_(store_url: str | None) -> None:
        found = [dict(vars(each)) for each in _registry(role, store_url).list()]
        for each in found:
            if each.get("public_key"):
                each["public_key"] = each["public_key"].kid
        emit({"ok": True, f"{role}s": found}, *(list(map(_line, found)) or [f"No {role}s."]))

    @group.command(help=f"Refuse one {role}'s secret from now on.")
    @click.argument("name")
    @store_option
    @json_option
    def revoke(name: str, store_url: str | None) -> None:
        _registry(role, store_url).revoke(name)
        emit({"ok": True, "name": name}, f"Revoked {name}.")

    @group.command(
        help=f"Accept again the secrets of {role}s that a restore has suspended.\n\n"
        f"Each is the secret that its {role} had at the time of the backup."
    )
    @click.argument("names", metavar="NAME...", nargs=-1, required=True)
    @store_option
    @json_option
    def keep(names: tuple[str, ...], store_url: str | None) -> None:
        registry = _registry(role, store_url)
        for name in names:
            registry.keep(name)
            emit({"ok": True, "name": name}, f"Kept {name}.")

    return group


def _line(held: dict[str, Any]) -> str:
    state = "revoked" if held["revoked"] else "suspended" if held["suspended"] else "active"
    tenants = ", ".join(tenant or "(default)" for tenant in held["tenants"])
    parts = [
        f"{held['name']}  {state}  tenants {tenants}",
        held.get("provider") and f"speaks for {held['provider']}/{held['scope']}",
        held.get("public_key") and f"key {held['public_key']}",
        held.get("log_only") and "log only",
    ]
    return "  ".join(filter(None, parts))


def _add(
    role: Role, name: str, store_url: str | None, tenants: tuple[str, ...], **settings: Any
) -> None:
    keep_output_private()
    secret = _registry(role, store_url, create=True).add(name, tenants=tenants or ("",), **settings)
    if not wants_json():
        click.echo(f"Registered {name}. Its secret is shown only this once.", err=True)
    emit({"ok": True, "name": name, "secret": secret}, secret)


edges, workers = _group("edge"), _group("worker")


@edges.command("add")
@click.argument("name")
@store_option
@_tenants_option
@click.option("--edge-key", metavar="PATH", help="Its public key, to vouch for who approved.")
@click.option("--provider", metavar="NAME", help="The provider of the people it speaks for.")
@click.option("--scope", default="", metavar="ID", help="Their workspace or site. Default: none.")
@json_option
def add_edge(edge_key: str | None, **given: Any) -> None:
    """Register an edge, and print its bearer secret, once."""
    _add("edge", public_key=None if edge_key is None else EdgePublicKey.load(edge_key), **given)


@workers.command("add")
@click.argument("name")
@store_option
@_tenants_option
@click.option("--log-only", is_flag=True, help="For an auditor: it can only read the log's proofs.")
@json_option
def add_worker(**given: Any) -> None:
    """Register a worker, and print its bearer secret, once."""
    _add("worker", **given)
