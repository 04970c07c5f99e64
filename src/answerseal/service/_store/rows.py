"""A request as it is stored: its keys, and its JSON columns."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal, TypeAlias

from answerseal._encoding import cbor
from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, Question, Responder, ToolCall
from answerseal.service._errors import StoreError
from answerseal.service._values import Request

Kind: TypeAlias = Literal["question", "approval"]
Identity: TypeAlias = tuple[bytes, Kind]
KINDS: tuple[Kind, Kind] = "question", "approval"
COLUMNS = "occurrence_id, kind, changed, claimed_at, request, decision, resumed"

dump = json.JSONEncoder(separators=(",", ":")).encode


def key(scope: Literal["conversation", "turn", "run"], tenant_id: str, name: str) -> bytes:
    return sha256(cbor.encode([scope, tenant_id, name])).digest()


@lru_cache(maxsize=256)
def tenant_key(tenant_id: str) -> bytes:
    return sha256(cbor.encode(["tenant", tenant_id])).digest()


def turn_keys(tenant_id: str, conversation_id: str, turn_id: str) -> tuple[bytes, bytes]:
    return key("conversation", tenant_id, conversation_id), key("turn", tenant_id, turn_id)


def turn_of(at: Occurrence) -> tuple[bytes, bytes]:
    return turn_keys(at.tenant_id, at.conversation_id, at.turn_id)


def subject_of(request: Request) -> Question | ToolCall:
    subject = request.question or request.call
    if subject is None:
        raise damaged()
    return subject


def kind_of(request: Request) -> Kind:
    return "approval" if request.question is None else "question"


def identity(request: Request) -> Identity:
    """The primary key. An occurrence can hold a question and a call, as their domains differ."""
    return request.occurrence._digest, kind_of(request)


def is_due(request: Request, now: int) -> bool:
    return request.deadline is not None and request.deadline <= now


@dataclass(frozen=True)
class Ruling:
    """A signed record, with what travels beside it. Only the record is proof of anything."""

    record: str
    edited_args: str | None = None
    assertion: str | None = None
    edge_key: dict[str, Any] | None = None
    submission: str | None = None  # lets the winner's own retry be told that it won
    approves: bool = False

    def approved(self, proposed: ToolCall | None) -> ToolCall | None:
        if proposed is None or not self.approves:
            return None
        return proposed if self.edited_args is None else ToolCall(proposed.name, self.edited_args)

    def encode(self) -> str:
        return dump({name: value for name, value in vars(self).items() if value})


@dataclass(frozen=True)
class Row:
    request: Request
    siblings: int  # how many requests its call made
    changed: int
    ruling: Ruling | None
    claimed: bool
    resumed: bool  # whether its decision queued its run

    @property
    def approved_call(self) -> ToolCall | None:
        """What the store says may run. It is unverified."""
        return self.ruling.approved(self.request.call) if self.ruling else None

    def is_overdue(self, now: int) -> bool:
        return self.ruling is None and is_due(self.request, now)


class Purged:
    """All that is left of a purged request: its occurrence can never be used again."""


def encode(request: Request, siblings: int) -> str:
    allowed = request.responders
    return dump(
        {
            "id": request.id,
            "occurrence": request.occurrence.to_dict(),
            kind_of(request): subject_of(request).to_dict(),
            "run_id": request.run_id,
            "allow_edits": request.allow_edits,
            "responders": allowed and [who.to_dict() for who in allowed],
            "created_at": request.created_at,
            "deadline": request.deadline,
            "siblings": siblings,
        }
    )


def decode(columns: Sequence[Any]) -> Row:
    """The row for `COLUMNS` of a request that is not purged."""
    occurrence_id, kind, changed, claimed_at, text, decision, resumed = columns
    try:
        data = json.loads(text)
        allowed = data["responders"]
        request = Request(
            id=data["id"],
            occurrence=Occurrence(**data["occurrence"]),
            question=Question(**data["question"]) if "question" in data else None,
            call=ToolCall(**data["approval"]) if "approval" in data else None,
            run_id=data["run_id"],
            allow_edits=data["allow_edits"] is True,
            responders=None if allowed is None else tuple(Responder(**who) for who in allowed),
            created_at=data["created_at"],
            deadline=data["deadline"],
        )
        ruling = None if decision is None else Ruling(**json.loads(decision))
        row = Row(request, data["siblings"], changed, ruling, claimed_at is not None, bool(resumed))
    except (InvalidInputError, KeyError, TypeError, ValueError):
        raise damaged() from None
    # Otherwise a row copied from elsewhere would bring its valid record with it.
    if identity(request) != (occurrence_id, kind):
        raise damaged()
    return row


def damaged() -> StoreError:
    return StoreError("store_damaged", "a stored request is not as answerseal wrote it")
