"""What the server does unasked: its periodic jobs, and the check of whether it is ready."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from answerseal._threads import Lane, on_thread, submit
from answerseal.server._errors import describe
from answerseal.server._logging import log
from answerseal.server._metrics import Metrics
from answerseal.service import _checkpointing, _delivering, _ending, _voting
from answerseal.service._parts import Parts

# A round signs once for each tenant whose log has grown, so this bounds the use of a key in KMS.
CHECKPOINT_SECONDS = 3.0
BACKLOG_SECONDS = 5.0
_SWEEP_SECONDS = 1.0
_PROBE_SECONDS = 0.2


class UpkeepJob(NamedTuple):
    name: str
    run: Callable[[], object]
    pause: float = _SWEEP_SECONDS


class Upkeep:
    """Each job has a lane of its own, so a slow one delays neither the others nor any call."""

    def __init__(self, plane: Parts, metrics: Metrics, *, counts_backlog: bool) -> None:
        self._metrics = metrics
        self._tasks: list[asyncio.Task[None]] = []
        self.jobs = [
            UpkeepJob("endings", partial(_ending.sweep, plane)),
            UpkeepJob("recounts", partial(_voting.recount, plane)),
            UpkeepJob("leases", partial(_delivering.free_lapsed, plane)),
            UpkeepJob("redelivery", partial(_delivering.redeliver, plane)),
            UpkeepJob("keys", plane.keys.compare),
            UpkeepJob("checkpoints", partial(_checkpointing.checkpoint, plane), CHECKPOINT_SECONDS),
        ]
        if counts_backlog:
            self.jobs.append(UpkeepJob("backlog", metrics.read_backlog, BACKLOG_SECONDS))

    def start(self) -> None:
        """Run the jobs on this loop, unless they are running."""
        if not self._tasks or self._tasks[0].done():
            self._tasks = [asyncio.create_task(self._repeat(job)) for job in self.jobs]

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _repeat(self, job: UpkeepJob) -> None:
        failures, reported = self._metrics.upkeep_failures.labels(job.name), None
        while True:
            problem = None
            try:
                await on_thread(job.run, lane=Lane(job))
            except Exception as error:
                failures.inc()
                if (problem := describe(error)) != reported:
                    log.error("the %s job failed, and will be tried again: %s", job.name, problem)
            reported = problem
            await asyncio.sleep(job.pause)


class Readiness:
    """Anyone may ask, and a probe is a write. So callers share one, and probes are spaced out."""

    def __init__(self, plane: Parts) -> None:
        self._plane = plane
        self._probe: Future[Exception | None] | None = None
        self._next = 0.0

    async def check(self) -> None:
        """Raise unless the keyring can sign and the store can take a write."""
        if self._probe is None or self._probe.done():
            self._probe = submit(Lane(self), self._run_probe)
        if error := await asyncio.shield(asyncio.wrap_future(self._probe)):
            raise error.with_traceback(None)

    def _run_probe(self) -> Exception | None:
        time.sleep(max(0, self._next - time.monotonic()))
        self._next = time.monotonic() + _PROBE_SECONDS
        try:
            self._plane.store.check_ready()
            self._plane.keys.check_active()
        except Exception as error:
            return error
        return None
