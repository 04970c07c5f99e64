"""The fuzz targets without atheris: their seeds pass, and their oracles catch a planted fault."""

import importlib
import json
from types import SimpleNamespace

import pytest

from answerseal import ToolCall
from answerseal._encoding import base64url
from answerseal._format import compact, merkle, payloads
from answerseal._rules import shell
from answerseal._verification import jwk
from answerseal.policy import _policy, _webauthn
from tests.support import accelerator
from tools.fuzz import TARGETS, common


def target(name):
    if name == "signatures":
        accelerator()
    return importlib.import_module(f"tools.fuzz.{name}")


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_and_their_neighbours_break_no_oracle(name):
    seeds = list(target(name).seeds())
    assert seeds
    for seed in seeds:
        for data in (seed, seed[:-1], seed + b"\0", seed[:1], b""):
            target(name).run(data)


def assert_caught(name, data, plant):
    target(name).run(data)
    plant()
    with pytest.raises(AssertionError):
        target(name).run(data)


def first_seed(name):
    return next(iter(target(name).seeds()))


def test_a_lax_base64_decoder_is_caught(monkeypatch):
    padded = b"\0\1" + common.ARTIFACTS["answer-token"][0].encode() + b"="
    assert_caught(
        "envelope", padded, lambda: monkeypatch.setattr(base64url, "decode", common.decode)
    )


def test_a_payload_reader_that_forgives_trailing_bytes_is_caught(monkeypatch):
    def lax(payload):
        return payloads.TokenPayload(*common.read_item(payload)[0])

    data = first_seed("payloads") + b"\0"
    assert_caught("payloads", data, lambda: monkeypatch.setattr(payloads, "read_token", lax))


def test_a_compact_decoder_that_takes_capitals_is_caught(monkeypatch):
    strict = compact.decode
    data = b"\2" + compact.encode(first_seed("compact")[1:]).upper().encode()
    assert_caught(
        "compact", data, lambda: monkeypatch.setattr(compact, "decode", lambda t: strict(t.lower()))
    )


def test_rounding_a_big_integer_is_caught(monkeypatch):
    def rounding(name, text):
        return ToolCall(name, text.replace("993", "992"))

    assert_caught(
        "arguments",
        b'{"id":9007199254740993}',
        lambda: monkeypatch.setattr(target("arguments"), "ToolCall", rounding),
    )


def test_taking_a_small_order_key_is_caught(monkeypatch):
    data = b'\0{"keys":[{"kty":"OKP","crv":"Ed25519","x":"AQ%s"}]}' % (b"A" * 41)
    assert_caught("keys", data, lambda: monkeypatch.setattr(jwk, "checked", lambda key, _: key))


def test_taking_the_last_of_two_members_in_client_data_is_caught(monkeypatch):
    passkeys = target("passkeys")
    data = bytes([passkeys.CLIENT_DATA]) + b'{"origin":"x",' + passkeys.client_data()[1:]
    assert_caught(
        "passkeys", data, lambda: monkeypatch.setattr(_webauthn, "_client_data", json.loads)
    )


def test_ignoring_user_verification_is_caught(monkeypatch):
    passkeys = target("passkeys")
    data = bytes([passkeys.AUTHENTICATOR_DATA]) + passkeys.RP_ID_HASH + b"\x01" + bytes(4)
    assert_caught("passkeys", data, lambda: monkeypatch.setattr(_webauthn, "_VERIFIED", 0x01))


def test_a_policy_in_which_two_people_share_an_identity_is_caught(monkeypatch):
    data = first_seed("policies").replace(b"U43", b"U42")
    assert_caught(
        "policies", data, lambda: monkeypatch.setattr(_policy, "_reserve", lambda *_: None)
    )


def test_a_proof_check_that_ignores_extra_hashes_is_caught(monkeypatch):
    def lax(old_size, old_root, size, root, proof):
        return old_root == root

    data = b"\3\6" + bytes(32)
    assert_caught("log", data, lambda: monkeypatch.setattr(merkle, "extends", lax))


@pytest.mark.parametrize("line", [b"ls & touch x", b'echo "$x"', b"ls # a"])
def test_a_shell_line_that_is_split_at_blanks_alone_is_caught(monkeypatch, line):
    def lax(line):
        return [tuple(each.split()) for each in line.splitlines()]

    assert_caught("shell", line, lambda: monkeypatch.setattr(shell, "split", lax))


def test_a_table_that_takes_a_key_of_small_order_is_caught(monkeypatch):
    signatures = target("signatures")
    data = bytes([signatures.SMALL, 0, signatures.HONEST, 0, 0, 0, 0, 0])
    lax = SimpleNamespace(holds=lambda signed: True)
    assert_caught(
        "signatures", data, lambda: monkeypatch.setattr(signatures, "table_of", lambda _: lax)
    )
