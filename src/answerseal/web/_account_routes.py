"""The routes by which people enrol, sign in and sign out."""

import asyncio
import contextlib
import json
import logging
from collections.abc import Iterator

from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from answerseal import VerificationError
from answerseal._encoding.display import quoted
from answerseal.policy import Approver, Passkey
from answerseal.web._audience import Viewer
from answerseal.web._ceremonies import Ceremonies
from answerseal.web._problems import ProblemError
from answerseal.web._state import Person
from answerseal.web._visits import Visit, Visits

log = logging.getLogger("answerseal.web")


class AccountRoutes:
    """Alone, a person enrols only by invitation. In a host, whoever is signed in there may."""

    def __init__(self, visits: Visits) -> None:
        self._visits, self._state = visits, visits.state
        self._origin = visits.site.origin
        self._ceremonies = Ceremonies(visits.site, visits.state)

    def routes(self) -> list[Route]:
        public = self._visits.public_route
        always = [
            self._visits.route("GET", "/account", self._account),
            public("POST", "/enrol/begin", self._begin_enrolment),
            public("POST", "/enrol", self._enrol),
        ]
        alone = [
            public("GET", "/invitation", self._invitation),
            public("POST", "/sign-in/begin", self._begin_sign_in),
            public("POST", "/sign-in", self._sign_in),
            public("POST", "/sign-out", self._sign_out),
        ]
        return always if self._visits.is_mounted else always + alone

    async def _account(self, visit: Visit, viewer: Viewer) -> Response:
        entry = None
        if viewer.passkeys:
            approver = Approver(viewer.person.name, passkeys=viewer.passkeys).to_dict()
            entry = json.dumps(approver, indent=2).split("\n")
        is_new = "enrolled" in visit.request.query_params
        return self._visits.page(visit, "account", entry=entry, is_new=is_new)

    async def _invitation(self, visit: Visit) -> Response:
        return self._visits.page(visit, "invitation")

    async def _enrollee(self, visit: Visit) -> tuple[Person, str | None]:
        """Who is enrolling, and the secret of their invitation."""
        if self._visits.is_mounted:
            if visit.viewer is None:
                raise ProblemError(401, "You are signed out", "Sign in, and try again.")
            return visit.viewer.person, None
        invitation = visit.body.text("invitation")
        person = await asyncio.to_thread(self._state.invited, invitation, self._origin)
        if person is None:
            detail = "It has been used, has expired, or was not copied whole. Ask for a new one."
            raise ProblemError(410, "This invitation does not work", detail)
        return person, invitation

    async def _begin_enrolment(self, visit: Visit) -> Response:
        person, _ = await self._enrollee(visit)
        return JSONResponse(await asyncio.to_thread(self._ceremonies.begin_enrolment, person))

    async def _enrol(self, visit: Visit) -> Response:
        person, invitation = await self._enrollee(visit)
        body = visit.body
        with refusing_passkeys():
            passkey = await asyncio.to_thread(
                self._ceremonies.finish_enrolment,
                person,
                body.binary("ticket"),
                body.binary("credential_id"),
                body.binary("public_key"),
                body.object("reply"),
            )
        await asyncio.to_thread(self._state.enrol, person, passkey, invitation)
        log.info("%s enrolled the passkey %s", quoted(person.name), passkey.id)
        return JSONResponse({}) if self._visits.is_mounted else await self._admit(visit, passkey)

    async def _begin_sign_in(self, _: Visit) -> Response:
        return JSONResponse(self._ceremonies.begin_sign_in())

    async def _sign_in(self, visit: Visit) -> Response:
        ticket, reply = visit.body.binary("ticket"), visit.body.object("reply")
        with refusing_passkeys():
            person, passkey = await asyncio.to_thread(
                self._ceremonies.finish_sign_in, ticket, reply
            )
        log.info("%s signed in with the passkey %s", quoted(person.name), passkey.id)
        return await self._admit(visit, passkey)

    async def _admit(self, visit: Visit, passkey: Passkey) -> Response:
        response = await self._end_sign_in(visit)
        self._visits.set_secret(response, await asyncio.to_thread(self._state.sign_in, passkey))
        return response

    async def _sign_out(self, visit: Visit) -> Response:
        response = await self._end_sign_in(visit)
        self._visits.set_secret(response, "")
        return response

    async def _end_sign_in(self, visit: Visit) -> Response:
        if visit.viewer is not None:
            secret = self._visits.secret(visit.request)
            await asyncio.to_thread(self._state.sign_out, secret, self._origin)
        return JSONResponse({})


@contextlib.contextmanager
def refusing_passkeys() -> Iterator[None]:
    """Tells a passkey that fails a check from a server that does."""
    try:
        yield
    except VerificationError as error:
        log.warning("a passkey was refused: %s", error)
        detail = f"{error.detail[:1].upper()}{error.detail[1:]}."
        raise ProblemError(403, "That passkey was not accepted", detail) from None
