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
from answerseal.policy import Approver
from answerseal.web._audience import Viewer
from answerseal.web._ceremonies import Ceremonies
from answerseal.web._problems import ProblemError
from answerseal.web._state import Person
from answerseal.web._visits import Visit, Visits

log = logging.getLogger("answerseal.web")


class AccountRoutes:
    """Alone, a person enrols only by invitation. Otherwise, whoever is signed in may."""

    def __init__(self, visits: Visits) -> None:
        self._visits, self._state = visits, visits.state
        self._origin, self._mode = visits.site.origin, visits.mode
        self._ceremonies = Ceremonies(visits.site, visits.state)

    def routes(self) -> list[Route]:
        public = self._visits.public_route
        always = [
            self._visits.route("GET", "/account", self._account),
            self._visits.route("POST", "/passkeys/remove", self._remove_passkey),
            public("POST", "/enrol/begin", self._begin_enrolment),
            public("POST", "/enrol", self._enrol),
        ]
        unmounted = [
            public("GET", "/invitation", self._invitation),
            public("POST", "/sign-in/begin", self._begin_sign_in),
            public("POST", "/sign-in", self._sign_in),
            public("POST", "/sign-out", self._sign_out),
        ]
        local = [
            public("GET", "/welcome", self._welcome),
            public("POST", "/welcome", self._sign_in_by_link),
        ]
        return always + {"mounted": [], "alone": unmounted, "local": unmounted + local}[self._mode]

    async def _account(self, visit: Visit, viewer: Viewer) -> Response:
        entry = None
        if viewer.passkeys:
            approver = Approver(viewer.person.name, passkeys=viewer.passkeys).to_dict()
            entry = json.dumps(approver, indent=2).split("\n")
        is_new = "enrolled" in visit.request.query_params
        return self._visits.page(visit, "account", entry=entry, is_new=is_new)

    async def _remove_passkey(self, visit: Visit, viewer: Viewer) -> Response:
        name, passkey_id = viewer.person.name, visit.body.text("id")
        if self._mode == "alone" and [each.id for each in viewer.passkeys] == [passkey_id]:
            detail = "You could not sign in again. Ask for an invitation for another one first."
            raise ProblemError(422, "This is your only passkey", detail)
        response = JSONResponse({})
        if await asyncio.to_thread(self._state.remove_passkey, name, passkey_id):
            log.info("%s removed the passkey %s", quoted(name), passkey_id)
            if self._mode != "mounted":  # All their sign-ins have ended, and this browser stays.
                secret = await asyncio.to_thread(self._state.sign_in_again, name, self._origin)
                self._visits.set_secret(response, secret)
        return response

    async def _welcome(self, visit: Visit) -> Response:
        return self._visits.page(visit, "welcome")

    async def _sign_in_by_link(self, visit: Visit) -> Response:
        link = visit.body.text("secret")
        secret = await asyncio.to_thread(self._state.sign_in_by_link, link, self._origin)
        if secret is not None:
            return await self._admit(visit, secret)
        if visit.viewer is not None:
            return JSONResponse({})
        detail = "A link works once, within an hour. Run “answerseal up” again for a new one."
        raise ProblemError(410, "This link has been used, or has expired", detail)

    async def _invitation(self, visit: Visit) -> Response:
        return self._visits.page(visit, "invitation")

    async def _enrollee(self, visit: Visit) -> tuple[Person, str | None]:
        """Who is enrolling, and the secret of their invitation."""
        secret = visit.body.text("invitation")
        if self._mode == "mounted" or (self._mode == "local" and not secret):
            if visit.viewer is None:
                raise ProblemError(401, "You are signed out", "Sign in, and try again.")
            return visit.viewer.person, None
        invitation = await asyncio.to_thread(self._state.invitation, secret, self._origin)
        if invitation is None:
            detail = "It has been replaced, or was not copied whole. Ask for a new one."
            raise ProblemError(410, "This invitation does not work", detail)
        if invitation.used:
            detail = "If you used it, sign in with that passkey. If not, tell whoever sent it."
            raise ProblemError(409, "This invitation has been used", detail)
        if invitation.expired:
            raise ProblemError(410, "This invitation has expired", "Ask for a new one.")
        return invitation.person, secret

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
                body.binary("attestation_object"),
                body.object("reply"),
            )
        await asyncio.to_thread(self._state.enrol, person, passkey, invitation)
        log.info("%s enrolled the passkey %s", quoted(person.name), passkey.id)
        if invitation is None:
            return JSONResponse({})
        return await self._admit(visit, await asyncio.to_thread(self._state.sign_in, passkey))

    async def _begin_sign_in(self, _: Visit) -> Response:
        return JSONResponse(self._ceremonies.begin_sign_in())

    async def _sign_in(self, visit: Visit) -> Response:
        ticket, reply = visit.body.binary("ticket"), visit.body.object("reply")
        with refusing_passkeys():
            person, passkey = await asyncio.to_thread(
                self._ceremonies.finish_sign_in, ticket, reply
            )
        log.info("%s signed in with the passkey %s", quoted(person.name), passkey.id)
        return await self._admit(visit, await asyncio.to_thread(self._state.sign_in, passkey))

    async def _admit(self, visit: Visit, secret: str) -> Response:
        response = await self._end_sign_in(visit)
        self._visits.set_secret(response, secret)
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
