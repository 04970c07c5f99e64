"""The routes that list and revoke grants. A grant is for whoever could decide on its request."""

import logging

from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from answerseal._encoding.display import quoted
from answerseal._wire import grant_words
from answerseal.dialer import LiveGrant
from answerseal.web._audience import Viewer
from answerseal.web._board import Board
from answerseal.web._visits import Visit, Visits

log = logging.getLogger("answerseal.web")

_SHOWN = 300  # more than one conversation can hold


class GrantRoutes:
    def __init__(self, visits: Visits, board: Board, tenant_id: str | None) -> None:
        self._visits, self._board, self._tenant_id = visits, board, tenant_id

    def routes(self) -> list[Route]:
        route = self._visits.route
        return [
            route("GET", "/grants", self._list),
            route("POST", "/grants/revoke", self._revoke_one),
            route("POST", "/grants/revoke-all", self._revoke_all),
        ]

    async def _list(self, visit: Visit, viewer: Viewer) -> Response:
        found = await self._visible(viewer)
        grants = [
            (grant, self._giver(grant, viewer), grant_words.lines([grant.scope]))
            for grant in reversed(found[-_SHOWN:])
        ]
        return self._visits.page(visit, "grants", grants=grants, total=len(found))

    async def _revoke_one(self, visit: Visit, viewer: Viewer) -> Response:
        wanted = visit.body.text("id")
        return await self._revoke(
            viewer, [g for g in await self._visible(viewer) if g.id == wanted]
        )

    async def _revoke_all(self, _: Visit, viewer: Viewer) -> Response:
        return await self._revoke(viewer, await self._visible(viewer))

    async def _revoke(self, viewer: Viewer, grants: list[LiveGrant]) -> Response:
        ids = [grant.id for grant in grants]
        count = await self._board.approvals.revoke_grants(ids, tenant_id=self._tenant_id)
        log.info("%s revoked %d grants", quoted(viewer.person.name), count)
        return JSONResponse({"revoked": count})

    async def _visible(self, viewer: Viewer) -> list[LiveGrant]:
        dialer, among = self._board.approvals, self._visits.edge.among
        live = await dialer.list_grants(conversation_id=None, tenant_id=self._tenant_id)
        return [grant for grant in live if not viewer.marks.isdisjoint(among(grant.responders))]

    def _giver(self, grant: LiveGrant, viewer: Viewer) -> str:
        who = grant.responder
        if who is None or not self._visits.edge.knows(who):
            return grant_words.giver(who)
        is_own = who.external_id == viewer.person.name
        return "you" if is_own else who.display_name or who.external_id
