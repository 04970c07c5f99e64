"""Steps 1 to 3: an artifact has one spelling."""

from string import ascii_letters, digits

import cbor2
import pytest

from answerseal._format import envelope
from answerseal._format.domains import ANSWER_TOKEN, SEALED
from tests.format.forge import (
    KEY,
    KID,
    Parties,
    assemble,
    b64,
    forge,
    header,
    parts,
    payload,
    refused,
    to_be_signed,
    unb64,
)
from tests.support import NOW

NAME = "answer-token"
HEADER, TOKEN = header(NAME), forge(NAME)
ALPHABET = ascii_letters + digits + "-_"
each_domain = pytest.mark.parametrize("domain", SEALED, ids=lambda domain: domain.name)


@each_domain
def test_our_bytes_are_those_that_a_stock_encoder_gives(domain):
    assert Parties().sign(domain.name) == forge(domain.name)


@pytest.mark.parametrize("size", [0, 1, 23, 24, 255, 256, 65535, 65536])
@pytest.mark.parametrize("filler", [b"\n", b"\x58\x40"])
def test_a_payload_of_any_size_and_content_is_sealed_and_unsealed(size, filler):
    body = (filler * size)[:size]
    text = envelope.seal(ANSWER_TOKEN, KID.encode(), body, lambda data: KEY.sign(data).signature)
    assert text == forge(NAME, body)
    protected, _, signature = parts(text)
    signed = signature + to_be_signed(NAME, protected, body)
    assert envelope.unseal(ANSWER_TOKEN, text) == (KID.encode(), signed, body)


@each_domain
def test_peeking_gives_what_an_artifact_claims(domain):
    assert envelope.peek(forge(domain.name)) == (domain, KID.encode(), payload(domain.name))


def test_peeking_refuses_what_it_does_not_know():
    with refused("wrong_domain"):
        envelope.peek(forge(NAME, protected=header("other")))
    with refused("malformed"):
        envelope.peek(TOKEN[:-3])


def test_an_artifact_has_262144_characters_at_most():
    most = forge(NAME, bytes(262_144 * 3 // 4 - 175))
    assert len(most) == 262_144
    assert len(envelope.unseal(ANSWER_TOKEN, most)[2]) > 196_000
    with refused("too_large", "262,144"):
        Parties().verify(NAME, most + "\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TOKEN + "=", "padding"),
        (TOKEN.replace("-", "+").replace("_", "/"), "'+' or '/'"),
        (TOKEN + "\n", "trailing newline"),
        (" " + TOKEN, "white space"),
    ],
    ids=["padding", "standard alphabet", "newline", "space"],
)
def test_other_base64_is_malformed_and_the_cause_is_named(text, cause):
    with refused("malformed", cause):
        Parties().verify(NAME, text)


def test_a_last_character_that_decodes_to_the_same_bytes_is_malformed():
    twins = {TOKEN[:-1] + c for c in ALPHABET if unb64(TOKEN[:-1] + c) == unb64(TOKEN)} - {TOKEN}
    assert twins
    assert {Parties().code(NAME, twin) for twin in twins} == {"malformed"}


def test_no_artifact_ends_in_a_character_that_mail_programs_drop():
    # A signature's last byte is the top of S, which is at most 0x10. Any length may come before.
    assert not {b64(bytes(n) + bytes([top]))[-1] for n in range(3) for top in range(17)} & {*"-_"}
    parties = Parties()
    for parties.clock.now in range(NOW, NOW + 40):
        for domain in SEALED:
            text = parties.sign(domain.name)
            assert unb64(text)[-1] <= 0x10
            assert text[-1].isalnum()


ENCODED = cbor2.dumps(HEADER)
TYP = cbor2.dumps(HEADER[16])
HEADERS = {
    "one more header": HEADER | {33: b""},
    "one more header first": {0: 0} | HEADER,
    "ES256": HEADER | {1: -7},
    "the newer name of Ed25519": HEADER | {1: -19},
    "no algorithm": {4: HEADER[4], 16: HEADER[16]},
    "no kid": {1: -8, 16: HEADER[16]},
    "no typ": {1: -8, 4: HEADER[4]},
    "another order": dict(reversed(HEADER.items())),
    "a text kid": HEADER | {4: KID},
    "a short kid": HEADER | {4: HEADER[4][1:]},
    "a long kid": HEADER | {4: HEADER[4] + b"A"},
    "a bytes typ": HEADER | {16: HEADER[16].encode()},
    "a numeric typ": HEADER | {16: 61},
    "typ under another label": {1: -8, 4: HEADER[4], 3: HEADER[16]},
    "a header of 256 bytes": HEADER | {16: "a" * 204},
    "empty": b"",
    "a trailing byte": ENCODED + b"\0",
    "a cut typ": ENCODED[:-1],
    "a long-form typ": ENCODED.replace(TYP, b"\x79\0" + TYP[1:]),
    "a long-form short typ": ENCODED.replace(TYP, b"\x78\x01a"),
    "a typ that is not UTF-8": ENCODED[:-1] + b"\xff",
    "a typ cut within a character": ENCODED[:-3] + b"\xf0\x9f\x98",
    "an indefinite map": b"\xbf" + ENCODED[1:] + b"\xff",
}


@pytest.mark.parametrize("change", HEADERS)
def test_a_validly_signed_artifact_with_another_header_is_malformed(change):
    assert Parties().code(NAME, forge(NAME, protected=HEADERS[change])) == "malformed"


RAW, BODY = unb64(TOKEN), cbor2.dumps(payload(NAME))
PROTECTED, PAYLOAD, SIGNATURE = parts(TOKEN)
ENVELOPES = {
    "no tag": RAW[1:],
    "another tag": b"\xd1" + RAW[1:],
    "a long-form tag": b"\xd8\x12" + RAW[1:],
    "five items": b"\xd2\x85" + RAW[2:] + b"\0",
    "four items under a head that says five": b"\xd2\x85" + RAW[2:],
    "an indefinite array": b"\xd2\x9f" + RAW[2:] + b"\xff",
    "a long-form header": b"\xd2\x84\x59\0" + RAW[3:],
    "an unprotected header": unb64(forge(NAME, unprotected={4: b"k"})),
    "an array for the unprotected map": RAW.replace(b"\xa0" + BODY, b"\x80" + BODY),
    "a long-form payload": RAW.replace(BODY, b"\x59\0" + BODY[1:]),
    "a longer-form payload": RAW.replace(BODY, b"\x5a\0\0\0" + BODY[1:]),
    "a long-form short payload": RAW.replace(BODY, b"\x58\x01\0"),
    "a payload with the wrong length": RAW.replace(BODY, b"\x58\x20" + BODY[2:]),
    "a text payload": RAW.replace(BODY, b"\x78" + BODY[1:]),
    "a chunked payload": RAW.replace(BODY, b"\x5f" + BODY + b"\xff"),
    "a detached payload": RAW.replace(BODY, b"\xf6"),
    "no payload": RAW.replace(BODY, b""),
    "a short signature": unb64(assemble(PROTECTED, PAYLOAD, SIGNATURE[1:])),
    "a long signature": unb64(assemble(PROTECTED, PAYLOAD, SIGNATURE + b"\0")),
    "a text signature": RAW[:-66] + b"\x78\x40" + SIGNATURE,
    "a long-form signature": RAW[:-66] + b"\x59\0\x40" + SIGNATURE,
    "a trailing newline byte": RAW + b"\n",
    "itself twice": RAW + RAW,
}


@pytest.mark.parametrize("change", ENVELOPES)
@pytest.mark.parametrize("expected", [NAME, "approval"])
def test_another_envelope_is_malformed_before_its_domain_counts(change, expected):
    assert Parties().code(expected, b64(ENVELOPES[change])) == "malformed"


def test_every_truncation_is_malformed():
    parties = Parties()
    assert {parties.code(NAME, TOKEN[:size]) for size in range(len(TOKEN))} == {"malformed"}


@pytest.mark.parametrize(
    "typ",
    ["", "a" * 23, "a" * 24, "a" * 203, "é\n\ufffd", HEADER[16].replace("v1", "v2")],
    ids=range(6),
)
def test_any_other_typ_is_the_wrong_domain(typ):
    with refused("wrong_domain", "expected answer-token, found another type or version"):
        Parties().verify(NAME, forge(NAME, protected=HEADER | {16: typ}))


def test_the_wrong_domain_is_named():
    with refused("wrong_domain", "expected answer-token, found approval"):
        Parties().verify(NAME, forge("approval"))


def test_a_kid_may_be_any_43_bytes_until_the_key_is_looked_up():
    text = forge(NAME, protected=HEADER | {4: b"\xff\n" * 21 + b"\0"})
    assert Parties().code(NAME, text) == "unknown_key"
    assert Parties().code("answer", text) == "wrong_domain"
