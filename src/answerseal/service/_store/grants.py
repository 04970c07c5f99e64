"""The table of grants: giving, finding, listing and ending them. `uses.py` runs calls under them.

A grant's row outlasts the grant, for exports, until its request is purged. Every change here is
made under the tenant's lock, together with its entries in the log.
"""

# ruff: noqa: S608

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from answerseal._format.log import decision_entry, record_digest, revocation_entry
from answerseal._model import Occurrence, Responder
from answerseal._model.scope import Scope
from answerseal._worker.errors import damaged
from answerseal.service._rules.grants import StoredGrant, displaced
from answerseal.service._store import keys, log, rows
from answerseal.service._store.database import StorePart
from answerseal.service._store.pages import Selection as Where
from answerseal.service._store.requests import BATCH, among
from answerseal.service._store.sql import Sql

LIVE = """ended_at IS NULL AND expires_at > ?
    AND kid NOT IN (SELECT kid FROM answerseal_signers WHERE revoked = 1)"""
_SELECT = "SELECT record, evidence, log_index, uses, ended_at FROM answerseal_grants"


class SignedGrant(NamedTuple):
    """A signed grant, with what travels beside it."""

    record: str
    scope: Scope
    occurrence: Occurrence
    responders: tuple[Responder, ...] | None  # those of its request
    assertion: str | None
    edge_key: dict[str, Any] | None


class NewGrant(NamedTuple):
    """A grant, encoded before the transaction that stores it."""

    given: SignedGrant
    kid: str
    expires_at: int
    evidence: str
    entry: bytes


class GrantColumns(NamedTuple):
    record: str
    evidence: str
    log_index: int
    uses: int
    ended_at: int | None


def encode(given: SignedGrant, kid: str, now: int, seconds: int) -> NewGrant:
    evidence = {
        "scope": given.scope.to_dict(),
        "occurrence": given.occurrence.to_dict(),
        "responders": given.responders and [who.to_dict() for who in given.responders],
        "assertion": given.assertion,
        "edge_key": given.edge_key,
    }
    at = keys.occurrence(given.occurrence)
    entry = decision_entry("grant", now, at, given.record, given.assertion, ())
    return NewGrant(given, kid, now + seconds, rows.dump(evidence), entry)


def decode(columns: GrantColumns) -> SignedGrant:
    """Raises `StoreError` for a row that answerseal did not write."""
    try:
        data = json.loads(columns.evidence)
        allowed = data["responders"]
        return SignedGrant(
            columns.record.encode("ascii").decode(),
            Scope.from_dict(data["scope"]),
            Occurrence.from_dict(data["occurrence"]),
            None if allowed is None else tuple(map(Responder.from_dict, allowed)),
            data["assertion"],
            data["edge_key"],
        )
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise damaged() from None


class Grants(StorePart):
    def for_scopes(self, at: Occurrence, scopes: Sequence[bytes], now: int) -> tuple[str, ...]:
        """The live grant of each scope, in order, if every one has any."""
        marks, digests = among(list(scopes))
        statement = f"""SELECT scope_digest, record FROM answerseal_grants
            WHERE conversation_key = ? AND scope_digest IN ({marks}) AND {LIVE}"""
        conversation = keys.conversation(at.tenant_id, at.conversation_id)
        stored = self._database.select(statement, conversation, *digests, now)
        found = {scope: record for scope, record in stored if isinstance(record, str)}
        return tuple(found[scope] for scope in scopes) if found.keys() == set(scopes) else ()

    def live(self, where: Where, after: int, limit: int, now: int) -> list[GrantColumns]:
        """Oldest first, from the one after that entry of the log."""
        statement = f"""{_SELECT} WHERE {where.column} = ? AND {LIVE} AND log_index > ?
            ORDER BY log_index LIMIT ?"""
        found = self._database.select(statement, where.key, now, after, limit)
        return list(map(GrantColumns._make, found))

    def get(self, digest: bytes) -> GrantColumns | None:
        found = self._database.select(f"{_SELECT} WHERE digest = ?", digest)
        return GrantColumns._make(found[0]) if found else None

    def revoke(self, tenant_id: str, digests: Sequence[bytes], clock: Callable[[], int]) -> int:
        """Gives the number of those that were live."""
        tenant = keys.tenant(tenant_id)

        def transaction(sql: Sql) -> int:
            held = []
            for start in range(0, len(digests), BATCH):
                marks, named = among(list(digests[start : start + BATCH]))
                # The coalesce keeps planners from reading the tenant's index in place of the key.
                where = f"digest IN ({marks}) AND coalesce(tenant_key, tenant_key) = ?"
                held += _held(sql, where, *named, tenant)
            return end(sql, tenant, list(dict.fromkeys(held)), clock())

        return self._database.write(tenant, transaction)

    def revoke_all(self, where: Where, clock: Callable[[], int]) -> int:
        tenant, column = keys.tenant(where.tenant_id), f"{where.column} = ?"
        return self._database.write(
            tenant, lambda sql: end(sql, tenant, _held(sql, column, where.key), clock())
        )


def give(sql: Sql, grants: Sequence[NewGrant], now: int) -> None:
    """Store the grants of one approval, after that approval's own entry."""
    at = grants[0].given.occurrence
    tenant = keys.tenant(at.tenant_id)
    conversation = keys.conversation(at.tenant_id, at.conversation_id)
    scopes = {new.given.scope._digest for new in grants}
    end(sql, tenant, displaced(_held(sql, "conversation_key = ?", conversation), scopes, now), now)
    first, place = log.size(sql, tenant), (tenant, conversation, keys.occurrence(at))
    sql.defer(
        """INSERT INTO answerseal_grants (digest, tenant_key, conversation_key, occurrence_id,
        scope_digest, kid, expires_at, log_index, uses, record, evidence)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?)""",
        [
            (
                *(record_digest(new.given.record), *place, new.given.scope._digest),
                *(new.kid, new.expires_at, index, new.given.record, new.evidence),
            )
            for index, new in enumerate(grants, first)
        ],
    )
    log.append(sql, tenant, first, [new.entry for new in grants])


def end(sql: Sql, tenant: bytes, held: Sequence[StoredGrant], now: int) -> int:
    """Mark these as ended, log those that were live, and give their number.

    One that has expired is marked too, or a replica whose clock is behind could still use it.
    """
    if not held:
        return 0
    statement = "UPDATE answerseal_grants SET ended_at = ? WHERE digest = ?"
    sql.defer(statement, [(min(now, each.expires_at), each.digest) for each in held])
    live = [each for each in held if each.expires_at > now]
    entries = [revocation_entry(now, each.occurrence_id, each.digest) for each in live]
    log.append(sql, tenant, log.size(sql, tenant), entries)
    return len(live)


def end_conversations(sql: Sql, tenant: bytes, turns: Sequence[keys.Turn], now: int) -> None:
    """End the grants of the conversations that hold these turns."""
    for conversation in dict.fromkeys(turn.conversation_key for turn in turns):
        end(sql, tenant, _held(sql, "conversation_key = ?", conversation), now)


def end_every(sql: Sql, now: int) -> None:
    statement = "SELECT DISTINCT tenant_key FROM answerseal_grants WHERE ended_at IS NULL"
    for (tenant,) in sql.execute(statement).fetchall():
        end(sql, tenant, _held(sql, "tenant_key = ?", tenant), now)


def erase(sql: Sql, occurrences: Sequence[bytes]) -> list[int]:
    """Delete the grants that were given at these requests, and give their entries' numbers."""
    if not occurrences:
        return []
    marks, ids = among(list(occurrences))
    rest = f"FROM answerseal_grants WHERE occurrence_id IN ({marks})"
    indices = [index for (index,) in sql.execute(f"SELECT log_index {rest}", ids).fetchall()]
    if indices:
        sql.execute(f"DELETE {rest}", ids)
    return indices


def _held(sql: Sql, where: str, *values: object) -> list[StoredGrant]:
    found = sql.execute(
        f"""SELECT expires_at, log_index, digest, scope_digest, occurrence_id FROM answerseal_grants
        WHERE {where} AND ended_at IS NULL""",
        values,
    )
    return sorted(map(StoredGrant._make, found.fetchall()), key=lambda each: each.log_index)
