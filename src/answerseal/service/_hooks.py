"""Calling the user's `dispatcher` and `authorize`, so that a slow one holds up nothing else.

A blocking control plane calls a hook in place. An async one runs each operation on a thread, with
`on_thread`, and hands its hooks back to the caller's event loop.
"""

import asyncio
import contextvars
import inspect
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any, NamedTuple, TypeVar

from answerseal._errors import InvalidInputError
from answerseal.service._lanes import InLane, Lane, Lanes

T = TypeVar("T")

_THREADS = 1024  # started on demand, and so many that one tenant's slow hook cannot fill them
_DEADLINE_SECONDS = 60.0

log = logging.getLogger("answerseal.service")


class _Caller(NamedTuple):
    """The task that awaits an operation."""

    loop: asyncio.AbstractEventLoop
    cancelled: Future[None]


_caller: contextvars.ContextVar[_Caller | None] = contextvars.ContextVar(
    "answerseal.caller", default=None
)


async def on_thread(threads: Executor, operation: Callable[[], T]) -> T:
    """Run a blocking operation whose hooks belong to this event loop.

    Once begun it runs to its end, even if the caller is cancelled, so nothing is left half done.
    The exception is a reply that still awaits `authorize`, which has changed nothing yet.
    """
    caller, context = _Caller(asyncio.get_running_loop(), Future()), contextvars.copy_context()
    context.run(_caller.set, caller)
    try:
        return await caller.loop.run_in_executor(threads, context.run, operation)
    except asyncio.CancelledError:
        caller.cancelled.set_result(None)
        raise


class Hook:
    """With `patience`, an async caller waits only that many seconds, and leaves it running.

    Without it, the hook is cancelled with its caller, or after a minute.
    """

    def __init__(self, function: Callable[..., Any], patience: float | None = None) -> None:
        self._function = function
        self._patience = patience
        # These are not the loop's own threads, because every call to the store needs those.
        self._threads = InLane(Lanes(_start_daemon), Lane("hook", width=_THREADS))
        self._running: set[asyncio.Task[object]] = set()

    def call(self, args: tuple[Any, ...]) -> object:
        if (caller := _caller.get()) is not None:
            return self._call_for(caller, args)
        result = self._start(args)
        if inspect.iscoroutine(result):
            result.close()
            raise InvalidInputError("hook", "is async, which needs AsyncControlPlane")
        return result

    def _call_for(self, caller: _Caller, args: tuple[Any, ...]) -> object:
        if caller.loop.is_closed():
            raise TimeoutError("the hook's event loop has closed")
        call = asyncio.run_coroutine_threadsafe(self.call_async(args), caller.loop)
        ends: list[Future[Any]] = [call] if self._patience else [call, caller.cancelled]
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
        _caller.set(None)  # The hook may itself use a blocking control plane.
        job = None
        if not inspect.iscoroutinefunction(self._function):
            job = self._threads.submit(contextvars.copy_context().run, self._start, args)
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


def _start_daemon(work: Callable[[], None]) -> None:
    """A hook that hangs on one of an executor's threads would keep the process from exiting."""
    threading.Thread(target=work, name="answerseal-hook", daemon=True).start()
