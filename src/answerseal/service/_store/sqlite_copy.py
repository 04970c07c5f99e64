"""A consistent copy of an SQLite store, which may be in use.

Copying the file is not enough, because recent commits are only in its write-ahead log. The store
is not opened as a `Store`, so a backup that is made before an upgrade migrates nothing.
"""

import contextlib
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

from answerseal import _files
from answerseal._errors import InvalidInputError


@contextlib.contextmanager
def copying(source: str, target: str) -> Iterator[str]:
    """Gives the path of a checked copy, which becomes `target` if the block ends well."""
    # SQLite would apply a log that another database left behind to the new file.
    for path in target, f"{target}-wal", f"{target}-journal":
        if os.path.lexists(path):
            problem = f"{_files.describe(path)} exists, and is never overwritten; move it away"
            raise InvalidInputError("file", problem)
    folder = os.path.dirname(os.path.abspath(target))
    try:
        with tempfile.TemporaryDirectory(prefix=".answerseal-", dir=folder) as scratch:
            copy = Path(scratch, "copy.db")
            copy.touch(0o600)
            _copy(source, copy)
            yield str(copy)
            os.rename(copy, target)
        _sync_folder(folder)
    except OSError as error:
        problem = f"cannot write {_files.describe(target)}: {error.strerror}"
        raise InvalidInputError("file", problem) from None


def _copy(source: str, copy: Path) -> None:
    uri = f"{Path(source).resolve().as_uri()}?mode=rw"  # A missing file is not created.
    try:
        with (
            contextlib.closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as reader,
            contextlib.closing(sqlite3.connect(copy, isolation_level=None)) as writer,
        ):
            reader.execute("BEGIN")  # Writers carry on, and the copy is of this moment.
            tables = "SELECT 1 FROM sqlite_master WHERE name = 'answerseal_schema'"
            if not reader.execute(tables).fetchall():
                raise sqlite3.DatabaseError("it holds no answerseal store")
            writer.execute("PRAGMA fullfsync = ON")
            reader.backup(writer)
            reader.execute("ROLLBACK")
            writer.execute("PRAGMA journal_mode = DELETE")  # The copy is then one file.
            if writer.execute("PRAGMA quick_check").fetchall() != [("ok",)]:
                raise sqlite3.DatabaseError("it is damaged")
    except sqlite3.Error as error:
        raise InvalidInputError("file", f"cannot copy {_files.describe(source)}: {error}") from None


def _sync_folder(folder: str) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
