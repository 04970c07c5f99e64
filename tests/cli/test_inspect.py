import pytest

from answerseal._encoding import cbor
from answerseal._format import domains, envelope
from tests.cli.shell import json_lines, run
from tests.format.forge import PASSKEY, WHO, forge


def forged(payload, domain=domains.ANSWER_TOKEN, kid=b"k" * 43):
    return envelope.seal(domain, kid, payload, lambda _: bytes(64))


@pytest.mark.parametrize("domain", domains.DOMAINS, ids=lambda domain: domain.name)
def test_every_field_of_every_domain_is_shown_and_marked_unverified(at, domain):
    artifact = forge(domain.name)
    [shown] = json_lines(run("inspect", "--json", artifact))
    claims = shown.pop("unverified")
    assert shown == {"verified": False}
    assert list(claims) == ["domain", "kid", *domain.fields]
    assert (claims["domain"], claims["occurrence_id"]) == (domain.name, at.id)
    assert run("inspect", "-", stdin=artifact).stdout.startswith(f"UNVERIFIED {domain.name}:")


def test_a_vote_shows_whom_it_claims_to_come_from():
    def claims(name):
        return json_lines(run("inspect", "--json", forge(name)))[0]["unverified"]

    assert claims("vote")["responder"] == WHO.to_dict()
    assert (claims("passkey-vote")["kid"], claims("passkey-vote")["nonce"]) == (
        PASSKEY.id,
        "0" * 32,
    )
    assert "malformed" in run("inspect", forge("passkey-vote")[:-4]).stderr


def test_a_compact_token_shows_what_the_formats_worked_example_put_in_it():
    token = "07a82qq9qm271uvuiejnefo3irqbanirkd3c57mcl0f17s5ihvomld4r"
    assert json_lines(run("inspect", "--json", token))[0]["unverified"] == {
        "domain": "compact-answer-token",
        "key_hint": "d481",
        "expires_at": 1_800_000_900,
        "occurrence_id_prefix": "70fbfe93a7773f0396f4b55e",
    }
    assert "2027-01-15 08:15:00 UTC" in run("inspect", token).stdout
    assert "56 characters" in run("inspect", token[:-1]).stderr
    assert "wrong_domain" in run("inspect", "v" + token[1:]).stderr


def test_a_forged_kid_and_a_time_past_every_calendar_are_shown_safely():
    payload = cbor.encode([2**64 - 2, 2**64 - 1, bytes(32), bytes(32)])
    result = run("inspect", forged(payload, kid=b"\x1b\x9b\xff" + b"k" * 40))
    assert result.exit_code == 0
    assert r"\u001b\u009b" in result.stdout
    assert "after the year 9999" in result.stdout


def denial_with(reason):
    """An approval, well formed but for the CBOR given as its reason."""
    payload = cbor.encode([1, 2, bytes(32), bytes(32), "deny", None, "REASON", None, None])
    return forged(payload.replace(cbor.text_string("REASON"), reason), domains.APPROVAL)


@pytest.mark.parametrize("foreign", ["d823612e", "81d823612e", "a10101", "9fff"])
def test_tags_and_maps_are_malformed(foreign):
    assert run("inspect", denial_with(bytes.fromhex(foreign))).exit_code == 1
    assert run("inspect", denial_with(b"\x60")).exit_code == 0


@pytest.mark.parametrize(
    "reason",
    [b"\x81" * 150_000, b"\x9b" + b"\x7f" * 8, b"\x9a\x7f\xff\xff\xff", b"\x5b" + b"\xff" * 8],
    ids=["deep", "array of 2^63", "array of 2^31", "string of 2^64"],
)
def test_a_field_that_only_claims_to_be_huge_or_is_very_deep_is_malformed(reason):
    result = run("inspect", "--json", "-", stdin=denial_with(reason))
    assert (result.exit_code, json_lines(result)[0]["code"]) == (1, "malformed")


def test_no_first_byte_of_a_field_gives_a_traceback():
    for first in range(256):
        for rest in (b"", b"a", b"ab", b"a" * 8):
            assert run("inspect", denial_with(bytes([first]) + rest)).exit_code in (0, 1)
