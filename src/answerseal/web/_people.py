"""What an administrator does to the people of an inbox."""

import time
from collections.abc import Callable, Sequence

from answerseal import _files, _limits
from answerseal._encoding.display import printable, quoted
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal.policy import Approver
from answerseal.web._addresses import Addresses
from answerseal.web._site import Site
from answerseal.web._state import InboxState, Person

INVITATION_SECONDS = 3 * 24 * 60 * 60
_ADDRESSES = 10


class People:
    """The people in an inbox's state file, which is made if it is absent.

    It can be used while the inbox runs. Nothing here changes a policy.
    """

    def __init__(self, state: _files.StrPath, *, clock: Callable[[], float] = time.time) -> None:
        self._state = InboxState(state, clock)

    def invite(
        self,
        person: Person,
        *,
        url: str | None = None,
        ttl: int = INVITATION_SECONDS,
        add_device: bool = False,
    ) -> str:
        """A link with which its holder enrols one passkey as `person`, within `ttl` seconds.

        It replaces that person's earlier invitation. Someone who has a passkey is invited only
        with `add_device`. `url` is the inbox's address, by default the one at which it last ran.
        """
        name = fields.instance("person", person, Person).name
        fields.integer("ttl", ttl, 1, 30 * 24 * 60 * 60)
        if (name != name.strip() or printable(name) != name) and not self._state.person(name):
            problem = f"{quoted(name)} has a hidden character, or white space at an end"
            raise InvalidInputError("name", problem)
        last = self._state.settings()
        if last.mode == "mounted":
            problem = "is that of a mounted inbox, whose people sign in through its host"
            raise InvalidInputError("state", f"{problem} and add passkeys on their account page")
        if last.mode == "local":
            problem = "is that of `answerseal up`, which has one person"
            raise InvalidInputError("state", f"{problem}; name a team's inbox with --state")
        if (url := last.url if url is None else url) is None:
            raise InvalidInputError("url", "is needed until the inbox has run with this state file")
        site = Site.parse(url)
        is_known = fields.flag("add_device", add_device)
        secret = self._state.invite(person, ttl, site.origin, add_device=is_known)
        # Browsers never send a fragment, so the secret stays out of every proxy's log.
        return f"{site.url}/invitation#{secret}"

    def list(self) -> list[Person]:
        """Everyone who has been invited or has enrolled, by name."""
        return self._state.people()

    def approver(self, name: str) -> Approver | None:
        """A person's entry for a policy, with all their passkeys. None if they have none."""
        enrolled, _ = self._state.passkeys(_checked(name))
        return Approver(name, passkeys=[each.passkey for each in enrolled]) if enrolled else None

    def remove(self, name: str, *, passkey: str | None = None) -> None:
        """End a person's sign-ins, and forget them, or only the `passkey` of that id."""
        if passkey is None:
            if not self._state.remove(_checked(name)):
                raise _nobody(name)
        elif not self._state.remove_passkey(_checked(name), passkey):
            raise InvalidInputError("passkey", f"{quoted(name)} has no passkey with that id")

    def notify(self, name: str, addresses: Sequence[str], *, delay: int = 0) -> None:
        """Tell a person of what has waited for `delay` seconds, at these Apprise URLs and no other.

        It needs the `[notify]` extra. Raises `InvalidInputError`, which never quotes an address.
        """
        fields.integer("delay", delay, 0, _limits.TTL)
        urls = list(fields.sequence("addresses", addresses, _ADDRESSES))
        for number, url in enumerate(urls, 1):
            from answerseal.web import _apprise

            if not _apprise.is_known(fields.text("addresses", url, _limits.TEXT_BYTES)):
                problem = (
                    f"number {number} is not one whole Apprise URL, such as ntfys://HOST/TOPIC"
                )
                raise InvalidInputError("addresses", problem)
        if self._state.person(_checked(name)) is None:
            if self._state.settings().mode != "mounted":  # There, only the host knows everyone.
                raise _nobody(name)
            self._state.add(Person(name))
        Addresses(self._state).replace(name, urls, delay)


def _checked(name: str) -> str:
    return fields.text("name", name, _limits.TEXT_BYTES, required=True)


def _nobody(name: str) -> InvalidInputError:
    return InvalidInputError("name", f"nobody here is named {quoted(name)}")
