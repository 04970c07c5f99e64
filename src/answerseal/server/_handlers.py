"""The edges' RPCs: messages in, one operation of the control plane, messages out."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any, ClassVar

from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, fields
from answerseal._threads import Lane, on_thread
from answerseal._wire import messages
from answerseal._wire.generated import control_plane_connect as connect
from answerseal._wire.generated import control_plane_pb as pb
from answerseal._wire.grants import IDS_AT_ONCE, digests_of
from answerseal._wire.messages import optional
from answerseal._wire.values import Outcome
from answerseal._worker.values import Kind
from answerseal.server._access import Bearers, Client, caller, in_lane
from answerseal.server._allowance import LARGE_BYTES
from answerseal.server._edges import refuse_a_revoked_edges_vote
from answerseal.server._errors import connect_errors
from answerseal.server._exchange import exchange
from answerseal.server._logging import log
from answerseal.server._metrics import Metrics
from answerseal.server._replies import Replies
from answerseal.server._streams import Streams, stopping
from answerseal.service import _granting, _listing, _voting, _watching
from answerseal.service._listing import PAGE, Listing
from answerseal.service._parts import Parts
from answerseal.service._replying import Submission

HEARTBEAT_SECONDS = 10.0
_SETTLE_SECONDS = 0.02
_TICK_SECONDS = 1.0
_ROOM_SECONDS = 0.1
_READS_AT_ONCE = 2  # for each tenant's watches, as a batch can be megabytes long


class _Handlers:
    """The RPCs that differ between the services only in their message types."""

    _kind: ClassVar[Kind]
    _write_prompt: Callable[[Any], Any]
    _listed: Any
    _found: Any
    _watched: Any

    def __init__(self, plane: Parts, bearers: Bearers, streams: Streams, metrics: Metrics) -> None:
        self._metrics = metrics
        self._plane = plane
        self._replies = Replies(plane)
        self._bearers = bearers
        self._streams = streams

    async def list_pending(self, request: pb.ListPendingRequest, _: object, /) -> Any:
        return await self._list(_listing.pending, request)

    async def list_settled(self, request: pb.ListPendingRequest, _: object, /) -> Any:
        return await self._list(_listing.settled, request)

    async def _list(self, page: Callable[..., Listing], request: pb.ListPendingRequest) -> Any:
        with connect_errors():
            who = await self._bearers.caller()
            tenant_id = who.tenant(optional(request, "tenant_id"))
            scope = _listing.scope(self._kind, optional(request, "conversation_id"), tenant_id)
            limit, cursor = min(request.page_size or PAGE, PAGE), request.page_token or None
            prompts, next_page = await in_lane(page, self._plane, scope, limit, cursor)
            written = list(map(self._write_prompt, prompts))
            return self._listed(prompts=written, next_page_token=next_page or "")

    async def find(self, request: pb.FindRequest, _: object, /) -> Any:
        return await self._look_up(_listing.find, request.token, request)

    async def get(self, request: pb.GetRequest, _: object, /) -> Any:
        return await self._look_up(_listing.get, request.occurrence_id, request)

    async def _look_up(
        self, look: Callable[..., Any], name: str, request: pb.FindRequest | pb.GetRequest
    ) -> Any:
        with connect_errors():
            tenant_id = (await self._bearers.caller()).tenant(optional(request, "tenant_id"))
            prompt = await in_lane(look, self._plane, self._kind, name, tenant_id)
            return self._found(prompt=None if prompt is None else self._write_prompt(prompt))

    async def watch(self, request: pb.WatchRequest, _: object, /) -> AsyncIterator[Any]:
        who, allowance = caller.get(), exchange.get().allowance
        with connect_errors(), self._streams.watch():
            tenant_id = who.tenant(optional(request, "tenant_id"))
            scope = _listing.scope(self._kind, optional(request, "conversation_id"), tenant_id)
            lane = Lane((self._plane, "watches"), tenant_id, _READS_AT_ONCE)

            def read(after: str) -> tuple[Any, int, bool]:
                prompts, cursor, more = _watching.WatchReader(
                    self._plane, scope, after or None
                ).read()
                batch = self._watched(prompts=list(map(self._write_prompt, prompts)), cursor=cursor)
                return batch, len(batch.to_binary()) if prompts else 0, more

            cursor, due, size, quiet_until = request.cursor, True, 0, 0.0
            with self._plane.store.changes.subscribe([scope.key]) as subscription:
                # A round takes about a second at most, so these checks are never far behind.
                while not self._streams.closing:
                    batch = None
                    if due and allowance.has_room_for_batch(size):
                        subscription.reset()
                        batch, size, due = await on_thread(read, cursor, lane=lane)
                    await self._bearers.confirm(who)
                    if batch is not None and allowance.has_room_for_batch(size):
                        cursor = batch.cursor
                        if size:
                            yield batch
                            # The Connect library keeps a message until it is given the next.
                            pause = 0 if size > LARGE_BYTES else HEARTBEAT_SECONDS
                            size, quiet_until = 0, time.monotonic() + pause
                    # A batch for which there was no room is let go, and read again when there is.
                    batch, due = None, due or size > 0
                    if time.monotonic() >= quiet_until:
                        yield self._watched(cursor=cursor)
                        quiet_until = time.monotonic() + HEARTBEAT_SECONDS
                    # After this pause, a burst of changes costs one read.
                    await asyncio.sleep(_ROOM_SECONDS if size else _SETTLE_SECONDS)
                    due = due or await subscription.wait_async(_TICK_SECONDS)
            raise stopping()

    async def _reply(
        self, read: Callable[[Client, Occurrence], Submission], who: Client, at: Occurrence
    ) -> Outcome:
        return await self._replies.respond(at.tenant_id, partial(read, who, at))

    async def _respond(
        self,
        message: pb.Occurrence | None,
        respond: Callable[[Client, Occurrence], Awaitable[Outcome]],
    ) -> Outcome:
        with connect_errors():
            who = await self._bearers.caller()
            at = who.occurrence(message)
            exchange.get().occurrence_id = occurrence_id = at.id
            outcome = await respond(who, at)
        log.info(
            "edge %s replied to %s %s: %s", who.name, self._kind, occurrence_id, outcome.status
        )
        self._metrics.replies.labels(self._kind, outcome.status).inc()
        return outcome


class QuestionHandlers(_Handlers, connect.QuestionService):
    _kind = "question"
    _write_prompt = staticmethod(messages.write_question_prompt)
    _listed = pb.ListQuestionsResponse
    _found = pb.FindQuestionResponse
    _watched = pb.WatchQuestionsResponse

    async def respond(
        self, request: pb.RespondToQuestionRequest, _: object, /
    ) -> pb.RespondToQuestionResponse:
        def read(who: Client, at: Occurrence) -> Submission:
            responder = messages.read_responder(request.responder)
            who.check_speaks_for(responder)
            answer, name = messages.read_answer(request.answer), optional(request, "submission_id")
            knows = who.edge is None or who.edge.provider is not None
            return Submission(
                "question", at, answer, request.token, responder, name, None, None, knows
            )

        return messages.write_question_outcome(
            await self._respond(request.occurrence, partial(self._reply, read))
        )


class ApprovalHandlers(_Handlers, connect.ApprovalService):
    _kind = "approval"
    _write_prompt = staticmethod(messages.write_approval_prompt)
    _listed = pb.ListApprovalsResponse
    _found = pb.FindApprovalResponse
    _watched = pb.WatchApprovalsResponse

    async def respond(
        self, request: pb.RespondToApprovalRequest, _: object, /
    ) -> pb.RespondToApprovalResponse:
        def read(who: Client, at: Occurrence) -> Submission:
            responder = messages.read_responder(request.responder)
            assertion, name = optional(request, "assertion"), optional(request, "submission_id")
            decision = messages.read_decision(request.decision)
            evidence = assertion, who.vouching_key(responder, assertion)
            sent = at, decision, request.token, responder, name
            grant = messages.read_grant_choice(request.grant)
            return Submission("approval", *sent, *evidence, grant=grant)

        return messages.write_approval_outcome(
            await self._respond(request.occurrence, partial(self._reply, read))
        )

    async def vote(self, request: pb.VoteRequest, _: object, /) -> pb.RespondToApprovalResponse:
        # Any edge may carry any vote, as the vote's own signature says whose it is.
        def count(at: Occurrence) -> Outcome:
            refuse_a_revoked_edges_vote(self._plane.store, request.vote)
            return _voting.vote(self._plane, at, request.vote, request.token)

        def reply(_: Client, at: Occurrence) -> Awaitable[Outcome]:
            return in_lane(count, at)

        return messages.write_approval_outcome(await self._respond(request.occurrence, reply))

    async def list_grants(
        self, request: pb.ListGrantsRequest, _: object, /
    ) -> pb.ListGrantsResponse:
        with connect_errors():
            tenant_id = (await self._bearers.caller()).tenant(optional(request, "tenant_id"))
            where = _listing.scope(self._kind, optional(request, "conversation_id"), tenant_id)
            start, plane = request.after if request.has_field("after") else -1, self._plane
            found, after = await in_lane(_granting.page, plane.store, where, start, plane.now())
            grants = list(map(messages.write_live_grant, found))
            return pb.ListGrantsResponse(grants=grants, after=after)

    async def revoke_grants(
        self, request: pb.RevokeGrantsRequest, _: object, /
    ) -> pb.RevokeGrantsResponse:
        with connect_errors():
            who = await self._bearers.caller()
            grants, now = self._plane.store.grants, self._plane.now
            tenant_id = who.tenant(optional(request, "tenant_id"))
            conversation_id = optional(request, "conversation_id")
            if request.all and not request.ids:
                where = _listing.scope(self._kind, conversation_id, tenant_id)
                count = await in_lane(grants.revoke_all, where, now)
            elif request.ids and not request.all and conversation_id is None:
                digests = digests_of(fields.sequence("ids", request.ids, IDS_AT_ONCE))
                count = await in_lane(grants.revoke, tenant_id, digests, now)
            else:
                raise InvalidInputError("ids", "must be given, or else `all` and any conversation")
        log.info("edge %s revoked %d grants", who.name, count)
        return pb.RevokeGrantsResponse(revoked=count)
