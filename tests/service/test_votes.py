"""Requests with a policy: the server counts votes to settle them, and the worker counts again."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest

from answerseal import Decision, InvalidInputError, Responder, ToolCall, VerificationError
from answerseal.policy import Approver, Policy, PolicyVerifier
from answerseal.service import ControlPlane, export_records
from answerseal.signing import EdgeKey, EdgeSigner
from tests.service.helpers import ALICE, at_once, decide, place, prompt_at, refused
from tests.support import NOW
from tests.support.authenticator import ALGORITHMS, Authenticator
from tests.support.stores import sql

SLACK, PHONE = EdgeKey.generate(), Authenticator()
NAMES = "ann", "bob", "cy", "dee"


def person(name):
    return Responder("slack", "T01", name)


def approver(name):
    passkeys = [PHONE.passkey] if name == "ann" else []
    return Approver(name, passkeys=passkeys, vouched=[(SLACK.public_key(), person(name))])


TWO, THREE = (Policy(list(map(approver, NAMES)), threshold) for threshold in (2, 3))


@pytest.fixture
def sign(clock, at, call):
    def sign(name, decision=None, *, at=at, call=call, key=SLACK, skew=0, **options):
        signer = EdgeSigner(key, clock=lambda: clock.now + skew)
        return signer.sign_vote(at, call, decision or Decision.approve(), person(name), **options)

    return sign


@pytest.fixture
def send(server, signer, at, call):
    return lambda vote, at=at: server.approvals.vote(at, vote, signer.mint_approval_token(at, call))


@pytest.fixture
def cast(sign, send):
    return lambda *arguments, **options: send(sign(*arguments, **options)).status


@pytest.fixture
def asked(worker, at, call):
    return worker.request_approval(at, call, policy=TWO, run_id="r1")


def tally(prompt):
    return prompt.voted, prompt.votes_needed


@pytest.mark.parametrize("threshold", [1, 2, 4])
def test_the_vote_that_meets_the_threshold_settles_and_resumes(
    worker, sign, send, at, call, threshold
):
    policy = Policy(TWO.approvers, threshold)
    assert worker.request_approval(at, call, policy=policy, run_id="r1").policy == policy
    worker.park(run_id="r1")
    for name in NAMES[1:threshold]:
        outcome = send(sign(name))
        assert (outcome.status, outcome.persisted, outcome.record) == ("counted", False, None)
        with refused("pending"):
            worker.claim(at, call, policy=policy)
    outcome = send(sign("ann", Decision("approve", reason="fine by me")))
    assert (outcome.status, outcome.resumed, outcome.approved_call) == ("recorded", True, call)
    approval = worker.claim(at, call, policy=policy)
    assert (approval.responder, approval.edge_kid, approval.reason) == (None, None, "")
    with refused("already_claimed"):
        worker.claim(at, call, policy=policy)


def test_one_person_counts_once_whatever_they_vote_with(server, clock, at, call, asked, cast, send):
    assert cast("ann") == cast("ann", ttl=60) == "counted"
    assert send(PHONE.vote(at, call, clock=clock)).status == "counted"
    assert tally(server.approvals.get(at)) == (("ann",), 1)


def test_a_vote_is_safe_to_repeat(server, at, asked, sign, send):
    first, second = sign("ann"), sign("bob")
    send(first)
    before = server.approvals.get(at)
    assert send(first).status == "counted"
    assert server.approvals.get(at) == before
    assert send(second) == send(second)
    late = send(sign("cy", Decision.deny()))
    assert (late.status, late.record) == ("already_decided", send(second).record)


@pytest.mark.parametrize(("name", "skew"), [("bob", 0), ("ann", 0), ("ann", -30)])
def test_a_denial_settles_at_once_even_if_dated_before_the_same_persons_approval(
    worker, at, call, asked, cast, name, skew
):
    cast("ann")
    assert cast(name, Decision.deny("too much"), skew=skew) == "recorded"
    decision = worker.get_approval(at).decision
    assert (decision.verdict, decision.reason) == ("deny", "too much")
    with refused("not_approved"):
        worker.claim(at, call, policy=TWO)


def test_an_abort_vote_stops_the_turn(worker, at, call, asked, sign, send):
    worker.request_approval(place("sibling"), call, run_id="r1")
    worker.park(run_id="r1")
    assert send(sign("cy", Decision.abort())).resumed
    assert worker.turn_stopped(at) == "aborted"
    assert worker.get_approval(place("sibling")).status == "cancelled"


def test_an_expired_vote_stops_counting_and_its_approver_can_vote_again(
    server, clock, at, asked, cast
):
    cast("ann", ttl=60)
    clock.now += 60
    assert tally(server.approvals.get(at)) == ((), 2)
    assert [cast("bob"), cast("ann")] == ["counted", "recorded"]


def test_the_record_expires_with_the_earliest_vote(worker, clock, at, call, asked, cast):
    cast("ann", ttl=60)
    clock.now += 10
    cast("bob")
    assert worker.get_approval(at).decision.expires_at == NOW + 60
    clock.now += 50
    with refused("expired"):
        worker.claim(at, call, policy=TWO)


def test_a_vote_that_expires_during_a_slow_hook_is_not_counted(
    store, signer, server, clock, at, asked, cast, sign
):
    def authorize(*_):
        clock.now += 60
        return True

    cast("ann", ttl=60)
    slow = ControlPlane(store, signer, authorize=authorize).approvals
    token = prompt_at(slow, at).token
    assert slow.vote(at, sign("bob"), token).status == "counted"
    with refused("expired"):
        slow.vote(at, sign("cy", ttl=60), token)
    assert tally(server.approvals.get(at)) == (("bob",), 1)


def test_the_authorize_hook_sees_each_vote_and_can_veto_it(
    store, signer, clock, at, call, asked, sign
):
    seen = []
    side = ControlPlane(store, signer, authorize=lambda *given: seen.append(given[1:])).approvals
    for vote in (sign("bob", Decision.deny("no")), PHONE.vote(at, call, clock=clock)):
        with refused("not_allowed"):
            side.vote(at, vote, prompt_at(side, at).token)
    assert seen == [(person("bob"), Decision.deny("no")), (None, Decision.approve())]
    assert tally(side.get(at)) == ((), 2)


@pytest.mark.parametrize("ending", ["timed_out", "cancelled"])
def test_a_vote_after_the_deadline_or_a_withdrawal_is_too_late(
    worker, clock, at, call, cast, ending
):
    worker.request_approval(at, call, policy=TWO, timeout=5)
    cast("ann")
    if ending == "cancelled":
        worker.withdraw(at)
    clock.now += 5
    assert cast("bob") == "already_decided"
    assert worker.get_approval(at).status == ending


def test_asking_again_replaces_an_open_requests_policy_and_keeps_the_votes_that_fit(
    worker, server, at, call, cast
):
    ask = partial(worker.request_approval, at, call)
    ask(policy=THREE)
    cast("ann")
    cast("bob")
    smaller = THREE.without("ann")
    assert ask(policy=smaller).policy == server.approvals.get(at).policy == smaller
    assert tally(server.approvals.get(at)) == (("bob",), 2)
    with refused("wrong_approver"):
        cast("ann")
    assert [cast("cy"), cast("dee")] == ["counted", "recorded"]
    assert ask(policy=TWO).policy == smaller
    with refused("conflict"):
        ask()


def test_under_a_lowered_threshold_the_next_vote_settles_even_a_repeated_one(
    worker, server, at, call, cast
):
    worker.request_approval(at, call, policy=THREE)
    cast("ann")
    cast("bob")
    worker.request_approval(at, call, policy=TWO)
    assert tally(server.approvals.get(at)) == (("ann", "bob"), 1)
    assert cast("bob") == "recorded"


def test_votes_that_meet_a_lowered_threshold_settle_the_request(worker, server, at, call, cast):
    worker.request_approval(at, call, policy=THREE)
    cast("ann")
    worker.request_approval(at, call, policy=TWO)
    assert server.expire() == 0
    worker.request_approval(at, call, policy=THREE)
    cast("bob")
    assert server.expire() == 0
    worker.request_approval(at, call, policy=TWO)
    assert (server.expire(), server.expire()) == (1, 0)
    assert server.approvals.get(at).claim == "unclaimed"
    assert worker.claim(at, call, policy=TWO).call == call
    assert server.approvals.get(at).claim == "claimed"


def test_a_vote_counted_under_a_policy_that_was_since_replaced_is_counted_again(
    store, signer, worker, at, call, asked, cast, sign
):
    def raise_the_threshold(*_):
        return worker.request_approval(at, call, policy=THREE, run_id="r1").policy == THREE

    cast("ann")
    side = ControlPlane(store, signer, authorize=raise_the_threshold).approvals
    assert side.vote(at, sign("bob"), prompt_at(side, at).token).status == "counted"
    assert tally(side.get(at)) == (("ann", "bob"), 1)


def test_votes_that_race_settle_a_request_once_and_none_is_lost(worker, call, sign, send):
    for at in map(place, "abcde"):
        worker.request_approval(at, call, policy=THREE, run_id=at.call_id)
        worker.park(run_id=at.call_id)
        outcomes = at_once(*[partial(send, sign(name, at=at), at) for name in NAMES])
        statuses = sorted(outcome.status for outcome in outcomes)
        assert statuses == ["already_decided", "counted", "counted", "recorded"]
        assert sum(outcome.resumed for outcome in outcomes) == 1
        worker.claim(at, call, policy=THREE)


VOTER = """
import json, sys
from answerseal import Occurrence
from answerseal.service import ControlPlane, open_store
from answerseal.signing import Keyring, Signer

signer = Signer(Keyring.load(sys.argv[2]), clock=lambda: int(sys.argv[3]))
server = ControlPlane(open_store(sys.argv[1]), signer)
print("ready", flush=True)
for line in sys.stdin:
    at, vote, token = json.loads(line)
    print(server.approvals.vote(Occurrence(**at), vote, token).status, flush=True)
"""


@pytest.mark.slow
def test_votes_that_race_from_processes_settle_a_request_once(
    store_url, worker, keyring, signer, call, sign, tmp_path
):
    keyring.save(tmp_path / "keyring.json")
    program = [sys.executable, "-c", VOTER, store_url, tmp_path / "keyring.json", str(NOW)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    voters = {name: subprocess.Popen(program, **pipes) for name in NAMES[:3]}

    def replies():
        return sorted(voter.stdout.readline().strip() for voter in voters.values())

    try:
        assert replies() == ["ready"] * 3
        for at in map(place, map(str, range(20))):
            worker.request_approval(at, call, policy=TWO)
            token = signer.mint_approval_token(at, call)
            lines = [json.dumps([at.to_dict(), sign(name, at=at), token]) for name in voters]
            for voter, line in zip(voters.values(), lines, strict=True):
                print(line, file=voter.stdin, flush=True)
            assert replies() == ["already_decided", "counted", "recorded"]
            worker.claim(at, call, policy=TWO)
    finally:
        for voter in voters.values():
            voter.communicate(timeout=60)


def test_a_bad_vote_gets_its_code_and_changes_nothing(
    store, server, signer, clock, at, call, asked, sign, send
):
    send(sign("ann"))
    good, before = sign("bob"), sql(store, "SELECT * FROM answerseal_requests")
    assertion = EdgeSigner(SLACK, clock=clock).sign_responder_assertion
    for code, vote in [
        ("malformed", ""),
        ("malformed", "not a vote \ud800"),
        ("too_large", "A" * 2**20),
        ("bad_signature", good[:-20] + ("B" if good[-20] == "A" else "A") + good[-19:]),
        ("wrong_domain", assertion(at, call, Decision.approve(), person("bob"))),
        ("unknown_key", sign("bob", key=EdgeKey.generate())),
        ("unknown_key", Authenticator().vote(at, call, clock=clock)),
        ("wrong_approver", sign("eve", Decision.deny())),
        ("wrong_occurrence", sign("bob", at=replace(at, tenant_id="acme"))),
        ("wrong_request", sign("bob", call=ToolCall("refund", {"amount": 1}))),
        ("expired", sign("bob", skew=-60, ttl=60)),
        ("not_yet_valid", sign("bob", skew=61)),
    ]:
        with refused(code, VerificationError):
            send(vote)
    with refused("wrong_occurrence"):
        server.approvals.vote(at, good, signer.mint_approval_token(place("other"), call))
    with pytest.raises(InvalidInputError, match="vote"):
        send(good.encode())
    assert send(good, place("absent")).status == "unknown"
    assert sql(store, "SELECT * FROM answerseal_requests") == before


def test_a_request_takes_votes_or_replies_and_never_both(
    worker, server, at, call, asked, sign, send
):
    for decision in (Decision.approve(), Decision.deny()):
        with refused("not_allowed"):
            decide(server, at, decision, responder=person("ann"))
    worker.request_approval(plain := place("plain"), call)
    with refused("not_allowed"):
        send(sign("ann", at=plain), plain)
    with refused("conflict"):
        worker.request_approval(at, call)
    decide(server, plain, responder=person("ann"))
    with refused("conflict"):
        worker.request_approval(plain, call, policy=TWO)
    with refused("quorum_not_met"):
        worker.claim(plain, call, policy=TWO)


def test_a_policy_excludes_edits_and_responders(worker, at, call):
    for field, value in (("allow_edits", True), ("responders", [ALICE]), ("policy", "two")):
        with pytest.raises(InvalidInputError, match=field):
            worker.request_approval(at, call, **{"policy": TWO, field: value})
    with pytest.raises(InvalidInputError, match="responders"):
        worker.claim(at, call, policy=TWO, responders=[ALICE])
    assert worker.get_approval(at) is None


def test_a_claim_counts_by_the_workers_own_policy_and_a_refusal_consumes_nothing(
    worker, at, call, asked, cast
):
    cast("ann")
    cast("bob")
    with refused("policy_required"):
        worker.claim(at, call)
    for stricter in (THREE, TWO.without("ann")):
        with refused("quorum_not_met"):
            worker.claim(at, call, policy=stricter)
    worker.claim(at, call, policy=TWO)


def test_the_servers_key_and_the_store_together_cannot_approve(
    store, worker, signer, at, call, asked, sign
):
    larger, other = ToolCall("refund", {"amount": 10**6}), place("other")
    record = signer.sign_approval(at, call, Decision.approve())
    edited = signer.sign_approval(at, call, Decision.approve(args=larger.args))
    own_key = EdgeKey.generate()
    own = Policy([Approver("ann", vouched=[(own_key.public_key(), person("ann"))])], 1)
    genuine = [sign("ann"), sign("bob")]
    for policy, to_run, forged in [
        (TWO, call, {}),
        (None, call, {}),
        (TWO, call, {"votes": [sign("ann"), sign("ann", ttl=60)]}),
        (own, call, {"votes": [sign("ann", key=own_key)]}),
        (TWO, call, {"votes": [sign(name, at=other) for name in NAMES]}),
        (TWO, larger, {"record": edited, "edited_args": larger.args_json, "votes": genuine}),
    ]:
        settlement = json.dumps({"record": record, "approves": True} | forged)
        rewrite = "UPDATE answerseal_requests SET decided_at = 1, settlement = ?, policy = ?"
        sql(store, rewrite, settlement, policy and policy.to_json())
        with refused("quorum_not_met"):
            worker.claim(at, to_run, policy=TWO)


def test_prompts_and_watches_show_who_may_vote_who_has_and_how_many_are_needed(
    worker, server, at, asked, sign, send
):
    stream, votes = server.approvals.watch(conversation_id="c1"), (sign("cy"), sign("ann"))
    first = next(stream)
    assert (first.policy, tally(first)) == (TWO, ((), 2))
    send(votes[0])
    for prompt in (
        next(stream),
        prompt_at(server.approvals, at),
        server.approvals.find(first.token),
    ):
        assert (prompt.is_open, prompt.votes, tally(prompt)) == (True, votes[:1], (("cy",), 1))
    send(votes[1])
    for prompt in (next(stream), *server.approvals.list_settled(conversation_id="c1")):
        assert (prompt.is_open, prompt.votes, tally(prompt)) == (False, votes, (("cy", "ann"), 0))
    assert worker.get_approval(at).votes == votes


def test_passkeys_of_each_kind_vote_and_the_export_carries_the_votes(
    store, worker, clock, at, call, send
):
    phones = {name: Authenticator(name) for name in ALGORITHMS}
    policy = Policy([Approver(name, passkeys=[p.passkey]) for name, p in phones.items()], 3)
    worker.request_approval(at, call, policy=policy)
    statuses = [send(phone.vote(at, call, clock=clock)).status for phone in phones.values()]
    assert statuses == ["counted", "counted", "recorded"]
    worker.claim(at, call, policy=policy)
    [line] = export_records(store)
    quorum = PolicyVerifier(policy, clock=clock).verify_quorum(line["meta"]["votes"], at, call)
    assert quorum.approvers == tuple(sorted(ALGORITHMS))


@pytest.mark.parametrize("skew", [-25 * 3600, 120])
def test_a_denial_settles_the_request_whatever_its_date(worker, at, asked, cast, skew):
    assert [cast("ann"), cast("bob", Decision.deny(), skew=skew)] == ["counted", "recorded"]
    assert worker.get_approval(at).status == "deny"


@pytest.mark.parametrize("ending", ["timed_out", "withdrawn", "cancelled", "denied"])
def test_votes_are_kept_however_the_request_ends(
    store, worker, server, clock, at, call, cast, ending
):
    worker.request_approval(at, call, policy=THREE, timeout=3 * 86400)
    cast("ann")
    clock.now += 25 * 3600  # Ann's vote lapses, and stays on record.
    cast("bob")
    assert tally(server.approvals.get(at)) == (("bob",), 2)
    if ending == "timed_out":
        clock.now += 3 * 86400
    elif ending == "withdrawn":
        worker.withdraw(at)
    elif ending == "cancelled":
        server.cancel(at)
    else:
        cast("bob", Decision.deny())
    voted = ("ann", "bob", "bob") if ending == "denied" else ("ann", "bob")
    assert server.approvals.get(at).voted == voted
    [line] = export_records(store)
    assert len(line["meta"]["votes"]) == len(voted)


def test_an_approval_holds_only_the_votes_that_it_rests_on(
    worker, server, clock, at, call, asked, cast
):
    cast("ann")
    clock.now += 25 * 3600
    assert [cast("bob"), cast("cy")] == ["counted", "recorded"]
    assert server.approvals.get(at).voted == ("bob", "cy")
    assert worker.claim(at, call, policy=TWO).call == call


def test_a_vote_that_comes_while_a_cancellation_is_signed_is_kept(
    server, signer, at, asked, cast, monkeypatch
):
    def overtaken(*args, **options):
        monkeypatch.undo()
        cast("ann")
        return signer.sign_approval(*args, **options)

    monkeypatch.setattr(signer, "sign_approval", overtaken)
    assert server.cancel(at).persisted
    assert server.approvals.get(at).voted == ("ann",)
