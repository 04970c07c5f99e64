"""Every state that two workers, one run and two requests of one turn can reach under the rules.

A `World` is the store and what each worker has been told. A step is one transaction, and calls the
service's own rule functions. Steps come in any order, so a crashed server, a lost delivery and a
late duplicate are all among them. The clock stands still, and time passing is a step that moves a
deadline or a lease back to now.
"""

from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

from answerseal.service import ClaimError, RunError
from answerseal.service._rules import requests, runs, settling
from answerseal.service._rules.requests import UNSETTLED, Standing

NOW, LATER = 10, 11
WORKERS, DEAD, FRESH = (b"a", b"b"), b"dead", b"fresh"
RECORDS = {"approve": "reply", "abort": "reply", "time_out": "time_out", "cancel": "cancel"}


class BrokenPromiseError(Exception):
    pass


class World(NamedTuple):
    run: runs.RunRow | None = None
    requests: tuple = (None, None)  # a Standing for each that has been asked
    approved: tuple = (False, False)
    stopped: bool = False
    ran: tuple = (None, None)  # the attempt that was told to run each call
    told: bytes | None = None  # the worker that was told that the run is its own, within its lease

    def unsettled(self):
        return sum(each is not None and each.stored in UNSETTLED for each in self.requests)

    def read_run(self):
        return _with(self.run, self.unsettled() > 0, self.run.due_at)

    def with_run(self, run):
        # Only a lease's end matters, and the store does not keep `blocked`.
        due_at = run.due_at if run.state == "running" else NOW
        world = self._replace(run=_with(run, False, due_at))
        return world if run.state != "ended" else world._replace(told=None)

    def put(self, field, i, value):
        pair = getattr(self, field)
        return self._replace(**{field: (pair[0], value) if i else (value, pair[1])})


@cache
def _with(run, blocked, due_at):
    return replace(run, blocked=blocked, due_at=due_at)


def require(holds, promise):
    if not holds:
        raise BrokenPromiseError(promise)


# A worker's steps


def ask(world, worker, i):
    if world.requests[i] or world.stopped:
        return world
    if world.run is None:
        run = runs.start("", "run", "nonce", LATER)
    else:
        run = runs.add_request(world.read_run(), worker, NOW, LATER)
    return world.with_run(run).put("requests", i, Standing("open", LATER))


def withdraw(world, i):
    return world.put("requests", i, _closed(world.requests[i], "withdraw"))


def claim(world, attempt, i):
    """A worker's second claim is a repeat of its first, whose reply was lost."""
    if not world.approved[i]:
        return world
    void = "cancelled" if world.stopped else None
    after = requests.claim(world.requests[i], attempt, void, LATER, NOW)
    require(world.ran[i] in (None, attempt), "a call is claimed once")
    require(world.ran[i] or not world.stopped, "a stopped turn runs nothing")
    return world.put("requests", i, after).put("ran", i, attempt)


def park(world, worker):
    run = runs.park(world.read_run(), worker, NOW, LATER)
    return _tell(world, worker, runs.is_held(run, worker)).with_run(run)


def renew(world, worker):
    run = runs.renew(world.read_run(), worker, NOW, LATER)
    return _tell(world, worker, True).with_run(run)


def release(world, worker):
    return _tell(world, worker, False).with_run(runs.release(world.read_run(), worker, NOW))


def complete(world, worker):
    has_open = any(each and each.stored == "open" for each in world.requests)
    run = runs.complete(world.read_run(), worker, has_open, NOW)
    require(world.told in (None, worker), "only a run's holder ends it")
    return world.with_run(run)


def take(world, worker, age, repeated):
    before = world.read_run()
    resume = replace(before, generation=before.generation - age).resume
    attempt = worker if repeated else FRESH
    run = runs.take(before, resume, worker, attempt, NOW, LATER)
    if run.attempt != attempt:
        return world.with_run(run)
    if before.attempt != attempt:
        free = before.state == "queued" or (before.state == "running" and before.due_at <= NOW)
        require(free and not age, "a resume is taken once")
    require(runs.is_held(run, worker), "a resume is taken once")
    return _tell(world, worker, True).with_run(replace(run, attempt=worker))


def crash(world, worker):
    """The worker comes back under a new identity, so whatever bore its old one is nobody's."""

    def forget(name):
        return DEAD if name == worker else name

    run = replace(world.run, holder=forget(world.run.holder), attempt=forget(world.run.attempt))
    return _tell(world, worker, False)._replace(
        run=run,
        requests=tuple(s and s._replace(attempt=forget(s.attempt)) for s in world.requests),
        ran=tuple(map(forget, world.ran)),
    )


def _tell(world, worker, holds):
    if holds:
        require(world.told in (None, worker), "a run has one holder")
        return world._replace(told=worker)
    return world._replace(told=None) if world.told == worker else world


# The control plane's steps, and time's


def settle(world, *records):
    """Commit records in one transaction. They may have been signed long before."""
    waiting = world.read_run() if world.run.state == "waiting" else None
    found = {
        i: settling.CurrentRequest(standing, 0, waiting, world.unsettled())
        for i, standing in enumerate(world.requests)
        if standing
    }
    batch = [settling.Candidate(i, "turn", RECORDS[name], name == "abort") for i, name in records]
    for (i, name), result in zip(records, settling.judge(batch, found, NOW), strict=True):
        if result.won:
            was = world.requests[i]
            require(was.stored in UNSETTLED, "a request has one record")
            in_time = was.stored == "open" and was.deadline > NOW
            require(in_time or RECORDS[name] != "reply", "only an open request takes a reply")
            require(name != "time_out" or was.deadline <= NOW, "nothing times out early")
            world = world.put("requests", i, Standing("settled"))
            world = world.put("approved", i, name == "approve")
            world = stop_turn(world) if name == "abort" else world
        if result.queued:
            require(result.won and world.run.state == "waiting", "a wait has one resume")
            require(result.queued.resume != world.run.resume, "each resume has an id of its own")
            world = world.with_run(result.queued)
    return world


def stop_turn(world):
    closed = tuple(_closed(each, "stop") for each in world.requests)
    return world._replace(stopped=True, requests=closed)


def cancel_run(world):
    if world.run is None:
        return world.with_run(runs.cancelled("", "run", NOW))
    return stop_turn(world.with_run(runs.cancel(world.read_run(), NOW)))


def free_lapsed(world):
    return world.with_run(runs.lapse(world.read_run(), NOW))


def lease_passes(world):
    return world._replace(run=replace(world.run, due_at=NOW), told=None)


def deadline_passes(world, i):
    is_open = world.requests[i] and world.requests[i].stored == "open"
    return world.put("requests", i, Standing("open", NOW)) if is_open else world


def _closed(standing, event):
    after = standing and requests.apply(standing, event, NOW)
    return after._replace(deadline=NOW) if after else standing


# The search


def _each(step, *choices):
    return [(step, arguments) for arguments in product(*choices)]


_RECORDS = list(product((0, 1), RECORDS))
FIRST = [*_each(ask, WORKERS, (0, 1)), (cancel_run, ())]
# With these alone a run must reach its end. Nobody replies, and nobody cancels anything.
UPKEEP = [
    (lease_passes, ()),
    (free_lapsed, ()),
    *_each(deadline_passes, (0, 1)),
    *_each(settle, [(0, "time_out"), (1, "time_out")]),
    *_each(take, WORKERS, [0], [False]),
    *_each(complete, WORKERS),
]
OTHERS = [
    *FIRST,
    (stop_turn, ()),
    *_each(withdraw, (0, 1)),
    *_each(claim, WORKERS, (0, 1)),
    *_each(take, WORKERS, [1], [False]),
    *_each(take, WORKERS, [0], [True]),
    *(step for each in (park, renew, release, crash) for step in _each(each, WORKERS)),
    *_each(settle, _RECORDS),
]


def _steps(world):
    """Each step that may come next, and whether it is upkeep."""
    if world.run is None:
        return [(step, False) for step in FIRST]
    stored = {i: each.stored for i, each in enumerate(world.requests) if each}
    upkeep = UPKEEP + _each(settle, [(i, "cancel") for i in stored if stored[i] == "closed"])
    racing = list(product([i for i in stored if stored[i] in UNSETTLED], RECORDS))
    others = OTHERS + _each(settle, racing, racing)
    return [(step, True) for step in upkeep] + [(step, False) for step in others]


def _check(world):
    state = world.run.state
    require(state != "waiting" or world.unsettled(), "no resume is lost")
    require(state != "queued" or not world.unsettled(), "no resume comes early")
    is_open = any(each and each.stored == "open" for each in world.requests)
    require(not is_open or (state != "ended" and not world.stopped), "nothing is left open")
    require(world.told is None or runs.is_held(world.run, world.told), "a run has one holder")


def search():
    """Every reachable world. Raises `BrokenPromiseError` with the shortest way to break one."""
    came_by, queue, upkeep_from = {World(): None}, deque([World()]), defaultdict(list)

    def way_to(world):
        if came_by[world] is None:
            return []
        earlier, step, arguments = came_by[world]
        return [*way_to(earlier), f"{step.__name__}{arguments}"]

    while queue:
        world = queue.popleft()
        for (step, arguments), is_upkeep in _steps(world):
            after = world
            try:
                with suppress(ClaimError, RunError):  # A refusal rolls its transaction back.
                    after = step(world, *arguments)
                if after != world and after not in came_by:
                    _check(after)
                    came_by[after] = world, step, arguments
                    queue.append(after)
            except BrokenPromiseError as error:
                error.add_note(" ".join([*way_to(world), f"{step.__name__}{arguments}"]))
                raise
            if is_upkeep and after != world:
                upkeep_from[after].append(world)

    done = [w for w in came_by if not w.unsettled() and (not w.run or w.run.state == "ended")]
    with_an_exit = set(done)
    while done:
        fresh = set(upkeep_from[done.pop()]) - with_an_exit
        with_an_exit |= fresh
        done += fresh
    for world in came_by:
        if world not in with_an_exit:
            error = BrokenPromiseError("every state has an exit")
            error.add_note(" ".join(way_to(world)))
            raise error
    return list(came_by)
