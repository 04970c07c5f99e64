"""The address at which clients reach a proxy on a port, and how it stands in for the server's."""

import re
from collections.abc import Collection
from urllib.parse import urlsplit

import httpx2
from starlette.datastructures import Headers

from answerseal._wire.addresses import is_loopback
from answerseal.integrations._mcp.raw import Raw, dumps, member


def foreign(headers: Headers, allowed: Collection[str]) -> tuple[int, str] | None:
    """The status and the cause, if a web page may have led a browser here.

    The server cannot check this itself, because it gets its own address as `Host`.
    """
    hosts = [f"//{host}" for host in headers.getlist("host")]
    for status, header, urls in (421, "Host", hosts), (403, "Origin", headers.getlist("origin")):
        for host in map(_host_in, urls):
            if not (is_loopback(host) or host in allowed):
                remedy = "if that name is right, give it to the proxy with --allow-host"
                return status, f"the {header} header names {host[:100]!r}; {remedy}"
    return None


def _host_in(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


class StandIn:
    """An OAuth client takes a token only for the address that it was given: the proxy's."""

    def __init__(self, server: httpx2.URL, headers: Headers) -> None:
        self._server, self._headers = server, headers

    def challenge(self, value: bytes) -> bytes:
        """A `WWW-Authenticate` header."""
        pattern, text = r'(?i)(?<=resource_metadata=)("?)([^", ]+)', value.decode("latin-1")
        return re.sub(pattern, lambda at: at[1] + self._url(at[2]), text).encode("latin-1")

    def metadata(self, body: bytes) -> bytes:
        """A protected resource's metadata."""
        document = Raw(body.decode(errors="replace"))
        if not isinstance(resource := member(document, "resource"), str):
            return body
        return dumps(document.members | {"resource": self._url(resource)}).encode()

    def _url(self, url: str) -> str:
        """A server that already names a public address is left to it."""
        try:
            named, server = httpx2.URL(url), self._server
        except httpx2.InvalidURL:
            return url
        is_here = named.host == server.host or (
            is_loopback(named.host) and is_loopback(server.host)
        )
        if not is_here or (named.scheme, named.port) != (server.scheme, server.port):
            return url
        scheme = "https" if self._headers.get("x-forwarded-proto") == "https" else "http"
        path = re.sub(r"^[^/]*//[^/?#]*", "", url)
        return f"{scheme}://{self._headers.get('host')}{path}"
