"""A step, as it is told to a host that has no framework."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NoReturn

from answerseal._gate import results
from answerseal._gate.errors import TurnAbortedError
from answerseal._gate.steps import Covered, Exempt, Pause, Replay, Step, Stop, Tell
from answerseal._model import Occurrence, ToolCall
from answerseal._verification.results import VerifiedApproval
from answerseal.grants import VerifiedGrant


@dataclass(frozen=True)
class GateResult:
    """Where a call stands. `message` is what to tell the model.

    `status` is one of these:

    - `"done"`: the tool has run, or the questions are settled. `value` is the result or the
      verified answers. If `replayed`, the tool ran earlier, and `value` is its result as JSON.
    - `"pending"`: nobody has decided on the requests in `waiting`. Call again.
    - `"refused"`: the tool did not run, and will not.
    - `"unknown"`: the tool may have run, and has left no result. It is not run again.
    - `"allowed"`, from `claim` alone: run `call` now. `message` holds any edit or reason.

    `call` is what ran or may run, with any edit. `approval` is set only by the claim that passed.
    A call that was claimed under `grants` has those in its place.
    """

    status: Literal["done", "pending", "refused", "unknown", "allowed"]
    message: str = field(repr=False)
    value: Any = field(default=None, repr=False)
    call: ToolCall | None = field(default=None, repr=False)
    approval: VerifiedApproval | None = field(default=None, repr=False)
    replayed: bool = False
    waiting: tuple[Occurrence, ...] = ()
    grants: tuple[VerifiedGrant, ...] = field(default=(), repr=False)

    def __bool__(self) -> NoReturn:
        raise TypeError("a gate's result may be a refusal; look at its status")


def result_of(at: Occurrence, step: Step) -> GateResult:
    """Raises `TurnAbortedError` if the call's turn was stopped."""
    if isinstance(step, Stop):
        raise TurnAbortedError(step.at, step.reason)
    if isinstance(step, Pause):
        return GateResult("pending", step.text, waiting=step.occurrences)
    if isinstance(step, Tell):
        if step.status == "stopped":
            raise TurnAbortedError(at, "")
        replayed = step.status == "done" and step.answers is None
        return GateResult(step.status, step.text, step.answers, replayed=replayed)
    if isinstance(step, Exempt):
        return GateResult("allowed", "", call=step.call)
    if isinstance(step, Replay):
        return done(GateResult("done", step.note, call=step.call, replayed=True), step.result)
    if isinstance(step, Covered):
        return GateResult("allowed", "", call=step.call, grants=step.grants)
    return GateResult("allowed", step.note, call=step.call, approval=step.approval)


def is_claimed(allowed: GateResult) -> bool:
    """False if a rule exempts the call."""
    return allowed.approval is not None or bool(allowed.grants)


def done(result: GateResult, value: object) -> GateResult:
    message = "\n\n".join(filter(None, [result.message, results.text(value)]))
    return replace(result, status="done", value=value, message=message)
