"""`answerseal workers`."""

from typing import TYPE_CHECKING

import click

from answerseal.cli._credentials import describe, keep_command, show_secret, tenants_option
from answerseal.cli._output import emit, json_option, keep_output_private, needs_extra
from answerseal.cli._store_options import load_store, store_option

if TYPE_CHECKING:
    from answerseal.server import Workers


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
@tenants_option
@click.option("--log-only", is_flag=True, help="For an auditor: it can only read the log's proofs.")
@json_option
def add(name: str, store_url: str | None, tenants: tuple[str, ...], log_only: bool) -> None:
    """Register a worker, and print its bearer secret, once."""
    keep_output_private()
    secret = _registry(store_url, create=True).add(
        name, tenants=tenants or ("",), log_only=log_only
    )
    show_secret(name, secret)


@workers.command(name="list")
@store_option
@json_option
def list_workers(store_url: str | None) -> None:
    """List the workers."""
    found = _registry(store_url).list()
    lines = [describe(each) + "  log only" * each.log_only for each in found] or ["No workers."]
    emit({"ok": True, "workers": [vars(worker) for worker in found]}, *lines)


@workers.command()
@click.argument("name")
@store_option
@json_option
def revoke(name: str, store_url: str | None) -> None:
    """Refuse a worker's secret from now on."""
    _registry(store_url).revoke(name)
    emit({"ok": True, "name": name}, f"Revoked {name}.")


workers.add_command(keep_command("worker", _registry))
