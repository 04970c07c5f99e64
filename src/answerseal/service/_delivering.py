"""Handing resumes to the dispatcher, and recovering the runs whose worker or delivery failed."""

from collections.abc import Iterable, Iterator
from functools import partial

from answerseal._encoding.display import quoted
from answerseal._worker.values import RunState
from answerseal.service._plane import Plane, log
from answerseal.service._rules import runs as rules
from answerseal.service._rules.runs import RunRow
from answerseal.service._store import keys, runs
from answerseal.service._store.sql import Sql

REDELIVER_SECONDS = 60
_PAGE = 100


def deliver(plane: Plane, queued: Iterable[RunRow]) -> int:
    """The runs are already queued, so a failure here is only logged, and left to `redeliver`."""
    if plane.dispatcher is None:
        return 0
    count = 0
    for run in queued:
        try:
            plane.dispatcher.call((run.resume,))
            count += 1
            delivered = run, plane.now() + REDELIVER_SECONDS
            plane.store._write_shared(keys.tenant(run.tenant_id), runs.postpone, delivered)
        except Exception as error:
            # Only the type is logged, because a broker's message can hold its password.
            log.warning("run %s awaits recovery after %s", quoted(run.run_id), type(error).__name__)
    return count


def redeliver(plane: Plane) -> int:
    """Deliver each resume that was never delivered, or that nobody has taken within a minute."""
    return deliver(plane, _due(plane, "queued"))


def free_lapsed(plane: Plane) -> None:
    """Let go of each run whose lease has ended."""

    def lapse(sql: Sql, seen: RunRow) -> None:
        stored = runs.get(sql, seen.tenant_id, seen.run_id)
        if stored is not None and (run := rules.lapse(stored, plane.now())) != stored:
            runs.put(sql, run)

    for seen in _due(plane, "running"):
        plane.store._write(keys.tenant(seen.tenant_id), partial(lapse, seen=seen))


def _due(plane: Plane, state: RunState) -> Iterator[RunRow]:
    page, after = partial(runs.due, state=state, now=plane.now(), limit=_PAGE), None
    while due := plane.store._read(partial(page, after=after)):
        yield from due
        after = due[-1]
