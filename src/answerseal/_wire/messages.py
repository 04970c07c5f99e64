"""Values to and from protobuf messages. Reading one checks it, and raises `InvalidInputError`."""

import json
from functools import lru_cache
from typing import Any

from protobuf import Oneof

from answerseal import _limits
from answerseal._encoding.jcs import parse_document
from answerseal._errors import InvalidInputError
from answerseal._model import (
    Answer,
    Decision,
    Occurrence,
    Option,
    Question,
    Responder,
    ToolCall,
    fields,
)
from answerseal._model.scope import Scope
from answerseal._wire.generated import control_plane_pb as pb
from answerseal._wire.grants import GrantChoice, LiveGrant, checked_choice, live_grant
from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt, RequestContext, Status
from answerseal.policy import Policy

_STATUSES: dict[Status, pb.Status] = {
    "recorded": pb.Status.RECORDED,
    "already_decided": pb.Status.ALREADY_DECIDED,
    "unknown": pb.Status.UNKNOWN,
    "counted": pb.Status.COUNTED,
}


def _case(name: str, value: object) -> Any:
    return Oneof(name, value)


def optional(message: Any, name: str) -> Any:
    """A field's value, or None where it is unset and protobuf would give a zero."""
    return getattr(message, name) if message.has_field(name) else None


def write_occurrence(at: Occurrence) -> pb.Occurrence:
    return pb.Occurrence(**at.to_dict())


def read_occurrence(message: pb.Occurrence | None, tenant_id: str | None = None) -> Occurrence:
    if message is None:
        raise InvalidInputError("occurrence", "is missing")
    return Occurrence(
        tenant_id=message.tenant_id if tenant_id is None else tenant_id,
        conversation_id=message.conversation_id,
        turn_id=message.turn_id,
        call_id=message.call_id,
        index=message.index,
    )


def write_question(question: Question) -> pb.Question:
    return pb.Question(
        prompt=question.prompt,
        options=[pb.Option(label=o.label, description=o.description) for o in question.options],
        key=question.key,
        header=question.header,
        multiple=question.multiple,
        allow_text=question.allow_text,
        default_index=question.default,
    )


def read_question(message: pb.Question | None) -> Question:
    if message is None:
        raise InvalidInputError("question", "is missing")
    return Question(
        message.prompt,
        [Option(option.label, option.description) for option in message.options],
        key=message.key,
        header=message.header,
        multiple=message.multiple,
        allow_text=message.allow_text,
        default=optional(message, "default_index"),
    )


def write_call(call: ToolCall | None) -> pb.ToolCall | None:
    return None if call is None else pb.ToolCall(name=call.name, args_json=call.args_json)


def read_call(message: pb.ToolCall | None) -> ToolCall:
    if message is None:
        raise InvalidInputError("call", "is missing")
    return ToolCall(message.name, message.args_json)


def write_responder(who: Responder | None) -> pb.Responder | None:
    return None if who is None else pb.Responder(**who.to_dict())


def read_responder(message: pb.Responder | None) -> Responder | None:
    if message is None:
        return None
    return Responder(message.provider, message.scope, message.external_id, message.display_name)


def read_responders(listed: list[pb.Responder]) -> tuple[Responder, ...] | None:
    return tuple(who for who in map(read_responder, listed) if who is not None) or None


def write_context(context: RequestContext | None) -> pb.RequestContext | None:
    return None if context is None else pb.RequestContext(**context.to_dict())


def read_context(message: pb.RequestContext | None) -> RequestContext | None:
    if message is None:
        return None
    return RequestContext(message.summary, message.asked_by, message.agent, message.link)


# Many requests share one policy, and its keys are slow to write and to check.
@lru_cache(maxsize=32)
def write_policy(policy: Policy | None) -> str | None:
    return None if policy is None else json.dumps(policy.to_dict(), separators=(",", ":"))


@lru_cache(maxsize=32)
def read_policy(text: str | None) -> Policy | None:
    return None if text is None else Policy.from_json(text)


def write_schema(schema: dict[str, Any] | None) -> str | None:
    return None if schema is None else json.dumps(schema, separators=(",", ":"))


def read_schema(text: str | None) -> dict[str, Any] | None:
    if text is None:
        return None
    if not isinstance(schema := parse_document(text, "edit_schema"), dict):
        raise InvalidInputError("edit_schema", "must be a JSON object")
    return schema


def write_scope(scope: Scope) -> pb.Scope:
    return pb.Scope(
        tool=scope.tool,
        args_json=scope.args_json,
        any=list(scope.any),
        command=scope.command,
        words=list(scope.words),
        prefix=scope.prefix,
        folder=scope.folder,
    )


def read_scope(message: pb.Scope | None, at: Occurrence) -> Scope:
    if message is None:
        raise InvalidInputError("scope", "is missing")
    return Scope(
        tenant_id=at.tenant_id,
        conversation_id=at.conversation_id,
        tool=message.tool,
        args=message.args_json,
        any=message.any,
        command=optional(message, "command"),
        words=message.words,
        prefix=message.prefix,
        folder=optional(message, "folder"),
    )


def read_scopes(listed: list[pb.Scope], at: Occurrence) -> tuple[Scope, ...]:
    return tuple(read_scope(each, at) for each in fields.sequence("scopes", listed, _limits.SCOPES))


def write_grant_choice(choice: GrantChoice | None) -> pb.GrantChoice | None:
    if choice is None:
        return None
    seconds, scopes, assertions = choice
    return pb.GrantChoice(seconds=seconds, scope_digests=list(scopes), assertions=list(assertions))


def read_grant_choice(message: pb.GrantChoice | None) -> GrantChoice | None:
    if message is None:
        return None
    return checked_choice(message.seconds, message.scope_digests, message.assertions)


def write_live_grant(grant: LiveGrant) -> pb.LiveGrant:
    return pb.LiveGrant(
        record=grant.record,
        scope=write_scope(grant.scope),
        occurrence=write_occurrence(grant.occurrence),
        responders=[m for who in grant.responders or () if (m := write_responder(who))],
        uses=grant.uses,
        log_index=grant.log_index,
    )


def read_live_grant(message: pb.LiveGrant) -> LiveGrant:
    at, allowed = read_occurrence(message.occurrence), read_responders(message.responders)
    scope = read_scope(message.scope, at)
    return live_grant(message.record, scope, at, allowed, message.uses, message.log_index)


def write_answer(answer: Answer) -> pb.Answer:
    if answer.state == "declined":
        return pb.Answer(choice=_case("decline", pb.Answer.Decline()))
    if answer.state != "answered":
        raise InvalidInputError("answer", f"only the server can record {answer.state}")
    if not answer.indices:
        return pb.Answer(choice=_case("write", answer.text or ""))
    select = pb.Answer.Select(indices=list(answer.indices), text=answer.text)
    return pb.Answer(choice=_case("select", select))


def read_answer(message: pb.Answer | None) -> Answer:
    match None if message is None else message.choice:
        case Oneof(value=pb.Answer.Select() as select):
            return Answer("answered", tuple(select.indices), optional(select, "text"))
        case Oneof(value=str() as text):
            return Answer.write(text)
        case Oneof(value=pb.Answer.Decline()):
            return Answer.decline()
    raise InvalidInputError("answer", "must set one of select, write and decline")


def write_decision(decision: Decision) -> pb.Decision:
    message = pb.Decision(reason=decision.reason)
    if decision.verdict == "approve":
        message.verdict = _case("approve", pb.Decision.Approve(args_json=decision.args_json))
    elif decision.verdict == "deny":
        message.verdict = _case("deny", pb.Decision.Deny())
    elif decision.verdict == "abort":
        message.verdict = _case("abort", pb.Decision.Abort())
    else:
        raise InvalidInputError("decision", f"only the server can record {decision.verdict}")
    return message


def read_decision(message: pb.Decision | None) -> Decision:
    if message is not None:
        match message.verdict:
            case Oneof(value=pb.Decision.Approve() as approve):
                args = optional(approve, "args_json")
                # A client that fills in every field would otherwise edit the arguments to {}.
                if args is not None and not args.strip():
                    raise InvalidInputError("args_json", "is blank; leave it unset for no edit")
                return Decision.approve(args=args, reason=message.reason)
            case Oneof(value=pb.Decision.Deny()):
                return Decision.deny(message.reason)
            case Oneof(value=pb.Decision.Abort()):
                return Decision.abort(message.reason)
    raise InvalidInputError("decision", "must set one of approve, deny and abort")


def _write_prompt(prompt: QuestionPrompt | ApprovalPrompt) -> dict[str, Any]:
    return {
        "occurrence": write_occurrence(prompt.occurrence),
        "token": prompt.token,
        "compact_token": prompt.compact_token,
        "record": prompt.record,
        "responders": [write_responder(who) for who in prompt.responders or ()],
        "created_at": prompt.created_at,
        "deadline": prompt.deadline,
        "cursor": prompt.cursor,
        "context": write_context(prompt.context),
        "sequence": prompt.sequence,
    }


def _read_prompt(message: pb.QuestionPrompt | pb.ApprovalPrompt) -> dict[str, Any]:
    return {
        "occurrence": read_occurrence(message.occurrence),
        "token": message.token,
        "compact_token": message.compact_token,
        "record": optional(message, "record"),
        "responders": read_responders(message.responders),
        "created_at": message.created_at,
        "deadline": optional(message, "deadline"),
        "cursor": message.cursor,
        "context": read_context(message.context),
        "sequence": message.sequence,
    }


def write_question_prompt(prompt: QuestionPrompt) -> pb.QuestionPrompt:
    return pb.QuestionPrompt(question=write_question(prompt.question), **_write_prompt(prompt))


def read_question_prompt(message: pb.QuestionPrompt) -> QuestionPrompt:
    return QuestionPrompt(question=read_question(message.question), **_read_prompt(message))


def write_approval_prompt(prompt: ApprovalPrompt) -> pb.ApprovalPrompt:
    return pb.ApprovalPrompt(
        call=write_call(prompt.call),
        allow_edits=prompt.allow_edits,
        approved_call=write_call(prompt.approved_call),
        edit_schema_json=write_schema(prompt.edit_schema),
        policy_json=write_policy(prompt.policy),
        votes=list(prompt.votes),
        voted=list(prompt.voted),
        votes_needed=prompt.votes_needed,
        scopes=list(map(write_scope, prompt.scopes)),
        grant_seconds=prompt.grant_seconds,
        claim=prompt.claim,
        **_write_prompt(prompt),
    )


def read_approval_prompt(message: pb.ApprovalPrompt) -> ApprovalPrompt:
    common, least = _read_prompt(message), 1 if message.scopes else 0
    return ApprovalPrompt(
        call=read_call(message.call),
        allow_edits=message.allow_edits,
        approved_call=None if message.approved_call is None else read_call(message.approved_call),
        edit_schema=read_schema(optional(message, "edit_schema_json")),
        policy=read_policy(optional(message, "policy_json")),
        votes=tuple(message.votes),
        voted=tuple(message.voted),
        votes_needed=message.votes_needed,
        scopes=read_scopes(message.scopes, common["occurrence"]),
        grant_seconds=fields.integer("grant_seconds", message.grant_seconds, least, _limits.TTL),
        claim=message.claim,
        **common,
    )


def write_question_outcome(outcome: Outcome) -> pb.RespondToQuestionResponse:
    subject = outcome._subject
    return pb.RespondToQuestionResponse(
        status=_STATUSES[outcome.status],
        resumed=outcome.resumed,
        record=outcome.record,
        question=write_question(subject) if isinstance(subject, Question) else None,
    )


def write_approval_outcome(outcome: Outcome) -> pb.RespondToApprovalResponse:
    subject = outcome._subject
    return pb.RespondToApprovalResponse(
        status=_STATUSES[outcome.status],
        resumed=outcome.resumed,
        record=outcome.record,
        call=write_call(subject) if isinstance(subject, ToolCall) else None,
        approved_call=write_call(outcome.approved_call),
        grants=list(outcome.grants),
    )


def read_outcome(message: pb.RespondToQuestionResponse | pb.RespondToApprovalResponse) -> Outcome:
    status = next((name for name, value in _STATUSES.items() if value == message.status), None)
    record = optional(message, "record")
    if status is None or (status == "recorded" and record is None):
        raise InvalidInputError("status", "is unset, unknown, or recorded with no record")
    subject: Question | ToolCall | None = None
    approved = None
    if record is not None:
        if isinstance(message, pb.RespondToQuestionResponse):
            subject = read_question(message.question)
        else:
            subject = read_call(message.call)
            approved = None if message.approved_call is None else read_call(message.approved_call)
    return Outcome(
        status=status,
        resumed=message.resumed,
        record=record,
        approved_call=approved,
        grants=tuple(getattr(message, "grants", ())),
        _subject=subject,
    )
