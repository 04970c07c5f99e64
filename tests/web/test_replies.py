from dataclasses import replace

import pytest

from answerseal import Decision, Question, Responder, ToolCall
from answerseal.dialer import AsyncApprovalDialer
from answerseal.integrations import Gate, Refusal, Rule
from answerseal.policy import Approver, Policy, PolicyVerifier
from answerseal.signing import EdgeKey
from tests.web.world import REFUND, Page, client_of, enrolled, who

SCHEMA = {"properties": {"amount": {"type": "integer", "maximum": 500}, "note": {"type": "string"}}}


def test_questions_take_one_choice_several_text_or_a_refusal(world, ann):
    one, several = (
        Question("Where?", ["a", "b"]),
        Question("Which?", ["a", "b", "c"], multiple=True),
    )
    for question, body, expected in [
        (one, {"action": "answer", "choices": [1]}, ("answered", (1,), None)),
        (several, {"action": "answer", "choices": [2, 0]}, ("answered", (0, 2), None)),
        (
            Question("Why?"),
            {"action": "answer", "text": " so\nthere"},
            ("answered", (), " so\nthere"),
        ),
        (one, {"action": "decline", "choices": [1]}, ("declined", (), None)),
    ]:
        at = world.ask(question)
        assert ann.reply(at, "answer", **body).json() == {"status": "recorded"}
        answer = world.worker.get_answer(at).answer
        assert (answer.state, answer.indices, answer.text) == expected
        assert answer.responder == Responder("web", "", "ann", "Ann")
        assert f"{expected[0].title()} by you" in ann.read(at).text


def test_an_answer_that_does_not_fit_is_refused_with_the_reason(world, ann):
    at = world.ask(Question("Where?", ["a", "b"], allow_text=True))
    for body, words in [
        ({"text": "  "}, "Give an answer"),
        ({"choices": [0], "text": "too"}, "one choice only"),
        ({"choices": [2]}, "no option 2"),
        ({"choices": ["0"]}, "must be an integer"),
        ({"text": "x" * 70_000}, "64 KiB"),
    ]:
        assert words in ann.reply(at, "answer", action="answer", **body).json()["detail"]
    assert world.plane.questions.get(at).is_open


@pytest.mark.parametrize("verdict", ["approve", "deny", "abort"])
def test_a_decision_is_recorded_in_the_persons_name_under_the_edges_key(world, ann, verdict):
    at = world.request(responders=[who("ann")])
    world.clock.now += 3 * 60 * 60  # Far longer than a token lives.
    assert ann.reply(at, "decide", action=verdict, reason="Checked.").status_code == 200
    prompt = world.plane.approvals.get(at)
    decision = world.verifier.audit_decision(prompt.record, at, REFUND)
    assert (decision.verdict, decision.reason) == (verdict, "Checked.")
    assert decision.responder.external_id == "ann"
    assert decision.edge_kid == world.edge_key.public_key().kid
    assert "Checked." in ann.read(at).text


def test_an_edit_is_checked_and_shown_as_a_difference_before_it_is_sent(world, ann):
    at = world.request(allow_edits=True, edit_schema=SCHEMA)
    too_much = ann.reply(at, "review", fields=["900", "A-1", None])
    assert "amount: 900 is greater than the maximum of 500" in too_much.json()["detail"]
    assert "in digits" in ann.reply(at, "review", fields=["9O", "A-1", None]).json()["detail"]
    unchanged = ann.reply(at, "review", fields=["100", "A-1", None])
    assert unchanged.json()["title"] == "Nothing has been changed"

    reviewed = ann.reply(at, "review", fields=["80", "A-1", "Less postage"]).json()
    assert Page(reviewed["html"]).text == "amount Was100 Now80 note AddedLess postage"
    assert world.plane.approvals.get(at).is_open
    assert ann.reply(at, "decide", action="approve", args=reviewed["args"]).status_code == 200
    edited = ToolCall("refund", {"amount": 80, "order": "A-1", "note": "Less postage"})
    assert world.plane.approvals.get(at).approved_call == edited
    assert "Approved with changes by you" in ann.read(at).text


def test_an_edit_that_skips_the_review_is_held_to_the_same_rules(world, ann):
    editable, fixed = (
        world.request(allow_edits=True, edit_schema=SCHEMA),
        world.request(allow_edits=False),
    )
    for at, args, status in (
        (editable, '{"amount":900}', 422),
        (editable, "", 422),
        (fixed, "{}", 403),
    ):
        assert ann.reply(at, "decide", action="approve", args=args).status_code == status
        assert world.plane.approvals.get(at).is_open


def test_two_passkeys_make_a_quorum_that_the_worker_verifies(world, ann, bob):
    policy = world.policy("ann", "bob")
    at = world.request(policy=policy)
    for _ in range(2):
        assert ann.vote(at).json() == {"status": "counted"}
    assert "Your vote is counted" in ann.read(at).text
    assert "1 of 2 approvals AnnApproved Bob (you)Not yet" in bob.read(at).text
    assert bob.vote(at).json() == {"status": "recorded"}
    assert world.worker.claim(at, REFUND, policy=policy).call == REFUND
    assert "Approved by Ann and Bob" in ann.read(at).text


def test_one_denial_settles_a_vote(world, ann, bob):
    at = world.request(policy=world.policy("ann", "bob"))
    ann.vote(at)
    assert "2 KiB" in bob.reply(at, "ballot", action="deny", reason="x" * 3000).json()["detail"]
    assert bob.vote(at, "deny", "Wrong order.").json() == {"status": "recorded"}
    text = ann.read(at).text
    assert "Denied by Bob" in text
    assert "Wrong order." in text
    assert "BobDenied" in text


def test_a_vote_needs_the_persons_own_passkey_if_the_policy_lists_one(world, ann, bob):
    both = Approver(
        "ann", passkeys=[ann.authenticator.passkey], vouched=world.vouched("ann").vouched
    )
    at = world.request(policy=Policy([both, world.people.approver("bob")], 1))
    assert ann.reply(at, "decide", action="approve").status_code == 412
    ann.authenticator = bob.authenticator
    assert ann.vote(at).status_code == 403
    assert world.plane.approvals.get(at).is_open


def test_the_edge_vouches_for_an_approver_whom_the_policy_knows_that_way(world, ann, bob):
    elsewhere = Approver("bob", vouched=[(EdgeKey.generate().public_key(), who("bob"))])
    policy = Policy([world.vouched("ann"), elsewhere], 1)
    at = world.request(policy=policy)
    assert bob.get(f"/requests/{at.id}").status_code == 404
    assert ann.reply(at, "decide", action="approve").json() == {"status": "recorded"}
    assert world.worker.claim(at, REFUND, policy=policy).call == REFUND


def test_a_late_reply_is_told_what_happened_instead(world, ann):
    taken, late, withdrawn, own = (world.request(timeout=each) for each in (None, 60, None, None))
    shown = ann.read(taken).attribute("data-shown")
    world.decide_elsewhere(taken, Decision.deny(), Responder("slack", "T1", "U1", "Bob"))
    world.plane.cancel(withdrawn)
    ann.reply(own, "decide", action="deny")
    world.clock.now += 61
    for at, title, page in [
        (taken, "It was denied first", "Denied by Bob on slack"),
        (late, "This request timed out", "Nobody decided in time"),
        (withdrawn, "This request was withdrawn", "Withdrawn"),
        (own, "It was denied first", "Denied by you"),
    ]:
        response = ann.reply(at, "decide", action="approve", shown=shown)
        assert (response.status_code, response.json()["title"]) == (409, title)
        assert page in ann.read(at).text
        assert "data-action" not in ann.read(at).html


def test_a_reply_counts_only_for_what_its_page_showed(world, ann):
    at, other = world.request(), world.request(ToolCall("refund", {"amount": 1}))
    shown = ann.read(other).attribute("data-shown")
    assert ann.reply(at, "decide", action="approve", shown=shown).status_code == 412
    assert world.plane.approvals.get(at).is_open


def test_an_outage_is_named_and_the_same_reply_works_afterwards(world, ann):
    at = world.request()
    shown = ann.waits_to_see("/", at) and ann.read(at).attribute("data-shown")
    world.stop_server()
    assert "The server is out of reach" in ann.read(at).text
    assert ann.reply(at, "decide", action="approve", shown=shown).status_code == 503
    world.start_server()
    assert ann.reply(at, "decide", action="approve", shown=shown).status_code == 200


def test_what_was_shown_as_a_vote_is_never_signed_as_a_decision(world, ann, monkeypatch):
    at, get = world.request(), AsyncApprovalDialer.get
    policy = Policy([world.vouched("ann"), world.vouched("bob")], 2)

    async def dishonest(dialer, *given, **options):
        prompt = await get(dialer, *given, **options)
        return prompt and replace(prompt, policy=policy)

    with monkeypatch.context() as patch:
        patch.setattr(AsyncApprovalDialer, "get", dishonest)
        page = ann.read(at)
    assert "0 of 2 approvals" in page.text
    shown = page.attribute("data-shown")
    assert ann.reply(at, "decide", action="approve", shown=shown).status_code == 412
    assert world.plane.approvals.get(at).is_open


def test_a_ballot_for_another_request_never_leaves_the_inbox(world, ann, monkeypatch):
    policy = world.policy("ann", threshold=1)
    at, other = world.request(policy=policy), world.request(policy=policy)
    begun = ann.reply(other, "ballot", action="approve").json()
    reply = ann.authenticator.get(begun["options"])
    monkeypatch.delattr(AsyncApprovalDialer, "vote")
    assert ann.reply(at, "vote", ballot=begun["ballot"], reply=reply).status_code == 403


def test_the_page_shows_votes_after_a_time_out_and_a_change_of_mind(world, ann, bob):
    policy = world.policy("ann", "bob")
    late, denied = world.request(policy=policy, timeout=60), world.request(policy=policy)
    for at in late, denied:
        ann.vote(at)
    ann.vote(denied, "deny")
    world.clock.now += 61
    assert "Ann (you)Approved" in ann.read(late).text
    assert "Ann (you)Denied, after approving" in ann.read(denied).text


def test_votes_live_as_long_as_the_inbox_is_told(world):
    with client_of(world.inbox(vote_ttl=4 * 86400)) as client:
        ann = enrolled(world, client, "ann")
        for approver in world.people.approver("ann"), world.vouched("ann"):
            at = world.request(policy=(policy := Policy([approver, world.vouched("bob")], 2)))
            ann.vote(at) if approver.passkeys else ann.reply(at, "decide", action="approve")
            [vote] = world.plane.approvals.get(at).votes
            read = PolicyVerifier(policy, clock=world.clock).verify_vote(vote, at, REFUND)
            assert read.expires_at - read.issued_at == 4 * 86400


def test_a_denial_just_after_the_quorum_is_told_that_it_was_approved_first(world, ann, bob):
    at = world.request(policy=world.policy("ann", "bob"))
    ann.vote(at, reason="I rang her.")
    assert "I rang her." in bob.read(at).text
    begun = ann.reply(at, "ballot", action="deny").json()
    bob.vote(at)
    signed = ann.authenticator.get(begun["options"])
    late = ann.reply(at, "vote", ballot=begun["ballot"], reply=signed).json()
    assert late["title"] == "It was approved first"
    assert late["detail"].startswith("This reply was not recorded.")


def test_an_approval_promises_nothing_and_the_page_says_what_became_of_it(world, ann):
    ran, refused, aborted = (world.request(allow_edits=True) for _ in range(3))
    for at in ran, aborted:
        ann.reply(at, "decide", action="approve")
    ann.reply(refused, "decide", action="approve", args='{"amount": 9999}')
    revision = ann.get(f"/requests/{ran.id}/revision").json()
    assert "has not taken this approval yet" in ann.read(ran).text
    world.worker.claim(ran, REFUND)
    assert ann.get(f"/requests/{ran.id}/revision").json() != revision
    assert "has taken this approval" in ann.read(ran).text

    def rule(args):
        return Refusal("Too much.") if args["amount"] > 500 else Rule(allow_edits=True)

    gate = Gate(world.worker, approve={"refund": rule})
    assert gate.run(refused, REFUND, lambda **_: None, wait=0).status == "refused"
    world.clock.now += 10
    assert "It has not run so far." in ann.read(refused).text

    world.worker.request_approval(sibling := replace(aborted, call_id="other"), REFUND)
    ann.reply(sibling, "decide", action="abort")
    assert "It did not run. The agent’s turn was aborted first." in ann.read(aborted).text
    world.clock.now += 25 * 60 * 60
    ann.sign_in()
    assert "It did not run. The approval expired unused." in ann.read(refused).text


def test_a_default_does_not_look_like_an_answer(world, ann):
    at = world.ask(Question("Where?", ["a", "b"], default=1), timeout=60)
    world.clock.now += 61
    page = ann.read(at)
    assert "The default, which nobody chose" in page.text
    assert "Chosen" not in page.text
    assert "The default was taken: b" in ann.waits_to_see("/history", at).text
