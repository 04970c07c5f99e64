"""The URLs that people have at hand."""

import pytest

from answerseal import InvalidInputError
from answerseal.service import open_store
from tests.service.store.helpers import add, numbers, with_numbers


@pytest.mark.parametrize(
    "scheme", ["postgres", "postgresql+psycopg", "postgresql+psycopg2", "postgresql+asyncpg"]
)
def test_a_drivers_name_is_passed_over(postgres, scheme):
    with open_store(postgres.new_store_url().replace("postgresql", scheme, 1)) as store:
        store.database.check_ready()
        assert not store.database._pooled


def test_the_url_can_say_that_there_is_a_pooler(postgres):
    with open_store(postgres.new_store_url().replace("?", "?pgbouncer=true&")) as store:
        store.database.check_ready()
        assert store.database._pooled


@pytest.mark.parametrize(
    ("url", "named"),
    [
        ("sqlite:///a.db?timeout=5", "timeout"),
        ("sqlite:///:memory:?cache=shared", "cache"),
        ("postgresql://u:hunter2@127.0.0.1/d?schema=public", "schema"),
        ("postgresql://u:hunter2@127.0.0.1/d?sslmode=require&connection_limit=1", "connection_l"),
        ("postgresql://u:hunter2@127.0.0.1/d?pgbouncer=hunter2", "pgbouncer"),
        ("postgresql://127.0.0.1/d?password=hunter2%zz", "password"),
        ("postgresql://u:1/x?hunter2=y@127.0.0.1/d", "percent-encode"),
    ],
)
def test_a_parameter_that_is_not_taken_is_named(url, named, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInputError, match=named) as caught:
        open_store(url)
    assert "hunter2" not in str(caught.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a b#c%41.db", "why?.db", "été.db", "file:a.db"])
def test_an_sqlite_path_is_taken_as_written(tmp_path, name):
    open_store(f"sqlite+pysqlite:///{tmp_path / name}").close()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_store_whose_name_already_holds_a_parameter_still_opens(tmp_path):
    with open_store(f"sqlite:///{tmp_path / 'a.db'}") as store:
        add(with_numbers(store), 1)
    path = (tmp_path / "a.db").rename(tmp_path / "a.db?timeout=5")
    with open_store(f"sqlite:///{path}") as store:
        assert numbers(store) == [1]
