"""Who is calling, and what its credential allows. Tokens are a separate matter, for the service."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar
from urllib.parse import urlsplit

from connectrpc.code import Code

from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, Responder
from answerseal._threads import Lane, on_thread
from answerseal._verification.edge import EdgePublicKey
from answerseal._wire import messages
from answerseal._wire.addresses import is_loopback
from answerseal._wire.generated import control_plane_pb as pb
from answerseal._wire.generated.worker_pb import UseGrantsRequest
from answerseal._worker import arguments
from answerseal.server._credentials import CACHE_SECONDS, hash_secret
from answerseal.server._edges import Edge, read_edge
from answerseal.server._errors import refusal
from answerseal.server._workers import PREFIX, WorkerCredential, read_worker
from answerseal.service import StoreError
from answerseal.service._parts import Parts
from answerseal.service._store.credentials import Role

T = TypeVar("T")
Access: TypeAlias = Role | Literal["auditor"]  # An auditor has a worker's `log_only` secret.

_LOOK_UP_SECONDS = 10.0


@dataclass(frozen=True)
class Client:
    credential: Edge | WorkerCredential | None  # None only on a server that checks no bearer
    role: Role = "edge"
    secret_hash: bytes = b""

    @property
    def name(self) -> str:
        return "(anonymous)" if self.credential is None else self.credential.name

    @property
    def edge(self) -> Edge | None:
        return self.credential if isinstance(self.credential, Edge) else None

    def require_access(self, allowed: Collection[Access]) -> None:
        """An edge never asks or claims, a worker never sees a token, and an auditor only reads."""
        if self.credential is None:
            return
        is_auditor = isinstance(self.credential, WorkerCredential) and self.credential.log_only
        if (access := "auditor" if is_auditor else self.role) not in allowed:
            problem = f"the bearer is registered for {access}s, who may not call this RPC"
            raise refusal(Code.PERMISSION_DENIED, "wrong_role", problem)

    def tenant(self, named: str | None) -> str:
        """The tenant to act in. A request can only choose among its credential's."""
        if self.credential is None:
            return arguments.tenant(named or "")
        if named is None:
            if len(self.credential.tenants) > 1:
                problem = f"is needed, as this {self.role} has several tenants"
                raise InvalidInputError("tenant_id", problem)
            return self.credential.tenants[0]
        if named not in self.credential.tenants:
            which = "that tenant" if named else 'the default tenant, "", which was named'
            problem = f"this {self.role} is not registered for {which}"
            raise refusal(Code.PERMISSION_DENIED, "wrong_tenant", problem)
        return named

    def has_default_among_others(self) -> bool:
        credential = self.credential
        return credential is None or ("" in credential.tenants and len(credential.tenants) > 1)

    def occurrence(self, message: pb.Occurrence | None) -> Occurrence:
        """The occurrence in a request, which must be in one of the credential's tenants."""
        tenant_id = "" if message is None else self.tenant(messages.optional(message, "tenant_id"))
        return messages.read_occurrence(message, tenant_id)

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
caller: ContextVar[Client] = ContextVar("answerseal.caller")


lane: ContextVar[Lane] = ContextVar("answerseal.lane")


class ChooseLane:
    """An interceptor that gives each tenant's edges, and its workers, a `lane` of their own."""

    def __init__(self, plane: Parts) -> None:
        self._plane = plane
        # A lane holds enough calls to fill a shared commit, or many more if they wait for hooks.
        self._width = 256 if plane.has_hooks else 32

    async def intercept_unary(
        self, call_next: Callable[[Any, Any], Awaitable[Any]], request: Any, ctx: Any, /
    ) -> Any:
        who, tenant_id = caller.get(), _tenant_named_in(request)
        if who.credential is not None and tenant_id not in who.credential.tenants:
            tenant_id = who.credential.tenants[0]  # It named none, or it will be refused.
        lane.set(Lane((self._plane, who.role), tenant_id, self._width))
        return await call_next(request, ctx)


async def in_lane(job: Callable[..., T], *args: object) -> T:
    """Run blocking work off the loop, in this call's lane. The user's hooks run on the loop."""
    return await on_thread(job, *args, lane=lane.get())


def _tenant_named_in(request: object) -> str:
    request = request.call if isinstance(request, UseGrantsRequest) else request
    place = (
        getattr(request, "occurrence", None)
        or getattr(request, "resume", None)
        or next(iter(getattr(request, "occurrences", ())), request)
    )
    return getattr(place, "tenant_id", "")


@dataclass
class _Known:
    caller: Client
    expires: float
    renewal: asyncio.Task[Client] | None = None
    renewal_expires: float = 0.0


class Bearers:
    def __init__(self, plane: Parts, *, anonymous: bool) -> None:
        self._tables = {"edge": plane.store.edges, "worker": plane.store.workers}
        # A flood of wrong bearers must not delay the renewed look-ups of right ones.
        self._for_new, self._for_known = (
            Lane((self, "new"), width=4),
            Lane((self, "known"), width=8),
        )
        self._anonymous = anonymous
        self._known: dict[bytes, _Known] = {}  # registered secrets only, so bounded

    async def admit(self, scope: Mapping[str, Any], headers: Mapping[bytes, bytes]) -> Client:
        if self._anonymous:
            if not _is_local(scope, headers):
                problem = "a server with no bearer check answers on loopback only"
                raise refusal(Code.UNAUTHENTICATED, "unauthenticated", problem)
            return Client(None)
        scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not secret.strip():
            problem = "send an edge's or a worker's secret as Authorization: Bearer"
            raise refusal(Code.UNAUTHENTICATED, "unauthenticated", problem)
        role: Role = "worker" if secret.strip().startswith(PREFIX.encode()) else "edge"
        return await self._look_up(role, hash_secret(secret.strip()))

    async def caller(self) -> Client:
        """Checked again, as a client can hold its body back until after its revocation."""
        await self.confirm(admitted := caller.get())
        return admitted

    async def confirm(self, admitted: Client) -> None:
        """Raise if the credential has been revoked since it was admitted."""
        if admitted.credential is not None:
            await self._look_up(admitted.role, admitted.secret_hash)

    async def _look_up(self, role: Role, secret_hash: bytes) -> Client:
        now, known = time.monotonic(), self._known.get(secret_hash)
        if known is None:
            return await self._read(role, secret_hash, now, self._for_new)
        if now < known.expires - CACHE_SECONDS / 2:
            return known.caller
        # Calls share one renewal, which starts early so that they seldom wait for it. Like a
        # finished look-up, it counts only for CACHE_SECONDS from its start.
        renewal, loop = known.renewal, asyncio.get_running_loop()
        if renewal is None or now >= known.renewal_expires or renewal.get_loop() is not loop:
            renewal = loop.create_task(self._read(role, secret_hash, now, self._for_known))
            # Perhaps no call awaits it, and asyncio would then log its error.
            renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
            known.renewal, known.renewal_expires = renewal, now + CACHE_SECONDS
        return known.caller if now < known.expires else await asyncio.shield(renewal)

    async def _read(self, role: Role, secret_hash: bytes, now: float, lane: Lane) -> Client:
        try:
            async with asyncio.timeout(_LOOK_UP_SECONDS):
                credential = await on_thread(self._tables[role].with_secret, secret_hash, lane=lane)
        except TimeoutError:
            raise StoreError("store_unavailable", "no bearer could be looked up in time") from None
        if credential is None or credential.revoked or credential.suspended:
            self._known.pop(secret_hash, None)
            problem = "the bearer is not the secret of a registered edge or worker"
            if credential is not None and credential.suspended:
                remedy = f"the operator can run `answerseal {role}s keep {credential.name}`"
                problem = f"this {role} is suspended since the store was restored; {remedy}"
            raise refusal(Code.UNAUTHENTICATED, "unauthenticated", problem)
        read = read_edge if role == "edge" else read_worker
        known = _Known(Client(read(credential), role, secret_hash), now + CACHE_SECONDS)
        self._known[secret_hash] = known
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
