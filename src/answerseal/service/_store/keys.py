"""The digests under which rows are stored, and the topics on which waiters are woken.

Ids may be 16 KiB long and hold NUL, which PostgreSQL's indexes and text refuse. So each key is a
digest that includes the tenant.
"""

from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from answerseal._encoding import cbor
from answerseal._model import Occurrence


class Turn(NamedTuple):
    conversation_key: bytes
    turn_key: bytes


def _key(*parts: str) -> bytes:
    return sha256(cbor.encode(list(parts))).digest()


@lru_cache(maxsize=256)
def tenant(tenant_id: str) -> bytes:
    return _key("tenant", tenant_id)


def conversation(tenant_id: str, conversation_id: str) -> bytes:
    return _key("conversation", tenant_id, conversation_id)


def turn_key(tenant_id: str, turn_id: str) -> bytes:
    return _key("turn", tenant_id, turn_id)


def turn(tenant_id: str, conversation_id: str, turn_id: str) -> Turn:
    return Turn(conversation(tenant_id, conversation_id), turn_key(tenant_id, turn_id))


def turn_of(at: Occurrence) -> Turn:
    return turn(at.tenant_id, at.conversation_id, at.turn_id)


def run(tenant_id: str, run_id: str) -> bytes:
    return _key("run", tenant_id, run_id)


def occurrence(at: Occurrence) -> bytes:
    return bytes.fromhex(at.id)


@lru_cache(maxsize=256)
def queue(tenant_id: str | None) -> bytes:
    """The topic of a tenant's queued runs. None gives that of every tenant's."""
    return _key("queue") if tenant_id is None else _key("queue", tenant_id)
