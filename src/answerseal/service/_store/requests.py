"""The table of requests: reading and changing single ones. `pages.py` lists them.

Values are always bound. What is formatted into a statement is a constant of this package.

Each change of a request takes its tenant's next change number. A tenant's writes are serial, so
these numbers are committed in order, and a watcher that follows them misses nothing.
"""

# ruff: noqa: S608

from collections.abc import Sequence
from typing import NamedTuple

from answerseal._worker.errors import StoreError
from answerseal._worker.values import Kind, Request
from answerseal.service._rules.requests import Standing
from answerseal.service._rules.settling import CurrentRequest
from answerseal.service._store import keys, log, rows, runs
from answerseal.service._store.database import StorePart
from answerseal.service._store.rows import Columns, Identity
from answerseal.service._store.sql import Sql

BATCH = 32  # the most requests that one statement reads or settles

PHASE = """CASE WHEN request IS NULL THEN 'purged' WHEN claimed_at IS NOT NULL THEN 'claimed'
    WHEN settlement IS NOT NULL THEN 'settled' WHEN closed_for IS NOT NULL THEN 'closed'
    ELSE 'open' END"""
SELECT = f"""SELECT occurrence_id, kind, opened, changed, {PHASE}, deadline, request, settlement,
    resumed, closed_for, policy, votes, grants FROM answerseal_requests"""
_ONE = "occurrence_id = ? AND kind = ?"
# Not max(): PostgreSQL's plan for it on a new table reads every row.
_HEAD = """coalesce((
    SELECT changed FROM answerseal_requests WHERE tenant_key = ? ORDER BY changed DESC LIMIT 1
), 0)"""


class NewRequest(NamedTuple):
    """A request, encoded before the transaction that stores it."""

    request: Request
    text: str
    policy: str | None


class Snapshot(NamedTuple):
    """All that a transaction needs to know before it settles some of a tenant's requests."""

    requests: dict[Identity, CurrentRequest]
    head: int
    log_size: int


class Requests(StorePart):
    def get(self, identity: Identity) -> Columns | None:
        found = self._database.read(lambda sql: select(sql, _ONE, *identity))
        return found[0] if found else None

    def get_all(self, identities: Sequence[Identity]) -> list[Columns | None]:
        return self._database.read(lambda sql: get_all(sql, identities)) if identities else []

    def starting_with(self, tenant_id: str, kind: Kind, prefix: bytes) -> list[Columns]:
        """The tenant's requests whose occurrence ids start with `prefix`."""
        values = prefix, prefix.ljust(32, b"\xff"), kind, keys.tenant(tenant_id)
        # The coalesce keeps planners from reading the tenant's whole index in place of the range.
        where = (
            "occurrence_id BETWEEN ? AND ? AND kind = ? AND coalesce(tenant_key, tenant_key) = ?"
        )
        return self._database.read(lambda sql: select(sql, where, *values))

    def head(self, tenant_id: str) -> int:
        """The number of the tenant's latest change."""
        return self._database.read(lambda sql: head(sql, tenant_id))

    def head_and_store(self, tenant_id: str) -> tuple[int, str]:
        """`head`, and the id of the store that numbered it."""
        statement = f"SELECT {_HEAD}, id FROM answerseal_store"
        [(number, store_id)] = self._database.select(statement, keys.tenant(tenant_id))
        return number, store_id

    def to_recount(self) -> list[Columns]:
        """Some of the requests, of any tenant, whose rules changed after votes were cast."""
        return self._database.read(lambda sql: select(sql, f"recount IS NOT NULL LIMIT {BATCH}"))

    def recounted(self, read: Columns) -> None:
        """The mark stays if the request has changed again since it was `read`."""
        statement = f"""UPDATE answerseal_requests SET recount = NULL
            WHERE {_ONE} AND (changed = ? OR decided_at IS NOT NULL)"""
        identity = read.occurrence_id, read.kind
        query = f"SELECT tenant_key FROM answerseal_requests WHERE {_ONE}"
        [(tenant,)] = self._database.select(query, *identity)
        self._database.write(tenant, lambda sql: sql.defer(statement, [(*identity, read.changed)]))

    def standings(self, occurrence_id: bytes) -> list[Standing]:
        found = self._database.read(lambda sql: standings(sql, occurrence_id))
        return [standing for standing, _ in found.values()]


def select(sql: Sql, where: str, *values: object) -> list[Columns]:
    return list(map(Columns._make, sql.execute(f"{SELECT} WHERE {where}", values).fetchall()))


def get_all(sql: Sql, identities: Sequence[Identity]) -> list[Columns | None]:
    marks, ids = among([each.occurrence_id for each in identities])
    found = select(sql, f"occurrence_id IN ({marks})", *ids)
    named = {Identity(each.occurrence_id, each.kind): each for each in found}
    return list(map(named.get, identities))


def head(sql: Sql, tenant_id: str) -> int:
    number: int = sql.execute(f"SELECT {_HEAD}", (keys.tenant(tenant_id),)).fetchone()[0]
    return number


def standings(sql: Sql, occurrence_id: bytes) -> dict[Kind, tuple[Standing, str | None]]:
    """The standing of each request at an occurrence, and the credential that made it."""
    found = sql.execute(
        f"SELECT kind, {PHASE}, deadline, asker FROM answerseal_requests WHERE occurrence_id = ?",
        (occurrence_id,),
    )
    return {kind: (Standing(phase, due), asker) for kind, phase, due, asker in found.fetchall()}


def snapshot(sql: Sql, tenant_id: str, identities: Sequence[Identity]) -> Snapshot:
    """One statement, because each costs a round trip while the tenant's lock is held."""
    tenant = keys.tenant(tenant_id)
    marks, ids = among([each.occurrence_id for each in identities])
    found = sql.execute(
        f"""SELECT {_HEAD}, {log.SIZE}, occurrence_id, kind, {PHASE}, deadline, changed, (
            SELECT count(*) FROM (
                SELECT 1 FROM answerseal_requests AS other
                WHERE other.run_key = run.run_key AND other.decided_at IS NULL LIMIT {BATCH + 1}
            ) AS unsettled
        ), {runs.COLUMNS} FROM answerseal_requests AS this
        LEFT JOIN answerseal_runs AS run ON run.run_key = this.run_key AND state = 'waiting'
        WHERE occurrence_id IN ({marks})""",
        (tenant, tenant, *ids),
    ).fetchall()
    current = {}
    for _, _, occurrence_id, kind, phase, deadline, changed, unsettled, *run in found:
        try:
            waiting = None if run[0] is None else runs.decode(run, blocked=True)
        except StoreError as error:  # A damaged run must not fail the rest of its batch.
            rows.report_damage(error)
            waiting = None
        standing = Standing(phase, deadline)
        current[Identity(occurrence_id, kind)] = CurrentRequest(
            standing, changed, waiting, unsettled
        )
    return Snapshot(current, *(found[0][:2] if found else (0, 0)))


def insert(sql: Sql, requests: Sequence[NewRequest], asker: str | None) -> None:
    """Store all the requests of one call."""
    at = requests[0].request.occurrence
    tenant, turn, values = keys.tenant(at.tenant_id), keys.turn_of(at), []
    for number, (request, text, policy) in enumerate(requests, head(sql, at.tenant_id) + 1):
        run = request.run_id and keys.run(at.tenant_id, request.run_id)
        size = len(text) + len(policy or "")
        place = *rows.identity_of(request), tenant, *turn, run, number, number
        values.append((*place, size, request.created_at, request.deadline, text, policy, asker))
    sql.defer(
        """INSERT INTO answerseal_requests (occurrence_id, kind, tenant_key, conversation_key,
        turn_key, run_key, opened, changed, size, created_at, deadline, request, policy, asker)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        values,
    )
    sql.wake(tenant, turn.conversation_key)


def insert_covered(
    sql: Sql,
    new: NewRequest,
    asker: str | None,
    grants: str,
    attempt: bytes,
    log_index: int,
    now: int,
) -> None:
    """Store a call that is claimed under `grants`, and so was never open."""
    insert(sql, [new], asker)
    sql.defer(
        f"""UPDATE answerseal_requests SET grants = ?, size = size + ?, attempt = ?, log_index = ?,
        decided_at = ?, claimed_at = ? WHERE {_ONE}""",
        [(grants, len(grants), attempt, log_index, now, now, *rows.identity_of(new.request))],
    )


class Settled(NamedTuple):
    request: Request
    identity: Identity
    text: str  # the encoded settlement
    change: int
    log_index: int
    resumed: bool


def settle(sql: Sql, settled: Sequence[Settled], now: int) -> None:
    sql.defer(
        f"""UPDATE answerseal_requests SET settlement = ?, size = size + ?, decided_at = ?,
        changed = ?, log_index = ?, resumed = ?, votes = NULL WHERE {_ONE}""",
        [
            (s.text, len(s.text), now, s.change, s.log_index, int(s.resumed), *s.identity)
            for s in settled
        ],
    )
    for each in settled:
        sql.wake(each.identity.occurrence_id, *_watched(each.request))


def put_votes(sql: Sql, request: Request, votes: str, change: int) -> None:
    statement = f"UPDATE answerseal_requests SET votes = ?, changed = ? WHERE {_ONE}"
    sql.defer(statement, [(votes, change, *rows.identity_of(request))])
    sql.wake(*_watched(request))


def rewrite(sql: Sql, new: NewRequest, change: int) -> None:
    """The votes that it holds may meet its new policy, so they are marked to be counted again."""
    request, text, policy = new
    statement = f"""UPDATE answerseal_requests SET request = ?, policy = ?, size = ?, changed = ?,
        recount = CASE WHEN votes IS NOT NULL THEN 1 END WHERE {_ONE}"""
    size = len(text) + len(policy or "")
    sql.defer(statement, [(text, policy, size, change, *rows.identity_of(request))])
    sql.wake(*_watched(request))


def close(sql: Sql, identity: Identity, reason: str, now: int) -> None:
    """Its deadline becomes now, so that the sweep for overdue requests signs its ending."""
    statement = f"UPDATE answerseal_requests SET closed_for = ?, deadline = ? WHERE {_ONE}"
    sql.defer(statement, [(rows.dump(reason), now, *identity)])


def close_turns(sql: Sql, turns: Sequence[keys.Turn], reason: str, now: int) -> int:
    """`close` each request of these turns that the rules' `stop` applies to. Gives their number."""
    return sql.execute_many(
        f"""UPDATE answerseal_requests SET closed_for = ?, deadline = ?
        WHERE conversation_key = ? AND turn_key = ? AND {PHASE} = 'open'""",
        [(rows.dump(reason), now, *turn) for turn in turns],
    )


def void_calls(sql: Sql, reason: str, now: int) -> tuple[int, int]:
    """Void every tenant's unclaimed calls, and `close` those that are unsettled. Counts each."""
    where = "kind = 'approval' AND request IS NOT NULL AND claimed_at IS NULL AND voided IS NULL"
    closed = sql.execute(
        f"""UPDATE answerseal_requests SET voided = 1, closed_for = ?, deadline = ?
        WHERE {where} AND settlement IS NULL""",
        (rows.dump(reason), now),
    ).rowcount
    return sql.execute(f"UPDATE answerseal_requests SET voided = 1 WHERE {where}").rowcount, closed


def _watched(request: Request) -> tuple[bytes, bytes]:
    at = request.occurrence
    return keys.tenant(at.tenant_id), keys.conversation(at.tenant_id, at.conversation_id)


def among(ids: list[bytes]) -> tuple[str, list[bytes]]:
    """Placeholders and ids, padded to a power of two so that few statements need preparing."""
    size = 1 << (len(ids) - 1).bit_length()
    return ", ".join("?" * size), ids + ids[:1] * (size - len(ids))
