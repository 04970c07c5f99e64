"""Checks on the arguments that the worker and the control plane share."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from answerseal import _limits
from answerseal._encoding import jcs
from answerseal._errors import InvalidInputError
from answerseal._model import Responder, fields
from answerseal._model.responder import identity

SCHEMA_BYTES = 256 * 1024


def tenant(value: object) -> str:
    return fields.text("tenant_id", value, _limits.ID_BYTES)


def identifier(field: str, value: object) -> str:
    return fields.text(field, value, _limits.ID_BYTES, required=True)


def seconds(field: str, value: object, longest: float = _limits.YEAR) -> float:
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
    if not fields.sequence("responders", given, _limits.RESPONDERS):
        raise InvalidInputError("responders", "is empty, so nobody could reply; None allows anyone")
    return tuple(fields.instance("responders", who, Responder) for who in given)


def is_among(who: Responder | None, allowed: Sequence[Responder] | None) -> bool:
    """Whether a list of responders admits this one. None admits anyone, named or not."""
    return allowed is None or (who is not None and identity(who) in map(identity, allowed))


def edit_schema(given: object) -> dict[str, Any] | None:
    if given is None:
        return None
    if not isinstance(given, Mapping):
        raise fields.wrong_type("edit_schema", "a JSON schema, as a mapping", given)
    if len(jcs.canonicalise(given, "edit_schema").encode()) > SCHEMA_BYTES:
        raise InvalidInputError("edit_schema", "is longer than 256 KiB as JSON, the limit")
    copy: dict[str, Any] = json.loads(json.dumps(given, default=dict))
    return copy
