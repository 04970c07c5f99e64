"""What becomes of signed records that reach one transaction together, with no I/O.

They are judged as if they had come one after another. The first record of a request wins. An abort
stops its turn for the records behind it. The last record that a waiting run needs queues that run.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar

from answerseal.service._rules import requests, runs
from answerseal.service._rules.requests import Event, Standing
from answerseal.service._rules.runs import RunRow

Key = TypeVar("Key", bound=Hashable)


class Candidate(NamedTuple, Generic[Key]):
    """What the rules need to know of a signed record."""

    request: Key
    turn: Hashable
    event: Event
    aborts: bool = False
    read_at: int | None = None  # the change whose rules and votes the record rests on


class CurrentRequest(NamedTuple):
    """A request as a transaction finds it, without its text."""

    standing: Standing
    changed: int
    run: RunRow | None  # its run, if that is waiting
    unsettled: int  # how many unsettled requests that run has, counted up to a batch and one


class CommitResult(NamedTuple):
    won: bool = False
    queued: RunRow | None = None  # the run that this record queued


def judge(
    batch: Iterable[Candidate[Key]], found: Mapping[Key, CurrentRequest], now: int
) -> list[CommitResult]:
    """A result for each record, in order."""
    results: list[CommitResult] = []
    won: set[Key] = set()
    aborted: set[Hashable] = set()
    unsettled: dict[str, int] = {}
    for record in batch:
        current = None if record.request in won else found.get(record.request)
        if current is None or not _wins(record, current, record.turn in aborted, now):
            results.append(CommitResult())
            continue
        won.add(record.request)
        if record.aborts:
            aborted.add(record.turn)
        queued = None
        if run := current.run:
            unsettled[run.run_id] = left = unsettled.get(run.run_id, current.unsettled) - 1
            if (moved := runs.after_settlement(run, left, now)) is not run:
                queued = moved
        results.append(CommitResult(True, queued))
    return results


def _wins(record: Candidate[Key], current: CurrentRequest, stopped: bool, now: int) -> bool:
    if record.read_at not in (None, current.changed):
        return False
    standing = current.standing
    if stopped:
        standing = requests.apply(standing, "stop", now) or standing
    return requests.apply(standing, record.event, now) is not None
