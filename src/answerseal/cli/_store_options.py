"""The options by which commands find the store."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from answerseal import InvalidInputError, _files, printable
from answerseal._encoding.display import quoted
from answerseal.cli._home_options import implied_home
from answerseal.cli._output import counted

if TYPE_CHECKING:
    from answerseal.service._store import OpenStore, Store

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_STORE = "sqlite:///answerseal.db"
DEFAULT_KEYS = "jwks.json"


def store_option(command: F) -> F:
    """Adds `--store`, which the command receives as `store_url`."""
    return click.option(
        "--store",
        "store_url",
        metavar="URL",
        help=f"sqlite:///PATH or postgresql://... Default: ANSWERSEAL_STORE, or {DEFAULT_STORE}.",
    )(command)


def tenant_option(command: F) -> F:
    return click.option(
        "--tenant", "tenant_id", default="", metavar="ID", help="The tenant's id, if any."
    )(command)


def chosen_url(store_url: str | None) -> str:
    if store_url is not None:
        return store_url
    if home := implied_home():
        return home.store_url
    return _files.setting("ANSWERSEAL_STORE") or DEFAULT_STORE


def load_store(store_url: str | None, *, create: bool = False, quiet: bool = False) -> "OpenStore":
    """The store, closed when the command ends."""
    from answerseal.service import StoreError
    from answerseal.service._store import open_at
    from answerseal.service._store.urls import MEMORY, sqlite_path

    url = chosen_url(store_url)
    path = sqlite_path(url)
    try:
        store = open_at(url, create=create)
    except StoreError as error:
        raise InvalidInputError("store", error.detail) from None
    if store.is_new and path != MEMORY and not quiet:
        where = f"at {printable(os.path.abspath(path))}" if path else "in this database"
        click.echo(f"Made a new store {where}. If you have one, name it with --store.", err=True)
    return click.get_current_context().with_resource(store)


def tenant_is_given() -> bool:
    """An empty --tenant names the default tenant, which is not the same as naming none."""
    source = click.get_current_context().get_parameter_source("tenant_id")
    return source is not click.core.ParameterSource.DEFAULT


def shown_tenant(tenant_id: str) -> str:
    return quoted(tenant_id) if tenant_id else "the default tenant"


def check_tenant(tenant_id: str, known: list[str], remedy: str) -> None:
    """To act on a tenant that has no requests, beside others that do, would look like success."""
    if known and tenant_id not in known:
        names = ", ".join(map(shown_tenant, known[:5]))
        which = shown_tenant(tenant_id)
        problem = f"{which} has no requests. The store has {names}{' and more' * (len(known) > 5)}"
        raise InvalidInputError("--tenant", f"{problem}; {remedy}")


def check_sole_tenant(store: "Store", tenant_id: str, remedy: str) -> None:
    """A command acts on this tenant alone. If that leaves any out, standard error says so."""
    from answerseal.service import tenant_ids

    check_tenant(tenant_id, known := tenant_ids(store), remedy)
    if others := [other for other in known if other != tenant_id]:
        names = ", ".join(map(shown_tenant, others[:5])) + ", and more" * (len(others) > 5)
        count = counted(len(others), "other tenant")
        click.echo(f"Left out {count}: {names}. {remedy[0].upper()}{remedy[1:]}.", err=True)
