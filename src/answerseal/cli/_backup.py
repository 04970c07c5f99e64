"""`answerseal backup` and `answerseal restore`."""

import os
import time
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import click

from answerseal import InvalidInputError
from answerseal.cli._output import emit, json_option
from answerseal.cli._store_options import chosen_url, load_store, store_option

if TYPE_CHECKING:
    from answerseal.service._store import OpenStore


@click.command()
@click.argument("file")
@store_option
@json_option
def backup(file: str, store_url: str | None) -> None:
    """Copy an SQLite store to FILE, even while it is in use."""
    from answerseal.service._store.sqlite_copy import back_up

    remedy = "for PostgreSQL, run `pg_dump --format=custom --file=FILE URL`"
    back_up(_sqlite_file(store_url, remedy), file)
    emit(
        {"ok": True, "file": file, "bytes": os.path.getsize(file)},
        f"Wrote {file}. To bring it back, use `answerseal restore`.",
    )


@click.command()
@click.argument("file", required=False)
@click.option(
    "--in-place",
    is_flag=True,
    help="The store has already been put back by other means, such as pg_restore.",
)
@click.option(
    "--moved",
    is_flag=True,
    help="The store was stopped for good before this copy was made. Approvals and secrets stand.",
)
@store_option
@json_option
def restore(file: str | None, in_place: bool, moved: bool, store_url: str | None) -> None:
    """Make a new SQLite store from the backup FILE, or put a restored store into service.

    Much may have happened since a backup. So unclaimed approvals are voided, open calls are
    cancelled, and every edge and worker is suspended.
    """
    from answerseal.service import _restoring

    if (in_place and file is not None) or not (in_place or moved or file is not None):
        raise click.UsageError("Give either a backup FILE or --in-place.")
    with _to_restore(file, store_url) as store:
        if moved:
            store.accept_move()
        done = None if moved else _restoring.restore(store, int(time.time()))
    if done is None:
        return emit(
            {"ok": True, "moved": True},
            "The store is in service here, as it was.",
            "Delete it in the old place, or a call that is approved could run in both.",
        )
    suspended = {"edges": done.suspended_edges, "workers": done.suspended_workers}
    return emit(
        {"ok": True, **done._asdict()},
        f"Unclaimed decisions voided: {done.voided:,}. Open calls cancelled: {done.cancelled:,}.",
        f"The log continues under the new store id {done.store_id}.",
        *(
            f"Suspended {kind}: {', '.join(names)}. Name those that were not revoked or replaced "
            f"since the backup: answerseal {kind} keep NAME..."
            for kind, names in suspended.items()
            if names
        ),
        "Repeat each key revocation, cancellation and purge that came after the backup.",
    )


def _refuse_a_live_store(store: "OpenStore") -> None:
    """A forgotten --store must not void the approvals of the store that is in service."""
    from answerseal.service import StoreError

    try:
        store.check_original()
    except StoreError as error:
        if error.code != "needs_restore":
            raise
    else:
        problem = "is needed, because the default store is not known to be a backup or a copy"
        raise InvalidInputError("--store", problem)


def _to_restore(file: str | None, store_url: str | None) -> "AbstractContextManager[OpenStore]":
    from answerseal.service._restoring import from_backup
    from answerseal.service._store import sqlite_copy, urls

    if file is not None:
        remedy = "for PostgreSQL, run pg_restore and then `answerseal restore --in-place`"
        return from_backup(file, _sqlite_file(store_url, remedy), replaces=False)
    if (path := urls.sqlite_path(chosen_url(store_url))) and sqlite_copy.is_backup(path):
        return from_backup(path, os.path.realpath(path), replaces=True)
    store = load_store(store_url)
    if store_url is None:
        _refuse_a_live_store(store)
    return store


def _sqlite_file(store_url: str | None, remedy: str) -> str:
    from answerseal.service._store import urls

    path = urls.sqlite_path(chosen_url(store_url))
    if path in (None, urls.MEMORY):
        raise InvalidInputError("store", f"is not an SQLite file; {remedy}")
    return path
