"""Looking a prompt up, and replying to it in one call, in both calling styles."""

from dataclasses import replace

import pytest

from answerseal import Answer, Decision, InvalidInputError, ToolCall, VerificationError
from answerseal._wire import messages
from answerseal.dialer import CallError, RequestContext
from answerseal.log import KeptCheckpoint, LogVerifier
from answerseal.policy import Approver, Policy
from answerseal.signing import EdgeKey, EdgeSigner
from tests.service.helpers import ALICE, BOB, IDS, decide, place, refused
from tests.support.authenticator import Authenticator

YES = Decision.approve()


@pytest.fixture
def key():
    return EdgeKey.generate()


@pytest.fixture
def vouching(site, dial, key, clock):
    """A dialer whose edge may vouch, and the keywords with which it replies for Alice."""
    bearer = site.edges.add("slack", public_key=key.public_key(), provider="slack", scope="T01")
    return dial("Approval", bearer=bearer), {
        "responder": ALICE,
        "edge_signer": EdgeSigner(key, clock=clock),
    }


def test_get_gives_fresh_tokens_and_then_how_it_was_settled(site, dial, verifier, clock, at, call):
    context, schema = RequestContext("A refund", link="https://example.com"), {"type": "object"}
    site.worker.request_approval(at, call, allow_edits=True, context=context, edit_schema=schema)
    clock.now += 10**5
    approvals = dial("Approval")
    prompt = approvals.get(at.id)
    assert (prompt.occurrence, prompt.context, prompt.edit_schema) == (at, context, schema)
    decide(site.plane, at, Decision.deny("no"), responder=ALICE)
    assert verifier.audit_decision(approvals.get(at).record, at, call).responder == ALICE
    assert approvals.get(place("nowhere")) is dial("Question").get(at) is None
    with refused("invalid_input", CallError):
        approvals.get("not an id")


def test_get_refuses_a_prompt_for_another_occurrence(site, dial, at, call, monkeypatch):
    site.worker.request_approval(at, call)
    other = site.plane.approvals.get(site.worker.request_approval(place("b"), call).occurrence)
    monkeypatch.setattr("answerseal.service._listing.get", lambda *_: other)
    with refused("wrong_occurrence", VerificationError):
        dial("Approval").get(at)


def test_an_open_prompt_cannot_carry_an_approved_call(site, dial, at, call, monkeypatch):
    site.worker.request_approval(at, call)
    dressed = replace(site.plane.approvals.get(at), approved_call=call)
    monkeypatch.setattr("answerseal.service._listing.get", lambda *_: dressed)
    with refused("wrong_request", VerificationError):
        dial("Approval").get(at)


def test_listings_page_in_both_directions(site, dial, call):
    for name in "abcde":
        site.worker.request_approval(place(name), call)
    for name in "dba":
        decide(site.plane, place(name))
    approvals, where = dial("Approval"), {"conversation_id": None}
    [first] = approvals.list_pending(limit=1, **where)
    latest = approvals.list_settled(limit=2, **where)
    pages = [first], approvals.list_pending(after=first.cursor, **where), latest
    pages += (approvals.list_settled(before=latest[-1].cursor, **where),)
    assert ["".join(p.occurrence.call_id for p in page) for page in pages] == ["c", "e", "ab", "d"]


def test_a_reply_the_next_morning_signs_an_assertion_and_fetches_a_token(
    site, vouching, clock, at, call
):
    approvals, alice = vouching
    site.worker.request_approval(at, call, responders=[ALICE])
    prompt = approvals.get(at)
    clock.now += 12 * 3600
    assert approvals.reply(prompt, YES, **alice).persisted
    assert site.worker.claim(at, call, responders=[ALICE]).edge_kid
    assert approvals.reply(prompt, Decision.deny(), **alice).status == "already_decided"


def test_a_reply_answers_a_question(site, dial, clock, question):
    [request] = site.worker.ask([question], **IDS)
    questions = dial("Question")
    prompt = questions.get(request.occurrence)
    clock.now += 3600
    with pytest.raises(InvalidInputError, match="choice"):
        questions.reply(prompt, YES)
    assert questions.reply(prompt, Answer.select(1), responder=BOB).persisted
    assert site.worker.get_answer(request.occurrence).answer.responder == BOB


def test_a_fresh_token_never_approves_another_call_than_was_shown(
    site, dial, signer, clock, at, call
):
    site.worker.request_approval(at, ToolCall("refund", {"amount": 999}))
    approvals = dial("Approval")
    shown = replace(approvals.get(at), call=call)
    clock.now += 3600
    with refused("wrong_request", VerificationError):
        approvals.reply(shown, YES)
    assert site.worker.get_approval(at).status == "pending"


def test_votes_are_counted_shown_and_settle_the_call(site, vouching, key, clock, at, call):
    (approvals, alice), passkey = vouching, Authenticator("ES256")
    people = [
        Approver("alice", vouched=[(key.public_key(), ALICE)]),
        Approver("bob", passkeys=[passkey.passkey]),
    ]
    policy = Policy(people, threshold=2)
    site.worker.request_approval(at, call, policy=policy)
    stream = approvals.watch(conversation_id="c1")
    prompt = next(stream)
    assert (prompt.policy, prompt.voted, prompt.votes_needed) == (policy, (), 2)
    with refused("not_allowed", CallError):
        approvals.respond(at, YES, prompt.token)
    with pytest.raises(InvalidInputError, match="edge_signer"):
        approvals.reply(prompt, YES, responder=ALICE)
    with refused("wrong_approver", CallError):
        approvals.reply(prompt, YES, **alice | {"responder": BOB})

    assert [approvals.reply(prompt, YES, **alice).status for _ in "ab"] == ["counted"] * 2
    seen = next(stream)
    assert (seen.is_open, seen.voted, seen.votes_needed) == (True, ("alice",), 1)
    vote = passkey.vote(at, call, clock=clock)
    assert [approvals.vote(at, vote, prompt.token).status for _ in "ab"] == ["recorded"] * 2
    assert approvals.get(at).voted == ("alice", "bob")
    assert site.worker.claim(at, call, policy=policy).responder is None


def test_an_edge_refuses_a_link_that_is_not_http(site, dial, at, call, monkeypatch):
    site.worker.request_approval(at, call, context=RequestContext("hello"))
    link = messages.pb.RequestContext(link="javascript:alert(1)")
    monkeypatch.setattr(messages, "write_context", lambda _: link)
    with refused("bad_response", CallError):
        dial("Approval").get(at)


@pytest.mark.parametrize("role", ["bearer", "worker_bearer"])
def test_edges_and_workers_fetch_proofs_that_verify(site, dial, keyring, at, call, role):
    log = dial("Log", bearer=getattr(site, role))
    site.worker.request_approval(at, call)
    record = decide(site.plane, at).record
    assert (log.latest(), log.prove(at), log.prove_consistency(1)) == (None, None, None)
    site.plane.checkpoint()
    kept = KeptCheckpoint.parse(log.latest())
    decide(site.plane, site.worker.request_approval(place("b"), call).occurrence)
    site.plane.checkpoint()

    verifier = LogVerifier(keyring.public_keys(), origin=kept.origin)
    checkpoint, hashes = log.prove_consistency(kept.size)
    assert verifier.verify_consistency(checkpoint, kept, hashes).size == 2
    assert verifier.verify_inclusion(log.prove(at), at, record).index == 0
    assert log.prove_entry(0) == log.prove(at, kind="approval")
    with refused("wrong_tenant", CallError):
        log.latest(tenant_id="rival")
