"""Verification of grants. Step numbers are those of docs/format.md."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NoReturn, TypeVar

from answerseal import _limits
from answerseal._errors import VerificationError
from answerseal._format import domains
from answerseal._format.grants import read_grant
from answerseal._format.log import record_digest
from answerseal._model import Responder, fields
from answerseal._model.scope import Scope
from answerseal._verification.key_set import KeySet, KeySource
from answerseal._verification.results import Result
from answerseal._verification.steps import check_envelope, check_time
from answerseal._verification.verifier import Verifier


@dataclass(frozen=True)
class _Grant(Result):
    scope: Scope
    occurrence_id: str
    responder: Responder | None
    edge_kid: str | None
    issued_at: int
    expires_at: int
    kid: str
    record: str = field(repr=False, compare=False)

    @property
    def id(self) -> str:
        """The 64 hex digits by which the log, a listing and a revocation name the grant."""
        return record_digest(self.record).hex()


@dataclass(frozen=True)
class VerifiedGrant(_Grant):
    """Calls in exactly `scope` were allowed at `occurrence_id`, and that has not expired."""


@dataclass(frozen=True)
class AuditedGrant(_Grant):
    """Calls in exactly `scope` were once allowed. It is history and permits nothing."""

    def __bool__(self) -> NoReturn:
        raise TypeError("an audited grant may have expired; gate a call with verify_grant")


G = TypeVar("G", VerifiedGrant, AuditedGrant)


class GrantVerifier:
    """Checks grants against the scope that the caller expects. It is as a `Verifier` otherwise."""

    def __init__(
        self,
        keys: KeySet | KeySource,
        *,
        clock: Callable[[], float] = time.time,
        leeway: int = _limits.DEFAULT_LEEWAY,
    ) -> None:
        self._verifier = Verifier(keys, clock=clock, leeway=leeway)

    def verify_grant(self, grant: str, scope: Scope) -> VerifiedGrant:
        """Raise unless exactly `scope` is granted, and the grant has not expired.

        This keeps no state, so it knows of no revocation. `Worker.claim_granted` does.
        """
        return self._check(VerifiedGrant, grant, scope, history=False)

    def audit_grant(self, grant: str, scope: Scope) -> AuditedGrant:
        """Read a grant of exactly `scope`, however old. Retired keys count."""
        return self._check(AuditedGrant, grant, scope, history=True)

    def _check(self, kind: type[G], grant: str, scope: Scope, *, history: bool) -> G:
        fields.instance("scope", scope, Scope)
        if not isinstance(grant, str):
            raise fields.wrong_type("grant", "a string", grant)
        own = self._verifier
        kid, payload = check_envelope(domains.GRANT, grant, own._find_key, history)
        signed = read_grant(payload)
        if signed.scope_digest != scope._digest:  # step 8
            raise VerificationError("wrong_request", "the grant is for another scope")
        issued_at, expires_at = signed.issued_at, signed.expires_at
        check_time(fields.now(own._clock), own._leeway, issued_at, None if history else expires_at)
        who = signed.responder, signed.edge_kid
        return kind(scope, signed.occurrence_id.hex(), *who, issued_at, expires_at, kid, grant)


def beside(verifier: Verifier) -> GrantVerifier:
    """A verifier of grants with the keys, the clock and the leeway of `verifier`."""
    return GrantVerifier(verifier._keys, clock=verifier._clock, leeway=verifier._leeway)
