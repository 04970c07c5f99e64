"""The registry of edges: who may call the server, for which tenants, vouching for whom."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._verification.edge import EdgePublicKey
from answerseal.server import _credentials
from answerseal.service import Store
from answerseal.service._hosting import Credential, Registry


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
        self._registry = Registry(store, "edge")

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
        }
        return _credentials.add(self._registry, name, "ase_", settings)

    def list(self) -> list[Edge]:
        """Every edge, revoked ones too, by name."""
        return [read_edge(credential) for credential in self._registry.every()]

    def revoke(self, name: str) -> None:
        """Refuse an edge's secret. Once this returns, no server accepts a new call with it."""
        _credentials.revoke(self._registry, name, "edge")


def read_edge(credential: Credential) -> Edge:
    settings: dict[str, Any] = json.loads(credential.settings)
    key = settings["public_key"]
    return Edge(
        name=credential.name,
        tenants=tuple(settings["tenants"]),
        public_key=key and EdgePublicKey.from_dict(key),
        provider=settings["provider"],
        scope=settings["scope"],
        revoked=credential.revoked_at is not None,
    )
