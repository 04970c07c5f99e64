"""A dialer's address, credential and retry policy, checked once."""

import contextlib
import random
import re
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from connectrpc.errors import ConnectError
from pyqwest import Proxy

from answerseal._encoding.display import printable
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._wire.addresses import PLAIN_HTTP, is_loopback
from answerseal._wire.generated import control_plane_pb as pb
from answerseal.dialer._errors import CallError, InvalidAddressError, InvalidBearerError

_VISIBLE_ASCII = re.compile(r"[!-~]+")
_HOST = re.compile(r"[a-z0-9._-]+|[0-9a-f:.]+")
_RESPONSE_BYTES = 64 * 1024 * 1024
_SILENCE_SECONDS = 30.0  # three of the server's heartbeats
_PASSING = frozenset({"unavailable", "deadline_exceeded", "canceled"})
_FROM_A_PROXY = frozenset({"internal", "unknown", "unimplemented", "not_found"})


class DialerSettings:
    def __init__(
        self,
        address: str,
        bearer: str | None,
        timeout: float,
        retries: int,
        allow_plain_http: bool,
        ca_cert: bytes | None,
    ) -> None:
        self.address, self._host = _address(
            address, fields.flag("allow_plain_http", allow_plain_http)
        )
        self._bearer = _bearer(bearer)
        if isinstance(timeout, bool) or not isinstance(timeout, int | float):
            raise fields.wrong_type("timeout", "a number of seconds", timeout)
        if not 0.001 <= timeout <= 3600:
            raise InvalidInputError("timeout", "must be from 0.001 to 3,600 seconds")
        self._timeout = timeout
        self._retries = fields.integer("retries", retries, 0, 100)
        self._ca_cert = None if ca_cert is None else fields.instance("ca_cert", ca_cert, bytes)
        if self._ca_cert is not None and b"-----BEGIN CERTIFICATE-----" not in self._ca_cert:
            raise InvalidInputError("ca_cert", "must be the bytes of a PEM certificate")

    def transport(self, kind: Any) -> Any:
        # An explicit proxy that exempts everything is how HTTP_PROXY is kept from a plain-text
        # bearer: it is never contacted.
        direct = is_loopback(self._host) or self.address.startswith("http:")
        try:
            return kind(
                follow_redirects=False,
                proxy=Proxy(self.address, no_proxy=f"*,{self._host}") if direct else None,
                tls_ca_cert=self._ca_cert,
                tls_include_system_certs=self._ca_cert is None,
                connect_timeout=self._timeout,
                read_timeout=max(_SILENCE_SECONDS, self._timeout),
                pool_max_idle_per_host=16,
                use_system_dns=True,
                enable_otel=False,
            )
        except (ValueError, RuntimeError) as error:
            raise InvalidInputError("ca_cert", f"cannot be used: {printable(str(error))}") from None

    def client_options(self) -> dict[str, Any]:
        return {
            "send_compression": None,
            "accept_compression": (),
            "read_max_bytes": _RESPONSE_BYTES,
        }

    def stream_options(self) -> dict[str, Any]:
        return {"headers": {"authorization": f"Bearer {self._bearer}"} if self._bearer else {}}

    def call_options(self, wait: float = 0) -> dict[str, Any]:
        """`wait` is how long the server has been asked to hold its reply back."""
        return self.stream_options() | {"timeout_ms": int((self._timeout + wait) * 1000)}

    def failure(self, error: ConnectError) -> CallError:
        if _is_too_large_for_a_proxy(error):
            remedy = "raise its limit to 32 MiB, which nginx calls client_max_body_size"
            problem = f"a proxy in front of the server refused the request's size; {remedy}"
            return CallError("resource_exhausted", "too_large", problem)
        code = printable(error_info(error).code[:64]) or error.code.value
        # A proxy's JSON error can hold anything under "message".
        detail = str(error.message).removeprefix(f"{code}: ")
        if self._bearer:
            detail = detail.replace(self._bearer, "***")
        detail = printable(detail[:500])
        if is_unanswered(error):
            remedy = "check the address, and that `answerseal serve` is running there"
            detail = f"no server answered at {self.address}; {remedy} ({detail})"
        return CallError(error.code.value, code, detail)

    def pause(self, error: ConnectError, failures: int, *, persist: bool = False) -> float | None:
        """Seconds to wait before another try, or None for no more tries.

        `persist` is for a stream, which stops only when the server itself refuses it.
        """
        if not (is_outage(error) if persist else _is_passing(error) and failures <= self._retries):
            return None
        return min(5.0, 0.1 * 2.0 ** min(failures, 8)) * random.uniform(0.5, 1)  # noqa: S311


def is_outage(error: ConnectError) -> bool:
    """Whether the server may yet take the call, whatever a proxy says while it is away."""
    return (
        _is_passing(error) or is_unanswered(error) or error_info(error).code == "too_many_streams"
    )


def is_unanswered(error: ConnectError) -> bool:
    """Whether the failure is the network's or a proxy's, and not the server's own word."""
    others = error.code.value in _PASSING | _FROM_A_PROXY and not error_info(error).code
    return others and not _is_too_large_for_a_proxy(error)


def _is_passing(error: ConnectError) -> bool:
    return error.code.value in _PASSING or error_info(error).code == "rate_limited"


def _is_too_large_for_a_proxy(error: ConnectError) -> bool:
    """The Connect client keeps nothing of a status that it does not know but its phrase."""
    return error.message == HTTPStatus(413).phrase


def error_info(error: ConnectError) -> pb.ErrorInfo:
    """What answerseal says of its own refusal. It is empty for anyone else's error."""
    for detail in error.details:
        with contextlib.suppress(ValueError):
            if info := detail.value(pb.ErrorInfo):
                return info
    return pb.ErrorInfo()


def _address(address: object, allow_plain_http: bool) -> tuple[str, str]:
    """No error quotes the address, which may hold a credential."""
    example = "must be a URL such as http://127.0.0.1:8420 or https://host/prefix"
    if not isinstance(address, str) or not _VISIBLE_ASCII.fullmatch(address) or "\\" in address:
        raise InvalidAddressError("address", example)
    try:
        parts = urlsplit(address)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        host, port = "", 0
    if not _HOST.fullmatch(host) or port == 0 or parts.scheme not in ("http", "https"):
        raise InvalidAddressError("address", example)
    if "@" in parts.netloc or "?" in address or "#" in address:
        raise InvalidAddressError("address", "must have no user name, password, query or fragment")
    if parts.scheme == "http" and not (allow_plain_http or is_loopback(host)):
        raise InvalidAddressError("address", PLAIN_HTTP)
    return parts.geturl().rstrip("/"), host


def _bearer(bearer: object) -> str | None:
    if bearer is None:
        return None
    if not isinstance(bearer, str) or not bearer:
        raise InvalidBearerError(
            "bearer", "must be an edge's or a worker's secret, or None to send none"
        )
    if not _VISIBLE_ASCII.fullmatch(bearer) or len(bearer) > 4096:
        problem = "must be at most 4,096 visible ASCII characters, with no space or newline"
        raise InvalidBearerError("bearer", problem)
    return bearer
