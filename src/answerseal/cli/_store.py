"""`answerseal export` and `answerseal purge`."""

import json

import click

from answerseal.cli._output import emit, json_option
from answerseal.cli._store_options import load_store, store_option, tenant_option


@click.command()
@store_option
@tenant_option
@click.option("--conversation", metavar="ID", help="Only this conversation.")
@json_option
def export(store_url: str | None, tenant_id: str, conversation: str | None) -> None:
    """Print decided requests as JSON Lines, for `verify --records`."""
    from answerseal.service import export_records

    store = load_store(store_url)
    for line in export_records(store, tenant_id=tenant_id, conversation_id=conversation):
        click.echo(json.dumps(line))


@click.command()
@store_option
@tenant_option
@click.option(
    "--older-than-days",
    "days",
    type=click.IntRange(0, 36500),
    required=True,
    help="Erase what was decided at least this long ago.",
)
@json_option
def purge(store_url: str | None, tenant_id: str, days: int) -> None:
    """Erase old decided requests. Export them first."""
    from answerseal import service

    count = service.purge(load_store(store_url), older_than=days * 86400, tenant_id=tenant_id)
    emit({"ok": True, "purged": count}, f"Purged {count:,} request{'s' * (count != 1)}.")
