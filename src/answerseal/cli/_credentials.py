"""What `answerseal edges` and `answerseal workers` share."""

from typing import TYPE_CHECKING

import click

from answerseal.cli._output import emit, wants_json

if TYPE_CHECKING:
    from answerseal.server import Edge, WorkerCredential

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
