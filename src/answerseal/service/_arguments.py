"""Checks on the arguments that the worker and the control plane share."""

import math
from collections.abc import Sequence

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import Responder, fields
from answerseal.service._store import Store

YEAR = 366 * 24 * 60 * 60
RESPONDERS = 1000


def store(value: object) -> Store:
    if not isinstance(value, Store):
        raise fields.wrong_type("store", "a Store from open_store", value)
    return value


def tenant(value: object) -> str:
    return fields.text("tenant_id", value, _limits.ID_BYTES)


def identifier(field: str, value: object) -> str:
    return fields.text(field, value, _limits.ID_BYTES, required=True)


def seconds(field: str, value: object, longest: float = YEAR) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise fields.wrong_type(field, "a number of seconds", value)
    if not 0 <= value <= longest:
        raise InvalidInputError(field, f"must be from 0 to {longest:,} seconds")
    return value


def deadline(timeout: object, now: float) -> int | None:
    """Rounded up, so that a request is open for all of its time-out."""
    if timeout is None:
        return None
    if not seconds("timeout", timeout):
        raise InvalidInputError("timeout", "must be above 0; leave it out to wait for ever")
    return math.ceil(now + seconds("timeout", timeout))


def responders(given: Sequence[Responder] | None) -> tuple[Responder, ...] | None:
    if given is None:
        return None
    if not fields.sequence("responders", given, RESPONDERS):
        raise InvalidInputError("responders", "is empty, so nobody could reply; None allows anyone")
    return tuple(fields.instance("responders", who, Responder) for who in given)


def identity(who: Responder) -> tuple[str, str, str]:
    return who.provider, who.scope, who.external_id
