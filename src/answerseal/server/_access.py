"""Who is calling, and what its credential allows. Tokens are a separate matter, for the service."""

import asyncio
import time
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from connectrpc.code import Code

from answerseal._errors import InvalidInputError
from answerseal._model import Responder
from answerseal._verification.edge import EdgePublicKey
from answerseal._wire.addresses import is_loopback
from answerseal.server._credentials import CACHE_SECONDS, hash_secret
from answerseal.server._edges import Edge, read_edge
from answerseal.server._errors import refusal
from answerseal.service._hosting import Registry


@dataclass(frozen=True)
class Caller:
    edge: Edge | None  # None only on a server that checks no bearer
    secret_hash: bytes = b""

    @property
    def name(self) -> str:
        return "(anonymous)" if self.edge is None else self.edge.name

    def tenant(self, named: str | None) -> str:
        """The tenant to act in. A request can only choose among its credential's."""
        if self.edge is None:
            return named or ""
        if named is None:
            if len(self.edge.tenants) > 1:
                raise InvalidInputError("tenant_id", "is needed, as this edge has several tenants")
            return self.edge.tenants[0]
        if named not in self.edge.tenants:
            which = "that tenant" if named else 'the default tenant, "", which was named'
            problem = f"this edge is not registered for {which}"
            raise refusal(Code.PERMISSION_DENIED, "wrong_tenant", problem)
        return named

    def check_speaks_for(self, who: Responder | None) -> None:
        edge = self.edge
        if who is None or edge is None or edge.provider is None:
            return
        if (who.provider, who.scope) != (edge.provider, edge.scope):
            problem = "this edge is not registered for the responder's provider and scope"
            raise refusal(Code.PERMISSION_DENIED, "wrong_provider", problem)

    def vouching_key(self, who: Responder | None, assertion: str | None) -> EdgePublicKey | None:
        """The key under which an approval's assertion must hold."""
        if who is None:
            return None
        if assertion is None or self.edge is None or self.edge.public_key is None:
            problem = "an approval's responder needs an assertion from the edge's registered key"
            raise refusal(Code.PERMISSION_DENIED, "assertion_required", problem)
        self.check_speaks_for(who)
        return self.edge.public_key


# Set by the app before any handler runs. It has no default, so a handler reached otherwise fails.
caller: ContextVar[Caller] = ContextVar("answerseal.caller")


@dataclass
class _Known:
    caller: Caller
    expires: float
    refreshing: bool = False


class Gate:
    def __init__(self, edges: Registry, *, anonymous: bool) -> None:
        self._edges = edges
        self._anonymous = anonymous
        self._known: dict[bytes, _Known] = {}  # registered edges only, so bounded

    async def admit(self, scope: Mapping[str, Any], headers: Mapping[bytes, bytes]) -> Caller:
        if self._anonymous:
            if not _is_local(scope, headers):
                problem = "a server with no bearer check answers on loopback only"
                raise refusal(Code.UNAUTHENTICATED, "unauthenticated", problem)
            return Caller(None)
        scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not secret.strip():
            problem = "send an edge's secret as Authorization: Bearer"
            raise refusal(Code.UNAUTHENTICATED, "unauthenticated", problem)
        return await self._look_up(hash_secret(secret.strip()))

    async def confirm(self, admitted: Caller) -> None:
        """Raise if the edge has been revoked since it was admitted."""
        if admitted.edge is not None:
            await self._look_up(admitted.secret_hash)

    async def _look_up(self, secret_hash: bytes) -> Caller:
        now, known = time.monotonic(), self._known.get(secret_hash)
        if known is not None and now < known.expires:
            if known.refreshing or now < known.expires - CACHE_SECONDS / 2:
                return known.caller
            known.refreshing = True  # one call looks again early, so that the others need not
        credential = await asyncio.to_thread(self._edges.with_secret, secret_hash)
        if credential is None:
            self._known.pop(secret_hash, None)
            problem = "the bearer is not a registered edge's secret"
            raise refusal(Code.UNAUTHENTICATED, "unauthenticated", problem)
        self._known[secret_hash] = known = _Known(
            Caller(read_edge(credential), secret_hash), now + CACHE_SECONDS
        )
        return known.caller


def _is_local(scope: Mapping[str, Any], headers: Mapping[bytes, bytes]) -> bool:
    """The peer is this machine, and is neither a proxy nor a page that rebound its name here."""
    try:
        host = urlsplit("//" + headers.get(b"host", b"").decode()).hostname or ""
    except ValueError:
        return False
    peer = (scope.get("client") or [""])[0]
    proxied = b"forwarded" in headers or b"x-forwarded-for" in headers
    return is_loopback(peer) and is_loopback(host) and not proxied
