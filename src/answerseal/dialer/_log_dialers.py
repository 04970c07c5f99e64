"""Fetching checkpoints and proofs. `answerseal.log.LogVerifier` checks what these give."""

from typing import Any, Self, get_args

from answerseal._model import Occurrence, fields
from answerseal._threads import Lane, Twin, awaitable
from answerseal._wire.generated import log_connect as connect
from answerseal._wire.generated import log_pb as pb
from answerseal._wire.messages import optional, write_occurrence
from answerseal._worker.values import Kind
from answerseal.dialer._connection import CALLS_AT_ONCE, Connection
from answerseal.dialer._requests import tenant
from answerseal.dialer._settings import DialerSettings


class LogDialer:
    """A client for the log. What it gives is unverified. A failed call raises `CallError`."""

    def __init__(
        self,
        address: str,
        *,
        bearer: str | None,
        timeout: float = 10.0,
        retries: int = 3,
        allow_plain_http: bool = False,
        ca_cert: bytes | None = None,
    ) -> None:
        """`bearer` is an edge's or a worker's secret. The rest is as for any dialer."""
        self._settings = DialerSettings(
            address, bearer, timeout, retries, allow_plain_http, ca_cert
        )
        self._connection = Connection(self._settings, connect.LogServiceClientSync)

    def __repr__(self) -> str:
        return f"<LogDialer {self._settings.address}>"

    def latest(self, *, tenant_id: str | None = None) -> str | None:
        """The tenant's latest checkpoint, or None before its first."""
        request = pb.GetCheckpointRequest(tenant_id=tenant(tenant_id))
        return _text(self._connection.call("get_checkpoint", request), "checkpoint")

    def prove_consistency(
        self, size: int, *, tenant_id: str | None = None
    ) -> tuple[str, tuple[bytes, ...]] | None:
        """The latest checkpoint, and the hashes that prove that it extends the log at `size`."""
        request = pb.ProveConsistencyRequest(
            size=_number("size", size), tenant_id=tenant(tenant_id)
        )
        response = self._connection.call("prove_consistency", request)
        checkpoint = _text(response, "checkpoint")
        return None if checkpoint is None else (checkpoint, tuple(response.hashes))

    def prove(self, occurrence: Occurrence, *, kind: Kind | None = None) -> str | None:
        """Proof that a decision is in the log, or None if no checkpoint covers it yet."""
        at = write_occurrence(fields.instance("occurrence", occurrence, Occurrence))
        if kind is not None:
            fields.one_of("kind", kind, get_args(Kind))
        request = pb.ProveRequest(occurrence=at, kind=kind)
        return _text(self._connection.call("prove", request), "proof")

    def prove_entry(self, index: int, *, tenant_id: str | None = None) -> str | None:
        """Proof of the entry at an index, or None if no checkpoint covers it yet."""
        request = pb.ProveEntryRequest(index=_number("index", index), tenant_id=tenant(tenant_id))
        return _text(self._connection.call("prove_entry", request), "proof")

    def close(self) -> None:
        """Close the connections."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncLogDialer(Twin[LogDialer]):
    """`LogDialer` for asyncio."""

    def __init__(
        self,
        address: str,
        *,
        bearer: str | None,
        timeout: float = 10.0,
        retries: int = 3,
        allow_plain_http: bool = False,
        ca_cert: bytes | None = None,
    ) -> None:
        blocking = LogDialer(
            address,
            bearer=bearer,
            timeout=timeout,
            retries=retries,
            allow_plain_http=allow_plain_http,
            ca_cert=ca_cert,
        )
        super().__init__(blocking, Lane(blocking, width=CALLS_AT_ONCE, abandoned=True))

    def __repr__(self) -> str:
        return f"<AsyncLogDialer {self._blocking._settings.address}>"

    latest = awaitable(LogDialer.latest)
    prove_consistency = awaitable(LogDialer.prove_consistency)
    prove = awaitable(LogDialer.prove)
    prove_entry = awaitable(LogDialer.prove_entry)

    async def aclose(self) -> None:
        """Close the connections."""
        self._blocking.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _number(field: str, value: int) -> int:
    return fields.integer(field, value, 0, 2**53 - 1)


def _text(response: Any, name: str) -> str | None:
    text: str | None = optional(response, name)
    return text
