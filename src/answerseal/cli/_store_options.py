"""The options by which commands find the store."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from answerseal import InvalidInputError, _files

if TYPE_CHECKING:
    from answerseal.service import Store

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
    return _files.setting("ANSWERSEAL_STORE") or DEFAULT_STORE


def load_store(store_url: str | None, *, create: bool = False) -> "Store":
    """The store, closed when the command ends."""
    from answerseal.service import StoreError, open_store
    from answerseal.service._store.urls import sqlite_path

    url = chosen_url(store_url)
    path = sqlite_path(url)
    # In the wrong folder, an empty new store would look like one with nothing in it.
    if not create and path and not os.path.exists(path):
        problem = f"there is no {_files.describe(path)}; `answerseal serve` creates it"
        raise InvalidInputError("store", problem)
    try:
        store = open_store(url)
    except StoreError as error:
        raise InvalidInputError("store", error.detail) from None
    return click.get_current_context().with_resource(store)
