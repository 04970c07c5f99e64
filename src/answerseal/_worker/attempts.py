"""Claims that a caller began and never learnt the end of, kept so that the approval is not lost.

The store lets the one id that passed pass again. So the next try in this process takes over the
ids that were given back. No two tries hold one id, and so the tool still runs once.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

from answerseal._model import Occurrence
from answerseal._worker.errors import ClaimError


class Attempts:
    def __init__(self) -> None:
        # By process, because a forked child must not take over its parent's.
        self._given_back: dict[tuple[int, Occurrence], list[bytes]] = {}

    def begin(self, at: Occurrence) -> "Attempt":
        key = os.getpid(), at
        return Attempt(
            self._given_back.pop(key, None),
            lambda ids: self._given_back.setdefault(key, []).extend(ids),
        )

    def any_given_back(self, at: Occurrence) -> bool:
        return (os.getpid(), at) in self._given_back


class Attempt:
    """One try at a claim. Whoever will not start the tool after all must give it back."""

    def __init__(self, earlier: list[bytes] | None, keep: Callable[[list[bytes]], None]) -> None:
        self.takes_over = earlier is not None
        self._ids, self._keep = earlier or [os.urandom(16)], keep
        self._given_back = threading.Lock()

    def make(self, claim: Callable[[bytes], None]) -> None:
        """Returns only if the store has passed one of this attempt's ids."""
        if self._given_back.locked():
            raise ClaimError("cancelled", "the caller has left")
        try:
            for attempt in self._ids[:-1]:
                with suppress(ClaimError):
                    return claim(attempt)
            return claim(self._ids[-1])
        except ClaimError:
            raise
        except BaseException:  # The claim may have been committed.
            self.give_back()
            raise

    def give_back(self) -> None:
        """Only the first call counts, because by the second another try may hold the ids."""
        if self._given_back.acquire(blocking=False):
            self._keep(self._ids)
