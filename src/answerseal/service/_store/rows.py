"""A request as it is stored. People's text is kept only inside ASCII JSON."""

import json
import logging
import operator
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from answerseal._errors import VerificationError
from answerseal._format import domains, envelope, payloads
from answerseal._format.payloads import AnswerPayload, ApprovalPayload
from answerseal._model import Decision, Occurrence, Question, Responder, ToolCall, stored
from answerseal._model.scope import Scope
from answerseal._wire.values import RequestContext
from answerseal._worker.errors import StoreError, damaged
from answerseal._worker.values import Kind, Request
from answerseal.policy import Policy
from answerseal.service._rules.requests import Standing
from answerseal.service._store import keys

KINDS: tuple[Kind, Kind] = "question", "approval"

_REPORT_SECONDS = 60

dump = json.JSONEncoder(separators=(",", ":")).encode


class Identity(NamedTuple):
    """A request's primary key. An occurrence can hold both a question and a call."""

    occurrence_id: bytes
    kind: Kind


class Columns(NamedTuple):
    """A row as it was read. Decoding it is left until no lock is held."""

    occurrence_id: bytes
    kind: Kind
    opened: int
    changed: int
    phase: Any
    deadline: int | None
    request: str | None
    settlement: str | None
    resumed: int | None
    ending: str | None
    policy: str | None
    votes: str | None
    grants: str | None


class Settlement(NamedTuple):
    """A signed record, with what travels beside it. Only signatures prove anything."""

    record: str
    edited_args: str | None = None
    assertion: str | None = None
    edge_key: dict[str, Any] | None = None
    submission: str | None = None  # lets the winner's own retry be told that it won
    approves: bool = False
    votes: Sequence[str] = ()
    voted: Sequence[str] = ()  # the approvers whose votes these are
    grants: Sequence[str] = ()  # those given with it

    def approved(self, proposed: ToolCall | None) -> ToolCall | None:
        """What the store says may run."""
        if proposed is None or not self.approves:
            return None
        edit = self.edited_args
        return proposed if edit is None else stored.call(proposed.name, edit)

    @property
    def kid(self) -> str:
        return self._claims()[0]

    @property
    def payload(self) -> AnswerPayload | ApprovalPayload:
        """What the record says, unverified."""
        return self._claims()[1]

    def _claims(self) -> tuple[str, AnswerPayload | ApprovalPayload]:
        try:
            domain, kid, payload = envelope.peek(self.record)
            read = payloads.read_answer if domain == domains.ANSWER else payloads.read_approval
            return kid.decode("latin-1"), read(payload)
        except VerificationError:
            raise damaged() from None

    def encode(self) -> str:
        return dump({name: value for name, value in zip(self._fields, self, strict=True) if value})


@dataclass(slots=True)
class Row:
    """A request that has not been purged."""

    identity: Identity
    request: Request
    siblings: int  # how many requests its call made
    opened: int  # the tenant's change that stored it
    changed: int  # the tenant's change that last touched it
    standing: Standing
    settlement: Settlement | None
    resumed: bool  # whether its settlement queued its run
    ending: str | None  # once it is closed, the reason that its `cancelled` record will give
    votes: Sequence[str]  # those cast while it is open
    approved_call: ToolCall | None

    @property
    def subject(self) -> Question | ToolCall:
        return subject_of(self.request)


@dataclass(slots=True)
class CoveredRow:
    """A call that was claimed under grants, one for each of its scopes. Nobody was asked."""

    request: Request
    changed: int
    grants: Sequence[str]


class Purged:
    """All that is left of a purged request: its occurrence can never be used again."""


Stored: TypeAlias = Row | CoveredRow | Purged


def subject_of(request: Request) -> Question | ToolCall:
    subject = request.question or request.call
    if subject is None:
        raise damaged()
    return subject


def identity(at: Occurrence, kind: Kind) -> Identity:
    return Identity(keys.occurrence(at), kind)


def identity_of(request: Request) -> Identity:
    return identity(request.occurrence, "approval" if request.question is None else "question")


def encode(request: Request, siblings: int) -> str:
    """All of a request but its policy, which has a column of its own."""
    allowed = request.responders
    data = {
        "id": request.id,
        "occurrence": request.occurrence.to_dict(),
        identity_of(request).kind: subject_of(request).to_dict(),
        "run_id": request.run_id,
        "allow_edits": request.allow_edits,
        "responders": allowed and [who.to_dict() for who in allowed],
        "created_at": request.created_at,
        "deadline": request.deadline,
        "siblings": siblings,
    }
    if request.context is not None:
        data["context"] = request.context.to_dict()
    if request.edit_schema is not None:
        data["edit_schema"] = request.edit_schema
    if request.scopes:
        data["scopes"] = [scope.to_dict() for scope in request.scopes]
        data["grant_seconds"] = request.grant_seconds
    return dump(data)


def encode_policy(policy: Policy | None) -> str | None:
    return None if policy is None else dump(policy.to_dict())


@lru_cache(maxsize=32)  # Many requests share one policy, and its keys are slow to check.
def _decode_policy(text: str) -> Policy:
    return Policy.from_dict(json.loads(text))


def decode(columns: Columns) -> Stored:
    """Raises `StoreError` for a row that answerseal did not write."""
    if columns.request is None:
        return Purged()
    try:
        data = json.loads(columns.request.encode("ascii"))
        allowed, call, context = data["responders"], data.get("approval"), data.get("context")
        request = Request(
            id=data["id"],
            occurrence=Occurrence(**data["occurrence"]),
            question=Question(**data["question"]) if "question" in data else None,
            call=None if call is None else stored.call(call["name"], call["args"]),
            run_id=data["run_id"],
            allow_edits=data["allow_edits"] is True,
            responders=None if allowed is None else tuple(Responder(**who) for who in allowed),
            created_at=operator.index(data["created_at"]),
            deadline=data["deadline"],
            policy=None if columns.policy is None else _decode_policy(columns.policy),
            context=None if context is None else RequestContext(**context),
            edit_schema=data.get("edit_schema"),
            scopes=tuple(map(Scope.from_dict, data["scopes"])) if "scopes" in data else (),
            grant_seconds=operator.index(data.get("grant_seconds", 0)),
        )
        grants = None if columns.grants is None else _artifacts(json.loads(columns.grants))
        settlement = None if columns.settlement is None else decode_settlement(columns.settlement)
        row = Row(
            identity_of(request),
            request,
            data["siblings"],
            columns.opened,
            columns.changed,
            Standing(columns.phase, columns.deadline),
            settlement,
            bool(columns.resumed),
            None if columns.ending is None else Decision.cancel(json.loads(columns.ending)).reason,
            () if columns.votes is None else _artifacts(json.loads(columns.votes)),
            settlement.approved(request.call) if settlement else None,
        )
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise damaged(columns.occurrence_id) from None
    if (request.question is None) == (request.call is None):
        raise damaged(columns.occurrence_id)
    # Otherwise a row copied from elsewhere would bring its valid record with it.
    if row.identity != (columns.occurrence_id, columns.kind):
        raise damaged(columns.occurrence_id)
    if grants is None:
        return row
    if len(grants) != len(request.scopes) or columns.phase != "claimed":
        raise damaged(columns.occurrence_id)
    return CoveredRow(request, columns.changed, grants)


def decode_settlement(text: str) -> Settlement:
    """Raises `TypeError` or `ValueError` for text that `Settlement.encode` did not write."""
    settlement = Settlement(**json.loads(text))
    _artifacts(
        [settlement.record, settlement.assertion or "", *settlement.votes, *settlement.grants]
    )
    return settlement


def _artifacts(texts: list[str]) -> list[str]:
    if not all(isinstance(each, str) and each.isascii() for each in texts):
        raise ValueError("an artifact is ASCII text")
    return texts


def decode_all(found: Sequence[Columns]) -> list[Row]:
    """The rows that were put to a person, and have not been purged."""
    return [row for row in map(decode, found) if isinstance(row, Row)]


def decode_sound(found: Iterable[Columns | None]) -> Iterator[Row]:
    """`decode_all`, for a listing. A damaged row is named in the log, and hides no other."""
    for columns in filter(None, found):
        try:
            yield from decode_all([columns])
        except StoreError as error:
            report_damage(error)


def report_damage(error: StoreError) -> None:
    _report(error.detail, int(time.monotonic()) // _REPORT_SECONDS)


@lru_cache(maxsize=1024)  # Sweeps and listings meet the same row again and again.
def _report(detail: str, _period: int) -> None:
    logging.getLogger("answerseal.service").error("%s, so it is left out", detail)
