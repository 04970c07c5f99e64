"""Approvals and questions for the Claude Agent SDK.

options = ClaudeAgentOptions(hooks=approval_hooks(worker, approve=["Bash"], ask_question=True))
"""

import asyncio
import logging
from typing import Any, Unpack

from answerseal.integrations._errors import missing_extra

try:
    from claude_agent_sdk import HookContext, HookInput, HookMatcher
    from claude_agent_sdk.types import HookEvent
except ImportError as error:
    raise missing_extra("claude", error) from None

from answerseal._errors import AnswersealError
from answerseal._gate.options import GuardOptions
from answerseal._worker import BaseAsyncWorker, BaseWorker
from answerseal.integrations._claude.hook import PreToolUse, deny

__all__ = ["approval_hooks"]

_log = logging.getLogger("answerseal.integrations")

# After `wait`, the hook denies within the first margin whatever hangs. The host allows the second.
_OWN_MARGIN, _HOST_MARGIN = 10, 30


def approval_hooks(
    worker: BaseWorker | BaseAsyncWorker,
    *,
    wait: float = 600,
    ask_question: bool = False,
    **options: Unpack[GuardOptions],
) -> dict[HookEvent, list[HookMatcher]]:
    """The `hooks` of `ClaudeAgentOptions` that hold chosen tools until a person approves.

    After `wait` seconds without a decision, the call is denied and its request withdrawn. Every
    failure is a denial too. A tool that is not chosen gets no decision, so the SDK's own
    permissions apply. `ask_question=True` sends `AskUserQuestion` to the edges. docs/claude.md
    lists the other options. Raises `InvalidInputError` naming the option.
    """
    hook = PreToolUse(
        worker, options, agent="Claude Agent SDK", wait=wait, ask_question=ask_question
    )

    async def pre_tool_use(event: HookInput, _id: str | None, _context: HookContext) -> Any:
        async def decide() -> dict[str, Any]:
            hook.check_project(event)
            return await hook.decide(event)

        decision = asyncio.ensure_future(decide())
        try:
            # Not `wait_for`, which would go on to wait for a withdrawal that hangs as well.
            if not (await asyncio.wait([decision], timeout=wait + _OWN_MARGIN))[0]:
                return deny("Not run: the approval service did not answer in time.")
            output = decision.result()
        except Exception as error:
            # Our own errors hold no secrets. Anything else may quote the arguments.
            cause = str(error) if isinstance(error, AnswersealError) else type(error).__name__
            _log.error("a tool call was denied, because the hook failed: %s", cause)
            return deny(f"Not run: its approval could not be checked. {cause}")
        finally:
            decision.cancel()
        # The SDK spells this one member differently, because Python reserves the word.
        return {"continue_" if key == "continue" else key: value for key, value in output.items()}

    timeout = wait + _HOST_MARGIN
    return {"PreToolUse": [HookMatcher(hooks=[pre_tool_use], timeout=timeout, on_failure="block")]}
