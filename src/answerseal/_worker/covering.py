"""What a worker checks for itself before it runs a call under grants. It trusts no store."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from answerseal._errors import AnswersealError
from answerseal._model import Occurrence, Responder, ToolCall
from answerseal._model.scope import Scope
from answerseal._wire.values import RequestContext
from answerseal._worker import arguments
from answerseal._worker.errors import ClaimError
from answerseal.grants import GrantVerifier, VerifiedGrant


class Terms(NamedTuple):
    """What the worker's own rule demands of a grant: its longest lifetime, and who may give it."""

    seconds: int
    responders: tuple[Responder, ...] | None


class Use(NamedTuple):
    """A call, and the verified grants that cover it."""

    at: Occurrence
    call: ToolCall
    grants: tuple[VerifiedGrant, ...]
    terms: Terms
    run_id: str | None
    context: RequestContext | None = None


def verify(
    verifier: GrantVerifier, scopes: Sequence[Scope], found: Sequence[str], terms: Terms
) -> tuple[VerifiedGrant, ...]:
    """A grant for each scope, or none at all. `found` is what the store has for each, in order."""
    with suppress(AnswersealError):  # Whatever is wrong with a grant, the call just asks.
        grants = tuple(map(verifier.verify_grant, found, scopes))
        if len(grants) == len(scopes) and all(
            grant.expires_at - grant.issued_at <= terms.seconds
            and arguments.is_among(grant.responder, terms.responders)
            for grant in grants
        ):
            return grants
    return ()


def not_covered(cause: str = "not every scope of the call has a live grant") -> ClaimError:
    return ClaimError("not_covered", f"{cause}; request approval instead")
