"""The messages that an edge's dialer sends, built from checked arguments. There is no I/O here."""

import secrets
from collections.abc import Sequence
from typing import Any, Protocol

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import Answer, Decision, Occurrence, Responder, ToolCall, fields
from answerseal._model.scope import Scope
from answerseal._wire import messages
from answerseal._wire.generated import control_plane_pb as pb
from answerseal._wire.grants import IDS_AT_ONCE, GrantChoice, check_goes_with, choice_of, digests_of
from answerseal._wire.values import ApprovalPrompt, QuestionPrompt
from answerseal.dialer._errors import CallError

_PAGE = 100
_ANY_NUMBER = 2**62


class EdgeSigning(Protocol):
    """What `answerseal.signing.EdgeSigner` offers. A dialer never holds a key itself."""

    def sign_responder_assertion(
        self, occurrence: Occurrence, call: ToolCall, decision: Decision, responder: Responder
    ) -> str: ...

    def sign_vote(
        self, occurrence: Occurrence, call: ToolCall, decision: Decision, responder: Responder
    ) -> str: ...

    def sign_grant_assertion(
        self, occurrence: Occurrence, scope: Scope, seconds: int, responder: Responder
    ) -> str: ...


class Listing:
    """Follows the pages of a listing until it has `limit` prompts, or there are no more."""

    def __init__(
        self,
        conversation_id: str | None,
        tenant_id: str | None,
        limit: int | None,
        cursor: str | None,
    ) -> None:
        self._left = (
            _ANY_NUMBER if limit is None else fields.integer("limit", limit, 1, _ANY_NUMBER)
        )
        self.request = pb.ListPendingRequest(
            page_size=min(_PAGE, self._left),
            page_token=_cursor(cursor),
            **_scope(conversation_id, tenant_id),
        )

    def turn_page(self, response: Any) -> bool:
        """Point `request` at the next page. False if there is none, or enough has been read."""
        self._left -= len(response.prompts)
        if not response.next_page_token or self._left <= 0:
            return False
        if response.next_page_token == self.request.page_token:
            raise CallError("internal", "bad_response", "the server gave the same page again")
        self.request.page_token = response.next_page_token
        self.request.page_size = min(_PAGE, self._left)
        return True


def find(token: str, tenant_id: str | None) -> pb.FindRequest:
    return pb.FindRequest(token=_artifact("token", token), tenant_id=tenant(tenant_id))


def get(occurrence: Occurrence | str, tenant_id: str | None) -> pb.GetRequest:
    if isinstance(occurrence, Occurrence):
        return pb.GetRequest(occurrence_id=occurrence.id, tenant_id=occurrence.tenant_id)
    occurrence_id = fields.text("occurrence", occurrence, _limits.TEXT_BYTES, required=True)
    return pb.GetRequest(occurrence_id=occurrence_id, tenant_id=tenant(tenant_id))


def watch(conversation_id: str | None, tenant_id: str | None, after: str | None) -> pb.WatchRequest:
    return pb.WatchRequest(cursor=_cursor(after), **_scope(conversation_id, tenant_id))


def answer(
    occurrence: Occurrence,
    answer: Answer,
    token: str,
    responder: Responder | None,
    submission_id: str | None,
) -> pb.RespondToQuestionRequest:
    return pb.RespondToQuestionRequest(
        answer=messages.write_answer(fields.instance("answer", answer, Answer)),
        **_common(occurrence, token, responder, submission_id),
    )


def decision(
    occurrence: Occurrence,
    decision: Decision,
    token: str,
    responder: Responder | None,
    assertion: str | None,
    submission_id: str | None,
    grant: GrantChoice | None,
) -> pb.RespondToApprovalRequest:
    if grant is not None:
        check_goes_with(grant, decision, assertion)
    return pb.RespondToApprovalRequest(
        grant=messages.write_grant_choice(grant),
        decision=messages.write_decision(fields.instance("decision", decision, Decision)),
        assertion=None if assertion is None else _artifact("assertion", assertion),
        **_common(occurrence, token, responder, submission_id),
    )


def vote(occurrence: Occurrence, vote: str, token: str) -> pb.VoteRequest:
    at = messages.write_occurrence(fields.instance("occurrence", occurrence, Occurrence))
    return pb.VoteRequest(
        occurrence=at, vote=_artifact("vote", vote), token=_artifact("token", token)
    )


def reply(
    prompt: QuestionPrompt | ApprovalPrompt,
    choice: Answer | Decision,
    responder: Responder | None,
    signer: EdgeSigning | None,
    submission_id: str | None,
    seconds: int | None,
) -> pb.RespondToQuestionRequest | pb.RespondToApprovalRequest | pb.VoteRequest:
    """The answer, decision or vote that this prompt takes, signed for just what it shows."""
    at, token = prompt.occurrence, prompt.token
    scopes = () if seconds is None else _offered(prompt, seconds)
    if isinstance(prompt, QuestionPrompt):
        return answer(
            at, fields.instance("choice", choice, Answer), token, responder, submission_id
        )
    chosen = fields.instance("choice", choice, Decision)
    if responder is None and prompt.policy is None:
        return decision(
            at, chosen, token, None, None, submission_id, choice_of(seconds, scopes, ())
        )
    if responder is None:
        raise InvalidInputError("responder", "is needed to vote on a call that has a policy")
    if signer is None:
        raise InvalidInputError("edge_signer", "is needed to vouch for the responder")
    if prompt.policy is not None:
        return vote(at, signer.sign_vote(at, prompt.call, chosen, responder), token)
    assertion = signer.sign_responder_assertion(at, prompt.call, chosen, responder)
    vouched = [signer.sign_grant_assertion(at, each, seconds or 0, responder) for each in scopes]
    grant = choice_of(seconds, scopes, vouched)
    return decision(at, chosen, token, responder, assertion, submission_id, grant)


def _offered(prompt: QuestionPrompt | ApprovalPrompt, seconds: int) -> tuple[Scope, ...]:
    if isinstance(prompt, QuestionPrompt) or prompt.policy is not None or not prompt.scopes:
        raise InvalidInputError("grant", "cannot be given, because the prompt offers none")
    fields.integer("grant", seconds, 1, prompt.grant_seconds)
    return prompt.scopes


def list_grants(conversation_id: str | None, tenant_id: str | None) -> pb.ListGrantsRequest:
    return pb.ListGrantsRequest(**_scope(conversation_id, tenant_id))


def revoke_grants(ids: Sequence[str], tenant_id: str | None) -> list[pb.RevokeGrantsRequest]:
    checked, named = [digest.hex() for digest in digests_of(ids)], tenant(tenant_id)
    return [
        pb.RevokeGrantsRequest(ids=checked[start : start + IDS_AT_ONCE], tenant_id=named)
        for start in range(0, len(checked), IDS_AT_ONCE)
    ]


def revoke_all_grants(conversation_id: str | None, tenant_id: str | None) -> pb.RevokeGrantsRequest:
    return pb.RevokeGrantsRequest(all=True, **_scope(conversation_id, tenant_id))


def tenant(tenant_id: str | None) -> str | None:
    return None if tenant_id is None else fields.text("tenant_id", tenant_id, _limits.ID_BYTES)


def _common(
    occurrence: Occurrence, token: str, responder: Responder | None, submission_id: str | None
) -> dict[str, Any]:
    if submission_id is None:
        submission_id = secrets.token_hex(16)  # the same in every retry of this reply
    if responder is not None:
        fields.instance("responder", responder, Responder)
    at = fields.instance("occurrence", occurrence, Occurrence)
    return {
        "occurrence": messages.write_occurrence(at),
        "token": _artifact("token", token),
        "responder": messages.write_responder(responder),
        "submission_id": fields.text(
            "submission_id", submission_id, _limits.TEXT_BYTES, required=True
        ),
    }


def _scope(conversation_id: str | None, tenant_id: str | None) -> dict[str, Any]:
    if conversation_id is not None:
        fields.text("conversation_id", conversation_id, _limits.ID_BYTES, required=True)
    return {"conversation_id": conversation_id, "tenant_id": tenant(tenant_id)}


def _cursor(cursor: str | None) -> str:
    return "" if cursor is None else fields.text("after", cursor, _limits.TEXT_BYTES, required=True)


def _artifact(field: str, text: str) -> str:
    return fields.text(field, text, _limits.ARTIFACT_CHARS, required=True)
