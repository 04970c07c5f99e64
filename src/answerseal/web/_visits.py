"""What every HTTP request goes through: who is asking, whether it was forged, and how it fails.

- A GET changes nothing.
- A POST must come from the inbox's own origin, and carry the token of a page that was made for
  the same person. So another site cannot send one, and a page that was left open cannot act for
  whoever has signed in since.
- A handler that takes a `Viewer` never runs without one.
"""

import asyncio
import hmac
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, TypeAlias
from urllib.parse import urlencode, urlsplit

from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from answerseal import AnswersealError, InvalidInputError, printable
from answerseal.web._audience import InboxEdge, Viewer
from answerseal.web._body import BYTES, STRANGER_BYTES, Body
from answerseal.web._host import Host
from answerseal.web._pages import Templates
from answerseal.web._problems import ProblemError, describe
from answerseal.web._site import Site
from answerseal.web._state import SIGN_IN_SECONDS, InboxState, Mode, Person

log = logging.getLogger("answerseal.web")


@dataclass
class Visit:
    request: Request
    viewer: Viewer | None
    body: Body


Handler: TypeAlias = Callable[[Visit], Awaitable[Response]]


class _OutdatedError(ProblemError):
    """The page was made for someone else, or for nobody."""


class Visits:
    def __init__(
        self, site: Site, state: InboxState, edge: InboxEdge, host: Host | None, mode: Mode
    ) -> None:
        self.site, self.state, self.edge, self.mode, self._host = site, state, edge, mode, host
        self.pages = Templates(site, state.now)
        # A browser takes a `__Host-` cookie only from this very host, and only over HTTPS.
        self._cookie = "__Host-answerseal" if site.secure else "answerseal"
        if site.path or urlsplit(site.origin).port:  # It gives all of a host's inboxes one jar.
            self._cookie += "-" + sha256(site.url.encode()).hexdigest()[:8]

    def route(
        self, method: str, path: str, handler: Callable[[Visit, Viewer], Awaitable[Response]]
    ) -> Route:
        """A route for people who are signed in."""

        async def checked(visit: Visit) -> Response:
            if visit.viewer is None:
                return self._ask_to_sign_in(visit)
            return await handler(visit, visit.viewer)

        return self.public_route(method, path, checked)

    def public_route(self, method: str, path: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            visit = Visit(request, None, Body({}))
            try:
                if method == "POST":
                    self._check_origin(request)
                visit.viewer = await self._identify(request)
                if method == "POST":
                    self._check_token(visit)
                    visit.body = await Body.read(request, BYTES if visit.viewer else STRANGER_BYTES)
                return await handler(visit)
            except ClientDisconnect:
                return Response(status_code=400)
            except Exception as error:
                return self._fail(visit, path, error)

        return Route(path, endpoint, methods=[method])

    def page(self, visit: Visit, template: str, status: int = 200, **values: Any) -> Response:
        common = {"viewer": visit.viewer, "token": self.token(visit), "mode": self.mode}
        return HTMLResponse(self.pages.render(template, **common, **values), status)

    def secret(self, request: Request) -> str:
        """The secret of the sign-in that this browser holds, or nothing."""
        return request.cookies.get(self._cookie, "")

    def set_secret(self, response: Response, secret: str) -> None:
        """An empty secret deletes the cookie. It is Lax so that a link in a mail opens its page."""
        response.set_cookie(
            self._cookie,
            secret,
            max_age=SIGN_IN_SECONDS if secret else 0,
            secure=self.site.secure,
            httponly=True,
            samesite="lax",
        )

    async def _identify(self, request: Request) -> Viewer | None:
        person = None
        if self._host is not None:
            person = await self._host.person(request)
        elif secret := self.secret(request):
            person = await asyncio.to_thread(self.state.signed_in, secret, self.site.origin)
        return None if person is None else await self.viewer(person)

    async def viewer(self, person: Person) -> Viewer:
        """Without a host, everyone here was invited, and so is an approver."""
        is_approver = self._host is None or await self._host.is_approver(person)
        enrolled, removed = await asyncio.to_thread(self.state.passkeys, person.name)
        here = tuple(each for each in enrolled if each.passkey.origin == self.site.origin)
        known_by = frozenset([*removed, *(each.passkey.id for each in enrolled)])
        return Viewer(person, self.edge.responder(person), is_approver, here, known_by)

    def token(self, visit: Visit) -> str:
        return self.state.tag("web-page", visit.viewer.person.name if visit.viewer else "").hex()

    def _check_origin(self, request: Request) -> None:
        if request.headers.get("origin") != self.site.origin:
            detail = f"Open the inbox at {self.site.url}/ and try again."
            raise ProblemError(403, "This page is at the wrong address", detail)

    def _check_token(self, visit: Visit) -> None:
        sent = visit.request.headers.get("x-answerseal-page", "")
        if hmac.compare_digest(sent.encode(), self.token(visit).encode()):
            return
        if visit.viewer is None:
            raise _signed_out()
        detail = "It was opened under another sign-in. Reload it, and try again."
        raise _OutdatedError(403, "This page is out of date", detail)

    def _ask_to_sign_in(self, visit: Visit) -> Response:
        """The sign-in page stands at the address that was asked for, so nothing is redirected."""
        if visit.request.method == "POST":
            raise _signed_out()
        link = self._host and self._host.sign_in_url
        if link:
            scope = visit.request.scope
            back = self.site.path + scope["path"].removeprefix(scope["root_path"])
            if visit.request.query_params.get("kind") == "question":
                back += "?kind=question"
            link += ("&" if "?" in link else "?") + urlencode({"next": back})
        return self.page(visit, "sign_in", 401, link=link)

    def _fail(self, visit: Visit, path: str, error: Exception) -> Response:
        if not isinstance(error, ProblemError | InvalidInputError):
            unexpected = not isinstance(error, AnswersealError)
            log.error("%s failed: %s", path, printable(str(error)), exc_info=unexpected)
        problem = describe(error)
        if visit.request.method == "POST":
            words = {"title": printable(problem.title), "detail": printable(problem.detail)}
            outdated = {"outdated": True} if isinstance(error, _OutdatedError) else {}
            return JSONResponse(words | outdated, problem.status)
        return self.page(visit, "problem", problem.status, problem=problem)


def _signed_out() -> ProblemError:
    return ProblemError(401, "You are signed out", "Reload this page to sign in again.")
