"""The edges' dialers: one for each kind of request, in each calling style."""

from collections.abc import Sequence

from answerseal._model import Answer, Decision, Occurrence, Responder
from answerseal._model.scope import Scope
from answerseal._threads import awaitable
from answerseal._wire.generated import control_plane_pb as pb
from answerseal._wire.grants import LiveGrant, choice_of
from answerseal._wire.messages import optional
from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt
from answerseal.dialer import _protocol, _requests
from answerseal.dialer._edge_dialer import AsyncEdgeDialer, EdgeDialer
from answerseal.dialer._errors import CallError


class QuestionDialer(EdgeDialer[QuestionPrompt]):
    """An edge's client for questions. Keep one, and share it between threads.

    A failed call raises `CallError`, and a reply that does not verify `VerificationError`.
    """

    _service = _protocol.QuestionRpcs

    def respond(
        self,
        occurrence: Occurrence,
        answer: Answer,
        token: str,
        *,
        responder: Responder | None = None,
        submission_id: str | None = None,
    ) -> Outcome:
        """Submit an answer. If a reply is lost, the retry still learns that this answer won.

        So does a later call of your own, given the same unguessable `submission_id`.
        """
        request = _requests.answer(occurrence, answer, token, responder, submission_id)
        return self._send(request, answer)


class ApprovalDialer(EdgeDialer[ApprovalPrompt]):
    """An edge's client for tool calls: the sibling of `QuestionDialer`, on the same address."""

    _service = _protocol.ApprovalRpcs

    def respond(
        self,
        occurrence: Occurrence,
        decision: Decision,
        token: str,
        *,
        responder: Responder | None = None,
        assertion: str | None = None,
        submission_id: str | None = None,
        grant: int | None = None,
        scopes: Sequence[Scope] = (),
        grant_assertions: Sequence[str] = (),
    ) -> Outcome:
        """Submit a decision. A `responder` needs an `assertion` from this edge's `EdgeSigner`.

        The last three are as for a control plane's `approvals.respond`. `reply` fills them in.
        """
        chosen = choice_of(grant, scopes, grant_assertions)
        request = _requests.decision(
            occurrence, decision, token, responder, assertion, submission_id, chosen
        )
        return self._send(request, decision)

    def vote(self, occurrence: Occurrence, vote: str, token: str) -> Outcome:
        """Submit a vote. The status is `counted`, or `recorded` if it settles the request."""
        return self._send(_requests.vote(occurrence, vote, token), None)

    def list_grants(
        self, *, conversation_id: str | None, tenant_id: str | None = None
    ) -> list[LiveGrant]:
        """A conversation's live grants, oldest first and unverified. None lists the tenant's."""
        request, found = _requests.list_grants(conversation_id, tenant_id), []
        while True:
            response = self._connection.call("list_grants", request)
            found += _protocol.live_grants(response, request)
            if (after := optional(response, "after")) is None:
                return found
            if request.has_field("after") and after <= request.after:
                raise CallError("internal", "bad_response", "the server gave the same page again")
            request.after = after

    def revoke_grants(self, ids: Sequence[str], *, tenant_id: str | None = None) -> int:
        """End grants by their ids, and give the number of them that were live.

        Once this returns, no call is claimed under them.
        """
        return sum(map(self._revoke, _requests.revoke_grants(ids, tenant_id)))

    def revoke_all_grants(
        self, *, conversation_id: str | None, tenant_id: str | None = None
    ) -> int:
        """`revoke_grants` for all of a conversation's. None ends the tenant's."""
        return self._revoke(_requests.revoke_all_grants(conversation_id, tenant_id))

    def _revoke(self, request: pb.RevokeGrantsRequest) -> int:
        count: int | None = optional(self._connection.call("revoke_grants", request), "revoked")
        if count is None:  # An empty 200, as from a proxy that is set up wrongly, revoked nothing.
            raise CallError("internal", "bad_response", "the server did not confirm the revocation")
        return count


class AsyncQuestionDialer(AsyncEdgeDialer[QuestionPrompt]):
    """`QuestionDialer` for asyncio. A watch holds no thread."""

    _twin_of = QuestionDialer

    list_pending = awaitable(QuestionDialer.list_pending)
    list_settled = awaitable(QuestionDialer.list_settled)
    find = awaitable(QuestionDialer.find)
    get = awaitable(QuestionDialer.get)
    reply = awaitable(QuestionDialer.reply)
    respond = awaitable(QuestionDialer.respond)


class AsyncApprovalDialer(AsyncEdgeDialer[ApprovalPrompt]):
    """`ApprovalDialer` for asyncio. A watch holds no thread."""

    _twin_of = ApprovalDialer

    list_pending = awaitable(ApprovalDialer.list_pending)
    list_settled = awaitable(ApprovalDialer.list_settled)
    find = awaitable(ApprovalDialer.find)
    get = awaitable(ApprovalDialer.get)
    reply = awaitable(ApprovalDialer.reply)
    respond = awaitable(ApprovalDialer.respond)
    vote = awaitable(ApprovalDialer.vote)
    list_grants = awaitable(ApprovalDialer.list_grants)
    revoke_grants = awaitable(ApprovalDialer.revoke_grants)
    revoke_all_grants = awaitable(ApprovalDialer.revoke_all_grants)
