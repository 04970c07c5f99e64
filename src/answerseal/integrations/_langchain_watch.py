"""Stops a chosen LangChain tool that starts beneath a guarded agent without passing a gate.

A sub-agent inherits its parent's tools and not its middleware. LangChain adds the callback handler
in `_WATCH` to everything that starts in its context, and `on_tool_start` comes before the tool.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp

from answerseal._errors import InvalidInputError
from answerseal.integrations import _scope
from answerseal.integrations._errors import TurnAbortedError
from answerseal.integrations._scope import Guard, Scope


class AbortedError(TurnAbortedError, GraphBubbleUp):
    """Retry and fallback middleware, and a `ToolNode`'s error handling, let this kind through."""


class _UnguardedError(InvalidInputError, GraphBubbleUp):
    pass


class _Watch(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        self._scope.raise_if_halted()

    def on_tool_start(self, serialized: dict[str, Any], *_: Any, run_id: UUID, **__: Any) -> None:
        self._scope.raise_if_halted()
        name, admitted = serialized["name"], _ADMITTED.get() or {}
        # Only the first start of that name is the admitted one. Others are calls from within it.
        if name in admitted and admitted[name] in (None, run_id):
            admitted[name] = run_id
        elif self._scope.chooses(name):
            problem = (
                f"names {name!r}, which was called beneath the guarded agent without passing the "
                "gate, and was not run. Give the sub-agent the ApprovalMiddleware too (with "
                "deepagents, list it in each of `subagents`, the general-purpose one included), "
                "or use its `tool_node`"
            )
            raise self._scope.halt(_UnguardedError("approve", problem))


_WATCH: ContextVar[_Watch | None] = ContextVar("answerseal_watch", default=None)
_ADMITTED: ContextVar[dict[str, UUID | None] | None] = ContextVar("answerseal_pass", default=None)
register_configure_hook(_WATCH, inheritable=True)


@contextmanager
def watched(guard: Guard, *, in_tool: bool = True) -> Iterator[None]:
    with _scope.entered([guard], in_tool=in_tool) as scope:
        token = _WATCH.set(_Watch(scope))
        try:
            yield
        finally:
            _WATCH.reset(token)


@contextmanager
def admitted(name: str) -> Iterator[None]:
    """Let one start of this tool past the watch."""
    token = _ADMITTED.set({name: None})
    try:
        yield
    finally:
        _ADMITTED.reset(token)
