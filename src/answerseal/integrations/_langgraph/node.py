"""The `ToolNode` for a graph of one's own.

LangGraph runs a paused node again from its start, and a `ToolNode` runs all of a step's calls. So
a call that needs no approval would run once more at each pause of a sibling.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, NoReturn

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

from answerseal._gate.steps import Pause
from answerseal._threads import on_thread


class PatientToolNode(ToolNode):
    """Starts none of a step's calls while one of them waits for a person.

    `pause_of` makes a call's request, and gives the pause if it must wait. It claims nothing.
    """

    def __init__(
        self,
        tools: Sequence[Any],
        pause_of: Callable[[ToolCallRequest], Pause | None],
        **wrappers: Any,
    ) -> None:
        def look(request: ToolCallRequest, _: object) -> ToolMessage:
            return ToolMessage("", tool_call_id="", artifact=pause_of(request))

        super().__init__(tools, **wrappers)
        # This stand-in finds the step's calls as the real node does, and runs no tool.
        self._rehearsal = ToolNode(tools, wrap_tool_call=look, handle_tool_errors=False)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        self._wait_for_all(input, config)
        return super().invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        await on_thread(self._wait_for_all, input, config)
        return await super().ainvoke(input, config, **kwargs)

    def _wait_for_all(self, input: Any, config: RunnableConfig | None) -> None:
        found = self._rehearsal.invoke(input, config)
        pauses = [
            each.artifact for each in (found["messages"] if isinstance(found, Mapping) else found)
        ]
        if waiting := tuple(at for each in pauses if each for at in each.occurrences):
            pause(Pause(waiting))


def pause(step: Pause) -> NoReturn:
    """Old resume values come back one by one and decide nothing. The last call raises."""
    while True:
        interrupt(step.to_dict())


class Siblings:
    """Holds back a call's pause or error until the other calls of its step have finished.

    An async `ToolNode` raises the first at once. A resume would then find a sibling claimed with
    no result, and report its outcome as unknown.
    """

    def __init__(self) -> None:
        self._starting: dict[object, list[asyncio.Event]] = {}

    @asynccontextmanager
    async def together(self, request: ToolCallRequest) -> AsyncIterator[None]:
        key = asyncio.get_running_loop(), id(request.runtime.execution_info)
        step, finished = self._starting.setdefault(key, []), asyncio.Event()
        step.append(finished)
        try:
            try:
                await asyncio.sleep(0)  # the step's tasks were made together, and now all join
                yield
            finally:
                finished.set()
                if self._starting.get(key) is step:
                    del self._starting[key]
        except Exception:
            for sibling in step:
                await sibling.wait()
            raise
