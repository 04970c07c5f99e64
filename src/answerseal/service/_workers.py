"""The workers that reach their store directly. `answerseal.dialer` has those that need none."""

import time
from collections.abc import Callable

from answerseal._verification.verifier import Verifier
from answerseal._worker import BaseAsyncWorker, BaseWorker, outages
from answerseal.service._local import LocalBackend
from answerseal.service._store import Store, check_store


class Worker(BaseWorker):
    """The agent's side: asks, parks, resumes and claims. It holds no private key.

    `id_factory` names requests and resumes. `lease` is how many seconds a run stays with this
    object after its last `take`, `renew`, `park` or new request. It is thread-safe.
    """

    def __init__(
        self,
        store: Store,
        verifier: Verifier,
        *,
        clock: Callable[[], float] = time.time,
        id_factory: Callable[[], str] | None = None,
        lease: int = 300,
    ) -> None:
        backend = LocalBackend(check_store(store), clock, outage=outages.SECONDS)
        super().__init__(backend, verifier, clock, id_factory, lease)


class AsyncWorker(BaseAsyncWorker):
    """`Worker` for asyncio. No method blocks the loop, and a wait holds no thread."""

    def __init__(
        self,
        store: Store,
        verifier: Verifier,
        *,
        clock: Callable[[], float] = time.time,
        id_factory: Callable[[], str] | None = None,
        lease: int = 300,
    ) -> None:
        super().__init__(Worker(store, verifier, clock=clock, id_factory=id_factory, lease=lease))
