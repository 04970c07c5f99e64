"""The store: each read and transaction that the service needs, on either database.

No SQL leaves this package. A module's class holds the methods that the service calls. Its
functions take `sql`, and are the statements that several transactions share.
"""

import os
from abc import ABC, abstractmethod
from typing import NamedTuple, Self

from answerseal import _files, _limits
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal.service._store import credentials, grants, requests, tree, urls
from answerseal.service._store.asking import Asking
from answerseal.service._store.claims import Claims
from answerseal.service._store.database import Database
from answerseal.service._store.log import Log
from answerseal.service._store.pages import Pages
from answerseal.service._store.purging import Purging
from answerseal.service._store.runs import Runs
from answerseal.service._store.settling import Settling
from answerseal.service._store.signers import Signers
from answerseal.service._store.sql import Sql
from answerseal.service._store.tenants import Tenants
from answerseal.service._store.turns import Turns
from answerseal.service._store.uses import Uses

__all__ = ["OpenStore", "Restored", "Store", "check_store", "open_store"]


class Store(ABC):
    """The database that workers and control planes share. Get one from `open_store`.

    It is safe to share between threads and event loops. A forked child must open its own.
    """

    @abstractmethod
    def close(self) -> None:
        """Close the connections. Later calls, and waits under way, raise `StoreError`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Restored(NamedTuple):
    voided: int  # decided calls that had not been claimed
    cancelled: int  # calls that were open
    suspended_edges: list[str]
    suspended_workers: list[str]
    store_id: str


class OpenStore(Store):
    """A `Store` as the service sees it."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.is_new = database.is_new
        self.changes = database.changes
        self.asking = Asking(database)
        self.claims = Claims(database)
        self.edges = credentials.Credentials(database, "edge")
        self.grants = grants.Grants(database)
        self.log = Log(database)
        self.pages = Pages(database)
        self.purging = Purging(database)
        self.requests = requests.Requests(database)
        self.runs = Runs(database)
        self.settling = Settling(database)
        self.signers = Signers(database)
        self.tenants = Tenants(database)
        self.tree = tree.Tree(database)
        self.turns = Turns(database)
        self.uses = Uses(database)
        self.workers = credentials.Credentials(database, "worker")

    def restore(self, reason: str, now: int) -> Restored:
        """Undo, in every tenant and at once, all trust in what may have changed since a backup."""

        def transaction(sql: Sql) -> Restored:
            voided, cancelled = requests.void_calls(sql, reason, now)
            grants.end_every(sql, now)
            edges, workers = (credentials.suspend(sql, role, now) for role in credentials.ROLES)
            return Restored(voided, cancelled, edges, workers, tree.renew_store_id(sql))

        return self.database.adopt(transaction)

    def check_original(self) -> None:
        """Raise `StoreError` if this is a backup or a copy, which takes no write."""
        self.database.check_original()

    def check_ready(self) -> None:
        """Raise `StoreError`, in bounded time, unless the store can take a write."""
        self.database.check_ready()

    def accept_move(self) -> None:
        """Take this copy for the store itself, as it stands."""
        self.database.adopt(lambda _: None)

    def close(self) -> None:
        self.database.close()

    def __repr__(self) -> str:
        return f"<Store {self.database}>"


def check_store(store: object) -> OpenStore:
    if not isinstance(store, OpenStore):
        raise fields.wrong_type("store", "a Store from open_store", store)
    return store


def open_store(url: str) -> Store:
    """Open `sqlite:///relative.db`, `sqlite:////absolute.db` or `postgresql://...`.

    The schema is created or migrated. A backup can be read, and takes no write until it is
    restored. Raises `InvalidInputError` for a bad URL, and `StoreError` for a database that cannot
    be reached or that a newer answerseal wrote.
    """
    return open_at(url, create=True)


def open_at(url: str, *, create: bool) -> OpenStore:
    """Without `create`, a mistyped place is an error, and not an empty store."""
    if (path := urls.sqlite_path(fields.text("url", url, _limits.ID_BYTES))) is not None:
        from answerseal.service._store.sqlite import Sqlite

        if not create and not os.path.exists(path):
            raise urls.no_store(f"there is no {_files.describe(path)}")
        return OpenStore(Sqlite(path))
    if postgres := urls.postgres_url(url):
        try:
            from answerseal.service._store.postgres import Postgres
        except ImportError:
            problem = "PostgreSQL needs psycopg; install answerseal with its [postgres] extra"
            raise InvalidInputError("url", problem) from None

        return OpenStore(Postgres(postgres, create=create))
    raise InvalidInputError("url", "must start with sqlite:/// or postgresql://")
