"""The inbox's own SQLite file: making it, migrating it, and its transactions.

Each transaction opens the file anew, so threads and processes can share it, and a change from the
command line holds at once in a running inbox.
"""

import contextlib
import os
import secrets
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from answerseal import _files
from answerseal._errors import AnswersealError, InvalidInputError
from answerseal._model import fields

_APPLICATION_ID = int.from_bytes(b"aswb")
_OWNED = "name TEXT NOT NULL REFERENCES people ON DELETE CASCADE"
_MIGRATIONS = (
    f"""
    CREATE TABLE settings (secret BLOB NOT NULL, url TEXT, tenant_id TEXT);
    CREATE TABLE people (name TEXT PRIMARY KEY, display_name TEXT NOT NULL);
    CREATE TABLE passkeys (credential_id BLOB PRIMARY KEY, public_key BLOB NOT NULL UNIQUE,
        rp_id TEXT NOT NULL, origin TEXT NOT NULL, {_OWNED});
    CREATE INDEX passkeys_by_name ON passkeys (name);
    CREATE TABLE invitations (hash BLOB PRIMARY KEY, expires_at INTEGER NOT NULL, {_OWNED});
    CREATE TABLE sign_ins (hash BLOB PRIMARY KEY, expires_at INTEGER NOT NULL, {_OWNED});
    CREATE TABLE spent (challenge BLOB PRIMARY KEY, expires_at INTEGER NOT NULL);
    PRAGMA application_id = {_APPLICATION_ID}
    """,
    f"""
    ALTER TABLE settings ADD COLUMN mode TEXT;
    ALTER TABLE passkeys ADD COLUMN added_at INTEGER;
    ALTER TABLE invitations ADD COLUMN used INTEGER;
    CREATE TABLE removed_passkeys (name TEXT NOT NULL, display_name TEXT NOT NULL,
        id TEXT NOT NULL, PRIMARY KEY (name, id));
    CREATE TABLE sign_in_links (hash BLOB PRIMARY KEY, expires_at INTEGER NOT NULL, {_OWNED});
    CREATE TABLE addresses (id INTEGER PRIMARY KEY AUTOINCREMENT, url TEXT NOT NULL,
        delay INTEGER NOT NULL, {_OWNED}, UNIQUE (name, url));
    CREATE TABLE told (address INTEGER NOT NULL REFERENCES addresses ON DELETE CASCADE,
        request TEXT NOT NULL, told_at INTEGER NOT NULL, PRIMARY KEY (address, request))
    """,
)


class StateError(AnswersealError):
    """The state file could not be read or written."""


class StateFile:
    """`secret` keys the inbox's MACs. A file that is deleted meanwhile is made again, empty."""

    def __init__(self, path: _files.StrPath) -> None:
        if not isinstance(path, str | os.PathLike):
            raise fields.wrong_type("state", "a path", path)
        self._path, self.secret = Path(os.path.abspath(path)), secrets.token_bytes(32)
        self.running_as: tuple[str | None, ...] = None, None, None  # its URL, tenant and mode
        try:
            self._prepare()
        except StateError as error:
            problem = f"cannot use {_files.describe(path)}: {error}"
            raise InvalidInputError("state", problem) from None

    def _prepare(self) -> None:
        try:
            # Closing a second descriptor would drop this process's locks, so only a new file is
            # opened here.
            with contextlib.suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except OSError as error:
            raise StateError(error.strerror) from None
        with self._transaction(write=True) as db:
            is_new = not db.execute("SELECT 1 FROM sqlite_master").fetchone()
            if not is_new and db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
                raise StateError("it is another database; the inbox needs a file of its own")
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > len(_MIGRATIONS):
                raise StateError("a newer answerseal wrote it")
            for number, script in enumerate(_MIGRATIONS[version:], version + 1):
                for statement in *script.split(";"), f"PRAGMA user_version = {number}":
                    db.execute(statement)
            if is_new:
                db.execute(
                    "INSERT INTO settings VALUES (?, ?, ?, ?)", [self.secret, *self.running_as]
                )
            self.secret = db.execute("SELECT secret FROM settings").fetchone()[0]

    def open(self, *, write: bool = False) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """One transaction. It commits unless the block raises."""
        if not self._path.exists():
            self._prepare()
        return self._transaction(write=write)

    @contextlib.contextmanager
    def _transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        try:
            # SQLite must never make the file, because it would let everyone read it.
            uri = self._path.as_uri() + "?mode=rw"
            connection = sqlite3.connect(uri, uri=True, timeout=10, isolation_level=None)
            with contextlib.closing(connection) as db:
                db.execute("PRAGMA foreign_keys = ON")
                if write:
                    db.execute("PRAGMA secure_delete = ON")
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
                db.execute("COMMIT")
        except sqlite3.Error as error:
            raise StateError(str(error)) from None
