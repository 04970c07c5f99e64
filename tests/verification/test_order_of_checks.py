"""Keys, time, and which code wins when several checks would fail."""

import sys
import time

import pytest

from answerseal import EdgeVerifier, KeySet, Question, ToolCall, Verifier
from answerseal._format import payloads
from answerseal._format.domains import SEALED
from tests.format.forge import (
    AT,
    ELSEWHERE,
    KEY,
    KID,
    OTHER_KEY,
    QUESTION,
    Parties,
    assemble,
    forge,
    header,
    invalid,
    parts,
    payload,
    public_jwk,
)
from tests.support import NOW

OPERATIONS = {domain.name: domain.name for domain in SEALED} | {"audit": "approval"}
SERVERS = [domain.name for domain in SEALED if domain.signed_by == "server"] + ["audit"]
HISTORY = ("answer", "audit")
each_operation = pytest.mark.parametrize("operation", OPERATIONS)
ANOTHER = {"question": Question("Other?", ["a", "b"]), "call": ToolCall("other", {})}


def key_set(**members):
    return KeySet.from_dict({"keys": [public_jwk(OTHER_KEY)]} | members)


def unsigned(text):
    return assemble(*parts(text)[:2], bytes(64))


@each_operation
def test_the_first_check_to_fail_gives_the_code(operation):
    name, early = OPERATIONS[operation], Parties(NOW - 61)
    stranger = header("other", "A" * 43)
    everything_wrong = unsigned(forge(name, b"\xff", protected=stranger))
    ladder = [
        ("too_large", everything_wrong + "=" * 262_144),
        ("malformed", everything_wrong + "AAAA"),
        ("wrong_domain", everything_wrong),
        ("unknown_key", unsigned(forge(name, b"\xff", key=OTHER_KEY))),
        ("bad_signature", unsigned(forge(name, b"\xff"))),
        ("malformed", forge(name, payload(name) + b"\0")),
        ("wrong_request" if name == "grant" else "wrong_occurrence", forge(name)),
    ]
    for code, text in ladder:
        assert early.code(operation, text, ELSEWHERE, **ANOTHER) == code
    assert early.code(operation, forge(name), AT, **ANOTHER) == "wrong_request"
    assert early.code(operation, forge(name)) == "not_yet_valid"


def test_a_denial_and_a_misfit_come_after_the_request_and_before_the_time():
    denial = forge("approval", verdict="deny", approved_digest=None)
    for name, text, code in [
        ("approval", denial, "not_approved"),
        ("answer", forge("answer", indices=[2]), "malformed"),
    ]:
        assert Parties().code(name, text, **ANOTHER) == "wrong_request"
        assert Parties(NOW - 61).code(name, text) == Parties(NOW + 300).code(name, text) == code


@each_operation
def test_no_payload_is_read_before_its_signature_holds(operation):
    def payload_code_run_for(text):
        files = []
        sys.setprofile(lambda frame, *_: files.append(frame.f_globals.get("__file__")))
        try:
            return parties.code(operation, text), payloads.__file__ in files
        finally:
            sys.setprofile(None)

    parties, text = Parties(), forge(OPERATIONS[operation])
    parties.code(operation, text)  # What is imported on first use is imported now.
    assert payload_code_run_for(unsigned(text)) == ("bad_signature", False)
    assert payload_code_run_for(text) == (None, True)


@each_operation
def test_a_known_kid_does_not_lend_its_name_to_another_key(operation):
    name = OPERATIONS[operation]
    parties = Parties(keys=key_set(keys=[public_jwk(KEY), public_jwk(OTHER_KEY)]))
    text = forge(name, key=OTHER_KEY, protected=header(name))
    assert parties.code(operation, text) == "bad_signature"


@pytest.mark.parametrize("operation", SERVERS)
def test_a_retired_key_vouches_for_history_only(operation):
    parties, text = (
        Parties(keys=key_set(retired_keys=[public_jwk(KEY)])),
        forge(OPERATIONS[operation]),
    )
    codes = parties.code(operation, text), parties.code(operation, unsigned(text))
    assert codes == ((None, "bad_signature") if operation in HISTORY else ("retired_key",) * 2)


@pytest.mark.parametrize("operation", SERVERS)
def test_a_revoked_key_vouches_for_nothing(operation):
    parties = Parties(keys=key_set(keys=[public_jwk(KEY)], revoked_kids=[KID]))
    assert parties.code(operation, forge(OPERATIONS[operation])) == "revoked_key"


@each_operation
@pytest.mark.parametrize("options", [{}, {"leeway": 0}, {"leeway": 600}], ids=str)
def test_leeway_forgives_an_early_clock_and_never_extends_an_expiry(operation, options):
    text, first = forge(OPERATIONS[operation]), NOW - options.get("leeway", 60)
    late = None if operation in HISTORY else "expired"
    moments = {
        first - 0.001: "not_yet_valid",
        first: None,
        NOW + 299.999: None,
        NOW + 300: late,
        NOW + 10**10: late,
    }
    parties = Parties(**options)
    for parties.clock.now, code in moments.items():
        assert parties.code(operation, text) == code


@each_operation
def test_a_signer_whose_clock_runs_two_seconds_ahead_is_accepted(operation):
    assert Parties().code(operation, Parties(NOW + 2).sign(OPERATIONS[operation])) is None


@pytest.mark.parametrize("leeway", [-1, 601, 1.5, True, None])
def test_leeway_is_bounded(leeway):
    with invalid("leeway"):
        Verifier(key_set(), leeway=leeway)
    with invalid("leeway"):
        EdgeVerifier(Parties().edge_key, leeway=leeway)


@each_operation
@pytest.mark.parametrize("now", [float("nan"), float("inf"), -1, NOW * 1000, None, str(NOW)])
def test_a_broken_clock_accepts_nothing(operation, now):
    with invalid("clock"):
        Parties(now).verify(operation, forge(OPERATIONS[operation]))


def test_a_clock_may_read_from_1970_to_the_year_9999():
    assert Parties(0).code("answer", forge("answer", issued_at=0)) is None
    assert Parties(253_402_300_799.5).code("answer", forge("answer")) is None
    with invalid("clock"):
        Parties(253_402_300_800).verify("answer", forge("answer"))


def test_the_default_clock_is_the_real_one():
    verifier, now = Verifier(key_set()), int(time.time())
    token = forge("answer-token", key=OTHER_KEY, issued_at=now, expires_at=now + 600)
    assert verifier.verify_answer_token(token, AT, QUESTION).issued_at == now


class Source:
    def __init__(self, keys):
        self.keys, self.asked = keys, []

    def keys_for(self, kid):
        self.asked.append(kid)
        return self.keys


def test_a_key_source_is_asked_every_time():
    source = Source(key_set())
    parties, text = Parties(keys=source), forge("answer")
    assert parties.code("answer", text) == "unknown_key"
    source.keys = key_set(keys=[public_jwk(KEY)])
    assert parties.code("answer", text) is None
    source.keys = key_set(revoked_kids=[KID])
    assert parties.code("answer", text) == "revoked_key"
    assert source.asked == [KID] * 3


def test_a_key_source_is_never_handed_what_is_no_kid():
    source = Source(key_set())
    text = forge("answer", protected=header("answer", "../\n".ljust(43, "A")))
    assert Parties(keys=source).code("answer", text) == "unknown_key"
    assert not source.asked


def test_a_key_source_must_give_a_key_set():
    with invalid("keys.keys_for()", "KeySet"):
        Parties(keys=Source({"keys": []})).verify("answer", forge("answer"))
