"""Making, changing and storing a policy. The vectors hold each rule; these hold the messages."""

import copy
import gzip
import json
import pickle
from dataclasses import FrozenInstanceError, replace
from enum import StrEnum

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed448, rsa

from answerseal import Responder
from answerseal.policy import Approver, Passkey, Policy
from answerseal.signing import EdgeKey
from tests.format.forge import invalid
from tests.policy.people import (
    ANN,
    BOB,
    CHAT,
    CY,
    LAPTOP,
    PHONE,
    TWO,
    account,
    in_chat,
    passkey_like,
)
from tests.support.authenticator import Authenticator, der

PASSKEY = LAPTOP.passkey


@pytest.mark.parametrize(
    ("dan", "cause"),
    [
        (Approver("dan", passkeys=[PASSKEY]), 'a passkey\'s public key with "ann"'),
        (Approver("dan", passkeys=[passkey_like(PASSKEY, origin="https://a.ok.example")]), '"ann"'),
        (Approver("dan", vouched=[(CHAT, account("bob"))]), 'external id with "bob"'),
        (Approver("dan", vouched=[(EdgeKey.generate().public_key(), account("bob"))]), '"bob"'),
    ],
)
def test_a_credential_that_two_people_share_is_refused_naming_both(dan, cause):
    with invalid('approvers["dan"]', cause):
        Policy([ANN, BOB, dan], threshold=1)


def test_a_name_listed_twice_is_refused_even_for_the_very_same_approver():
    with invalid('approvers["bob"]', "listed twice"):
        Policy([BOB, BOB], threshold=2)


@pytest.mark.parametrize("threshold", [0, 4, 101, True, 1.0, "2", None])
def test_a_threshold_is_a_whole_number_that_the_roster_can_meet(threshold):
    with invalid("threshold"):
        Policy([ANN, BOB, CY], threshold)


def test_a_roster_is_a_list_of_at_most_1000_approvers():
    with invalid("approvers", "1,000"):
        Policy([BOB] * 1001, 1)
    with invalid("approvers", "a list"):
        Policy(BOB, 1)
    with invalid("approvers[1]", "an Approver"):
        Policy([BOB, "cy"], 1)


@pytest.mark.parametrize(
    ("credentials", "field", "cause"),
    [
        ({}, "", "needs a passkey"),
        ({"passkeys": [PASSKEY] * 9, "vouched": BOB.vouched * 8}, "", "more than 16"),
        ({"passkeys": PASSKEY}, ".passkeys", "a list"),
        ({"passkeys": [PASSKEY, b"key"]}, ".passkeys[1]", "a Passkey"),
        ({"vouched": [(account("dan"), CHAT)]}, ".vouched[0]", "a pair"),
        ({"vouched": (CHAT, account("dan"))}, ".vouched[0]", "a pair"),
        ({"vouched": [(EdgeKey.generate(), account("dan"))]}, ".vouched[0]", "EdgePublicKey"),
    ],
)
def test_a_bad_approver_is_refused_by_name(credentials, field, cause):
    with invalid(f'approvers["dan"]{field}', cause):
        Approver("dan", **credentials)


@pytest.mark.parametrize("name", ["", None, 7, "x" * 4097])
def test_a_name_is_text_that_is_not_empty(name):
    with invalid("name"):
        Approver(name, passkeys=[PASSKEY])
    with invalid("name"):
        Approver.from_dict(BOB.to_dict() | {"name": name})


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("credential_id", "text", "bytes"),
        ("credential_id", b"", "1 to 1,023"),
        ("public_key", "text", "bytes"),
        ("public_key", b"junk", "DER"),
        ("public_key", der(ec.generate_private_key(ec.SECP384R1()).public_key()), "secp384r1"),
        ("public_key", der(ed448.Ed448PrivateKey.generate().public_key()), "P-256, Ed25519 or RSA"),
        ("public_key", der(rsa.RSAPublicNumbers(65537, 2**1024 - 1).public_key()), "1,024 bits"),
        ("public_key", der(rsa.RSAPublicNumbers(3, 2**2048 - 1).public_key()), "exponent"),
        ("public_key", bytes.fromhex("302a300506032b6570032100") + bytes(32), "subgroup"),
        ("rp_id", None, "a string"),
        ("rp_id", "OK.example", "lower-case"),
        ("rp_id", "https://ok.example", "no scheme"),
        ("origin", None, "a string"),
        ("origin", "https://ok.example/", "no closing slash"),
        ("origin", "http://ok.example", "https"),
        ("origin", "http://localhost:80", "default port"),
        ("origin", "https://other.example", "rp_id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_passkey_is_refused_with_the_cause(field, value, cause):
    with invalid(field, cause):
        passkey_like(PASSKEY, **{field: value})


@pytest.mark.parametrize("algorithm", ["ES256", "EdDSA", "RS256"])
def test_the_keys_type_fixes_the_algorithm(algorithm):
    assert Authenticator(algorithm).passkey.algorithm == algorithm


def test_without_keeps_the_threshold_and_the_original():
    assert TWO.without("cy") == Policy([ANN, BOB], threshold=2)
    assert Policy([ANN, BOB, CY], 1).without("ann", "cy").approvers == (BOB,)
    assert TWO.approvers == (ANN, BOB, CY)
    with invalid("threshold", "is 2, more than the number of approvers, which is 1"):
        TWO.without("ann", "bob")


@pytest.mark.parametrize("name", ["Cy", "cy ", "", ["cy"], None, CY])
def test_without_refuses_a_name_that_it_does_not_know(name):
    with invalid("name"):
        TWO.without(name)


def test_an_approver_is_found_by_name_passkey_or_responder():
    assert TWO.approver("bob") is BOB
    assert TWO.approver_for(PHONE.passkey) is ANN
    assert TWO.approver_for(replace(account("cy"), display_name="bob")) is CY
    assert TWO.approver_for(account("cy"), edge=CHAT) is CY
    assert TWO.approver_for(account("cy"), edge=EdgeKey.generate().public_key()) is None
    assert TWO.approver_for(account("eve")) is None
    assert TWO.approver_for(passkey_like(PASSKEY, origin="https://a.ok.example")) is None
    with invalid("credential"):
        TWO.approver_for("bob")
    with invalid("edge"):
        TWO.approver_for(account("cy"), edge=CHAT.kid)


def test_a_policy_survives_json_pickling_and_copying():
    named = Approver("Zoë", vouched=[(CHAT, Responder("mail", "", "zoe@ok.example", "Zoë"))])
    policy = Policy([ANN, named], threshold=2)
    copies = [
        Policy.from_dict(json.loads(json.dumps(policy.to_dict()))),
        Policy.from_json(policy.to_json()),
        pickle.loads(pickle.dumps(policy)),
        copy.deepcopy(policy),
    ]
    assert {*copies} == {policy}
    assert [each.approver_for(PASSKEY) for each in copies] == [ANN] * 4
    assert policy != Policy([ANN, named], threshold=1)
    assert Passkey.from_json(PASSKEY.to_json()) == PASSKEY


def test_a_policy_does_not_change_with_the_list_it_was_made_from():
    roster = [ANN, BOB]
    policy = Policy(roster, threshold=2)
    roster.append(CY)
    assert policy.approvers == (ANN, BOB)
    with pytest.raises(FrozenInstanceError):
        policy.threshold = 1


def test_reprs_are_short():
    assert repr(TWO) == "<Policy: 2 of 3 approvers>"
    assert repr(PASSKEY) == f"<Passkey {PASSKEY.id} at https://ok.example>"


def test_a_file_shows_a_reviewer_only_what_is_read():
    edge_key = {"kty": "OKP", "crv": "Ed25519", "x": CHAT.to_dict()["edge_key"]["x"]}
    vouched = {"provider": "slack", "scope": "T01", "external_id": "U-bob", "edge_key": edge_key}
    bob = {"name": "bob", "passkeys": [], "vouched": [vouched]}
    assert Policy([BOB], 1).to_json() == json.dumps({"threshold": 1, "approvers": [bob]}, indent=2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_as_people_save_it(tmp_path, encoding):
    policy = Policy([in_chat("Zoë"), ANN], threshold=2)
    text = json.dumps(policy.to_dict(), indent="\t", ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "policy.json").write_bytes(text.encode(encoding))
    assert Policy.load(tmp_path / "policy.json") == policy


@pytest.mark.parametrize(
    ("before", "after", "field", "cause"),
    [
        ('"threshold": 2', '"threshold": 2, "threshold": 1', "policy.threshold", "duplicate"),
        ('"threshold"', '"treshold"', "policy", 'unknown member "treshold"'),
        ('"name": "bob"', '"nom": "bob"', "approvers[1].name", "empty"),
        ('"name": "cy"', '"name": null', "approvers[2].name", "a string"),
        ('"approvers": [', '"approvers": ["ann", ', "approvers[0]", "an object"),
        ('"passkeys": []', '"passkey": []', 'approvers["bob"]', 'unknown member "passkey"'),
        ('"passkeys": []', '"passkeys": [7]', 'approvers["bob"].passkeys[0]', "an object"),
        ('"vouched": [', '"vouched": [7, ', 'approvers["ann"].vouched[0]', "an object"),
        ('"U-cy"', '""', 'approvers["cy"].vouched[0].external_id', "empty"),
        ('"x": "', '"x": "A', 'approvers["ann"].vouched[0].edge_key.x', "32 bytes"),
        ('"public_key": "', '"public_key": "+', 'approvers["ann"].passkeys[0].public_key', "'+'"),
        ('"https://ok.example"', '"ok.example"', 'approvers["ann"].passkeys[0].origin', "https"),
        ("{", "<<<<<<< HEAD\n{", "policy", "line 1, column 1"),
    ],
)
def test_a_mistake_in_a_file_is_named_with_its_place(tmp_path, before, after, field, cause):
    (tmp_path / "policy.json").write_text(TWO.to_json().replace(before, after, 1))
    with invalid(field, cause):
        Policy.load(tmp_path / "policy.json")


def test_a_passkeys_bytes_must_be_given_as_text():
    with invalid("credential_id", "base64url text"):
        Passkey.from_dict(PASSKEY.to_dict() | {"credential_id": [1, 2]})


@pytest.mark.parametrize("entry", [["name"], {"passkeys": []}])
def test_an_entry_is_an_object_with_a_name(entry):
    with invalid("approver", '"name"'):
        Approver.from_dict(entry)


@pytest.mark.parametrize("listed", [None, "ann", {"name": "ann"}, [None] * 1001])
def test_a_files_approvers_are_counted_before_any_is_read(listed):
    with invalid("approvers"):
        Policy.from_dict({"threshold": 1, "approvers": listed})


def test_a_file_that_is_not_text_is_named_as_the_policy(tmp_path):
    (tmp_path / "policy.json").write_bytes(gzip.compress(TWO.to_json().encode(), mtime=0))
    with invalid("policy", "not UTF-8"):
        Policy.load(tmp_path / "policy.json")


def test_a_policy_file_may_be_larger_than_a_key_file(tmp_path):
    (tmp_path / "policy.json").write_text(" " * 2**20 + TWO.to_json())
    assert Policy.load(tmp_path / "policy.json") == TWO


def test_a_passkey_keeps_plain_strings_whatever_it_was_given():
    site = StrEnum("Site", {"ID": "ok.example", "ORIGIN": "https://ok.example"})
    passkey = passkey_like(PASSKEY, rp_id=site.ID, origin=site.ORIGIN)
    assert (type(passkey.rp_id), type(passkey.origin), passkey) == (str, str, PASSKEY)


def test_a_missing_file_is_named(tmp_path):
    with invalid("policy", "absent.json"):
        Policy.load(tmp_path / "absent.json")
