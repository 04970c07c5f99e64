"""The checks that a person's reply passes before `Signer.sign_reply` signs it."""

from answerseal._errors import VerificationError
from answerseal._model import Answer, Decision, Occurrence, Question, Reply, Responder, ToolCall
from answerseal._model.answer import misfit
from answerseal._model.responder import identity
from answerseal._verification.edge import EdgeVerifier
from answerseal._verification.verifier import Verifier


def checked_answer(
    verifier: Verifier, reply: Reply, occurrence: Occurrence, question: Question
) -> Answer:
    _check_occurrence(reply, occurrence)
    verifier.verify_answer_token(reply.token, occurrence, question)
    if (answer := reply.answer) is None:
        raise VerificationError("wrong_request", "a question takes an answer, not a decision")
    if problem := misfit(question, answer.state, answer.indices, answer.text):
        raise VerificationError("malformed", f"the answer does not fit: {problem}")
    return answer


def checked_decision(
    verifier: Verifier, reply: Reply, occurrence: Occurrence, call: ToolCall, allow_edits: bool
) -> Decision:
    _check_occurrence(reply, occurrence)
    verifier.verify_approval_token(reply.token, occurrence, call)
    if (decision := reply.decision) is None:
        raise VerificationError("wrong_request", "a call takes a decision, not an answer")
    if decision.args_json not in (None, call.args_json) and not allow_edits:
        raise VerificationError("wrong_request", "the reply edits the call, without allow_edits")
    return decision


def vouched_for(
    edge: EdgeVerifier | None,
    reply: Reply,
    call: ToolCall,
    decision: Decision,
    signed_in: Responder | None,
) -> tuple[Responder | None, str | None]:
    """Whom the record names, and the id of the edge's key that vouched for them."""
    if reply.responder is None or reply.assertion is None:
        if edge is not None:
            raise VerificationError("malformed", "the decision lacks its edge's assertion")
        return signed_in, None
    if edge is None:
        raise VerificationError("unknown_key", "the reply has an assertion, and no edge_key is set")
    try:
        proof = edge.verify_responder_assertion(
            reply.assertion, reply.occurrence, call, decision, reply.responder
        )
    except VerificationError as error:
        raise VerificationError(error.code, f"in the edge's assertion: {error.detail}") from None
    if signed_in is not None and identity(signed_in) != identity(reply.responder):
        raise VerificationError("wrong_request", "the assertion is for another responder")
    return reply.responder, proof.kid


def _check_occurrence(reply: Reply, occurrence: Occurrence) -> None:
    # A host closes the request that the reply names, so that must be the one which is signed.
    if reply.occurrence != occurrence:
        raise VerificationError("wrong_occurrence", "the reply is to another occurrence")
