"""Copies of an SQLite store: making a backup, knowing one, and making a store of one.

Copying the file is not enough, because recent commits are only in its write-ahead log. The source
is never opened as a `Store`, so a backup that is made before an upgrade migrates nothing.
"""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

from answerseal import _files
from answerseal._errors import InvalidInputError
from answerseal.service._store.urls import no_store

_BACKUP = int.from_bytes(b"ASbk")  # a backup's `application_id`
_HOLDS_A_STORE = "SELECT 1 FROM sqlite_master WHERE name = 'answerseal_schema'"


def is_backup(path: str) -> bool:
    """Whether the file has a backup's mark, or lacks the write-ahead log that every store has.

    The second tells the copies that `VACUUM INTO` and `.dump` make. Of older stores' copies it
    tells only those of answerseal 0.1's `backup`, whose schema SQLite numbers as the first.
    """
    if _is_marked(path):
        return True
    statement = """SELECT 1 FROM sqlite_master, pragma_journal_mode, pragma_schema_version
        WHERE journal_mode != 'wal'
        AND (name = 'answerseal_place' OR (name = 'answerseal_schema' AND schema_version = 1))"""
    with contextlib.suppress(sqlite3.Error), _connect(path) as reader:
        return bool(reader.execute(statement).fetchall())
    return False


def is_read_only(path: str) -> bool:
    """A store's folder must take its `-shm` file too."""
    has_room = os.path.exists(f"{path}-shm") or os.access(os.path.dirname(path) or ".", os.W_OK)
    return os.path.exists(path) and not (has_room and os.access(path, os.W_OK))


def back_up(source: str, target: str) -> None:
    if not os.path.exists(source):
        raise no_store(f"there is no {_files.describe(source)}")
    with _making(target, replaces=False) as scratch:
        copy(source, scratch)
        _finish(scratch, f"PRAGMA journal_mode = DELETE; PRAGMA application_id = {_BACKUP}")


@contextlib.contextmanager
def restoring(source: str, target: str, *, replaces: bool) -> Iterator[str]:
    """Gives the path of a store made from `source`. It becomes `target` if the block ends well."""
    with _making(target, replaces=replaces) as scratch:
        copy(source, scratch)
        yield scratch
        # Leaving WAL mode moves every commit into the file, and fails if it cannot.
        _finish(scratch, "PRAGMA journal_mode = DELETE; PRAGMA journal_mode = WAL")


def copy(source: str, target: str) -> None:
    """Copy `source` as it stands, while its writers carry on, to a new store with no mark."""
    Path(target).touch(0o600)
    try:
        with _reading(os.path.realpath(source), target) as reader, _connect(target) as writer:
            reader.execute("BEGIN")
            if not reader.execute(_HOLDS_A_STORE).fetchall():
                raise sqlite3.DatabaseError("it holds no answerseal store")
            reader.backup(writer)
            writer.executescript("PRAGMA application_id = 0; PRAGMA journal_mode = WAL")
    except sqlite3.Error as error:
        raise InvalidInputError("file", f"cannot copy {_files.describe(source)}: {error}") from None


@contextlib.contextmanager
def _reading(source: str, target: str) -> Iterator[sqlite3.Connection]:
    with contextlib.ExitStack() as stack:
        mode = "mode=rw"  # A missing file is not created.
        is_snapshot = is_read_only(source) and not os.path.exists(f"{source}-shm")
        if _is_marked(source) or (is_snapshot and not os.path.exists(f"{source}-wal")):
            mode = "immutable=1"
        elif is_snapshot:  # SQLite reads a log only where it can write an index of it.
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir=os.path.dirname(target)))
            shutil.copyfile(f"{source}-wal", os.path.join(folder, "source.db-wal"))
            source = shutil.copyfile(source, os.path.join(folder, "source.db"))
        yield stack.enter_context(_connect(source, mode))


def _is_marked(path: str) -> bool:
    """It reads the file alone. A log that lies beside a backup is another store's."""
    with contextlib.suppress(sqlite3.Error), _connect(path, "mode=ro&immutable=1") as reader:
        return bool(reader.execute("PRAGMA application_id").fetchone() == (_BACKUP,))
    return False


@contextlib.contextmanager
def _making(target: str, *, replaces: bool) -> Iterator[str]:
    """Gives a scratch path, whose file takes the name `target` only once it is whole."""
    # SQLite would apply a log that another database left behind to the new file.
    for path in [target] * (not replaces) + [f"{target}-wal", f"{target}-journal"]:
        if os.path.lexists(path):
            problem = f"{_files.describe(path)} exists, and is never overwritten; move it away"
            raise InvalidInputError("file", problem)
    folder = os.path.dirname(os.path.abspath(target))
    try:
        with tempfile.TemporaryDirectory(prefix=".answerseal-", dir=folder) as scratch:
            yield (made := os.path.join(scratch, "copy.db"))
            os.replace(made, target)
        _sync_folder(folder)
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        problem = f"cannot write {_files.describe(target)}: {cause}"
        raise InvalidInputError("file", problem) from None


def _finish(path: str, pragmas: str) -> None:
    with _connect(path) as connection:
        connection.executescript(f"PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; {pragmas}")
        if connection.execute("PRAGMA quick_check").fetchall() != [("ok",)]:
            raise sqlite3.DatabaseError("the store is damaged")


def _connect(path: str, mode: str = "mode=rw") -> contextlib.closing[sqlite3.Connection]:
    uri = f"{Path(path).resolve().as_uri()}?{mode}"
    return contextlib.closing(sqlite3.connect(uri, uri=True, isolation_level=None))


def _sync_folder(folder: str) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
