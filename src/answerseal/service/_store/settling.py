"""Settling requests: the one transaction in which a signed record is stored.

A record is signed and encoded first, with no lock held. The transaction then reads where each
request stands, and asks the rules whether the record wins. For each winner it stores the record,
appends the entry to the log, stores any grants that were given with it, and queues the run that
waited for it. So the transaction knows who won before it commits, and stores all of that or none.

A record or a vote counts only if its request has not changed since it was read.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from answerseal.service._rules import requests as rules
from answerseal.service._rules.settling import Candidate, CommitResult, judge
from answerseal.service._store import grants, keys, log, requests, rows, runs, turns
from answerseal.service._store.database import StorePart
from answerseal.service._store.requests import Settled
from answerseal.service._store.rows import Identity, Row, Settlement
from answerseal.service._store.sql import Sql

ABORTED = "another call of this turn was aborted"


class Signed(NamedTuple):
    """A record that is ready to be committed."""

    row: Row
    event: rules.Event
    outcome: str  # the verdict of a call, or the state of an answer
    settlement: Settlement
    text: str
    entry: bytes
    clock: Callable[[], int]
    given: Sequence[grants.NewGrant] = ()


class Settling(StorePart):
    def commit(self, signed: Signed) -> CommitResult:
        """Commit one record. Records that arrive together share a transaction."""
        return self._database.write_shared(_tenant(signed.row), _settle_each, signed)

    def commit_all(self, batch: list[Signed], *, or_none: bool = False) -> list[CommitResult]:
        """Commit up to a batch of one tenant's records. With `or_none`, all win or none does."""
        tenant = _tenant(batch[0].row)
        return self._database.write(tenant, lambda sql: _settle_each(sql, batch, or_none))

    def put_votes(self, row: Row, votes: Sequence[str], clock: Callable[[], int]) -> bool:
        """False if the request has changed or closed since it was read."""
        tenant_id, text = row.request.occurrence.tenant_id, rows.dump(votes)

        def transaction(sql: Sql) -> bool:
            found = requests.snapshot(sql, tenant_id, [row.identity])
            current = found.requests.get(row.identity)
            if current is None or current.changed != row.changed:
                return False
            if not rules.apply(current.standing, "vote", clock()):
                return False
            requests.put_votes(sql, row.request, text, found.head + 1)
            return True

        return self._database.write(_tenant(row), transaction)

    def mark_resumed(self, row: Row) -> None:
        statement = (
            "UPDATE answerseal_requests SET resumed = 1 WHERE occurrence_id = ? AND kind = ?"
        )
        self._database.write(_tenant(row), lambda sql: sql.defer(statement, [row.identity]))


def _settle_each(sql: Sql, batch: list[Signed], or_none: bool = False) -> list[CommitResult]:
    tenant_id, now = batch[0].row.request.occurrence.tenant_id, batch[0].clock()
    found = requests.snapshot(sql, tenant_id, [signed.row.identity for signed in batch])
    results = judge(map(_candidate, batch), found.requests, now)
    if or_none and not all(result.won for result in results):
        return [CommitResult()] * len(batch)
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
    for given in (signed.given for signed, _ in winners if signed.given):
        grants.give(sql, given, now)
    if aborted := [_turn(signed) for signed, _ in winners if signed.outcome == "abort"]:
        turns.stop(sql, aborted, "aborted", ABORTED, now)
        grants.end_conversations(sql, keys.tenant(tenant_id), aborted, now)
    return results


def _candidate(signed: Signed) -> Candidate[Identity]:
    row, at = signed.row, signed.row.request.occurrence
    turn = at.conversation_id, at.turn_id
    return Candidate(row.identity, turn, signed.event, signed.outcome == "abort", row.changed)


def _tenant(row: Row) -> bytes:
    return keys.tenant(row.request.occurrence.tenant_id)


def _turn(signed: Signed) -> keys.Turn:
    return keys.turn_of(signed.row.request.occurrence)
