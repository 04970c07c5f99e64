from itertools import islice

import pytest

from answerseal import InvalidInputError
from tests.service.helpers import IDS, decide, place


def events(stream, count):
    return [(prompt.occurrence.call_id, prompt.is_open) for prompt in islice(stream, count)]


def test_a_watch_gives_what_is_open_then_what_is_new_or_settled(worker, server, call, question):
    for name in ("old", "open"):
        worker.request_approval(place(name), call)
    decide(server, place("old"))
    stream = server.approvals.watch(conversation_id="c1")
    assert events(stream, 1) == [("open", True)]
    worker.request_approval(place("x", conversation_id="c2"), call)
    worker.request_approval(place("x", tenant_id="acme"), call)
    worker.ask([question], **IDS)
    worker.request_approval(place("new"), call)
    decide(server, place("open"))
    assert events(stream, 2) == [("new", True), ("open", False)]


def test_a_cursor_continues_from_any_point_and_misses_nothing(worker, server, call):
    for name in "abc":
        worker.request_approval(place(name, conversation_id=name), call)
    cursor = next(server.approvals.watch(conversation_id=None)).cursor
    decide(server, place("a", conversation_id="a"))
    worker.request_approval(place("brief"), call)
    decide(server, place("brief"))
    stream = server.approvals.watch(conversation_id=None, after=cursor)
    assert events(stream, 4) == [("b", True), ("c", True), ("a", False), ("brief", False)]


def test_a_cursor_from_a_store_that_was_since_replaced_starts_over(worker, server, call):
    worker.request_approval(place("a"), call)
    assert events(server.approvals.watch(conversation_id=None, after="900.7"), 1) == [("a", True)]


@pytest.mark.parametrize("cursor", ["", "x", "-1.0", "1.0\n", "9" * 30 + ".0", 5])
def test_a_bad_cursor_is_refused(server, cursor):
    with pytest.raises(InvalidInputError, match="after"):
        next(server.approvals.watch(conversation_id=None, after=cursor))
