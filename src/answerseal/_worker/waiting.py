"""The arguments and the time-keeping of a worker's waits, for both calling styles."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, fields
from answerseal._worker import arguments, outages
from answerseal._worker.errors import BriefOutageError

OCCURRENCES = 10_000


def occurrences(given: Sequence[Occurrence]) -> list[Occurrence]:
    listed = fields.sequence("occurrences", given, OCCURRENCES)
    return [fields.instance("occurrences", at, Occurrence) for at in listed]


def tenant(tenant_id: str, any_tenant: bool) -> str | None:
    """The tenant to wait in, or None for any."""
    arguments.tenant(tenant_id)
    if fields.flag("any_tenant", any_tenant) and tenant_id:
        raise InvalidInputError("any_tenant", "cannot go with a tenant_id")
    return None if any_tenant else tenant_id


@contextmanager
def lasting(timeout: float | None) -> Iterator[None]:
    """A wait ends on time in an outage too, and then gives what it would after any time-out."""
    seconds = None if timeout is None else arguments.seconds("timeout", timeout)
    with outages.within(seconds), suppress(BriefOutageError):
        yield


def slices(timeout: float | None, lease: int) -> Iterator[float]:
    """How long each round of a wait may take: at least one round, and three to a lease."""
    patience = float("inf") if timeout is None else timeout
    deadline = time.monotonic() + patience
    yield min(patience, lease / 3)
    while (left := deadline - time.monotonic()) > 0:
        yield min(left, lease / 3)
