"""A `PreToolUse` hook's decision, for Claude Code's command hook and for the Agent SDK alike.

The host carries on when a hook fails or takes too long. So this one always ends in time, and a
request that it stops waiting for is withdrawn: nobody is left to act on its approval.
"""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from answerseal._errors import AnswersealError, InvalidInputError
from answerseal._gate import parameters, steps
from answerseal._gate.choices import rules_of
from answerseal._gate.core import GateCore
from answerseal._gate.errors import TurnAbortedError
from answerseal._gate.gate_result import is_claimed
from answerseal._gate.options import GuardOptions, Place
from answerseal._gate.parameters import Parameters
from answerseal._gate.steps import Approved, Pause, Step, Tell, because
from answerseal._model import Occurrence, Question, ToolCall, fields
from answerseal._model.tool_call import Args
from answerseal._rules import claude
from answerseal._rules.demands import Refusal
from answerseal._threads import on_thread
from answerseal._wire.values import RequestContext
from answerseal._worker import BaseAsyncWorker, BaseWorker, arguments, outages
from answerseal.integrations._claude import edits

log = logging.getLogger("answerseal.integrations")

ASK_USER_QUESTION = "AskUserQuestion"
# A request outlives its hook's wait by this much, in case the hook is killed before it withdraws.
_SPARE_SECONDS = 10
_EDITED = (
    "Not run: a person edited this call, and approved the edit. "
    "To run it, call the tool again with exactly these arguments: "
)


class PreToolUse:
    """The options are the gate's. Functions among them are given the hook's input.

    `on_wait` is told the occurrence of a request that a person has yet to decide.
    """

    def __init__(
        self,
        worker: BaseWorker | BaseAsyncWorker,
        options: Mapping[str, Any],
        *,
        agent: str,
        wait: float,
        ask_question: bool = False,
        on_wait: Callable[[Occurrence], None] = lambda _: None,
    ) -> None:
        self._wait, self._on_wait = arguments.seconds("wait", wait), on_wait
        defaults: dict[str, Any] = {
            "timeout": wait + _SPARE_SECONDS,
            "context": lambda event: _context(event, agent),
            "cwd": claude.cwd_of,
            "ask_question": ask_question,
        }
        options = {**options, "approve": claude.adapted(rules_of(options.get("approve", ())))}
        self._gate = GateCore(
            worker, options, GuardOptions.__annotations__, tools_are_known=False, defaults=defaults
        )
        # A call that a rules file allows asks the store nothing, so aborts are remembered here.
        self._stopped: deque[tuple[object, object]] = deque(maxlen=1000)
        self._sessions_in_project: deque[object] = deque(maxlen=1000)

    async def decide(self, event: Mapping[str, Any]) -> dict[str, Any]:
        """The hook's output, which is empty where we have no say. Every failure is raised."""
        gate, name = self._gate, fields.instance("tool_name", event.get("tool_name"), str)
        asks = gate.judge.asks() and name == ASK_USER_QUESTION
        if not (asks or gate.judge.chooses(name)):
            return {}
        args = fields.instance("tool_input", event.get("tool_input"), dict)
        turn = event.get("session_id"), event.get("prompt_id")
        if not asks and turn not in self._stopped:
            verdict = await on_thread(gate.judge.settles_alone, name, args, event)
            if verdict is not None:
                return refuse(verdict) if isinstance(verdict, Refusal) else {}
        at, settled = self._occurrence(event), False
        place, tool = gate.settings.place(at, event), parameters.of_function(None, None)
        review: Callable[[], Step] = partial(self._review, event, place, name, args, tool)
        try:
            if not asks and (earlier := await on_thread(self._edited_to, event, at, name, args)):
                place = gate.settings.place(earlier[0], event)
                review = partial(gate.review, place, name, earlier[1].args, tool)
            if asks:
                review = partial(gate.ask, place, _questions(args))
            with outages.within(self._wait + _SPARE_SECONDS / 2):
                result = await gate.settle_async(place, review, self._wait)
            settled = result.status != "pending"
        except TurnAbortedError as error:
            settled = True
            self._stopped.extend([turn] if event.get("prompt_id") else [])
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
        if not is_claimed(result):  # A rule exempts these arguments.
            return {}
        note = {"additionalContext": result.message} if result.message else {}
        how = "Covered by a grant" if result.grants else "Approved"
        reason = f"{how} in answerseal, at occurrence {place.at.id}."
        return _output("allow", reason, updatedInput=result.call.args, **note)

    def _review(
        self, event: Mapping[str, Any], place: Place, name: str, args: Args, tool: Parameters
    ) -> Step:
        """The host may ignore new arguments and run the old. So the model must make the edit."""
        step = self._gate.review(place, name, args, tool)
        if isinstance(step, Pause):
            self._on_wait(place.at)
        if not (isinstance(step, Approved) and step.edited):
            return step
        edits.note(_key(event, place.at, step.call), place.at.call_id)
        return Tell(_EDITED + step.call.args_json + because(step.reason))

    def _edited_to(
        self, event: Mapping[str, Any], at: Occurrence, name: str, args: Args
    ) -> tuple[Occurrence, ToolCall] | None:
        """The request, and its call, of which a person has made this very call by an edit."""
        try:
            call = ToolCall(name, args)
        except InvalidInputError:
            return None
        if (call_id := edits.take(_key(event, at, call))) is None:
            return None
        turn_id = at.turn_id if event.get("prompt_id") else call_id
        found = self._gate.situation(earlier := replace(at, turn_id=turn_id, call_id=call_id))
        proposed = None if found.state is None else found.state.request.call
        return (
            (earlier, proposed) if proposed and found.edit == call and not found.claimed else None
        )

    def check_project(self, event: Mapping[str, Any]) -> None:
        """A host's own folder must not pass for that of an agent which it starts elsewhere."""
        rules, session = self._gate.judge.rules, event.get("session_id")
        if not rules.project_is_assumed or session in self._sessions_in_project:
            return
        if os.path.realpath(claude.cwd_of(event) or rules.project) != os.path.realpath(
            rules.project
        ):
            problem = "is not the folder in which the agent works; give that folder to load_rules"
            raise InvalidInputError("project", problem)
        self._sessions_in_project.append(session)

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
            tenant_id=self._gate.settings.tenant(event),
        )

    async def _withdraw(self, at: Occurrence) -> None:
        try:
            with outages.within(0):
                await on_thread(self._gate.withdraw, at)
        except AnswersealError as error:
            log.info("the request at %s was not withdrawn, and will time out: %s", at.id, error)


def _key(event: Mapping[str, Any], at: Occurrence, call: ToolCall) -> list[object]:
    where = (event.get(name) for name in ("prompt_id", "agent_id", "cwd"))
    return [at.tenant_id, at.conversation_id, *where, call.name, call.args_json]


def refuse(refusal: Refusal) -> dict[str, Any]:
    return deny(steps.refused(refusal).text)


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
