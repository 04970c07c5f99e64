"""An edge's reply to a request: read, check, authorise, sign, commit. The first reply wins.

Nothing is stored until the last step, so a reply that is refused changes nothing.
"""

from dataclasses import replace
from typing import NamedTuple

from answerseal import _limits
from answerseal._encoding.digest import digest
from answerseal._errors import AnswersealError, InvalidInputError, VerificationError
from answerseal._model import Answer, Decision, Occurrence, Responder, ToolCall, fields
from answerseal._model.decision import EDGE_VERDICTS
from answerseal._verification.edge import EdgePublicKey, EdgeVerifier
from answerseal._wire.values import Outcome
from answerseal._worker import arguments
from answerseal._worker.errors import NotAllowedError, damaged
from answerseal._worker.values import Kind, Request
from answerseal.service import _delivering, _ending, _settling, _tokens
from answerseal.service._plane import Plane, log
from answerseal.service._rules import requests as rules
from answerseal.service._settling import Signed
from answerseal.service._store import keys, requests
from answerseal.service._store.rows import Purged, Row, Settlement


class Reply(NamedTuple):
    occurrence: Occurrence
    choice: Answer | Decision
    token: str
    responder: Responder | None = None
    submission_id: str | None = None
    assertion: str | None = None
    edge_key: EdgePublicKey | None = None


def respond(plane: Plane, kind: Kind, reply: Reply) -> Outcome:
    submission = _check_arguments(kind, reply)

    row = plane.read(reply.occurrence, kind)
    if not isinstance(row, Row) or row.settlement:
        return too_late(plane, row, reply.token, submission)

    _tokens.check(plane, reply.token, row)
    # One reading serves both the assertion and the record, so that an audit finds the assertion
    # live at the record's date.
    now = plane.now()
    if rules.phase(row.standing, now) == "open":
        if row.request.policy is not None:
            raise NotAllowedError("not_allowed", "the request has a policy, so it takes only votes")
        _check_assertion(row.request, reply, now)
        authorise(plane, row.request, reply.responder, reply.choice)
        signed = sign(plane, row, reply, submission, now)
        if outcome := commit(plane, signed):
            return outcome
    return lost(plane, row, reply.token, submission)


def _check_arguments(kind: Kind, reply: Reply) -> str | None:
    """Gives the digest by which a retry of this reply is known."""
    choice, who = reply.choice, reply.responder
    if kind == "question":
        from_a_person("answer", choice)
    elif (verdict := fields.instance("decision", choice, Decision).verdict) not in EDGE_VERDICTS:
        raise InvalidInputError("decision", f"only the server can record {verdict}")
    if (reply.assertion is None) != (reply.edge_key is None) or (reply.edge_key and who is None):
        raise InvalidInputError("assertion", "goes together with edge_key and responder")
    if reply.edge_key is not None:
        fields.instance("edge_key", reply.edge_key, EdgePublicKey)
    fields.instance("occurrence", reply.occurrence, Occurrence)
    _tokens.require(reply.token)
    if who is not None:
        fields.instance("responder", who, Responder)
    if (name := reply.submission_id) is None:
        return None
    fields.text("submission_id", name, _limits.TEXT_BYTES, required=True)
    return digest("submission", name, choice.to_json(), who.to_json() if who else None).hex()


def from_a_person(field: str, answer: object) -> Answer:
    checked = fields.instance(field, answer, Answer)
    if checked.state not in ("answered", "declined"):
        problem = f"only the server can record that a question {checked.state}"
        raise InvalidInputError(field, problem)
    return checked


def _check_assertion(request: Request, reply: Reply, now: int) -> None:
    at, choice, _, who, _, assertion, edge_key = reply
    if assertion is not None and edge_key and who and isinstance(choice, Decision):
        verifier = EdgeVerifier(edge_key, clock=lambda: now)
        verifier.verify_responder_assertion(assertion, at, call_of(request), choice, who)


def authorise(
    plane: Plane, request: Request, responder: Responder | None, choice: Answer | Decision
) -> None:
    if not arguments.is_among(responder, request.responders):
        raise NotAllowedError("not_allowed", "the request names who may reply")
    if plane.authorize and plane.authorize.call((request, responder, choice)) is not True:
        raise NotAllowedError("not_allowed", "the authorize hook refused this reply")


def sign(plane: Plane, row: Row, reply: Reply, submission: str | None, now: int) -> Signed:
    """Raises `InvalidInputError` or `NotAllowedError` for a choice that the request disallows."""
    request, choice, who, key = row.request, reply.choice, reply.responder, reply.edge_key
    at, signer = request.occurrence, plane.signer
    if isinstance(choice, Answer):
        if request.question is None:
            raise damaged()
        record = plane.signing.at(
            now, signer.sign_answer, at, request.question, choice, responder=who
        )
        settlement = Settlement(record, submission=submission)
        return _settling.prepare(plane, row, "reply", choice.state, settlement, now)

    call = call_of(request)
    edit = None if choice.args_json == call.args_json else choice.args_json
    if edit is not None and not request.allow_edits:
        raise NotAllowedError("edits_not_allowed", "the request allows no edits")
    kid, ttl = key.kid if key else None, plane.approval_ttl
    record = plane.signing.at(
        now, signer.sign_approval, at, call, choice, responder=who, edge_kid=kid, ttl=ttl
    )
    evidence = reply.assertion, key.to_dict() if key else None
    settlement = Settlement(record, edit, *evidence, submission, choice.verdict == "approve")
    return _settling.prepare(plane, row, "reply", choice.verdict, settlement, now)


def commit(plane: Plane, signed: Signed) -> Outcome | None:
    """Store a record and deliver the resumes that it causes. None if it came too late."""
    won, run = _settling.commit(plane, signed)
    if not won:
        return None
    _delivering.deliver(plane, [run] if run else [])
    resumed = signed.outcome == "abort" and _finish_turn(plane, signed.row)
    return _outcome(signed.row, signed.settlement, resumed or run is not None)


def _finish_turn(plane: Plane, aborted: Row) -> bool:
    """Sign the endings of an aborted turn. True if that queued the abort's own run.

    The abort is already on record, so a failure here is only logged, and left to the sweep.
    """
    at = aborted.request.occurrence
    try:
        queued = _ending.finish_turn(plane, keys.turn_of(at))
        _delivering.deliver(plane, queued)
        if resumed := any(run.run_id == aborted.request.run_id for run in queued):
            tenant = keys.tenant(at.tenant_id)
            plane.store._write(tenant, lambda sql: requests.mark_resumed(sql, aborted.identity))
    except AnswersealError as error:
        log.warning("the endings of an aborted turn await the next sweep: %s", error)
        return False
    return resumed


def lost(plane: Plane, row: Row, token: str, submission: str | None) -> Outcome:
    """The outcome of a reply to a request that turned out not to be open."""
    at, kind, resumed = row.request.occurrence, row.identity.kind, False
    latest = plane.read(at, kind)
    if isinstance(latest, Row) and not latest.settlement:  # It is overdue or closed.
        _, queued = _ending.finish(plane, [latest])
        _delivering.deliver(plane, queued)
        latest, resumed = plane.read(at, kind), bool(queued)
    outcome = too_late(plane, latest, token, submission)
    return replace(outcome, resumed=True) if resumed else outcome


def too_late(plane: Plane, row: Row | Purged | None, token: str, submission: str | None) -> Outcome:
    if row is None:
        return Outcome(status="unknown")
    if not isinstance(row, Row) or row.settlement is None:
        return Outcome(status="already_decided")
    if submission is not None and submission == row.settlement.submission:
        # Only the winner knows its id, whatever has become of its token.
        return _outcome(row, row.settlement, row.resumed)
    try:
        _tokens.check(plane, token, row)
    except VerificationError:
        return Outcome(status="already_decided")
    return replace(_outcome(row, row.settlement, False), status="already_decided")


def _outcome(row: Row, settlement: Settlement, resumed: bool) -> Outcome:
    return Outcome(
        status="recorded",
        resumed=resumed,
        record=settlement.record,
        approved_call=settlement.approved(row.request.call),
        _subject=row.subject,
    )


def call_of(request: Request) -> ToolCall:
    if request.call is None:
        raise damaged()
    return request.call
