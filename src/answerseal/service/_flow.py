"""One implementation for both calling styles.

An operation is plain blocking code. Where it must call the user's hook or wait, it is a generator
and yields that step. `blocking` performs steps in place. `awaitable` runs the code between steps
on a thread and performs the steps on the event loop, so no thread is held while a hook or a
wait is under way.
"""

import asyncio
import contextlib
import functools
import inspect
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from dataclasses import dataclass
from types import GeneratorType
from typing import Any, Concatenate, Generic, ParamSpec, TypeAlias, TypeVar, overload

from answerseal.service._hooks import Hook
from answerseal.service._store.changes import Subscription

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    """Call the user's hook, and send back its result or throw in its exception."""

    hook: Hook
    args: tuple[Any, ...]


@dataclass(frozen=True)
class Wait:
    """Pause until the store changes, or for `seconds`."""

    subscription: Subscription
    seconds: float


@dataclass(frozen=True)
class Emit(Generic[T]):
    """Hand items to the consumer of a stream."""

    items: list[T]


Flow: TypeAlias = Generator[Call | Wait, Any, T]
Stream: TypeAlias = Generator[Emit[T] | Wait, None, None]
_Method: TypeAlias = Callable[Concatenate[Any, P], T]


@overload
def blocking(operation: _Method[P, Flow[T]]) -> _Method[P, T]: ...
@overload
def blocking(operation: _Method[P, T]) -> _Method[P, T]: ...
def blocking(operation: Callable[..., Any]) -> Callable[..., Any]:
    """A method that runs `operation` on `self._core`."""

    @functools.wraps(operation)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        flow = operation(self._core, *args, **kwargs)
        return run(flow) if isinstance(flow, GeneratorType) else flow

    return method


@overload
def awaitable(operation: _Method[P, Flow[T]]) -> _Method[P, Coroutine[Any, Any, T]]: ...
@overload
def awaitable(operation: _Method[P, T]) -> _Method[P, Coroutine[Any, Any, T]]: ...
def awaitable(operation: Callable[..., Any]) -> Callable[..., Any]:
    """As `blocking`, but a coroutine that never blocks its loop."""
    has_steps = inspect.isgeneratorfunction(operation)

    @functools.wraps(operation)
    async def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if has_steps:
            return await run_async(operation(self._core, *args, **kwargs))
        return await asyncio.to_thread(operation, self._core, *args, **kwargs)

    return method


def iterable(operation: _Method[P, Stream[T]]) -> _Method[P, Generator[T, None, None]]:
    @functools.wraps(operation)
    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        with contextlib.closing(operation(self._core, *args, **kwargs)) as stream:
            for step in stream:
                if isinstance(step, Emit):
                    yield from step.items
                else:
                    _perform(step)

    return method


def async_iterable(operation: _Method[P, Stream[T]]) -> _Method[P, AsyncGenerator[T, None]]:
    @functools.wraps(operation)
    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> AsyncGenerator[T, None]:
        return iterate_async(operation(self._core, *args, **kwargs))

    return method


async def iterate_async(stream: Stream[T]) -> AsyncGenerator[T, None]:
    try:
        while (step := await asyncio.to_thread(next, stream, None)) is not None:
            if isinstance(step, Emit):
                for item in step.items:
                    yield item
            else:
                await _perform_async(step)
    finally:
        _close(stream)


def run(flow: Flow[T]) -> T:
    with contextlib.closing(flow):
        done, value = _advance(flow.send, None)
        while not done:
            try:
                reply = _perform(value)
            except Exception as error:
                done, value = _advance(flow.throw, error)
            else:
                done, value = _advance(flow.send, reply)
    result: T = value
    return result


async def run_async(flow: Flow[T]) -> T:
    try:
        done, value = await asyncio.to_thread(_advance, flow.send, None)
        while not done:
            try:
                reply = await _perform_async(value)
            except Exception as error:
                done, value = await asyncio.to_thread(_advance, flow.throw, error)
            else:
                done, value = await asyncio.to_thread(_advance, flow.send, reply)
    finally:
        _close(flow)
    result: T = value
    return result


def _advance(resume: Callable[[Any], Any], value: object) -> tuple[bool, Any]:
    try:
        return False, resume(value)
    except StopIteration as stop:
        return True, stop.value


def _close(flow: Generator[Any, Any, Any]) -> None:
    # After a cancellation it may still be running on its thread. It is then closed when dropped.
    with contextlib.suppress(ValueError):
        flow.close()


def _perform(step: Call | Wait) -> object:
    if isinstance(step, Wait):
        changed = threading.Event()
        step.subscription.on_change(changed.set)
        return changed.wait(step.seconds)
    return step.hook.call(step.args)


async def _perform_async(step: Call | Wait) -> object:
    if isinstance(step, Wait):
        loop, changed = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(changed.set)

        step.subscription.on_change(wake)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(step.seconds):
                await changed.wait()
        return None
    return await step.hook.call_async(step.args)
