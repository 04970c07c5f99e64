"""Keeping the server's copy of a policy current while a call waits for votes.

A policy's file may change meanwhile. Only the worker can tell the server, which otherwise would
go on counting by the old threshold, and showing the request to the old approvers.
"""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from answerseal._errors import AnswersealError
from answerseal._model import Occurrence
from answerseal._threads import on_thread
from answerseal.policy import Policy

SECONDS = 2.0
_REMEMBERED = 1000


@dataclass
class Roster:
    sent: Policy
    current: Callable[[], Policy]
    request_again: Callable[[Policy], object]

    def bring_up_to_date(self) -> None:
        with contextlib.suppress(AnswersealError):  # The claim meets a lasting fault, and names it.
            if (policy := self.current()) != self.sent:
                self.request_again(policy)
                self.sent = policy


class Rosters:
    """The policies of a gate's latest requests."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rosters: dict[Occurrence, Roster] = {}

    def note(self, at: Occurrence, roster: Roster) -> None:
        with self._lock:
            self._rosters[at] = roster
            if len(self._rosters) > _REMEMBERED:
                del self._rosters[next(iter(self._rosters))]

    def _of(self, occurrences: Sequence[Occurrence]) -> list[Roster]:
        return [roster for at in occurrences if (roster := self._rosters.get(at))]

    @contextlib.contextmanager
    def followed(self, occurrences: Sequence[Occurrence]) -> Iterator[None]:
        rosters, over = self._of(occurrences), threading.Event()

        def follow() -> None:
            while not over.wait(SECONDS):
                for roster in rosters:
                    roster.bring_up_to_date()

        if rosters:
            threading.Thread(
                target=contextvars.copy_context().run, args=[follow], daemon=True
            ).start()
        try:
            yield
        finally:
            over.set()

    @contextlib.contextmanager
    def followed_in_a_task(self, occurrences: Sequence[Occurrence]) -> Iterator[None]:
        async def follow(roster: Roster) -> None:
            while True:
                await asyncio.sleep(SECONDS)
                await on_thread(roster.bring_up_to_date)

        tasks = [asyncio.create_task(follow(roster)) for roster in self._of(occurrences)]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
