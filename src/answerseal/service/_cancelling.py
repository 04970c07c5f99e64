"""Cancelling a request, a turn or a run.

A turn or a run is stopped in one transaction that signs nothing. From then on it takes no reply and
no claim, however slow the key is and whether or not this process lives to sign the endings.
"""

from answerseal._model import Decision, Occurrence, fields
from answerseal._wire.values import Outcome
from answerseal._worker import arguments
from answerseal.service import _delivering, _ending, _settling, _tenants
from answerseal.service._parts import Parts
from answerseal.service._store import keys, rows
from answerseal.service._store.rows import Row


def cancel(plane: Parts, at: Occurrence, reason: str) -> Outcome:
    fields.instance("occurrence", at, Occurrence)
    decision, outcome = Decision.cancel(reason), Outcome(status="already_decided")
    for _ in range(_settling.ROUNDS):
        if not any(found := [plane.read(at, kind) for kind in rows.KINDS]):
            return Outcome(status="unknown")
        unsettled = [row for row in found if isinstance(row, Row) and not row.settlement]
        batch = [_ending.sign(plane, row, decision) for row in unsettled]
        results = _settling.commit_all(plane, batch)
        _delivering.deliver(plane, [result.queued for result in results if result.queued])
        for signed, (won, queued) in zip(batch, results, strict=True):
            if won:
                resumed, record = outcome.resumed or bool(queued), signed.settlement.record
                outcome = Outcome(status="recorded", resumed=resumed, record=record)
        if all(result.won for result in results):
            return outcome
    raise _settling.keeps_changing()


def cancel_turn(
    plane: Parts, named: str | None, conversation_id: str, turn_id: str, reason: str
) -> int:
    ids = (
        arguments.identifier("conversation_id", conversation_id),
        arguments.identifier("turn_id", turn_id),
    )
    reason, turns = Decision.cancel(reason).reason, plane.store.turns
    tenant_id = _tenants.named_or_default(
        plane.store, named, "such turn", lambda: turns.has_requests(keys.turn("", *ids))
    )
    count = turns.cancel(tenant_id, turn := keys.turn(tenant_id, *ids), reason, plane.now)
    _delivering.deliver(plane, _ending.finish_turn(plane, turn))
    return count


def cancel_run(plane: Parts, named: str | None, run_id: str, reason: str) -> int:
    arguments.identifier("run_id", run_id)
    reason, store = Decision.cancel(reason).reason, plane.store
    tenant_id = _tenants.named_or_default(
        store, named, "such run", lambda: store.runs.get("", run_id) is not None
    )
    count = store.turns.cancel_run(tenant_id, run_id, reason, plane.now)
    _delivering.deliver(plane, _ending.finish_closed(plane, keys.tenant(tenant_id)))
    return count
