"""The store remembers which keys it is in use under, and which were revoked."""

import shutil

import pytest

from answerseal import Answer, Decision, KeySet, Verifier
from answerseal.dialer import ApprovalDialer, QuestionDialer
from answerseal.policy import Approver, Policy
from answerseal.server import App
from answerseal.service import ControlPlane, Worker, open_store
from answerseal.signing import EdgeKey, EdgeSigner, Keyring, Signer
from tests.service.helpers import ALICE, IDS, decide, place, prompt_at, refused
from tests.support.servers import get, hosted, run, serving, until


def published(url):
    return KeySet.parse(get(f"{url}/.well-known/jwks.json")[1])


def test_a_revocation_that_the_store_has_seen_outlives_an_older_keyring(
    store, keyring, signer, server, worker, clock, at, call, tmp_path
):
    leaked = keyring.active_kid
    worker.request_approval(at, call)
    before = prompt_at(server.approvals, at)
    keyring.activate(keyring.stage())
    keyring.save(tmp_path / "older.json")
    keyring.revoke(leaked)
    server.expire()
    older = ControlPlane(store, Signer(Keyring.load(tmp_path / "older.json"), clock=clock))
    with hosted(App(older)) as url:
        assert (published(url).kids, published(url).revoked_kids) == (
            (keyring.active_kid,),
            (leaked,),
        )
    for token in before.token, before.compact_token:
        with refused("revoked_key"):
            older.approvals.respond(at, Decision.approve(), token)


def test_a_revoked_key_signs_nothing_and_its_approvals_are_not_claimed(
    store, keyring, server, worker, clock, at, call, tmp_path
):
    keyring.save(tmp_path / "older.json")
    for each in at, place("open"):
        worker.request_approval(each, call)
    decide(server, at)
    keyring.revoke(keyring.active_kid)
    server.expire()
    with refused("revoked_key"):  # This worker's own keys know of no revocation.
        worker.claim(at, call)
    older = ControlPlane(store, Signer(Keyring.load(tmp_path / "older.json"), clock=clock))
    for sign in older.checkpoint, lambda: older.cancel(place("open")):
        with refused("keys_unavailable"):
            sign()
    with hosted(App(older)) as url:
        assert (get(f"{url}/readyz")[0], published(url).kids) == (503, ())


def test_serve_and_publish_refuse_a_keyring_from_before_a_revocation(tmp_path):
    with serving(tmp_path) as server, open_store(f"sqlite:///{tmp_path}/answerseal.db") as store:
        shutil.copy(tmp_path / "keyring.json", tmp_path / "older.json")
        [leaked] = published(server.url).kids
        run(tmp_path, "keys", "revoke", "--keyring", "keyring.json", "--all-live")
        until(store.signers.revoked)
    older = "--keyring", "older.json"
    for words in ("serve", "--port", 0), ("keys", "publish", "--out", "jwks.json"):
        result = run(tmp_path, *words, *older)
        assert (result.returncode > 0, f"key {leaked} " in result.stderr) == (True, True)
    assert KeySet.load(tmp_path / "jwks.json").revoked_kids == (leaked,)


def test_keys_revoke_brings_the_public_keys_beside_it_up_to_date(tmp_path, keyring):
    keyring.save(tmp_path / "keyring.json")
    for public, revoked in (Keyring.generate(), 0), (keyring, 2):
        (tmp_path / "jwks.json").write_text(public.public_keys().to_json())
        run(tmp_path, "keys", "revoke", "--keyring", "keyring.json", "--all-live")
        assert len(KeySet.load(tmp_path / "jwks.json").revoked_kids) == revoked


def test_serve_makes_no_key_for_a_store_that_has_one(
    store, store_url, server, worker, at, call, tmp_path
):
    worker.request_approval(at, call)
    decide(server, at)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    Keyring.generate().save(tmp_path / "another.json")
    for keyring in [], ["--keyring", tmp_path / "another.json"]:
        result = run(elsewhere, "serve", "--port", 0, "--store", store_url, *keyring)
        assert (result.returncode, "the store is in use under key" in result.stderr) == (2, True)
    assert not list(elsewhere.iterdir())
    with serving(elsewhere, "--store", store_url, "--new-key"):
        until(server.log.latest)
    with serving(elsewhere, "--store", store_url):
        pass


def test_an_approval_lives_as_long_as_serve_is_told(tmp_path, at, call):
    with (
        serving(tmp_path, "--approval-ttl", 4 * 86400, "--allow-anonymous") as server,
        open_store(f"sqlite:///{tmp_path}/answerseal.db") as store,
        ApprovalDialer(server.url, bearer=None) as dialer,
    ):
        worker = Worker(store, Verifier(published(server.url)))
        worker.request_approval(at, call)
        dialer.reply(dialer.get(at), Decision.approve())
        approval = worker.claim(at, call)
    assert approval.expires_at - approval.issued_at == 4 * 86400


@pytest.mark.parametrize("successors", [0, 2])
def test_a_revoked_edges_key_casts_no_vote_through_another_edge(site, clock, at, call, successors):
    key = EdgeKey.generate()
    site.edges.add("slack", public_key=key.public_key(), provider="slack", scope="T01")
    policy = Policy([Approver("alice", vouched=[(key.public_key(), ALICE)])], 1)
    site.worker.request_approval(at, call, policy=policy)
    site.edges.revoke("slack")
    for _ in range(successors):
        site.edges.revoke("slack")
        site.edges.add("slack", public_key=EdgeKey.generate().public_key(), provider="slack")
    with ApprovalDialer(site.url, bearer=site.bearer) as dialer, refused("revoked_key"):
        signer = EdgeSigner(key, clock=clock)
        dialer.reply(dialer.get(at), Decision.approve(), responder=ALICE, edge_signer=signer)


def test_an_edge_with_no_provider_does_not_answer_for_a_named_person(site, question):
    [asked] = site.worker.ask([question], **IDS, responders=[ALICE])

    def answer(bearer):
        with QuestionDialer(site.url, bearer=bearer) as dialer:
            return dialer.reply(dialer.get(asked.occurrence), Answer.select(0), responder=ALICE)

    with refused("not_allowed"):
        answer(site.bearer)
    assert answer(site.edges.add("slack", provider="slack", scope="T01")).persisted


def test_a_keyring_that_follows_a_lost_one_keeps_its_history(tmp_path, at, call):
    lost = Keyring.generate()
    lost.revoke(leaked := lost.stage())
    (tmp_path / "jwks.json").write_text(lost.public_keys().to_json())
    with open_store(f"sqlite:///{tmp_path}/answerseal.db") as store:
        Worker(store, Verifier(lost)).request_approval(at, call)
        decide(ControlPlane(store, Signer(lost)), at)
    run(tmp_path, "keygen", "plain.json")
    publish = "keys", "publish", "--out", "jwks.json", "--keyring"
    assert "keygen --after" in run(tmp_path, *publish, "plain.json").stderr
    run(tmp_path, "keygen", "keyring.json", "--after", "jwks.json")
    assert run(tmp_path, *publish, "keyring.json").returncode == 0
    with serving(tmp_path) as server:
        keys = published(server.url)
    assert (keys.retired_kids, keys.revoked_kids) == ((lost.active_kid,), (leaked,))
    records = run(tmp_path, "export").stdout
    checked = run(tmp_path, "verify", "--records", "-", "--keys", "jwks.json", typed=records)
    assert "1 verified" in checked.stdout
