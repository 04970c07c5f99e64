"""Enrolling a passkey, and signing in with one.

Both end with the passkey signing a challenge:

    challenge = digest("web-sign-in" or "web-enrol", origin, ticket)
    ticket    = expiry (8 bytes) | nonce (16 bytes) | a MAC of both, the purpose and the person

A vote's challenge is a digest under another label, so neither signature can ever be a vote. The
browser carries the ticket, so a stranger who asks for challenges makes the inbox store nothing.
A challenge is recorded only once a passkey has signed it, and is never accepted again.

Enrolment asks the new passkey for a signature because public keys are no secret. Without that
proof, someone could enrol an approver's public key and read what is addressed to that approver.
"""

import hmac
import secrets
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from answerseal._encoding import base64url
from answerseal._encoding.digest import digest
from answerseal._errors import VerificationError
from answerseal.policy import Passkey
from answerseal.policy._webauthn import check_reply
from answerseal.web._attestation import ALGORITHMS, read_credential
from answerseal.web._site import Site
from answerseal.web._state import InboxState, Person

Purpose: TypeAlias = Literal["web-sign-in", "web-enrol"]

CHALLENGE_SECONDS = 10 * 60


class Ceremonies:
    def __init__(self, site: Site, state: InboxState) -> None:
        self._site, self._state = site, state

    def begin_sign_in(self) -> dict[str, Any]:
        return self._begin("web-sign-in", "")

    def finish_sign_in(self, ticket: bytes, reply: Mapping[str, Any]) -> tuple[Person, Passkey]:
        """Whose passkey signed the ticket's challenge. Raises `VerificationError`."""
        try:
            found = self._state.owner(base64url.decode(str(reply.get("id"))))
        except ValueError:
            found = None
        if found is None:
            raise VerificationError("unknown_key", "it is not enrolled here, or has been removed")
        if found[1].origin != self._site.origin:
            problem = f"it was enrolled at {found[1].origin}, and works only there; enrol again"
            raise VerificationError("unknown_key", problem)
        self._finish("web-sign-in", "", ticket, reply, found[1])
        return found

    def begin_enrolment(self, person: Person) -> dict[str, Any]:
        """The options with which a browser makes a passkey, and then has it prove itself."""
        # A device files passkeys by host and user, and one host may serve at several ports. So the
        # passkeys of another origin must neither bar the new one, nor be replaced by it.
        origin, (known, _) = self._site.origin, self._state.passkeys(person.name)
        enrolled = [each.passkey.credential_id for each in known if each.passkey.origin == origin]
        create = {
            "challenge": secrets.token_urlsafe(32),  # No attestation is read, so this is not kept.
            "rp": {"id": self._site.rp_id, "name": "answerseal"},
            "user": {
                "id": base64url.encode(self._state.tag("web-user", person.name, origin)),
                "name": person.name,
                "displayName": person.display_name or person.name,
            },
            "pubKeyCredParams": [{"type": "public-key", "alg": each} for each in ALGORITHMS],
            "excludeCredentials": [
                {"type": "public-key", "id": base64url.encode(each)} for each in enrolled
            ],
            "authenticatorSelection": {"residentKey": "required", "userVerification": "required"},
            "attestation": "none",
        }
        return self._begin("web-enrol", person.name) | {"create": create}

    def finish_enrolment(
        self, person: Person, ticket: bytes, attestation_object: bytes, reply: Mapping[str, Any]
    ) -> Passkey:
        """The new passkey, if it signed the ticket's challenge. Raises `VerificationError`."""
        passkey = Passkey(*read_credential(attestation_object), self._site.rp_id, self._site.origin)
        self._finish("web-enrol", person.name, ticket, reply, passkey)
        return passkey

    def _begin(self, purpose: Purpose, name: str) -> dict[str, Any]:
        head = (self._state.now() + CHALLENGE_SECONDS).to_bytes(8) + secrets.token_bytes(16)
        ticket = head + self._state.tag(purpose, name, head)
        options = {
            "challenge": base64url.encode(digest(purpose, self._site.origin, ticket)),
            "rpId": self._site.rp_id,
            "userVerification": "required",
        }
        return {"ticket": base64url.encode(ticket), "options": options}

    def _finish(
        self, purpose: Purpose, name: str, ticket: bytes, reply: Mapping[str, Any], passkey: Passkey
    ) -> None:
        head, tag = ticket[:24], ticket[24:]
        if not hmac.compare_digest(tag, self._state.tag(purpose, name, head)):
            raise VerificationError("bad_signature", "the challenge is not one of this page's")
        challenge = digest(purpose, self._site.origin, ticket)
        check_reply(reply, challenge, [passkey])
        if not self._state.spend(challenge, int.from_bytes(head[:8])):
            raise VerificationError("expired", "the challenge has expired or has been used")
