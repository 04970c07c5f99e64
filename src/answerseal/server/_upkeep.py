"""What the server does unasked: its periodic jobs, and the check of whether it is ready."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from typing import NamedTuple

from answerseal.server._errors import describe
from answerseal.server._logging import log
from answerseal.server._metrics import Metrics
from answerseal.service._hosting import Hosted, Lane

# A round signs once for each tenant whose log has grown, so this bounds the use of a key in KMS.
CHECKPOINT_SECONDS = 3.0
BACKLOG_SECONDS = 5.0
_SWEEP_SECONDS = 1.0
_PROBE_SECONDS = 0.2


class Job(NamedTuple):
    name: str
    run: Callable[[], object]
    pause: float = _SWEEP_SECONDS


def jobs_of(service: Hosted) -> list[Job]:
    return [
        Job("endings", service.sign_endings),
        Job("leases", service.free_lapsed),
        Job("redelivery", service.redeliver),
        Job("checkpoints", service.checkpoint, CHECKPOINT_SECONDS),
    ]


@contextlib.asynccontextmanager
async def running(jobs: list[Job], service: Hosted, metrics: Metrics) -> AsyncIterator[None]:
    """Each job has a thread of its own, so a slow one delays neither the others nor any call."""

    async def repeat(job: Job) -> None:
        failures, reported = metrics.upkeep_failures.labels(job.name), None
        while True:
            problem = None
            try:
                await service.run(job.run, Lane("upkeep", job.name))
            except Exception as error:
                failures.inc()
                if (problem := describe(error)) != reported:
                    log.error("the %s job failed, and will be tried again: %s", job.name, problem)
            reported = problem
            await asyncio.sleep(job.pause)

    tasks = [asyncio.create_task(repeat(job)) for job in jobs]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


class Readiness:
    """Anyone may ask, and a probe is a write. So callers share one, and probes are spaced out."""

    def __init__(self, service: Hosted) -> None:
        self._service = service
        self._probe: Future[Exception | None] | None = None
        self._next = 0.0

    async def check(self) -> None:
        """Raise unless the keyring can be read and the store can take a write."""
        if self._probe is None or self._probe.done():
            self._probe = self._service.start(self._run_probe, Lane("readiness"))
        if error := await asyncio.shield(asyncio.wrap_future(self._probe)):
            raise error.with_traceback(None)

    def _run_probe(self) -> Exception | None:
        time.sleep(max(0, self._next - time.monotonic()))
        self._next = time.monotonic() + _PROBE_SECONDS
        try:
            self._service.public_keys()
            self._service.check_ready()
        except Exception as error:
            return error
        return None
