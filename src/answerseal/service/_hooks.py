"""Calling the user's `dispatcher` and `authorize`, so that a slow one holds up nothing else."""

import asyncio
import contextvars
import inspect
import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from answerseal._errors import InvalidInputError

_THREADS = 32

log = logging.getLogger("answerseal.service")


class Hook:
    """With `patience`, an async caller waits only that many seconds, and leaves it running."""

    def __init__(self, function: Callable[..., Any], patience: float | None = None) -> None:
        self._function = function
        self._patience = patience
        # Not the loop's own threads, which every call to the store needs.
        self._threads = ThreadPoolExecutor(_THREADS, "answerseal-hook")
        self._left_running: set[asyncio.Task[object]] = set()

    def call(self, args: tuple[Any, ...]) -> object:
        result = self._function(*args)
        if inspect.iscoroutine(result):
            result.close()
            raise InvalidInputError("hook", "is async, which needs AsyncControlPlane")
        return result

    async def call_async(self, args: tuple[Any, ...]) -> object:
        job = None
        if not inspect.iscoroutinefunction(self._function):
            job = self._threads.submit(contextvars.copy_context().run, self._function, *args)
        if self._patience is None:
            return await self._finish(job, args)
        task = asyncio.create_task(self._finish(job, args))
        try:
            await asyncio.wait([task], timeout=self._patience)
        finally:
            if not task.done():
                self._left_running.add(task)
                task.add_done_callback(self._report)
        if task.done():
            return task.result()
        if job is not None and job.cancel():  # every thread is stuck, so it never began
            raise TimeoutError
        return None

    async def _finish(self, job: Future[Any] | None, args: tuple[Any, ...]) -> object:
        result = self._function(*args) if job is None else await asyncio.wrap_future(job)
        return await result if inspect.isawaitable(result) else result

    def _report(self, task: asyncio.Task[object]) -> None:
        self._left_running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.warning("a slow delivery failed with %s, and awaits recovery", type(error).__name__)
