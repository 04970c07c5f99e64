"""Waking waiters when the store changes. A wake-up is only a hint to read again."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# A waiter reads again this often regardless: leases end, and a notification can be lost.
RECHECK_SECONDS = 1.0
_LINGER_SECONDS = 5.0


class Subscription:
    """Remembers a change until it is waited for, so none falls between a read and a wait."""

    def __init__(self, tenant: bytes | None) -> None:
        self.tenant = tenant
        self._lock = threading.Lock()
        self._changed = False
        self._wake: Callable[[], None] | None = None

    def reset(self) -> None:
        """Call this before each read."""
        with self._lock:
            self._changed, self._wake = False, None

    def on_change(self, wake: Callable[[], None]) -> None:
        with self._lock:
            changed, self._wake = self._changed, wake
        if changed:
            wake()

    def notify(self) -> None:
        with self._lock:
            wake, self._wake, self._changed = self._wake, None, True
        if wake:
            wake()


class Changes:
    """The subscriptions of one store. Its listener thread runs only while there are some."""

    def __init__(self, listen: Callable[[], None]) -> None:
        self.stopped = threading.Event()
        self._listen = listen
        self._lock = threading.Lock()
        self._subscriptions: set[Subscription] = set()
        self._listener: threading.Thread | None = None
        self._last_used = 0.0

    @contextmanager
    def subscribe(self, tenant: bytes | None) -> Iterator[Subscription]:
        """Follow one tenant, or all of them."""
        subscription = Subscription(tenant)
        with self._lock:
            self._subscriptions.add(subscription)
            if self._listener is None:
                self._listener = threading.Thread(
                    target=self._listen, name="answerseal-listener", daemon=True
                )
                self._listener.start()
        try:
            yield subscription
        finally:
            # No lock: the garbage collector may close an abandoned wait on a thread that holds it.
            self._last_used = time.monotonic()
            self._subscriptions.discard(subscription)

    def publish(self, tenant: bytes | None) -> None:
        """Wake one tenant's waiters, or all of them."""
        for subscription in self._subscriptions.copy():
            if tenant is None or subscription.tenant in (None, tenant):
                subscription.notify()

    def wanted(self) -> bool:
        """Whether the listener should go on. After False it must return."""
        with self._lock:
            busy = self._subscriptions or time.monotonic() < self._last_used + _LINGER_SECONDS
            if busy and not self.stopped.is_set():
                return True
            self._listener = None
            return False

    def stop(self) -> None:
        self.stopped.set()
        self.publish(None)
        if listener := self._listener:
            listener.join(timeout=2)
