import hmac
from base64 import b32hexencode
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from hypothesis import given
from hypothesis import strategies as st
from nacl.signing import SigningKey

from answerseal import Question, ToolCall, VerificationError
from answerseal._format.domains import DOMAINS
from answerseal.signing import Keyring, Signer
from tests.format.forge import (
    AT,
    CALL,
    ELSEWHERE,
    KEY,
    KID,
    OTHER_KEY,
    QUESTION,
    Parties,
    forge,
    invalid,
    keyring_of,
    kid_of,
    refused,
    unb64,
)
from tests.model.strategies import calls, occurrences, questions
from tests.support import NOW, Clock

DIGITS = "0123456789abcdefghijklmnopqrstuv"
each_request = pytest.mark.parametrize("asked", [QUESTION, CALL], ids=["question", "call"])


def specified(at, asked, *, key=KEY, expires_at=NOW + 900, whole_id=None):
    """A compact token as docs/format.md gives it."""
    kind, name = (1, "answer") if isinstance(asked, Question) else (2, "approval")
    head = bytes([kind]) + unb64(kid_of(key))[:2] + expires_at.to_bytes(4) + at._digest[:12]
    secret = HKDF(SHA256(), 32, None, f"answerseal/v1/compact-{name}-token".encode())
    message = head + (whole_id or at._digest) + asked._digest
    mac = hmac.digest(secret.derive(bytes(key)), message, "sha256")
    return b32hexencode(head + mac[:16]).decode().lower()


def code(text, at=AT, asked=QUESTION, now=NOW):
    try:
        Signer(KEYRING, clock=Clock(now)).verify_compact_token(text, at, asked)
    except VerificationError as error:
        return error.code
    return None


KEYRING = keyring_of(KEY)


@given(occurrences, questions | calls)
def test_a_token_is_the_specified_56_characters(at, asked):
    token = Parties().signer.mint_compact_token(at, asked)
    assert token == specified(at, asked)
    assert len(token) == 56
    assert code(token, at, asked) is None


@each_request
def test_the_result_holds_what_was_minted(asked):
    result = Parties().signer.verify_compact_token(specified(AT, asked), AT, asked)
    assert (result.occurrence, result.expires_at, result.kid) == (AT, NOW + 900, KID)


def test_the_first_check_to_fail_gives_the_code():
    other, late = Question("Other?"), NOW + 900
    stranger = specified(ELSEWHERE, CALL, key=OTHER_KEY)
    assert code(stranger + "0", now=late) == "malformed"
    assert code(stranger, now=late) == "wrong_domain"
    assert code(specified(ELSEWHERE, other, key=OTHER_KEY), now=late) == "unknown_key"
    assert code(specified(ELSEWHERE, other), now=late) == "wrong_occurrence"
    assert code(specified(AT, other), now=late) == "bad_signature"
    assert code(specified(AT, QUESTION), now=late) == "expired"
    assert code(specified(AT, QUESTION), now=late - 0.001) is None


def test_neither_kind_passes_as_the_other_even_relabelled_and_with_the_same_digest():
    twin = ToolCall("f", {})
    vars(twin)["_digest"] = QUESTION._digest
    answer, approval = specified(AT, QUESTION), specified(AT, twin)
    assert code(answer, asked=twin) == code(approval) == "wrong_domain"
    assert code(approval[:2] + answer[2:], asked=twin) == "bad_signature"
    assert code(answer[:2] + approval[2:]) == "bad_signature"


def test_compact_and_signed_artifacts_never_pass_as_each_other():
    for domain in DOMAINS:
        assert code(forge(domain.name)) == "malformed"
        assert Parties().code(domain.name, specified(AT, QUESTION)) == "malformed"


@each_request
@pytest.mark.parametrize(
    "change",
    [
        {"tenant_id": "x"},
        {"conversation_id": "x"},
        {"turn_id": "x"},
        {"call_id": "x"},
        {"index": 1},
    ],
    ids=str,
)
def test_changing_any_one_id_fails(asked, change):
    assert code(specified(AT, asked), replace(AT, **change), asked) == "wrong_occurrence"


def test_the_mac_covers_more_of_the_id_than_the_token_shows():
    assert code(specified(AT, QUESTION, whole_id=AT._digest[:12] + bytes(20))) == "bad_signature"


@each_request
def test_every_changed_character_fails(asked):
    token = specified(AT, asked)
    for i, old in enumerate(token):
        for new in DIGITS.replace(old, ""):
            assert code(token[:i] + new + token[i + 1 :], asked=asked), (i, new)


def test_a_token_has_one_spelling():
    token = specified(AT, QUESTION)
    # Python's int() would read each of these as the same number.
    texts = [token.upper(), token + "\n", token[1:], "0" + token, token[1:] + " "]
    texts += [start + token[1:] for start in " +٠\ud800"] + [token[1] + "_" + token[2:]]
    for text in [*texts, "", token[:-1] + "w", token * 100_000]:
        assert code(text) == "malformed"


@given(st.text(st.characters()) | st.text(DIGITS, min_size=56, max_size=56))
def test_arbitrary_text_raises_only_our_own_error(text):
    assert code(text) is not None


def test_every_live_key_with_the_same_two_bytes_is_tried(monkeypatch):
    by_hint = {}
    for n in range(10_000):
        key = SigningKey(n.to_bytes(32))
        if (twin := by_hint.setdefault(unb64(kid_of(key))[:2], key)) is not key:
            break
    both = [keyring_of(each)._signing_key() for each in (key, twin)]
    monkeypatch.setattr(Keyring, "_compact_keys", lambda self, hint: both)
    signer = Signer(keyring_of(key), clock=Clock())
    for each in (key, twin):
        token = specified(AT, CALL, key=each)
        assert signer.verify_compact_token(token, AT, CALL).kid == kid_of(each)
        with refused("bad_signature"):
            signer.verify_compact_token(token, AT, ToolCall("other", {}))


def test_an_expiry_must_fit_in_four_bytes():
    last = 2**32 - 1
    token = Parties(last - 900).signer.mint_compact_token(AT, QUESTION)
    assert (code(token, now=last - 1), code(token, now=last)) == (None, "expired")
    with invalid("clock", "2106"):
        Parties(last - 899).signer.mint_compact_token(AT, QUESTION)
