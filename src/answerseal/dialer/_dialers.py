"""The edges' dialers: one for each kind of request, in each calling style."""

from answerseal._model import Answer, Decision, Occurrence, Responder
from answerseal._threads import awaitable
from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt
from answerseal.dialer import _protocol, _requests
from answerseal.dialer._edge_dialer import AsyncEdgeDialer, EdgeDialer


class QuestionDialer(EdgeDialer[QuestionPrompt]):
    """An edge's client for questions. Keep one, and share it between threads.

    A failed call raises `CallError`, and a reply that does not verify `VerificationError`.
    """

    _service = _protocol.Questions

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

    _service = _protocol.Approvals

    def respond(
        self,
        occurrence: Occurrence,
        decision: Decision,
        token: str,
        *,
        responder: Responder | None = None,
        assertion: str | None = None,
        submission_id: str | None = None,
    ) -> Outcome:
        """Submit a decision. A `responder` needs an `assertion` from this edge's `EdgeSigner`."""
        request = _requests.decision(
            occurrence, decision, token, responder, assertion, submission_id
        )
        return self._send(request, decision)

    def vote(self, occurrence: Occurrence, vote: str, token: str) -> Outcome:
        """Submit a vote. The status is `counted`, or `recorded` if it settles the request."""
        return self._send(_requests.vote(occurrence, vote, token), None)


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
