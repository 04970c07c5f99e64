"""How an adapter's `run` waits between resumes. It never goes round without progress."""

import time
from collections.abc import Iterator, Sequence

from answerseal._errors import InvalidInputError
from answerseal._gate.core import GateCore
from answerseal._model import Occurrence
from answerseal._threads import on_thread
from answerseal._worker import arguments

_LOOK_FOR_ABORTS = 1.0  # seconds


class Waiter:
    """Waits up to `seconds` for each pause of one run."""

    def __init__(self, core: GateCore, seconds: float | None) -> None:
        if core.settings.uses_queue:
            raise InvalidInputError("run_id", "is for the queue: park the run instead of waiting")
        self._core = core
        self._seconds = None if seconds is None else arguments.seconds("wait", seconds)
        self._resumed: list[set[Occurrence]] = []

    def wait(self, waiting: Sequence[Occurrence]) -> bool:
        """Whether the requests were all decided in time."""
        for seconds in self._slices(waiting):
            decided = self._core.wait(waiting, seconds)
            self._core.raise_if_a_branch_aborted(waiting)
            if decided:
                return True
        return False

    async def wait_async(self, waiting: Sequence[Occurrence]) -> bool:
        for seconds in self._slices(waiting):
            decided = await self._core.wait_async(waiting, seconds)
            await on_thread(self._core.raise_if_a_branch_aborted, waiting)
            if decided:
                return True
        return False

    def _slices(self, waiting: Sequence[Occurrence]) -> Iterator[float | None]:
        # One repeat is allowed: a sub-agent's pause can surface again while its sibling goes on.
        if self._resumed[-2:] == [set(waiting)] * 2:
            problem = "keeps pausing on requests that are decided; a resume does not reach its gate"
            raise InvalidInputError("agent", problem)
        self._resumed.append(set(waiting))
        if len({at.turn_id for at in waiting}) < 2:
            yield self._seconds  # An abort settles every request of its turn, which ends the wait.
            return
        end = time.monotonic() + (float("inf") if self._seconds is None else self._seconds)
        while (left := end - time.monotonic()) > _LOOK_FOR_ABORTS:
            yield _LOOK_FOR_ABORTS
        yield max(left, 0)
