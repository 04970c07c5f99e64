"""The rules that every adapter shares. Decisions come from the store, never from a resume.

Every method but `wait_async` blocks briefly, so async callers put it on a thread.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, ToolCall, fields
from answerseal._model.tool_call import Args
from answerseal.integrations import _questions, _steps
from answerseal.integrations._options import ASK_QUESTION, Options, Place, Policy, log
from answerseal.integrations._steps import Approved, Exempt, Pause, Replay, Step, Stop, Tell
from answerseal.service import (
    ApprovalState,
    AsyncWorker,
    ClaimError,
    ConflictError,
    RunError,
    ServiceError,
    Worker,
    _arguments,
)

W = TypeVar("W", Worker, AsyncWorker)
# Given a call and whether it is an edit: the arguments as the tool would get them.
Parse: TypeAlias = Callable[[ToolCall, bool], Mapping[str, Any]]

_REFUSALS = {
    "deny": "Not run: a person denied this call.",
    "timed_out": "Not run: nobody decided on this call in time.",
    "cancelled": "Not run: the request for approval was cancelled.",
}


class Gate:
    def __init__(self, worker: Worker | AsyncWorker, options: Options) -> None:
        if not isinstance(worker, Worker | AsyncWorker):
            raise fields.wrong_type("worker", "a Worker or an AsyncWorker", worker)
        self.policy = Policy(options)
        self._worker = _twin(worker, Worker)
        self._async_worker = _twin(worker, AsyncWorker)

    def review(self, place: Place, name: str, args: Args, parse: Parse) -> Step:
        """Request approval if the call needs it, and say where it stands. It claims nothing."""
        state = self._worker.get_approval(place.at)
        if state is not None and state.decision is not None and state.status == "abort":
            return Stop(place.at, state.decision.reason)
        try:
            call = ToolCall(name, args)
            # Once a person has been asked, no predicate can wave the call through.
            if state is None and not self.policy.needs_approval(name, parse(call, False)):
                return Exempt(call)
        except InvalidInputError as error:
            return Tell(f"Not run: the arguments are invalid. {error}")
        if state is not None and state.request.call != call:
            return Tell(_steps.CHANGED)
        try:
            self._worker.request_approval(
                place.at,
                call,
                run_id=place.run_id,
                allow_edits=place.allow_edits,
                timeout=place.timeout,
                responders=place.responders,
            )
        except (ConflictError, RunError) as error:
            return self._cannot_request(place, error, "Not run")
        if state is None or state.decision is None:
            return Pause((place.at,))
        if state.call is None:
            text = _REFUSALS[state.status] + _steps.because(state.decision.reason)
            return self._unless_cancelled(place, Tell(text))
        if state.claimed:
            return _replay(state)
        if edited := state.call != call:
            try:
                parse(state.call, True)
            except InvalidInputError as error:
                return _steps.invalid_edit(error)
        return Approved(state.call, edited)

    def edit_of(self, place: Place, call: ToolCall) -> ToolCall | None:
        """What was approved in place of exactly this call, if it was edited."""
        state = self._worker.get_approval(place.at)
        if state is None or state.request.call != call or state.call == call:
            return None
        return state.call

    def claim(self, place: Place, approved: Approved) -> Approved | Tell | Stop | Replay:
        """Give `approved` back, once, if the signed record covers it. Run the tool only then."""
        try:
            self._worker.claim(place.at, approved.call)
        except ClaimError as error:
            state = self._worker.get_approval(place.at)
            if error.code == "already_claimed" and state is not None:
                return _replay(state)
            return self._unless_cancelled(place, Tell(f"Not run: {error.detail}."))
        return approved

    def keep(self, place: Place, encode: Callable[[], object]) -> None:
        """Store a result for replays. The tool has run, so no failure here may lose its result."""
        try:
            try:
                self._worker.store_result(place.at, {"result": encode()})
            except (TypeError, ValueError):
                self._worker.store_result(place.at, {})
        except ServiceError as error:
            log.warning("the result at occurrence %s was not stored: %s", place.at.id, error.code)

    def ask(self, place: Place, args: Args) -> Pause | Tell | Stop:
        """Store the questions of an `ask_question` call, and report once all are settled."""
        try:
            questions = _questions.parse(ToolCall(ASK_QUESTION, args))
        except InvalidInputError as error:
            return Tell(f"Not asked: the arguments are invalid. {error}")
        try:
            requests = self._worker.ask(
                questions,
                conversation_id=place.at.conversation_id,
                turn_id=place.at.turn_id,
                call_id=place.at.call_id,
                tenant_id=place.at.tenant_id,
                run_id=place.run_id,
                timeout=place.timeout,
                responders=place.responders,
            )
        except (ConflictError, RunError) as error:
            return self._cannot_request(place, error, "Not asked")
        occurrences = tuple(request.occurrence for request in requests)
        states = map(self._worker.get_answer, occurrences, questions)
        answers = [state.answer for state in states if state and state.answer]
        if len(answers) < len(questions):
            return Pause(occurrences)
        return self._unless_cancelled(place, Tell(_questions.report(answers), failed=False))

    def requests_at(self, place: Place) -> list[Occurrence]:
        """The requests that one call has made, decided or not."""
        if self._worker.get_approval(place.at) is not None:
            return [place.at]
        found: list[Occurrence] = []
        while self._worker.get_answer(at := replace(place.at, index=len(found))):
            found.append(at)
        return found

    def check_wait(self, wait: float | None) -> None:
        if self.policy.uses_queue:
            raise InvalidInputError("run_id", "is for the queue: park the run instead of waiting")
        if wait is not None:
            _arguments.seconds("wait", wait)

    def wait(self, occurrences: Sequence[Occurrence], seconds: float | None) -> bool:
        return self._worker.wait(occurrences, timeout=seconds)

    async def wait_async(self, occurrences: Sequence[Occurrence], seconds: float | None) -> bool:
        return await self._async_worker.wait(occurrences, timeout=seconds)

    def _cannot_request(self, place: Place, error: ServiceError, lead: str) -> Tell | Stop:
        step = self._unless_cancelled(place, Tell(f"{lead}: {error.detail}."))
        if isinstance(step, Tell) and error.code in ("lease_lost", "run_ended"):
            raise error  # the run is not this worker's, so its model must not carry on either
        return step

    def _unless_cancelled(self, place: Place, step: Tell) -> Tell | Stop:
        if self._worker.turn_stopped(place.at) == "cancelled":
            return Stop(place.at, "")
        if place.run_id is not None:
            run = self._worker.get_run(run_id=place.run_id, tenant_id=place.at.tenant_id)
            if run is not None and run.cancelled:
                return Stop(place.at, "")
        return step


def _replay(state: ApprovalState) -> Replay | Tell:
    if not state.has_result:
        return Tell(_steps.UNKNOWN)
    if isinstance(state.result, dict) and "result" in state.result:
        return Replay(state.result["result"])
    return Tell(_steps.NOT_KEPT, failed=False)


def _twin(worker: Worker | AsyncWorker, kind: type[W]) -> W:
    """The same worker in either calling style. It shares the core, and so the leases."""
    if isinstance(worker, kind):
        return worker
    twin = object.__new__(kind)
    twin._core = worker._core
    return twin
