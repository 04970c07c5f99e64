"""Every statement on requests, runs and turns, in the SQL that both databases share.

Values are always bound. What is formatted into a statement is a constant of this package.
"""

# ruff: noqa: S608

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from answerseal._model import Occurrence
from answerseal.service._runs import TRANSITIONS, RunRow
from answerseal.service._store import rows
from answerseal.service._store.rows import Identity, Kind, Purged, Row, Ruling
from answerseal.service._values import Request, RunState

BATCH = 32  # requests to a statement
PAGE_BYTES = 4 * 1024 * 1024
Counted: TypeAlias = Callable[[list[int]], None]
Due: TypeAlias = tuple[int, bytes, Kind]  # a deadline, and the identity of its request

_REQUESTS = f"SELECT {rows.COLUMNS} FROM answerseal_requests"
_OPEN = "decided_at IS NULL"
_ONE = "occurrence_id = ? AND kind = ?"
_CALL = "occurrence_id = ? AND kind = 'approval'"
# A tenant's writes are serial, so its change numbers are committed in order and with no gaps
# that a reader could pass over. Not max(): PostgreSQL's plan for it on a new table reads every row.
_HEAD = """coalesce((
    SELECT changed FROM answerseal_requests WHERE tenant_key = ? ORDER BY changed DESC LIMIT 1
), 0)"""
_BLOCKED = f"""EXISTS (
    SELECT 1 FROM answerseal_requests AS request WHERE request.run_key = run.run_key AND {_OPEN}
)"""
_RUNS = f"""
    SELECT names, state, generation, holder, due_at, cancelled, {_BLOCKED}
    FROM answerseal_runs AS run
"""
# It avoids `_OPEN`, which on a new table has PostgreSQL scan a whole index of open requests.
_DECIDE = f"""
    UPDATE answerseal_requests AS this
    SET decision = ?, size = size + ?, decided_at = ?, changed = {_HEAD} + 1, resumed = (
        SELECT count(*) FROM answerseal_runs AS run
        WHERE run.run_key = this.run_key AND state = 'waiting' AND NOT EXISTS (
            SELECT 1 FROM answerseal_requests AS other
            WHERE other.run_key = this.run_key AND other.{_OPEN} AND other.opened != this.opened
        )
    ) WHERE {_ONE} AND decision IS NULL AND request IS NOT NULL
"""
_UNBLOCK = f"""
    UPDATE answerseal_runs AS run
    SET state = '{TRANSITIONS["waiting", "unblock"]}', generation = generation + 1, due_at = ?
    WHERE run_key = ? AND state = 'waiting' AND NOT {_BLOCKED}
"""


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Scope(NamedTuple):
    """Which requests a listing covers."""

    tenant_id: str
    conversation_id: str | None = None
    kind: Kind | None = None


class Page(NamedTuple):
    rows: list[Row]
    last: int  # the change number to continue after
    more: bool


class Tables:
    """`write` runs a statement for each row of values, and tells its callback how many rows each
    changed. It may put that off until the next statement, or the commit.
    """

    def __init__(
        self,
        execute: Callable[[str, Sequence[Any]], Cursor],
        write: Callable[[str, Sequence[Sequence[Any]], Counted], None],
    ) -> None:
        self._execute = execute
        self._write = write
        self.wakes = False  # whether this transaction did something that a waiter waits for

    def execute(self, statement: str, values: Sequence[Any] = ()) -> Cursor:
        return self._execute(statement, values)

    def _rows(self, where: str, *values: object) -> list[Row]:
        found = self._execute(f"{_REQUESTS} WHERE request IS NOT NULL AND {where}", values)
        return [rows.decode(columns) for columns in found.fetchall()]

    # Requests

    def get(self, at: Occurrence, kind: Kind) -> Row | Purged | None:
        return self.get_all([(at._digest, kind)])[0]

    def get_all(self, identities: Sequence[Identity]) -> list[Row | Purged | None]:
        """A batch of requests at most."""
        marks, ids = _among(identities)
        found = self._execute(f"{_REQUESTS} WHERE occurrence_id IN ({marks})", ids).fetchall()
        named = {(columns[0], columns[1]): columns for columns in found}
        return [
            columns and (Purged() if columns[4] is None else rows.decode(columns))
            for columns in map(named.get, identities)
        ]

    def starting_with(self, tenant_id: str, kind: Kind, prefix: bytes) -> list[Row]:
        """The tenant's requests whose occurrence ids start with `prefix`."""
        last = prefix.ljust(32, b"\xff")
        found = self._rows("occurrence_id BETWEEN ? AND ? AND kind = ?", prefix, last, kind)
        return [row for row in found if row.request.occurrence.tenant_id == tenant_id]

    def openness(self, at: Occurrence) -> dict[Kind, bool]:
        """Whether each request at an occurrence is open."""
        statement = f"SELECT kind, {_OPEN} FROM answerseal_requests WHERE occurrence_id = ?"
        found = self._execute(statement, (at._digest,)).fetchall()
        return {kind: bool(is_open) for kind, is_open in found}

    def open_in_run(self, tenant_id: str, run_id: str) -> list[Row]:
        run = rows.key("run", tenant_id, run_id)
        return self._rows(f"run_key = ? AND {_OPEN} ORDER BY opened", run)

    def open_in_turn(self, turn: tuple[bytes, bytes]) -> list[Row]:
        where = f"conversation_key = ? AND turn_key = ? AND {_OPEN} ORDER BY opened"
        return self._rows(where, *turn)

    def questions_in(self, tenant_id: str, run_id: str, turn_id: str) -> list[Row]:
        keys = rows.key("run", tenant_id, run_id), rows.key("turn", tenant_id, turn_id)
        where = "run_key = ? AND turn_key = ? AND kind = 'question' ORDER BY opened"
        return self._rows(where, *keys)

    def overdue(self, now: int, after: Due | None, limit: int) -> list[Due]:
        """Open requests that are due, in any tenant."""
        return self._execute(
            f"""SELECT deadline, occurrence_id, kind FROM answerseal_requests
            WHERE {_OPEN} AND deadline <= ? AND (deadline, occurrence_id, kind) > (?, ?, ?)
            ORDER BY deadline, occurrence_id, kind LIMIT ?""",
            (now, *(after or (0, b"", "")), limit),
        ).fetchall()

    def head(self, tenant_id: str) -> int:
        """The number of the tenant's latest change."""
        head: int = self._execute(f"SELECT {_HEAD}", (rows.tenant_key(tenant_id),)).fetchone()[0]
        return head

    def open_page(self, scope: Scope, after: int, until: int, limit: int) -> Page:
        """Open requests, oldest first. An open request's `changed` is still its `opened`."""
        if scope.conversation_id is None:
            where, owner = "tenant_key = ?", rows.tenant_key(scope.tenant_id)
        else:
            where = "conversation_key = ?"
            owner = rows.key("conversation", scope.tenant_id, scope.conversation_id)
        return self._page(f"{where} AND {_OPEN}", [owner], "opened", scope, after, until, limit)

    def changed_page(self, scope: Scope, after: int, until: int, limit: int) -> Page:
        """Requests in the order of their latest change."""
        where, values = "tenant_key = ?", [rows.tenant_key(scope.tenant_id)]
        if scope.conversation_id is not None:
            where += " AND conversation_key = ?"
            values.append(rows.key("conversation", scope.tenant_id, scope.conversation_id))
        return self._page(where, values, "changed", scope, after, until, limit)

    def _page(
        self,
        where: str,
        values: Sequence[object],
        order: str,
        scope: Scope,
        after: int,
        until: int,
        limit: int,
    ) -> Page:
        # Sizes are read first, so that a page of large calls is cut before it is loaded.
        if scope.kind is not None:
            where, values = where + " AND kind = ?", [*values, scope.kind]
        where += f" AND {order} > ? AND {order} <= ? ORDER BY {order}"
        sizes = self._execute(
            f"SELECT {order}, size FROM answerseal_requests WHERE {where} LIMIT ?",
            (*values, after, until, limit + 1),
        ).fetchall()
        count = total = 0
        while count < min(len(sizes), limit) and total < PAGE_BYTES:
            total += sizes[count][1]
            count += 1
        found = self._rows(where, *values, after, sizes[count - 1][0]) if count else []
        more = count < len(sizes)
        return Page(found, sizes[count - 1][0] if more else until, more)

    def insert(self, requests: Sequence[Request]) -> None:
        """Store all the requests of one call."""
        tenant_id = requests[0].occurrence.tenant_id
        for number, request in enumerate(requests, self.head(tenant_id) + 1):
            text = rows.encode(request, len(requests))
            self._execute(
                """INSERT INTO answerseal_requests (occurrence_id, tenant_key, conversation_key,
                turn_key, run_key, kind, opened, changed, size, deadline, request)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                (
                    request.occurrence._digest,
                    rows.tenant_key(tenant_id),
                    *rows.turn_of(request.occurrence),
                    request.run_id and rows.key("run", tenant_id, request.run_id),
                    rows.kind_of(request),
                    number,
                    number,
                    len(text),
                    request.deadline,
                    text,
                ),
            )
        self.wakes = True

    def decide(self, rulings: Sequence[tuple[Request, Ruling]], now: int, then: Counted) -> None:
        """Store each ruling, unless its request already has one."""
        values = []
        for request, ruling in rulings:
            text, tenant = ruling.encode(), rows.tenant_key(request.occurrence.tenant_id)
            values.append((text, len(text), now, tenant, *rows.identity(request)))
        self._write(_DECIDE, values, then)
        self.wakes = True

    def claim(self, at: Occurrence, now: int) -> bool:
        statement = f"""UPDATE answerseal_requests SET claimed_at = ?
            WHERE {_CALL} AND claimed_at IS NULL AND request IS NOT NULL"""
        return self._execute(statement, (now, at._digest)).rowcount == 1

    def result(self, at: Occurrence) -> str | None:
        statement = f"SELECT result FROM answerseal_requests WHERE {_CALL}"
        text: str | None = self._execute(statement, (at._digest,)).fetchone()[0]
        return text

    def put_result(self, at: Occurrence, text: str) -> None:
        statement = f"UPDATE answerseal_requests SET result = ? WHERE {_CALL}"
        self._execute(statement, (text, at._digest))

    def purge_requests(self, tenant_id: str, after: int, until: int, before: int) -> int:
        """Empty the decided requests in a range of changes, but for those of unfinished runs."""
        return self._execute(
            """UPDATE answerseal_requests
            SET request = NULL, decision = NULL, result = NULL, run_key = NULL, size = 0
            WHERE tenant_key = ? AND changed > ? AND changed <= ? AND decided_at <= ?
            AND request IS NOT NULL AND NOT EXISTS (
                SELECT 1 FROM answerseal_runs AS run
                WHERE run.run_key = answerseal_requests.run_key AND state != 'ended'
            )""",
            (rows.tenant_key(tenant_id), after, until, before),
        ).rowcount

    # Turns

    def stop_cause(self, turn: tuple[bytes, bytes]) -> str | None:
        statement = """SELECT cause FROM answerseal_stopped_turns
            WHERE conversation_key = ? AND turn_key = ?"""
        found = self._execute(statement, turn).fetchone()
        return None if found is None else str(found[0])

    def stop_turn(self, turn: tuple[bytes, bytes], cause: str) -> None:
        statement = "INSERT INTO answerseal_stopped_turns VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._execute(statement, (*turn, cause))

    def turns_of_run(self, tenant_id: str, run_id: str) -> list[tuple[bytes, bytes]]:
        statement = """SELECT DISTINCT conversation_key, turn_key FROM answerseal_requests
            WHERE run_key = ?"""
        return self._execute(statement, (rows.key("run", tenant_id, run_id),)).fetchall()

    # Runs

    def run(self, tenant_id: str, run_id: str) -> RunRow | None:
        values = (rows.key("run", tenant_id, run_id),)
        found = self._execute(f"{_RUNS} WHERE run_key = ?", values).fetchone()
        return None if found is None else _run(found)

    def runs_at(self, at: Occurrence) -> list[RunRow]:
        """The runs of the requests at an occurrence."""
        where = "run_key IN (SELECT run_key FROM answerseal_requests WHERE occurrence_id = ?)"
        found = self._execute(f"{_RUNS} WHERE {where}", (at._digest,))
        return list(map(_run, found.fetchall()))

    def due_runs(self, state: RunState, now: int, after: RunRow | None, limit: int) -> list[RunRow]:
        """Any tenant's running runs whose lease has ended, or queued ones due for delivery."""
        # Spelt as in the partial indexes, or they would not be used.
        where = "state = 'running'"
        if state == "queued":
            where = "state IN ('queued', 'running') AND state != 'running'"
        last = (after.due_at, rows.key("run", after.tenant_id, after.run_id)) if after else (0, b"")
        statement = f"""{_RUNS} WHERE {where} AND due_at BETWEEN ? AND ?
            AND (due_at, run_key) > (?, ?) ORDER BY due_at, run_key LIMIT ?"""
        return list(map(_run, self._execute(statement, (last[0], now, *last, limit)).fetchall()))

    def free_runs(self, tenant_id: str | None, now: int, limit: int) -> list[RunRow]:
        """Runs that are queued or whose lease has ended, in one tenant or in any."""
        where = "state IN ('queued', 'running') AND (state = 'queued' OR due_at <= ?)"
        values: list[object] = [now]
        if tenant_id is not None:
            where += " AND tenant_key = ?"
            values.append(rows.tenant_key(tenant_id))
        found = self._execute(f"{_RUNS} WHERE {where} ORDER BY due_at LIMIT ?", (*values, limit))
        return list(map(_run, found.fetchall()))

    def add_run(self, run: RunRow) -> None:
        names = rows.dump([run.tenant_id, run.run_id, run.nonce])
        keys = rows.key("run", run.tenant_id, run.run_id), rows.tenant_key(run.tenant_id)
        statement = "INSERT INTO answerseal_runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._execute(statement, (*keys, names, *_run_state(run)))

    def put_run(self, run: RunRow) -> None:
        self._execute(
            """UPDATE answerseal_runs
            SET state = ?, generation = ?, holder = ?, due_at = ?, cancelled = ?
            WHERE run_key = ?""",
            (*_run_state(run), rows.key("run", run.tenant_id, run.run_id)),
        )
        self.wakes = self.wakes or run.state == "queued"

    def unblock(self, tenant_id: str, run_ids: Sequence[str], now: int, then: Counted) -> None:
        """Queue each of these runs that is waiting, and has nothing left to wait for."""
        self._write(_UNBLOCK, [(now, rows.key("run", tenant_id, name)) for name in run_ids], then)

    def postpone(self, runs: Sequence[RunRow], until: int) -> None:
        """Put off the next delivery of each run that is still queued by the same decision."""
        self._write(
            """UPDATE answerseal_runs SET due_at = ?
            WHERE run_key = ? AND generation = ? AND state = 'queued'""",
            [(until, rows.key("run", run.tenant_id, run.run_id), run.generation) for run in runs],
            lambda _: None,
        )

    def purge_runs(self, tenant_id: str, before: int) -> None:
        self._execute(
            """DELETE FROM answerseal_runs
            WHERE tenant_key = ? AND state = 'ended' AND due_at <= ?""",
            (rows.tenant_key(tenant_id), before),
        )


def _among(identities: Sequence[Identity]) -> tuple[str, list[bytes]]:
    """Placeholders and ids, padded to a power of two so that few statements need preparing."""
    ids = [occurrence_id for occurrence_id, _ in identities]
    size = 1 << (len(ids) - 1).bit_length()
    return ", ".join("?" * size), ids + ids[:1] * (size - len(ids))


def _run(columns: Sequence[Any]) -> RunRow:
    names, state, generation, holder, due_at, cancelled, blocked = columns
    tenant_id, run_id, nonce = json.loads(names)
    return RunRow(
        tenant_id, run_id, nonce, state, generation, holder, due_at, bool(cancelled), bool(blocked)
    )


def _run_state(run: RunRow) -> tuple[object, ...]:
    return run.state, run.generation, run.holder, run.due_at, int(run.cancelled)
