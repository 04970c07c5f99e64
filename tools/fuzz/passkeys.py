"""Passkey votes. An input is a whole vote, a browser's reply, or one part that is then signed.

A second reading of steps 2 to 5 predicts the exact code.
"""

import json
from hashlib import sha256

import cbor2
from nacl.signing import SigningKey

from answerseal import Decision, ToolCall
from answerseal.policy import Approver, Ballot, Passkey, Policy, PolicyVerifier
from tools.fuzz import common
from tools.fuzz.common import AT, CALL, NOW, read_item

WHOLE, PAYLOAD, AUTHENTICATOR_DATA, CLIENT_DATA, REPLY = _MODES = range(5)
RP_ID_HASH = sha256(b"ok.example").digest()

_LABEL, _ORIGIN = "answerseal/v1/passkey-vote", "https://ok.example"
_KEY = SigningKey(common.SEED)
_SPKI = bytes.fromhex("302a300506032b6570032100") + bytes(_KEY.verify_key)
_PASSKEY = Passkey(b"id", _SPKI, "ok.example", _ORIGIN)
_POLICY = Policy([Approver("zoe", passkeys=[_PASSKEY])], threshold=1)
_VERIFIER = PolicyVerifier(_POLICY, clock=lambda: NOW)
_FIELDS = [NOW, NOW + 60, bytes.fromhex(AT.id), CALL._digest, "deny", "Zoë said no", bytes(16)]
_PAYLOAD, _DATA = cbor2.dumps(_FIELDS), RP_ID_HASH + b"\x05" + bytes(4)


def _challenge(payload):
    return common.encode(sha256(cbor2.dumps([_LABEL, payload])).digest())


def client_data(payload=_PAYLOAD):
    members = {"type": "webauthn.get", "challenge": _challenge(payload), "origin": _ORIGIN}
    return json.dumps(members | {"crossOrigin": False}).encode()


def _items(payload=_PAYLOAD, data=_DATA, client=None):
    client = client_data(payload) if client is None else client
    signature = _KEY.sign(data + sha256(client).digest()).signature
    return [_LABEL, _PASSKEY.id.encode(), payload, data, client, signature]


_VOTE = cbor2.dumps(_items())


def seeds():
    names = "authenticatorData", "clientDataJSON", "signature"
    response = dict(zip(names, map(common.encode, _items()[3:]), strict=True))
    reply = json.dumps({"id": common.encode(b"id"), "response": response}).encode()
    for mode, seed in zip(_MODES, (_VOTE, _PAYLOAD, _DATA, client_data(), reply), strict=True):
        yield bytes([mode]) + seed
    yield bytes([CLIENT_DATA]) + b'\xef\xbb\xbf{"topOrigin":[1e2,"\\u00e9"],' + client_data()[1:]


def run(data):
    if not data:
        return
    mode, given = data[0] % len(_MODES), data[1:]
    if mode == REPLY:
        ballot = Ballot.parse(common.encode(_PAYLOAD))
        vote, _ = common.outcome(lambda reply: ballot.vote(reply, [_PASSKEY]), given)
        assert vote in (None, common.encode(_VOTE)), "made a vote that the key never signed"
    elif mode == WHOLE:
        if not given.startswith(b"\xd2"):
            assert _verify(given)[1] == _layout_code(given)
    elif mode == PAYLOAD:
        _check_payload(given)
    elif mode == AUTHENTICATOR_DATA:
        assert _verify(cbor2.dumps(_items(data=given)))[1] == _authenticator_code(given)
    else:
        assert _verify(cbor2.dumps(_items(client=given)))[1] == _client_code(given)


def _verify(raw):
    return common.outcome(lambda text: _VERIFIER.verify_vote(text, AT, CALL), common.encode(raw))


def _layout_code(raw):
    try:
        items, end = read_item(raw)
    except ValueError:
        return "malformed"
    if end != len(raw) or type(items) is not list or [*map(type, items)] != [str] + [bytes] * 5:
        return "malformed"
    if len(items[1]) != 43 or len(items[3]) < 37:
        return "malformed"
    if items[0] != _LABEL:
        return "wrong_domain"
    if items[1] != _PASSKEY.id.encode():
        return "unknown_key"
    return None if raw == _VOTE else "bad_signature"


def _check_payload(payload):
    vote, code = _verify(cbor2.dumps(_items(payload)))
    if code != "malformed":
        items, _ = read_item(payload)
        assert cbor2.dumps(items) == payload, "step 6 passed a second spelling"
    if vote is not None:
        decision, ttl = Decision(vote.verdict, reason=vote.reason), vote.expires_at - vote.issued_at
        ballot = Ballot(AT, CALL, decision, ttl=ttl, clock=lambda: vote.issued_at)
        again = common.decode(ballot.to_text())
        assert again[:-16] == payload[:-16], "accepted what a ballot would not write"


def _authenticator_code(data):
    if len(data) < 37:
        return "malformed"
    if data[:32] != RP_ID_HASH:
        return "wrong_origin"
    present, _, verified, eligible, backed_up = (data[32] >> bit & 1 for bit in range(5))
    if not present or not verified:
        return "user_not_verified"
    return "malformed" if backed_up > eligible else None


def _client_code(client):
    try:
        # The format holds client data to the rules of arguments, which have a target of their own.
        text = client.decode("utf-8-sig")
        ToolCall("client data", text)
        members = json.loads(text)
    except ValueError:
        return "bad_signature"
    if (members.get("type"), members.get("challenge")) != ("webauthn.get", _challenge(_PAYLOAD)):
        return "bad_signature"
    framed = "topOrigin" in members or json.dumps(members.get("crossOrigin", False)) != "false"
    return "wrong_origin" if framed or members.get("origin") != _ORIGIN else None
