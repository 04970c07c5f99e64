"""From a PostgreSQL URL to libpq's settings."""

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from answerseal._errors import InvalidInputError
from answerseal.service._store.urls import PostgresUrl

_DEFAULTS: dict[str, Any] = {
    "application_name": "answerseal",
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}


def settings_for(url: PostgresUrl) -> dict[str, Any]:
    given = _parse(f"{url.base}?{'&'.join(url.parameters)}")
    # libpq reads the rest of a password with "@" or "/" in it as a host, a port or a database,
    # which later errors would print.
    if given is None or any("@" in given.get(name, "") for name in ("host", "port", "dbname")):
        raise InvalidInputError("url", _fault(url))
    if "," in given.get("host", ""):
        given.setdefault("target_session_attrs", "read-write")
        given.setdefault("connect_timeout", 3)  # for each host, so that a call outlasts a hung one
    # Without an encoding, psycopg gives the text of an SQL_ASCII database as bytes.
    return {**_DEFAULTS, **given, "client_encoding": "UTF8", "autocommit": True}


def _parse(url: str) -> dict[str, Any] | None:
    try:
        return conninfo_to_dict(url)
    except (psycopg.Error, ValueError):  # libpq's messages quote the URL.
        return None


def _fault(url: PostgresUrl) -> str:
    # What seems to be a parameter may be part of a password, if an "@" follows it.
    if _parse(url.base) is not None and "@" not in "".join(url.parameters):
        for parameter in url.parameters:
            name = re.match(r"(\w{1,40})=", parameter)
            if name and _parse(f"postgresql://?{parameter}") is None:
                return f"PostgreSQL does not take its parameter {name[1]}; remove or correct it"
    return "is not a valid PostgreSQL URL; percent-encode any @, / or % in its password"
