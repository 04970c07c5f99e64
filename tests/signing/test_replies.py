"""The round trip with the core alone: a prompt goes out as JSON, and a reply comes back."""

import json

import pytest

from answerseal import (
    Answer,
    Decision,
    KeySet,
    Prompt,
    Question,
    Reply,
    Responder,
    ToolCall,
    Verifier,
)
from answerseal.signing import EdgeKey, EdgeSigner, Keyring, Signer
from tests.format.forge import AT, CALL, ELSEWHERE, KID, QUESTION, WHO, Parties, invalid, refused
from tests.support import NOW

APPROVE, FIRST = Decision.approve(), Answer.select(0)
LARGER = ToolCall("refund", {"amount": 999})


@pytest.fixture
def parties():
    return Parties()


def reply_to(signer, request, choice, **vouching):
    """What arrives at the server, after both ways as JSON text."""
    prompt = Prompt.from_json(signer.mint_prompt(AT, request).to_json())
    return Reply.from_json(prompt.reply(choice, **vouching).to_json())


def vouched(parties, decision=APPROVE, who=WHO, claimed=None, edge=None):
    edge = edge or parties.edge_signer
    assertion = edge.sign_responder_assertion(AT, CALL, decision, who)
    return reply_to(parties.signer, CALL, APPROVE, responder=claimed or who, assertion=assertion)


def test_the_two_forms_are_those_of_the_format(parties):
    prompt = parties.signer.mint_prompt(AT, CALL)
    at = {"conversation_id": "c1", "turn_id": "t3", "call_id": "call_9", "index": 0}
    located = {"occurrence": at | {"tenant_id": ""}, "token": prompt.token}
    call = {"name": "refund", "args": '{"amount":100}'}
    assert prompt.to_dict() == located | {"question": None, "call": call}
    assert prompt.reply(Decision.deny("No")).to_dict() == located | {
        "answer": None,
        "decision": {"verdict": "deny", "args": None, "reason": "No"},
        "responder": None,
        "assertion": None,
    }
    assert Prompt.from_dict(located | {"call": call}) == prompt


@pytest.mark.parametrize(("held", "other"), [(CALL, LARGER), (QUESTION, Question("Go?"))])
def test_an_edge_verifies_a_prompt_against_what_it_will_show(parties, held, other):
    data = parties.signer.mint_prompt(AT, held, ttl=60).to_dict()
    assert parties.verifier.verify_prompt(Prompt.from_dict(data)).expires_at == NOW + 60
    with refused("wrong_request"):
        parties.verifier.verify_prompt(Prompt.from_dict(data | {other._name: other.to_dict()}))
    with refused("wrong_occurrence"):
        parties.verifier.verify_prompt(Prompt.from_dict(data | {"occurrence": ELSEWHERE.to_dict()}))
    with invalid("prompt", "Prompt.from_json"):
        parties.verifier.verify_prompt(data)


@pytest.mark.parametrize("answer", [Answer.select(1), Answer.decline()])
def test_an_answer_becomes_a_record(parties, answer):
    reply = reply_to(parties.signer, QUESTION, answer)
    record = parties.signer.sign_reply(reply, AT, QUESTION, responder=WHO)
    found = parties.verifier.verify_answer(record, AT, QUESTION)
    assert (found.state, found.indices, found.responder) == (answer.state, answer.indices, WHO)


@pytest.mark.parametrize("decision", [APPROVE, Decision.deny("No"), Decision.abort()])
def test_a_decision_becomes_a_record(parties, decision):
    reply = reply_to(parties.signer, CALL, decision)
    record = parties.signer.sign_reply(reply, AT, CALL, responder=WHO, ttl=30)
    found = parties.verifier.audit_decision(record, AT, CALL)
    assert (found.verdict, found.reason) == (decision.verdict, decision.reason)
    assert (found.responder, found.edge_kid, found.expires_at) == (WHO, None, NOW + 30)


def test_a_reply_is_held_to_the_servers_own_request(parties):
    sign, reply = parties.signer.sign_reply, reply_to(parties.signer, CALL, APPROVE)
    with refused("wrong_request"):
        sign(reply, AT, LARGER)
    with refused("wrong_request"):
        sign(reply_to(parties.signer, QUESTION, FIRST), AT, Question("Go?", ["yes"]))
    with refused("wrong_domain"):
        sign(reply, AT, QUESTION)
    with refused("wrong_occurrence", "the reply is to another"):
        sign(reply, ELSEWHERE, CALL)
    with refused("unknown_key"):
        Signer(Keyring.generate(), clock=parties.clock).sign_reply(reply, AT, CALL)
    parties.clock.now += 900
    with refused("expired"):
        sign(reply, AT, CALL)


@pytest.mark.parametrize(("held", "choice"), [(CALL, APPROVE), (QUESTION, FIRST)])
def test_a_reply_cannot_name_one_request_and_settle_another(parties, held, choice):
    data = reply_to(parties.signer, held, choice).to_dict() | {"occurrence": ELSEWHERE.to_dict()}
    for at in AT, ELSEWHERE:
        with refused("wrong_occurrence"):
            parties.signer.sign_reply(Reply.from_dict(data), at, held)


def test_a_choice_that_does_not_fit_is_the_edges_mistake_and_then_a_refusal(parties):
    for held, choice, code, problem in [
        (QUESTION, Answer.select(2), "malformed", "no option 2"),
        (QUESTION, Answer.write("x"), "malformed", "takes no text"),
        (QUESTION, APPROVE, "wrong_request", "Decision"),
        (CALL, FIRST, "wrong_request", "Answer"),
    ]:
        prompt = parties.signer.mint_prompt(AT, held)
        with invalid("choice", problem):
            prompt.reply(choice)
        with refused(code, problem.lower()):
            reply = Reply(occurrence=AT, token=prompt.token, **{choice._name: choice})
            parties.signer.sign_reply(reply, AT, held)


def test_an_edit_is_signed_only_where_the_server_allows_edits(parties):
    sign = parties.signer.sign_reply
    edit = reply_to(parties.signer, CALL, Decision.approve(args=LARGER.args))
    with refused("wrong_request", "allow_edits"):
        sign(edit, AT, CALL)
    record = sign(edit, AT, CALL, allow_edits=True)
    assert parties.verifier.verify_approval(record, AT, LARGER).edited
    same = reply_to(parties.signer, CALL, Decision.approve(args='{"amount": 100}'))
    assert not parties.verifier.verify_approval(sign(same, AT, CALL), AT, CALL).edited


@pytest.mark.parametrize("word", ["timed_out", "cancelled"])
@pytest.mark.parametrize(("member", "field"), [("answer", "state"), ("decision", "verdict")])
def test_no_reply_says_what_only_the_server_may(word, member, field):
    with invalid(field, f"only the server may record {word}"):
        Reply.from_dict({"occurrence": AT.to_dict(), "token": "t", member: {field: word}})


def test_a_vouched_decision_names_its_responder_and_edge(parties):
    for signed_in in None, Responder(WHO.provider, WHO.scope, WHO.external_id, "another name"):
        record = parties.signer.sign_reply(
            vouched(parties), AT, CALL, edge_key=parties.edge_key, responder=signed_in
        )
        found = parties.verifier.verify_approval(record, AT, CALL)
        assert (found.responder, found.edge_kid) == (WHO, KID)


def test_nobody_is_named_on_a_replys_own_word(parties):
    def sign(reply, **options):
        parties.signer.sign_reply(reply, AT, CALL, **{"edge_key": parties.edge_key} | options)

    eve = Responder("slack", "T01", "eve")
    with refused("unknown_key", "edge_key"):
        sign(vouched(parties), edge_key=None)
    with refused("unknown_key"):
        sign(vouched(parties, edge=EdgeSigner(EdgeKey.generate(), clock=parties.clock)))
    with refused("malformed", "assertion"):
        sign(reply_to(parties.signer, CALL, APPROVE))
    with refused("wrong_request"):
        sign(vouched(parties, who=eve, claimed=WHO))
    with refused("wrong_request"):
        sign(vouched(parties, decision=Decision.deny()))
    with refused("wrong_request", "another responder"):
        sign(vouched(parties), responder=eve)


@pytest.mark.parametrize(
    ("kind", "members", "field"),
    [
        (Prompt, {}, "prompt"),
        (Prompt, {"call": CALL, "question": QUESTION}, "prompt"),
        (Prompt, {"call": QUESTION}, "call"),
        (Prompt, {"question": CALL}, "question"),
        (Prompt, {"call": CALL, "token": ""}, "token"),
        (Prompt, {"call": CALL, "occurrence": "c1"}, "occurrence"),
        (Reply, {}, "reply"),
        (Reply, {"answer": FIRST, "decision": APPROVE}, "reply"),
        (Reply, {"answer": APPROVE}, "answer"),
        (Reply, {"decision": FIRST}, "decision"),
        (Reply, {"answer": FIRST, "token": "x" * 262_145}, "token"),
        (Reply, {"answer": FIRST, "occurrence": "c1"}, "occurrence"),
        (Reply, {"decision": APPROVE, "responder": WHO}, "reply"),
        (Reply, {"decision": APPROVE, "assertion": "a"}, "reply"),
        (Reply, {"answer": FIRST, "responder": WHO, "assertion": "a"}, "reply"),
        (Reply, {"decision": APPROVE, "responder": "ada", "assertion": "a"}, "responder"),
        (Reply, {"decision": APPROVE, "responder": WHO, "assertion": 1}, "assertion"),
    ],
)
def test_a_form_that_breaks_a_rule_is_refused_by_name(kind, members, field):
    with invalid(field):
        kind(**{"occurrence": AT, "token": "t"} | members)


def test_a_reply_cannot_bring_its_own_copy_of_the_request(parties):
    data = reply_to(parties.signer, CALL, APPROVE).to_dict()
    with invalid("reply", 'unknown member "call"'):
        Reply.from_dict(data | {"call": CALL.to_dict()})


def test_no_repr_holds_a_token_or_an_assertion(parties):
    prompt, reply = parties.signer.mint_prompt(AT, CALL), vouched(parties)
    said = repr([prompt, reply])
    assert not any(text[-30:] in said for text in (prompt.token, reply.token, reply.assertion))


def test_a_reply_outlasts_a_rotation_and_not_a_revocation():
    keyring = Keyring.generate()
    signer, old = Signer(keyring), keyring.active_kid
    reply = reply_to(signer, CALL, APPROVE)
    new = keyring.activate(keyring.stage())
    assert (
        Verifier(keyring).verify_approval(signer.sign_reply(reply, AT, CALL), AT, CALL).kid == new
    )
    keyring.revoke(old)
    with refused("revoked_key"):
        signer.sign_reply(reply, AT, CALL)


def test_keys_go_into_a_secrets_manager_as_text(tmp_path, monkeypatch):
    keyring, edge = Keyring.generate(), EdgeKey.generate()
    keyring.revoke(keyring.stage())
    keyring.activate(keyring.stage())
    monkeypatch.setenv("ANSWERSEAL_KEYRING", keyring.to_secret_json())
    back = Keyring.from_env()
    assert back.list_keys() == keyring.list_keys()
    assert Signer(keyring).sign_reply(reply_to(Signer(back), CALL, APPROVE), AT, CALL)
    assert EdgeKey.parse(edge.to_secret_json()).public_key() == edge.public_key()
    for key in keyring, edge:
        key.save(tmp_path / "key.json", overwrite=True)
        assert json.loads((tmp_path / "key.json").read_text()) == json.loads(key.to_secret_json())
    with invalid("keys"):
        KeySet.parse(keyring.to_secret_json())


def test_an_approval_may_live_for_as_little_as_a_second(parties):
    record = parties.signer.sign_reply(reply_to(parties.signer, CALL, APPROVE), AT, CALL, ttl=1)
    assert parties.verifier.verify_approval(record, AT, CALL).expires_at == NOW + 1
