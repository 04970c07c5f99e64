"""A table of numbers, for testing the drivers without the service."""

import os
import time

import pytest

from answerseal.service import StoreError

TENANT, OTHER = b"t" * 32, b"o" * 32
PATIENCE = 30


def with_numbers(store):
    store.database.write(
        TENANT, lambda sql: sql.defer("CREATE TABLE numbers (n BIGINT UNIQUE)", [()])
    )
    return store


def add_all(sql, numbers):
    sql.defer("INSERT INTO numbers VALUES (?)", [(n,) for n in numbers])
    return numbers


def add(store, n):
    store.database.write(TENANT, lambda sql: add_all(sql, [n]))


def numbers(store):
    found = store.database.read(
        lambda sql: sql.execute("SELECT n FROM numbers ORDER BY n").fetchall()
    )
    return [n for (n,) in found]


def wake(store, *topics):
    store.database.write(TENANT, lambda sql: sql.wake(*topics))


def unavailable(match=""):
    return pytest.raises(StoreError, match=f"store_unavailable.*{match}")


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)


def pass_word(writer, reader):
    """Return once the reader's listener has dealt with all that the writer has committed."""
    marker = os.urandom(32)
    with reader.changes.subscribe([marker]) as subscription:
        until(lambda: reader.changes._hearing)
        for _ in range(2):  # The first may end early, as the listener's start wakes everyone.
            subscription.reset()
            wake(writer, marker)
            assert subscription.wait(PATIENCE)
