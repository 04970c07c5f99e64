import asyncio
import threading
import time
from dataclasses import replace

from answerseal import Decision, Question, Responder, ToolCall, Verifier
from answerseal.dialer import AsyncApprovalDialer
from answerseal.server import Edges
from answerseal.service import ControlPlane, RequestContext, open_store
from answerseal.service._restoring import from_backup, restore
from answerseal.service._store.sqlite_copy import back_up
from answerseal.signing import Keyring, Signer
from tests.support.servers import until
from tests.web.world import REFUND, client_of, enrolled, who


def test_each_person_is_shown_only_what_they_may_decide(world, ann, bob):
    anyone, hers = world.request(), world.request(responders=[who("ann")])
    his = world.ask(Question("Go?"), responders=[who("bob")])
    voted = world.request(policy=world.policy("ann", threshold=1))
    namesakes = [Responder("slack", "", "ann"), Responder("web", "other", "bob")]
    neither = world.request(responders=namesakes)
    ann.waits_to_see("/", anyone, hers, voted)
    bob.waits_to_see("/", anyone, his)

    absent = bob.get(f"/requests/{'0' * 64}")
    for at in hers, voted, neither:
        shown = ann.read(anyone).attribute("data-shown")
        for path in "", "/arguments":
            response = bob.get(f"/requests/{at.id}{path}")
            assert (response.status_code, response.text) == (404, absent.text)
        unknown = bob.get(f"/requests/{'0' * 64}/revision").json()
        assert bob.get(f"/requests/{at.id}/revision").json() == unknown
        for route in "decide", "review", "ballot", "vote":
            assert bob.reply(at, route, action="approve", shown=shown).status_code == 404
        assert world.plane.approvals.get(at).is_open


def test_the_list_follows_requests_as_they_are_made_voted_on_and_settled(world, ann, bob):
    until(lambda: "Nothing is waiting" in ann.read("/").text)
    at = world.request(timeout=7200, context=RequestContext("It came broken."))
    voted = world.request(policy=world.policy("ann", "bob"))
    world.clock.now += 300
    text = ann.waits_to_see("/", at, voted).text
    for words in 'amount: 100, order: "A-1"', "It came broken.", "5 minutes ago", "1 hour left":
        assert words in text

    ann.vote(voted)
    until(lambda: "You voted · 1 of 2 approvals" in ann.read("/").text)
    world.decide_elsewhere(at, Decision.approve())
    ann.waits_to_see("/", voted)
    assert "Approved" in ann.waits_to_see("/history", at).text


def test_a_vote_that_has_expired_is_asked_for_again(world, ann, bob):
    at = world.request(policy=world.policy("ann", "bob"))
    ann.vote(at)
    until(lambda: "You voted" in ann.read("/").text)
    assert "Approve with passkey" not in ann.read(at).text
    world.clock.now += 25 * 60 * 60
    ann.sign_in()
    assert "0 of 2 approvals" in ann.read("/").text
    assert "Approve with passkey" in ann.read(at).text


def test_a_persons_few_requests_are_found_behind_many_of_other_peoples(world):
    for number in range(120):
        world.decide_elsewhere(world.request(responders=[who("bob")]), Decision.deny(), who("bob"))
        world.request(responders=[who("bob")])
        if number == 0:
            settled = world.request(responders=[who("ann")])
            world.decide_elsewhere(settled, Decision.approve(), who("ann"))
    waiting = world.request(responders=[who("ann")])
    with client_of(world.inbox()) as client:
        ann, bob = enrolled(world, client, "ann"), enrolled(world, client, "bob")
        ann.waits_to_see("/", waiting)
        assert "Approved by you" in ann.waits_to_see("/history", settled).text

        for path, order in ("/", ""), ("/", "?newest"), ("/history", ""):
            seen, page = [], bob.read(path + order)
            while True:
                seen += page.listed
                links = {found.get("id"): found.get("href") for _, found in page.elements}
                if "next-page" not in links:
                    break
                page = bob.read(path + links["next-page"])
            assert len(seen) == len(set(seen)) == 120
        assert "99+" in bob.read("/").text


def test_the_list_says_that_it_is_loading_until_it_is_whole(world, monkeypatch):
    world.request(responders=[who("bob")])
    hers = world.request(responders=[who("ann")])
    watch, stalled, go_on = AsyncApprovalDialer.watch, threading.Event(), threading.Event()

    async def slowly(dialer, **where):
        async for prompt in watch(dialer, **where):
            yield prompt
            stalled.set()
            await asyncio.to_thread(go_on.wait, 30)

    monkeypatch.setattr(AsyncApprovalDialer, "watch", slowly)
    with client_of(world.inbox()) as client:
        ann = enrolled(world, client, "ann")
        assert stalled.wait(30)
        texts = [time.sleep(0.1) or ann.read("/").text for _ in range(10)]
        go_on.set()
        assert all("Still loading" in text and "Nothing is" not in text for text in texts)
        until(lambda: "Still loading" not in ann.read("/").text)
        assert ann.read("/").listed == [hers.id]


def test_the_oldest_request_comes_first_and_the_newest_decision(world, ann):
    made = []
    for number in range(4):
        made.append(world.request() if number % 2 else world.ask(Question("Go?")))
    assert ann.waits_to_see("/", *made).listed == [at.id for at in made]
    assert ann.read("/?newest").listed == [at.id for at in reversed(made)]
    for at in made:
        world.plane.cancel(at)
    assert ann.waits_to_see("/history", *made).listed == [at.id for at in reversed(made)]


def test_the_list_says_when_the_server_is_out_of_reach_and_then_catches_up(world, ann):
    before = world.request()
    ann.waits_to_see("/", before)
    world.stop_server()
    until(lambda: "The server is out of reach" in ann.read("/").text)
    world.decide_elsewhere(before, Decision.deny())
    during = world.request()
    world.start_server()
    ann.waits_to_see("/", during)
    until(lambda: "out of reach" not in ann.read("/").text)


def test_a_request_that_does_not_verify_is_never_shown(world):
    at = world.request()
    strangers = Verifier(Keyring.generate().public_keys(), clock=world.clock)
    with client_of(world.inbox(verifier=strangers)) as client:
        ann = enrolled(world, client, "ann")
        until(lambda: "could not be verified" in ann.read("/").text)
        for page in ann.read("/"), ann.read(at):
            assert "could not be verified" in page.text
            assert "refund" not in page.html
            assert "Nothing is waiting" not in page.text


def test_a_revoked_edge_says_so(world, ann):
    at = world.request()
    world.edges.revoke("web")
    assert "The server does not accept this inbox" in ann.read(at).text


def test_a_question_and_a_call_at_one_occurrence_are_two_requests(world, ann, bob):
    at = world.ask(Question("Go?"))
    world.worker.request_approval(at, REFUND, responders=[who("ann")])
    link = f"/requests/{at.id}?kind=question"
    assert f'href="{link}"' in ann.waits_to_see("/", at, at).html
    assert "refund" in ann.read(at).text
    assert "Go?" in bob.read(at).text

    assert ann.reply(at, "decide", action="approve").status_code == 200
    assert "Go?" in ann.waits_to_see("/", at).text
    shown = ann.read(link).attribute("data-shown")
    assert ann.reply(at, "answer", action="answer", text="Yes", shown=shown).status_code == 200
    ann.waits_to_see("/history", at, at)


def test_a_record_under_a_revoked_key_hides_no_other(world):
    revoked, kept = world.request(), world.request()
    world.decide_elsewhere(revoked, Decision.approve())
    world.keyring.revoke(world.keyring.active_kid)
    world.decide_elsewhere(kept, Decision.deny())
    verifier = Verifier(world.keyring.public_keys(), clock=world.clock)
    with client_of(world.inbox(verifier=verifier)) as client:
        ann = enrolled(world, client, "ann")
        until(lambda: "Still loading" not in ann.read("/history").text)
        assert ann.read("/history").listed == [kept.id]
        assert "could not be verified" not in ann.read("/").text
        assert "revoked_key" in ann.read(revoked).text


def test_arguments_that_no_record_approves_are_never_shown(world, ann, monkeypatch):
    at, get = world.request(), AsyncApprovalDialer.get

    async def dishonest(dialer, *given, **options):
        prompt = await get(dialer, *given, **options)
        return prompt and replace(prompt, approved_call=ToolCall("refund", {"amount": 1}))

    monkeypatch.setattr(AsyncApprovalDialer, "get", dishonest)
    assert ann.get(f"/requests/{at.id}/arguments?approved").status_code == 502


def test_the_lists_start_afresh_when_the_store_is_put_back(world, ann, tmp_path):
    kept = world.ask(Question("Go?"))
    back_up(str(tmp_path / "store.db"), str(tmp_path / "backup.db"))
    gone, settled = world.request(), world.request()
    world.decide_elsewhere(settled, Decision.deny())
    ann.waits_to_see("/", kept, gone)
    ann.waits_to_see("/history", settled)

    world.stop_server()
    with from_backup(
        str(tmp_path / "backup.db"), str(tmp_path / "new.db"), replaces=False
    ) as store:
        restore(store, world.clock.now)
    with open_store(f"sqlite:///{tmp_path / 'new.db'}") as store:
        Edges(store).keep("web")
        world.plane = ControlPlane(store, Signer(world.keyring, clock=world.clock))
        world.start_server()
        ann.waits_to_see("/", kept)
        ann.waits_to_see("/history")
        world.stop_server()
