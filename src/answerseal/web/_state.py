"""What the inbox keeps of people: their passkeys, invitations and sign-ins.

An invitation, a sign-in link or a sign-in is stored as the hash of its secret, so a copy of the
file lets nobody in.

Two inboxes may be given one file by mistake, and the people of one must not get into the other. So
a secret works only at the origin that it was made for, and a file serves only one tenant.
"""

import hmac
import secrets
import sqlite3
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal, NamedTuple, TypeAlias

from answerseal import _files, _limits
from answerseal._encoding import cbor
from answerseal._encoding.digest import preimage
from answerseal._encoding.display import quoted
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal.policy import Passkey
from answerseal.web._state_file import StateFile

# How people sign in: by passkey, through a host, or on one machine also by a one-time link.
Mode: TypeAlias = Literal["alone", "mounted", "local"]

SIGN_IN_SECONDS = 12 * 60 * 60
LINK_SECONDS = 60 * 60
_PASSKEY = "credential_id, public_key, rp_id, origin"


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


class Enrolled(NamedTuple):
    passkey: Passkey
    added_at: int | None  # The first release kept no dates.


class Invitation(NamedTuple):
    person: Person
    used: bool
    expired: bool


class LastStart(NamedTuple):
    """How the inbox last ran."""

    url: str | None
    tenant_id: str | None
    mode: Mode | None


class InboxState:
    def __init__(self, path: _files.StrPath, clock: Callable[[], float]) -> None:
        self._clock = fields.clock(clock)
        self.file = StateFile(path)

    def now(self) -> int:
        return fields.now(self._clock)

    def tag(self, purpose: str, *items: cbor.Item) -> bytes:
        """A MAC under this inbox's secret. A tag made for one purpose serves no other."""
        return hmac.digest(self.file.secret, preimage(purpose, *items), "sha256")

    def settings(self) -> LastStart:
        with self.file.open() as db:
            return LastStart(*db.execute("SELECT url, tenant_id, mode FROM settings").fetchone())

    def check_tenant(self, tenant_id: str | None) -> None:
        if (known := self.settings().tenant_id) is not None and tenant_id not in (None, known):
            problem = f"holds the people of tenant {quoted(known)}; give each inbox its own file"
            raise InvalidInputError("state", problem)

    def started(self, settings: LastStart) -> None:
        """Remember how the inbox runs, and the first tenant that is named. Refuse another."""
        with self.file.open(write=True) as db:
            update = "UPDATE settings SET url = ?, tenant_id = coalesce(tenant_id, ?), mode = ?"
            self.check_tenant(settings.tenant_id)
            db.execute(update, settings)
        self.file.running_as = settings

    # People

    def people(self) -> list[Person]:
        with self.file.open() as db:
            rows = db.execute("SELECT name, display_name FROM people ORDER BY name")
            return [Person(*row) for row in rows]

    def person(self, name: str) -> Person | None:
        with self.file.open() as db:
            return _person(db, name)

    def add(self, person: Person) -> None:
        with self.file.open(write=True) as db:
            _add(db, person)

    def remove(self, name: str) -> bool:
        """Forget a person, with their passkeys, invitation, sign-ins and addresses."""
        with self.file.open(write=True) as db:
            for enrolled in _passkeys(db, name):
                _remove_passkey(db, name, enrolled.passkey)
            return db.execute("DELETE FROM people WHERE name = ?", [name]).rowcount > 0

    # Passkeys

    def passkeys(self, name: str) -> tuple[list[Enrolled], list[str]]:
        """A person's passkeys, and the ids of those that they had before."""
        with self.file.open() as db:
            removed = db.execute("SELECT id FROM removed_passkeys WHERE name = ?", [name])
            return _passkeys(db, name), [passkey_id for (passkey_id,) in removed]

    def owner(self, credential_id: bytes) -> tuple[Person, Passkey] | None:
        query = (
            f"SELECT name, display_name, {_PASSKEY} FROM passkeys JOIN people USING (name) "  # noqa: S608
            "WHERE credential_id = ?"
        )
        with self.file.open() as db:
            row = db.execute(query, [credential_id]).fetchone()
        return None if row is None else (Person(*row[:2]), Passkey(*row[2:]))

    def remove_passkey(self, name: str, passkey_id: str) -> bool:
        """The person's sign-ins end too, since a lost device holds one."""
        with self.file.open(write=True) as db:
            for enrolled in _passkeys(db, name):
                if enrolled.passkey.id == passkey_id:
                    _remove_passkey(db, name, enrolled.passkey)
                    db.execute("DELETE FROM sign_ins WHERE name = ?", [name])
                    return True
        return False

    def enrol(self, person: Person, passkey: Passkey, invitation: str | None) -> None:
        """Keep a passkey, and use up the invitation if there is one. It does both or neither."""
        with self.file.open(write=True) as db:
            known = [each.passkey for each in _passkeys(db, person.name)]
            if invitation is None:
                _add(db, person)
            elif not db.execute(
                "UPDATE invitations SET used = 1 WHERE hash = ? AND name = ? AND used IS NULL",
                [_hash(invitation, passkey.origin), person.name],
            ).rowcount:
                raise InvalidInputError("invitation", "has been used")
            if passkey in known:  # The reply to an earlier try was lost.
                return
            if len(known) >= _limits.CREDENTIALS:
                problem = f"a person can have {_limits.CREDENTIALS} at most; remove one first"
                raise InvalidInputError("passkey", problem)
            row = passkey.credential_id, passkey.public_key, passkey.rp_id, passkey.origin
            insert = "INSERT INTO passkeys VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
            if not db.execute(insert, [*row, person.name, self.now()]).rowcount:
                raise InvalidInputError("passkey", "is enrolled already")

    def spend(self, challenge: bytes, expires_at: int) -> bool:
        """Whether this is the challenge's first use, and it has not expired."""
        with self.file.open(write=True) as db:
            now = self.now()
            db.execute("DELETE FROM spent WHERE expires_at <= ?", [now])
            insert = "INSERT INTO spent VALUES (?, ?) ON CONFLICT DO NOTHING"
            return now < expires_at and db.execute(insert, [challenge, expires_at]).rowcount > 0

    # Invitations

    def invite(self, person: Person, ttl: int, origin: str, *, add_device: bool) -> str:
        """A new invitation's secret. It replaces any earlier one of this person."""
        secret = secrets.token_urlsafe(32)
        with self.file.open(write=True) as db:
            _check_invitee(db, person, add_device=add_device)
            _add(db, person)
            db.execute("DELETE FROM invitations WHERE name = ?", [person.name])
            row = _hash(secret, origin), self.now() + ttl, person.name
            db.execute("INSERT INTO invitations VALUES (?, ?, ?, NULL)", row)
        return secret

    def invitation(self, secret: str, origin: str) -> Invitation | None:
        query = (
            "SELECT name, display_name, used, expires_at FROM invitations JOIN people USING (name) "
            "WHERE hash = ?"
        )
        with self.file.open() as db:
            row = db.execute(query, [_hash(secret, origin)]).fetchone()
        return row and Invitation(Person(*row[:2]), bool(row[2]), row[3] <= self.now())

    # Sign-ins

    def sign_in(self, passkey: Passkey) -> str:
        """A new sign-in's secret. It is void if the passkey was removed meanwhile."""
        with self.file.open(write=True) as db:
            found = db.execute(
                "SELECT name FROM passkeys WHERE public_key = ?", [passkey.public_key]
            )
            return self._admit(db, found.fetchone(), passkey.origin)

    def sign_in_again(self, name: str, origin: str) -> str:
        with self.file.open(write=True) as db:
            return self._admit(db, (name,) if _person(db, name) else None, origin)

    def new_link(self, name: str, origin: str) -> str:
        """The secret of a link that signs this person in, once."""
        secret = secrets.token_urlsafe(32)
        with self.file.open(write=True) as db:
            db.execute("DELETE FROM sign_in_links WHERE expires_at <= ?", [self.now()])
            row = _hash(secret, origin), self.now() + LINK_SECONDS, name
            db.execute("INSERT INTO sign_in_links VALUES (?, ?, ?)", row)
        return secret

    def sign_in_by_link(self, secret: str, origin: str) -> str | None:
        hashed = _hash(secret, origin)
        with self.file.open(write=True) as db:
            query = "SELECT name FROM sign_in_links WHERE hash = ? AND expires_at > ?"
            holder = db.execute(query, [hashed, self.now()]).fetchone()
            db.execute("DELETE FROM sign_in_links WHERE hash = ?", [hashed])
            return None if holder is None else self._admit(db, holder, origin)

    def _admit(self, db: sqlite3.Connection, holder: tuple[str] | None, origin: str) -> str:
        secret = secrets.token_urlsafe(32)
        db.execute("DELETE FROM sign_ins WHERE expires_at <= ?", [self.now()])
        if holder is not None:
            row = _hash(secret, origin), self.now() + SIGN_IN_SECONDS, *holder
            db.execute("INSERT INTO sign_ins VALUES (?, ?, ?)", row)
        return secret

    def signed_in(self, secret: str, origin: str) -> Person | None:
        query = (
            "SELECT name, display_name FROM sign_ins JOIN people USING (name) "
            "WHERE hash = ? AND expires_at > ?"
        )
        with self.file.open() as db:
            row = db.execute(query, [_hash(secret, origin), self.now()]).fetchone()
        return None if row is None else Person(*row)

    def sign_out(self, secret: str, origin: str) -> None:
        with self.file.open(write=True) as db:
            db.execute("DELETE FROM sign_ins WHERE hash = ?", [_hash(secret, origin)])


def _person(db: sqlite3.Connection, name: str) -> Person | None:
    row = db.execute("SELECT name, display_name FROM people WHERE name = ?", [name]).fetchone()
    return None if row is None else Person(*row)


def _add(db: sqlite3.Connection, person: Person) -> None:
    db.execute(
        "INSERT INTO people VALUES (?, ?) ON CONFLICT (name) DO UPDATE "
        "SET display_name = excluded.display_name WHERE excluded.display_name != ''",
        [person.name, person.display_name],
    )


def _passkeys(db: sqlite3.Connection, name: str) -> list[Enrolled]:
    query = f"SELECT {_PASSKEY}, added_at FROM passkeys WHERE name = ? ORDER BY rowid"  # noqa: S608
    return [Enrolled(Passkey(*row[:4]), row[4]) for row in db.execute(query, [name])]


def _remove_passkey(db: sqlite3.Connection, name: str, passkey: Passkey) -> None:
    """Its id is kept, because past requests know the person by it."""
    db.execute("DELETE FROM passkeys WHERE public_key = ?", [passkey.public_key])
    keep = "INSERT OR IGNORE INTO removed_passkeys SELECT *, ? FROM people WHERE name = ?"
    db.execute(keep, [passkey.id, name])


def _check_invitee(db: sqlite3.Connection, person: Person, *, add_device: bool) -> None:
    """A newcomer must not get someone's account, and one person must not become two."""
    # Whoever has been removed keeps their name, by which requests and policies still know them.
    names = dict(db.execute("SELECT name, display_name FROM removed_passkeys"))
    names |= {row[0]: row[1] or names.get(row[0], "") for row in db.execute("SELECT * FROM people")}
    name = quoted(person.name)
    if (known := names.get(person.name)) is None:
        for other in names:
            if _folded(other) == _folded(person.name):
                problem = f"{name} is too like {quoted(other)}, which is taken"
                raise InvalidInputError("name", f"{problem}; use that name, or a distinct one")
        if add_device:
            raise InvalidInputError("name", f"nobody here is named {name}, so no device is added")
        return
    taken = f"{name} is taken" + f" by {quoted(known)}" * bool(known)
    if known and person.display_name not in ("", known):
        raise InvalidInputError("name", f"{taken}; give the newcomer another name")
    if not add_device and _passkeys(db, person.name):
        remedy = "to give that same person another passkey, use --add-device"
        raise InvalidInputError("name", f"{taken}; {remedy}")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def _hash(secret: str, origin: str) -> bytes:
    return sha256(f"{origin} {secret}".encode()).digest()
