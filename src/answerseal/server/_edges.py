"""The registry of edges: who may call the server, for which tenants, vouching for whom."""

import json
import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._verification.edge import EdgePublicKey
from answerseal.service import Store, _arguments
from answerseal.service._store import rows, schema
from answerseal.service._store.tables import Tables

# How long a server may trust a look-up. `revoke` waits this out, so that it holds on return.
CACHE_SECONDS = 0.25

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_SELECT = "SELECT name, edge, revoked_at FROM answerseal_edges"
_TENANTS = 1000


@dataclass(frozen=True, kw_only=True)
class Edge:
    """A registered edge. With a `public_key` it can vouch for people of its provider and scope."""

    name: str
    tenants: tuple[str, ...]
    public_key: EdgePublicKey | None
    provider: str | None
    scope: str
    revoked: bool


class Edges:
    """The edges registered in a store. Changes reach running servers without a restart."""

    def __init__(self, store: Store) -> None:
        self._store = _arguments.store(store)

    def add(
        self,
        name: str,
        *,
        tenants: Sequence[str] = ("",),
        public_key: EdgePublicKey | None = None,
        provider: str | None = None,
        scope: str = "",
    ) -> str:
        """Register an edge, and give its bearer secret. Only a hash of the secret is stored.

        The name of a revoked edge can be used again. Raises `InvalidInputError` for a live one's.
        """
        _check_name(name)
        allowed = list(map(_arguments.tenant, fields.sequence("tenants", tenants, _TENANTS)))
        if not allowed:
            raise InvalidInputError("tenants", 'must not be empty; "" is the default tenant')
        if public_key is not None:
            fields.instance("public_key", public_key, EdgePublicKey)
        if provider is not None:
            fields.text("provider", provider, _limits.TEXT_BYTES, required=True)
        elif public_key is not None or scope:
            raise InvalidInputError("provider", "is needed with a public key or a scope")
        settings = {
            "tenants": list(dict.fromkeys(allowed)),
            "public_key": public_key and public_key.to_dict(),
            "provider": provider,
            "scope": fields.text("scope", scope, _limits.TEXT_BYTES),
        }
        secret = "ase_" + secrets.token_hex(32)

        def insert(tables: Tables) -> None:
            tables.execute(
                "DELETE FROM answerseal_edges WHERE name = ? AND revoked_at IS NOT NULL", (name,)
            )
            if not tables.execute(
                "INSERT INTO answerseal_edges VALUES (?, ?, ?, NULL) ON CONFLICT DO NOTHING",
                (name, hash_secret(secret.encode()), rows.dump(settings)),
            ).rowcount:
                raise InvalidInputError("name", f"{name} exists; revoke it, or use another name")

        self._store._write(schema.LOCK, insert)
        return secret

    def list(self) -> list[Edge]:
        """Every edge, revoked ones too, by name."""
        found = self._store._read(lambda tables: tables.execute(_SELECT).fetchall())
        return [_edge(*columns) for columns in sorted(found)]

    def revoke(self, name: str) -> None:
        """Refuse an edge's secret. Once this returns, no server accepts a new call with it."""
        _check_name(name)
        statement = (
            "UPDATE answerseal_edges SET revoked_at = coalesce(revoked_at, ?) WHERE name = ?"
        )
        values = int(time.time()), name
        if not self._store._write(schema.LOCK, lambda t: t.execute(statement, values).rowcount):
            raise InvalidInputError("name", f"there is no edge named {name}")
        time.sleep(CACHE_SECONDS)

    def _with_secret(self, secret_hash: bytes) -> Edge | None:
        statement = f"{_SELECT} WHERE secret_hash = ? AND revoked_at IS NULL"
        found = self._store._read(lambda t: t.execute(statement, (secret_hash,)).fetchone())
        return None if found is None else _edge(*found)


def hash_secret(secret: bytes) -> bytes:
    # A secret is 256 random bits: it needs no salt or stretching, and the timing of a look-up by
    # its hash tells nothing about it.
    return sha256(secret).digest()


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InvalidInputError("name", "must be 1 to 64 letters, digits, dots, dashes or _")


def _edge(name: str, text: str, revoked_at: int | None) -> Edge:
    settings: dict[str, Any] = json.loads(text)
    key = settings["public_key"]
    return Edge(
        name=name,
        tenants=tuple(settings["tenants"]),
        public_key=key and EdgePublicKey.from_dict(key),
        provider=settings["provider"],
        scope=settings["scope"],
        revoked=revoked_at is not None,
    )
