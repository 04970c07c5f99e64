"""`answerseal backup` and `answerseal restore`."""

import os
import time

import click

from answerseal import InvalidInputError
from answerseal.cli._output import emit, json_option
from answerseal.cli._store_options import chosen_url, load_store, store_option


@click.command()
@click.argument("file")
@store_option
@json_option
def backup(file: str, store_url: str | None) -> None:
    """Copy an SQLite store to FILE, even while it is in use."""
    from answerseal.service._store.sqlite_copy import copying

    remedy = "for PostgreSQL, run `pg_dump --format=custom --file=FILE URL`"
    with copying(_sqlite_file(store_url, remedy), file):
        pass
    emit(
        {"ok": True, "file": file, "bytes": os.path.getsize(file)},
        f"Wrote {file}. To bring it back, use `answerseal restore`, and never a plain copy.",
    )


@click.command()
@click.argument("file", required=False)
@click.option(
    "--in-place",
    is_flag=True,
    help="The store has already been put back by other means, such as pg_restore.",
)
@store_option
@json_option
def restore(file: str | None, in_place: bool, store_url: str | None) -> None:
    """Make a new SQLite store from the backup FILE, or make a restored store safe.

    Calls in a backup may have run since. So unclaimed approvals are voided, and open calls are
    cancelled. Stop every server and worker first.
    """
    from answerseal.service import _restoring, open_store
    from answerseal.service._store.sqlite_copy import copying

    if in_place == (file is not None):
        raise click.UsageError("Give either a backup FILE or --in-place.")
    if file is None:
        done = _restoring.restore(load_store(store_url), int(time.time()))
    else:
        remedy = "for PostgreSQL, run pg_restore and then `answerseal restore --in-place`"
        # The store appears under its name only once it is safe.
        with (
            copying(file, _sqlite_file(store_url, remedy)) as copy,
            open_store(f"sqlite:///{copy}") as store,
        ):
            done = _restoring.restore(store, int(time.time()))
    emit(
        {"ok": True, **done._asdict()},
        f"Unclaimed decisions voided: {done.voided:,}. Open calls cancelled: {done.cancelled:,}.",
        f"The log continues under the new store id {done.store_id}.",
        "Repeat every revocation, cancellation and purge that came after the backup.",
    )


def _sqlite_file(store_url: str | None, remedy: str) -> str:
    from answerseal.service._store import urls

    path = urls.sqlite_path(chosen_url(store_url))
    if path in (None, urls.MEMORY):
        raise InvalidInputError("store", f"is not an SQLite file; {remedy}")
    return path
