"""The vectors of votes, grants and the log, one file at a time, as mutation testing needs them."""

import pytest

from answerseal.vectors import check
from tests.vectors.support import VECTORS


def assert_passes(name):
    report = check(VECTORS / f"{name}.json")
    assert report.failures == ()
    assert report.passed


def test_policies_are_read_as_the_vectors_say():
    assert_passes("policies")


@pytest.mark.parametrize("name", ["quorums", "passkeys", "votes"])
def test_votes_are_verified_as_the_vectors_say(name):
    assert_passes(name)


def test_the_log_is_verified_as_the_vectors_say():
    assert_passes("log")


def test_grants_are_verified_as_the_vectors_say():
    assert_passes("grants")
