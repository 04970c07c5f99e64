"""Threads that write at the same time share a transaction."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal.service import StoreError
from answerseal.service._store import database
from tests.service.store.helpers import (
    OTHER,
    PATIENCE,
    TENANT,
    add_all,
    numbers,
    unavailable,
    until,
    with_numbers,
)


@contextlib.contextmanager
def behind_a_commit(store, work, items):
    """Has a thread for each item stand in line until the block ends. Gives futures and batches."""
    begun, go_on, batches = threading.Event(), threading.Event(), []

    def held(sql, batch):
        if batch == [None]:
            begun.set()
            return [go_on.wait(PATIENCE)]
        batches.append(batch)
        return work(sql, batch)

    with ThreadPoolExecutor(len(items) + 1) as pool:
        pool.submit(store.database.write_shared, TENANT, held, None)
        assert begun.wait(PATIENCE)
        try:
            futures = [
                pool.submit(store.database.write_shared, TENANT, held, item) for item in items
            ]
            line = store.database._shared._lines[TENANT, held]
            until(lambda: len(line) == len(items))
            yield futures, batches
        finally:
            go_on.set()
    assert not store.database._shared._lines


def test_each_caller_gets_its_own_result_from_batches_of_at_most_32(store):
    with behind_a_commit(with_numbers(store), add_all, range(40)) as (futures, batches):
        assert not any(future.done() for future in futures)
    assert [future.result() for future in futures] == numbers(store) == list(range(40))
    assert list(map(len, batches)) == [32, 8]


def test_a_lone_caller_commits_on_its_own_thread(store):
    assert (
        store.database.write_shared(OTHER, lambda *_: [threading.get_ident()], 1)
        == threading.get_ident()
    )


def test_a_bad_item_fails_alone(store):
    def work(sql, batch):
        return [6 // n for n in add_all(sql, batch)]

    with behind_a_commit(with_numbers(store), work, [1, 0, 2]) as (futures, _):
        pass
    assert isinstance(futures[1].exception(), ZeroDivisionError)
    assert (futures[0].result(), futures[2].result(), numbers(store)) == (6, 3, [1, 2])


def test_a_commit_that_fails_acknowledges_nobody_and_is_not_repeated(store):
    def work(sql, batch):
        add_all(sql, batch * 2)
        return batch

    with behind_a_commit(with_numbers(store), work, [1, 2, 3]) as (futures, batches):
        pass
    assert all(isinstance(future.exception(), StoreError) for future in futures)
    assert (len(batches), numbers(store)) == (1, [])


def test_an_interrupted_leader_strands_nobody(store):
    def work(sql, batch):
        raise SystemExit

    with behind_a_commit(store, work, [1, 2, 3]) as (futures, _):
        pass
    failures = sorted(type(future.exception()).__name__ for future in futures)
    assert failures == ["StoreError", "StoreError", "SystemExit"]


@pytest.mark.parametrize("shared", [True, False])
def test_waiting_behind_other_writes_has_a_deadline(store, monkeypatch, shared):
    with behind_a_commit(with_numbers(store), add_all, [1]), monkeypatch.context() as patch:
        [(_, work)] = store.database._shared._lines
        patch.setattr(database, "WRITE_SECONDS", 0.2)
        with unavailable():
            store.database.write_shared(TENANT, work if shared else add_all, 2)
    assert numbers(store) == [1]
