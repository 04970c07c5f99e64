"""What is open and what was decided, kept in memory and current by watching the server.

The server lists a tenant's requests, not a person's, so a list page reads the board and never the
server. The board only says what to list. A request's own page, and every reply, fetches and
verifies the request anew.
"""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeAlias

from answerseal import AnswersealError
from answerseal.dialer import AsyncApprovalDialer, AsyncQuestionDialer, CallError
from answerseal.web._audience import Prompt
from answerseal.web._cards import Card, Kind
from answerseal.web._shelf import Shelf

Dialer: TypeAlias = AsyncQuestionDialer | AsyncApprovalDialer

HISTORY = 10_000  # How many settled requests of each kind are read.
_HISTORY_PAGE = 100
_HISTORY_SECONDS = 60 * 60
_PROBE_SECONDS = 3.0
_LOADING_SECONDS = 0.25
_RETRY_SECONDS = 3.0

log = logging.getLogger("answerseal.web")


class Board:
    questions: AsyncQuestionDialer
    approvals: AsyncApprovalDialer

    def __init__(
        self,
        dial: Callable[[], tuple[AsyncQuestionDialer, AsyncApprovalDialer]],
        make_card: Callable[[Prompt], Card],
        tenant_id: str | None,
    ) -> None:
        self.waiting = Shelf(lambda card: card.created_at)
        self.history = Shelf(lambda card: -card.settlement.at if card.settlement else 0)
        self.running = False
        self.questions, self.approvals = dial()
        self._dial, self._make_card, self._tenant_id = dial, make_card, tenant_id
        self._faults: dict[str, Exception] = {}
        self._loading: set[tuple[Shelf, Kind]] = set()

    @property
    def fault(self) -> Exception | None:
        """Why the board may be out of date, if it may."""
        return next(iter(self._faults.values()), None)

    def is_loading(self, shelf: Shelf) -> bool:
        return any(each is shelf for each, _ in self._loading)

    def known(self, request_id: str) -> Card | None:
        return self.waiting.cards.get(request_id) or self.history.cards.get(request_id)

    async def fetch(self, request_id: str) -> tuple[Prompt, Card] | None:
        """A request as it stands on the server now, verified."""
        known = self.known(request_id)
        dialers: list[Dialer] = [self.approvals, self.questions]
        for dialer in reversed(dialers) if known and known.kind == "question" else dialers:
            if (prompt := await dialer.get(request_id, tenant_id=self._tenant_id)) is not None:
                card = await self._card(prompt)
                # Only the watch sees changes in order, so only it may file a request as open.
                if card.settlement and self.known(request_id) is known:
                    self._file(card)
                return prompt, card
        if self.known(request_id) is known:
            self.waiting.drop(request_id)
            self.history.drop(request_id)
        return None

    @contextlib.asynccontextmanager
    async def kept_current(self) -> AsyncIterator[None]:
        dialers: dict[Kind, Dialer] = {"question": self.questions, "approval": self.approvals}
        self._loading = {(each, kind) for each in (self.waiting, self.history) for kind in dialers}
        jobs = [self._probe()]
        for kind, dialer in dialers.items():
            jobs += self._follow(kind, dialer), self._recall(kind, dialer)
        tasks = list(map(asyncio.create_task, jobs))
        self.running = True
        try:
            yield
        finally:
            self.running = False
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            for dialer in dialers.values():
                await dialer.aclose()
            self.questions, self.approvals = self._dial()  # A host may run its lifespan again.

    async def _probe(self) -> None:
        """A watch reconnects in silence, so this is how people learn of an outage."""
        while True:
            try:
                await self.approvals.get("0" * 64, tenant_id=self._tenant_id)
                self._faults.pop("reaching the server", None)
                await asyncio.sleep(_PROBE_SECONDS)
            except Exception as error:
                await self._failed("reaching the server", error)

    async def _follow(self, kind: Kind, dialer: Dialer) -> None:
        job = f"watching {kind}s"
        while True:
            try:
                await self._watch(job, kind, dialer)
            except Exception as error:
                await self._failed(job, error)

    async def _watch(self, job: str, kind: Kind, dialer: Dialer) -> None:
        """A new watch gives everything that is open, so it starts from an empty shelf."""
        for card in [card for card in self.waiting.cards.values() if card.kind == kind]:
            self.waiting.drop(card.id)
        self._loading.add((self.waiting, kind))
        where: dict[str, Any] = {"conversation_id": None, "tenant_id": self._tenant_id}
        cursor = None

        async def file_each() -> None:
            nonlocal cursor
            async with contextlib.aclosing(dialer.watch(**where)) as stream:
                async for prompt in stream:
                    self._file(await self._card(prompt))
                    cursor = prompt.cursor

        filing = asyncio.create_task(file_each())
        try:
            # A watch does not say when it has given all that was open, but a listing does.
            while not filing.done() and await dialer.list_pending(**where, after=cursor, limit=1):
                await asyncio.wait([filing], timeout=_LOADING_SECONDS)
            if not filing.done():
                self._loading.discard((self.waiting, kind))
                self._faults.pop(job, None)
            await filing
        finally:
            filing.cancel()
            await asyncio.gather(filing, return_exceptions=True)

    async def _recall(self, kind: Kind, dialer: Dialer) -> None:
        """Read the history again and again, which bounds it and forgets what has been purged."""
        job = f"reading settled {kind}s"
        while True:
            try:
                await self._read_history(kind, dialer)
                self._loading.discard((self.history, kind))
                self._faults.pop(job, None)
                await asyncio.sleep(_HISTORY_SECONDS)
            except Exception as error:
                await self._failed(job, error)

    async def _read_history(self, kind: Kind, dialer: Dialer) -> None:
        unseen = {card.id for card in self.history.cards.values() if card.kind == kind}
        before, count = None, 0
        while count < HISTORY:
            prompts = await dialer.list_settled(
                conversation_id=None, tenant_id=self._tenant_id, limit=_HISTORY_PAGE, before=before
            )
            if not prompts:
                break
            for prompt in prompts:
                card = await self._card(prompt)
                self.history.put(card)
                unseen.discard(card.id)
            before, count = prompts[-1].cursor, count + len(prompts)
        for card_id in unseen:
            self.history.drop(card_id)

    async def _card(self, prompt: Prompt) -> Card:
        # A record is verified off the loop, because a remote key set may wait there for a new key.
        if prompt.is_open:
            return self._make_card(prompt)
        return await asyncio.to_thread(self._make_card, prompt)

    def _file(self, card: Card) -> None:
        (self.waiting if card.settlement else self.history).drop(card.id)
        (self.history if card.settlement else self.waiting).put(card)

    async def _failed(self, job: str, error: Exception) -> None:
        """Note the fault, and wait. An outage may soon pass, and other faults tend to stay."""
        if job not in self._faults:
            unexpected = not isinstance(error, AnswersealError)
            log.error("%s failed, and will be tried again: %s", job, error, exc_info=unexpected)
        self._faults[job] = error
        await asyncio.sleep(_RETRY_SECONDS * (1 if isinstance(error, CallError) else 10))
