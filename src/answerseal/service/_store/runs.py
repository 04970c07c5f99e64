"""The table of runs. A queued run's row is its resume, so neither can exist without the other."""

# ruff: noqa: S608

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from answerseal._worker.errors import StoreError
from answerseal._worker.values import RunState
from answerseal.service._rules.runs import RunRow
from answerseal.service._store import keys, rows
from answerseal.service._store.database import StorePart
from answerseal.service._store.sql import Sql

COLUMNS = "names, state, generation, holder, due_at, cancelled, run.attempt"
_SELECT = f"""SELECT {COLUMNS}, EXISTS (
    SELECT 1 FROM answerseal_requests AS request
    WHERE request.run_key = run.run_key AND decided_at IS NULL
) FROM answerseal_runs AS run"""
_ACTIVE = "state IN ('queued', 'running')"  # spelt as in the partial indexes
_ERASED = rows.dump(["", "", ""])


class Runs(StorePart):
    def get(self, tenant_id: str, run_id: str) -> RunRow | None:
        return self._database.read(lambda sql: get(sql, tenant_id, run_id))

    def at(self, occurrence_id: bytes) -> list[RunRow]:
        """The runs of the requests at an occurrence."""
        where = "run_key IN (SELECT run_key FROM answerseal_requests WHERE occurrence_id = ?)"
        return self._list(where, occurrence_id)

    def due(self, state: RunState, now: int, after: RunRow | None, limit: int) -> list[RunRow]:
        """Any tenant's running runs whose lease has ended, or queued ones due for delivery."""
        where = f"{_ACTIVE} AND state != 'running'" if state == "queued" else "state = 'running'"
        where += " AND due_at BETWEEN ? AND ? AND (due_at, run_key) > (?, ?)"
        last = (after.due_at, _key(after)) if after else (0, b"")
        return self._list(f"{where} ORDER BY due_at, run_key LIMIT ?", last[0], now, *last, limit)

    def free(self, tenant_id: str | None, now: int, limit: int) -> list[RunRow]:
        """Runs that are queued or whose lease has ended, in one tenant or in any."""
        where = f"{_ACTIVE} AND (state = 'queued' OR due_at <= ?) ORDER BY due_at LIMIT ?"
        if tenant_id is None:
            return self._list(where, now, limit)
        return self._list(f"tenant_key = ? AND {where}", keys.tenant(tenant_id), now, limit)

    def change(
        self, tenant_id: str, run_id: str, apply: Callable[[RunRow, bool], RunRow]
    ) -> RunRow | None:
        """Store what `apply` makes of a run, given whether the run has an open request."""

        def transaction(sql: Sql) -> RunRow | None:
            if (stored := get(sql, tenant_id, run_id)) is None:
                return None
            if (run := apply(stored, stored.blocked and _has_open(sql, stored))) != stored:
                put(sql, run)
            return run

        return self._database.write(keys.tenant(tenant_id), transaction)

    def postpone(self, run: RunRow, until: int) -> None:
        """Put off a run's next delivery, if it is still queued by the same settlement."""
        self._database.write_shared(keys.tenant(run.tenant_id), _postpone, (run, until))

    def _list(self, where: str, *values: object) -> list[RunRow]:
        found = []
        for *columns, blocked in self._database.select(f"{_SELECT} WHERE {where}", *values):
            try:
                found.append(decode(columns, bool(blocked)))
            except StoreError as error:
                rows.report_damage(error)
        return found


def decode(columns: Sequence[Any], blocked: bool) -> RunRow:
    """The run for `COLUMNS`."""
    names, state, generation, holder, due_at, cancelled, attempt = columns
    try:
        tenant_id, run_id, nonce = json.loads(names)
    except (TypeError, ValueError):
        raise StoreError("store_damaged", "a stored run is not as answerseal wrote it") from None
    lease = generation, holder, due_at
    return RunRow(tenant_id, run_id, nonce, state, *lease, bool(cancelled), blocked, attempt)


def get(sql: Sql, tenant_id: str, run_id: str) -> RunRow | None:
    found = sql.execute(f"{_SELECT} WHERE run_key = ?", (keys.run(tenant_id, run_id),)).fetchone()
    if found is None:
        return None
    # A purge erases a cancelled run's names.
    return replace(decode(found[:-1], bool(found[-1])), tenant_id=tenant_id, run_id=run_id)


def add(sql: Sql, run: RunRow) -> None:
    names = rows.dump([run.tenant_id, run.run_id, run.nonce])
    sql.defer(
        """INSERT INTO answerseal_runs (run_key, tenant_key, names, state, generation, holder,
        due_at, cancelled, attempt) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [(_key(run), keys.tenant(run.tenant_id), names, *_state(run))],
    )


def put(sql: Sql, *runs: RunRow) -> None:
    sql.defer(
        """UPDATE answerseal_runs
        SET state = ?, generation = ?, holder = ?, due_at = ?, cancelled = ?, attempt = ?
        WHERE run_key = ?""",
        [(*_state(run), _key(run)) for run in runs],
    )
    for run in runs:
        if run.state == "queued":
            sql.wake(keys.queue(run.tenant_id), keys.queue(None))


def purge(sql: Sql, tenant_id: str, before: int) -> None:
    """Delete completed runs. A cancelled one keeps its key, so that it can never start again."""
    where, values = "tenant_key = ? AND state = 'ended' AND due_at <= ?", (keys.tenant(tenant_id),)
    sql.execute(f"DELETE FROM answerseal_runs WHERE {where} AND cancelled = 0", (*values, before))
    sql.execute(
        f"UPDATE answerseal_runs SET names = ? WHERE {where} AND names != ?",
        (_ERASED, *values, before, _ERASED),
    )


def _has_open(sql: Sql, run: RunRow) -> bool:
    statement = """SELECT 1 FROM answerseal_requests
        WHERE run_key = ? AND decided_at IS NULL AND closed_for IS NULL LIMIT 1"""
    return sql.execute(statement, (_key(run),)).fetchone() is not None


def _postpone(sql: Sql, delivered: Sequence[tuple[RunRow, int]]) -> list[None]:
    sql.defer(
        """UPDATE answerseal_runs SET due_at = ?
        WHERE run_key = ? AND generation = ? AND state = 'queued'""",
        [(until, _key(run), run.generation) for run, until in delivered],
    )
    return [None] * len(delivered)


def _key(run: RunRow) -> bytes:
    return keys.run(run.tenant_id, run.run_id)


def _state(run: RunRow) -> tuple[object, ...]:
    return run.state, run.generation, run.holder, run.due_at, int(run.cancelled), run.attempt
