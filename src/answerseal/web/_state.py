"""The inbox's own small SQLite file: people, passkeys, invitations and sign-ins.

It holds nothing of any request. An invitation or a sign-in is stored as the hash of its secret, so
a copy of the file lets nobody in. Each operation opens the file anew, so threads and processes can
share it, and a removal from the command line holds at once in a running inbox.

Two inboxes may be given one file by mistake, and the people of one must not get into the other. So
a secret works only at the origin that it was made for, and a file serves only one tenant.
"""

import contextlib
import hmac
import os
import secrets
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from hashlib import sha256

from answerseal import _files, _limits
from answerseal._encoding import cbor
from answerseal._encoding.digest import preimage
from answerseal._encoding.display import quoted
from answerseal._errors import AnswersealError, InvalidInputError
from answerseal._model import fields
from answerseal.policy import Passkey

SIGN_IN_SECONDS = 12 * 60 * 60
_APPLICATION_ID = int.from_bytes(b"aswb")
_VERSION = 1
_OWNED = "name TEXT NOT NULL REFERENCES people ON DELETE CASCADE"
_SCHEMA = (
    "CREATE TABLE settings (secret BLOB NOT NULL, url TEXT, tenant_id TEXT)",
    "CREATE TABLE people (name TEXT PRIMARY KEY, display_name TEXT NOT NULL)",
    f"CREATE TABLE passkeys (credential_id BLOB PRIMARY KEY, public_key BLOB NOT NULL UNIQUE, "
    f"rp_id TEXT NOT NULL, origin TEXT NOT NULL, {_OWNED})",
    "CREATE INDEX passkeys_by_name ON passkeys (name)",
    f"CREATE TABLE invitations (hash BLOB PRIMARY KEY, expires_at INTEGER NOT NULL, {_OWNED})",
    f"CREATE TABLE sign_ins (hash BLOB PRIMARY KEY, expires_at INTEGER NOT NULL, {_OWNED})",
    "CREATE TABLE spent (challenge BLOB PRIMARY KEY, expires_at INTEGER NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {_VERSION}",
)


@dataclass(frozen=True)
class Person:
    """Someone who uses the inbox.

    `name` identifies them for good, and is the `external_id` of their responder. `display_name` is
    for people to read.
    """

    name: str
    display_name: str = ""

    def __post_init__(self) -> None:
        fields.text("name", self.name, _limits.TEXT_BYTES, required=True)
        fields.text("display_name", self.display_name, _limits.TEXT_BYTES)


class StateError(AnswersealError):
    """The state file could not be read or written."""


class State:
    def __init__(self, path: _files.StrPath, clock: Callable[[], float]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise fields.wrong_type("state", "a path", path)
        self._path, self._clock = os.path.abspath(path), fields.clock(clock)
        try:
            # Closing a second descriptor would drop this process's locks, so only a new file is
            # opened here.
            with contextlib.suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            self._secret = self._prepare()
        except (OSError, StateError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            problem = f"cannot use {_files.describe(path)}: {cause}"
            raise InvalidInputError("state", problem) from None

    def _prepare(self) -> bytes:
        with self._open(write=True) as db:
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    db.execute(statement)
                db.execute("INSERT INTO settings (secret) VALUES (?)", [secrets.token_bytes(32)])
            if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
                raise StateError("it is another database; the inbox needs a file of its own")
            if db.execute("PRAGMA user_version").fetchone() != (_VERSION,):
                raise StateError("a newer answerseal wrote it")
            return bytes(db.execute("SELECT secret FROM settings").fetchone()[0])

    @contextlib.contextmanager
    def _open(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. It commits unless the block raises."""
        try:
            connection = sqlite3.connect(self._path, timeout=10, isolation_level=None)
            with contextlib.closing(connection) as db:
                db.execute("PRAGMA foreign_keys = ON")
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
                db.execute("COMMIT")
        except sqlite3.Error as error:
            raise StateError(str(error)) from None

    def now(self) -> int:
        return fields.now(self._clock)

    def tag(self, purpose: str, *items: cbor.Item) -> bytes:
        """A MAC under this inbox's secret. A tag made for one purpose serves no other."""
        return hmac.digest(self._secret, preimage(purpose, *items), "sha256")

    def url(self) -> str | None:
        """The address at which the inbox last ran."""
        with self._open() as db:
            url: str | None = db.execute("SELECT url FROM settings").fetchone()[0]
        return url

    def serve(self, url: str, tenant_id: str | None) -> None:
        """Remember the inbox's address, and the first tenant that is named. Refuse another."""
        with self._open(write=True) as db:
            [known] = db.execute("SELECT tenant_id FROM settings").fetchone()
            if known is not None and tenant_id not in (None, known):
                problem = (
                    f"holds the people of tenant {quoted(known)}; give each inbox its own file"
                )
                raise InvalidInputError("state", problem)
            update = "UPDATE settings SET url = ?, tenant_id = coalesce(tenant_id, ?)"
            db.execute(update, [url, tenant_id])

    def people(self) -> list[Person]:
        with self._open() as db:
            rows = db.execute("SELECT name, display_name FROM people ORDER BY name")
            return [Person(*row) for row in rows]

    def passkeys(self, name: str) -> list[Passkey]:
        with self._open() as db:
            rows = db.execute("SELECT * FROM passkeys WHERE name = ? ORDER BY rowid", [name])
            return [Passkey(*row[:4]) for row in rows]

    def owner(self, credential_id: bytes) -> tuple[Person, Passkey] | None:
        with self._open() as db:
            query = "SELECT * FROM passkeys JOIN people USING (name) WHERE credential_id = ?"
            row = db.execute(query, [credential_id]).fetchone()
        return None if row is None else (Person(*row[4:]), Passkey(*row[:4]))

    def remove(self, name: str) -> bool:
        """Forget a person, with their passkeys, invitation and sign-ins."""
        with self._open(write=True) as db:
            return db.execute("DELETE FROM people WHERE name = ?", [name]).rowcount > 0

    def invite(self, person: Person, ttl: int, origin: str) -> str:
        """A new invitation's secret. It replaces any earlier one of this person."""
        secret = secrets.token_urlsafe(32)
        with self._open(write=True) as db:
            _add(db, person)
            db.execute("DELETE FROM invitations WHERE name = ?", [person.name])
            row = _hash(secret, origin), self.now() + ttl, person.name
            db.execute("INSERT INTO invitations VALUES (?, ?, ?)", row)
        return secret

    def invited(self, secret: str, origin: str) -> Person | None:
        return self._holder("invitations", _hash(secret, origin))

    def enrol(self, person: Person, passkey: Passkey, invitation: str | None) -> None:
        """Keep a passkey, and use up the invitation if there is one. It does both or neither."""
        with self._open(write=True) as db:
            if invitation is None:
                _add(db, person)
            elif not db.execute(
                "DELETE FROM invitations WHERE hash = ? AND name = ?",
                [_hash(invitation, passkey.origin), person.name],
            ).rowcount:
                raise InvalidInputError("invitation", "has been used")
            count = db.execute("SELECT count(*) FROM passkeys WHERE name = ?", [person.name])
            if count.fetchone()[0] >= _limits.CREDENTIALS:
                problem = f"a person can have {_limits.CREDENTIALS} at most"
                raise InvalidInputError("passkey", problem)
            row = passkey.credential_id, passkey.public_key, passkey.rp_id, passkey.origin
            insert = "INSERT INTO passkeys VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
            if not db.execute(insert, [*row, person.name]).rowcount:
                raise InvalidInputError("passkey", "is enrolled already")

    def spend(self, challenge: bytes, expires_at: int) -> bool:
        """Whether this is the challenge's first use, and it has not expired."""
        with self._open(write=True) as db:
            now = self.now()
            db.execute("DELETE FROM spent WHERE expires_at <= ?", [now])
            insert = "INSERT INTO spent VALUES (?, ?) ON CONFLICT DO NOTHING"
            return now < expires_at and db.execute(insert, [challenge, expires_at]).rowcount > 0

    def sign_in(self, passkey: Passkey) -> str:
        """A new sign-in's secret. It is void if the passkey was removed meanwhile."""
        secret = secrets.token_urlsafe(32)
        with self._open(write=True) as db:
            db.execute("DELETE FROM sign_ins WHERE expires_at <= ?", [self.now()])
            db.execute(
                "INSERT INTO sign_ins SELECT ?, ?, name FROM passkeys WHERE public_key = ?",
                [_hash(secret, passkey.origin), self.now() + SIGN_IN_SECONDS, passkey.public_key],
            )
        return secret

    def signed_in(self, secret: str, origin: str) -> Person | None:
        return self._holder("sign_ins", _hash(secret, origin))

    def sign_out(self, secret: str, origin: str) -> None:
        with self._open(write=True) as db:
            db.execute("DELETE FROM sign_ins WHERE hash = ?", [_hash(secret, origin)])

    def _holder(self, table: str, hashed: bytes) -> Person | None:
        query = (
            f"SELECT name, display_name FROM {table} JOIN people USING (name) "  # noqa: S608
            "WHERE hash = ? AND expires_at > ?"
        )
        with self._open() as db:
            row = db.execute(query, [hashed, self.now()]).fetchone()
        return None if row is None else Person(*row)


def _add(db: sqlite3.Connection, person: Person) -> None:
    db.execute(
        "INSERT INTO people VALUES (?, ?) ON CONFLICT (name) DO UPDATE "
        "SET display_name = excluded.display_name WHERE excluded.display_name != ''",
        [person.name, person.display_name],
    )


def _hash(secret: str, origin: str) -> bytes:
    return sha256(f"{origin} {secret}".encode()).digest()
