"""A backend's data to and from protobuf messages. Bad data raises `InvalidInputError`.

Only the RPC side imports this module, so a worker in process needs no protobuf.
"""

import json
from collections.abc import Sequence
from typing import Any

from answerseal import _limits
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._model import Occurrence, Question, ToolCall, fields, stored
from answerseal._wire import messages
from answerseal._wire.generated import worker_pb as pb
from answerseal._wire.messages import optional
from answerseal._worker import arguments
from answerseal._worker.backend import Draft, Holder, StoredState
from answerseal._worker.errors import (
    ClaimError,
    ConflictError,
    NotAllowedError,
    RunError,
    ServiceError,
    StoreError,
)
from answerseal._worker.values import Request

LONGEST_WAIT_SECONDS = 20.0  # well inside the minute after which proxies give up

# The errors that cross the wire, by the `kind` that `ErrorInfo` gives them.
REFUSALS: dict[str, type[ServiceError] | type[ClaimError]] = {
    "conflict": ConflictError,
    "not_allowed": NotAllowedError,
    "run": RunError,
    "claim": ClaimError,
    "store": StoreError,
}


def kind_of(error: ServiceError | VerificationError) -> str:
    return next((name for name, kind in REFUSALS.items() if isinstance(error, kind)), "")


def random_id(field: str, value: bytes) -> bytes:
    if len(value) != 16:
        raise InvalidInputError(field, "must be 16 random bytes")
    return value


def digests(field: str, listed: list[bytes]) -> list[bytes]:
    if any(len(each) != 32 for each in fields.sequence(field, listed, _limits.SCOPES)):
        raise InvalidInputError(field, "must each have 32 bytes")
    return listed


def write_holder(holder: Holder) -> pb.Holder:
    return pb.Holder(id=holder.id, lease_seconds=holder.lease)


def read_holder(message: pb.Holder | None) -> Holder:
    if message is None:
        raise InvalidInputError("holder", "is missing")
    lease = fields.integer("lease", message.lease_seconds, 1, _limits.YEAR)
    return Holder(random_id("holder", message.id), lease)


def _write_terms(terms: Draft | Request) -> pb.Terms:
    return pb.Terms(
        run_id=terms.run_id,
        responders=[m for who in terms.responders or () if (m := messages.write_responder(who))],
        allow_edits=terms.allow_edits,
        policy_json=messages.write_policy(terms.policy),
        context=messages.write_context(terms.context),
        edit_schema_json=messages.write_schema(terms.edit_schema),
        scopes=list(map(messages.write_scope, terms.scopes)),
        grant_seconds=terms.grant_seconds,
    )


def _read_terms(message: pb.Terms | None, at: Occurrence) -> dict[str, Any]:
    terms = message or pb.Terms()
    fields.sequence("responders", terms.responders, _limits.RESPONDERS)
    schema = messages.read_schema(optional(terms, "edit_schema_json"))
    return {
        "run_id": optional(terms, "run_id"),
        "responders": messages.read_responders(terms.responders),
        "allow_edits": terms.allow_edits,
        "policy": messages.read_policy(optional(terms, "policy_json")),
        "context": messages.read_context(terms.context),
        "edit_schema": arguments.edit_schema(schema),
        "scopes": messages.read_scopes(terms.scopes, at),
        "grant_seconds": terms.grant_seconds,
    }


def write_draft(holder: Holder, draft: Draft) -> pb.OpenRequest:
    first = draft.subjects[0]
    return pb.OpenRequest(
        holder=write_holder(holder),
        occurrence=messages.write_occurrence(draft.first),
        questions=[messages.write_question(s) for s in draft.subjects if isinstance(s, Question)],
        call=messages.write_call(first) if isinstance(first, ToolCall) else None,
        ids=list(draft.ids),
        terms=_write_terms(draft),
        timeout_seconds=None if draft.timeout is None else float(draft.timeout),
    )


def read_draft(message: pb.OpenRequest, first: Occurrence) -> Draft:
    questions = fields.sequence("questions", message.questions, _limits.QUESTIONS_PER_CALL)
    terms = _read_terms(message.terms, first)
    subjects: tuple[Question, ...] | tuple[ToolCall]
    if message.call is None:
        subjects = tuple(map(messages.read_question, questions))
        if first.index or terms["allow_edits"] or terms["policy"] or terms["edit_schema"]:
            raise InvalidInputError("questions", "start at index 0, and take no edits or policy")
    elif questions:
        raise InvalidInputError("call", "cannot go with questions")
    else:
        subjects = (messages.read_call(message.call),)
    if len(message.ids) != len(subjects):
        raise InvalidInputError("ids", "must have one id for each request")
    timeout = optional(message, "timeout_seconds")
    return Draft(first=first, subjects=subjects, ids=tuple(message.ids), timeout=timeout, **terms)


def write_requests(requests: Sequence[Request], after: int | None = None) -> pb.RequestList:
    return pb.RequestList(requests=list(map(_write_request, requests)), after=after)


def _write_request(request: Request) -> pb.StoredRequest:
    return pb.StoredRequest(
        id=request.id,
        occurrence=messages.write_occurrence(request.occurrence),
        question=None if request.question is None else messages.write_question(request.question),
        call=messages.write_call(request.call),
        terms=_write_terms(request),
        created_at=request.created_at,
        deadline=request.deadline,
        is_new=request.is_new,
    )


def read_request(message: pb.StoredRequest | None) -> Request:
    if message is None or (message.question is None) == (message.call is None):
        raise InvalidInputError("request", "must have a question or a call")
    call, at = message.call, messages.read_occurrence(message.occurrence)
    return Request(
        id=message.id,
        occurrence=at,
        question=None if message.question is None else messages.read_question(message.question),
        call=None if call is None else stored.call(call.name, call.args_json),
        created_at=message.created_at,
        deadline=optional(message, "deadline"),
        is_new=message.is_new,
        **_read_terms(message.terms, at),
    )


def write_report(report: StoredState) -> pb.Report:
    approved = report.approved_call
    edited = approved is not None and approved != report.request.call
    return pb.Report(
        request=_write_request(report.request),
        record=report.record,
        approves=approved is not None,
        edited_args_json=approved.args_json if approved and edited else None,
        votes=list(report.votes),
        withdrawn=report.withdrawn,
        claimed=report.claimed,
        void=report.void,
        result_json=report.result_json,
        covered=report.covered,
    )


def read_report(message: pb.Report) -> StoredState:
    request = read_request(message.request)
    approved = request.call if message.approves else None
    if approved is not None and message.has_field("edited_args_json"):
        approved = stored.call(approved.name, message.edited_args_json)
    result = optional(message, "result_json")
    return StoredState(
        request=request,
        record=optional(message, "record"),
        approved_call=approved,
        votes=tuple(message.votes),
        withdrawn=message.withdrawn,
        claimed=message.claimed,
        void=optional(message, "void"),
        result_json=None if result is None else read_result(result),
        covered=message.covered,
    )


def read_result(text: str) -> str:
    try:
        json.loads(text.encode("ascii"))
    except (ValueError, RecursionError):
        raise InvalidInputError("result", "must be JSON text in ASCII") from None
    return text
