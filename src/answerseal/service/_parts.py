"""A control plane's parts, which all its operations share: store, keys, clock and hooks."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ParamSpec, TypeAlias, TypeVar

from answerseal import _limits, _threads
from answerseal._model import Answer, Decision, Occurrence, Responder, fields
from answerseal._verification.verifier import Verifier
from answerseal._worker.values import Kind, Request, Resume
from answerseal.service._hooks import Hook
from answerseal.service._keys import Keys
from answerseal.service._log import LogReader
from answerseal.service._store import Store, check_store, rows
from answerseal.service._store.rows import Stored
from answerseal.signing import Signer
from answerseal.signing._signer import TimedSigner

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")
Dispatcher: TypeAlias = Callable[[Resume], Any]
Authorize: TypeAlias = Callable[[Request, Responder | None, Answer | Decision], Any]
# It is told a request's kind, how it ended, and how many seconds it was open.
Observer: TypeAlias = Callable[[Kind, str, int], None]

DISPATCH_SECONDS = 2.0
SIGNATURES_AT_ONCE = 8

log = logging.getLogger("answerseal.service")


class Parts:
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
        self.store = check_store(store)
        self.signer = signer
        self.signing = TimedSigner(signer)
        self.keys = Keys(self.store, self.signing.keyring)
        self.log = LogReader(store)
        # One clock serves for deadlines, for signing and for checking tokens.
        self.clock = self.signing.clock if clock is None else fields.clock(clock)
        self.verifier = Verifier(self.keys, clock=self.clock)
        self.dispatcher = _hook("dispatcher", dispatcher, DISPATCH_SECONDS)
        self.authorize = _hook("authorize", authorize, None)
        self.has_hooks = dispatcher is not None or authorize is not None
        self.token_ttl = fields.integer("token_ttl", token_ttl, 1, _limits.TTL)
        self.approval_ttl = fields.integer("approval_ttl", approval_ttl, 1, _limits.TTL)
        self.observers: list[Observer] = []

    def now(self) -> int:
        return fields.now(self.clock)

    def read(self, at: Occurrence, kind: Kind) -> Stored | None:
        found = self.store.requests.get(rows.identity(at, kind))
        return found and rows.decode(found)

    def sign(self, now: int, method: Callable[P, str], /, *args: P.args, **kwargs: P.kwargs) -> str:
        """Call one of the signer's methods as if its clock read `now`."""
        self.keys.check_active()
        return self.signing.at(now, method, *args, **kwargs)

    def sign_each(self, sign: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """A key behind a backend takes a round trip for each signature, so those overlap."""
        if len(items) < 2 or not self.signing.is_remote():
            return list(map(sign, items))
        lane = _threads.Lane(object(), width=SIGNATURES_AT_ONCE)
        jobs = [_threads.submit(lane, partial(sign, item)) for item in items]
        try:
            return [job.result() for job in jobs]
        finally:
            for job in jobs:
                job.cancel()


def _hook(name: str, function: Callable[..., Any] | None, patience: float | None) -> Hook | None:
    if function is not None and not callable(function):
        raise fields.wrong_type(name, "a callable", function)
    return None if function is None else Hook(function, patience)
