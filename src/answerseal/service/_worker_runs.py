"""A worker's operations on runs: park, take a resume, and finish."""

import os
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from answerseal import _limits
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._verification.verifier import Verifier
from answerseal.service import _arguments, _runs
from answerseal.service._errors import RunError
from answerseal.service._flow import Flow, Wait
from answerseal.service._runs import RunRow
from answerseal.service._store import Store, rows
from answerseal.service._store.changes import RECHECK_SECONDS
from answerseal.service._store.tables import Tables
from answerseal.service._values import Resume, Run

T = TypeVar("T")


class RunKeeper:
    def __init__(
        self,
        store: Store,
        verifier: Verifier,
        clock: Callable[[], float],
        id_factory: Callable[[], str] | None,
        lease: int,
    ) -> None:
        if id_factory is not None and not callable(id_factory):
            raise fields.wrong_type("id_factory", "a callable that gives a string", id_factory)
        self._store = _arguments.store(store)
        self._verifier = fields.instance("verifier", verifier, Verifier)
        self._clock = fields.clock(clock)
        self._now = partial(fields.now, clock)
        self._id_factory = id_factory or (lambda: uuid.uuid4().hex)
        self._lease = fields.integer("lease", lease, 1, _arguments.YEAR)
        # Never from id_factory: two workers with like factories must not pass for each other.
        self._me = os.urandom(16)

    def park(self, *, run_id: str, tenant_id: str = "") -> bool:
        """True: let go of the run, which a resume will wake. False: all is decided, carry on.

        It is also True for a run that has ended, or that another worker now holds.
        """

        def change(run: RunRow, now: int) -> RunRow:
            run = self._hold(run, now)
            if not _runs.is_held(run, self._me):
                return run
            run = replace(run, holder=self._me)
            return _runs.move(run, "park", now) if run.blocked else run

        run = self._change(tenant_id, run_id, change)
        return run is not None and not _runs.is_held(run, self._me)

    def take(self, resume: Resume) -> bool:
        """Try to become the run's one holder. False for a duplicate or outdated resume."""
        fields.instance("resume", resume, Resume)

        def attempt(tables: Tables) -> bool:
            now, stored = self._now(), tables.run(resume.tenant_id, resume.run_id)
            if stored is None:
                return False
            run = _runs.lapse(stored, now)
            if taken := run.state == "queued" and run.resume == resume:
                run = self._hold(run, now)
            if run != stored:
                tables.put_run(run)
            return taken

        return self._store._write(rows.tenant_key(resume.tenant_id), attempt)

    def next_resume(
        self, *, timeout: float | None = None, tenant_id: str = "", any_tenant: bool = False
    ) -> Flow[Resume | None]:
        """Wait for a queued run and take it, with no broker. None if `timeout` seconds pass."""
        scope: str | None = _arguments.tenant(tenant_id)
        if fields.flag("any_tenant", any_tenant):
            if tenant_id:
                raise InvalidInputError("any_tenant", "cannot go with a tenant_id")
            scope = None

        def take_one() -> Resume | None:
            # A failed take leaves its run held or waiting, so each round makes progress.
            while free := self._store._read(lambda tables: tables.free_runs(scope, self._now(), 8)):
                for run in free:
                    if self.take(run.resume):
                        return run.resume
            return None

        return (yield from self._until(take_one, scope, timeout))

    def renew(self, *, run_id: str, tenant_id: str = "") -> None:
        """Extend the lease during long work. Raises `RunError` if the run is no longer ours."""

        def change(run: RunRow, now: int) -> RunRow:
            return _runs.renew(run, self._me, now, now + self._lease)

        if self._change(tenant_id, run_id, change) is None:
            raise RunError("unknown_run", "a run exists only once it has made a request")

    def release(self, *, run_id: str, tenant_id: str = "") -> None:
        """Give up a run after a failure, for any worker to take without waiting out the lease."""

        def change(run: RunRow, now: int) -> RunRow:
            return _runs.let_go(run, now) if _runs.is_held(run, self._me) else run

        self._change(tenant_id, run_id, change)

    def complete(self, *, run_id: str, tenant_id: str = "") -> None:
        """End a run. Raises `RunError` if it has open requests, is another's or was cancelled."""
        self._change(tenant_id, run_id, lambda run, now: _runs.complete(run, self._me, now))

    def get_run(self, *, run_id: str, tenant_id: str = "") -> Run | None:
        """A run's state, or None if it has made no request."""
        names = _arguments.tenant(tenant_id), _arguments.identifier("run_id", run_id)
        run = self._store._read(lambda tables: tables.run(*names))
        if run is None:
            return None
        return Run(run_id=run_id, tenant_id=tenant_id, state=run.state, cancelled=run.cancelled)

    def _block_run(self, tables: Tables, tenant_id: str, run_id: str, now: int) -> None:
        """Ready a run for a new request, in the transaction that stores the request."""
        run = tables.run(tenant_id, run_id)
        if run is None:
            tables.add_run(_runs.start(tenant_id, run_id, self._new_id(), now + self._lease))
            return
        run = self._hold(run, now)
        tables.put_run(run if run.state == "waiting" else _runs.require_held(run, self._me))

    def _change(
        self, tenant_id: str, run_id: str, change: Callable[[RunRow, int], RunRow]
    ) -> RunRow | None:
        names = _arguments.tenant(tenant_id), _arguments.identifier("run_id", run_id)

        def apply(tables: Tables) -> RunRow | None:
            stored = tables.run(*names)
            run = stored and change(stored, self._now())
            if run and run != stored:
                tables.put_run(run)
            return run

        return self._store._write(rows.tenant_key(tenant_id), apply)

    def _hold(self, run: RunRow, now: int) -> RunRow:
        return _runs.hold(run, self._me, now, now + self._lease)

    def _keep(self, runs: Iterable[RunRow]) -> list[RunRow]:
        """Those of `runs` that are ours, with any lease that is a third gone renewed."""

        def change(run: RunRow, now: int) -> RunRow:
            return self._hold(run, now) if _runs.is_held(run, self._me) else run

        def kept(run: RunRow) -> RunRow:
            if run.due_at - self._now() > self._lease * 2 / 3:
                return run
            return self._change(run.tenant_id, run.run_id, change) or run

        return [kept(run) for run in runs if _runs.is_held(run, self._me)]

    def _new_id(self) -> str:
        return fields.text("id_factory", self._id_factory(), _limits.TEXT_BYTES, required=True)

    def _until(
        self, look: Callable[[], T], tenant_id: str | None, timeout: float | None
    ) -> Flow[T]:
        """What `look` gives once that is true, or when the time is up."""
        patience = float("inf") if timeout is None else _arguments.seconds("timeout", timeout)
        deadline = time.monotonic() + patience
        tenant = None if tenant_id is None else rows.tenant_key(tenant_id)
        with self._store._changes.subscribe(tenant) as subscription:
            while True:
                subscription.reset()
                found, left = look(), deadline - time.monotonic()
                if found or left <= 0:
                    return found
                yield Wait(subscription, min(left, RECHECK_SECONDS, self._lease / 3))
