"""How long a worker's call goes on trying while its server or its store is away.

    outage = Outage(SECONDS)
    while not try_it():
        if not outage.wait():
            give_up()

The time counts from the call's first failure. A caller that has a time-out of its own, or that only
tidies up, shortens it with `within`.
"""

import math
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from answerseal import _threads

SECONDS = 60.0

_deadline: ContextVar[float] = ContextVar("answerseal.outage", default=math.inf)


@contextmanager
def within(seconds: float | None) -> Iterator[None]:
    """Calls in this block outlast an outage for no longer than this."""
    limit = math.inf if seconds is None else time.monotonic() + seconds
    mark = _deadline.set(min(limit, _deadline.get()))
    try:
        yield
    finally:
        _deadline.reset(mark)


def time_is_up() -> bool:
    return time.monotonic() >= _deadline.get()


class Outage:
    """One call's view of an outage. A call that goes on `alone` needs nobody to await it."""

    def __init__(self, seconds: float, *, alone: bool = False) -> None:
        self._seconds, self.goes_on_alone = seconds, alone
        self._end: float | None = None
        self._failures = 0

    def pause(self) -> float | None:
        """Note a failure. Gives the seconds until the next try, or None if there is to be none."""
        now = time.monotonic()
        self._end = self._end or now + self._seconds
        self._failures += 1
        left = (self._end if self.goes_on_alone else min(self._end, _deadline.get())) - now
        if left <= 0 or self._is_unwanted():
            return None
        return min(left, min(1.0, 0.1 * self._failures) * random.uniform(0.5, 1))  # noqa: S311

    def wait(self) -> bool:
        """`pause`, slept out. False if there is to be no other try."""
        if (seconds := self.pause()) is None:
            return False
        time.sleep(seconds)
        return not self._is_unwanted()

    def _is_unwanted(self) -> bool:
        return not self.goes_on_alone and _threads.caller_has_left()
