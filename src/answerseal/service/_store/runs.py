"""The table of runs. A queued run's row is its resume, so neither can exist without the other."""

# ruff: noqa: S608

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from answerseal._worker.values import RunState
from answerseal.service._rules.runs import RunRow
from answerseal.service._store import keys, rows
from answerseal.service._store.sql import Sql

COLUMNS = "names, state, generation, holder, due_at, cancelled, run.attempt"
_SELECT = f"""SELECT {COLUMNS}, EXISTS (
    SELECT 1 FROM answerseal_requests AS request
    WHERE request.run_key = run.run_key AND decided_at IS NULL
) FROM answerseal_runs AS run"""
_ACTIVE = "state IN ('queued', 'running')"  # spelt as in the partial indexes
_ERASED = rows.dump(["", "", ""])


def decode(columns: Sequence[Any], blocked: bool) -> RunRow:
    """The run for `COLUMNS`."""
    names, state, generation, holder, due_at, cancelled, attempt = columns
    tenant_id, run_id, nonce = json.loads(names)
    lease = generation, holder, due_at
    return RunRow(tenant_id, run_id, nonce, state, *lease, bool(cancelled), blocked, attempt)


def _select(sql: Sql, where: str, *values: object) -> list[RunRow]:
    found = sql.execute(f"{_SELECT} WHERE {where}", values).fetchall()
    return [decode(columns, bool(blocked)) for *columns, blocked in found]


def get(sql: Sql, tenant_id: str, run_id: str) -> RunRow | None:
    found = _select(sql, "run_key = ?", keys.run(tenant_id, run_id))
    # A purge erases a cancelled run's names.
    return replace(found[0], tenant_id=tenant_id, run_id=run_id) if found else None


def at(sql: Sql, occurrence_id: bytes) -> list[RunRow]:
    """The runs of the requests at an occurrence."""
    where = "run_key IN (SELECT run_key FROM answerseal_requests WHERE occurrence_id = ?)"
    return _select(sql, where, occurrence_id)


def due(sql: Sql, state: RunState, now: int, after: RunRow | None, limit: int) -> list[RunRow]:
    """Any tenant's running runs whose lease has ended, or queued ones due for delivery."""
    where = f"{_ACTIVE} AND state != 'running'" if state == "queued" else "state = 'running'"
    where += " AND due_at BETWEEN ? AND ? AND (due_at, run_key) > (?, ?)"
    last = (after.due_at, _key(after)) if after else (0, b"")
    return _select(sql, f"{where} ORDER BY due_at, run_key LIMIT ?", last[0], now, *last, limit)


def free(sql: Sql, tenant_id: str | None, now: int, limit: int) -> list[RunRow]:
    """Runs that are queued or whose lease has ended, in one tenant or in any."""
    where = f"{_ACTIVE} AND (state = 'queued' OR due_at <= ?) ORDER BY due_at LIMIT ?"
    if tenant_id is None:
        return _select(sql, where, now, limit)
    return _select(sql, f"tenant_key = ? AND {where}", keys.tenant(tenant_id), now, limit)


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


def postpone(sql: Sql, delivered: Sequence[tuple[RunRow, int]]) -> list[None]:
    """Put off the next delivery of each run that is still queued by the same settlement."""
    sql.defer(
        """UPDATE answerseal_runs SET due_at = ?
        WHERE run_key = ? AND generation = ? AND state = 'queued'""",
        [(until, _key(run), run.generation) for run, until in delivered],
    )
    return [None] * len(delivered)


def purge(sql: Sql, tenant_id: str, before: int) -> None:
    """Delete completed runs. A cancelled one keeps its key, so that it can never start again."""
    where, values = "tenant_key = ? AND state = 'ended' AND due_at <= ?", (keys.tenant(tenant_id),)
    sql.execute(f"DELETE FROM answerseal_runs WHERE {where} AND cancelled = 0", (*values, before))
    sql.execute(
        f"UPDATE answerseal_runs SET names = ? WHERE {where} AND names != ?",
        (_ERASED, *values, before, _ERASED),
    )


def _key(run: RunRow) -> bytes:
    return keys.run(run.tenant_id, run.run_id)


def _state(run: RunRow) -> tuple[object, ...]:
    return run.state, run.generation, run.holder, run.due_at, int(run.cancelled), run.attempt
