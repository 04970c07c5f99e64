"""One implementation for both calling styles.

An operation is plain blocking code. Where it must call the user's hook or wait, it is a generator
and yields that step. `blocking` performs steps in place. `awaitable` runs the code between steps
on a thread and performs the steps on the event loop, so no thread is held while a hook or a
wait is under way. A `Shared` step is store work that the server can merge across callers.
"""

import asyncio
import contextlib
import functools
import inspect
import threading
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Iterator,
)
from dataclasses import dataclass
from types import GeneratorType
from typing import (
    Any,
    Concatenate,
    Generic,
    NamedTuple,
    ParamSpec,
    TypeAlias,
    TypeVar,
    get_args,
    overload,
)

from answerseal.service._hooks import Hook
from answerseal.service._store.changes import Subscription

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    """Call the user's hook, and send back its result or throw in its exception."""

    hook: Hook
    args: tuple[Any, ...]


class Shared(NamedTuple):
    """Blocking work that can be done for several callers at once: a result for each item."""

    perform: Callable[[list[Any]], list[Any]]
    item: Any


@dataclass(frozen=True)
class Wait:
    """Pause until the store changes, or for `seconds`."""

    subscription: Subscription
    seconds: float


@dataclass(frozen=True)
class Emit(Generic[T]):
    """Hand items to the consumer of a stream."""

    items: list[T]


Flow: TypeAlias = Generator[Call | Shared | Wait, Any, T]
Stream: TypeAlias = Generator[Emit[T] | Wait, None, None]
Advance: TypeAlias = Callable[[Flow[Any], object, Exception | None], Awaitable[tuple[bool, Any]]]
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

    return _presented(method)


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

    return _presented(method)


def iterable(operation: _Method[P, Stream[T]]) -> _Method[P, Generator[T, None, None]]:
    @functools.wraps(operation)
    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        with contextlib.closing(operation(self._core, *args, **kwargs)) as stream:
            for step in stream:
                if isinstance(step, Emit):
                    yield from step.items
                else:
                    _perform(step)

    return _presented(method, Iterator)


def async_iterable(operation: _Method[P, Stream[T]]) -> _Method[P, AsyncGenerator[T, None]]:
    @functools.wraps(operation)
    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> AsyncGenerator[T, None]:
        return iterate_async(operation(self._core, *args, **kwargs))

    return _presented(method, AsyncIterator)


def _presented(method: T, stream: Any = None) -> T:
    """Have `help` show what the caller gets, and not the steps behind it."""
    shown: Any = method
    signature = inspect.signature(shown)
    if inspect.isgeneratorfunction(shown.__wrapped__):
        steps, _, result = get_args(signature.return_annotation)
        if stream:
            result = stream[get_args(get_args(steps)[0])]
        shown.__signature__ = signature.replace(return_annotation=result)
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
        done, value = _advance(flow, None, None)
        while not done:
            reply, failure = None, None
            try:
                reply = _perform(value)
            except Exception as error:
                failure = error
            done, value = _advance(flow, reply, failure)
    result: T = value
    return result


async def run_async(flow: Flow[T], advance: Advance | None = None) -> T:
    """`advance` runs the code between steps off the loop. By default it has a thread to itself."""
    advance = advance or (lambda *args: asyncio.to_thread(_advance, *args))
    try:
        done, value = await advance(flow, None, None)
        while not done:
            reply, failure = None, None
            try:
                reply = await _perform_async(value)
            except Exception as error:
                failure = error
            done, value = await advance(flow, reply, failure)
    finally:
        _close(flow)
    result: T = value
    return result


def send(flow: Flow[Any], reply: object, error: Exception | None) -> tuple[bool, Any]:
    """Give a flow its last step's outcome. Gives True and its result, or False and a step."""
    try:
        return False, flow.send(reply) if error is None else flow.throw(error)
    except StopIteration as stop:
        return True, stop.value


def _advance(flow: Flow[Any], reply: object, error: Exception | None) -> tuple[bool, Any]:
    """`send`, on past the steps that only need a thread."""
    while True:
        done, step = send(flow, reply, error)
        if done or not isinstance(step, Shared):
            return done, step
        try:
            [reply], error = step.perform([step.item]), None
        except Exception as failure:
            error = failure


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
