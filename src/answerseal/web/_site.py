"""The address at which people open the inbox. Every link and every origin check comes from it."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal.policy._passkey import check_site

_URL = re.compile(r"(https?://[^/?#@]+)((?:/[\w~-][\w.~-]*)*)/?", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class Site:
    """`origin` is as browsers write it, `rp_id` is its host, and `path` has no closing slash."""

    origin: str
    rp_id: str
    path: str

    @classmethod
    def parse(cls, url: str) -> Self:
        match = _URL.fullmatch(fields.text("url", url, _limits.TEXT_BYTES))
        if match is None or "[" in url or "]" in url or not url.isascii():
            raise InvalidInputError("url", "must be like https://ok.example or https://host/inbox")
        origin = match[1].lower()
        origin = origin.removesuffix(":443" if origin.startswith("https:") else ":80")
        rp_id = urlsplit(origin).hostname or ""
        if rp_id.rpartition(".")[2].isdigit():
            problem = "must name a host, such as localhost: passkeys do not work at an IP address"
            raise InvalidInputError("url", problem)
        try:
            check_site(rp_id, origin)
        except InvalidInputError as error:
            raise InvalidInputError("url", error.problem) from None
        return cls(origin, rp_id, match[2])

    @property
    def url(self) -> str:
        return self.origin + self.path

    @property
    def secure(self) -> bool:
        return self.origin.startswith("https:")
