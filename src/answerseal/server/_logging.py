"""The server's log, and the throttle that keeps callers from flooding it."""

import logging
import threading
from collections import Counter
from collections.abc import Hashable

from answerseal.server._rates import Bucket

log = logging.getLogger("answerseal.server")

_BURST = 50
_PER_SECOND = 1
_KINDS = 10_000


class Throttle(logging.Filter):
    """Lets a burst of lines of one kind through, and then one a second.

    A line's kind is its `kind` attribute, or else the place in the code that wrote it. The next
    line that passes says how many were left out before it.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._buckets: dict[Hashable, Bucket] = {}
        self._left_out: Counter[Hashable] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        kind = getattr(record, "kind", (record.pathname, record.lineno))
        with self._lock:
            if kind not in self._buckets:
                if len(self._buckets) >= _KINDS:
                    self._buckets.clear()
                    self._left_out.clear()
                self._buckets[kind] = Bucket(_PER_SECOND, _BURST)
            if not self._buckets[kind].take():
                self._left_out[kind] += 1
                return False
            left_out = self._left_out.pop(kind, 0)
        if left_out:
            record.msg = f"{record.msg} ({left_out:,} such lines were left out)"
        return True


# What is logged here can be caused by any caller, at any rate.
trouble = log.getChild("trouble")
trouble.addFilter(Throttle())
