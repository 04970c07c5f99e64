"""What runs beneath a guarded agent: its tools, and the agents and tools that those start.

An adapter enters a scope around each tool of its agent. A scope is a context variable, so tasks
and the frameworks' threads inherit it. It carries two things past code that knows nothing of us:

- Downwards, the rules in force. A chosen tool that has no gate of its own is stopped.
- Upwards, an abort or such a stop. `halt` notes the error in every enclosing scope, and each
  raises it on leaving, so no retry, fallback or error handler in between can swallow it.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from answerseal._errors import AnswersealError
from answerseal._gate.errors import TurnAbortedError
from answerseal._model import Occurrence

if TYPE_CHECKING:
    from answerseal._gate.core import GateCore
    from answerseal._gate.judging import Judge

E = TypeVar("E", bound=AnswersealError)


@dataclass(frozen=True)
class EnclosingGate:
    """A gate's rules, and the caller's context that they are evaluated with, if it is known."""

    judge: "Judge"
    caller: object


@dataclass(eq=False)
class Nesting:
    """One tool call, or one whole run, in which case `in_tool` may be false.

    `guards` holds those of the outer scopes too. `pauses` holds the requests that an agent started
    here has paused on, where its framework does not pass a pause upwards.
    """

    outer: "Nesting | None" = None
    guards: tuple[EnclosingGate, ...] = ()
    in_tool: bool = False
    error: AnswersealError | None = None
    pauses: "dict[Occurrence, GateCore]" = field(default_factory=dict)

    def chooses(self, name: str) -> bool:
        return any(guard.judge.chooses(name) for guard in self.guards)

    def halt(self, error: E) -> E:
        """Note the error here and above, and give it back to be raised."""
        if self.outer is not None:
            self.error = self.error or error
            self.outer.halt(error)
        return error

    def raise_if_halted(self) -> None:
        if self.error is not None:
            raise self.error
        if self.outer is not None:
            self.outer.raise_if_halted()


_CURRENT: ContextVar[Nesting | None] = ContextVar("answerseal_scope", default=None)


def current() -> Nesting:
    """The innermost scope, or an empty one outside them all."""
    return _CURRENT.get() or Nesting()


@contextmanager
def entered(guards: Iterable[EnclosingGate], *, in_tool: bool = True) -> Iterator[Nesting]:
    outer = current()
    scope = Nesting(outer, (*outer.guards, *guards), outer.in_tool or in_tool)
    token = _CURRENT.set(scope)
    try:
        yield scope
    except TurnAbortedError as error:
        scope.halt(error)
        raise
    except Exception as error:
        if scope.error is None or scope.error is error:
            raise
    finally:
        _CURRENT.reset(token)
    if scope.error is not None:
        raise scope.error
