"""`server.questions` and `server.approvals`: what an edge can do with each kind of request."""

from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import ClassVar, Generic, TypeVar, cast

from answerseal._model import Answer, Decision, Occurrence, Responder
from answerseal._model.scope import Scope
from answerseal._threads import Twin, awaitable
from answerseal._verification.edge import EdgePublicKey
from answerseal._wire.grants import LiveGrant, choice_of
from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt
from answerseal._worker.values import Kind
from answerseal.service import _answering, _granting, _listing, _replying, _voting, _watching
from answerseal.service._parts import Parts
from answerseal.service._replying import Submission

PromptT = TypeVar("PromptT", QuestionPrompt, ApprovalPrompt)


class _Prompts(Generic[PromptT]):
    _kind: ClassVar[Kind]

    def __init__(self, plane: Parts) -> None:
        self._plane = plane

    def list_pending(
        self,
        *,
        conversation_id: str | None,
        tenant_id: str = "",
        limit: int | None = None,
        after: str | None = None,
    ) -> list[PromptT]:
        """What a conversation waits on, oldest first, with fresh tokens. None lists the tenant.

        To page, pass `limit`, and the last prompt's `cursor` as `after`.
        """
        scope = _listing.scope(self._kind, conversation_id, tenant_id)
        found = _listing.collect(partial(_listing.pending, self._plane, scope), limit, after)
        return cast(list[PromptT], found)

    def list_settled(
        self,
        *,
        conversation_id: str | None,
        tenant_id: str = "",
        limit: int = 100,
        before: str | None = None,
    ) -> list[PromptT]:
        """What has been settled, the latest first. Pass the last `cursor` as `before` for more."""
        scope = _listing.scope(self._kind, conversation_id, tenant_id)
        found = _listing.collect(partial(_listing.settled, self._plane, scope), limit, before)
        return cast(list[PromptT], found)

    def get(self, occurrence: Occurrence | str, *, tenant_id: str = "") -> PromptT | None:
        """The prompt at an occurrence: open, with fresh tokens, or settled, with its record.

        It takes an `Occurrence`, or its `id` and the tenant. None if there is no such request.
        """
        return cast(PromptT | None, _listing.get(self._plane, self._kind, occurrence, tenant_id))

    def find(self, token: str, *, tenant_id: str = "") -> PromptT | None:
        """The prompt that a token of either form is for, or None. It changes nothing.

        The prompt's tokens expire with the given one. Raises `VerificationError` for a bad token.
        """
        return cast(PromptT | None, _listing.find(self._plane, self._kind, token, tenant_id))

    def watch(
        self, *, conversation_id: str | None, tenant_id: str = "", after: str | None = None
    ) -> Generator[PromptT, None, None]:
        """What is open, then each request as it is made, voted on or settled. None: the tenant.

        Pass the last prompt's `cursor` as `after` to go on from there and miss nothing.
        """
        scope = _listing.scope(self._kind, conversation_id, tenant_id)
        yield from cast(Generator[PromptT, None, None], _watching.watch(self._plane, scope, after))


class Questions(_Prompts[QuestionPrompt]):
    _kind = "question"

    def respond(
        self,
        occurrence: Occurrence,
        answer: Answer,
        token: str,
        *,
        responder: Responder | None = None,
        submission_id: str | None = None,
    ) -> Outcome:
        """Check a token of either form and the answer, then sign and store it. The first wins.

        A retry with the same unguessable `submission_id` gets the first try's outcome. Raises
        `VerificationError` for a bad token, `InvalidInputError` for an answer that the question
        disallows, and `NotAllowedError` for a responder who may not give it.
        """
        reply = Submission("question", occurrence, answer, token, responder, submission_id)
        return _replying.respond(self._plane, reply)

    def answer(
        self,
        answers: Mapping[str | int, Answer] | Mapping[str, Answer],
        *,
        conversation_id: str,
        turn_id: str,
        call_id: str,
        tenant_id: str = "",
        responder: Responder | None = None,
    ) -> Outcome:
        """Answer all of a call's questions, by key or index, or none of them.

        For trusted code in this process: it takes no token, though responder rules still hold.
        The outcome has no `record`, as there is one for each question, and is `already_decided`
        if any of them is.
        """
        first = Occurrence(
            conversation_id=conversation_id, turn_id=turn_id, call_id=call_id, tenant_id=tenant_id
        )
        return _answering.answer(self._plane, first, answers, responder)


class Approvals(_Prompts[ApprovalPrompt]):
    _kind = "approval"

    def respond(
        self,
        occurrence: Occurrence,
        decision: Decision,
        token: str,
        *,
        responder: Responder | None = None,
        assertion: str | None = None,
        edge_key: EdgePublicKey | None = None,
        submission_id: str | None = None,
        grant: int | None = None,
        scopes: Sequence[Scope] = (),
        grant_assertions: Sequence[str] = (),
    ) -> Outcome:
        """Check a token of either form and the decision, then sign and store it. The first wins.

        In process, `responder` is taken on trust. With an `assertion` and the `edge_key` that
        signed it, it is verified, and both are kept. Otherwise this is as `questions.respond`.

        `grant` allows the prompt's `scopes` again for so many seconds. Pass those that you showed,
        and beside an `assertion`, one of `grant_assertions` for each.
        """
        evidence, chosen = (assertion, edge_key), choice_of(grant, scopes, grant_assertions)
        given = occurrence, decision, token, responder, submission_id
        return _replying.respond(
            self._plane, Submission("approval", *given, *evidence, grant=chosen)
        )

    def list_grants(self, *, conversation_id: str | None, tenant_id: str = "") -> list[LiveGrant]:
        """A conversation's live grants, oldest first. None lists the tenant's."""
        where = _listing.scope(self._kind, conversation_id, tenant_id)
        return _granting.every_live(self._plane.store, where, self._plane.now())

    def revoke_grants(self, ids: Sequence[str], *, tenant_id: str | None = None) -> int:
        """End grants by their ids, and give the number of them that were live.

        Once this returns, no call is claimed under them.
        """
        return _granting.revoke(self._plane, tenant_id, ids)

    def revoke_all_grants(
        self, *, conversation_id: str | None, tenant_id: str | None = None
    ) -> int:
        """`revoke_grants` for all of a conversation's. None ends the tenant's."""
        return _granting.revoke_all(self._plane, tenant_id, conversation_id)

    def vote(self, occurrence: Occurrence, vote: str, token: str) -> Outcome:
        """Count one person's vote on a call that has a policy. It is safe to repeat.

        The status is `counted`, or `recorded` for the vote that settles the request. Raises
        `VerificationError` for a bad vote or token, which changes nothing.
        """
        return _voting.vote(self._plane, occurrence, vote, token)


class _AsyncPrompts(Twin[_Prompts[PromptT]]):
    async def watch(
        self, *, conversation_id: str | None, tenant_id: str = "", after: str | None = None
    ) -> AsyncGenerator[PromptT, None]:
        """What is open, then each request as it is made, voted on or settled. None: the tenant.

        Pass the last prompt's `cursor` as `after` to go on from there and miss nothing.
        """
        plane, lane = self._blocking._plane, self._lane_of(tenant_id)
        scope = _listing.scope(self._blocking._kind, conversation_id, tenant_id)
        async with aclosing(_watching.watch_async(plane, scope, after, lane)) as prompts:
            async for prompt in prompts:
                yield cast(PromptT, prompt)


class AsyncQuestions(_AsyncPrompts[QuestionPrompt]):
    list_pending = awaitable(Questions.list_pending)
    list_settled = awaitable(Questions.list_settled)
    get = awaitable(Questions.get)
    find = awaitable(Questions.find)
    respond = awaitable(Questions.respond)
    answer = awaitable(Questions.answer)


class AsyncApprovals(_AsyncPrompts[ApprovalPrompt]):
    list_pending = awaitable(Approvals.list_pending)
    list_settled = awaitable(Approvals.list_settled)
    get = awaitable(Approvals.get)
    find = awaitable(Approvals.find)
    respond = awaitable(Approvals.respond)
    vote = awaitable(Approvals.vote)
    list_grants = awaitable(Approvals.list_grants)
    revoke_grants = awaitable(Approvals.revoke_grants)
    revoke_all_grants = awaitable(Approvals.revoke_all_grants)
