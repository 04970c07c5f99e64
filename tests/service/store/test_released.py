"""Stores that the first release wrote open whole, on both databases."""

import json

import pytest

from answerseal import Decision, KeySet, Occurrence, Responder, ToolCall, Verifier
from answerseal.server import Edges
from answerseal.service import (
    ControlPlane,
    Worker,
    export_records,
    open_store,
    purge,
    tenant_ids,
)
from answerseal.service._store import keys, log
from tests.service.frozen import RELEASED, TENANTS, load, without_results
from tests.service.helpers import ALICE, decide, refused

FOLDER = RELEASED / "both"
CALL = ToolCall("refund", {"amount": 100, "note": "naïve \0 100% ?"})


@pytest.fixture(params=["sqlite", "postgres"])
def kind(request):
    return request.param


@pytest.fixture
def store(kind, request):
    with open_store(load(request, FOLDER, kind)) as opened:
        yield opened


def test_it_exports_what_the_release_exported_and_logs_it(store, kind):
    exports = json.loads((FOLDER / f"{kind}.json").read_text())
    assert tenant_ids(store) == list(exports) == TENANTS
    for tenant, lines in exports.items():
        assert without_results(exported := list(export_records(store, tenant_id=tenant))) == lines
        assert {"refunded": 100} in [line["meta"].get("result") for line in exported]
        assert (
            store.database.read(lambda sql, t=tenant: log.size(sql, keys.tenant(t)))
            == len(lines)
            == 9
        )
    assert [(edge.name, list(edge.tenants)) for edge in Edges(store).list()] == [("slack", TENANTS)]


@pytest.mark.parametrize("tenant", TENANTS, ids=["default", "named"])
def test_every_request_and_run_carries_on_from_where_it_stood(store, tenant, signer, clock):
    def at(name):
        return Occurrence(conversation_id="c1", turn_id=name, call_id=name, tenant_id=tenant)

    clock.now += 100
    worker = Worker(store, Verifier(KeySet.load(FOLDER / "jwks.json"), clock=clock), clock=clock)
    server, ids = ControlPlane(store, signer), {"tenant_id": tenant}

    assert worker.get_approval(at("ran")).result == {"refunded": 100}
    assert worker.claim(at("vouched"), CALL).responder == ALICE
    assert worker.claim(at("edited"), ToolCall("refund", {"amount": 50}))
    for name, code in {
        "ran": "already_claimed",
        "unknown": "already_claimed",
        "denied": "not_approved",
        "timed out": "not_approved",
        "cancelled": "cancelled",
        "purged": "purged",
        "open": "pending",
    }.items():
        with refused(code):
            worker.claim(at(name), CALL)
    assert worker.turn_stopped(at("aborted")) == "aborted"

    assert worker.next_resume(timeout=0, **ids).run_id == "queued"
    [answer] = worker.answered(run_id="queued", turn_id="t1", **ids)
    assert answer.labels == ("production",)
    assert server.expire() == 2
    assert not worker.request_approval(
        at("open"), CALL, run_id="waiting", responders=[ALICE]
    ).is_new
    with refused("not_allowed"):
        decide(server, at("open"), Decision.approve(), responder=Responder("slack", "T01", "U2"))
    assert decide(server, at("open"), responder=ALICE).resumed
    clock.now += 7 * 86400
    assert purge(store, older_than=0, clock=clock, **ids) == 9
