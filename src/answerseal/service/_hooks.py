"""Calling the user's `dispatcher` and `authorize`, so that a slow one holds up nothing else.

A blocking control plane calls a hook in place. An async one runs each operation on a thread, and
hands its hooks back to the caller's event loop.
"""

import asyncio
import contextvars
import inspect
import logging
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from answerseal import _threads
from answerseal._errors import InvalidInputError

_THREADS = 1024  # started on demand, and so many that one tenant's slow hook cannot fill them
_DEADLINE_SECONDS = 60.0

log = logging.getLogger("answerseal.service")


class Hook:
    """With `patience`, an async caller waits only that many seconds, and leaves it running.

    Without it, the hook is cancelled with its caller, or after a minute.
    """

    def __init__(self, function: Callable[..., Any], patience: float | None = None) -> None:
        self._function = function
        self._patience = patience
        # A hook that hangs must not keep the process from exiting.
        self._lane = _threads.Lane(self, width=_THREADS, abandoned=True)
        self._running: set[asyncio.Task[object]] = set()

    def call(self, args: tuple[Any, ...]) -> object:
        if (caller := _threads.caller.get()) is not None:
            return self._call_for(caller, args)
        result = self._start(args)
        if inspect.iscoroutine(result):
            result.close()
            raise InvalidInputError("hook", "is async, which needs AsyncControlPlane")
        return result

    def _call_for(self, caller: _threads.Awaiter, args: tuple[Any, ...]) -> object:
        if caller.loop.is_closed():
            raise TimeoutError("the hook's event loop has closed")
        call = asyncio.run_coroutine_threadsafe(self.call_async(args), caller.loop)
        ends: list[Future[Any]] = [call] if self._patience else [call, caller.left]
        deadline = time.monotonic() + _DEADLINE_SECONDS
        while not any(each.done() for each in ends):
            if caller.loop.is_closed():
                raise TimeoutError("the hook's event loop has closed")
            if time.monotonic() > deadline and call.cancel():
                raise TimeoutError("the hook gave no answer within a minute")
            wait(ends, timeout=0.5, return_when=FIRST_COMPLETED)
        call.cancel()  # It is still running only if its caller was cancelled.
        return call.result()

    async def call_async(self, args: tuple[Any, ...]) -> object:
        _threads.caller.set(None)  # The hook may itself use a blocking control plane.
        job = None
        if not inspect.iscoroutinefunction(self._function):
            context = contextvars.copy_context()
            job = _threads.submit(self._lane, lambda: context.run(self._start, args))
        if self._patience is None:
            return await self._finish(job, args)
        self._running.add(task := asyncio.create_task(self._finish(job, args)))
        task.add_done_callback(self._forget)
        await asyncio.wait([task], timeout=self._patience)
        if task.done():
            return task.result()
        if job is not None and job.cancel():  # every thread is stuck, so it never began
            raise TimeoutError
        task.add_done_callback(_report)
        return None

    def _start(self, args: tuple[Any, ...]) -> object:
        try:
            return self._function(*args)
        except (StopIteration, asyncio.CancelledError) as error:  # a future cannot carry these
            raise RuntimeError("the hook failed") from error

    async def _finish(self, job: Future[Any] | None, args: tuple[Any, ...]) -> object:
        try:
            result = self._start(args) if job is None else await asyncio.wrap_future(job)
            return await result if inspect.isawaitable(result) else result
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # Something that the hook awaited was cancelled. Our caller was not.
            raise RuntimeError("the hook failed") from error

    def _forget(self, task: asyncio.Task[object]) -> None:
        self._running.discard(task)
        if not task.cancelled():
            task.exception()  # or asyncio may log its message, which can hold a password


def _report(task: asyncio.Task[object]) -> None:
    if not task.cancelled() and (error := task.exception()):
        log.warning("a slow delivery failed with %s, and awaits recovery", type(error).__name__)
