"""The registry of edges: who may call the server, for which tenants, vouching for whom."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from answerseal import _limits
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import envelope
from answerseal._model import fields
from answerseal._verification.edge import EdgePublicKey
from answerseal.server import _credentials
from answerseal.service import Store
from answerseal.service._store import check_store
from answerseal.service._store.credentials import Credential
from answerseal.service._store.pages import Selection


@dataclass(frozen=True, kw_only=True)
class Edge:
    """A registered edge. With a `public_key` it can vouch for people of its provider and scope."""

    name: str
    tenants: tuple[str, ...]
    public_key: EdgePublicKey | None
    provider: str | None
    scope: str
    revoked: bool
    suspended: bool = False


class Edges:
    """The edges registered in a store. Changes reach running servers without a restart."""

    def __init__(self, store: Store) -> None:
        self._table, self._grants = check_store(store).edges, check_store(store).grants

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
        _credentials.check_name(name)
        allowed = _credentials.check_tenants(tenants)
        if public_key is not None:
            fields.instance("public_key", public_key, EdgePublicKey)
        if provider is not None:
            fields.text("provider", provider, _limits.TEXT_BYTES, required=True)
        elif public_key is not None or scope:
            raise InvalidInputError("provider", "is needed with a public key or a scope")
        settings = {
            "tenants": allowed,
            "public_key": public_key and public_key.to_dict(),
            "provider": provider,
            "scope": fields.text("scope", scope, _limits.TEXT_BYTES),
            # This replaces any revoked edge of the same name, whose keys must stay revoked.
            "former_keys": [
                kid for old in self._table.every() if old.name == name for kid in _keys_of(old)
            ],
        }
        return _credentials.add(self._table, name, "ase_", settings)

    def list(self) -> list[Edge]:
        """Every edge, revoked ones too, by name."""
        return [read_edge(credential) for credential in self._table.every()]

    def revoke(self, name: str) -> None:
        """Refuse an edge's secret. Once this returns, no server accepts a new call with it.

        The live grants of its tenants end too, since it may have given any of them.
        """
        _credentials.revoke(self._table, name)
        for tenant_id in next(edge.tenants for edge in self.list() if edge.name == name):
            self._grants.revoke_all(Selection(tenant_id), lambda: fields.now(time.time))

    def keep(self, name: str) -> None:
        """Accept again a secret that a restore has suspended."""
        _credentials.keep(self._table, name)


def read_edge(credential: Credential) -> Edge:
    settings: dict[str, Any] = json.loads(credential.settings)
    key = settings["public_key"]
    return Edge(
        name=credential.name,
        tenants=tuple(settings["tenants"]),
        public_key=key and EdgePublicKey.from_dict(key),
        provider=settings["provider"],
        scope=settings["scope"],
        revoked=credential.revoked,
        suspended=credential.suspended,
    )


def _keys_of(credential: Credential) -> list[str]:
    """The ids of an edge's key, and of those that edges of its name had before it."""
    key, former = (
        read_edge(credential).public_key,
        json.loads(credential.settings).get("former_keys", []),
    )
    return [*former, key.kid] if key else former


def refuse_a_revoked_edges_vote(store: Store, vote: str) -> None:
    """A policy may still list the key of an edge that was revoked, and another edge carry votes."""
    try:
        kid = envelope.peek(vote)[1].decode("latin-1")
    except VerificationError:  # It is a passkey's vote, or malformed and refused later.
        return
    every = check_store(store).edges.every()
    holders = [read_edge(each) for each in every if kid in each.settings and kid in _keys_of(each)]
    in_use = (edge.public_key for edge in holders if not (edge.revoked or edge.suspended))
    if holders and not any(key and key.kid == kid for key in in_use):
        raise VerificationError("revoked_key", "the edge that signed the vote has been revoked")
