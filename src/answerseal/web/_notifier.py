"""Telling people that something waits for them. It only reads the board, so it delays no request.

1. Each round finds, for each address, the open requests that its person may decide, that have
   waited for its delay, and that it has not been told of.
2. They are left for one more round, so that a burst makes one message.
3. They are claimed in the state file, so that no restart and no other process repeats them.
4. The message is sent on a thread. If that fails, the claim is given back for a later try.
"""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from answerseal._encoding.display import quoted
from answerseal._threads import Lane, on_thread
from answerseal.web._addresses import Address, Addresses
from answerseal.web._audience import Viewer
from answerseal.web._board import Board
from answerseal.web._cards import Card
from answerseal.web._layout import shorten
from answerseal.web._shelf import Place
from answerseal.web._site import Site
from answerseal.web._state import InboxState, Person

ROUND_SECONDS = 2.0
QUIET_SECONDS = 10.0  # between two messages to one address
RETRY_SECONDS = 30.0  # It doubles with each failure, up to an hour.
_HOUR = 60 * 60
_LISTED = 5

log = logging.getLogger("answerseal.web")


@dataclass
class _Progress:
    """What this process knows of one address."""

    handled: set[Place] = field(default_factory=set)
    is_gathering: bool = False
    not_before: float = 0.0
    failures: int = 0
    sending: asyncio.Task[None] | None = None


class Notifier:
    def __init__(
        self,
        site: Site,
        state: InboxState,
        board: Board,
        viewer: Callable[[Person], Awaitable[Viewer]],
    ) -> None:
        self._site, self._state, self._board, self._viewer = site, state, board, viewer
        self._addresses = Addresses(state)
        self._progress: dict[Address, _Progress] = {}
        self._tidy_at = 0.0

    async def run(self) -> None:
        """Until it is cancelled. A message that is on its way then gets a moment to go."""
        reported = None
        try:
            while True:
                await asyncio.sleep(ROUND_SECONDS)
                try:
                    await self._round()
                    reported = None
                except Exception as error:
                    if reported != (reported := type(error).__name__):
                        log.error("notifying failed, and will be tried again: %s", reported)
        finally:
            if tasks := [each.sending for each in self._progress.values() if each.sending]:
                await asyncio.wait(tasks, timeout=5)

    async def _round(self) -> None:
        if not self._board.is_current:  # What it holds may no longer be open.
            return
        addresses = await asyncio.to_thread(self._addresses.all)
        self._progress = {each: self._progress.get(each) or _Progress() for each in addresses}
        for address, progress in self._progress.items():
            is_busy = progress.sending is not None and not progress.sending.done()
            if is_busy or time.monotonic() < progress.not_before:
                continue
            due = await self._due(address, progress)
            if due and progress.is_gathering:
                progress.sending = asyncio.create_task(self._tell(address, progress, due))
            progress.is_gathering = bool(due) and not progress.is_gathering
        if addresses and time.monotonic() >= self._tidy_at and self._board.is_current:
            self._tidy_at = time.monotonic() + _HOUR
            await asyncio.to_thread(self._addresses.forget_all_but, set(self._board.waiting.cards))

    async def _due(self, address: Address, progress: _Progress) -> list[Card]:
        try:
            marks = (await self._viewer(address.person)).marks
        except Exception:  # The host's `approvers` failed for this person, and that is logged.
            progress.not_before = time.monotonic() + RETRY_SECONDS
            return []
        shelf, now = self._board.waiting, self._state.now()
        places = shelf.places(marks)
        progress.handled &= places
        cards = (shelf.cards[key] for _, key in sorted(places - progress.handled))
        return [
            card
            for card in cards
            if (address.delay == 0 or card.created_at + address.delay <= now)
            and not card.is_overdue(now)
            and marks.isdisjoint(card.as_of(now).voters)
        ]

    async def _tell(self, address: Address, progress: _Progress, due: list[Card]) -> None:
        try:
            problem = await on_thread(self._send, address, due, lane=Lane(address, abandoned=True))
        except Exception as error:
            problem = type(error).__name__
        if problem is None:
            progress.handled.update(map(self._board.waiting.place, due))
            progress.failures, progress.not_before = 0, time.monotonic() + QUIET_SECONDS
            return
        pause = min(_HOUR, RETRY_SECONDS * 2 ** min(progress.failures, 10))
        progress.failures, progress.not_before = progress.failures + 1, time.monotonic() + pause
        name, scheme = quoted(address.person.name), address.url.partition(":")[0]
        log.error("%s was not notified by %s: %s; next try in %d s", name, scheme, problem, pause)

    def _send(self, address: Address, due: list[Card]) -> str | None:
        """Why the message was not sent, if it was not."""
        try:
            from answerseal.web import _apprise
        except ImportError:
            return "install answerseal with its [notify] extra"
        claimed = self._addresses.claim(address, (card.key for card in due))
        cards = [card for card in due if card.key in claimed]
        if not cards or _apprise.send(address.url, *message(self._site, cards)):
            return None
        self._addresses.release(address, claimed)
        return "the service did not take the message"


def message(site: Site, cards: list[Card]) -> tuple[str, str]:
    """A title and a body. They hold tools' names and links, and nothing else of a request."""
    lines = [f"{subject_of(card)}: {site.url}{card.path}" for card in cards[:_LISTED]]
    if len(cards) == 1:
        return f"{subject_of(cards[0])} waits for you", lines[0]
    if cards[_LISTED:]:
        lines.append(f"And {len(cards) - _LISTED:,} more: {site.url}/")
    return f"{len(cards):,} requests wait for you", "\n".join(lines)


def subject_of(card: Card) -> str:
    """A tool's name is someone else's text, and a chat would find links and mentions in it."""
    if card.kind == "question":
        return "A question"
    return "A call to " + shorten(re.sub(r"[^\w-]", "_", card.title), 60)
