"""Who makes a call. Only authentication says so, and never the call itself."""

import getpass
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

from mcp.server.auth.provider import AccessToken

from answerseal import _limits
from answerseal._model import fields

CallerSetting: TypeAlias = str | Callable[[Any], str | None] | None


@dataclass(frozen=True)
class Caller:
    """`identity` tells callers apart, and is only ever hashed. `name` is for people and rules."""

    name: str
    identity: tuple[str, ...] = field(repr=False)

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(fields.text("caller", name, _limits.TEXT_BYTES, required=True), ("name", name))

    @classmethod
    def local(cls) -> Self:
        """Over stdio, the caller is whoever started this process."""
        try:
            user = getpass.getuser()
        except (KeyError, OSError):  # A container's user may have no name.
            user = "unnamed"
        return cls.named(f"{user}@{socket.gethostname()}")

    @classmethod
    def of_token(cls, token: AccessToken) -> Self:
        claims = token.claims or {}
        if subject := token.subject or claims.get("sub"):
            issuer = str(claims.get("iss", ""))
            return cls(str(subject), ("subject", issuer, token.client_id, str(subject)))
        # Many people can share one OAuth client, so its id alone tells nobody apart.
        return cls(token.client_id, ("token", token.token))


def identify(
    setting: CallerSetting, context: object, token: AccessToken | None, *, over_http: bool
) -> Caller | None:
    """The caller of a request to a middleware, or None if nothing vouches for one."""
    if setting is not None:
        name = setting(context) if callable(setting) else setting
        return Caller.named(name) if name else None
    if token is not None:
        return Caller.of_token(token)
    return None if over_http else Caller.local()
