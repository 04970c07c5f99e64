"""What `answerseal edges` and `answerseal workers` share."""

from collections.abc import Iterable

import click

from answerseal.cli._output import emit, wants_json

tenants_option = click.option(
    "--tenant", "tenants", multiple=True, metavar="ID", help="A tenant it may act in. Repeat it."
)


def show_secret(name: str, secret: str) -> None:
    if not wants_json():
        click.echo(f"Registered {name}. Its secret is shown only this once.", err=True)
    emit({"ok": True, "name": name, "secret": secret}, secret)


def describe(name: str, revoked: bool, tenants: Iterable[str]) -> str:
    listed = ", ".join(tenant or "(default)" for tenant in tenants)
    return f"{name}  {'revoked' if revoked else 'active'}  tenants {listed}"
