"""An edge's reply to a request: read, check, authorise, sign, commit. The first reply wins.

Nothing is stored until the last step, so a reply that is refused changes nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from answerseal import _limits
from answerseal._encoding.digest import digest
from answerseal._errors import AnswersealError, InvalidInputError, VerificationError
from answerseal._model import Answer, Decision, Occurrence, Responder, ToolCall, fields
from answerseal._model.decision import EDGE_VERDICTS
from answerseal._verification.edge import EdgePublicKey, EdgeVerifier
from answerseal._wire.grants import GrantChoice, check_goes_with
from answerseal._wire.values import Outcome
from answerseal._worker import arguments
from answerseal._worker.errors import NotAllowedError, damaged
from answerseal._worker.values import Kind, Request
from answerseal.service import _delivering, _ending, _granting, _settling, _tokens
from answerseal.service._parts import Parts, log
from answerseal.service._rules import requests as rules
from answerseal.service._rules.settling import CommitResult
from answerseal.service._store import keys, rows
from answerseal.service._store.rows import Row, Settlement, Stored
from answerseal.service._store.settling import Signed

T = TypeVar("T")


class Submission(NamedTuple):
    kind: Kind
    occurrence: Occurrence
    choice: Answer | Decision
    token: str
    responder: Responder | None = None
    submission_id: str | None = None
    assertion: str | None = None
    edge_key: EdgePublicKey | None = None
    knows_responder: bool = True  # False from an edge that is registered to speak for nobody
    grant: GrantChoice | None = None


def respond(plane: Parts, reply: Submission) -> Outcome:
    submission = _check_arguments(reply)
    for _ in range(_settling.ROUNDS):
        step = _judge(plane, reply, submission, plane.read(reply.occurrence, reply.kind))
        if isinstance(step, Outcome):
            return step
        if outcome := conclude(plane, step, _settling.commit(plane, step)):
            return outcome
    raise _settling.keeps_changing()


def respond_to_all(
    plane: Parts, readers: Sequence[Callable[[], Submission]]
) -> list[Outcome | Exception]:
    """`respond` to some of one tenant's replies with one read and one commit, on this thread.

    Each of `readers` gives a reply. One that is refused has its error in place of an outcome.
    """

    def judge(reply: Submission) -> Signed | Outcome:
        columns = found[rows.identity(reply.occurrence, reply.kind)]
        return _judge(plane, reply, _check_arguments(reply), columns and rows.decode(columns))

    def finish(reply: Submission, signed: Signed, result: CommitResult) -> Outcome:
        return conclude(plane, signed, result) or respond(plane, reply)

    read = [_or_its_error(reader) for reader in readers]
    replies = {n: reply for n, reply in enumerate(read) if isinstance(reply, Submission)}
    wanted = [rows.identity(reply.occurrence, reply.kind) for reply in replies.values()]
    found = dict(zip(wanted, plane.store.requests.get_all(wanted), strict=True))
    steps = [each if isinstance(each, Exception) else _or_its_error(judge, each) for each in read]
    results = iter(_settling.commit_all(plane, [s for s in steps if isinstance(s, Signed)]))
    return [
        _or_its_error(finish, replies[n], step, next(results)) if isinstance(step, Signed) else step
        for n, step in enumerate(steps)
    ]


def _or_its_error(work: Callable[..., T], *args: object) -> T | Exception:
    try:
        return work(*args)
    except Exception as error:
        return error


def _judge(
    plane: Parts, reply: Submission, submission: str | None, row: Stored | None
) -> Signed | Outcome:
    """The reply's record, or its outcome if the request is not open."""
    if not isinstance(row, Row) or row.settlement:
        return too_late(plane, row, reply.token, submission)
    _tokens.check(plane, reply.token, row)
    # One reading serves both the assertion and the record, so that an audit finds the assertion
    # live at the record's date.
    now = plane.now()
    if rules.phase(row.standing, now) != "open":
        return lost(plane, row, reply.token, submission)
    if row.request.policy is not None:
        raise NotAllowedError("not_allowed", "the request has a policy, so it takes only votes")
    if row.request.responders and not reply.knows_responder:
        problem = "the request names who may reply, and this edge is registered with no --provider"
        raise NotAllowedError("not_allowed", problem)
    _check_assertion(row.request, reply, now)
    if reply.grant is not None:
        _granting.check(row.request, reply.grant, reply.responder, reply.edge_key, now)
    authorise(plane, row.request, reply.responder, reply.choice)
    return sign(plane, row, reply, submission, now)


def _check_arguments(reply: Submission) -> str | None:
    """Gives the digest by which a retry of this reply is known."""
    choice, who = reply.choice, reply.responder
    if reply.kind == "question":
        from_a_person("answer", choice)
    elif (verdict := fields.instance("decision", choice, Decision).verdict) not in EDGE_VERDICTS:
        raise InvalidInputError("decision", f"only the server can record {verdict}")
    if (reply.assertion is None) != (reply.edge_key is None) or (reply.edge_key and who is None):
        raise InvalidInputError("assertion", "goes together with edge_key and responder")
    if reply.grant is not None:
        check_goes_with(reply.grant, choice, reply.assertion)
    if reply.edge_key is not None:
        fields.instance("edge_key", reply.edge_key, EdgePublicKey)
    fields.instance("occurrence", reply.occurrence, Occurrence)
    _tokens.require(reply.token)
    if who is not None:
        fields.instance("responder", who, Responder)
    if (name := reply.submission_id) is None:
        return None
    fields.text("submission_id", name, _limits.TEXT_BYTES, required=True)
    granted = () if reply.grant is None else (reply.grant.seconds, reply.grant.scopes)
    sent = choice.to_json(), who.to_json() if who else None, *granted
    return digest("submission", name, *sent).hex()


def from_a_person(field: str, answer: object) -> Answer:
    checked = fields.instance(field, answer, Answer)
    if checked.state not in ("answered", "declined"):
        problem = f"only the server can record that a question {checked.state}"
        raise InvalidInputError(field, problem)
    return checked


def _check_assertion(request: Request, reply: Submission, now: int) -> None:
    _, at, choice, _, who, _, assertion, edge_key, *_ = reply
    if assertion is not None and edge_key and who and isinstance(choice, Decision):
        verifier = EdgeVerifier(edge_key, clock=lambda: now)
        verifier.verify_responder_assertion(assertion, at, call_of(request), choice, who)


def authorise(
    plane: Parts, request: Request, responder: Responder | None, choice: Answer | Decision
) -> None:
    if not arguments.is_among(responder, request.responders):
        raise NotAllowedError("not_allowed", "the request names who may reply")
    if plane.authorize and plane.authorize.call((request, responder, choice)) is not True:
        raise NotAllowedError("not_allowed", "the authorize hook refused this reply")


def sign(plane: Parts, row: Row, reply: Submission, submission: str | None, now: int) -> Signed:
    """Raises `InvalidInputError` or `NotAllowedError` for a choice that the request disallows."""
    request, choice, who, key = row.request, reply.choice, reply.responder, reply.edge_key
    at, signer = request.occurrence, plane.signer
    if isinstance(choice, Answer):
        if request.question is None:
            raise damaged()
        record = plane.sign(now, signer.sign_answer, at, request.question, choice, responder=who)
        settlement = Settlement(record, submission=submission)
        return _settling.prepare(plane, row, "reply", choice.state, settlement, now)

    call = call_of(request)
    edit = None if choice.args_json == call.args_json else choice.args_json
    if edit is not None and not request.allow_edits:
        raise NotAllowedError("edits_not_allowed", "the request allows no edits")
    kid, ttl = key.kid if key else None, plane.approval_ttl
    record = plane.sign(
        now, signer.sign_approval, at, call, choice, responder=who, edge_kid=kid, ttl=ttl
    )
    evidence = reply.assertion, key.to_dict() if key else None
    given = _granting.sign(plane, request, reply.grant, who, key, now) if reply.grant else []
    grants, approves = [new.given.record for new in given], choice.verdict == "approve"
    settlement = Settlement(record, edit, *evidence, submission, approves, grants=grants)
    return _settling.prepare(plane, row, "reply", choice.verdict, settlement, now, given)


def conclude(plane: Parts, signed: Signed, result: CommitResult) -> Outcome | None:
    """Deliver the resumes that a committed record causes. None if it lost."""
    won, run = result
    if not won:
        return None
    _delivering.deliver(plane, [run] if run else [])
    resumed = signed.outcome == "abort" and _finish_turn(plane, signed.row)
    return _outcome(signed.row, signed.settlement, resumed or run is not None)


def _finish_turn(plane: Parts, aborted: Row) -> bool:
    """Sign the endings of an aborted turn. True if that queued the abort's own run.

    The abort is already on record, so a failure here is only logged, and left to the sweep.
    """
    at = aborted.request.occurrence
    try:
        queued = _ending.finish_turn(plane, keys.turn_of(at))
        _delivering.deliver(plane, queued)
        if resumed := any(run.run_id == aborted.request.run_id for run in queued):
            plane.store.settling.mark_resumed(aborted)
    except AnswersealError as error:
        log.warning("the endings of an aborted turn await the next sweep: %s", error)
        return False
    return resumed


def lost(plane: Parts, row: Row, token: str, submission: str | None) -> Outcome:
    """The outcome of a reply to a request that turned out not to be open."""
    at, kind, resumed = row.request.occurrence, row.identity.kind, False
    latest = plane.read(at, kind)
    if isinstance(latest, Row) and not latest.settlement:  # It is overdue or closed.
        _, queued = _ending.finish(plane, [latest])
        _delivering.deliver(plane, queued)
        latest, resumed = plane.read(at, kind), bool(queued)
    outcome = too_late(plane, latest, token, submission)
    return replace(outcome, resumed=True) if resumed else outcome


def too_late(plane: Parts, row: Stored | None, token: str, submission: str | None) -> Outcome:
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
        grants=tuple(settlement.grants),
        _subject=row.subject,
    )


def call_of(request: Request) -> ToolCall:
    if request.call is None:
        raise damaged()
    return request.call
