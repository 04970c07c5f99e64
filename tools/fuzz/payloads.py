"""Steps 6 to 10. Each input is signed with the trusted key, so the payload decoder sees it."""

import cbor2
from nacl.signing import SigningKey

from answerseal import Answer, Decision
from tools.fuzz import common
from tools.fuzz.common import ARTIFACTS, AT, CALL, OPERATIONS, QUESTION

_KEY = SigningKey(common.SEED)


def _parts(text):
    return cbor2.loads(common.decode(text)).value


_HEADERS = {domain: _parts(texts[0])[0] for domain, texts in ARTIFACTS.items()}


def seeds():
    for number, (domain, _) in enumerate(OPERATIONS):
        for text in ARTIFACTS[domain]:
            yield bytes([number]) + _parts(text)[2]


def run(data):
    if not data:
        return
    domain, verify = OPERATIONS[data[0] % len(OPERATIONS)]
    header, payload = _HEADERS[domain], data[1:]
    signed = cbor2.dumps(["Signature1", header, f"answerseal/v1/{domain}".encode(), payload])
    text = common.encode(b"\xd2" + cbor2.dumps([header, {}, payload, _KEY.sign(signed).signature]))
    result, code = common.outcome(verify, text)
    assert code not in ("too_large", "wrong_domain", "unknown_key", "bad_signature"), code
    if code != "malformed":
        items, _ = common.read_item(payload)
        assert cbor2.dumps(items) == payload, "step 6 passed a second spelling"
    # An edited record holds the digest of a call that we do not have, so it cannot be made again.
    # Nor can a grant that was given at another occurrence.
    is_foreign = getattr(result, "occurrence_id", AT.id) != AT.id
    if result is not None and not getattr(result, "edited", False) and not is_foreign:
        assert _sign_again(domain, result) == text, "accepted what the signer would not write"


def _sign_again(domain, result):
    signer = common.signer(result.issued_at)
    if domain == "answer":
        chosen = () if result.state == "timed_out" else result.indices
        answer = Answer(result.state, chosen, result.text)
        return signer.sign_answer(AT, QUESTION, answer, responder=result.responder)
    ttl = result.expires_at - result.issued_at
    if domain == "answer-token":
        return signer.mint_answer_token(AT, QUESTION, ttl=ttl)
    if domain == "approval-token":
        return signer.mint_approval_token(AT, CALL, ttl=ttl)
    if domain == "approval":
        decision = Decision(getattr(result, "verdict", "approve"), reason=result.reason)
        who = {"responder": result.responder, "edge_kid": result.edge_kid}
        return signer.sign_approval(AT, CALL, decision, ttl=ttl, **who)
    if domain == "grant":
        who = {"responder": result.responder, "edge_kid": result.edge_kid}
        return signer.sign_grant(AT, common.SCOPE, ttl=ttl, **who)
    edge = common.edge_signer(result.issued_at)
    if domain == "grant-assertion":
        return edge.sign_grant_assertion(AT, common.SCOPE, 3600, common.WHO, ttl=ttl)
    if domain == "vote":
        decision = Decision(result.verdict, reason=result.reason)
        return edge.sign_vote(AT, CALL, decision, result.responder, ttl=ttl)
    return edge.sign_responder_assertion(AT, CALL, common.DENIAL, result.responder, ttl=ttl)
