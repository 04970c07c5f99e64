"""Recording decisions, and waking the runs that waited for them, inside a transaction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from answerseal.service._store.rows import Ruling
from answerseal.service._store.tables import Tables
from answerseal.service._values import Request


@dataclass
class Settlement:
    """What one operation recorded, and the runs that it queued. Read it after the commit."""

    records: list[str] = field(default_factory=list)
    woken: list[tuple[str, str]] = field(default_factory=list)  # tenant and run ids


class Entry(NamedTuple):
    request: Request
    ruling: Ruling
    credit: Settlement  # is told if this ruling wins


def decide(tables: Tables, now: int, entries: Sequence[Entry]) -> None:
    """Store one tenant's rulings in order, each unless another came first.

    The last that a run waits for queues it. Nothing is read first, so the writes can travel
    with the commit.
    """
    if not entries:
        return
    tenant_id = entries[0].request.occurrence.tenant_id
    run_ids = list({request.run_id: None for request, _, _ in entries if request.run_id})
    last_winner: dict[str | None, Settlement] = {}

    def decided(counts: list[int]) -> None:
        for (request, ruling, credit), won in zip(entries, counts, strict=True):
            if won:
                credit.records.append(ruling.record)
                last_winner[request.run_id] = credit

    def unblocked(counts: list[int]) -> None:
        for run_id, woke in zip(run_ids, counts, strict=True):
            if woke and run_id in last_winner:
                last_winner[run_id].woken.append((tenant_id, run_id))

    tables.decide([(request, ruling) for request, ruling, _ in entries], now, decided)
    if run_ids:
        tables.unblock(tenant_id, run_ids, now, unblocked)
