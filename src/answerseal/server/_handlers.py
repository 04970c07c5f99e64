"""The two services' RPCs: messages in, one operation of the control plane, messages out."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any, Generic

from connectrpc.code import Code

from answerseal._model import Occurrence
from answerseal._wire import messages
from answerseal._wire.generated import control_plane_connect as connect
from answerseal._wire.generated import control_plane_pb as pb
from answerseal._wire.messages import optional
from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt
from answerseal.server._access import Caller, Gate, caller
from answerseal.server._convoy import Convoys
from answerseal.server._errors import as_connect_error, log, refusal
from answerseal.service._approvals import ApprovalDesk
from answerseal.service._desk import PAGE, Desk, PromptT
from answerseal.service._flow import Flow, iterate_async, run_async
from answerseal.service._questions import QuestionDesk
from answerseal.signing._key import PrivateKey

HEARTBEAT_SECONDS = 10.0
_SETTLE_SECONDS = 0.02


class Streams:
    """Counts each edge's open streams, across both services."""

    def __init__(self, limit: int) -> None:
        self.closing = False
        self._limit = limit
        self._open: Counter[str] = Counter()

    @contextlib.contextmanager
    def slot(self, name: str) -> Iterator[None]:
        if self._open[name] >= self._limit:
            problem = f"this edge already has {self._limit} streams open, the limit"
            raise refusal(Code.RESOURCE_EXHAUSTED, "too_many_streams", problem)
        self._open[name] += 1
        try:
            yield
        finally:
            self._open[name] -= 1


@contextlib.contextmanager
def _connect_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise as_connect_error(error) from None


class _Handlers(Generic[PromptT]):
    """The RPCs that differ between the services only in their message types."""

    _write_prompt: Callable[[PromptT], Any]
    _listing: Any
    _found: Any
    _watched: Any

    def __init__(self, desk: Desk[PromptT], gate: Gate, streams: Streams, convoys: Convoys) -> None:
        self._desk: Desk[PromptT] = desk
        self._gate = gate
        self._streams = streams
        self._convoys = convoys

    async def _caller(self) -> Caller:
        """Checked again, as a client can hold its body back until after its revocation."""
        who = caller.get()
        await self._gate.confirm(who)
        return who

    async def list_pending(self, request: pb.ListPendingRequest, _: object, /) -> Any:
        with _connect_errors():
            who = await self._caller()
            prompts, next_page = await asyncio.to_thread(
                self._desk.page,
                optional(request, "conversation_id"),
                who.tenant(optional(request, "tenant_id")),
                min(request.page_size or PAGE, PAGE),
                request.page_token or None,
            )
            written = list(map(self._write_prompt, prompts))
            return self._listing(prompts=written, next_page_token=next_page or "")

    async def find(self, request: pb.FindRequest, _: object, /) -> Any:
        with _connect_errors():
            tenant_id = (await self._caller()).tenant(optional(request, "tenant_id"))
            prompt = await asyncio.to_thread(self._desk.find, request.token, tenant_id=tenant_id)
            return self._found(prompt=None if prompt is None else self._write_prompt(prompt))

    async def watch(self, request: pb.WatchRequest, _: object, /) -> AsyncIterator[Any]:
        who, quiet_until = caller.get(), 0.0
        with _connect_errors(), self._streams.slot(who.name):
            stream = self._desk.follow(
                optional(request, "conversation_id"),
                who.tenant(optional(request, "tenant_id")),
                request.cursor or None,
            )
            # A batch comes at least once a second, so these checks are never far behind.
            async with contextlib.aclosing(iterate_async(stream)) as batches:
                async for prompts, cursor in batches:
                    if self._streams.closing:
                        raise refusal(Code.UNAVAILABLE, "unavailable", "the server is stopping")
                    await self._gate.confirm(who)
                    if prompts or time.monotonic() >= quiet_until:
                        written = list(map(self._write_prompt, prompts))
                        yield self._watched(prompts=written, cursor=cursor)
                        quiet_until = time.monotonic() + HEARTBEAT_SECONDS
                    await asyncio.sleep(_SETTLE_SECONDS)  # so that a burst costs one read

    async def _respond(
        self, message: pb.Occurrence | None, respond: Callable[[Caller, Occurrence], Flow[Outcome]]
    ) -> Outcome:
        with _connect_errors():
            who = await self._caller()
            tenant_id = who.tenant(optional(message, "tenant_id")) if message is not None else ""
            at = messages.read_occurrence(message, tenant_id)
            # A key behind a backend signs over the network, which a convoy would do one by one.
            local = isinstance(self._desk.plane.keyring._view.active, PrivateKey)
            advance = partial(self._convoys.advance, tenant_id) if local else None
            outcome = await run_async(respond(who, at), advance)
        log.info("edge %s replied to %s %s: %s", who.name, self._desk.kind, at.id, outcome.status)
        return outcome


class QuestionHandlers(_Handlers[QuestionPrompt], connect.QuestionService):
    _desk: QuestionDesk
    _write_prompt = staticmethod(messages.write_question_prompt)
    _listing = pb.ListQuestionsResponse
    _found = pb.FindQuestionResponse
    _watched = pb.WatchQuestionsResponse

    async def respond(
        self, request: pb.RespondToQuestionRequest, _: object, /
    ) -> pb.RespondToQuestionResponse:
        def flow(who: Caller, at: Occurrence) -> Flow[Outcome]:
            responder = messages.read_responder(request.responder)
            who.check_speaks_for(responder)
            return (
                yield from self._desk.respond(
                    at,
                    messages.read_answer(request.answer),
                    request.token,
                    responder=responder,
                    submission_id=optional(request, "submission_id"),
                )
            )

        return messages.write_question_outcome(await self._respond(request.occurrence, flow))


class ApprovalHandlers(_Handlers[ApprovalPrompt], connect.ApprovalService):
    _desk: ApprovalDesk
    _write_prompt = staticmethod(messages.write_approval_prompt)
    _listing = pb.ListApprovalsResponse
    _found = pb.FindApprovalResponse
    _watched = pb.WatchApprovalsResponse

    async def respond(
        self, request: pb.RespondToApprovalRequest, _: object, /
    ) -> pb.RespondToApprovalResponse:
        # A generator, so that megabytes of edited arguments are read off the loop.
        def flow(who: Caller, at: Occurrence) -> Flow[Outcome]:
            responder = messages.read_responder(request.responder)
            assertion = optional(request, "assertion")
            return (
                yield from self._desk.respond(
                    at,
                    messages.read_decision(request.decision),
                    request.token,
                    responder=responder,
                    assertion=assertion,
                    edge_key=who.vouching_key(responder, assertion),
                    submission_id=optional(request, "submission_id"),
                )
            )

        return messages.write_approval_outcome(await self._respond(request.occurrence, flow))
