"""What a store needs once it has gone back in time, before anyone uses it.

A backup knows nothing of what happened after it was made. A call that it holds as approved may
since have run, and one that it holds as open may have been approved and run. So neither may ever
be claimed. A credential may since have been revoked, so each is suspended. So may a grant, so each
is ended. The log has lost its latest entries, and so continues under a new origin.
"""

import contextlib
import os
from collections.abc import Iterator

from answerseal import _files
from answerseal._errors import InvalidInputError
from answerseal._worker.errors import StoreError
from answerseal.service._store import OpenStore, Restored, check_store, open_store, sqlite_copy

REASON = "the store was restored from a backup, so this call may already have run"


def restore(store: OpenStore, now: int) -> Restored:
    """It is safe to repeat."""
    return store.restore(REASON, now)


@contextlib.contextmanager
def from_backup(backup: str, path: str, *, replaces: bool) -> Iterator[OpenStore]:
    """A store made from an SQLite file. It appears at `path` only if the block ends well."""
    with sqlite_copy.restoring(backup, path, replaces=replaces) as copy:
        try:
            with open_store(f"sqlite:///{copy}") as store:
                yield check_store(store)
        except StoreError as error:  # The error's text would name the scratch file.
            cause = error.detail.removeprefix(f"{_files.describe(os.path.realpath(copy))}: ")
            raise InvalidInputError(
                "file", f"cannot make {_files.describe(path)}: {cause}"
            ) from None
