"""Making a signed record ready for the store, and committing it."""

from collections.abc import Sequence

from answerseal._format.log import decision_entry
from answerseal._worker.errors import StoreError
from answerseal.service._parts import Parts
from answerseal.service._rules.requests import Event
from answerseal.service._rules.settling import CommitResult
from answerseal.service._store import grants
from answerseal.service._store.rows import Row, Settlement
from answerseal.service._store.settling import Signed

# A record that loses to a vote or a change of rules is made again, this many times at most.
ROUNDS = 200


def keeps_changing() -> StoreError:
    return StoreError("store_unavailable", "the request keeps changing; try again")


def prepare(
    plane: Parts,
    row: Row,
    event: Event,
    outcome: str,
    settlement: Settlement,
    now: int,
    given: Sequence[grants.NewGrant] = (),
) -> Signed:
    occurrence_id, kind = row.identity
    evidence = settlement.record, settlement.assertion, settlement.votes
    entry = decision_entry("answer" if kind == "question" else kind, now, occurrence_id, *evidence)
    return Signed(row, event, outcome, settlement, settlement.encode(), entry, plane.now, given)


def commit(plane: Parts, signed: Signed) -> CommitResult:
    return _observed(plane, signed, plane.store.settling.commit(signed))


def commit_all(plane: Parts, batch: list[Signed], *, or_none: bool = False) -> list[CommitResult]:
    results = plane.store.settling.commit_all(batch, or_none=or_none) if batch else []
    return [_observed(plane, *pair) for pair in zip(batch, results, strict=True)]


def _observed(plane: Parts, signed: Signed, result: CommitResult) -> CommitResult:
    for observer in plane.observers if result.won else ():
        seconds = max(0, plane.now() - signed.row.request.created_at)
        observer(signed.row.identity.kind, signed.outcome, seconds)
    return result
