"""The server's Prometheus metrics. Every label's values come from a short list in our own code."""

import math

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from answerseal.server._streams import Streams
from answerseal.service._parts import Parts

_CALL_BUCKETS = 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30
_DECISION_BUCKETS = 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600, 7 * 24 * 3600


class Metrics:
    def __init__(self, plane: Parts, streams: Streams, registry: CollectorRegistry | None):
        self._plane = plane
        self.replies = Counter(
            "answerseal_replies",
            "Edges' replies and votes that were not refused, by outcome.",
            ["kind", "status"],
            registry=registry,
        )
        self.refusals = Counter(
            "answerseal_refusals", "Calls that were refused or failed.", ["code"], registry=registry
        )
        self.calls = Histogram(
            "answerseal_call_seconds",
            "How long calls took, from their headers to their last byte.",
            ["rpc"],
            buckets=_CALL_BUCKETS,
            registry=registry,
        )
        self.upkeep_failures = Counter(
            "answerseal_upkeep_failures",
            "Failed rounds of the server's own jobs.",
            ["task"],
            registry=registry,
        )
        self._decisions = Histogram(
            "answerseal_decision_seconds",
            "How long the requests that this server settled were open.",
            ["kind", "outcome"],
            buckets=_DECISION_BUCKETS,
            registry=registry,
        )
        self._backlog = math.nan, math.nan
        gauges = {
            "open_requests": ("Unsettled requests in the store.", lambda: self._backlog[0]),
            "oldest_open_request_seconds": ("The oldest one's age.", lambda: self._backlog[1]),
            "open_watches": ("Edges' watches on this server.", lambda: streams.watches),
            "open_waits": ("Workers' waits on this server.", lambda: streams.waits),
        }
        for name, (meaning, read) in gauges.items():
            Gauge(f"answerseal_{name}", meaning, registry=registry).set_function(read)
        if registry is not None:
            plane.observers.append(self._note_decision)

    def read_backlog(self) -> None:
        """This is a job of its own, so that a scrape never waits for the store."""
        try:
            count, oldest = self._plane.store.pages.backlog()
            self._backlog = count, 0 if oldest is None else max(0, self._plane.now() - oldest)
        except Exception:
            self._backlog = math.nan, math.nan  # An old figure would pass for a current one.
            raise

    def _note_decision(self, kind: str, outcome: str, seconds: int) -> None:
        self._decisions.labels(kind, outcome).observe(seconds)
