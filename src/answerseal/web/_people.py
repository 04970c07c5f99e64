"""What an administrator does to the people of an inbox."""

import time
from collections.abc import Callable

from answerseal import _files, _limits
from answerseal._encoding.display import quoted
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal.policy import Approver
from answerseal.web._site import Site
from answerseal.web._state import Person, State

INVITATION_SECONDS = 3 * 24 * 60 * 60


class People:
    """The people in an inbox's state file, which is made if it is absent.

    It can be used while the inbox runs. Nothing here changes a policy.
    """

    def __init__(self, state: _files.StrPath, *, clock: Callable[[], float] = time.time) -> None:
        self._state = State(state, clock)

    def invite(
        self, person: Person, *, url: str | None = None, ttl: int = INVITATION_SECONDS
    ) -> str:
        """A link with which its holder enrols one passkey as `person`, within `ttl` seconds.

        It replaces that person's earlier invitation. `url` is the inbox's address, by default the
        one at which it last ran.
        """
        fields.instance("person", person, Person)
        fields.integer("ttl", ttl, 1, 30 * 24 * 60 * 60)
        url = self._state.url() if url is None else url
        if url is None:
            raise InvalidInputError("url", "is needed until the inbox has run with this state file")
        site = Site.parse(url)
        # Browsers never send a fragment, so the secret stays out of every proxy's log.
        return f"{site.url}/invitation#{self._state.invite(person, ttl, site.origin)}"

    def list(self) -> list[Person]:
        """Everyone who has been invited or has enrolled, by name."""
        return self._state.people()

    def approver(self, name: str) -> Approver | None:
        """A person's entry for a policy, with all their passkeys. None if they have none."""
        passkeys = self._state.passkeys(_checked(name))
        return Approver(name, passkeys=passkeys) if passkeys else None

    def remove(self, name: str) -> None:
        """End a person's sign-ins, and forget their passkeys and their invitation."""
        if not self._state.remove(_checked(name)):
            raise InvalidInputError("name", f"nobody here is named {quoted(name)}")


def _checked(name: str) -> str:
    return fields.text("name", name, _limits.TEXT_BYTES, required=True)
