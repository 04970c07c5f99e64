"""Steps 1 to 5 on unsigned input. A second reader of the layout predicts the exact code."""

from answerseal._format import envelope
from answerseal._format.passkey_vote import is_passkey_vote
from tools.fuzz import common
from tools.fuzz.common import ARTIFACTS, OPERATIONS, read_item

_KID = common.KEYRING.public_keys().kids[0].encode()


def seeds():
    for number, (domain, _) in enumerate(OPERATIONS):
        for text in ARTIFACTS[domain][:2]:
            yield bytes([number, 0]) + common.decode(text)
            yield bytes([number, 1]) + text.encode()


def run(data):
    if len(data) < 2:
        return
    domain, verify = OPERATIONS[data[0] % len(OPERATIONS)]
    text = common.as_text(data[2:]) if data[1] & 1 else common.encode(data[2:])
    if domain == "vote" and is_passkey_vote(text):
        return  # The target `passkeys` has the oracle for that layout.
    _, code = common.outcome(verify, text)
    claimed, peek_code = common.outcome(envelope.peek, text)
    try:
        kid, typ, payload = _layout(text)
    except ValueError:
        assert code == peek_code == "malformed", (code, peek_code)
        return
    assert peek_code == "wrong_domain" or (claimed[0].typ, *claimed[1:]) == (typ, kid, payload)
    if typ != f"application/vnd.answerseal.{domain}.v1+cose":
        assert code == "wrong_domain", code
    elif kid != _KID:
        assert code == "unknown_key", code
    elif text in ARTIFACTS[domain]:
        assert code in (None, "wrong_request", "not_approved"), code
    else:
        assert code == "bad_signature", code


def _layout(text):
    raw = common.decode(text)
    if common.encode(raw) != text or raw[:3] != b"\xd2\x84\x58":
        raise ValueError
    protected, at = read_item(raw, 2)
    payload, signature_at = read_item(raw, at + 1)
    signature, end = read_item(raw, signature_at)
    typ, typ_end = read_item(protected, 50)
    if (
        (raw[at], end, typ_end) != (0xA0, len(raw), len(protected))
        or protected[:6] + protected[49:50] != b"\xa3\x01\x27\x04\x58\x2b\x10"
        or (type(typ), type(payload), type(signature)) != (str, bytes, bytes)
        or len(signature) != 64
    ):
        raise ValueError
    return protected[6:49], typ, payload
