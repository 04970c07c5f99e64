"""What every use of a control plane shares: the store, the signer, the clock and the hooks."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

from answerseal import _limits
from answerseal._model import Answer, Decision, Occurrence, Responder, fields
from answerseal._verification.verifier import Verifier
from answerseal._worker.values import Kind, Request, Resume
from answerseal.service._hooks import Hook
from answerseal.service._store import Store, requests, rows
from answerseal.service._store.rows import Purged, Row
from answerseal.signing import Signer
from answerseal.signing._signer import TimedSigner

T = TypeVar("T")
R = TypeVar("R")
Dispatcher: TypeAlias = Callable[[Resume], Any]
Authorize: TypeAlias = Callable[[Request, Responder | None, Answer | Decision], Any]
# It is told a request's kind, how it ended, and how many seconds it was open.
Observer: TypeAlias = Callable[[Kind, str, int], None]

DISPATCH_SECONDS = 2.0
SIGNATURES_AT_ONCE = 8

log = logging.getLogger("answerseal.service")


def check_store(store: object) -> Store:
    if not isinstance(store, Store):
        raise fields.wrong_type("store", "a Store from open_store", store)
    return store


class Plane:
    def __init__(
        self,
        store: Store,
        signer: Signer,
        dispatcher: Dispatcher | None,
        authorize: Authorize | None,
        clock: Callable[[], float] | None,
        token_ttl: int,
        approval_ttl: int,
    ) -> None:
        for name, hook in (("dispatcher", dispatcher), ("authorize", authorize)):
            if hook is not None and not callable(hook):
                raise fields.wrong_type(name, "a callable", hook)
        self.store = check_store(store)
        self.signer = signer
        self.signing = TimedSigner(signer)
        # One clock serves for deadlines, for signing and for checking tokens.
        self.clock = self.signing.clock if clock is None else fields.clock(clock)
        self.verifier = Verifier(self.signing.keyring, clock=self.clock)
        self.dispatcher = None if dispatcher is None else Hook(dispatcher, DISPATCH_SECONDS)
        self.authorize = None if authorize is None else Hook(authorize)
        self.token_ttl = fields.integer("token_ttl", token_ttl, 1, _limits.TTL)
        self.approval_ttl = fields.integer("approval_ttl", approval_ttl, 1, _limits.TTL)
        self.observers: list[Observer] = []
        # For async callers. A hook may call the control plane again, so hooks need many threads.
        threads = 1024 if dispatcher or authorize else requests.BATCH
        self.threads = ThreadPoolExecutor(threads, "answerseal")

    def now(self) -> int:
        return fields.now(self.clock)

    def read(self, at: Occurrence, kind: Kind) -> Row | Purged | None:
        identity = rows.identity(at, kind)
        found = self.store._read(lambda sql: requests.get(sql, identity))
        return found and rows.decode(found)

    def sign_each(self, sign: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """A key behind a backend takes a round trip for each signature, so those overlap."""
        if len(items) < 2 or not self.signing.is_remote():
            return list(map(sign, items))
        with ThreadPoolExecutor(SIGNATURES_AT_ONCE, "answerseal-signing") as pool:
            return list(pool.map(sign, items))
