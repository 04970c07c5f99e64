"""What `answerseal edges` and `answerseal workers` share."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from answerseal.cli._output import emit, json_option, wants_json
from answerseal.cli._store_options import store_option

if TYPE_CHECKING:
    from answerseal.server import Edge, Edges, WorkerCredential, Workers

tenants_option = click.option(
    "--tenant", "tenants", multiple=True, metavar="ID", help="A tenant it may act in. Repeat it."
)


def show_secret(name: str, secret: str) -> None:
    if not wants_json():
        click.echo(f"Registered {name}. Its secret is shown only this once.", err=True)
    emit({"ok": True, "name": name, "secret": secret}, secret)


def describe(held: "Edge | WorkerCredential") -> str:
    state = "revoked" if held.revoked else "suspended" if held.suspended else "active"
    listed = ", ".join(tenant or "(default)" for tenant in held.tenants)
    return f"{held.name}  {state}  tenants {listed}"


def keep_command(
    role: str, open_registry: Callable[[str | None], "Edges | Workers"]
) -> click.Command:
    @click.command(
        help=f"Accept again the secrets of {role}s that a restore has suspended.\n\n"
        f"Each is the secret that its {role} had at the time of the backup."
    )
    @click.argument("names", metavar="NAME...", nargs=-1, required=True)
    @store_option
    @json_option
    def keep(names: tuple[str, ...], store_url: str | None) -> None:
        registry = open_registry(store_url)
        for name in names:
            registry.keep(name)
            emit({"ok": True, "name": name}, f"Kept {name}.")

    return keep
