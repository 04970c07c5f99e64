"""`answerseal workers`."""

from typing import TYPE_CHECKING

import click

from answerseal.cli._output import emit, json_option, needs_extra, wants_json
from answerseal.cli._store_options import load_store, store_option

if TYPE_CHECKING:
    from answerseal.server import WorkerCredential, Workers


@click.group()
def workers() -> None:
    """Register the workers that may call the server."""


def _registry(store_url: str | None, *, create: bool = False) -> "Workers":
    with needs_extra("server"):
        from answerseal.server import Workers
    return Workers(load_store(store_url, create=create))


@workers.command()
@click.argument("name")
@store_option
@click.option(
    "--tenant", "tenants", multiple=True, metavar="ID", help="A tenant it may act in. Repeat it."
)
@json_option
def add(name: str, store_url: str | None, tenants: tuple[str, ...]) -> None:
    """Register a worker, and print its bearer secret, once."""
    secret = _registry(store_url, create=True).add(name, tenants=tenants or ("",))
    if not wants_json():
        click.echo(f"Registered {name}. Its secret is shown only this once.", err=True)
    emit({"ok": True, "name": name, "secret": secret}, secret)


@workers.command(name="list")
@store_option
@json_option
def list_workers(store_url: str | None) -> None:
    """List the workers."""
    found = _registry(store_url).list()
    lines = map(_line, found) if found else ["No workers."]
    emit({"ok": True, "workers": [vars(worker) for worker in found]}, *lines)


def _line(worker: "WorkerCredential") -> str:
    tenants = ", ".join(tenant or "(default)" for tenant in worker.tenants)
    return f"{worker.name}  {'revoked' if worker.revoked else 'active'}  tenants {tenants}"


@workers.command()
@click.argument("name")
@store_option
@json_option
def revoke(name: str, store_url: str | None) -> None:
    """Refuse a worker's secret from now on."""
    _registry(store_url).revoke(name)
    emit({"ok": True, "name": name}, f"Revoked {name}.")
