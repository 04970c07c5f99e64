"""Handing resumes to the dispatcher, and recovering the runs whose worker or delivery failed."""

from collections.abc import Iterable, Iterator

from answerseal._encoding.display import quoted
from answerseal._worker.values import RunState
from answerseal.service._parts import Parts, log
from answerseal.service._rules import runs as rules
from answerseal.service._rules.runs import RunRow

REDELIVER_SECONDS = 60
_PAGE = 100


def deliver(plane: Parts, queued: Iterable[RunRow]) -> int:
    """The runs are already queued, so a failure here is only logged, and left to `redeliver`."""
    if plane.dispatcher is None:
        return 0
    count = 0
    for run in queued:
        try:
            plane.dispatcher.call((run.resume,))
            count += 1
            plane.store.runs.postpone(run, plane.now() + REDELIVER_SECONDS)
        except Exception as error:
            # Only the type is logged, because a broker's message can hold its password.
            log.warning("run %s awaits recovery after %s", quoted(run.run_id), type(error).__name__)
    return count


def redeliver(plane: Parts) -> int:
    """Deliver each resume that was never delivered, or that nobody has taken within a minute."""
    return deliver(plane, _due(plane, "queued"))


def free_lapsed(plane: Parts) -> None:
    """Let go of each run whose lease has ended."""
    for seen in _due(plane, "running"):
        change = plane.store.runs.change
        change(seen.tenant_id, seen.run_id, lambda run, _: rules.lapse(run, plane.now()))


def _due(plane: Parts, state: RunState) -> Iterator[RunRow]:
    now, after = plane.now(), None
    while due := plane.store.runs.due(state, now, after, _PAGE):
        yield from due
        after = due[-1]
