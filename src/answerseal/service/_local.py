"""The local side of a worker's backend: each operation as a read or a transaction on the store."""

import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, TypeVar

from answerseal._errors import InvalidInputError
from answerseal._model import Occurrence, ToolCall, fields
from answerseal._threads import Lane, on_thread
from answerseal._worker import claiming, outages
from answerseal._worker.backend import (
    Draft,
    Holder,
    Look,
    OpenRequests,
    RunChange,
    StoredState,
    numbered,
)
from answerseal._worker.errors import ClaimError, StoreError, already_claimed, voided
from answerseal._worker.values import Kind, Request, Resume, Run
from answerseal.service import _asking, _tenants
from answerseal.service._listing import LATEST, PAGE
from answerseal.service._rules import requests as request_rules
from answerseal.service._rules import runs as rules
from answerseal.service._rules.runs import RunRow
from answerseal.service._store import OpenStore, keys, rows
from answerseal.service._store.pages import Page
from answerseal.service._store.rows import CoveredRow, Row

T = TypeVar("T")

LEASE_CHECK_SECONDS = 1.0  # A lease ends with no write to announce it.
_CANDIDATES = 8
_LOOKS_AT_ONCE = 4


class LocalBackend:
    """`asker` is the name of a remote worker's credential. It is None for a worker in process.

    A claim and a result are tried again for `outage` seconds. A server leaves that to its caller.
    """

    def __init__(
        self,
        store: OpenStore,
        clock: Callable[[], float],
        asker: str | None = None,
        *,
        outage: float = 0,
    ) -> None:
        self._store = store
        self._clock = clock
        self._now = partial(fields.now, clock)
        self._asker = asker
        self._outage = outage

    # Requests

    def open(self, holder: Holder, draft: Draft) -> list[Request]:
        return _asking.open_requests(self._store, self._clock, holder, self._asker, draft)

    def withdraw(self, at: Occurrence) -> bool:
        return self._store.asking.withdraw(at, self._asker, self._now)

    def report(self, at: Occurrence, kind: Kind) -> StoredState | Literal["purged"] | None:
        if (columns := self._store.requests.get(rows.identity(at, kind))) is None:
            return None
        if isinstance(row := rows.decode(columns), CoveredRow):
            result = self._store.claims.result(at)
            return StoredState(request=row.request, claimed=True, covered=True, result_json=result)
        if not isinstance(row, Row):
            return "purged"
        report = _report(row)
        if report.claimed:
            return replace(report, result_json=self._store.claims.result(at))
        if kind == "approval" and (report.record is not None or report.withdrawn):
            return replace(report, void=self._store.claims.void(at))
        return report

    def look(self, at: Occurrence, scopes: Sequence[bytes] = ()) -> Look:
        # In this order, a call whose own abort stopped the turn always comes with that record.
        cause, report = self.stop_cause(at), self.report(at, "approval")
        if isinstance(report, StoredState) and report.void in ("aborted", "cancelled"):
            cause = report.void
        return Look(report, cause, self._grants(at, scopes))

    def _grants(self, at: Occurrence, scopes: Sequence[bytes]) -> tuple[str, ...]:
        return self._store.grants.for_scopes(at, scopes, self._now()) if scopes else ()

    def latest(self, series: Occurrence, scopes: Sequence[bytes] = ()) -> tuple[int, Look]:
        def is_free(number: int) -> bool:
            return not self._store.requests.standings(keys.occurrence(numbered(series, number)))

        low = high = 0
        while not is_free(high):
            low, high = high + 1, 2 * high + 1
        count = bisect_left(range(high), True, low, key=is_free)
        if not count:
            return 0, Look(grants=self._grants(series, scopes))
        return count, self.look(numbered(series, count - 1), scopes)

    def open_in_run(self, tenant_id: str, run_id: str, after: int) -> OpenRequests:
        return _open_requests(self._store.pages.opened_in_run(tenant_id, run_id, after, PAGE))

    def open_in_conversation(
        self, tenant_id: str | None, conversation_id: str, after: int
    ) -> OpenRequests:
        scope = _tenants.scope(self._store, tenant_id, conversation_id)
        return _open_requests(self._store.pages.opened(scope, after, LATEST, PAGE))

    def questions_in(self, tenant_id: str, run_id: str, turn_id: str) -> list[StoredState]:
        found = self._store.pages.questions_in(tenant_id, run_id, turn_id)
        return list(map(_report, rows.decode_all(found)))

    def stop_cause(self, at: Occurrence) -> str | None:
        return self._store.turns.stop_cause(keys.turn_of(at))

    def claim(self, at: Occurrence, attempt: bytes, expires_at: int) -> None:
        def consume() -> None:
            self._refuse_what_a_worker_can_miss(at)
            self._store.claims.claim(at, attempt, expires_at, self._now)

        self._persist(consume)

    def _refuse_what_a_worker_can_miss(self, at: Occurrence) -> None:
        """A worker verifies the record, but its keys may be old, or its code another's."""
        columns = self._store.requests.get(rows.identity(at, "approval"))
        if columns is None or columns.phase not in ("settled", "claimed"):
            return
        if isinstance(row := rows.decode(columns), Row) and row.settlement:
            if row.approved_call is None:
                raise ClaimError("not_approved", "the record does not approve the call")
            if row.settlement.kid in self._store.signers.revoked():
                if columns.phase == "claimed":
                    raise already_claimed()
                if self._store.claims.void(at) == "voided":
                    raise voided()
                raise ClaimError("revoked_key", f"the record's key is revoked{claiming.ASK_ANEW}")

    def use_grants(
        self, holder: Holder, draft: Draft, grants: Sequence[bytes], attempt: bytes
    ) -> None:
        call = draft.subjects[0]
        if not (isinstance(call, ToolCall) and 0 < len(grants) == len(draft.scopes)):
            raise InvalidInputError("grants", "must name one for each scope of a call")
        [request] = _asking.requests_of(draft, self._clock())
        who = holder, self._asker, attempt
        self._persist(partial(self._store.uses.claim, request, call, grants, *who, self._now))

    def store_result(self, at: Occurrence, result_json: str) -> None:
        self._persist(partial(self._store.claims.put_result, at, result_json), alone=True)

    def _persist(self, write: Callable[[], None], *, alone: bool = False) -> None:
        """A commit can stand though its acknowledgement is lost, and only a retry finds out."""
        outage = outages.Outage(self._outage, alone=alone)
        while True:
            try:
                return write()
            except StoreError as error:
                if error.code != "store_unavailable" or not outage.wait():
                    raise

    # Runs

    def get_run(self, tenant_id: str, run_id: str) -> Run | None:
        if (run := self._store.runs.get(tenant_id, run_id)) is None:
            return None
        return Run(run_id=run_id, tenant_id=tenant_id, state=run.state, cancelled=run.cancelled)

    def change_run(
        self, holder: Holder, change: RunChange, tenant_id: str, run_id: str
    ) -> bool | None:
        def apply(run: RunRow, has_open: bool) -> RunRow:
            now = self._now()
            match change:
                case "park":
                    return rules.park(run, holder.id, now, now + holder.lease)
                case "renew":
                    return rules.renew(run, holder.id, now, now + holder.lease)
                case "release":
                    return rules.release(run, holder.id, now)
                case "complete":
                    return rules.complete(run, holder.id, has_open, now)

        run = self._store.runs.change(tenant_id, run_id, apply)
        return None if run is None else rules.is_held(run, holder.id)

    def take(self, holder: Holder, resume: Resume, attempt: bytes) -> bool:
        def apply(run: RunRow, _: bool) -> RunRow:
            now = self._now()
            return rules.take(run, resume, holder.id, attempt, now, now + holder.lease)

        run = self._store.runs.change(resume.tenant_id, resume.run_id, apply)
        return run is not None and run.attempt == attempt

    def keep_leases(self, holder: Holder, occurrences: Sequence[Occurrence]) -> bool:
        def apply(run: RunRow, _: bool) -> RunRow:
            return rules.keep(run, holder.id, self._now() + holder.lease)

        found = {run for at in occurrences for run in self._store.runs.at(keys.occurrence(at))}
        held = [run for run in found if rules.is_held(run, holder.id)]
        for run in held:
            if run.due_at - self._now() <= holder.lease * 3 / 4:
                self._store.runs.change(run.tenant_id, run.run_id, apply)
        return bool(held)

    # Waiting

    def wait_until_settled(self, occurrences: Sequence[Occurrence], seconds: float) -> bool:
        ids = list(map(keys.occurrence, occurrences))
        return self._until(partial(self._all_settled, ids), ids, seconds, seconds)

    async def wait_until_settled_async(
        self, occurrences: Sequence[Occurrence], seconds: float
    ) -> bool:
        ids = list(map(keys.occurrence, occurrences))
        look, tenant_id = partial(self._all_settled, ids), occurrences[0].tenant_id if ids else ""
        return await self._until_async(tenant_id, look, ids, seconds, seconds)

    def wait_for_resumes(self, tenant_id: str | None, seconds: float) -> list[Resume]:
        look = partial(self._free_resumes, tenant_id)
        return self._until(look, [keys.queue(tenant_id)], seconds, LEASE_CHECK_SECONDS)

    async def wait_for_resumes_async(self, tenant_id: str | None, seconds: float) -> list[Resume]:
        look, topics = partial(self._free_resumes, tenant_id), [keys.queue(tenant_id)]
        return await self._until_async(tenant_id or "", look, topics, seconds, LEASE_CHECK_SECONDS)

    def _all_settled(self, ids: list[bytes]) -> bool:
        """It drops the ids that it finds settled, so that each is read as few times as can be."""
        while ids:
            if not (found := self._store.requests.standings(ids[-1])):
                raise InvalidInputError("occurrences", "holds one that has no request")
            if any(standing.stored in request_rules.UNSETTLED for standing in found):
                return False
            ids.pop()
        return True

    def _free_resumes(self, tenant_id: str | None) -> list[Resume]:
        return [run.resume for run in self._store.runs.free(tenant_id, self._now(), _CANDIDATES)]

    def _until(self, look: Callable[[], T], topics: list[bytes], seconds: float, poll: float) -> T:
        """What `look` gives once that is true, or when the time is up."""
        deadline = time.monotonic() + seconds
        with self._store.changes.subscribe(topics) as subscription:
            while True:
                subscription.reset()
                found, left = look(), deadline - time.monotonic()
                if found or left <= 0:
                    return found
                subscription.wait(min(left, poll))

    async def _until_async(
        self,
        tenant_id: str,
        look: Callable[[], T],
        topics: list[bytes],
        seconds: float,
        poll: float,
    ) -> T:
        deadline = time.monotonic() + seconds
        lane = Lane(("waits", self._store), tenant_id, _LOOKS_AT_ONCE)
        with self._store.changes.subscribe(topics) as subscription:
            while True:
                subscription.reset()
                found, left = await on_thread(look, lane=lane), deadline - time.monotonic()
                if found or left <= 0:
                    return found
                await subscription.wait_async(min(left, poll))


def _open_requests(page: Page) -> OpenRequests:
    found = [row.request for row in rows.decode_sound(page.rows)]
    return OpenRequests(found, page.last if page.more else None)


def _report(row: Row) -> StoredState:
    settlement = row.settlement
    return StoredState(
        request=row.request,
        record=settlement.record if settlement else None,
        approved_call=row.approved_call,
        votes=tuple(settlement.votes if settlement else row.votes),
        withdrawn=row.standing.stored == "closed",
        claimed=row.standing.stored == "claimed",
    )
