"""Giving, using and ending grants on both stores, with a worker in process and over RPC."""

import pytest

from answerseal import Decision, InvalidInputError, ToolCall, Verifier
from answerseal._format.log import read_entry
from answerseal.dialer import RemoteWorker
from answerseal.server import App, Edges, Workers
from answerseal.service import Worker, export_records, purge
from answerseal.signing import EdgeKey, EdgeSigner, Keyring, Signer
from tests.grants.helpers import HOUR, at, bash, give, live, offer, scopes, take, use
from tests.service.helpers import ALICE, BOB, at_once, decide, refused
from tests.support.servers import hosted
from tests.support.stores import sql


@pytest.fixture(params=["local", pytest.param("remote", marks=pytest.mark.slow)])
def worker(request, store, server, verifier, clock):
    if request.param == "local":
        yield Worker(store, verifier, clock=clock)
        return
    options = {"bearer": Workers(store).add("agent", tenants=["", "acme"]), "verifier": verifier}
    with hosted(App(server)) as url, RemoteWorker(url, clock=clock, **options) as remote:
        yield remote


def logged(store):
    found = sql(store, "SELECT entry FROM answerseal_log ORDER BY position")
    return [read_entry(entry).kind for (entry,) in found]


def test_a_covered_call_is_claimed_once_with_one_entry_and_no_approval(worker, server, store):
    give(worker, server, at(1), "make; make install", responder=ALICE)
    [grant] = use(worker, at(2), "make install")
    worker.store_result(at(2), "built")
    state = worker.get_approval(at(2))
    assert (grant.responder, state.status, state.decision) == (ALICE, "granted", None)
    assert (state.claimed, state.result) == (True, "built")
    with refused("already_claimed"):
        use(worker, at(2), "make install")
    with refused("already_claimed"):
        worker.claim(at(2), bash("make install"))
    assert [each.uses for each in live(server)] == [0, 1]
    assert logged(store) == ["approval", "grant", "grant", "grant-use"]
    assert server.approvals.list_pending(conversation_id=None) == []


def test_of_racing_claims_of_one_covered_call_one_passes(worker, server):
    give(worker, server, at(1))
    results = at_once(*[lambda: use(worker, at(2))] * 8)
    codes = [getattr(result, "code", "passed") for result in results]
    assert sorted(codes) == ["already_claimed"] * 7 + ["passed"]


def test_a_grant_covers_nothing_else(worker, server):
    give(worker, server, at(1), responder=ALICE)
    offer(worker, at("asked"))
    for place, line, options in [
        (at(2), "make; make install", {}),
        (at(2, conversation_id="c2"), "make", {}),
        (at(2, tenant_id="acme"), "make", {}),
        (at(2), "make", {"grant_seconds": HOUR - 1}),
        (at(2), "make", {"responders": [BOB]}),
        (at("asked"), "make", {}),
    ]:
        with refused("not_covered"):
            use(worker, place, line, **options)
    with pytest.raises(InvalidInputError, match="another tool, or other arguments"):
        worker.claim_granted(at(2), ToolCall("Bash", {"x": 1}), scopes("make"), grant_seconds=HOUR)
    assert use(worker, at(2), responders=[ALICE])


@pytest.mark.parametrize(
    "ending", ["expiry", "revocation", "all", "abort", "cancel_run", "edge", "replacement"]
)
def test_after_its_ending_a_call_asks(worker, server, store, clock, ending):
    give(worker, server, at(1), responder=ALICE)
    give(worker, server, at(1, tenant_id="acme"))
    [grant] = use(worker, at(2), run_id="run")
    if ending == "expiry":
        clock.now += HOUR
    elif ending == "revocation":
        assert server.approvals.revoke_grants([grant.id], tenant_id="acme") == 0
        assert server.approvals.revoke_grants([grant.id] * 2) == 1
        assert server.approvals.revoke_grants([grant.id], tenant_id="") == 0
    elif ending == "all":
        assert server.approvals.revoke_all_grants(conversation_id="c2", tenant_id="") == 0
        assert server.approvals.revoke_all_grants(conversation_id="c1") == 1
    elif ending == "abort":
        offer(worker, at(3), "other")
        decide(server, at(3), Decision.abort())
    elif ending == "cancel_run":
        server.cancel_run(run_id="run", tenant_id="")
    elif ending == "edge":
        Edges(store).add("bot")
        Edges(store).revoke("bot")
    else:
        give(worker, server, at(3), responder=BOB)
    with refused("not_covered"):
        use(worker, at(4), responders=[ALICE])
    assert grant.id not in [each.id for each in live(server)]
    assert logged(store).count("grant-revocation") == (ending != "expiry")
    assert len(live(server, tenant_id="acme")) == (ending != "expiry")
    assert offer(worker, at(4)).is_new


def test_a_cancelled_turn_runs_nothing_under_a_grant(worker, server):
    give(worker, server, at(1))
    server.cancel_turn(conversation_id="c1", turn_id="2")
    with refused("cancelled"):
        use(worker, at(2))
    assert use(worker, at(3))


def test_a_grant_that_the_store_has_swapped_or_spoilt_does_not_count(worker, server, store, clock):
    [other] = give(worker, server, at(0, conversation_id="c2")).grants
    give(worker, server, at(1))
    forged = Signer(Keyring.generate(), clock=clock).sign_grant(at(1), *scopes("make"), ttl=HOUR)
    for record in other, forged, "", "\u00e9":
        sql(store, "UPDATE answerseal_grants SET record = ?", record)
        with refused("not_covered"):
            use(worker, at(2))


def test_a_grant_under_a_retired_key_does_not_count(store, server, worker, keyring, clock):
    give(worker, server, at(1))
    old = keyring.active_kid
    keyring.stage()
    keyring.activate()
    keyring.retire(old, force=True)
    with refused("not_covered"):
        use(Worker(store, Verifier(keyring.public_keys(), clock=clock), clock=clock), at(2))


def test_a_revocation_that_forgets_its_tenant_raises(worker, server):
    give(worker, server, at(1, tenant_id="acme"))
    [grant] = live(server, tenant_id="acme")
    with pytest.raises(InvalidInputError, match="tenant_id: is needed"):
        server.approvals.revoke_grants([grant.id])
    with pytest.raises(InvalidInputError, match="tenant_id: is needed"):
        server.approvals.revoke_all_grants(conversation_id="c1")


def test_only_what_was_offered_is_granted_and_a_refusal_leaves_the_request_open(worker, server):
    offer(worker, at(1), allow_edits=True)
    worker.request_approval(at(2), bash("make"))
    for place, options in [
        (at(1), {"seconds": HOUR + 1}),
        (at(1), {"scopes": scopes("make install")}),
        (at(2), {"scopes": scopes("make")}),
    ]:
        with refused("grant_not_offered"):
            take(server, place, **options)
    for decision in Decision.deny(), Decision.approve(args={"command": "ls"}):
        with pytest.raises(InvalidInputError, match="edits nothing"):
            take(server, at(1), decision=decision)
    assert decide(server, at(1)).persisted
    assert live(server) == []


def test_a_reply_that_loses_gives_no_grant(worker, server):
    offer(worker, at(1))
    prompt = server.approvals.get(at(1))
    decide(server, at(1), Decision.deny())
    granting = {"grant": HOUR, "scopes": prompt.scopes}
    late = server.approvals.respond(at(1), Decision.approve(), prompt.token, **granting)
    assert (late.persisted, live(server)) == (False, [])


def test_a_vouched_approval_needs_an_assertion_for_exactly_its_grant(worker, server, clock):
    offer(worker, at(1))
    edge, [scope] = EdgeSigner(key := EdgeKey.generate(), clock=clock), scopes("make")
    assertion = edge.sign_responder_assertion(at(1), bash("make"), Decision.approve(), ALICE)
    vouched = {"responder": ALICE, "assertion": assertion, "edge_key": key.public_key()}
    with pytest.raises(InvalidInputError, match="grant_assertions"):
        take(server, at(1), **vouched)
    vouched["grant_assertions"] = [edge.sign_grant_assertion(at(1), scope, 60, ALICE)]
    with refused("wrong_request"):
        take(server, at(1), **vouched)
    take(server, at(1), 60, **vouched)
    assert use(worker, at(2))[0].edge_kid == key.public_key().kid


def test_a_further_grant_past_256_ends_the_first_to_expire(worker, server):
    give(worker, server, at("long"), "long")
    give(worker, server, at("brief"), "brief", 60)
    for start in range(0, 255, 32):
        give(worker, server, at(start), ";".join(map(str, range(start, min(start + 32, 255)))))
    words = [grant.scope.words[0] for grant in live(server)]
    assert words == ["long", *map(str, range(255))]


def test_a_purge_keeps_a_live_grant_and_erases_an_ended_one(worker, server, store, clock):
    give(worker, server, at(1), "secret")
    worker.claim(at(1), bash("secret"))
    use(worker, at(2), "secret")
    for name in 1, 2:
        worker.store_result(at(name), "done")
    operations = [line["operation"] for line in export_records(store)]
    assert operations == ["audit_decision", "audit_grant", "audit_grant_use"]

    assert purge(store, older_than=0, clock=clock) == 1
    with refused("not_covered"):
        use(worker, at(2), "secret")
    use(worker, at(3), "secret")
    assert purge(store, older_than=0, clock=clock) == 0  # Its tool may still be running.
    clock.now += HOUR
    assert purge(store, older_than=0, clock=clock) == 2
    assert (list(export_records(store)), sql(store, "SELECT * FROM answerseal_grants")) == ([], [])
