"""Votes and their counting. The vectors hold each step; these hold results and properties."""

import json
import time
from dataclasses import replace

import cbor2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from answerseal import Decision, ToolCall, VerificationError
from answerseal._format.passkey_vote import is_passkey_vote
from answerseal.policy import Policy, PolicyVerifier, VerifiedVote
from answerseal.signing import EdgeSigner
from tests.format.forge import AT, CALL, ELSEWHERE, b64, invalid, refused, unb64
from tests.policy.people import (
    ANN,
    BOB,
    CHAT,
    CHAT_KEY,
    CY,
    LAPTOP,
    P256_ORDER,
    PHONE,
    TWO,
    YES,
    account,
    chat_vote,
    counter,
)
from tests.support import NOW, Clock

DAY = 86_400
ANNS = [device.vote(AT, CALL, clock=Clock()) for device in (LAPTOP, LAPTOP, PHONE)]
VOTES = {
    "ann": [*ANNS, chat_vote("ann")],
    "bob": [chat_vote("bob"), chat_vote("bob", now=NOW - 1)],
    "cy": [chat_vote("cy"), chat_vote("cy", Decision.approve(reason="Fine"))],
}


def test_a_verified_vote_says_who_said_what_and_until_when():
    no = Decision.deny("Too much")
    common = "deny", "Too much"
    from_edge = counter().verify_vote(chat_vote("bob", no), AT, CALL)
    expected = VerifiedVote(AT, CALL, "bob", *common, account("bob"), NOW, NOW + DAY, CHAT.kid)
    assert (from_edge, from_edge.occurrence, from_edge.call) == (expected, AT, CALL)
    from_passkey = counter().verify_vote(LAPTOP.vote(AT, CALL, no, clock=Clock()), AT, CALL)
    assert from_passkey == replace(expected, approver="ann", responder=None, kid=LAPTOP.passkey.id)


def test_a_vote_cannot_be_mistaken_for_permission():
    with pytest.raises(TypeError, match="verify_quorum"):
        bool(counter().verify_vote(chat_vote("bob", Decision.deny()), AT, CALL))


def test_a_quorum_holds_one_vote_for_each_person_in_the_order_of_their_names():
    quorum = counter().verify_quorum([*VOTES["cy"], *VOTES["ann"]], AT, CALL)
    assert (quorum.occurrence, quorum.call, quorum.approvers) == (AT, CALL, ("ann", "cy"))
    firsts = VOTES["ann"][0], VOTES["cy"][0]
    assert quorum.votes == tuple(counter().verify_vote(vote, AT, CALL) for vote in firsts)
    plain = json.loads(json.dumps(quorum.to_dict()))
    assert [vote["approver"] for vote in plain["votes"]] == plain["approvers"] == ["ann", "cy"]


def test_a_shortfall_says_why_each_vote_was_left_out():
    votes = [*VOTES["bob"], chat_vote("eve"), chat_vote("cy", at=ELSEWHERE)]
    votes.append(chat_vote("cy", now=NOW - DAY))
    with pytest.raises(VerificationError) as caught:
        counter().verify_quorum(votes, AT, CALL)
    assert [part.partition(" (")[0] for part in caught.value.detail.split("; ")] == [
        "1 of the 2 people needed approve",
        'votes[1] is left out as a repeat by "bob"',
        "votes[2] is left out as wrong_approver",
        "votes[3] is left out as wrong_occurrence",
        "votes[4] is left out as expired",
    ]
    assert not any(vote[-20:] in str(caught.value) for vote in votes)


def test_a_refusal_names_who_refused():
    with refused("not_approved", 'the verdict of "cy" is abort'):
        counter().verify_quorum([*ANNS, chat_vote("cy", Decision.abort())], AT, CALL)


def test_removing_a_person_takes_effect_on_votes_already_cast():
    votes = [ANNS[0], VOTES["cy"][0]]
    assert counter(TWO.without("bob")).verify_quorum(votes, AT, CALL).approvers == ("ann", "cy")
    with refused("quorum_not_met", "wrong_approver"):
        counter(TWO.without("cy")).verify_quorum(votes, AT, CALL)
    with refused("quorum_not_met", "unknown_key"):
        counter(TWO.without("ann")).verify_quorum(votes, AT, CALL)


def test_a_passkey_vote_is_known_by_its_first_byte_alone():
    starts = [bytes([a, b]) for a in range(256) for b in range(0, 256, 16)]
    found = [start for start in starts if is_passkey_vote(b64(start))]
    assert found == [start for start in starts if start[0] == 0x86]


def test_a_vote_that_is_no_text_is_the_callers_mistake():
    with invalid("votes[1]", "a string"):
        counter().verify_quorum([ANNS[0], None], AT, CALL)


def test_a_verifier_refuses_what_is_no_policy_clock_or_leeway():
    with invalid("policy", "a Policy"):
        PolicyVerifier(TWO.to_dict())
    with invalid("clock"):
        PolicyVerifier(TWO, clock=NOW)
    for leeway in (-1, 601):
        with invalid("leeway"):
            PolicyVerifier(TWO, leeway=leeway)


def test_votes_and_their_verifier_read_the_real_clock_by_default():
    start = int(time.time())
    votes = [LAPTOP.vote(AT, CALL), EdgeSigner(CHAT_KEY).sign_vote(AT, CALL, YES, account("bob"))]
    for vote in PolicyVerifier(TWO).verify_quorum(votes, AT, CALL).votes:
        assert start <= vote.issued_at <= time.time()


@pytest.mark.parametrize(
    ("field", "decision", "options"),
    [
        ("args", Decision.approve(args=CALL.args), {}),
        ("verdict", Decision.time_out(), {}),
        ("verdict", Decision.cancel(), {}),
        ("reason", Decision.deny("é" * 1024 + "a"), {}),
        ("ttl", YES, {"ttl": 0}),
        ("ttl", YES, {"ttl": 7 * DAY + 1}),
    ],
)
def test_neither_kind_of_vote_can_be_made_past_the_rules(field, decision, options):
    with invalid(field):
        chat_vote("bob", decision, **options)
    with invalid(field):
        LAPTOP.vote(AT, CALL, decision, **options)


@pytest.mark.parametrize("ttl", [1, 7 * DAY])
def test_a_vote_can_be_made_at_its_limits(ttl):
    vote = chat_vote("bob", Decision.deny("é" * 1024), ttl=ttl)
    assert counter().verify_vote(vote, AT, CALL).expires_at == NOW + ttl


@st.composite
def mauled(draw, votes):
    """One of `votes`, as it is or changed in a way that needs no private key."""
    vote = draw(st.sampled_from(votes))
    raw, other = unb64(vote), unb64(draw(st.sampled_from(votes)))
    at = draw(st.integers(0, len(raw) - 1))
    changes = [
        vote,
        vote + draw(st.sampled_from(["=", "\n", "A"])),
        b64(raw[:at] + draw(st.binary(max_size=2)) + raw[at + 1 :]),
        b64(raw[:at] + other[at:]),
        b64(raw[:-32] + ((P256_ORDER - int.from_bytes(raw[-32:])) % 2**256).to_bytes(32)),
        b64(raw.replace(b"U-bob", b"U-ann").replace(cbor2.dumps("U-cy"), cbor2.dumps("U-bob"))),
        b64(raw.replace(LAPTOP.passkey.id.encode(), PHONE.passkey.id.encode())),
    ]
    return draw(st.sampled_from(changes))


# Everyone's true votes, but on another call, at another occurrence or too long ago.
OTHER_CALL = ToolCall("refund", {"amount": 1})
MISPLACED = [
    chat_vote(name, **place)
    for name in VOTES
    for place in ({"call": OTHER_CALL}, {"at": ELSEWHERE}, {"now": NOW - DAY})
]


@given(st.sets(st.sampled_from(sorted(VOTES)), max_size=2), st.data())
def test_votes_from_too_few_people_never_make_a_quorum(voters, data):
    own = [vote for name in sorted(voters) for vote in VOTES[name]]
    extra = st.lists(st.one_of(mauled(group) for group in (own, MISPLACED) if group), max_size=12)
    votes = data.draw(st.permutations(own * 2 + data.draw(extra)))
    with refused("quorum_not_met", f"{len(voters)} of the {len(voters) + 1} people"):
        counter(Policy([ANN, BOB, CY], len(voters) + 1)).verify_quorum(votes, AT, CALL)


@given(st.data())
def test_bad_votes_never_spoil_a_quorum_and_one_denial_always_does(data):
    noise = data.draw(st.lists(mauled(MISPLACED) | st.text(), max_size=6))
    votes = data.draw(st.permutations([ANNS[0], VOTES["bob"][0], *noise]))
    assert counter().verify_quorum(votes, AT, CALL).approvers == ("ann", "bob")
    denial = chat_vote(data.draw(st.sampled_from(sorted(VOTES))), Decision.deny())
    votes.insert(data.draw(st.integers(0, len(votes))), denial)
    with refused("not_approved"):
        counter().verify_quorum(votes, AT, CALL)


@given(mauled([ANNS[0], ANNS[2], VOTES["bob"][0]]))
def test_a_vote_cannot_be_turned_into_a_second_valid_one(vote):
    if vote not in (ANNS[0], ANNS[2], VOTES["bob"][0]):
        with pytest.raises(VerificationError):
            counter().verify_vote(vote, AT, CALL)
