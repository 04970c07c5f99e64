"""Signing the endings that no edge can submit: `timed_out` and `cancelled`.

A request is first made overdue or closed, which needs no key. Its ending is then signed with no
lock held, and committed in a small batch. If the process dies in between, the next sweep signs it.
"""

from collections.abc import Iterator

from answerseal._errors import InvalidInputError
from answerseal._model import Answer, Decision, Occurrence, Question
from answerseal.service import _settling, _votes
from answerseal.service._parts import SIGNATURES_AT_ONCE, Parts
from answerseal.service._rules import requests as rules
from answerseal.service._rules.runs import RunRow
from answerseal.service._store import keys, pages, rows
from answerseal.service._store.rows import Identity, Row
from answerseal.service._store.settling import Signed

_BATCH = 2 * SIGNATURES_AT_ONCE
_TOO_LONG = "the reason was too long for the key to sign"


def sign(plane: Parts, row: Row, decision: Decision) -> Signed:
    """`decision` is a time-out or a cancellation. A question's record has no place for a reason."""
    at, subject, signer, now = row.request.occurrence, row.subject, plane.signer, plane.now()
    timed_out = decision.verdict == "timed_out"
    if isinstance(subject, Question):
        answer = Answer.time_out() if timed_out else Answer.cancel()
        record = plane.sign(now, signer.sign_answer, at, subject, answer)
    else:
        ttl = plane.approval_ttl
        record = plane.sign(now, signer.sign_approval, at, subject, decision, ttl=ttl)
    event: rules.Event = "time_out" if timed_out else "cancel"
    settlement = _votes.with_votes(rows.Settlement(record), _votes.cast(row))
    return _settling.prepare(plane, row, event, decision.verdict, settlement, now)


def finish(plane: Parts, found: list[Row]) -> tuple[int, list[RunRow]]:
    """Settle those of a tenant's requests that are overdue or closed.

    Gives the number settled and the runs queued. The caller delivers their resumes.
    """

    def sign_ending(row: Row) -> Signed:
        if row.ending is None:
            return sign(plane, row, Decision.time_out())
        try:
            return sign(plane, row, Decision.cancel(row.ending))
        except InvalidInputError:
            # A backend limits what it signs. The request is already closed, and must still end.
            return sign(plane, row, Decision.cancel(_TOO_LONG))

    now = plane.now()
    due = [row for row in found if rules.phase(row.standing, now) in ("overdue", "closed")]
    results = _settling.commit_all(plane, plane.sign_each(sign_ending, due))
    return sum(r.won for r in results), [r.queued for r in results if r.queued]


def finish_at(plane: Parts, at: Occurrence) -> list[RunRow]:
    """Settle what is overdue or closed at one occurrence. Gives the runs queued."""
    here = [rows.identity(at, "question"), rows.identity(at, "approval")]
    return finish(plane, _read(plane, here))[1]


def finish_turn(plane: Parts, turn: keys.Turn) -> list[RunRow]:
    """Settle a stopped turn's requests, and none of the tenant's others. Gives the runs queued."""
    closed = plane.store.turns.closed_in(turn)
    batches = (closed[start : start + _BATCH] for start in range(0, len(closed), _BATCH))
    return [run for batch in batches for run in finish(plane, _read(plane, batch))[1]]


def finish_closed(plane: Parts, tenant: bytes) -> list[RunRow]:
    """Settle all of a tenant's closed requests. Gives the runs queued."""
    return [run for _, queued in _batches(plane, tenant, closed_only=True) for run in queued]


def sweep(plane: Parts) -> tuple[int, list[RunRow]]:
    """Settle every tenant's overdue and closed requests.

    Tenants take turns, a batch at a time, and one whose request falls due meanwhile joins in. So
    one tenant's backlog does not delay another's time-out.
    """
    count = since = 0
    queued: list[RunRow] = []
    working: dict[bytes, Iterator[tuple[int, list[RunRow]]]] = {}
    while True:
        if (now := plane.now()) >= since:
            for tenant in plane.store.pages.tenants_with_due(since, now):
                working.setdefault(tenant, _batches(plane, tenant, closed_only=False))
            since = now + 1
        if not working:
            return count, queued
        for tenant, batches in list(working.items()):
            if batch := next(batches, None):
                count += batch[0]
                queued += batch[1]
            else:
                del working[tenant]


def _batches(plane: Parts, tenant: bytes, closed_only: bool) -> Iterator[tuple[int, list[RunRow]]]:
    after = pages.Due()
    while due := plane.store.pages.due(tenant, plane.now(), after, _BATCH, closed_only):
        after = due[-1]
        yield finish(plane, _read(plane, [Identity(each.occurrence_id, each.kind) for each in due]))


def _read(plane: Parts, identities: list[Identity]) -> list[Row]:
    return list(rows.decode_sound(plane.store.requests.get_all(identities)))
