"""The dialers: the blocking and the awaitable way through one protocol."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, Generic, Self, TypeVar

import pyqwest
from connectrpc.errors import ConnectError

from answerseal._errors import InvalidInputError
from answerseal._model import Answer, Decision, Occurrence, Responder
from answerseal._verification.verifier import Verifier
from answerseal._wire.generated import control_plane_pb as pb
from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt
from answerseal.dialer import _protocol
from answerseal.dialer._protocol import PromptT, Protocol
from answerseal.dialer._settings import Settings
from answerseal.dialer._watch import Watch

T = TypeVar("T")


class _Dialer(Generic[PromptT]):
    _service: Callable[[Verifier | None], Protocol[PromptT]]

    def __init__(
        self,
        address: str,
        *,
        bearer: str | None,
        verifier: Verifier | None = None,
        timeout: float = 10.0,
        retries: int = 3,
        allow_plain_http: bool = False,
        ca_cert: bytes | None = None,
    ) -> None:
        """Nothing is dialled yet. `bearer` has no default, so sending none is always a choice.

        With a `verifier`, every prompt and record received is verified. `timeout` is seconds for
        each try, and `retries` the further tries after a passing failure. `ca_cert` is PEM to
        trust in place of the system's roots.
        """
        self._settings = Settings(address, bearer, timeout, retries, allow_plain_http, ca_cert)
        self._protocol: Protocol[PromptT] = type(self)._service(verifier)
        self._closed = False
        self._transport, self._client = self._connect()

    def _connect(self) -> tuple[Any, Any]:
        raise NotImplementedError

    def _method(self, name: str) -> Any:
        if self._closed:
            raise InvalidInputError("dialer", "has been closed")
        return getattr(self._client, name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._settings.address}>"


class _SyncDialer(_Dialer[PromptT]):
    def _connect(self) -> tuple[Any, Any]:
        transport = self._settings.transport(pyqwest.SyncHTTPTransport)
        options = self._settings.client_options() | {"http_client": pyqwest.SyncClient(transport)}
        return transport, self._protocol.client(self._settings.address, **options)

    def list_pending(
        self, *, conversation_id: str | None, tenant_id: str | None = None
    ) -> list[PromptT]:
        """All that a conversation waits on, oldest first, with fresh tokens. None: the tenant."""
        request = pb.ListPendingRequest(**_protocol.scope(conversation_id, tenant_id))
        prompts: list[PromptT] = []
        while True:
            response = self._call("list_pending", request)
            prompts += self._protocol.prompts(response, request)
            if not _protocol.turn_page(request, response):
                return prompts

    def find(self, token: str, *, tenant_id: str | None = None) -> PromptT | None:
        """The prompt that a token of either form is for, or None. It changes nothing."""
        request = _protocol.find_request(token, tenant_id)
        return self._protocol.found(self._call("find", request), request)

    def watch(
        self, *, conversation_id: str | None, tenant_id: str | None = None, after: str | None = None
    ) -> Generator[PromptT, None, None]:
        """What is open, then each request as it is made or settled. None covers the tenant.

        Once it has worked, it reconnects for ever and misses nothing. `after` is a prompt's
        `cursor`, to go on from there. It ends within 10 seconds of the dialer's closing.
        """
        request = _protocol.watch_request(conversation_id, tenant_id, after)
        watch = Watch(self._protocol, self._settings, request)
        dial, options = self._method("watch"), self._settings.stream_options()
        while not self._closed:
            broke = None
            try:
                with contextlib.closing(dial(request, **options)) as stream:
                    for batch in stream:
                        if self._closed:
                            return
                        watch.begin_batch()
                        yield from filter(None, map(watch.receive, batch.prompts))
                        request.cursor = batch.cursor
            except ConnectError as error:
                broke = error
            time.sleep(watch.pause(broke))

    def _respond(self, request: Any, choice: Answer | Decision) -> Outcome:
        return self._protocol.outcome(self._call("respond", request), request, choice)

    def _call(self, name: str, request: Any) -> Any:
        for failures in itertools.count(1):
            try:
                return self._method(name)(request, **self._settings.call_options())
            except ConnectError as error:
                broke = error
            time.sleep(self._settings.pause(broke, failures))
        raise AssertionError

    def close(self) -> None:
        """Close the connections."""
        self._closed = True
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _AsyncDialer(_Dialer[PromptT]):
    def _connect(self) -> tuple[Any, Any]:
        transport = self._settings.transport(pyqwest.HTTPTransport)
        options = self._settings.client_options() | {"http_client": pyqwest.Client(transport)}
        return transport, self._protocol.async_client(self._settings.address, **options)

    async def list_pending(
        self, *, conversation_id: str | None, tenant_id: str | None = None
    ) -> list[PromptT]:
        """All that a conversation waits on, oldest first, with fresh tokens. None: the tenant."""
        request = pb.ListPendingRequest(**_protocol.scope(conversation_id, tenant_id))
        prompts: list[PromptT] = []
        while True:
            response = await self._call("list_pending", request)
            prompts += await self._check(self._protocol.prompts, response, request)
            if not _protocol.turn_page(request, response):
                return prompts

    async def find(self, token: str, *, tenant_id: str | None = None) -> PromptT | None:
        """The prompt that a token of either form is for, or None. It changes nothing."""
        request = _protocol.find_request(token, tenant_id)
        return await self._check(self._protocol.found, await self._call("find", request), request)

    async def watch(
        self, *, conversation_id: str | None, tenant_id: str | None = None, after: str | None = None
    ) -> AsyncGenerator[PromptT, None]:
        """As the blocking dialer's `watch`, for `async for`."""
        request = _protocol.watch_request(conversation_id, tenant_id, after)
        watch = Watch(self._protocol, self._settings, request)
        dial, options = self._method("watch"), self._settings.stream_options()
        while not self._closed:
            broke = None
            try:
                async with contextlib.aclosing(dial(request, **options)) as stream:
                    async for batch in stream:
                        if self._closed:
                            return
                        watch.begin_batch()
                        for message in batch.prompts:
                            if prompt := await self._check(watch.receive, message):
                                yield prompt
                        request.cursor = batch.cursor
            except ConnectError as error:
                broke = error
            _pass_on_cancellation(broke)
            await asyncio.sleep(watch.pause(broke))

    async def _respond(self, request: Any, choice: Answer | Decision) -> Outcome:
        response = await self._call("respond", request)
        return await self._check(self._protocol.outcome, response, request, choice)

    async def _call(self, name: str, request: Any) -> Any:
        for failures in itertools.count(1):
            try:
                return await self._method(name)(request, **self._settings.call_options())
            except ConnectError as error:
                broke = error
            _pass_on_cancellation(broke)
            await asyncio.sleep(self._settings.pause(broke, failures))
        raise AssertionError

    @staticmethod
    async def _check(check: Callable[..., T], *args: object) -> T:
        # Off the loop: arguments can be large, and a remote key set may wait there for a new key.
        return await asyncio.to_thread(check, *args)

    async def aclose(self) -> None:
        """Close the connections."""
        self._closed = True
        await self._transport.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _pass_on_cancellation(error: ConnectError | None) -> None:
    """The Connect client turns a task's cancellation into an error, which we must not retry."""
    if error is not None and isinstance(error.__cause__, asyncio.CancelledError):
        raise error.__cause__


class QuestionDialer(_SyncDialer[QuestionPrompt]):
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
        request = _protocol.answer_request(occurrence, answer, token, responder, submission_id)
        return self._respond(request, answer)


class AsyncQuestionDialer(_AsyncDialer[QuestionPrompt]):
    """`QuestionDialer` for asyncio."""

    _service = _protocol.Questions

    async def respond(
        self,
        occurrence: Occurrence,
        answer: Answer,
        token: str,
        *,
        responder: Responder | None = None,
        submission_id: str | None = None,
    ) -> Outcome:
        """Submit an answer. If a reply is lost, the retry still learns that this answer won."""
        request = _protocol.answer_request(occurrence, answer, token, responder, submission_id)
        return await self._respond(request, answer)


class ApprovalDialer(_SyncDialer[ApprovalPrompt]):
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
        request = _protocol.decision_request(
            occurrence, decision, token, responder, assertion, submission_id
        )
        return self._respond(request, decision)


class AsyncApprovalDialer(_AsyncDialer[ApprovalPrompt]):
    """`ApprovalDialer` for asyncio."""

    _service = _protocol.Approvals

    async def respond(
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
        request = _protocol.decision_request(
            occurrence, decision, token, responder, assertion, submission_id
        )
        return await self._respond(request, decision)
