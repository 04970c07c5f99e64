"""What the dialers for questions and for calls share, in the blocking and the awaitable style."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Callable, Generator
from functools import cached_property
from typing import Any, Generic, Self

from connectrpc.errors import ConnectError

from answerseal._errors import VerificationError
from answerseal._model import Answer, Decision, Occurrence, Responder, fields
from answerseal._threads import Lane, Twin, on_thread
from answerseal._verification.verifier import Verifier
from answerseal._wire.generated import control_plane_pb as pb
from answerseal._wire.values import ApprovalPrompt, Outcome, QuestionPrompt
from answerseal.dialer import _requests
from answerseal.dialer._connection import (
    CALLS_AT_ONCE,
    AsyncConnection,
    Connection,
    pass_on_cancellation,
)
from answerseal.dialer._errors import CallError
from answerseal.dialer._protocol import PromptT, Protocol
from answerseal.dialer._requests import EdgeSigning, Listing
from answerseal.dialer._settings import DialerSettings
from answerseal.dialer._watch import STALE, WatchProgress


class EdgeDialer(Generic[PromptT]):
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
        self._settings = DialerSettings(
            address, bearer, timeout, retries, allow_plain_http, ca_cert
        )
        self._protocol: Protocol[PromptT] = type(self)._service(verifier)
        self._connection = Connection(self._settings, self._protocol.client)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._settings.address}>"

    def list_pending(
        self,
        *,
        conversation_id: str | None,
        tenant_id: str | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> list[PromptT]:
        """What a conversation waits on, oldest first, with fresh tokens. None: the tenant.

        To page, pass `limit`, and the last prompt's `cursor` as `after`.
        """
        return self._list("list_pending", Listing(conversation_id, tenant_id, limit, after))

    def list_settled(
        self,
        *,
        conversation_id: str | None,
        tenant_id: str | None = None,
        limit: int = 100,
        before: str | None = None,
    ) -> list[PromptT]:
        """What has been settled, the latest first. Pass the last `cursor` as `before` for more."""
        return self._list("list_settled", Listing(conversation_id, tenant_id, limit, before))

    def find(self, token: str, *, tenant_id: str | None = None) -> PromptT | None:
        """The prompt that a token of either form is for, or None. It changes nothing."""
        return self._look_up("find", _requests.find(token, tenant_id))

    def get(self, occurrence: Occurrence | str, *, tenant_id: str | None = None) -> PromptT | None:
        """The prompt at an occurrence: open, with fresh tokens, or settled, with its record.

        It takes an `Occurrence` or its `id`. None if there is no such request.
        """
        return self._look_up("get", _requests.get(occurrence, tenant_id))

    def reply(
        self,
        prompt: PromptT,
        choice: Answer | Decision,
        *,
        responder: Responder | None = None,
        edge_signer: EdgeSigning | None = None,
        submission_id: str | None = None,
        grant: int | None = None,
    ) -> Outcome:
        """Reply to a prompt that was shown, however long ago.

        `edge_signer`, an `EdgeSigner`, signs a responder assertion, or a vote if the call has a
        policy. If the prompt's token has run out, a fresh one is fetched for the same request.
        `grant`, with an unedited approval, also allows the prompt's `scopes` for so many seconds.
        """
        if not fields.instance("prompt", prompt, self._protocol.prompt_class).is_open:
            return _too_late(prompt)
        request = _requests.reply(prompt, choice, responder, edge_signer, submission_id, grant)
        try:
            return self._send(request, choice)
        except CallError as error:
            if error.code not in STALE:
                raise
        fresh = self.get(prompt.occurrence)
        if fresh is None or not fresh.is_open:
            return _too_late(fresh)
        request.token = _token_for_the_same(prompt, fresh)
        return self._send(request, choice)

    def _list(self, name: str, listing: Listing) -> list[PromptT]:
        prompts: list[PromptT] = []
        while True:
            response = self._connection.call(name, listing.request)
            prompts += self._protocol.prompts(response, listing.request)
            if not listing.turn_page(response):
                return prompts

    def _look_up(self, name: str, request: Any) -> PromptT | None:
        response = self._connection.call(name, request)
        return self._protocol.found(response, request)

    def _send(self, request: Any, choice: Answer | Decision | None) -> Outcome:
        is_vote = isinstance(request, pb.VoteRequest)
        response = self._connection.call("vote" if is_vote else "respond", request)
        return self._protocol.outcome(response, request, None if is_vote else choice)

    def watch(
        self,
        *,
        conversation_id: str | None,
        tenant_id: str | None = None,
        after: str | None = None,
        on_restart: Callable[[], object] | None = None,
    ) -> Generator[PromptT, None, None]:
        """What is open, then each request as it is made, voted on or settled. None: the tenant.

        Once it has worked, it reconnects for ever and misses nothing. `after` is a prompt's
        `cursor`, to go on from there. It ends within 10 seconds of the dialer's closing. If the
        store was restored or replaced, it calls `on_restart` and starts again with what is open.
        """
        request = _requests.watch(conversation_id, tenant_id, after)
        watch = WatchProgress(self._protocol, self._settings, request, on_restart)
        dial, options = self._connection.method("watch"), self._settings.stream_options()
        while not self._connection.closed:
            broke = None
            try:
                with contextlib.closing(dial(request, **options)) as stream:
                    for batch in stream:
                        if self._connection.closed:
                            return
                        watch.begin_batch(batch.cursor)
                        yield from filter(None, map(watch.receive, batch.prompts))
                        request.cursor = batch.cursor
            except ConnectError as error:
                broke = error
            time.sleep(watch.pause(broke))

    def close(self) -> None:
        """Close the connections."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncEdgeDialer(Twin[EdgeDialer[PromptT]]):
    _twin_of: type[EdgeDialer[PromptT]]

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
        blocking: Any = self._twin_of(
            address,
            bearer=bearer,
            verifier=verifier,
            timeout=timeout,
            retries=retries,
            allow_plain_http=allow_plain_http,
            ca_cert=ca_cert,
        )
        super().__init__(blocking, Lane(blocking, width=CALLS_AT_ONCE, abandoned=True))

    @cached_property
    def _connection(self) -> AsyncConnection:
        return AsyncConnection(self._blocking._settings, self._blocking._protocol.async_client)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._blocking._settings.address}>"

    async def watch(
        self,
        *,
        conversation_id: str | None,
        tenant_id: str | None = None,
        after: str | None = None,
        on_restart: Callable[[], object] | None = None,
    ) -> AsyncGenerator[PromptT, None]:
        """As the blocking dialer's `watch`, for `async for`."""
        request, blocking = _requests.watch(conversation_id, tenant_id, after), self._blocking
        watch = WatchProgress(blocking._protocol, blocking._settings, request, on_restart)
        dial, options = self._connection.method("watch"), blocking._settings.stream_options()
        while not self._connection.closed:
            broke = None
            try:
                async with contextlib.aclosing(dial(request, **options)) as stream:
                    async for batch in stream:
                        if self._connection.closed:
                            return
                        watch.begin_batch(batch.cursor)
                        for message in batch.prompts:
                            # Calls can be large, and a key set may wait for a key.
                            if prompt := await on_thread(watch.receive, message, lane=self._lane):
                                yield prompt
                        request.cursor = batch.cursor
            except ConnectError as error:
                broke = error
            pass_on_cancellation(broke)
            await asyncio.sleep(watch.pause(broke))

    async def aclose(self) -> None:
        """Close the connections."""
        self._blocking.close()
        await self._connection.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _too_late(prompt: QuestionPrompt | ApprovalPrompt | None) -> Outcome:
    if prompt is None:
        return Outcome(status="already_decided")
    approved = prompt.approved_call if isinstance(prompt, ApprovalPrompt) else None
    return Outcome(status="already_decided", record=prompt.record, approved_call=approved)


def _token_for_the_same(shown: PromptT, fresh: PromptT) -> str:
    """A fresh token serves only if it is for just what the person saw."""
    if fresh._subject != shown._subject:
        raise VerificationError("wrong_request", "the request is not the one that was shown")
    return fresh.token
