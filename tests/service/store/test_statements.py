"""Deferred writes behave as if each had been run at once."""

import pytest

from tests.service.store.helpers import TENANT, numbers, unavailable, with_numbers

ADD = "INSERT INTO numbers VALUES (?)", [(1,)]
OTHER = "INSERT INTO others VALUES (?)", [(5,)]


@pytest.fixture
def store(store):
    store.database.write(TENANT, lambda sql: sql.defer("CREATE TABLE others (n BIGINT)", [()]))
    return with_numbers(store)


def write(store, *writes):
    def work(sql):
        for statement, rows in writes:
            sql.defer(statement, rows)
        sql.wake(TENANT)

    store.database.write(TENANT, work)


@pytest.mark.parametrize(
    ("writes", "expected"),
    [
        ([ADD, OTHER], [1]),
        ([ADD, OTHER, ("UPDATE numbers SET n = n + ?", [(1,)])], [2]),
        ([ADD, ("UPDATE numbers SET n = n * ?", [(2,), (3,)])], [6]),
        ([OTHER, ("INSERT INTO numbers SELECT n FROM others", [()])], [5]),
        ([ADD, ("DELETE FROM numbers", [()]), ("not even SQL", [])], []),
    ],
)
def test_each_sees_those_before_it(store, writes, expected):
    write(store, *writes)
    assert numbers(store) == expected


def test_one_that_fails_undoes_the_others(store):
    write(store, ADD)
    with unavailable():
        write(store, OTHER, ADD)
    assert store.database.read(lambda sql: sql.execute("SELECT n FROM others").fetchall()) == []


def test_a_statement_sees_what_was_deferred_and_counts_what_it_changed(store):
    def work(sql):
        sql.defer("INSERT INTO numbers VALUES (?)", [(1,), (2,), (3,)])
        below = "UPDATE numbers SET n = n WHERE n < ?"
        return [sql.execute_many(below, rows) for rows in ([], [(3,)], [(2,), (4,)])]

    assert store.database.write(TENANT, work) == [0, 2, 4]
