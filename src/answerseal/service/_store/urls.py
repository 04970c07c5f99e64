"""Reading a store's URL. No error quotes it, because it may hold a password.

People reuse the URL that their application already has. So SQLAlchemy's `+driver` is passed over,
and Prisma's `pgbouncer` parameter is understood.
"""

import os
import re
from typing import NamedTuple

from answerseal._errors import InvalidInputError

MEMORY = ":memory:"

_SQLITE = re.compile(r"sqlite(?:\+\w+)?:///(.*)", re.DOTALL)
_POSTGRES = re.compile(r"postgres(?:ql)?(?:\+\w+)?://((?:[^@/]*@)?[^?]*)\??(.*)", re.DOTALL)
_POOLED = {"pgbouncer=true": True, "pgbouncer=false": False}


class PostgresUrl(NamedTuple):
    base: str
    parameters: list[str]  # each as `name=value`, for libpq
    pooled: bool | None  # whether a transaction pooler stands in between, if the URL says


def sqlite_path(url: str) -> str | None:
    """The file that an SQLite URL names, or None for any other URL."""
    if not (match := _SQLITE.fullmatch(url)):
        return None
    path = match[1]
    if not path or "\0" in path:
        raise InvalidInputError("url", "needs a file's path after sqlite:///")
    # A store that already has such a name must still open.
    if (parameter := re.search(r"\?(\w{1,40})=", path)) and not os.path.exists(path):
        raise InvalidInputError("url", f"SQLite URLs take no parameters; remove {parameter[1]}")
    return path


def postgres_url(url: str) -> PostgresUrl | None:
    """The parts of a PostgreSQL URL, or None for any other URL."""
    if not (match := _POSTGRES.fullmatch(url)):
        return None
    parameters, pooled = [], None
    for parameter in filter(None, match[2].split("&")):
        if parameter.lower().startswith("pgbouncer="):
            if (pooled := _POOLED.get(parameter.lower())) is None:
                raise InvalidInputError("url", "its pgbouncer parameter must be true or false")
        else:
            parameters.append(parameter)
    return PostgresUrl(f"postgresql://{match[1]}", parameters, pooled)


def no_store(problem: str) -> InvalidInputError:
    remedy = "name your store with --store, or make one with `answerseal serve`"
    return InvalidInputError("store", f"{problem}; {remedy}")
