"""Compact tokens. The standard library's base32hex predicts the exact code."""

from base64 import b32hexdecode, b32hexencode

from answerseal._format import compact
from tools.fuzz import common
from tools.fuzz.common import AT, CALL, NOW, QUESTION

_SIGNER = common.signer()
_REQUESTS = (QUESTION, CALL)
# For each request, a live token and one that has just expired.
_TOKENS = [
    [common.signer(now).mint_compact_token(AT, request, ttl=900) for now in (NOW, NOW - 900)]
    for request in _REQUESTS
]


def seeds():
    for number, tokens in enumerate(_TOKENS):
        for token in tokens:
            yield bytes([number]) + b32hexdecode(token.upper())
            yield bytes([number | 2]) + token.encode()


def run(data):
    if not data:
        return
    number = data[0] & 1
    text = common.as_text(data[1:]) if data[0] & 2 else b32hexencode(data[1:]).decode().lower()
    request = _REQUESTS[number]
    _, code = common.outcome(lambda token: _SIGNER.verify_compact_token(token, AT, request), text)
    assert code == _expected(text, *_TOKENS[number]), code
    if code != "malformed":
        assert compact.encode(compact.decode(text)) == text


def _expected(text, live, expired):
    if len(text) != 56 or not set(text) <= set("0123456789abcdefghijklmnopqrstuv"):
        return "malformed"
    raw, good = b32hexdecode(text.upper()), b32hexdecode(live.upper())
    for start, end, code in ((0, 1, "wrong_domain"), (1, 3, "unknown_key")):
        if raw[start:end] != good[start:end]:
            return code
    if raw[7:19] != good[7:19]:
        return "wrong_occurrence"
    return {live: None, expired: "expired"}.get(text, "bad_signature")
