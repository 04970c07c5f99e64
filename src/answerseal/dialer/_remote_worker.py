"""Workers that reach the store through the server, and so hold no database credential."""

import time
from collections.abc import Callable
from typing import Self

from answerseal._verification.verifier import Verifier
from answerseal._worker import BaseAsyncWorker, BaseWorker, arguments, outages
from answerseal.dialer._remote_backend import RemoteBackend
from answerseal.dialer._settings import DialerSettings


class RemoteWorker(BaseWorker):
    """A `Worker` over RPC, with the same methods and errors. It verifies every record itself.

    `bearer` is a secret from `answerseal workers add`. The server's clock sets deadlines and
    leases, and `clock` only dates votes. `timeout`, `retries`, `allow_plain_http` and `ca_cert`
    are as for a dialer. A call tries for `outage` seconds to reach a server that has gone away,
    and then raises `StoreError`. A bearer that is refused raises `NotAllowedError`. Keep one, and
    share it between threads.
    """

    def __init__(
        self,
        address: str,
        *,
        bearer: str | None,
        verifier: Verifier,
        clock: Callable[[], float] = time.time,
        id_factory: Callable[[], str] | None = None,
        lease: int = 300,
        timeout: float = 10.0,
        retries: int = 3,
        outage: float = outages.SECONDS,
        allow_plain_http: bool = False,
        ca_cert: bytes | None = None,
    ) -> None:
        self._settings = DialerSettings(
            address, bearer, timeout, retries, allow_plain_http, ca_cert
        )
        self._remote = RemoteBackend(self._settings, arguments.seconds("outage", outage))
        super().__init__(self._remote, verifier, clock, id_factory, lease)

    def close(self) -> None:
        """Close the connections."""
        self._remote.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<RemoteWorker {self._settings.address}>"


class AsyncRemoteWorker(BaseAsyncWorker):
    """`RemoteWorker` for asyncio. No method blocks the loop, and a wait holds no thread."""

    def __init__(
        self,
        address: str,
        *,
        bearer: str | None,
        verifier: Verifier,
        clock: Callable[[], float] = time.time,
        id_factory: Callable[[], str] | None = None,
        lease: int = 300,
        timeout: float = 10.0,
        retries: int = 3,
        outage: float = outages.SECONDS,
        allow_plain_http: bool = False,
        ca_cert: bytes | None = None,
    ) -> None:
        self._worker = RemoteWorker(
            address,
            bearer=bearer,
            verifier=verifier,
            clock=clock,
            id_factory=id_factory,
            lease=lease,
            timeout=timeout,
            retries=retries,
            outage=outage,
            allow_plain_http=allow_plain_http,
            ca_cert=ca_cert,
        )
        super().__init__(self._worker)

    async def aclose(self) -> None:
        """Close the connections."""
        self._worker.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"<AsyncRemoteWorker {self._worker._settings.address}>"
