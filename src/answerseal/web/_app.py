"""The web inbox as an ASGI app.

It is an edge. It holds a bearer and an edge key, and neither the server's key nor the store.

    inbox = App("https://seal.example", bearer=secret, verifier=verifier, edge_key=key,
                url="https://ok.example", state="web.db")

| module | job |
|---|---|
| `_visits`, `_host` | who is asking, and whether the request was forged |
| `_audience` | who may read and decide a request |
| `_ceremonies`, `_attestation`, `_state`, `_state_file` | enrolment, sign-in, and what they keep |
| `_board`, `_shelf`, `_cards` | the lists, kept current by watching the server |
| `_layout`, `_marks`, `_lines`, `_form`, `_edits` | arguments, differences and edits |
| `_list_routes`, `_request_routes`, `_reply_routes` | listing, reading and replying |
| `_account_routes`, `_grant_routes` | one's passkeys, and grants |
| `_notifier`, `_addresses`, `_apprise` | telling people that something waits |
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable
from typing import Any, ClassVar

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Message, Receive, Scope, Send

from answerseal import InvalidInputError, Verifier, _files, _limits
from answerseal._model import fields
from answerseal.dialer import AsyncApprovalDialer, AsyncQuestionDialer
from answerseal.policy import Approver
from answerseal.signing import EdgeKey, EdgeSigner
from answerseal.web._account_routes import AccountRoutes
from answerseal.web._audience import InboxEdge, Prompt
from answerseal.web._board import Board
from answerseal.web._cards import Card, ShownVote, make_card
from answerseal.web._grant_routes import GrantRoutes
from answerseal.web._host import Approvers, CurrentUser, Host
from answerseal.web._list_routes import ListRoutes
from answerseal.web._notifier import Notifier
from answerseal.web._problems import ProblemError
from answerseal.web._reply_routes import ReplyRoutes
from answerseal.web._request_routes import RequestRoutes
from answerseal.web._site import Site
from answerseal.web._state import InboxState, LastStart, Mode
from answerseal.web._visits import Visit, Visits

log = logging.getLogger("answerseal.web")

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types answerseal"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "x-robots-tag": "noindex",
}


class App:
    """The pages on which people answer and approve, for one tenant.

    `server`, `bearer`, `allow_plain_http` and `ca_cert` are as for a dialer. `edge_key`, `provider`
    and `scope` are those with which the edge was registered. `url` is the address at which people
    open the inbox, and `state` the path of its own SQLite file. A vote lives `vote_ttl` seconds.

    By default people sign in with a passkey. With `current_user`, a host says who is signed in:
    it takes the Starlette request, and gives a `Person` or None. `approvers` then says who may
    decide a request that names nobody: their names, or a function from a `Person` to a bool. Both
    functions may be async. `sign_in_url` is where to send someone who is not signed in. Raises
    `InvalidInputError` naming the argument.
    """

    _unmounted: ClassVar[Mode] = "alone"

    def __init__(
        self,
        server: str,
        *,
        bearer: str | None,
        verifier: Verifier,
        edge_key: EdgeKey,
        url: str,
        state: _files.StrPath,
        provider: str = "web",
        scope: str = "",
        tenant_id: str | None = None,
        current_user: CurrentUser | None = None,
        approvers: Approvers | None = None,
        sign_in_url: str | None = None,
        vote_ttl: int = _limits.DEFAULT_VOTE_TTL,
        allow_plain_http: bool = False,
        ca_cert: bytes | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._site = Site.parse(url)
        fields.instance("verifier", verifier, Verifier)
        edge = InboxEdge(
            fields.instance("edge_key", edge_key, EdgeKey).public_key(),
            fields.text("provider", provider, _limits.TEXT_BYTES, required=True),
            fields.text("scope", scope, _limits.TEXT_BYTES),
        )
        if tenant_id is not None:
            fields.text("tenant_id", tenant_id, _limits.ID_BYTES)
        host = None if current_user is None else Host(current_user, approvers, sign_in_url)
        for name, given in ("approvers", approvers), ("sign_in_url", sign_in_url):
            if host is None and given is not None:
                raise InvalidInputError(name, "goes only with current_user")
        # A person is waiting, so an outage is reported after one more try.
        options: dict[str, Any] = {"bearer": bearer, "retries": 1}
        options |= {"allow_plain_http": allow_plain_http, "ca_cert": ca_cert}

        def dial(verifies: bool) -> tuple[AsyncQuestionDialer, AsyncApprovalDialer]:
            given: dict[str, Any] = options | {"verifier": verifier if verifies else None}
            return AsyncQuestionDialer(server, **given), AsyncApprovalDialer(server, **given)

        def name_of(approver: Approver, vote: ShownVote | None) -> str:
            """A policy's name counts as a person's here only if one of their credentials does."""
            if vote and vote.display_name:
                return vote.display_name
            ours = ("person", approver.name) in edge.marks(approver) or any(
                each.passkey in approver.passkeys for each in kept.passkeys(approver.name)[0]
            )
            person = kept.person(approver.name) if ours else None
            return (person and person.display_name) or approver.name

        def card(prompt: Prompt) -> Card:
            return make_card(prompt, edge, verifier, name_of, fields.now(clock))

        self._board = board = Board(dial, card, tenant_id)
        self._state = kept = InboxState(state, clock)
        kept.check_tenant(tenant_id)
        mode: Mode = self._unmounted if host is None else "mounted"
        self._settings = LastStart(self._site.url, tenant_id, mode)
        self._visits = visits = Visits(self._site, kept, edge, host, mode)
        signer = EdgeSigner(edge_key, clock=clock, vote_ttl=vote_ttl)
        routes = [
            *ListRoutes(visits, board).routes(),
            *RequestRoutes(visits, board, verifier, name_of).routes(),
            *ReplyRoutes(visits, board, signer, clock, vote_ttl).routes(),
            *GrantRoutes(visits, board, tenant_id).routes(),
            *AccountRoutes(visits).routes(),
            Route("/static/{name:path}", self._static),
            visits.public_route("GET", "/{anything:path}", _no_such_page),
        ]
        self._router = Router(routes, redirect_slashes=False, lifespan=self.lifespan)
        self._headers, self._has_warned = dict(_HEADERS), False
        if self._site.secure and current_user is None:  # A host decides this for its own name.
            self._headers["strict-transport-security"] = "max-age=31536000"

    @contextlib.asynccontextmanager
    async def lifespan(self, _host: object = None) -> AsyncIterator[None]:
        """Keeps the lists current, and notifies people. A host must run it as its own lifespan."""
        await asyncio.to_thread(self._state.started, self._settings)
        notifier = Notifier(self._site, self._state, self._board, self._visits.viewer)
        async with self._board.kept_current():
            notifying = asyncio.create_task(notifier.run())
            try:
                yield
            finally:
                notifying.cancel()
                await asyncio.wait([notifying])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._router(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        # The path of `url` may have been mounted by a host, cut off by a proxy, or left on.
        path, root = scope["path"], scope.get("root_path", "")
        if not root and path.startswith(self._site.path + "/"):
            root = self._site.path
        elif not root and path == self._site.path:
            root, path = path, path + "/"
        elif not (self._site.path.endswith(root) or self._has_warned):
            self._has_warned = True  # A proxy may add the path, so this is no error.
            log.warning("the inbox is mounted at a path that its url lacks, so its links may fail")
        await self._router({**scope, "path": path, "root_path": root}, receive, send_with_headers)

    async def _static(self, request: Request) -> Response:
        found = self._visits.pages.static.get(request.path_params["name"])
        if found is None:
            return Response(status_code=404)
        # The path holds a hash of the content, which is the same for everyone.
        return Response(found[0], 200, {"cache-control": "max-age=31536000, immutable"}, found[1])


class LocalApp(App):
    """The inbox of `answerseal up`. A one-time link signs its person in, with no passkey."""

    _unmounted = "local"


async def _no_such_page(_: Visit) -> Response:
    raise ProblemError(404, "There is no such page", "The link may not have been copied whole.")
