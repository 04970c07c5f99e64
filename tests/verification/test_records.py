"""Steps 8 and 9, and what each verification returns."""

import json
from dataclasses import FrozenInstanceError, fields, replace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from answerseal import (
    Answer,
    Decision,
    EdgePublicKey,
    InvalidInputError,
    KeySet,
    Occurrence,
    Question,
    ToolCall,
)
from tests.format.forge import (
    AT,
    CALL,
    KEY,
    KID,
    OTHER_KEY,
    QUESTION,
    WHO,
    Parties,
    b64,
    forge,
    invalid,
    kid_of,
    public_jwk,
    refused,
)
from tests.support import NOW, public_data

HALF = ToolCall("refund", {"amount": 50})
EDGE_KID = kid_of(OTHER_KEY)
TOKEN = {"occurrence": AT, "issued_at": NOW, "expires_at": NOW + 300, "kid": KID}
DECISION = TOKEN | {"edited": False, "reason": "", "responder": WHO, "edge_kid": None}
RESULTS = {
    "answer-token": TOKEN,
    "approval-token": TOKEN,
    "answer": {"occurrence": AT, "question": QUESTION, "state": "answered", "indices": (1,)}
    | {"text": None, "responder": WHO, "issued_at": NOW, "kid": KID},
    "approval": DECISION | {"call": CALL},
    "audit": DECISION | {"proposed": CALL, "verdict": "approve"},
    "responder-assertion": TOKEN | {"responder": WHO},
}


@pytest.mark.parametrize("operation", RESULTS)
def test_a_result_is_frozen_and_holds_what_was_signed(operation):
    result = Parties().verify(operation, forge("approval" if operation == "audit" else operation))
    compared = [f.name for f in fields(result) if f.compare]
    assert {name: getattr(result, name) for name in compared} == RESULTS[operation]
    with pytest.raises(FrozenInstanceError):
        result.kid = "other"
    data = result.to_dict()
    assert json.loads(json.dumps(data)) == data
    assert (data["occurrence"], data["kid"]) == (AT.to_dict(), KID)


@pytest.mark.parametrize("operation", ["answer", "approval", "audit"])
def test_a_result_keeps_its_record_out_of_repr_equality_and_plain_data(operation):
    record = forge("approval" if operation == "audit" else operation)
    result = Parties().verify(operation, record)
    assert result.record == record
    assert record not in repr(result) + json.dumps(result.to_dict())
    without_record = type(result)(**RESULTS[operation])
    assert (without_record, without_record.record) == (result, "")
    assert hash(without_record) == hash(result)


@pytest.mark.parametrize("call_id", ["x" * 4572, "functions.get_weather:0"], ids=["long", "odd"])
def test_any_call_id_works_and_the_token_is_no_longer(call_id):
    parties, at = Parties(), replace(AT, call_id=call_id)
    token = parties.sign("approval-token", at)
    assert parties.verify("approval-token", token, at).occurrence == at
    assert len(token) == len(parties.sign("approval-token"))


@pytest.mark.parametrize("labels", [["same", "same"], ["a", "b", "a, b"]])
def test_answers_stay_distinct_whatever_the_labels(signer, verifier, at, labels):
    question = Question("Which?", labels, multiple=True)
    for chosen in [(0,), (1,), (0, 1), (len(labels) - 1,)]:
        record = signer.sign_answer(at, question, Answer.select(*chosen))
        result = verifier.verify_answer(record, at, question)
        assert (result.indices, result.responder) == (chosen, None)
        assert result.labels == tuple(labels[i] for i in chosen)
        assert result.to_dict()["labels"] == list(result.labels)


@pytest.mark.parametrize(
    ("settings", "state", "indices", "text", "fits"),
    [
        ({}, "answered", [0], None, True),
        ({}, "answered", [2], None, False),
        ({}, "answered", [0, 1], None, False),
        ({}, "answered", [], "x", False),
        ({}, "declined", [], None, True),
        ({"default": 1}, "cancelled", [], None, True),
        ({"multiple": True}, "answered", [0, 1], None, True),
        ({"multiple": True}, "answered", [0, 2], None, False),
        ({"multiple": True}, "answered", [0], "x", False),
        ({"allow_text": True}, "answered", [], "x", True),
        ({"allow_text": True}, "answered", [0], "x", False),
        ({"allow_text": True, "multiple": True}, "answered", [0, 1], "x", True),
        ({"options": []}, "answered", [], "x", True),
        ({"options": []}, "answered", [0], None, False),
        ({}, "timed_out", [], None, True),
        ({}, "timed_out", [0], None, False),
        ({"default": 0}, "timed_out", [0], None, True),
        ({"default": 0}, "timed_out", [], None, False),
        ({"default": 0}, "timed_out", [1], None, False),
        ({"default": 0, "multiple": True}, "timed_out", [0, 1], None, False),
    ],
    ids=str,
)
def test_signer_and_verifier_agree_on_what_a_question_allows(settings, state, indices, text, fits):
    parties, question = Parties(), replace(QUESTION, **settings)
    outcome = {"state": state, "indices": indices, "text": text}
    record = forge("answer", question_digest=question._digest, responder=None, **outcome)
    answer = Answer.time_out() if state == "timed_out" else Answer(**outcome)
    if fits:
        assert outcome.items() <= parties.verify("answer", record, AT, question).to_dict().items()
        assert parties.signer.sign_answer(AT, question, answer) == record
        return
    assert parties.code("answer", record, AT, question) == "malformed"
    if state != "timed_out":
        with invalid("answer"):
            parties.signer.sign_answer(AT, question, answer)


def test_an_approval_of_100_does_not_cover_999_or_another_tool(signer, verifier, at, call):
    record = signer.sign_approval(at, call, Decision.approve())
    for other in (ToolCall("refund", {"amount": 999}), ToolCall("charge", call.args)):
        with refused("wrong_request"):
            verifier.verify_approval(record, at, other)
    assert verifier.verify_approval(record, at, ToolCall("refund", '{"amount":1e2}')).call == call


def test_an_edit_covers_the_edited_call_and_not_the_original(signer, verifier, at, call):
    record = signer.sign_approval(at, call, Decision.approve(args={"amount": 50}, reason="half"))
    result = verifier.verify_approval(record, at, HALF)
    assert (result.call, result.edited, result.reason) == (HALF, True, "half")
    with refused("wrong_request"):
        verifier.verify_approval(record, at, call)


def test_an_audit_reads_an_edit_by_the_call_that_was_proposed(signer, verifier, at, call):
    record = signer.sign_approval(at, call, Decision.approve(args={"amount": 50}))
    assert verifier.audit_decision(record, at, call).edited is True
    assert verifier.audit_decision(record, at, call, approved_call=HALF).proposed == call
    with refused("wrong_request"):
        verifier.audit_decision(record, at, HALF)
    with refused("wrong_request"):
        verifier.audit_decision(record, at, call, approved_call=call)


@pytest.mark.parametrize("verdict", ["deny", "abort", "timed_out", "cancelled"])
def test_a_validly_signed_refusal_never_passes_the_gate(signer, verifier, at, call, verdict):
    record = signer.sign_approval(at, call, Decision(verdict, reason="why"))
    with refused("not_approved", verdict):
        verifier.verify_approval(record, at, call)
    audited = verifier.audit_decision(record, at, call)
    assert (audited.verdict, audited.reason, audited.edited) == (verdict, "why", False)
    with refused("wrong_request"):
        verifier.audit_decision(record, at, call, approved_call=call)


def test_an_audit_cannot_be_used_as_a_gate():
    with pytest.raises(TypeError, match="verify_approval"):
        bool(Parties().verify("audit", forge("approval")))


@pytest.mark.parametrize("operation", ["approval", "audit"])
def test_a_record_names_the_edge_that_vouched(operation):
    record = forge("approval", edge_kid=EDGE_KID.encode())
    assert Parties().verify(operation, record).edge_kid == EDGE_KID


def test_an_assertion_covers_exactly_one_decision_by_one_responder():
    parties = Parties()
    decisions = [Decision.approve(), Decision.approve(args={}), Decision.approve(reason="r")]
    decisions += [Decision.deny(), Decision.abort()]
    claims = [(decision, WHO) for decision in decisions]
    claims += [(Decision.deny(), replace(WHO, **{f.name: "other"})) for f in fields(WHO)]
    check = parties.edge_verifier.verify_responder_assertion
    for claim in claims:
        text = parties.edge_signer.sign_responder_assertion(AT, CALL, *claim)
        assert check(text, AT, CALL, *claim).responder == claim[1]
        for other in set(claims) - {claim}:
            with refused("wrong_request"):
                check(text, AT, CALL, *other)
        with refused("wrong_request"):
            check(text, AT, HALF, *claim)


def test_an_edge_key_goes_to_and_from_json_and_never_into_a_key_set(tmp_path):
    key = EdgePublicKey(bytes(KEY.verify_key))
    (tmp_path / "edge.json").write_text(key.to_json())
    assert {EdgePublicKey.load(tmp_path / "edge.json"), EdgePublicKey.parse(key.to_json())} == {key}
    assert hash(key) != hash(EdgePublicKey(bytes(OTHER_KEY.verify_key)))
    assert key.to_json() == json.dumps(key.to_dict(), indent=2)
    assert key not in (EdgePublicKey(bytes(OTHER_KEY.verify_key)), KID)
    assert (key.kid, repr(key)) == (KID, f"<EdgePublicKey {KID}>")
    with pytest.raises(InvalidInputError):
        KeySet.parse(key.to_json())


@pytest.mark.parametrize(
    "text",
    [
        "{",
        None,
        json.dumps(["edge_key"]),
        json.dumps({"keys": [public_jwk(KEY)]}),
        json.dumps({"edge_key": public_jwk(KEY) | {"d": b64(bytes(KEY))}}),
        json.dumps({"edge_key": public_jwk(KEY) | {"x": b64(b"\1" + bytes(31))}}),
    ],
    ids=["not JSON", "not text", "a list", "a JWKS", "private", "small order"],
)
def test_a_bad_edge_key_is_refused(text):
    with invalid("edge_key"):
        EdgePublicKey.parse(text)


@pytest.mark.parametrize("data", [None, ["edge_key"], "edge_key"])
def test_an_edge_keys_data_is_a_mapping(data):
    with invalid("edge_key"):
        EdgePublicKey.from_dict(data)


def test_an_edge_key_is_an_ed25519_point_from_a_file_that_exists(tmp_path):
    with invalid("edge_key", "Ed25519"):
        EdgePublicKey.from_dict({"edge_key": public_jwk(KEY) | {"crv": "X25519"}})
    for raw in (b"\1" + bytes(31), bytes(KEY.verify_key)[1:], "a" * 32):
        with invalid("edge_key"):
            EdgePublicKey(raw)
    with invalid("edge_key"):
        EdgePublicKey.load(tmp_path / "absent.json")


def test_real_calls_pass_at_their_own_occurrence_and_not_where_their_id_is_reused(signer, verifier):
    lines = public_data("tau-bench/tool-calls.jsonl").read_text("utf-8").splitlines()
    earlier, reused = {}, 0
    for row in map(json.loads, lines):
        call = ToolCall(row.pop("tool"), row.pop("arguments"))
        at = Occurrence.from_dict(row)
        record = signer.sign_approval(at, call, Decision.approve())
        assert verifier.verify_approval(record, at, call).call == call
        if (at.conversation_id, at.call_id) in earlier:
            reused += 1
            with refused("wrong_occurrence"):
                verifier.verify_approval(earlier[at.conversation_id, at.call_id], at, call)
        earlier[at.conversation_id, at.call_id] = record
    assert (len(lines), reused) == (1164, 73)


def test_an_edges_public_key_may_be_pem_or_openssh_but_only_one():
    public = Ed25519PrivateKey.generate().public_key()
    pem = public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    ssh = public.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    expected = EdgePublicKey(public.public_bytes_raw())
    assert EdgePublicKey.parse(pem) == EdgePublicKey.parse(ssh) == expected
    with invalid("edge_key", "several"):
        EdgePublicKey.parse(pem + ssh)
