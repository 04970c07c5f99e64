"""Settling requests: the one transaction in which a signed record is stored.

A record is signed and encoded first, with no lock held. The transaction then reads where each
request stands, and asks the rules whether the record wins. For each winner it stores the record,
appends the entry to the log, and queues the run that waited for it. So the transaction knows who
won before it commits, and either all of that is stored or none of it.
"""

from collections.abc import Callable
from typing import NamedTuple

from answerseal._format.log import decision_entry
from answerseal.service._plane import Plane
from answerseal.service._rules.requests import Event
from answerseal.service._rules.settling import Candidate, Result, judge
from answerseal.service._store import keys, log, requests, runs, turns
from answerseal.service._store.requests import Settled
from answerseal.service._store.rows import Identity, Row, Settlement
from answerseal.service._store.sql import Sql

ABORTED = "another call of this turn was aborted"


class Signed(NamedTuple):
    """A record that is ready to be committed."""

    row: Row
    event: Event
    outcome: str  # the verdict of a call, or the state of an answer
    settlement: Settlement
    text: str
    entry: bytes
    clock: Callable[[], int]


def prepare(
    plane: Plane, row: Row, event: Event, outcome: str, settlement: Settlement, now: int
) -> Signed:
    occurrence_id, kind = row.identity
    evidence = settlement.record, settlement.assertion, settlement.votes
    entry = decision_entry("answer" if kind == "question" else kind, now, occurrence_id, *evidence)
    return Signed(row, event, outcome, settlement, settlement.encode(), entry, plane.now)


def commit(plane: Plane, signed: Signed) -> Result:
    """Commit one record. Records that arrive together share a transaction."""
    tenant = keys.tenant(signed.row.request.occurrence.tenant_id)
    result = plane.store._write_shared(tenant, _settle_each, signed)
    _observe(plane, signed, result)
    return result


def commit_all(plane: Plane, batch: list[Signed], *, or_none: bool = False) -> list[Result]:
    """Commit up to a batch of one tenant's records. With `or_none`, all must win or none does."""
    tenant = keys.tenant(batch[0].row.request.occurrence.tenant_id)
    results = plane.store._write(tenant, lambda sql: _settle_each(sql, batch, or_none))
    for signed, result in zip(batch, results, strict=True):
        _observe(plane, signed, result)
    return results


def _settle_each(sql: Sql, batch: list[Signed], or_none: bool = False) -> list[Result]:
    tenant_id, now = batch[0].row.request.occurrence.tenant_id, batch[0].clock()
    found = requests.snapshot(sql, tenant_id, [signed.row.identity for signed in batch])
    results = judge(map(_candidate, batch), found.requests, now)
    if or_none and not all(result.won for result in results):
        return [Result()] * len(batch)

    winners = [pair for pair in zip(batch, results, strict=True) if pair[1].won]
    settled = [
        Settled(
            s.row.request,
            s.row.identity,
            s.text,
            found.head + n + 1,
            found.log_size + n,
            bool(r.queued),
        )
        for n, (s, r) in enumerate(winners)
    ]
    requests.settle(sql, settled, now)
    log.append(sql, keys.tenant(tenant_id), found.log_size, [s.entry for s, _ in winners])
    runs.put(sql, *(result.queued for result in results if result.queued))
    if aborted := [_turn(signed) for signed, _ in winners if signed.outcome == "abort"]:
        turns.stop(sql, aborted, "aborted")
        requests.close_turns(sql, aborted, ABORTED, now)
    return results


def _candidate(signed: Signed) -> Candidate[Identity]:
    row, at = signed.row, signed.row.request.occurrence
    turn = at.conversation_id, at.turn_id
    counted_at = row.changed if signed.settlement.votes else None
    return Candidate(row.identity, turn, signed.event, signed.outcome == "abort", counted_at)


def _turn(signed: Signed) -> keys.Turn:
    return keys.turn_of(signed.row.request.occurrence)


def _observe(plane: Plane, signed: Signed, result: Result) -> None:
    if result.won:
        for observer in plane.observers:
            seconds = max(0, plane.now() - signed.row.request.created_at)
            observer(signed.row.identity.kind, signed.outcome, seconds)
