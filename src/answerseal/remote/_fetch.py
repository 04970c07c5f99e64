"""One GET of a JWKS, bounded in time and size, and never off the origin that was configured."""

import base64
import contextlib
import gzip
import http.client
import io
import re
import socket
import ssl
import threading
import urllib.request
import zlib
from typing import NamedTuple, Self
from urllib.parse import unquote, urljoin, urlsplit

from answerseal import _files
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._wire.addresses import PLAIN_HTTP, is_loopback

MAX_BYTES = _files.KEY_FILE_BYTES
_REDIRECTS = 3
_MAX_AGE = re.compile(r'max-age\s*=\s*"?([0-9]{1,18})"?')
_ETAG = re.compile(r"[!-~]{1,256}")


class FetchError(Exception):
    """Its text is ours, and quotes nothing that the source sent."""


class SourceUrl(NamedTuple):
    secure: bool
    host: str
    port: int
    target: str
    allows_plain_http: bool

    @classmethod
    def parse(cls, url: str, allow_plain_http: bool) -> Self:
        """No error quotes the URL, which may hold a credential."""
        url = fields.instance("url", url, str).strip()
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port
            (host or "").encode("idna")
        except ValueError:
            host = None
        if not host or parts.scheme not in ("http", "https") or not re.fullmatch("[!-~]+", url):
            raise InvalidInputError("url", "must be an https:// URL, in ASCII and without spaces")
        if parts.username is not None:
            raise InvalidInputError("url", "must not hold a user name or password")
        secure = parts.scheme == "https"
        if not (secure or allow_plain_http or is_loopback(host)):
            raise InvalidInputError("url", PLAIN_HTTP)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        port = (443 if secure else 80) if port is None else port
        return cls(secure, host, port, target, allow_plain_http)

    def __str__(self) -> str:
        """Without the query, which in a signed URL is a credential."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == (443 if self.secure else 80) else f":{self.port}"
        return f"http{'s' * self.secure}://{host}{port}{self.target.partition('?')[0]}"


class Fetched(NamedTuple):
    body: bytes | None  # None if the copy that we hold is current
    etag: str | None
    max_age: int | None
    age: int  # how many seconds it has spent in caches


def fetch(
    address: SourceUrl, etag: str | None, timeout: float, context: ssl.SSLContext | None
) -> Fetched:
    """Raises `FetchError`, after `timeout` seconds at the latest.

    A socket's time-out bounds neither a name look-up nor a reply that drips, so the work is done
    on a thread that can be left behind.
    """
    download = _Download(address, etag, timeout, context)
    download.start()
    download.join(timeout)
    outcome = download.outcome
    if isinstance(outcome, Fetched):
        return outcome
    download.abandon()
    raise FetchError(outcome)


class _Download(threading.Thread):
    def __init__(
        self, address: SourceUrl, etag: str | None, timeout: float, context: ssl.SSLContext | None
    ) -> None:
        super().__init__(name="answerseal-jwks-fetch", daemon=True)
        self._address, self._etag, self._timeout, self._tls = address, etag, timeout, context
        self._socket: socket.socket | None = None
        self._abandoned = False
        self.outcome: Fetched | str = f"no complete reply within {timeout:g} s"

    def abandon(self) -> None:
        self._abandoned = True
        if (connected := self._socket) is not None:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connected, socket.SHUT_RDWR)  # wakes a blocked read

    def run(self) -> None:
        try:
            self.outcome = self._follow_redirects()
        except FetchError as error:
            self.outcome = str(error)
        except TimeoutError:
            pass
        except ssl.SSLCertVerificationError as error:
            self.outcome = f"the TLS certificate is not trusted ({error.verify_message})"
        except (OSError, ValueError, http.client.HTTPException) as error:
            self.outcome = getattr(error, "strerror", None) or type(error).__name__

    def _follow_redirects(self) -> Fetched:
        address = self._address
        for _ in range(_REDIRECTS + 1):
            result = self._get(address)
            if isinstance(result, Fetched):
                return result
            try:
                address = SourceUrl.parse(urljoin(str(address), result), address.allows_plain_http)
                same_origin = address[:3] == self._address[:3]
            except ValueError:
                same_origin = False
            if not same_origin:
                raise FetchError("it redirects to another origin; give the final address instead")
        raise FetchError(f"it redirects more than {_REDIRECTS} times")

    def _get(self, address: SourceUrl) -> Fetched | str:
        """The reply, or where it redirects to."""
        # A cache on the way must ask the origin, or it could hide a new key or a revocation.
        headers = {
            "Accept": "application/jwk-set+json, application/json",
            "Cache-Control": "max-age=0",
            "User-Agent": "answerseal",
        }
        if self._etag:
            headers["If-None-Match"] = self._etag
        with contextlib.closing(_connection(address, self._timeout, self._tls)) as connection:
            connection.connect()
            self._socket = connection.sock
            if self._abandoned:
                raise TimeoutError
            is_local = is_loopback(connection.sock.getpeername()[0])
            if not (address.secure or address.allows_plain_http or is_local):
                raise FetchError("localhost is not a loopback address on this machine")
            connection.request("GET", address.target, headers=headers)
            with connection.getresponse() as response:
                location = response.getheader("Location")
                if response.status in (301, 302, 303, 307, 308) and location:
                    return location
                return self._read(response)

    def _read(self, response: http.client.HTTPResponse) -> Fetched:
        body = None
        if response.status == 200:
            body = _body(response)
        elif response.status != 304 or not self._etag:
            raise FetchError(f"it answered HTTP {response.status}")
        etag = response.getheader("ETag", "")
        return Fetched(
            body,
            etag if _ETAG.fullmatch(etag) else None,
            _max_age(response.getheader("Cache-Control", "")),
            _age(response.getheader("Age", "")),
        )


def _body(response: http.client.HTTPResponse) -> bytes:
    """We ask for no compression, but an object store sends a file as it was uploaded."""
    too_large = FetchError(f"the reply is larger than {MAX_BYTES:,} bytes, the limit")
    if (response.length or 0) > MAX_BYTES or len(body := response.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise too_large
    encoding = response.getheader("Content-Encoding", "").strip().lower()
    if encoding in ("gzip", "x-gzip"):
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise FetchError("the reply is marked as gzip, but does not unpack") from None
        if len(body) > MAX_BYTES:
            raise too_large
    elif encoding in ("br", "compress", "deflate", "zstd"):
        raise FetchError(f"the reply is compressed with {encoding}; serve it plain or with gzip")
    return body


def _age(header: str) -> int:
    """The largest number in `Age`, which may be repeated. Anything else in it is ignored."""
    parts = (part.strip() for part in header.split(","))
    return max((int(part) for part in parts if re.fullmatch("[0-9]{1,100}", part)), default=0)


def _connection(
    address: SourceUrl, timeout: float, context: ssl.SSLContext | None
) -> http.client.HTTPConnection:
    host, port = address.host, address.port
    if not address.secure:
        return http.client.HTTPConnection(host, port, timeout=timeout)
    # Not http.client's default, which programs patch to switch verification off everywhere.
    context = context or ssl.create_default_context()
    proxy_url = urllib.request.getproxies().get("https")
    if not proxy_url or is_loopback(host) or urllib.request.proxy_bypass(host):
        return http.client.HTTPSConnection(host, port, timeout=timeout, context=context)
    proxy = urlsplit(proxy_url if "://" in proxy_url else f"http://{proxy_url}")
    if proxy.scheme != "http" or not proxy.hostname:
        raise FetchError("HTTPS_PROXY must be an http:// URL")
    headers = {}
    if proxy.username is not None:
        credentials = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
        headers["Proxy-Authorization"] = "Basic " + base64.b64encode(credentials.encode()).decode()
    connection = http.client.HTTPSConnection(
        proxy.hostname, proxy.port or 80, timeout=timeout, context=context
    )
    connection.set_tunnel(host, port, headers)  # TLS still runs end to end
    return connection


def _max_age(cache_control: str) -> int | None:
    directives = [directive.strip() for directive in cache_control.lower().split(",")]
    if "no-store" in directives or "no-cache" in directives:
        return 0
    ages = (int(found[1]) for found in map(_MAX_AGE.fullmatch, directives) if found)
    return min(ages, default=None)
