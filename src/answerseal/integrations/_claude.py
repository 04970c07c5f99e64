"""A `PreToolUse` hook's decision, for Claude Code's command hook and for the Agent SDK alike.

The host carries on when a hook fails or takes too long. So this one always ends in time, and a
request that it stops waiting for is withdrawn: nobody is left to act on its approval.
"""

import asyncio
import logging
from collections.abc import Mapping
from typing import Any

from answerseal._errors import AnswersealError, InvalidInputError
from answerseal._model import Occurrence, Question, fields
from answerseal._wire.values import RequestContext
from answerseal._worker import BaseAsyncWorker, BaseWorker, arguments
from answerseal.integrations import AsyncGate, TurnAbortedError
from answerseal.integrations._guard_options import split
from answerseal.integrations._steps import because

log = logging.getLogger("answerseal.integrations")

ASK_USER_QUESTION = "AskUserQuestion"
# A request outlives its hook's wait by this much, in case the hook is killed before it withdraws.
_SPARE_SECONDS = 10


class PreToolUse:
    """The options are the gate's. Functions among them are given the hook's input."""

    def __init__(
        self,
        worker: BaseWorker | BaseAsyncWorker,
        options: Mapping[str, Any],
        *,
        agent: str,
        wait: float,
        ask_question: bool = False,
    ) -> None:
        self._wait = arguments.seconds("wait", wait)
        given, self._tenant = split(options)
        defaults: dict[str, Any] = {
            "timeout": wait + _SPARE_SECONDS,
            "context": lambda event: _context(event, agent),
        }
        self._gate = AsyncGate(worker, ask_question=ask_question, **defaults | given)
        self._asks = ask_question

    async def decide(self, event: Mapping[str, Any]) -> dict[str, Any]:
        """The hook's output, which is empty where we have no say. Every failure is raised."""
        name = fields.instance("tool_name", event.get("tool_name"), str)
        asks = self._asks and name == ASK_USER_QUESTION
        if not (asks or self._gate.covers(name)):
            return {}
        at, settled = self._occurrence(event), False
        args = fields.instance("tool_input", event.get("tool_input"), dict)
        try:
            if asks:
                result = await self._gate.ask(at, _questions(args), wait=self._wait, caller=event)
            else:
                result = await self._gate.claim(at, (name, args), wait=self._wait, caller=event)
            settled = result.status != "pending"
        except TurnAbortedError as error:
            settled = True
            stop = "A person stopped this turn." + because(error.reason)
            return deny(f"Not run. {stop}") | {"continue": False, "stopReason": stop}
        finally:
            if not settled:
                await asyncio.shield(self._withdraw(at))

        if result.status == "pending":
            return deny("Not run: nobody decided in time, so the request was withdrawn.")
        if asks and result.status == "done":
            return _answered(args, result.value, result.message)
        if result.status != "allowed" or result.call is None:
            return deny(result.message)
        if result.approval is None:  # A rule exempts these arguments.
            return {}
        note = {"additionalContext": result.message} if result.message else {}
        reason = f"Approved in answerseal, at occurrence {at.id}."
        return _output("allow", reason, updatedInput=result.call.args, **note)

    def _occurrence(self, event: Mapping[str, Any]) -> Occurrence:
        def text(name: str) -> str:
            return arguments.identifier(name, event.get(name))

        agent = [text("agent_id")] if event.get("agent_id") else []
        call_id = "/".join([*agent, text("tool_use_id")])
        return Occurrence(
            conversation_id="claude/" + text("session_id"),
            # An abort stops a turn, and so the other calls that one prompt has led to.
            turn_id=text("prompt_id") if event.get("prompt_id") else call_id,
            call_id=call_id,
            tenant_id=self._tenant(event),
        )

    async def _withdraw(self, at: Occurrence) -> None:
        try:
            await self._gate.withdraw(at)
        except AnswersealError as error:
            log.info("the request at %s was not withdrawn, and will time out: %s", at.id, error)


def deny(reason: str) -> dict[str, Any]:
    return _output("deny", reason)


def _output(decision: str, reason: str, **more: object) -> dict[str, Any]:
    output = {"permissionDecision": decision, "permissionDecisionReason": reason, **more}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **output}}


def _context(event: Mapping[str, Any], agent: str) -> RequestContext:
    """The folder matters, because a command or a relative path means little without it."""
    folder, kind = event.get("cwd"), event.get("agent_type")
    return RequestContext(
        summary=f"Working in {str(folder)[:500]}" if folder else "",
        agent=f"{agent} ({str(kind)[:50]})" if kind else agent,
    )


def _questions(args: Mapping[str, Any]) -> list[Question]:
    questions = []
    for given in fields.instance("questions", args.get("questions"), list):
        options = [
            (fields.instance("options", option, dict).get("label"), option.get("description") or "")
            for option in fields.instance("questions", given, dict).get("options") or ()
        ]
        questions.append(
            Question(
                given.get("question"),
                options,  # type: ignore[arg-type]
                header=given.get("header") or "",
                multiple=bool(options and given.get("multiSelect")),
                allow_text=True,  # Claude's own dialogue always offers "Other".
            )
        )
    if len({question.prompt for question in questions}) < len(questions):
        raise InvalidInputError("questions", "has two with one text, by which answers are keyed")
    return questions


def _answered(args: Mapping[str, Any], answers: Any, report: str) -> dict[str, Any]:
    if any(answer.state != "answered" for answer in answers):
        return deny(f"Not every question was answered: {report}")
    texts = {a.question.prompt: ", ".join(filter(None, [*a.labels, a.text])) for a in answers}
    updated = {"questions": args["questions"], "answers": texts}
    return _output("allow", "Answered in answerseal.", updatedInput=updated)
