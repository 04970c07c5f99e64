"""The sequence that every guarded call goes through, whoever hosts the tool.

1. `review` evaluates the rule, makes the request, and says where the call stands.
2. `claim` has the worker verify the signed record against the call and the rule. It passes once.
3. The host runs the tool, and `keep` stores the result for a replay.

Decisions come from signed records, never from a resume. Demands come from the gate's own rules,
never from the stored request. Every method but `wait_async` blocks briefly, so async callers put
it on a thread.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from answerseal._errors import InvalidInputError, VerificationError
from answerseal._model import Occurrence, Question, Responder, ToolCall
from answerseal._model.tool_call import Args
from answerseal._worker import BaseAsyncWorker, BaseWorker, arguments, as_async, as_blocking
from answerseal._worker.errors import ClaimError, ConflictError, RunError, ServiceError
from answerseal._worker.values import ApprovalState
from answerseal.integrations import _questions, _scope, _steps
from answerseal.integrations._errors import TurnAbortedError
from answerseal.integrations._rules import (
    ASK_QUESTION,
    Options,
    Place,
    Rule,
    RuleFailedError,
    Rules,
    log,
)
from answerseal.integrations._schemas import Parameters, Schema
from answerseal.integrations._steps import (
    Approved,
    Exempt,
    Pause,
    Replay,
    Step,
    Stop,
    Tell,
)

_REFUSALS = {
    "deny": "Not run: a person denied this call.",
    "timed_out": "Not run: nobody decided on this call in time.",
    "cancelled": "Not run: the request for approval was cancelled.",
}


class GateCore:
    def __init__(
        self,
        worker: BaseWorker | BaseAsyncWorker,
        options: Mapping[str, Any],
        known: Collection[str] = tuple(Options.__annotations__),
    ) -> None:
        self._worker = as_blocking(worker)
        self._async_worker = as_async(worker)
        self.rules = Rules(options, known)

    def review(self, place: Place, name: str, args: Args, tool: Parameters) -> Step:
        """Request approval if the call needs it, and say where it stands. It claims nothing."""
        if self.rules.asks(name):
            return self._ask_from_model(place, args)
        state = self._state(place.at)
        if state == "revoked":
            return self._under_a_revoked_key(place, name)
        if state is not None and state.decision is not None and state.status == "abort":
            return Stop(place.at, state.decision.reason)
        try:
            call = ToolCall(name, args)
            if state is not None and state.request.call != call:
                return Tell(_steps.CHANGED)
            if state is not None and state.claimed:
                return _replay(state)
            parsed = tool.parse(call, False)
            rule = self.rules.rule(place, call, parsed, tool.bare_schema)
        except InvalidInputError as error:
            return Tell(f"Not run: the arguments are invalid. {error}")
        except RuleFailedError:
            return Tell(_steps.RULE_FAILED)
        if rule is False:
            if state is None:
                self._check_exempt_above(place, call, parsed, tool)
                return Exempt(call)
            rule = place.defaults  # Once a person has been asked, their decision stands.
        elif refusal := self._request(place, call, rule, tool):
            return refusal
        if state is not None and state.withdrawn:
            return self._unless_cancelled(place, Tell(_REFUSALS["cancelled"]))
        if state is None or state.decision is None:
            return Pause((place.at,))
        if state.call is None:
            text = _REFUSALS[state.status] + _steps.because(state.decision.reason)
            return self._unless_cancelled(place, Tell(text))
        if state.call == call:
            return Approved(call, False, rule)
        return self._review_edit(place, state.call, rule, state.decision.responder, tool)

    def _state(self, at: Occurrence) -> ApprovalState | Literal["revoked"] | None:
        """A record under a revoked key never verifies again, so raising would block for good."""
        try:
            return self._worker.get_approval(at)
        except VerificationError as error:
            if error.code != "revoked_key":
                raise
        return "revoked"

    def _under_a_revoked_key(self, place: Place, name: str) -> Tell | Stop:
        """A claim of such a record cannot pass, and its refusal says whether an earlier one did."""
        try:
            self._worker.claim(place.at, ToolCall(name, {}))
        except ClaimError as error:
            if error.code == "revoked_key":
                return self._unless_cancelled(place, Tell(_steps.REVOKED))
        return Tell(_steps.UNKNOWN, "unknown")

    def _check_exempt_above(
        self, place: Place, call: ToolCall, args: Mapping[str, Any], tool: Parameters
    ) -> None:
        """A sub-agent's own gate cannot exempt a call that an agent above it would hold."""
        scope = _scope.current()
        for guard in scope.guards:
            if guard.rules is self.rules:
                continue
            above = guard.rules.place(place.at, guard.caller or place.caller)
            with suppress(RuleFailedError):  # A rule that fails exempts nothing.
                if guard.rules.rule(above, call, args, tool.bare_schema) is False:
                    continue
            problem = (
                f"exempts a call of {call.name!r} that the gate of an agent above would hold, so "
                "it was not run. Give both agents the same rule"
            )
            raise scope.halt(InvalidInputError("approve", problem))

    def _request(
        self, place: Place, call: ToolCall, rule: Rule, tool: Parameters
    ) -> Tell | Stop | None:
        try:
            self._worker.request_approval(
                place.at,
                call,
                run_id=place.run_id,
                allow_edits=bool(rule.allow_edits),
                timeout=rule.timeout,
                responders=rule.responders,
                policy=rule.policy,
                context=rule.context,
                edit_schema=_for_edges(tool.schema) if rule.allow_edits else None,
            )
        except (ConflictError, RunError) as error:
            return self._cannot_request(place, error, "Not run")
        return None

    def _review_edit(
        self, place: Place, edit: ToolCall, rule: Rule, editor: Responder | None, tool: Parameters
    ) -> Approved | Tell:
        """An edit must satisfy the rule of the proposed call, and its own rule as well."""
        try:
            parsed = tool.parse(edit, True)
            own = self.rules.rule(place, edit, parsed, tool.bare_schema, strict=True)
        except InvalidInputError as error:
            return _steps.invalid_edit(error)
        except RuleFailedError:
            return _steps.invalid_edit("The tool's rule could not be evaluated on it.")
        if not all(each.allow_edits and _allows(each, editor) for each in (rule, own or rule)):
            return _steps.forbidden_edit(edit)
        # The claim reads the record again, and must find the editor whom both rules allow.
        return Approved(edit, True, Rule(responders=[editor] if editor else None))

    def edit_of(self, place: Place, call: ToolCall) -> ToolCall | None:
        """What was approved in place of exactly this call, if it was edited."""
        state = self._state(place.at)
        if not isinstance(state, ApprovalState) or state.request.call != call or state.call == call:
            return None
        return state.call

    def claim(self, place: Place, step: Step) -> Step:
        """Claim an `Approved` step, once, and run the tool only if it comes back. Others pass."""
        if not isinstance(step, Approved):
            return step
        try:
            approval = self._worker.claim(
                place.at, step.call, responders=step.rule.responders, policy=step.rule.policy
            )
        except ClaimError as error:
            state = self._worker.get_approval(place.at)
            if error.code == "already_claimed" and state is not None:
                return _replay(state)
            return self._unless_cancelled(place, Tell(f"Not run: {error.detail}."))
        return replace(step, approval=approval)

    def keep(self, at: Occurrence, encode: Callable[[], object]) -> None:
        """Store a result for replays. The tool has run, so no failure here may lose its result."""
        try:
            try:
                self._worker.store_result(at, {"result": encode()})
            except ServiceError:
                raise
            except Exception:  # Encoding runs the result's own code, which may raise anything.
                self._worker.store_result(at, {})
        except ServiceError as error:
            if error.code != "not_claimed":  # An exempt call has no replay.
                log.warning("the result at occurrence %s was not stored: %s", at.id, error.code)

    def _ask_from_model(self, place: Place, args: Args) -> Pause | Tell | Stop:
        try:
            return self.ask(place, _questions.parse(ToolCall(ASK_QUESTION, args)))
        except InvalidInputError as error:
            return Tell(f"Not asked: the arguments are invalid. {error}")

    def ask(self, place: Place, questions: Sequence[Question]) -> Pause | Tell | Stop:
        """Store one call's questions, and report once all are settled."""
        try:
            requests = self._worker.ask(
                questions,
                conversation_id=place.at.conversation_id,
                turn_id=place.at.turn_id,
                call_id=place.at.call_id,
                tenant_id=place.at.tenant_id,
                run_id=place.run_id,
                timeout=place.defaults.timeout,
                responders=place.defaults.responders,
                context=place.defaults.context,
            )
        except (ConflictError, RunError) as error:
            return self._cannot_request(place, error, "Not asked")
        occurrences = tuple(replace(place.at, index=index) for index in range(len(requests)))
        states = list(map(self._worker.get_answer, occurrences, questions))
        if any(state and state.withdrawn for state in states):
            return self._unless_cancelled(place, Tell("Not answered: the question was cancelled."))
        answers = tuple(state.answer for state in states if state and state.answer)
        if len(answers) < len(questions):
            return Pause(occurrences)
        replies = (answer for answer in answers if answer.state in ("answered", "declined"))
        if not all(_allows(place.defaults, answer.responder) for answer in replies):
            return Tell("Not answered: the reply came from someone who may not give it.")
        return self._unless_cancelled(place, Tell(_questions.report(answers), "done", answers))

    def requests_at(self, at: Occurrence) -> list[Occurrence]:
        """The requests that one call has made, decided or not."""
        if self._state(at) is not None:
            return [at]
        found: list[Occurrence] = []
        while self._worker.get_answer(question := replace(at, index=len(found))):
            found.append(question)
        return found

    def withdraw(self, at: Occurrence) -> bool:
        """Take back whatever one call has open."""
        withdrawn = [self._worker.withdraw(each) for each in self.requests_at(at)]
        return any(withdrawn)

    def withdraw_all(self, conversation_id: str, tenant_id: str) -> int:
        """Take back a conversation's open requests that this gate could have made."""
        requests = self._worker.pending(conversation_id=conversation_id, tenant_id=tenant_id)
        return sum(
            self._worker.withdraw(request.occurrence)
            for request in requests
            if (self.rules.chooses(request.call.name) if request.call else self.rules.asks())
        )

    def withdraws_stale(self) -> bool:
        """A sub-agent's prompt is no new message from the user."""
        return self.rules.withdraw_stale and not _scope.current().in_tool

    def on_new_message(self, caller: object, conversation_id: object) -> None:
        """What is still open would never run. A run that needs no approval must not fail here."""
        if conversation_id and self.withdraws_stale():
            try:
                self.withdraw_all(str(conversation_id), self.rules.setting("tenant_id", caller, ""))
            except Exception as error:
                log.warning("open requests were not withdrawn: %s", type(error).__name__)

    def raise_if_a_branch_aborted(self, waiting: Sequence[Occurrence]) -> None:
        """Sub-agents that run side by side have turns of their own. One abort ends them all."""
        if len({at.turn_id for at in waiting}) < 2:
            return
        for at in waiting:
            state = self._state(at)
            if (
                isinstance(state, ApprovalState)
                and state.decision is not None
                and state.status == "abort"
            ):
                for other in waiting:
                    self._worker.withdraw(other)
                raise TurnAbortedError(at, state.decision.reason)

    def wait(self, occurrences: Sequence[Occurrence], seconds: float | None) -> bool:
        return self._worker.wait(occurrences, timeout=seconds)

    async def wait_async(self, occurrences: Sequence[Occurrence], seconds: float | None) -> bool:
        return await self._async_worker.wait(occurrences, timeout=seconds)

    def _cannot_request(self, place: Place, error: ServiceError, lead: str) -> Tell | Stop:
        step = self._unless_cancelled(place, Tell(f"{lead}: {error.detail}."))
        if isinstance(step, Tell) and error.code in ("lease_lost", "run_ended"):
            raise error  # The run is not this worker's, so its model must not carry on either.
        return step

    def _unless_cancelled(self, place: Place, step: Tell) -> Tell | Stop:
        if self._worker.turn_stopped(place.at) == "cancelled":
            return Stop(place.at, "")
        if place.run_id is not None:
            run = self._worker.get_run(run_id=place.run_id, tenant_id=place.at.tenant_id)
            if run is not None and run.cancelled:
                return Stop(place.at, "")
        return step


def _allows(rule: Rule, who: Responder | None) -> bool:
    return arguments.is_among(who, rule.responders)


def _for_edges(schema: Schema | None) -> dict[str, Any] | None:
    """The schema only helps an edge, so one that is too large to send is left out."""
    with suppress(InvalidInputError):
        return arguments.edit_schema(schema)
    return None


def _replay(state: ApprovalState) -> Replay | Tell:
    if not state.has_result or state.call is None:
        return Tell(_steps.UNKNOWN, "unknown")
    if isinstance(state.result, dict) and "result" in state.result:
        return Replay(state.call, state.call != state.request.call, state.result["result"])
    return Tell(_steps.NOT_KEPT, "done")
