"""The routes that list requests. They read the board, and never the server."""

import re
from typing import Any

from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from answerseal.web._audience import Viewer
from answerseal.web._board import Board
from answerseal.web._notifier import subject_of
from answerseal.web._problems import ProblemError, describe
from answerseal.web._shelf import Place, Shelf
from answerseal.web._visits import Visit, Visits

PAGE = 25
_COUNTED = 99  # Counting further would cost more, the more there is.


class ListRoutes:
    def __init__(self, visits: Visits, board: Board) -> None:
        self._visits, self._board = visits, board

    def routes(self) -> list[Route]:
        route = self._visits.route
        return [
            route("GET", "/", self._waiting),
            route("GET", "/history", self._history),
            route("GET", "/news", self._news),
        ]

    async def _waiting(self, visit: Visit, viewer: Viewer) -> Response:
        shelf, newest = self._board.waiting, "newest" in visit.request.query_params
        total = len(shelf.read(viewer.marks, _COUNTED + 1))
        shown = f"{_COUNTED}+" if total > _COUNTED else str(total)
        return self._list(visit, viewer, "waiting", shelf, newest, total=shown)

    async def _history(self, visit: Visit, viewer: Viewer) -> Response:
        return self._list(visit, viewer, "history", self._board.history, newest=True)

    def _list(
        self, visit: Visit, viewer: Viewer, template: str, shelf: Shelf, newest: bool, **values: Any
    ) -> Response:
        if not self._board.running:
            detail = "Its host must run the inbox's `lifespan`."
            raise ProblemError(503, "The inbox has not been started", detail)
        after = _place(visit.request.query_params.get("after", ""))
        cards = shelf.read(viewer.marks, PAGE + 1, after, newest=newest)
        fault, now = self._board.fault, self._visits.state.now()
        return self._visits.page(
            visit,
            template,
            cards=[card.as_of(now) for card in cards[:PAGE]],
            marks=viewer.marks,
            newest=newest,
            is_first=after is None,
            following="{}.{}".format(*shelf.place(cards[PAGE - 1])) if cards[PAGE:] else None,
            loading=self._board.is_loading(shelf),
            fault=fault and describe(fault),
            **values,
        )

    async def _news(self, visit: Visit, viewer: Viewer) -> Response:
        """Every open page asks for this: who is signed in, and the latest that waits for them."""
        latest = [
            {"sequence": card.sequence, "subject": subject_of(card), "path": card.path}
            for card in self._board.waiting.read(viewer.marks, PAGE, newest=True)
        ]
        waiting = latest if self._board.is_current else None
        return JSONResponse({"token": self._visits.token(visit), "waiting": waiting})


def _place(text: str) -> Place | None:
    match = re.fullmatch(r"([0-9]{1,20})\.([a-z]+-[0-9a-f]{64})", text)
    return (int(match[1]), match[2]) if match else None
