"""The control plane's shared state, and the endings that no edge can bring about."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from answerseal import _limits
from answerseal._encoding.display import quoted
from answerseal._model import Answer, Decision, Occurrence, Responder, fields
from answerseal._verification.verifier import Verifier
from answerseal._wire.values import Outcome
from answerseal.service import _arguments, _runs
from answerseal.service._errors import StoreError
from answerseal.service._flow import Call, Flow, Shared
from answerseal.service._hooks import Hook
from answerseal.service._settlement import Entry, Settlement, decide
from answerseal.service._store import Store, rows
from answerseal.service._store.rows import KINDS, Identity, Purged, Row, Ruling
from answerseal.service._store.tables import Tables
from answerseal.service._values import Request, Resume, RunState
from answerseal.signing import Signer

Dispatcher: TypeAlias = Callable[[Resume], Any]
Work: TypeAlias = Callable[[Tables, int, Settlement], None]
Authorize: TypeAlias = Callable[[Request, Responder | None, Answer | Decision], Any]

REDELIVER_SECONDS = 60
DISPATCH_SECONDS = 2.0
_SWEEP = 100

log = logging.getLogger("answerseal.service")


class Reply(NamedTuple):
    """An edge's choice, signed and ready to be recorded."""

    request: Request
    ruling: Ruling
    aborts: bool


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
        found = self.load([(occurrence._digest, kind) for kind in KINDS])
        if not any(found):
            return Outcome(status="unknown")
        if waiting := [row.request for row in found if isinstance(row, Row) and not row.ruling]:
            batch = self.end(waiting, decision)
            yield from self.deliver(batch.woken)
            if batch.records:
                resumed = bool(batch.woken)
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

        def stop(tables: Tables, now: int, done: Settlement) -> None:
            decide(tables, now, self._stop_turn(tables, turn, "cancelled", decision, done))

        return len((yield from self.settle(tenant_id, stop)).records)

    def cancel_run(self, *, run_id: str, tenant_id: str = "", reason: str = "") -> Flow[int]:
        """End a run from any state, and stop its turns. Gives the number of requests cancelled.

        A run that has yet to make a request is ended too, so its first is refused.
        """
        names = _arguments.tenant(tenant_id), _arguments.identifier("run_id", run_id)
        decision = Decision.cancel(reason)

        def end_run(tables: Tables, now: int, done: Settlement) -> None:
            run = tables.run(*names)
            if run is None:
                tables.add_run(_runs.cancelled(*names, now))
            elif run.state != "ended":
                tables.put_run(_runs.move(run, "cancel", now))
                for turn in tables.turns_of_run(*names):
                    decide(tables, now, self._stop_turn(tables, turn, "cancelled", decision, done))

        return len((yield from self.settle(tenant_id, end_run)).records)

    def expire(self) -> Flow[int]:
        """Sign a `timed_out` record for every tenant's overdue requests. Gives their number."""
        count, woken = self.time_out_overdue()
        yield from self.deliver(woken)
        return count

    def time_out_overdue(self) -> tuple[int, list[tuple[str, str]]]:
        """`expire` less the deliveries, so that a slow dispatcher holds up no time-out."""
        count, woken, after, now = 0, [], None, self.now()
        while due := self.store._read(partial(Tables.overdue, now=now, after=after, limit=_SWEEP)):
            after = due[-1]
            for _, occurrence_id, kind in due:
                if batch := self._time_out((occurrence_id, kind)):
                    count += len(batch.records)
                    woken += batch.woken
        return count, woken

    def _time_out(self, identity: Identity) -> Settlement | None:
        try:
            [row] = self.load([identity])
            if isinstance(row, Row):
                return self.end([row.request], Decision.time_out())
        except StoreError as error:
            if error.code != "store_damaged":
                raise
            # One bad row must not hold up every time-out behind it.
            log.error("request %s cannot time out: %s", identity[0].hex(), error)
        return None

    def recover(self) -> Flow[int]:
        """Free the runs whose leases ended, and deliver every resume that is due, in any tenant.

        A resume is due if its delivery failed or never happened, or if nobody has taken it a
        minute after its last delivery. Gives the number delivered.
        """
        self.free_lapsed()
        return (yield from self.redeliver())

    def free_lapsed(self) -> None:
        for run in self._due_runs("running"):
            self.store._write(
                rows.tenant_key(run.tenant_id), partial(_lapse, seen=run, now=self.now())
            )

    def redeliver(self) -> Flow[int]:
        due = self._due_runs("queued")
        return (yield from self.deliver((run.tenant_id, run.run_id) for run in due))

    def _due_runs(self, state: RunState) -> Iterator[_runs.RunRow]:
        page, after = partial(Tables.due_runs, state=state, now=self.now(), limit=_SWEEP), None
        while due := self.store._read(partial(page, after=after)):
            yield from due
            after = due[-1]

    def load(self, identities: list[Identity]) -> list[Row | Purged | None]:
        return self.store._read(lambda tables: tables.get_all(identities))

    def record(self, replies: list[Reply]) -> list[Settlement]:
        """Record one tenant's replies in order, in one transaction. The caller delivers resumes."""

        def transaction(tables: Tables) -> list[Settlement]:
            now, outcomes = self.now(), [Settlement() for _ in replies]
            entries: list[Entry] = []
            for (request, ruling, aborts), done in zip(replies, outcomes, strict=True):
                if rows.is_due(request, now):  # a hook or a busy store takes time
                    continue
                if aborts:  # it must know that it has won before it stops the turn
                    decide(tables, now, entries)
                    entries = self._siblings_of_abort(tables, request, done)
                entries.append(Entry(request, ruling, done))
            decide(tables, now, entries)
            return outcomes

        tenant = rows.tenant_key(replies[0].request.occurrence.tenant_id)
        return self.store._write(tenant, transaction)

    def _siblings_of_abort(self, tables: Tables, request: Request, done: Settlement) -> list[Entry]:
        """They are decided first, so that the abort is the decision that resumes the run."""
        if not tables.openness(request.occurrence)["approval"]:
            return []
        ending = Decision.cancel("another call of this turn was aborted")
        turn = rows.turn_of(request.occurrence)
        return self._stop_turn(tables, turn, "aborted", ending, done, spare=request)

    def settle(self, tenant_id: str, work: Work) -> Flow[Settlement]:
        """Run `work` in one transaction, then deliver the resumes that it caused."""
        done = self._commit(tenant_id, work)
        yield from self.deliver(done.woken)
        return done

    def _commit(self, tenant_id: str, work: Work) -> Settlement:
        def transaction(tables: Tables) -> Settlement:
            work(tables, self.now(), done := Settlement())
            return done

        return self.store._write(rows.tenant_key(tenant_id), transaction)

    def end(self, requests: list[Request], decision: Decision) -> Settlement:
        """Time out or cancel a tenant's requests, unless decided. The caller delivers resumes."""
        signed = [(request, self._ending(request, decision)) for request in requests]
        return self._commit(
            requests[0].occurrence.tenant_id,
            lambda tables, now, done: decide(tables, now, [Entry(*pair, done) for pair in signed]),
        )

    def _stop_turn(
        self,
        tables: Tables,
        turn: tuple[bytes, bytes],
        cause: str,
        decision: Decision,
        done: Settlement,
        spare: Request | None = None,
    ) -> list[Entry]:
        """Mark a turn as stopped, and give the endings of its open requests."""
        tables.stop_turn(turn, cause)
        requests = [row.request for row in tables.open_in_turn(turn) if row.request != spare]
        return [Entry(request, self._ending(request, decision), done) for request in requests]

    def _ending(self, request: Request, decision: Decision) -> Ruling:
        at, ttl = request.occurrence, self.approval_ttl
        if request.call is not None:
            return Ruling(self.signer.sign_approval(at, request.call, decision, ttl=ttl))
        if request.question is None:
            raise rows.damaged()
        answer = Answer.time_out() if decision.verdict == "timed_out" else Answer.cancel()
        return Ruling(self.signer.sign_answer(at, request.question, answer))

    def deliver(self, woken: Iterable[tuple[str, str]]) -> Flow[int]:
        """The decision is already committed, so a failure here is logged and left to `recover`."""
        if self.dispatcher is None:
            return 0
        count = 0
        for names in woken:
            try:
                if run := (yield Shared(self._load_runs, names)):
                    yield Call(self.dispatcher, (run.resume,))
                    count += 1
                    yield Shared(self._postpone, run)
            except Exception as error:
                # The type only: a broker's message can hold its password.
                log.warning(
                    "run %s awaits recovery after %s", quoted(names[1]), type(error).__name__
                )
        return count

    def _load_runs(self, runs: list[tuple[str, str]]) -> list[_runs.RunRow | None]:
        return self.store._read(lambda tables: [tables.run(*names) for names in runs])

    def _postpone(self, runs: list[_runs.RunRow]) -> list[None]:
        tenant, until = rows.tenant_key(runs[0].tenant_id), self.now() + REDELIVER_SECONDS
        self.store._write(tenant, lambda tables: tables.postpone(runs, until))
        return [None] * len(runs)


def _lapse(tables: Tables, seen: _runs.RunRow, now: int) -> None:
    stored = tables.run(seen.tenant_id, seen.run_id)
    if stored is not None and (run := _runs.lapse(stored, now)) != stored:
        tables.put_run(run)
