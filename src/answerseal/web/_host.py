"""The site in which an inbox is mounted. It says who is signed in, and who may approve."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Collection
from typing import Any, TypeAlias

from starlette.requests import Request

from answerseal import InvalidInputError, _limits, printable
from answerseal._model import fields
from answerseal.web._problems import ProblemError
from answerseal.web._state import Person

CurrentUser: TypeAlias = Callable[[Request], Person | Awaitable[Person | None] | None]
Approvers: TypeAlias = Collection[str] | Callable[[Person], bool | Awaitable[bool]]

log = logging.getLogger("answerseal.web")


class Host:
    """Whatever goes wrong in the host's functions is logged, and lets nobody in."""

    def __init__(
        self, current_user: CurrentUser, approvers: Approvers | None, sign_in_url: str | None
    ) -> None:
        if not callable(current_user):
            raise fields.wrong_type("current_user", "a function", current_user)
        if approvers is None:
            raise InvalidInputError(
                "approvers",
                "is needed with current_user, or anyone who signs in to your site could approve. "
                "Give the names of those who may, or a function from a Person to True or False",
            )
        if not callable(approvers):
            if isinstance(approvers, str) or not isinstance(approvers, Collection):
                raise fields.wrong_type("approvers", "a list of names, or a function", approvers)
            approvers = {fields.text("approvers", name, _limits.TEXT_BYTES) for name in approvers}
        if sign_in_url is not None:
            link = fields.text("sign_in_url", sign_in_url, _limits.TEXT_BYTES)
            if not link.startswith(("/", "http://", "https://")):
                raise InvalidInputError(
                    "sign_in_url", "must be a path, or an http or https address"
                )
        self._current_user, self._approvers, self.sign_in_url = current_user, approvers, sign_in_url

    async def person(self, request: Request) -> Person | None:
        found: Person | None = await _ask(
            "current_user", self._current_user, request, Person | None, "a Person or None"
        )
        return found

    async def is_approver(self, person: Person) -> bool:
        if not callable(self._approvers):
            return person.name in self._approvers
        return await _ask("approvers", self._approvers, person, bool, "True or False") is True


async def _ask(
    name: str, function: Callable[[Any], Any], given: object, kind: Any, due: str
) -> Any:
    try:
        is_async = inspect.iscoroutinefunction(function)
        result = function(given) if is_async else await asyncio.to_thread(function, given)
        result = await result if inspect.isawaitable(result) else result
        if not isinstance(result, kind):
            raise TypeError(f"{name} gave a {type(result).__name__}, not {due}")
    except Exception as error:
        log.error("%s failed: %s", name, printable(str(error)), exc_info=True)
        raise ProblemError(500, "Something went wrong", "The inbox's log has the cause.") from None
    return result
