"""The rules keep their promises in every state, and the search notices when one is broken."""

import inspect
from typing import get_args

import pytest

from answerseal._worker.values import RunState
from answerseal.service._rules import requests, runs, settling
from tests.service.rules.search import DEAD, NOW, BrokenPromiseError, search


def test_no_order_of_events_doubles_a_claim_loses_a_resume_or_leaves_no_exit(record_property):
    worlds = search()
    record_property("states", len(worlds))
    print(f"{len(worlds):,} states")
    phases = {requests.phase(each, NOW) for world in worlds for each in world.requests if each}
    assert phases == set(get_args(requests.Phase)) - {"purged"}
    reached = {(world.run.state, world.run.generation) for world in worlds if world.run}
    assert {(state, 1) for state in get_args(RunState)} | {("queued", 2)} <= reached
    assert any(world.ran == (DEAD, b"b") and world.stopped for world in worlds)


def rewrite(monkeypatch, function, old, new):
    """Put a fault into the source of one of the real rules."""
    source, module = inspect.getsource(function), inspect.getmodule(function)
    assert source.count(old) == 1
    made = {}
    exec(source.replace(old, new), vars(module), made)
    monkeypatch.setattr(module, function.__name__, made[function.__name__])


FAULTS = [
    (requests.claim, "standing.attempt == attempt", "True", "a call is claimed once"),
    (requests.claim, "void is not None", "False", "a stopped turn runs nothing"),
    (requests.phase, "deadline <= now", "deadline < now", "only an open request takes a reply"),
    (runs.after_settlement, "or unsettled", "or True", "no resume is lost"),
    (runs.after_settlement, "or unsettled", "", "no resume comes early"),
    (runs.after_settlement, "generation + 1", "generation", "each resume has an id of its own"),
    (runs.park, "if run.blocked", "if True", "no resume is lost"),
    (runs.let_go, "if run.blocked", "if False", "no resume comes early"),
    (runs.take, "and run.resume == resume", "", "a resume is taken once"),
    (runs.lapse, "and run.due_at <= now", "", "a run has one holder"),
    (runs.is_held, "and run.holder in (None, worker)", "", "a run has one holder|only a run's"),
    (runs.complete, "if has_open", "if False", "nothing is left open"),
    (settling.judge, "won.add(record.request)", "pass", "a request has one record"),
    (settling.judge, "aborted.add(record.turn)", "pass", "only an open request takes a reply"),
]


@pytest.mark.parametrize(("function", "old", "new", "promise"), FAULTS)
def test_the_search_finds_a_broken_rule(monkeypatch, function, old, new, promise):
    rewrite(monkeypatch, function, old, new)
    with pytest.raises(BrokenPromiseError, match=promise):
        search()


@pytest.mark.slow
def test_the_search_finds_a_withdrawn_request_that_never_ends(monkeypatch):
    monkeypatch.delitem(requests.TRANSITIONS, ("closed", "cancel"))
    with pytest.raises(BrokenPromiseError, match="every state has an exit"):
        search()


@pytest.mark.slow
def test_the_search_finds_a_run_that_stays_with_its_dead_worker(monkeypatch):
    rewrite(monkeypatch, runs.lapse, "run.due_at <= now", "False")
    with pytest.raises(BrokenPromiseError, match="every state has an exit"):
        search()
