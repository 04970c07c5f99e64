"""The JSON object that a page's script posts, read with a limit and by type."""

from typing import Any, Self

from starlette.requests import Request

from answerseal import InvalidInputError
from answerseal._encoding import base64url, jcs
from answerseal._model import fields
from answerseal.web._problems import ProblemError

BYTES = 4 * 1024 * 1024
STRANGER_BYTES = 16 * 1024  # Enough to enrol or sign in with the largest passkey.


class Body:
    """Each getter raises `InvalidInputError` for a member of another type."""

    def __init__(self, members: dict[str, Any]) -> None:
        self._members = members

    @classmethod
    async def read(cls, request: Request, limit: int) -> Self:
        data = bytearray()
        async for chunk in request.stream():
            data += chunk
            if len(data) > limit:
                detail = f"The limit is {limit // 1024:,} KiB."
                raise ProblemError(413, "That is too long to send", detail)
        return cls(fields.instance("body", jcs.parse_document(bytes(data), "body"), dict))

    def has(self, name: str) -> bool:
        return self._members.get(name) is not None

    def text(self, name: str) -> str:
        return fields.text(name, self._members.get(name, ""), BYTES)

    def binary(self, name: str) -> bytes:
        text = self.text(name)
        try:
            return base64url.decode(text)
        except ValueError:
            raise InvalidInputError(name, "is not base64url") from None

    def object(self, name: str) -> dict[str, Any]:
        return fields.instance(name, self._members.get(name), dict)

    def array(self, name: str) -> list[Any]:
        return fields.instance(name, self._members.get(name, []), list)
