"""A write wakes those that it concerns, in every process, and nobody is left asleep."""

import asyncio
import os
import threading

import pytest

from answerseal.service import open_store
from answerseal.service._store import changes, sqlite
from tests.service.store.helpers import PATIENCE, TENANT, pass_word, until, wake

A, B = b"a" * 32, b"b" * 32


@pytest.fixture
def elsewhere(store, store_url):
    """The same database, as another process has it."""
    with open_store(store_url) as other:
        yield other


@pytest.mark.parametrize("local", [True, False])
def test_a_write_wakes_only_its_topics(store, elsewhere, local):
    with store.changes.subscribe([A]) as ours, store.changes.subscribe([B]) as theirs:
        pass_word(elsewhere, store)
        ours.reset()
        theirs.reset()
        wake(store if local else elsewhere, A)
        pass_word(elsewhere, store)
        assert (ours.wait(0), theirs.wait(0)) == (True, False)


def test_a_write_that_is_rolled_back_wakes_nobody(store, elsewhere):
    with store.changes.subscribe([A]) as subscription:
        pass_word(elsewhere, store)
        subscription.reset()
        for writer in store, elsewhere:
            with pytest.raises(ZeroDivisionError):
                writer.database.write(TENANT, lambda sql: (sql.wake(A), 1 / 0))
        pass_word(elsewhere, store)
        assert not subscription.wait(0)


def test_thousands_of_topics_in_one_write_all_arrive(store, elsewhere):
    topics = [os.urandom(32) for _ in range(3000)]
    heard = set()
    with store.changes.subscribe([A]):
        pass_word(elsewhere, store)
        publish = store.changes.publish
        store.changes.publish = lambda some: (heard.update(some), publish(some))
        wake(elsewhere, *topics)
        until(lambda: heard >= changes.shorten(topics))


def test_async_waiters_hold_no_thread(store, elsewhere):
    async def wait(topic):
        with store.changes.subscribe([topic]) as subscription:
            return await subscription.wait_async(PATIENCE)

    async def main():
        threads = threading.active_count()
        waits = [asyncio.create_task(wait(A)) for _ in range(200)]
        await asyncio.sleep(0)
        assert threading.active_count() <= threads + 5
        assert not any(task.done() for task in waits)
        wake(elsewhere, A)
        return await asyncio.gather(*waits)

    with store.changes.subscribe([B]):
        pass_word(elsewhere, store)
        assert asyncio.run(main()) == [True] * 200


def test_closing_wakes_everyone(store, elsewhere):
    with store.changes.subscribe([A]) as subscription:
        pass_word(elsewhere, store)
        subscription.reset()
        store.close()
        assert subscription.wait(0)


def test_a_waiter_that_hears_nothing_is_woken_in_the_end(store, elsewhere, monkeypatch):
    with store.changes.subscribe([A]) as subscription:
        pass_word(elsewhere, store)
        monkeypatch.setattr(changes, "_SAFETY_SECONDS", 0.01)
        subscription.reset()
        assert subscription.wait(None)
        subscription.reset()
        assert asyncio.run(subscription.wait_async(None))


def test_ended_subscriptions_are_forgotten(store):
    for _ in range(100):
        with store.changes.subscribe([A, os.urandom(32)]):
            pass
    until(lambda: not store.changes._by_topic and not store.changes._subscriptions)


def test_an_sqlite_listener_that_falls_behind_wakes_everyone(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_WAKES_KEPT", 4)
    url = f"sqlite:///{tmp_path / 'a.db'}"
    with open_store(url) as store, open_store(url) as elsewhere:
        with store.changes.subscribe([A]) as subscription:
            pass_word(elsewhere, store)
            subscription.reset()
            store.database._connections._pause()
            for topic in [A] + [B] * 70:
                wake(elsewhere, topic)
            store.database._connections._resume()
            assert subscription.wait(PATIENCE)
        count = "SELECT count(*) FROM answerseal_wakes"
        assert store.database.read(lambda sql: sql.execute(count).fetchone())[0] < 20


def test_a_postgres_listener_that_is_cut_off_wakes_everyone_and_comes_back(postgres):
    url = postgres.new_store_url()
    with open_store(f"{url}&application_name=cut") as store, open_store(url) as elsewhere:  # noqa: SIM117
        with store.changes.subscribe([A]) as subscription:
            pass_word(elsewhere, store)
            subscription.reset()
            postgres.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE application_name = 'cut'"
            )
            assert subscription.wait(PATIENCE)
            pass_word(elsewhere, store)
