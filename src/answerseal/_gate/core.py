"""The sequence that every guarded call goes through, whoever hosts the tool.

1. `review` judges the call, makes the request if it needs one, and says where it stands.
2. `claim` has the worker verify the signed record against the call and the demand. It passes once.
   A call that live grants cover makes no request, and is claimed under those.
3. The host runs the tool, and `keep` stores the result for a replay.

Each method blocks briefly, but for those that wait and those that end in `_async`.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from answerseal._errors import AnswersealError, InvalidInputError
from answerseal._gate import questions, scope, steps
from answerseal._gate.choices import log
from answerseal._gate.errors import TurnAbortedError
from answerseal._gate.gate_result import GateResult, result_of
from answerseal._gate.judging import Judge, as_requested
from answerseal._gate.next_step import Invalid, Judged, next_step, replay, stopped
from answerseal._gate.options import Place, explained, merged, refuse_unknown
from answerseal._gate.parameters import Parameters
from answerseal._gate.rosters import Roster, Rosters
from answerseal._gate.steps import Approved, Covered, MakeRequest, Pause, Replay, Step, Stop, Tell
from answerseal._model import Occurrence, Question, ToolCall, stored
from answerseal._model.scope import Scope
from answerseal._model.tool_call import Args
from answerseal._rules.demands import Demand
from answerseal._rules.verdict import Ask
from answerseal._threads import Lane, on_thread
from answerseal._worker import (
    BaseAsyncWorker,
    BaseWorker,
    arguments,
    as_async,
    as_blocking,
    gating,
    outages,
)
from answerseal._worker.covering import Terms, Use
from answerseal._worker.errors import (
    ClaimError,
    ConflictError,
    NotAllowedError,
    RunError,
    ServiceError,
)
from answerseal._worker.gating import Situation
from answerseal.grants import VerifiedGrant
from answerseal.policy import Policy

_CALLS_AT_ONCE = 64
_NOBODY = (
    "nobody may decide on %r, because the `responders` function gave none for this caller. Have it "
    "give the people who decide for callers that it does not know"
)


class GateCore:
    def __init__(
        self,
        worker: BaseWorker | BaseAsyncWorker,
        options: Mapping[str, Any],
        known: Collection[str],
        *,
        tools_are_known: bool,
        defaults: Mapping[str, Any] | None = None,
    ) -> None:
        """`options` are the user's, and must be among the `known`. `defaults` are the host's."""
        refuse_unknown(options, known)
        options = {**(defaults or {}), **options}
        self._worker = as_blocking(worker)
        self._async_worker = as_async(worker)
        self.judge = Judge(options, gating.keys_path(self._worker), tools_are_known=tools_are_known)
        self.settings, self._rosters = self.judge.settings, Rosters()

    # A call

    def review(
        self, place: Place, name: str, args: Args, tool: Parameters, found: Situation | None = None
    ) -> Step:
        """Request approval if the call needs it, and say where it stands. It claims nothing.

        `found` is the call's situation, if the caller has just read it.
        """
        if self.judge.asks(name):
            return self._ask_for_the_model(place, args)
        proposed = self.judge.proposed(place, name, args, tool)
        found = found or self.situation(place.at, place.run_id, _scopes(proposed))
        proposed = as_requested(proposed) if found.was_requested else proposed
        edit = self.judge.edited(place, found.edit, tool) if found.edit else None
        grants = self._grants(proposed, found)
        step = next_step(place.at, place.run_id, proposed, found, edit, grants)
        if step == Tell(steps.NOBODY):
            log.error(_NOBODY, name)
        if isinstance(step, Covered):
            return replace(step, otherwise=_with_schema(step.otherwise, tool))
        return (
            self._request(place, _with_schema(step, tool))
            if isinstance(step, MakeRequest)
            else step
        )

    def _grants(self, proposed: Judged | Invalid, found: Situation) -> tuple[VerifiedGrant, ...]:
        if isinstance(proposed, Invalid) or not isinstance(verdict := proposed.verdict, Ask):
            return ()
        return gating.verified_grants(self._worker, proposed.scopes, found, _terms(verdict.demand))

    def _request(self, place: Place, step: MakeRequest) -> Step:
        demand = step.demand

        def send(policy: Policy | None) -> bool:
            return self._worker.request_approval(
                place.at,
                step.call,
                run_id=place.run_id,
                allow_edits=bool(demand.allow_edits),
                timeout=demand.timeout,
                responders=demand.responders,
                policy=policy,
                context=explained(merged(place.defaults.context, demand.context), step.why),
                edit_schema=step.edit_schema,
                scopes=step.scopes,
                grant_seconds=_terms(demand).seconds if step.scopes else 0,
            ).is_new

        try:
            is_new = send(policy := demand.policy() if demand.policy else None)
        except (ConflictError, RunError) as error:
            return self._cannot_request(place, error, "Not run")
        if demand.policy and policy:
            self._rosters.note(place.at, Roster(policy, demand.policy, send))
        return Pause((place.at,), is_new)

    def claim(self, place: Place, step: Step) -> Step:
        """Claim an `Approved` step, once, and run the tool only if it comes back. Others pass.

        A `Covered` step gives a pause if one of its grants has ended since the review.
        """
        if isinstance(step, Covered):
            try:
                gating.claim_use(self._worker, _use(place, step))
            except (ClaimError, RunError):
                return self._not_covered(place, step)
            return step
        if not isinstance(step, Approved):
            return step
        try:
            approval = self._worker.claim(place.at, step.call, **_demands(step))
        except ClaimError as error:
            return self._not_claimed(place, error)
        return replace(step, approval=approval)

    async def claim_async(self, place: Place, step: Step) -> Step:
        """`claim`. If it is cancelled, the approval is left for a retry."""
        if not isinstance(step, Approved):
            return step
        lane = self._lane(place.at)
        if isinstance(step, Covered):
            try:
                await gating.claim_use_async(self._async_worker, _use(place, step))
            except (ClaimError, RunError):
                return await on_thread(self._not_covered, place, step, lane=lane)
            return step
        demands = (
            await on_thread(_demands, step, lane=lane) if step.demand.policy else _demands(step)
        )
        try:
            approval = await self._async_worker.claim(place.at, step.call, **demands)
        except ClaimError as error:
            return await on_thread(self._not_claimed, place, error, lane=lane)
        return replace(step, approval=approval)

    def _not_covered(self, place: Place, step: Covered) -> Step:
        found = self.situation(place.at, place.run_id)
        if found.state is not None and found.state.request.call != step.call:
            return Tell(steps.CHANGED)
        if found.claimed or found.purged:
            return replay(found)
        return stopped(place.at, found) or self._request(place, step.otherwise)

    def _not_claimed(self, place: Place, error: ClaimError) -> Step:
        found = self.situation(place.at, place.run_id)
        if error.code in ("already_claimed", "purged", "voided"):
            return replay(found)
        text = steps.OUTDATED.get(error.code) or f"Not run: {error.detail}."
        return stopped(place.at, found) or Tell(text)

    def _lane(self, at: Occurrence) -> Lane:
        return Lane(self, at.tenant_id, _CALLS_AT_ONCE)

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

    async def keep_async(self, at: Occurrence, encode: Callable[[], object]) -> None:
        """`keep`, which goes on if its caller is cancelled."""
        await asyncio.shield(on_thread(self.keep, at, encode, lane=self._lane(at)))

    def settle(self, place: Place, review: Callable[[], Step], wait: float | None) -> GateResult:
        """Review, wait up to `wait` seconds if the call pauses, and claim. An abort is raised."""
        waits, step = _waits(wait), self.claim(place, review())
        if isinstance(step, Pause) and waits and self.wait(step.occurrences, wait):
            step = self.claim(place, review())
        return result_of(place.at, step)

    async def settle_async(
        self, place: Place, review: Callable[[], Step], wait: float | None
    ) -> GateResult:
        waits, lane = _waits(wait), self._lane(place.at)
        step = await self.claim_async(place, await on_thread(review, lane=lane))
        if isinstance(step, Pause) and waits and await self.wait_async(step.occurrences, wait):
            step = await self.claim_async(place, await on_thread(review, lane=lane))
        return result_of(place.at, step)

    # Questions

    def _ask_for_the_model(self, place: Place, args: Args) -> Pause | Tell | Stop:
        try:
            return self.ask(place, questions.parse(ToolCall(questions.ASK_QUESTION, args)))
        except InvalidInputError as error:
            return Tell(f"Not asked: the arguments are invalid. {error}")

    def ask(self, place: Place, asked: Sequence[Question]) -> Pause | Tell | Stop:
        """Store one call's questions, and report once all are settled."""
        allowed = place.defaults.responders
        if allowed == ():
            log.error(_NOBODY, questions.ASK_QUESTION)
            return Tell("Not asked: nobody may answer for this caller.")
        try:
            requests = self._worker.ask(
                asked,
                conversation_id=place.at.conversation_id,
                turn_id=place.at.turn_id,
                call_id=place.at.call_id,
                tenant_id=place.at.tenant_id,
                run_id=place.run_id,
                timeout=place.defaults.timeout,
                responders=allowed,
                context=place.defaults.context,
            )
        except (ConflictError, RunError) as error:
            return self._cannot_request(place, error, "Not asked")
        occurrences = tuple(replace(place.at, index=index) for index in range(len(requests)))
        states = list(map(self._worker.get_answer, occurrences, asked))
        if any(state and state.withdrawn for state in states):
            return self._unless_cancelled(place, Tell("Not answered: the question was cancelled."))
        answers = tuple(state.answer for state in states if state and state.answer)
        if len(answers) < len(asked):
            return Pause(occurrences)
        replies = (answer for answer in answers if answer.state in ("answered", "declined"))
        if not all(arguments.is_among(answer.responder, allowed) for answer in replies):
            return Tell("Not answered: the reply came from someone who may not give it.")
        return self._unless_cancelled(place, Tell(questions.report(answers), "done", answers))

    def _cannot_request(self, place: Place, error: ServiceError, lead: str) -> Tell | Stop:
        step = self._unless_cancelled(place, Tell(f"{lead}: {error.detail}."))
        if isinstance(step, Tell) and error.code in ("lease_lost", "run_ended"):
            raise error  # The run is not this worker's, so its model must not carry on either.
        return step

    def _unless_cancelled(self, place: Place, step: Tell) -> Tell | Stop:
        is_cancelled = self.situation(place.at, place.run_id).stopped == "cancelled"
        return Stop(place.at, "") if is_cancelled else step

    # Requests that were made

    def situation(
        self, at: Occurrence, run_id: str | None = None, scopes: Sequence[Scope] = ()
    ) -> Situation:
        return gating.situation(self._worker, at, run_id, scopes)

    def latest(
        self, series: Place, call: ToolCall, tool: Parameters
    ) -> tuple[int, Situation | None, Situation]:
        """How many calls a series has, the last one's situation, and that of `call` as the next."""
        scopes: Sequence[Scope] = ()
        if self.judge.may_offer(call.name):
            scopes = _scopes(self.judge.proposed(series, call.name, call.args_json, tool))
        return gating.latest(self._worker, series.at, scopes)

    def edit_of(self, at: Occurrence, call: ToolCall) -> ToolCall | None:
        """What was approved in place of exactly this call, if it was edited."""
        found = self.situation(at)
        if found.state is not None and found.edit is not None:
            with suppress(InvalidInputError):
                return found.edit if found.state.request.call == stored.checked(call) else None
        return None

    def was_requested(self, at: Occurrence) -> bool:
        return gating.was_requested(self._worker, at)

    def requests_at(self, at: Occurrence) -> list[Occurrence]:
        """The requests that one call has made, decided or not."""
        if self.was_requested(at):
            return [at]
        found: list[Occurrence] = []
        while self._worker.get_answer(question := replace(at, index=len(found))):
            found.append(question)
        return found

    def ending(self, at: Occurrence) -> Replay | Tell:
        """What to put in the history for a call that a new message has overtaken."""
        # A run that needs no approval must neither fail nor wait here.
        with suppress(AnswersealError), outages.within(0):
            if (found := self.situation(at)).claimed or found.purged or found.voided:
                return replay(found)
            if self.requests_at(at):
                return Tell(steps.OVERTAKEN)
        return Tell(steps.INTERRUPTED, "unknown")

    def withdraw(self, at: Occurrence) -> bool:
        """Take back whatever one call has open."""
        withdrawn = [self._worker.withdraw(each) for each in self.requests_at(at)]
        return any(withdrawn)

    def withdraw_all(self, conversation_id: str, tenant_id: str | None) -> int:
        """Take back a conversation's open requests that this gate could have made."""
        count = 0
        for request in gating.open_requests(self._worker, conversation_id, tenant_id):
            if self.judge.chooses(request.call.name) if request.call else self.judge.asks():
                try:
                    count += self._worker.withdraw(request.occurrence)
                except NotAllowedError as error:
                    if error.code != "not_allowed":  # That code means another worker asked.
                        raise
        return count

    def withdraws_stale(self) -> bool:
        """A sub-agent's prompt is no new message from the user."""
        return self.settings.withdraw_stale and not scope.current().in_tool

    def on_new_message(self, caller: object, conversation_id: object) -> None:
        """What is still open would never run. A run that needs no approval must not fail here."""
        if conversation_id and self.withdraws_stale():
            try:
                with outages.within(0):
                    self.withdraw_all(str(conversation_id), self.settings.tenant(caller))
            except Exception as error:
                log.warning("open requests were not withdrawn: %s", type(error).__name__)

    def raise_if_a_branch_aborted(self, waiting: Sequence[Occurrence]) -> None:
        """Sub-agents that run side by side have turns of their own. One abort ends them all."""
        if len({at.turn_id for at in waiting}) < 2:
            return
        for at in waiting:
            state = self.situation(at).state
            if state is not None and state.decision is not None and state.status == "abort":
                for other in waiting:
                    self._worker.withdraw(other)
                raise TurnAbortedError(at, state.decision.reason)

    def wait(self, occurrences: Sequence[Occurrence], seconds: float | None) -> bool:
        with self._rosters.followed(occurrences):
            return self._worker.wait(occurrences, timeout=seconds)

    async def wait_async(self, occurrences: Sequence[Occurrence], seconds: float | None) -> bool:
        with self._rosters.followed_in_a_task(occurrences):
            return await self._async_worker.wait(occurrences, timeout=seconds)


def _demands(step: Approved) -> dict[str, Any]:
    """It may read the policy's file."""
    policy = step.demand.policy() if step.demand.policy else None
    return {"responders": step.demand.responders, "policy": policy}


def _waits(wait: float | None) -> bool:
    return wait is None or arguments.seconds("wait", wait) > 0


def _scopes(proposed: Judged | Invalid) -> tuple[Scope, ...]:
    return proposed.scopes if isinstance(proposed, Judged) else ()


def _terms(demand: Demand) -> Terms:
    return Terms(demand.grant.seconds if demand.grant else 0, demand.responders)


def _use(place: Place, step: Covered) -> Use:
    context = merged(place.defaults.context, step.demand.context)
    return Use(place.at, step.call, step.grants, _terms(step.demand), place.run_id, context)


def _with_schema(step: MakeRequest, tool: Parameters) -> MakeRequest:
    """The schema only helps an edge to edit, so one that is too large to send is left out."""
    if step.demand.allow_edits:
        with suppress(InvalidInputError):
            return replace(step, edit_schema=arguments.edit_schema(tool.schema()))
    return step
