"""Stores of schema 3, the first with a log, policies and workers, open whole on both databases."""

import json

import pytest

from answerseal import KeySet, Occurrence, ToolCall, Verifier
from answerseal.dialer import CallError, LogDialer
from answerseal.log import KeptCheckpoint, LogVerifier
from answerseal.policy import Policy
from answerseal.server import App, Edges, Workers
from answerseal.service import (
    ControlPlane,
    LogReader,
    RequestContext,
    Worker,
    export_log,
    open_store,
    tenant_ids,
)
from tests.cli.shell import json_lines, run
from tests.service.frozen import RELEASED, TENANTS, jwks_with, load
from tests.service.helpers import ALICE, refused
from tests.support.servers import hosted
from tests.support.stores import sql

FOLDER = RELEASED / "schema-3"
CALL = ToolCall("refund", {"amount": 100, "note": "naïve \0 100% ?"})


@pytest.fixture(params=["sqlite", "postgres"])
def kind(request):
    return request.param


@pytest.fixture
def store(kind, request):
    with open_store(load(request, FOLDER, kind)) as opened:
        yield opened


@pytest.fixture
def saved(kind):
    return json.loads((FOLDER / f"{kind}.json").read_text())


@pytest.fixture
def keys(keyring):
    return KeySet.from_dict(jwks_with(FOLDER, keyring))


def at(name, tenant_id=""):
    return Occurrence(conversation_id="c1", turn_id=name, call_id=name, tenant_id=tenant_id)


def test_its_logs_export_as_they_did_and_grow_from_their_checkpoints(store, saved, keys, signer):
    assert tenant_ids(store) == list(saved["logs"]) == TENANTS
    for tenant, lines in saved["logs"].items():
        assert list(export_log(store, tenant_id=tenant)) == lines

    head, *lines = saved["logs"][""]
    kept, reader = KeptCheckpoint.parse(head["checkpoint"]), LogReader(store)
    verifier = LogVerifier(keys, origin=kept.origin)
    record = lines[3]["record"]["artifact"]
    assert verifier.verify_inclusion(reader.prove(at("ran")), at("ran"), record).index == 3
    assert ControlPlane(store, signer).checkpoint() == 2
    checkpoint, hashes = reader.prove_consistency(kept.size)
    assert (kept.size, verifier.verify_consistency(checkpoint, kept, hashes).size) == (6, 7)


def test_the_exports_that_an_auditor_saved_still_verify(saved, clock, monkeypatch):
    monkeypatch.setitem(Verifier.__init__.__kwdefaults__, "clock", clock)
    counts = []
    for lines in saved["logs"].values():
        origin = lines[0]["checkpoint"].split("\n")[0]
        flags = "--keys", FOLDER / "jwks.json", "--origin", origin, "--purged-before", "2999-01-01"
        text = "\n".join(map(json.dumps, lines))
        [proven] = json_lines(run("log", "verify", "-", *flags, "--json", stdin=text))
        counts.append((proven["verified"], proven["purged"]))
    assert counts == [(4, 1), (1, 0)]


def test_every_request_and_run_carries_on_from_where_it_stood(store, saved, keys, signer, clock):
    worker = Worker(store, Verifier(keys, clock=clock), clock=clock)
    server, policy = ControlPlane(store, signer), Policy.from_dict(saved["policy"])

    assert worker.get_approval(at("ran")).result == {"refunded": 100}
    edited = ToolCall("refund", {"amount": 50})
    assert worker.claim(at("vouched", TENANTS[1]), edited).responder == ALICE
    assert worker.claim(at("quorum"), CALL, policy=policy)
    for name, code in {"ran": "already_claimed", "purged": "purged", "voided": "voided"}.items():
        with refused(code):
            worker.claim(at(name), CALL)
    assert worker.turn_stopped(at("aborted")) == "aborted"
    assert worker.get_approval(at("withdrawn")).withdrawn
    assert server.expire() == 1
    prompt = server.approvals.get(at("open"))
    assert prompt.context == RequestContext(summary="Parcel lost", link="https://shop.example/1")
    assert prompt.edit_schema == {"type": "object"}

    assert worker.next_resume(timeout=0).run_id == "queued"
    [answer] = worker.answered(run_id="queued", turn_id="t1")
    assert answer.labels == ("production",)
    prompt = server.approvals.get(at("voting"))
    assert (prompt.policy, list(prompt.voted)) == (policy, ["alice"])
    assert server.approvals.vote(at("voting"), saved["last_vote"], prompt.token).resumed
    assert worker.claim(at("voting"), CALL, policy=policy)


def test_its_credentials_hold_as_they_did(store, saved, signer):
    workers = [(each.name, list(each.tenants), each.revoked) for each in Workers(store).list()]
    assert workers == [("agent", TENANTS, False), ("former", TENANTS, True)]
    [edge] = Edges(store).list()
    assert (edge.name, edge.provider, edge.scope) == ("slack", "slack", "T01")

    with hosted(App(ControlPlane(store, signer))) as url:
        for name in "agent", "slack":
            with LogDialer(url, bearer=saved["bearers"][name]) as dialer:
                assert dialer.latest(tenant_id="") == saved["logs"][""][0]["checkpoint"]
        former = LogDialer(url, bearer=saved["bearers"]["former"])
        with former, pytest.raises(CallError, match=r"^unauthenticated"):
            former.latest(tenant_id="")


@pytest.mark.parametrize("kind", ["sqlite"])
def test_it_gets_the_tables_of_a_new_store(store, tmp_path):
    """This fails if a released migration is changed, where a new one should have been added."""
    tables = "SELECT name, sql FROM sqlite_master ORDER BY name"
    with open_store(f"sqlite:///{tmp_path / 'new.db'}") as new:
        assert sql(store, tables) == sql(new, tables)
