"""What the service and its edges tell each other of grants."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from answerseal import _limits
from answerseal._errors import InvalidInputError, VerificationError
from answerseal._format import envelope
from answerseal._format.grants import read_grant
from answerseal._format.log import record_digest
from answerseal._model import Decision, Occurrence, Responder, fields
from answerseal._model.scope import Scope

IDS_AT_ONCE = 1000


@dataclass(frozen=True, kw_only=True)
class LiveGrant:
    """A grant that has not expired or been revoked, and how many calls have run under it.

    It was given at `occurrence`, whose request named `responders`. `record` is the grant itself,
    and `log_index` is the number of its entry in the log.
    """

    id: str
    scope: Scope
    occurrence: Occurrence
    responder: Responder | None
    issued_at: int
    expires_at: int
    uses: int
    responders: tuple[Responder, ...] | None
    log_index: int
    record: str = field(repr=False)


def live_grant(
    record: str,
    scope: Scope,
    at: Occurrence,
    responders: tuple[Responder, ...] | None,
    uses: int,
    log_index: int,
) -> LiveGrant:
    """It reads the grant without verifying it. Raises `VerificationError` if it cannot."""
    signed = read_grant(envelope.peek(record)[2])
    if signed.occurrence_id.hex() != at.id:
        raise VerificationError("wrong_occurrence", "the grant was given at another occurrence")
    return LiveGrant(
        id=record_digest(record).hex(),
        scope=scope,
        occurrence=at,
        responder=signed.responder,
        issued_at=signed.issued_at,
        expires_at=signed.expires_at,
        uses=uses,
        responders=responders,
        log_index=log_index,
        record=record,
    )


class GrantChoice(NamedTuple):
    """What a person allowed again: the digests of the scopes that they were shown, in order."""

    seconds: int
    scopes: tuple[bytes, ...]
    assertions: tuple[str, ...]


def choice_of(
    seconds: int | None, scopes: Sequence[Scope], assertions: Sequence[str]
) -> GrantChoice | None:
    """From the arguments `grant`, `scopes` and `grant_assertions` of a `respond`."""
    if seconds is None:
        if scopes or assertions:
            raise InvalidInputError("grant", "is needed with scopes or grant_assertions")
        return None
    shown = fields.sequence("scopes", scopes, _limits.SCOPES)
    digests = [fields.instance("scopes", scope, Scope)._digest for scope in shown]
    return checked_choice(seconds, digests, assertions)


def checked_choice(seconds: int, scopes: Sequence[bytes], assertions: Sequence[str]) -> GrantChoice:
    fields.integer("grant", seconds, 1, _limits.TTL)
    if not fields.sequence("scopes", scopes, _limits.SCOPES):
        raise InvalidInputError("scopes", "must be those of the prompt, which must offer a grant")
    listed = fields.sequence("grant_assertions", assertions, _limits.SCOPES)
    texts = [fields.text("grant_assertions", each, _limits.ARTIFACT_CHARS) for each in listed]
    return GrantChoice(seconds, tuple(scopes), tuple(texts))


def check_goes_with(choice: GrantChoice, decision: object, assertion: str | None) -> None:
    if not isinstance(decision, Decision) or decision.verdict != "approve" or decision.args_json:
        raise InvalidInputError("grant", "goes only with an approval that edits nothing")
    if len(choice.assertions) != (0 if assertion is None else len(choice.scopes)):
        problem = "must hold one for each scope if the approval has an assertion, and else none"
        raise InvalidInputError("grant_assertions", problem)


def digests_of(ids: Sequence[str]) -> list[bytes]:
    """From the `id` of each grant."""
    listed = fields.sequence("ids", ids, sys.maxsize)
    if not all(isinstance(each, str) and re.fullmatch("[0-9a-f]{64}", each) for each in listed):
        raise InvalidInputError("ids", "must each be a grant's id of 64 hex digits")
    return list(map(bytes.fromhex, listed))
