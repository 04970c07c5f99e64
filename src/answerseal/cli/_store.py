"""`answerseal export` and `answerseal purge`."""

import json
from typing import TYPE_CHECKING

import click

from answerseal import InvalidInputError
from answerseal.cli._output import emit, json_option, keep_output_private
from answerseal.cli._store_options import (
    check_sole_tenant,
    load_store,
    store_option,
    tenant_is_given,
    tenant_option,
)

if TYPE_CHECKING:
    from answerseal.service import Store

_all_tenants_option = click.option("--all-tenants", is_flag=True, help="Every tenant of the store.")


@click.command()
@store_option
@tenant_option
@_all_tenants_option
@click.option("--conversation", metavar="ID", help="Only this conversation.")
@json_option
def export(
    store_url: str | None, tenant_id: str, all_tenants: bool, conversation: str | None
) -> None:
    """Print decided requests and their results as JSON Lines, for `verify --records`."""
    from answerseal.service import StoreError, export_records

    store = load_store(store_url)
    keep_output_private()
    damage = []
    for tenant in _tenants(store, tenant_id, all_tenants):
        named = tenant if all_tenants or tenant_is_given() else None
        try:
            for line in export_records(store, tenant_id=named, conversation_id=conversation):
                click.echo(json.dumps(line))
        except StoreError as error:
            if error.code != "store_damaged":
                raise
            damage.append(error.detail)  # The other tenants are still exported.
    if damage:
        raise StoreError("store_damaged", "; ".join(damage))


@click.command()
@store_option
@tenant_option
@_all_tenants_option
@click.option(
    "--older-than-days",
    "days",
    type=click.IntRange(0, 36500),
    required=True,
    help="Erase what was decided at least this long ago.",
)
@json_option
def purge(store_url: str | None, tenant_id: str, all_tenants: bool, days: int) -> None:
    """Erase old decided requests, with their records and results."""
    from answerseal import service

    store = load_store(store_url)
    count = sum(
        service.purge(store, older_than=days * 86400, tenant_id=tenant)
        for tenant in _tenants(store, tenant_id, all_tenants)
    )
    emit({"ok": True, "purged": count}, f"Purged {count:,} request{'s' * (count != 1)}.")


def _tenants(store: "Store", tenant_id: str, all_tenants: bool) -> list[str]:
    from answerseal.service import tenant_ids

    if all_tenants:
        if tenant_is_given():
            raise InvalidInputError("--all-tenants", "cannot go with --tenant")
        return tenant_ids(store)
    check_sole_tenant(store, tenant_id, "use --tenant ID or --all-tenants")
    return [tenant_id]
