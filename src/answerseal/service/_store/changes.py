"""Waking those who wait for the store to change.

A topic is a digest that names something to wait for. A write wakes the topics that it concerns,
and a waiter reads again when one of its topics is woken:

    with changes.subscribe([topic]) as subscription:
        while True:
            subscription.reset()
            if found := read():
                return found
            subscription.wait(seconds)

- A wake-up is only a hint to read again, and a needless one does no harm.
- The driver's listener hears other processes' commits. When it starts or stops hearing them,
  everyone is woken. While it cannot hear, each waiter is woken every second.
- As a safety net, a waiter that has heard nothing for a minute or two is woken anyway.
"""

import asyncio
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

TOPIC_BYTES = 8  # Topics are cut to this length. A collision only causes a needless read.
POLL_SECONDS = 1.0
_SAFETY_SECONDS = 60.0
_LINGER_SECONDS = 5.0


def shorten(topics: Iterable[bytes]) -> set[bytes]:
    return {topic[:TOPIC_BYTES] for topic in topics}


def split(packed: bytes) -> list[bytes]:
    """Take apart topics that were joined for transit."""
    return [packed[start : start + TOPIC_BYTES] for start in range(0, len(packed), TOPIC_BYTES)]


class Subscription:
    """Remembers a wake-up until it is reset, so that none falls between a read and a wait."""

    def __init__(self, topics: Iterable[bytes], patience: Callable[[], float]) -> None:
        self.topics = shorten(topics)
        self._patience = patience
        self._reset_at = time.monotonic()
        self._woken = threading.Event()
        self._wake_loop: Callable[[], object] | None = None

    def reset(self) -> None:
        """Call this before each read."""
        self._reset_at = time.monotonic()
        self._woken.clear()

    def wait(self, seconds: float | None) -> bool:
        """Whether a wake-up has come since the reset, or comes within `seconds`."""
        seconds, cut_short = self._limit(seconds)
        return self._woken.wait(seconds) or cut_short

    async def wait_async(self, seconds: float | None) -> bool:
        """Like `wait`, but it holds no thread."""
        seconds, cut_short = self._limit(seconds)
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        self._wake_loop = lambda: loop.call_soon_threadsafe(woken.set)
        try:
            if not self._woken.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await woken.wait()
        finally:
            self._wake_loop = None
        return self._woken.is_set() or woken.is_set() or cut_short

    def _limit(self, seconds: float | None) -> tuple[float, bool]:
        """How long to sleep, and whether the waiter is then due to read again regardless."""
        left = self._reset_at + self._patience() - time.monotonic()
        return (left, True) if seconds is None or seconds >= left else (seconds, False)

    def notify(self) -> None:
        self._woken.set()
        if wake_loop := self._wake_loop:
            with suppress(RuntimeError):  # The loop has closed.
                wake_loop()


class Changes:
    """The subscriptions of one store. Its listener thread runs only while there are some."""

    def __init__(self, listen: Callable[[], None], check_usable: Callable[[], None]) -> None:
        self.stopped = threading.Event()
        self._listen = listen
        self._check_usable = check_usable
        self._lock = threading.Lock()
        self._subscriptions: set[Subscription] = set()
        self._by_topic: dict[bytes, set[Subscription]] = {}
        self._ended: deque[Subscription] = deque()
        self._listener: threading.Thread | None = None
        self._last_used = 0.0
        self._hearing = False

    @contextmanager
    def subscribe(self, topics: Iterable[bytes]) -> Iterator[Subscription]:
        self._check_usable()  # In a forked child, the lock may be held for ever.
        subscription = Subscription(topics, self._patience)
        with self._lock:
            self._sweep()
            self._subscriptions.add(subscription)
            for topic in subscription.topics:
                self._by_topic.setdefault(topic, set()).add(subscription)
            if self._listener is None and not self.stopped.is_set():
                self._listener = threading.Thread(
                    target=self._listen, name="answerseal-listener", daemon=True
                )
                self._listener.start()
        try:
            yield subscription
        finally:
            # This takes no lock, because the garbage collector may end an abandoned wait on a
            # thread that holds it.
            self._last_used = time.monotonic()
            self._ended.append(subscription)

    def _sweep(self) -> None:
        while self._ended:
            subscription = self._ended.popleft()
            self._subscriptions.remove(subscription)
            for topic in subscription.topics:
                self._by_topic[topic].remove(subscription)
                if not self._by_topic[topic]:
                    del self._by_topic[topic]

    def publish(self, topics: Iterable[bytes]) -> None:
        """Wake the subscriptions on these shortened topics."""
        for topic in topics:
            if subscriptions := self._by_topic.get(topic):
                for subscription in subscriptions.copy():
                    subscription.notify()

    def wake_all(self) -> None:
        for subscription in self._subscriptions.copy():
            subscription.notify()

    def set_hearing(self, hearing: bool) -> None:
        """The listener says whether it now hears every other process's commits."""
        if hearing != self._hearing:
            self._hearing = hearing
            self.wake_all()

    def _patience(self) -> float:
        # The spread keeps waiters that began together from reading together.
        return _SAFETY_SECONDS * (1 + random.random()) if self._hearing else POLL_SECONDS  # noqa: S311

    def wanted(self) -> bool:
        """Whether the listener should go on. After False it must return."""
        with self._lock:
            self._sweep()
            busy = self._subscriptions or time.monotonic() < self._last_used + _LINGER_SECONDS
            if busy and not self.stopped.is_set():
                return True
            self._listener, self._hearing = None, False
            return False

    def stop(self) -> None:
        self.stopped.set()
        self.wake_all()
        if listener := self._listener:
            listener.join(timeout=2)
