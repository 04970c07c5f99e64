"""What a worker checks for itself before it lets a call run. Nothing here trusts the store."""

from collections.abc import Sequence

from answerseal._errors import VerificationError
from answerseal._model import Occurrence, Responder, ToolCall
from answerseal._verification.results import VerifiedApproval
from answerseal._verification.verifier import Verifier
from answerseal._worker import arguments
from answerseal._worker.backend import StoredState
from answerseal._worker.errors import ClaimError, already_claimed, damaged, voided
from answerseal.policy import PolicyVerifier

ASK_ANEW = "; request approval again at the next index, or under a new call id"
_OUTDATED = ("expired", "retired_key", "revoked_key")


def verify(
    report: StoredState,
    at: Occurrence,
    call: ToolCall,
    verifier: Verifier,
    responders: Sequence[Responder] | None,
    quorum: PolicyVerifier | None,
    takes_over: bool = False,
) -> VerifiedApproval:
    """The approval of `call`, if the signed evidence meets the worker's own demands.

    An attempt that `takes_over` another leaves it to the store to say whose the claim is.
    """
    if report.request.call is None:
        raise damaged()
    if report.covered:
        raise already_claimed()
    if report.record is None:
        if report.withdrawn:
            raise ClaimError("not_approved", "the request was withdrawn")
        raise ClaimError("pending", "nobody has decided yet")
    try:
        # A replay must learn this even after the approval has expired.
        if report.claimed and not (takes_over and report.result_json is None):
            verifier.audit_decision(report.record, at, report.request.call, approved_call=call)
            raise already_claimed()
        approval = verifier.verify_approval(report.record, at, call)
        if quorum is not None:
            quorum.verify_quorum(report.votes, at, call)
    except VerificationError as error:
        raise _refused(report, error) from None
    if quorum is None and report.request.policy is not None:
        raise ClaimError("policy_required", "the request has a policy; pass yours as policy=")
    if not arguments.is_among(approval.responder, responders):
        raise ClaimError("not_allowed", "the record's responder is not one whom this worker allows")
    return approval


def refusal(report: StoredState, at: Occurrence, verifier: Verifier) -> str | None:
    """Why an approved call that is not yet claimed could not be claimed now."""
    if report.record is None or report.approved_call is None or report.claimed:
        return None
    try:
        verifier.verify_approval(report.record, at, report.approved_call)
    except VerificationError as error:
        return _refused(report, error).code
    return report.void


def _refused(report: StoredState, error: VerificationError) -> ClaimError:
    """Callers ask anew after an outdated approval, so a call that may have run never gives one."""
    if error.code not in _OUTDATED:
        return ClaimError(error.code, error.detail)
    if report.claimed:
        return already_claimed()
    if report.void == "voided":
        return voided()
    return ClaimError(error.code, error.detail + ASK_ANEW)
