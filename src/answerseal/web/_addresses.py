"""Where people are told that something waits, and what each address has been told of."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from answerseal.web._state import InboxState, Person

_KEPT_SECONDS = 24 * 60 * 60  # Another process of this inbox may not have seen the request yet.


@dataclass(frozen=True)
class Address:
    id: int
    url: str = field(repr=False)  # It usually holds a token or a password.
    delay: int
    person: Person


class Addresses:
    def __init__(self, state: InboxState) -> None:
        self._state, self._open = state, state.file.open

    def all(self) -> list[Address]:
        query = (
            "SELECT id, url, delay, name, display_name FROM addresses JOIN people USING (name) "
            "ORDER BY id"
        )
        with self._open() as db:
            return [
                Address(n, url, delay, Person(*who)) for n, url, delay, *who in db.execute(query)
            ]

    def replace(self, name: str, urls: Sequence[str], delay: int) -> None:
        """An address that stays keeps its record of what it was told."""
        with self._open(write=True) as db:
            old = db.execute("SELECT id, url FROM addresses WHERE name = ?", [name]).fetchall()
            dropped = [(number,) for number, url in old if url not in urls]
            db.executemany("DELETE FROM addresses WHERE id = ?", dropped)
            db.executemany(
                "INSERT INTO addresses (url, delay, name) VALUES (?, ?, ?) "
                "ON CONFLICT (name, url) DO UPDATE SET delay = excluded.delay",
                [(url, delay, name) for url in urls],
            )

    def claim(self, address: Address, requests: Iterable[str]) -> set[str]:
        """Those of the requests that no process has told this address of, and now none will."""
        insert = "INSERT OR IGNORE INTO told SELECT id, ?, ? FROM addresses WHERE id = ?"
        with self._open(write=True) as db:
            now = self._state.now()
            return {key for key in requests if db.execute(insert, [key, now, address.id]).rowcount}

    def release(self, address: Address, requests: Iterable[str]) -> None:
        with self._open(write=True) as db:
            delete = "DELETE FROM told WHERE address = ? AND request = ?"
            db.executemany(delete, [(address.id, key) for key in requests])

    def forget_all_but(self, waiting: Collection[str]) -> None:
        with self._open(write=True) as db:
            query = "SELECT DISTINCT request FROM told WHERE told_at < ?"
            old = db.execute(query, [self._state.now() - _KEPT_SECONDS]).fetchall()
            db.executemany(
                "DELETE FROM told WHERE address IN (SELECT id FROM addresses) AND request = ?",
                [row for row in old if row[0] not in waiting],
            )
