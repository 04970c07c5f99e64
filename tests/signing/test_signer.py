import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from answerseal import Answer, Decision, Question, Responder, ToolCall
from answerseal.signing import Signer
from tests.format.forge import AT, CALL, KID, QUESTION, WHO, Parties, forge, invalid
from tests.model.strategies import answers, calls, decisions, responders
from tests.support import NOW

WEEK = 7 * 24 * 3600
ANYTHING_GOES = Question("?", ["a"] * 100, multiple=True, allow_text=True)


def lifetimes(**ttl):
    parties = Parties()
    signer = parties.signer
    signed = {
        "answer-token": signer.mint_answer_token(AT, QUESTION, **ttl),
        "approval-token": signer.mint_approval_token(AT, CALL, **ttl),
        "approval": signer.sign_approval(AT, CALL, Decision.approve(), **ttl),
    }
    results = [parties.verify(name, text) for name, text in signed.items()]
    short = signer.mint_compact_token(AT, CALL, **ttl)
    results.append(signer.verify_compact_token(short, AT, CALL))
    return [result.expires_at - NOW for result in results]


def test_tokens_live_15_minutes_and_approvals_a_day_by_default():
    assert lifetimes() == [900, 900, 86_400, 900]


@pytest.mark.parametrize("ttl", [1, WEEK])
def test_a_lifetime_is_from_a_second_to_a_week(ttl):
    assert lifetimes(ttl=ttl) == [ttl] * 4


@pytest.mark.parametrize("ttl", [0, -1, WEEK + 1, 60.0, float("inf")])
def test_any_other_lifetime_is_refused(signer, ttl):
    for sign, arguments in [
        (signer.mint_answer_token, [QUESTION]),
        (signer.mint_approval_token, [CALL]),
        (signer.mint_compact_token, [CALL]),
        (signer.sign_approval, [CALL, Decision.approve()]),
    ]:
        with invalid("ttl"):
            sign(AT, *arguments, ttl=ttl)


def test_an_assertion_lives_five_minutes_at_most():
    with invalid("ttl"):
        Parties().edge_signer.sign_responder_assertion(AT, CALL, Decision.deny(), WHO, ttl=301)


def test_times_are_whole_seconds_rounded_down():
    assert Parties(NOW + 0.999).sign("answer-token") == forge("answer-token")


def test_the_default_clock_is_the_real_one(keyring):
    signer, before = Signer(keyring), int(time.time())
    result = signer.verify_compact_token(signer.mint_compact_token(AT, CALL), AT, CALL)
    assert before <= result.expires_at - 900 <= time.time()


@given(answers, st.none() | responders)
def test_every_answer_is_read_back_as_it_was_signed(answer, responder):
    parties = Parties()
    record = parties.signer.sign_answer(AT, ANYTHING_GOES, answer, responder=responder)
    result = parties.verify("answer", record, AT, ANYTHING_GOES)
    assert (Answer(result.state, result.indices, result.text), result.responder) == (
        answer,
        responder,
    )


@given(calls, decisions, st.none() | responders)
def test_every_decision_is_read_back_as_it_was_signed(call, decision, responder):
    parties = Parties()
    record = parties.signer.sign_approval(AT, call, decision, responder=responder)
    result = parties.verify("audit", record, call=call)
    to_run = call if decision.args is None else ToolCall(call.name, decision.args)
    assert (result.verdict, result.reason) == (decision.verdict, decision.reason)
    assert (result.responder, result.edited) == (responder, to_run != call)
    expected = None if decision.verdict == "approve" else "not_approved"
    assert parties.code("approval", record, call=to_run) == expected


def test_the_largest_records_fit_in_an_artifact():
    parties, text, who = Parties(), "a" * 65_536, Responder(*["a" * 4096] * 4)
    answer = Answer.select(*range(100), text=text)
    record = parties.signer.sign_answer(AT, ANYTHING_GOES, answer, responder=who)
    assert parties.verify("answer", record, AT, ANYTHING_GOES).text == text
    decision = Decision.approve(reason=text)
    record = parties.signer.sign_approval(AT, CALL, decision, responder=who, edge_kid=KID)
    result = parties.verify("approval", record)
    assert (result.reason, result.responder, result.edge_kid) == (text, who, KID)


@pytest.mark.parametrize(
    ("kid", "responder"), [(KID, None), ("", WHO), (KID + "\n", WHO), ("é" * 43, WHO)]
)
def test_an_edge_kid_must_be_a_kid_and_come_with_a_responder(signer, kid, responder):
    with invalid("edge_kid"):
        signer.sign_approval(AT, CALL, Decision.approve(), responder=responder, edge_kid=kid)
