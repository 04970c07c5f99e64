"""A store for each database, behind one interface."""

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal.service._store import urls
from answerseal.service._store.base import Store

__all__ = ["Store", "open_store"]


def open_store(url: str) -> Store:
    """Open `sqlite:///relative.db`, `sqlite:////absolute.db` or `postgresql://...`.

    The schema is created or migrated. Raises `InvalidInputError` for a bad URL, and `StoreError`
    for a database that cannot be reached or that a newer answerseal wrote.
    """
    if (path := urls.sqlite_path(fields.text("url", url, _limits.ID_BYTES))) is not None:
        from answerseal.service._store.sqlite import SqliteStore

        return SqliteStore(path)
    if postgres := urls.postgres_url(url):
        try:
            from answerseal.service._store.postgres import PostgresStore
        except ImportError:
            problem = "PostgreSQL needs psycopg; install answerseal with its [postgres] extra"
            raise InvalidInputError("url", problem) from None
        return PostgresStore(postgres)
    raise InvalidInputError("url", "must start with sqlite:/// or postgresql://")
