"""A client's connections to one service, and the retrying of its calls, in both calling styles.

Only waits and watches use the awaitable one. Other awaitable calls run on a thread.
"""

import asyncio
import math
import os
import time
from collections.abc import Awaitable, Callable
from typing import Any

import pyqwest
from connectrpc.code import Code
from connectrpc.errors import ConnectError

from answerseal import _threads
from answerseal._errors import InvalidInputError
from answerseal._worker import outages
from answerseal._worker.outages import Outage
from answerseal.dialer._errors import CallError
from answerseal.dialer._settings import DialerSettings, is_outage

CALLS_AT_ONCE = 64  # of one async dialer, for each tenant
# The process that first made a call. The HTTP library then starts threads, which a fork loses, and
# a call in the child would hang past every time-out.
_first_caller: int | None = None


class Tries:
    """The tries of one call: the first, the dialer's retries, and any that outlast an `outage`."""

    def __init__(self, settings: DialerSettings, outage: Outage | None = None) -> None:
        self.failures = 0
        self.first_failed_at = math.inf
        self._settings, self._outage = settings, outage

    def options(self, request: Any) -> dict[str, Any]:
        return self._settings.call_options()

    def pause(self, error: ConnectError) -> float | None:
        """Seconds to wait before the next try, or None if there is none."""
        self.failures += 1
        self.first_failed_at = min(self.first_failed_at, time.monotonic())
        if self._outage and is_outage(error) and (seconds := self._outage.pause()):
            return seconds
        if error.code == Code.DEADLINE_EXCEEDED and outages.time_is_up():
            return None  # Each further try could take as long again.
        return self._retry(error)

    def are_unwanted(self) -> bool:
        return _threads.caller_has_left() and not (self._outage and self._outage.goes_on_alone)

    def _retry(self, error: ConnectError) -> float | None:
        return self._settings.pause(error, self.failures)


class WaitTries(Tries):
    """The tries of a wait of `seconds`, of which the server holds each for `longest` at most."""

    def __init__(
        self, settings: DialerSettings, outage: Outage, seconds: float, longest: float
    ) -> None:
        super().__init__(settings, outage)
        self._deadline, self._longest = time.monotonic() + seconds, longest

    def options(self, request: Any) -> dict[str, Any]:
        request.seconds = min(max(0.0, self._deadline - time.monotonic()), self._longest)
        return self._settings.call_options(request.seconds)

    def _retry(self, error: ConnectError) -> float | None:
        return None if error.code == Code.DEADLINE_EXCEEDED else super()._retry(error)


class _BaseConnection:
    _transport_class: Any
    _http_class: Any

    def __init__(
        self,
        settings: DialerSettings,
        client_class: Any,
        failure: Callable[[ConnectError], Exception] | None = None,
    ) -> None:
        self.settings = settings
        self.closed = False
        self._failure = failure or settings.failure
        self._transport = settings.transport(self._transport_class)
        options = settings.client_options() | {"http_client": self._http_class(self._transport)}
        self._client = client_class(settings.address, **options)

    def method(self, name: str) -> Any:
        global _first_caller
        if self.closed:
            raise InvalidInputError("dialer", "has been closed")
        if _first_caller is None:
            _first_caller = os.getpid()
        if _first_caller != os.getpid():
            problem = "this process was forked after a dialer was used; fork first, or use spawn"
            raise CallError("failed_precondition", "forked", problem)
        return getattr(self._client, name)


class Connection(_BaseConnection):
    _transport_class = pyqwest.SyncHTTPTransport
    _http_class = pyqwest.SyncClient

    def call(self, name: str, request: Any, tries: Tries | None = None) -> Any:
        tries = tries or Tries(self.settings)
        while True:
            try:
                return self.method(name)(request, **tries.options(request))
            except ConnectError as error:
                broke = error
            if (seconds := tries.pause(broke)) is None:
                raise self._failure(broke)
            time.sleep(seconds)
            if tries.are_unwanted():
                raise self._failure(broke)

    def close(self) -> None:
        self.closed = True
        self._transport.close()


class AsyncConnection(_BaseConnection):
    _transport_class = pyqwest.HTTPTransport
    _http_class = pyqwest.Client

    async def call(self, name: str, request: Any, tries: Tries | None = None) -> Any:
        tries = tries or Tries(self.settings)
        while True:
            try:
                return await _cancellable(
                    lambda: self.method(name)(request, **tries.options(request))
                )
            except ConnectError as error:
                broke = error
            if (seconds := tries.pause(broke)) is None:
                raise self._failure(broke)
            await asyncio.sleep(seconds)

    async def aclose(self) -> None:
        self.closed = True
        await self._transport.aclose()


async def _cancellable(call: Callable[[], Awaitable[Any]]) -> Any:
    """Make a call in a task of its own, so that our caller's cancellation is never lost.

    The Connect client uses `asyncio.wait_for`, which on Python 3.11 drops a cancellation that
    comes together with the reply.
    """

    async def make() -> Any:
        try:
            return await call()
        except ConnectError as error:
            pass_on_cancellation(error)
            raise

    task = asyncio.create_task(make())
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        raise
    return task.result()


def pass_on_cancellation(error: ConnectError | None) -> None:
    """The Connect client turns a task's cancellation into an error, which we must not retry."""
    if error is not None and isinstance(error.__cause__, asyncio.CancelledError):
        raise error.__cause__
