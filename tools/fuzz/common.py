"""One fixed key and request, and a strict CBOR reader that shares nothing with the library's."""

import base64
import json

from answerseal import (
    Answer,
    Decision,
    EdgeVerifier,
    Occurrence,
    Question,
    Responder,
    ToolCall,
    VerificationError,
    Verifier,
)
from answerseal.grants import GrantVerifier, Scope
from answerseal.policy import Approver, Policy, PolicyVerifier
from answerseal.signing import EdgeKey, EdgeSigner, Keyring, Signer

NOW = 1_800_000_000
SEED = bytes(range(32))


def encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decode(text):
    return base64.urlsafe_b64decode(text + "==")


def as_text(data):
    """Any bytes as text. Those that are not UTF-8 become lone surrogates, as in `sys.argv`."""
    return data.decode(errors="surrogateescape")


JWK = {"kty": "OKP", "crv": "Ed25519", "d": encode(SEED)}
KEYRING = Keyring.parse(json.dumps(JWK))
EDGE_KEY = EdgeKey.parse(json.dumps({"edge_key": JWK}))

AT = Occurrence(conversation_id="c1", turn_id="t3", call_id="call_9")
QUESTION = Question("Where?", ["a", "b", "c"], multiple=True, allow_text=True, default=1)
CALL = ToolCall("refund", {"amount": 100})
WHO = Responder("slack", "T01", "U42", "Zoë")
DENIAL = Decision.deny("No")
SCOPE = Scope(conversation_id="c1", tool="refund", args={}, any=["amount"])


def signer(now=NOW):
    return Signer(KEYRING, clock=lambda: now)


def edge_signer(now=NOW):
    return EdgeSigner(EDGE_KEY, clock=lambda: now)


_verifier = Verifier(KEYRING.public_keys(), clock=lambda: NOW)
_edge = EdgeVerifier(EDGE_KEY.public_key(), clock=lambda: NOW)
_policy = Policy([Approver("zoe", vouched=[(EDGE_KEY.public_key(), WHO)])], threshold=1)
_counter = PolicyVerifier(_policy, clock=lambda: NOW)
_grants = GrantVerifier(KEYRING.public_keys(), clock=lambda: NOW)

# Each operation's domain, and the operation on the fixed request.
OPERATIONS = (
    ("answer-token", lambda text: _verifier.verify_answer_token(text, AT, QUESTION)),
    ("approval-token", lambda text: _verifier.verify_approval_token(text, AT, CALL)),
    ("answer", lambda text: _verifier.verify_answer(text, AT, QUESTION)),
    ("approval", lambda text: _verifier.verify_approval(text, AT, CALL)),
    ("approval", lambda text: _verifier.audit_decision(text, AT, CALL)),
    (
        "responder-assertion",
        lambda text: _edge.verify_responder_assertion(text, AT, CALL, DENIAL, WHO),
    ),
    ("vote", lambda text: _counter.verify_vote(text, AT, CALL)),
    ("grant", lambda text: _grants.verify_grant(text, SCOPE)),
    ("grant", lambda text: _grants.audit_grant(text, SCOPE)),
    ("grant-assertion", lambda text: _edge.verify_grant_assertion(text, AT, SCOPE, 3600, WHO)),
)

_answers = (Answer.select(0, 2, text="é"), Answer.decline(), Answer.time_out(), Answer.cancel())
_decisions = (Decision.approve(), Decision.approve(args={"amount": 5}), DENIAL, Decision.time_out())
_vouched = {"responder": WHO, "edge_kid": EDGE_KEY.public_key().kid}

# Every artifact that the key has signed, by domain.
ARTIFACTS = {
    "answer-token": [signer().mint_answer_token(AT, QUESTION)],
    "approval-token": [signer().mint_approval_token(AT, CALL)],
    "answer": [
        signer().sign_answer(AT, QUESTION, answer, responder=who)
        for answer in _answers
        for who in (None, WHO)
    ],
    "approval": [
        signer().sign_approval(AT, CALL, decision, **who)
        for decision in _decisions
        for who in ({}, _vouched)
    ],
    "responder-assertion": [
        edge_signer().sign_responder_assertion(AT, CALL, decision, WHO)
        for decision in _decisions[:3]
    ],
    "vote": [edge_signer().sign_vote(AT, CALL, each, WHO) for each in (Decision.approve(), DENIAL)],
    "grant": [signer().sign_grant(AT, SCOPE, ttl=3600, **who) for who in ({}, _vouched)],
    "grant-assertion": [edge_signer().sign_grant_assertion(AT, SCOPE, 3600, WHO)],
}


def outcome(verify, text):
    """The result and None, or None and the code. Any other exception is a finding."""
    try:
        return verify(text), None
    except VerificationError as error:
        code, message = error.code, str(error)
    assert message.isprintable(), f"a message holds raw input: {message!r}"
    return None, code


def read_item(data, at=0, depth=0):
    """The item at `at` and where it ends. Raises ValueError outside the format's CBOR."""
    if at >= len(data) or depth > 4:
        raise ValueError("cut short, or too deep")
    first, at = data[at], at + 1
    if first in (0xF4, 0xF5, 0xF6):
        return {0xF4: False, 0xF5: True, 0xF6: None}[first], at
    major, argument = divmod(first, 32)
    if major not in (0, 2, 3, 4) or argument > 27:
        raise ValueError("a type that the format does not use")
    if argument > 23:
        size = 1 << argument - 24
        argument, at = int.from_bytes(data[at : at + size]), at + size
        if argument < max(24, 1 << 4 * size):
            raise ValueError("not the shortest head")
    if at + (argument if major else 0) > len(data):
        raise ValueError("cut short")
    if major == 0:
        return argument, at
    if major == 4:
        items = []
        for _ in range(argument):
            item, at = read_item(data, at, depth + 1)
            items.append(item)
        return items, at
    content = data[at : at + argument]
    return content.decode() if major == 3 else content, at + argument
