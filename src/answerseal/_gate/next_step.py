"""From a call's verdict and its situation to what happens next. It does no I/O.

Decisions come from signed records, never from a resume. Demands come from the gate's own rules,
never from the stored request.
"""

from dataclasses import dataclass

from answerseal._gate import steps
from answerseal._gate.steps import (
    Approved,
    Covered,
    Exempt,
    MakeRequest,
    Pause,
    Replay,
    Step,
    Stop,
    Tell,
)
from answerseal._model import Occurrence, Responder, ToolCall
from answerseal._model.scope import Scope
from answerseal._rules.demands import Demand, Refusal
from answerseal._rules.verdict import Allow, Ask, Verdict
from answerseal._worker import arguments
from answerseal._worker.gating import Situation
from answerseal._worker.values import ApprovalState
from answerseal.grants import VerifiedGrant

_ENDINGS = {
    "deny": "Not run: a person denied this call.",
    "timed_out": "Not run: nobody decided on this call in time.",
    "cancelled": "Not run: the request for approval was cancelled.",
}


@dataclass(frozen=True)
class Judged:
    """A call whose arguments could be read, and the rules' verdict on it."""

    call: ToolCall
    verdict: Verdict
    scopes: tuple[Scope, ...] = ()


@dataclass(frozen=True)
class Invalid:
    """Arguments that do not fit the tool. `call` is None if they are no JSON object."""

    call: ToolCall | None
    problem: str


def next_step(
    at: Occurrence,
    run_id: str | None,
    proposed: Judged | Invalid,
    situation: Situation,
    edit: Judged | Invalid | None = None,
    grants: tuple[VerifiedGrant, ...] = (),
) -> Step | MakeRequest:
    """`edit` is what an approver put in place of the proposed call, if they did.

    `grants` are verified, and hold one for each of the proposed call's scopes or none.
    """
    state = situation.state
    if state is not None and state.decision is not None and state.status == "abort":
        return Stop(at, state.decision.reason)
    if state is not None and state.request.call != proposed.call:
        return Tell(steps.CHANGED)
    was_covered = state is not None and state.status == "granted"
    may_reclaim = situation.may_reclaim and (bool(grants) or not was_covered)
    if (situation.claimed and not may_reclaim) or situation.purged:
        return replay(situation)
    if situation.voided and (state is None or state.status not in ("deny", "timed_out")):
        return Tell(steps.UNKNOWN, "unknown")  # The backup cannot say whether it ran later.
    if stop := stopped(at, situation):
        return stop
    if situation.revoked:
        return Tell(steps.REVOKED)

    if isinstance(proposed, Invalid):
        return Tell(f"Not run: the arguments are invalid. {proposed.problem}")
    call, verdict = proposed.call, proposed.verdict
    if isinstance(verdict, Refusal):
        return steps.refused(verdict)
    if isinstance(verdict, Allow):
        if state is None:
            return Exempt(call)
        if state.decision is None and not state.withdrawn:
            return Pause((at,))
        verdict = Ask("", verdict.otherwise)  # Once a person has been asked, their decision stands.
    if verdict.demand.responders == ():
        return Tell(steps.NOBODY)

    if state is not None and state.withdrawn:
        return Tell(_ENDINGS["cancelled"])
    if state is None or state.decision is None:
        request = MakeRequest(call, verdict.demand, verdict.why, proposed.scopes)
        if grants and (state is None or was_covered):  # A person who has been asked decides.
            return Covered(call, False, "", verdict.demand, grants=grants, otherwise=request)
        return request
    if state.call is None:
        return Tell(_ENDINGS[state.status] + steps.because(state.decision.reason))
    if state.request.run_id != run_id:
        return Tell("Not run: the approval belongs to a request of another run.")
    if state.call == call:
        return Approved(call, False, state.decision.reason, verdict.demand)
    return _after_an_edit(state.decision.responder, state.decision.reason, verdict.demand, edit)


def stopped(at: Occurrence, situation: Situation) -> Stop | Tell | None:
    """After an abort, the aborted call is the one that ends the run, with its person's reason."""
    if situation.stopped == "cancelled":
        return Stop(at, "")
    return Tell(steps.ABORTED, "stopped") if situation.stopped else None


def replay(situation: Situation) -> Replay | Tell:
    state: ApprovalState | None = situation.state
    ran = None if state is None else state.request.call if state.status == "granted" else state.call
    if state is None or ran is None or not state.has_result:
        return Tell(steps.UNKNOWN, "unknown")
    if isinstance(state.result, dict) and "result" in state.result:
        reason = "" if state.decision is None else state.decision.reason
        return Replay(ran, ran != state.request.call, reason, state.result["result"])
    return Tell(steps.NOT_KEPT, "done")


def _after_an_edit(
    editor: Responder | None, reason: str, demand: Demand, edit: Judged | Invalid | None
) -> Approved | Tell:
    """An edit must satisfy the rule of the proposed call, and its own rule as well."""
    if not isinstance(edit, Judged):
        return steps.invalid_edit(edit.problem if edit else "It could not be read.")
    if isinstance(edit.verdict, Refusal):
        return steps.invalid_edit(edit.verdict.reason)
    for each in (demand, edit.verdict.demand if isinstance(edit.verdict, Ask) else demand):
        if not (each.allow_edits and arguments.is_among(editor, each.responders)):
            return steps.forbidden_edit(edit.call)
    # The claim reads the record again, and must find the editor whom both rules allow.
    return Approved(edit.call, True, reason, Demand(responders=(editor,) if editor else None))
