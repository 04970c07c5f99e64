"""The control plane's shared state, and the endings that no edge can bring about."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from answerseal import _limits
from answerseal._model import Answer, Decision, Occurrence, Responder, fields
from answerseal._verification.verifier import Verifier
from answerseal._wire.values import Outcome
from answerseal.service import _arguments, _runs
from answerseal.service._errors import StoreError
from answerseal.service._flow import Call, Flow
from answerseal.service._hooks import Hook
from answerseal.service._store import Store, rows
from answerseal.service._store.rows import KINDS, Kind, Row, Ruling
from answerseal.service._store.tables import Tables
from answerseal.service._values import Request, Resume
from answerseal.signing import Signer

Dispatcher: TypeAlias = Callable[[Resume], Any]
Authorize: TypeAlias = Callable[[Request, Responder | None, Answer | Decision], Any]

REDELIVER_SECONDS = 60
DISPATCH_SECONDS = 2.0
_SWEEP = 100

log = logging.getLogger("answerseal.service")


class Settlement:
    """The decisions of one transaction, and the resumes that they cause."""

    def __init__(self, tables: Tables, now: int) -> None:
        self.tables = tables
        self.now = now
        self.resumes: list[Resume] = []
        self.records: list[str] = []

    @property
    def count(self) -> int:
        return len(self.records)

    def decide(self, request: Request, ruling: Ruling) -> None:
        """Store a ruling unless another came first. The last that a run waits for queues it."""
        at = request.occurrence
        run = self.tables.run(at.tenant_id, request.run_id, request) if request.run_id else None
        woken = None
        if run and run.state == "waiting" and not run.blocked:
            woken = _runs.move(run, "unblock", self.now)
            ruling = replace(ruling, resumed=True)
        if not self.tables.decide(request, ruling, self.now):
            return
        self.records.append(ruling.record)
        if woken:
            self.tables.put_run(woken)
            self.resumes.append(woken.resume)


class PlaneCore:
    def __init__(
        self,
        store: Store,
        signer: Signer,
        dispatcher: Dispatcher | None,
        authorize: Authorize | None,
        clock: Callable[[], float] | None,
        token_ttl: int,
        approval_ttl: int,
    ) -> None:
        for name, hook in (("dispatcher", dispatcher), ("authorize", authorize)):
            if hook is not None and not callable(hook):
                raise fields.wrong_type(name, "a callable", hook)
        self.store = _arguments.store(store)
        self.keyring = fields.instance("signer", signer, Signer)._keyring
        # One clock for deadlines, for signing and for checking tokens.
        self.clock = signer._clock if clock is None else fields.clock(clock)
        self.now = partial(fields.now, self.clock)
        self.signer = signer if clock is None else Signer(self.keyring, clock=self.clock)
        self.verifier = Verifier(self.keyring, clock=self.clock)
        self.dispatcher = None if dispatcher is None else Hook(dispatcher, DISPATCH_SECONDS)
        self.authorize = None if authorize is None else Hook(authorize)
        self.token_ttl = fields.integer("token_ttl", token_ttl, 1, _limits.TTL)
        self.approval_ttl = fields.integer("approval_ttl", approval_ttl, 1, _limits.TTL)

    def cancel(self, occurrence: Occurrence, *, reason: str = "") -> Flow[Outcome]:
        """Withdraw the open request at an occurrence with a signed `cancelled` record.

        If it holds a question and a call, both are withdrawn, and `record` is the call's.
        """
        fields.instance("occurrence", occurrence, Occurrence)
        decision = Decision.cancel(reason)
        found = self.store._read(lambda tables: [tables.get(occurrence, kind) for kind in KINDS])
        if not any(found):
            return Outcome(status="unknown")
        if waiting := [row.request for row in found if isinstance(row, Row) and not row.ruling]:
            batch = self.end(waiting, decision)
            yield from self.deliver(batch.resumes)
            if batch.count:
                resumed = bool(batch.resumes)
                return Outcome(status="recorded", resumed=resumed, record=batch.records[-1])
        return Outcome(status="already_decided")

    def cancel_turn(
        self, *, conversation_id: str, turn_id: str, tenant_id: str = "", reason: str = ""
    ) -> Flow[int]:
        """Stop a turn: cancel its open requests, and void its approvals that are not yet claimed.

        Gives the number cancelled. A run that waited on them resumes.
        """
        turn = rows.turn_keys(
            _arguments.tenant(tenant_id),
            _arguments.identifier("conversation_id", conversation_id),
            _arguments.identifier("turn_id", turn_id),
        )
        decision = Decision.cancel(reason)
        done = yield from self.settle(
            tenant_id, lambda batch: self.stop_turn(batch, turn, "cancelled", decision)
        )
        return done.count

    def cancel_run(self, *, run_id: str, tenant_id: str = "", reason: str = "") -> Flow[int]:
        """End a run from any state, and stop its turns. Gives the number of requests cancelled.

        A run that has yet to make a request is ended too, so its first is refused.
        """
        names = _arguments.tenant(tenant_id), _arguments.identifier("run_id", run_id)
        decision = Decision.cancel(reason)

        def end_run(batch: Settlement) -> None:
            run = batch.tables.run(*names)
            if run is None:
                batch.tables.add_run(_runs.cancelled(*names, batch.now))
            elif run.state != "ended":
                batch.tables.put_run(_runs.move(run, "cancel", batch.now))
                for turn in batch.tables.turns_of_run(*names):
                    self.stop_turn(batch, turn, "cancelled", decision)

        return (yield from self.settle(tenant_id, end_run)).count

    def expire(self) -> Flow[int]:
        """Sign a `timed_out` record for every tenant's overdue requests. Gives their number."""
        count, resumes = self.time_out_overdue()
        yield from self.deliver(resumes)
        return count

    def time_out_overdue(self) -> tuple[int, list[Resume]]:
        """`expire` less the deliveries, so that a slow dispatcher holds up no time-out."""
        count, resumes, after, now = 0, [], None, self.now()
        while due := self.store._read(partial(Tables.overdue, now=now, after=after, limit=_SWEEP)):
            after = due[-1]
            for _, occurrence_id, kind in due:
                if batch := self._time_out(occurrence_id, kind):
                    count += batch.count
                    resumes += batch.resumes
        return count, resumes

    def _time_out(self, occurrence_id: bytes, kind: Kind) -> Settlement | None:
        try:
            row = self.store._read(lambda tables: tables.by_identity(occurrence_id, kind))
            if isinstance(row, Row):
                return self.end([row.request], Decision.time_out())
        except StoreError as error:
            if error.code != "store_damaged":
                raise
            # One bad row must not hold up every time-out behind it.
            log.error("request %s cannot time out: %s", occurrence_id.hex(), error)
        return None

    def recover(self) -> Flow[int]:
        """Free the runs whose leases ended, and deliver every resume that is due, in any tenant.

        A resume is due if its delivery failed or never happened, or if nobody has taken it a
        minute after its last delivery. Gives the number delivered.
        """
        count, after, now = 0, b"", self.now()
        while due := self.store._read(partial(Tables.due_runs, now=now, after=after, limit=_SWEEP)):
            after = rows.key("run", due[-1].tenant_id, due[-1].run_id)
            for run in due:
                if run.state == "running":
                    tenant = rows.tenant_key(run.tenant_id)
                    run = self.store._write(tenant, partial(_lapse, seen=run, now=now))
                if run.state == "queued":
                    count += yield from self.deliver([run.resume])
        return count

    def settle(self, tenant_id: str, work: Callable[[Settlement], object]) -> Flow[Settlement]:
        """Run `work` in one transaction, then deliver the resumes that it caused."""
        batch = self._commit(tenant_id, work)
        yield from self.deliver(batch.resumes)
        return batch

    def _commit(self, tenant_id: str, work: Callable[[Settlement], object]) -> Settlement:
        def transaction(tables: Tables) -> Settlement:
            batch = Settlement(tables, self.now())
            work(batch)
            return batch

        return self.store._write(rows.tenant_key(tenant_id), transaction)

    def end(self, requests: list[Request], decision: Decision) -> Settlement:
        """Time out or cancel a tenant's requests, unless decided. The caller delivers resumes."""
        rulings = [self._ending(request, decision) for request in requests]
        return self._commit(
            requests[0].occurrence.tenant_id,
            lambda batch: list(map(batch.decide, requests, rulings)),
        )

    def stop_turn(
        self,
        batch: Settlement,
        turn: tuple[bytes, bytes],
        cause: str,
        decision: Decision,
        spare: Request | None = None,
    ) -> None:
        batch.tables.stop_turn(turn, cause)
        for row in batch.tables.open_in_turn(turn):
            if row.request != spare:
                batch.decide(row.request, self._ending(row.request, decision))

    def _ending(self, request: Request, decision: Decision) -> Ruling:
        at, ttl = request.occurrence, self.approval_ttl
        if request.call is not None:
            return Ruling(self.signer.sign_approval(at, request.call, decision, ttl=ttl))
        if request.question is None:
            raise rows.damaged()
        answer = Answer.time_out() if decision.verdict == "timed_out" else Answer.cancel()
        return Ruling(self.signer.sign_answer(at, request.question, answer))

    def deliver(self, resumes: Iterable[Resume]) -> Flow[int]:
        """The decision is already committed, so a failure here is logged and left to `recover`."""
        if self.dispatcher is None:
            return 0
        count = 0
        for resume in resumes:
            try:
                yield Call(self.dispatcher, (resume,))
                count += 1
                postpone = partial(_postpone, resume=resume, until=self.now() + REDELIVER_SECONDS)
                self.store._write(rows.tenant_key(resume.tenant_id), postpone)
            except Exception as error:
                # The type only: a broker's message can hold its password.
                log.warning("resume %r awaits recovery after %s", resume.id, type(error).__name__)
        return count


def _lapse(tables: Tables, seen: _runs.RunRow, now: int) -> _runs.RunRow:
    stored = tables.run(seen.tenant_id, seen.run_id)
    if stored is None:
        return seen
    run = _runs.lapse(stored, now)
    if run != stored:
        tables.put_run(run)
    return run


def _postpone(tables: Tables, resume: Resume, until: int) -> None:
    run = tables.run(resume.tenant_id, resume.run_id)
    if run is not None and run.state == "queued" and run.resume == resume:
        tables.put_run(replace(run, due_at=until))
