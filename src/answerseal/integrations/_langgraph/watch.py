"""Stops a chosen LangChain tool that starts beneath a guarded agent without passing a gate.

A sub-agent inherits its parent's tools and not its middleware. LangChain adds the callback handler
in `_WATCH` to everything that starts in its context, and `on_tool_start` comes before the tool.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp
from pydantic_core import to_jsonable_python

from answerseal._errors import InvalidInputError
from answerseal._gate import scope
from answerseal._gate.errors import TurnAbortedError
from answerseal._gate.judging import Judge
from answerseal._gate.scope import EnclosingGate, Nesting


class AbortedError(TurnAbortedError, GraphBubbleUp):
    """Retry and fallback middleware, and a `ToolNode`'s error handling, let this kind through."""


class _UnguardedError(InvalidInputError, GraphBubbleUp):
    pass


@dataclass
class _Admission:
    """The gate's leave for one call of the tool `name`. `runs` holds the starts that it covered."""

    name: str
    args: dict[str, Any] = field(default_factory=dict)
    runs: list[UUID] = field(default_factory=list)

    def covers(self, name: str, run: UUID, parent: UUID | None, args: dict[str, Any]) -> bool:
        """The first start of that name is the admitted call.

        A wrapper may hand the call on, once, to a tool of the same name with the same arguments.
        """
        if name != self.name:
            return False
        if not self.runs:
            self.args = dict(args)
            self.runs.append(run)
        elif parent == self.runs[-1] and _repeats(args, self.args):
            self.runs.append(run)
        return run in self.runs  # The watch of each enclosing scope asks about the same start.


def _repeats(args: dict[str, Any], admitted: dict[str, Any]) -> bool:
    """Validation may have added defaults, and turned text into dates or the like."""
    try:
        return all(
            name in args and to_jsonable_python(args[name]) == value
            for name, value in admitted.items()
        )
    except ValueError:
        return False


class _ToolWatch(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self, entered: Nesting) -> None:
        self._scope = entered

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        self._scope.raise_if_halted()

    def on_tool_start(
        self,
        serialized: dict[str, Any],
        *_: Any,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        inputs: dict[str, Any] | None = None,
        **__: Any,
    ) -> None:
        self._scope.raise_if_halted()
        name, admission = serialized["name"], _ADMITTED.get()
        if admission and admission.covers(name, run_id, parent_run_id, inputs or {}):
            return
        if self._scope.chooses(name):
            problem = (
                f"names {name!r}, which was called beneath the guarded agent without passing the "
                "gate, and was not run. Give the sub-agent the ApprovalMiddleware too (with "
                "deepagents, list it in each of `subagents`, the general-purpose one included), "
                "or use its `tool_node`"
            )
            raise self._scope.halt(_UnguardedError("approve", problem))


_WATCH: ContextVar[_ToolWatch | None] = ContextVar("answerseal_watch", default=None)
_ADMITTED: ContextVar[_Admission | None] = ContextVar("answerseal_pass", default=None)
register_configure_hook(_WATCH, inheritable=True)


def require_watched() -> None:
    """The second check: a release that no longer hands the watch down stops the run."""
    token = _WATCH.set(probe := _ToolWatch(Nesting()))
    try:
        inherited = CallbackManager.configure().inheritable_handlers
    finally:
        _WATCH.reset(token)
    if probe not in inherited:
        problem = (
            "no longer gives sub-agents the handler through which answerseal watches them, so one "
            "could pass the gate by. Install a release that the [langgraph] extra allows"
        )
        raise scope.current().halt(_UnguardedError("langchain_core", problem))


def check_names(judge: Judge, tools: set[str]) -> None:
    try:
        judge.check_names(tools)
    except InvalidInputError as error:
        raise scope.current().halt(_UnguardedError(error.field, error.problem)) from None


@contextmanager
def watched(guard: EnclosingGate, *, in_tool: bool = True) -> Iterator[None]:
    with scope.entered([guard], in_tool=in_tool) as entered:
        token = _WATCH.set(_ToolWatch(entered))
        try:
            yield
        finally:
            _WATCH.reset(token)


@contextmanager
def admitted(name: str) -> Iterator[None]:
    """Let one call of this tool past the watch."""
    token = _ADMITTED.set(_Admission(name))
    try:
        yield
    finally:
        _ADMITTED.reset(token)
