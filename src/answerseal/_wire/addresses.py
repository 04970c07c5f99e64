"""Which hosts are this machine."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from answerseal._errors import InvalidInputError
from answerseal._model import fields

PLAIN_HTTP = (
    "must use https off loopback. If the network is safe, say so with allow_plain_http, or with "
    "--allow-plain-http on a command that calls the server"
)


def is_loopback(host: str) -> bool:
    if host.lower() == "localhost":
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def inbox_address(url: str | None) -> str | None:
    if url is None:
        return None
    with suppress(ValueError):
        parts = urlsplit(fields.instance("inbox", url, str))
        if parts.scheme in ("http", "https") and parts.hostname and not set(url) & set("@?# "):
            return url.rstrip("/")
    raise InvalidInputError("inbox", "must be the web inbox's address, such as https://ok.example")
