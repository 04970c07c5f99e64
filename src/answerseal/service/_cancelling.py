"""Cancelling a request, a turn or a run.

A turn or a run is stopped in one transaction that signs nothing. From then on it takes no reply and
no claim, however slow the key is and whether or not this process lives to sign the endings.
"""

from answerseal._model import Decision, Occurrence, fields
from answerseal._wire.values import Outcome
from answerseal._worker import arguments
from answerseal.service import _delivering, _ending, _settling
from answerseal.service._plane import Plane
from answerseal.service._rules import runs as run_rules
from answerseal.service._store import keys, pages, requests, rows, runs, turns
from answerseal.service._store.rows import Row
from answerseal.service._store.sql import Sql


def cancel(plane: Plane, at: Occurrence, reason: str) -> Outcome:
    fields.instance("occurrence", at, Occurrence)
    decision = Decision.cancel(reason)
    found = [plane.read(at, kind) for kind in rows.KINDS]
    if not any(found):
        return Outcome(status="unknown")

    unsettled = [row for row in found if isinstance(row, Row) and not row.settlement]
    batch = [_ending.sign(plane, row, decision) for row in unsettled]
    results = _settling.commit_all(plane, batch) if batch else []
    queued = [result.queued for result in results if result.queued]
    _delivering.deliver(plane, queued)
    records = [s.settlement.record for s, result in zip(batch, results, strict=True) if result.won]
    if not records:
        return Outcome(status="already_decided")
    return Outcome(status="recorded", resumed=bool(queued), record=records[-1])


def cancel_turn(
    plane: Plane, tenant_id: str, conversation_id: str, turn_id: str, reason: str
) -> int:
    turn = keys.turn(
        arguments.tenant(tenant_id),
        arguments.identifier("conversation_id", conversation_id),
        arguments.identifier("turn_id", turn_id),
    )
    reason, tenant = Decision.cancel(reason).reason, keys.tenant(tenant_id)
    count = plane.store._write(tenant, lambda sql: _stop(sql, [turn], reason, plane.now()))
    _delivering.deliver(plane, _ending.finish_turn(plane, turn))
    return count


def cancel_run(plane: Plane, tenant_id: str, run_id: str, reason: str) -> int:
    names = arguments.tenant(tenant_id), arguments.identifier("run_id", run_id)
    reason, tenant = Decision.cancel(reason).reason, keys.tenant(tenant_id)

    def end_run(sql: Sql) -> int:
        now, run = plane.now(), runs.get(sql, *names)
        if run is None:
            runs.add(sql, run_rules.cancelled(*names, now))
            return 0
        runs.put(sql, run_rules.cancel(run, now))
        return _stop(sql, pages.turns_of_run(sql, *names), reason, now)

    count = plane.store._write(tenant, end_run)
    _delivering.deliver(plane, _ending.finish_closed(plane, tenant))
    return count


def _stop(sql: Sql, stopped: list[keys.Turn], reason: str, now: int) -> int:
    turns.stop(sql, stopped, "cancelled")
    return requests.close_turns(sql, stopped, reason, now)
