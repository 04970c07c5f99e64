"""Loading the dumps in `released/`, which never change."""

import contextlib
import json
import sqlite3

from tests.support import ROOT

RELEASED = ROOT / "tests" / "service" / "released"
TENANTS = ["", "ünï\0code"]


def jwks_with(folder, keyring):
    """The key that signed what a dump holds, and the one that signs from now on."""
    jwks = json.loads((folder / "jwks.json").read_text())
    jwks["keys"] += keyring.public_keys().to_dict()["keys"]
    return jwks


def load(request, folder, kind, then=""):
    """The URL of a new store made from a dump. `then` is SQL to run before it is first opened."""
    script = (folder / f"{kind}.sql").read_text("utf-8")
    if kind == "sqlite":
        path = request.getfixturevalue("tmp_path") / "old.db"
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.executescript(script + then)
        return f"sqlite:///{path}"
    postgres = request.getfixturevalue("postgres")
    url = postgres.new_store_url()
    schema = url.rpartition("%3D")[2]
    postgres.execute(
        f"{script.replace('public.', f'{schema}.')} SET search_path = {schema}; {then}"
    )
    return url


def without_results(lines):
    """An export's lines as the released versions wrote them, and as a log's export has them."""
    return [
        line | {"meta": {name: value for name, value in line["meta"].items() if name != "result"}}
        for line in lines
    ]
