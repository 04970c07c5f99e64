"""A stored call is only hashed. What is about to run is checked in full."""

import json

import pytest

from answerseal import Decision, InvalidInputError, ToolCall
from answerseal._encoding import jcs
from answerseal.service import export_records
from tests.service.helpers import decide, refused
from tests.support.stores import sql


@pytest.fixture
def canonicalised(monkeypatch):
    """The size of each set of arguments that is canonicalised."""
    sizes = []

    def counted(function):
        def wrapper(value, field):
            text = function(value, field)
            sizes.extend([len(text)] if field == "args" else [])
            return text

        return wrapper

    for name in ("canonicalise", "canonicalise_text"):
        monkeypatch.setattr(jcs, name, counted(getattr(jcs, name)))
    return sizes


def test_8_mib_of_arguments_are_only_hashed_once_they_are_stored(
    store, worker, server, at, canonicalised
):
    call = ToolCall("load", {"rows": "0" * (8 * 1024 * 1024 - 11)})
    assert canonicalised[-1] == 8 * 1024 * 1024
    worker.request_approval(at, call)
    canonicalised.clear()
    [prompt] = server.approvals.list_pending(conversation_id="c1")
    assert server.approvals.respond(at, Decision.approve(), prompt.token).approved_call == call
    worker.claim(at, call)
    worker.store_result(at, "loaded")
    assert [line["call"] for line in export_records(store)] == [call.to_dict()]
    assert canonicalised == []


def test_a_call_taken_from_the_store_is_checked_in_full_before_it_runs(
    worker, server, at, call, canonicalised
):
    worker.request_approval(at, call)
    decide(server, at)
    approved = worker.get_approval(at).call
    canonicalised.clear()
    worker.claim(at, approved)
    assert len(call.args_json) in canonicalised


@pytest.mark.parametrize("text", ['{"amount": 100}', '{"amount":100,"amount":9}', "[100]"])
def test_stored_arguments_that_are_not_canonical_never_run(store, worker, server, at, call, text):
    worker.request_approval(at, call)
    [(stored,)] = sql(store, "SELECT request FROM answerseal_requests")
    rewritten = json.loads(stored) | {"approval": {"name": "refund", "args": text}}
    sql(store, "UPDATE answerseal_requests SET request = ?", json.dumps(rewritten))
    shown = decide(server, at).approved_call
    with (
        refused("wrong_request") if text == '{"amount": 100}' else pytest.raises(InvalidInputError)
    ):
        worker.claim(at, shown)
    assert sql(store, "SELECT claimed_at FROM answerseal_requests") == [(None,)]
