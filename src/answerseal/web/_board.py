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

from answerseal import AnswersealError, VerificationError
from answerseal.dialer import AsyncApprovalDialer, AsyncQuestionDialer, CallError
from answerseal.web._audience import Prompt
from answerseal.web._cards import KINDS, Card, Kind, key_of
from answerseal.web._shelf import Shelf

Dialer: TypeAlias = AsyncQuestionDialer | AsyncApprovalDialer

HISTORY = 10_000  # How many settled requests of each kind are read.
_HISTORY_PAGE = 100
_HISTORY_SECONDS = 60 * 60
_PROBE_SECONDS = 3.0
_LOADING_SECONDS = 0.25
_RETRY_SECONDS = 3.0

log = logging.getLogger("answerseal.web")


class _RestartedError(Exception):
    """The server's store was restored or replaced, so all that the board holds may be gone."""


def _restart() -> None:
    raise _RestartedError


class Board:
    questions: AsyncQuestionDialer
    approvals: AsyncApprovalDialer

    def __init__(
        self,
        dial: Callable[[bool], tuple[AsyncQuestionDialer, AsyncApprovalDialer]],
        make_card: Callable[[Prompt], Card],
        tenant_id: str | None,
    ) -> None:
        """`dial` is told whether its dialers verify. `make_card` verifies a record either way."""
        self.waiting, self.history = Shelf(), Shelf()
        self.running = False
        self.questions, self.approvals = dial(True)
        self._dial, self._make_card, self._tenant_id = dial, make_card, tenant_id
        self._faults: dict[str, Exception] = {}
        self._loading: set[tuple[Shelf, Kind]] = set()
        self._history_is_stale: dict[Kind, asyncio.Event] = {}

    @property
    def fault(self) -> Exception | None:
        """Why the board may be out of date, if it may."""
        return next(iter(self._faults.values()), None)

    @property
    def is_current(self) -> bool:
        """Whether `waiting` holds all that is open, and nothing else, as far as is known."""
        faults = self._faults.keys() - {f"reading settled {kind}s" for kind in KINDS}
        return self.running and not faults and not self.is_loading(self.waiting)

    def is_loading(self, shelf: Shelf) -> bool:
        return any(each is shelf for each, _ in self._loading)

    def known(self, kind: Kind, request_id: str) -> Card | None:
        key = key_of(kind, request_id)
        return self.waiting.cards.get(key) or self.history.cards.get(key)

    async def fetch(self, kind: Kind, request_id: str) -> tuple[Prompt, Card] | None:
        """A request as it stands on the server now, verified."""
        known = self.known(kind, request_id)
        dialer = self.questions if kind == "question" else self.approvals
        if (prompt := await dialer.get(request_id, tenant_id=self._tenant_id)) is not None:
            card = await self._card(prompt)
            # Only the watch sees changes in order, so only it may file a request as open.
            if card.settlement and self.known(kind, request_id) is known:
                self._file(card)
            return prompt, card
        if known is not None and self.known(kind, request_id) is known:
            self.waiting.drop(known.key)
            self.history.drop(known.key)
        return None

    @contextlib.asynccontextmanager
    async def kept_current(self) -> AsyncIterator[None]:
        dialers: dict[Kind, Dialer] = {"question": self.questions, "approval": self.approvals}
        self._loading = {(each, kind) for each in (self.waiting, self.history) for kind in dialers}
        self._history_is_stale = {kind: asyncio.Event() for kind in dialers}
        # A dialer that verifies would refuse a whole page of the history for one revoked record.
        readers: tuple[Dialer, Dialer] = self._dial(False)
        jobs = [self._probe()]
        for (kind, dialer), reader in zip(dialers.items(), readers, strict=True):
            jobs += self._follow(kind, dialer), self._recall(kind, reader)
        tasks = list(map(asyncio.create_task, jobs))
        self.running = True
        try:
            yield
        finally:
            self.running = False
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            for dialer in *dialers.values(), *readers:
                await dialer.aclose()
            self.questions, self.approvals = self._dial(True)  # The lifespan may be run again.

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
            except _RestartedError:
                self.history.drop_all(kind)
            except Exception as error:
                await self._failed(job, error)
            self._history_is_stale[kind].set()  # The watch has missed whatever settled meanwhile.

    async def _watch(self, job: str, kind: Kind, dialer: Dialer) -> None:
        """A new watch gives everything that is open, so it starts from an empty shelf."""
        self.waiting.drop_all(kind)
        self._loading.add((self.waiting, kind))
        where: dict[str, Any] = {"conversation_id": None, "tenant_id": self._tenant_id}
        cursor = None

        async def file_each() -> None:
            nonlocal cursor
            async with contextlib.aclosing(dialer.watch(**where, on_restart=_restart)) as stream:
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
        job, stale = f"reading settled {kind}s", self._history_is_stale[kind]
        while True:
            try:
                stale.clear()
                await self._read_history(kind, dialer)
                self._loading.discard((self.history, kind))
                self._faults.pop(job, None)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_HISTORY_SECONDS):
                        await stale.wait()
            except Exception as error:
                await self._failed(job, error)

    async def _read_history(self, kind: Kind, dialer: Dialer) -> None:
        unseen = {card.key for card in self.history.cards.values() if card.kind == kind}
        before, count = None, 0
        while count < HISTORY:
            prompts = await dialer.list_settled(
                conversation_id=None, tenant_id=self._tenant_id, limit=_HISTORY_PAGE, before=before
            )
            if not prompts:
                break
            for prompt in prompts:
                if (card := await self._settled_card(prompt)) is not None:
                    self.history.put(card)
                    unseen.discard(card.key)
            before, count = prompts[-1].cursor, count + len(prompts)
        for key in unseen:
            self.history.drop(key)

    async def _settled_card(self, prompt: Prompt) -> Card | None:
        """None if the record's key has been revoked. That lasts, so it must not hide the rest."""
        if prompt.is_open:
            raise VerificationError("malformed", "a settled request has no record")
        try:
            return await self._card(prompt)
        except VerificationError as error:
            if error.code == "revoked_key":
                return None
            raise

    async def _card(self, prompt: Prompt) -> Card:
        # A record is verified off the loop, because a remote key set may wait there for a new key.
        if prompt.is_open:
            return self._make_card(prompt)
        return await asyncio.to_thread(self._make_card, prompt)

    def _file(self, card: Card) -> None:
        (self.waiting if card.settlement else self.history).drop(card.key)
        (self.history if card.settlement else self.waiting).put(card)

    async def _failed(self, job: str, error: Exception) -> None:
        """Note the fault, and wait. An outage may soon pass, and other faults tend to stay."""
        if job not in self._faults:
            unexpected = not isinstance(error, AnswersealError)
            log.error("%s failed, and will be tried again: %s", job, error, exc_info=unexpected)
        self._faults[job] = error
        await asyncio.sleep(_RETRY_SECONDS * (1 if isinstance(error, CallError) else 10))
