"""The service's interface to a server. `answerseal.server` uses this, and no other private part."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TypeVar

from answerseal._model import Occurrence, fields
from answerseal._verification.key_set import KeySet
from answerseal._worker.backend import Backend
from answerseal._worker.values import Kind
from answerseal.service import _checkpointing, _delivering, _ending, _listing, _watching
from answerseal.service._control_plane import AsyncControlPlane, ControlPlane
from answerseal.service._hooks import on_thread
from answerseal.service._lanes import InLane, Lane, Lanes
from answerseal.service._listing import PAGE, Listing, Prompt
from answerseal.service._local import LocalBackend
from answerseal.service._plane import Observer, check_store
from answerseal.service._sides import Approvals, Questions
from answerseal.service._store import Store, credentials, pages, requests, schema
from answerseal.service._store.changes import Subscription
from answerseal.service._store.credentials import Credential, Role
from answerseal.service._watching import Batch

__all__ = [
    "PAGE",
    "Batch",
    "Credential",
    "Hosted",
    "Lane",
    "Listing",
    "Prompt",
    "Registry",
    "Role",
    "current_lane",
]

T = TypeVar("T")

current_lane: ContextVar[Lane] = ContextVar("answerseal.lane")


class Hosted:
    """A control plane of either style, as a server drives it.

    Its plain methods block. The server calls them inside `run`.
    """

    def __init__(self, control_plane: ControlPlane | AsyncControlPlane) -> None:
        if not isinstance(control_plane, ControlPlane | AsyncControlPlane):
            raise fields.wrong_type("control_plane", "a ControlPlane", control_plane)
        self._plane = control_plane._plane
        self.store = self._plane.store
        self.questions = Questions(self._plane)
        self.approvals = Approvals(self._plane)
        self.log = control_plane._log
        self._lanes = Lanes()
        # A lane holds enough calls to fill a shared commit, or many more if they wait for hooks.
        self.lane_width = 256 if self._plane.dispatcher or self._plane.authorize else requests.BATCH

    async def run(self, operation: Callable[[], T], lane: Lane | None = None) -> T:
        """Run `operation` off the event loop, in `lane` or else in `current_lane`.

        The user's hooks are called on the loop.
        """
        return await on_thread(InLane(self._lanes, lane or current_lane.get()), operation)

    def start(self, operation: Callable[[], T], lane: Lane) -> Future[T]:
        """Begin an operation that calls no hook, and that belongs to no one caller."""
        return self._lanes.submit(lane, operation)

    # For edges

    def pending(
        self, kind: Kind, conversation_id: str | None, tenant_id: str, limit: int, after: str | None
    ) -> Listing:
        scope = _listing.scope(kind, conversation_id, tenant_id)
        return _listing.pending(self._plane, scope, limit, after)

    def settled(
        self,
        kind: Kind,
        conversation_id: str | None,
        tenant_id: str,
        limit: int,
        before: str | None,
    ) -> Listing:
        scope = _listing.scope(kind, conversation_id, tenant_id)
        return _listing.settled(self._plane, scope, limit, before)

    def subscribe(
        self, kind: Kind, conversation_id: str | None, tenant_id: str
    ) -> AbstractContextManager[Subscription]:
        """Word of when `changes` may have more to give."""
        scope = _listing.scope(kind, conversation_id, tenant_id)
        return self.store._changes.subscribe([scope.key])

    def changes(
        self, kind: Kind, conversation_id: str | None, tenant_id: str, after: str | None
    ) -> Batch:
        """A watch's next batch after a cursor, or its first."""
        scope = _listing.scope(kind, conversation_id, tenant_id)
        return _watching.Reader(self._plane, scope, after).read()

    # For workers

    def backend(self, credential_name: str | None) -> Backend:
        return LocalBackend(self.store, self._plane.clock, credential_name)

    def finish_withdrawn(self, at: Occurrence) -> None:
        """Sign the endings of what was withdrawn here now, and not at the next sweep."""
        _delivering.deliver(self._plane, _ending.finish_at(self._plane, at))

    # Upkeep. Deliveries are a job of their own, so that no dispatcher holds up the others.

    def sign_endings(self) -> None:
        _ending.sweep(self._plane)

    def free_lapsed(self) -> None:
        _delivering.free_lapsed(self._plane)

    def redeliver(self) -> None:
        _delivering.redeliver(self._plane)

    def checkpoint(self) -> None:
        _checkpointing.checkpoint(self._plane, self.log)

    def wake_all(self) -> None:
        """Have every watch give a batch now."""
        self.store._changes.wake_all()

    # For the operator

    def public_keys(self) -> KeySet:
        return self._plane.signing.keyring.public_keys()

    def check_ready(self) -> None:
        """Raise `StoreError`, in bounded time, unless the store can take a write."""
        self.store._check_ready()

    def backlog(self) -> tuple[int, int]:
        """The number of unsettled requests in all tenants, and the oldest one's age in seconds."""
        count, oldest = self.store._read(pages.backlog)
        return count, 0 if oldest is None else max(0, self._plane.now() - oldest)

    def observe(self, observer: Observer) -> None:
        """Call `observer(kind, outcome, seconds_open)` for each request that this plane settles."""
        self._plane.observers.append(observer)


class Registry:
    """The stored credentials of one role. The server decides what their settings mean."""

    def __init__(self, store: Store, role: Role) -> None:
        self._store = check_store(store)
        self._role = role

    def add(self, name: str, secret_hash: bytes, settings: str) -> bool:
        """False if a credential that is not revoked has this name."""
        row = self._role, name, secret_hash, settings
        return self._store._write(schema.LOCK, lambda sql: credentials.add(sql, *row))

    def revoke(self, name: str, now: int) -> bool:
        """False if no credential has this name."""
        return self._store._write(
            schema.LOCK, lambda sql: credentials.revoke(sql, self._role, name, now)
        )

    def every(self) -> list[Credential]:
        return self._store._read(lambda sql: credentials.every(sql, self._role))

    def with_secret(self, secret_hash: bytes) -> Credential | None:
        """The credential with this secret, unless it is revoked."""
        return self._store._read(lambda sql: credentials.with_secret(sql, self._role, secret_hash))
