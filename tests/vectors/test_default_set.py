"""What the committed vectors promise: that they hold, what they cover, and that they stay."""

import hmac
import json
import re
import shutil
from base64 import b32hexdecode, b64encode, urlsafe_b64decode
from hashlib import sha256
from itertools import permutations

import cbor2
import pytest
import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from answerseal import Answer, Decision, Occurrence, Question, Responder, ToolCall
from answerseal._format.checkpoint import Head
from answerseal._format.compact import KINDS
from answerseal._format.domains import DOMAINS
from answerseal.grants import Scope
from answerseal.signing import EdgeKey, EdgeSigner, Keyring, Signer
from answerseal.signing._checkpoint import sign_checkpoint
from answerseal.signing._key import PrivateKey
from answerseal.vectors import check, generate
from answerseal.vectors._schema import CODES, OPERATIONS
from tests.support import ROOT
from tests.vectors.support import VECTORS, cases
from vectors import release

PASSKEY_VOTE = "passkey_id", "payload", "authenticator_data", "client_data_json", "signature"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def traced():
    for case in cases():
        if "result" in case["expect"]:
            yield case, {name: bytes.fromhex(data) for name, data in case["trace"].items()}


def test_regenerating_gives_the_committed_bytes(tmp_path):
    generate(tmp_path)
    ours, committed = contents(tmp_path), contents(VECTORS)
    assert sorted(ours) == sorted(committed)
    assert [name for name in ours if ours[name] != committed[name]] == [], "run `make vectors`"


def test_the_library_passes_every_vector():
    report = check(VECTORS)
    assert report.failures == ()
    assert report.passed == len(release.released(VECTORS.parent))


def test_every_case_is_released_and_as_it_was_released():
    assert release.digests(VECTORS) == release.released(VECTORS.parent)


def test_releasing_only_appends(tmp_path):
    first, *rest = (VECTORS.parent / "released.txt").read_text().splitlines(keepends=True)
    (tmp_path / "released.txt").write_text("".join(rest))
    release.release(tmp_path)
    assert (tmp_path / "released.txt").read_text() == "".join([*rest, first])
    assert contents(tmp_path / "v1") == contents(VECTORS)


@pytest.mark.parametrize("name", ["valid/verify_answer/plain", "valid/since/dropped"])
def test_releasing_refuses_to_change_or_drop_a_case(tmp_path, name):
    (tmp_path / "released.txt").write_text(f"{'0' * 16} {name}\n")
    with pytest.raises(SystemExit, match=name):
        release.release(tmp_path)
    assert not (tmp_path / "v1").exists()


def test_a_checkout_keeps_the_bytes():
    assert re.search(r"^vectors/v1/\*\* -text", (ROOT / ".gitattributes").read_text(), re.M)


def test_every_code_and_every_operation_appears():
    seen = {case["expect"].get("code") for case in cases()}
    assert seen == {*CODES, None}
    for accepted in (True, False):
        seen = {case["operation"] for case in cases() if ("result" in case["expect"]) is accepted}
        assert seen == set(OPERATIONS)


def test_every_ordered_pair_of_domains_is_refused():
    pairs = set()
    for case in [*cases("domains"), *cases("votes"), *cases("grants")]:
        if case["id"].endswith("-as-it-is") and "compact" not in case["id"]:
            assert "code" in case["expect"]
            offered = cbor2.loads(urlsafe_b64decode(case["input"]["artifact"] + "=="))
            source = offered[0] if type(offered) is list else cbor2.loads(offered.value[0])[16]
            pairs.add((re.search(r"(?:v1/|answerseal\.)([a-z-]+)", source)[1], domain_of(case)))
    assert pairs == set(permutations([domain.name for domain in DOMAINS], 2))


def domain_of(case):
    """A case of `verify_vote` expects the kind of vote that its policy has a credential for."""
    approvers = case["input"].get("policy", {"approvers": [{}]})["approvers"]
    return "passkey-vote" if "passkeys" in approvers[0] else OPERATIONS[case["operation"]].domain


def test_every_ordered_pair_of_compact_kinds_is_refused():
    pairs = set()
    for case in cases("compact", "verify_compact_token"):
        if case["expect"] == {"code": "wrong_domain"}:
            offered = b32hexdecode(case["input"]["artifact"].upper())[0]
            pairs.add((offered, 1 if case["input"]["question"] else 2))
    assert pairs >= set(permutations(KINDS, 2))


def test_files_are_ascii_small_and_safe_for_javascript():
    def exact(digits):
        assert abs(int(digits)) < 2**53
        return int(digits)

    files = contents(VECTORS)
    for data in files.values():
        json.loads(data.decode("ascii"), parse_int=exact, parse_constant=pytest.fail)
    assert sum(map(len, files.values())) < 4_000_000


def test_lone_surrogates_stay_in_their_own_file():
    texts = {path.name: json.loads(path.read_bytes()) for path in VECTORS.iterdir()}
    lone = re.compile("[\ud800-\udfff]")
    found = [name for name in texts if lone.search(json.dumps(texts[name], ensure_ascii=False))]
    assert found == ["surrogates.json"]


def test_the_manual_names_every_operation_and_member():
    manual = (ROOT / "docs" / "vectors.md").read_text()
    names = set(OPERATIONS)
    for operation in OPERATIONS.values():
        names |= {*operation.inputs, *operation.results}
    names |= {name.removeprefix("edited_") for _, trace in traced() for name in trace}
    assert {name for name in names if f"`{name}`" not in manual} == set()


def test_each_traced_step_follows_from_the_one_before():
    hashed = {
        "thumbprint_preimage": "thumbprint",
        "occurrence_preimage": "occurrence_id",
        "question_preimage": "question_digest",
        "canonical_args": "args_hash",
        "call_preimage": "call_digest",
        "edited_canonical_args": "edited_args_hash",
        "edited_call_preimage": "edited_call_digest",
        "challenge_preimage": "challenge",
        "scope_preimage": "scope_digest",
    }
    for case, trace in traced():
        for before in hashed.keys() & trace.keys():
            assert sha256(trace[before]).digest() == trace[hashed[before]]
        if "mac" in trace:
            assert (
                hmac.digest(trace["compact_key"], trace["mac_input"], "sha256")[:16] == trace["mac"]
            )
            assert b32hexdecode(case["input"]["artifact"].upper()) == trace["head"] + trace["mac"]
        elif "challenge" in trace:
            assert cbor2.loads(trace["challenge_preimage"])[1] == trace["payload"]
            signed = trace["authenticator_data"] + sha256(trace["client_data_json"]).digest()
            assert signed == trace["to_be_signed"]
            assert cbor2.loads(trace["envelope"])[1:] == [trace[name] for name in PASSKEY_VOTE]
            assert trace["envelope"] == urlsafe_b64decode(case["input"]["artifact"] + "==")
        elif "checkpoint_text" in trace:
            key = Ed25519PublicKey.from_public_bytes(trace["public_key"])
            key.verify(trace["signature"], trace["checkpoint_text"])
            line = b64encode(trace["key_hash"] + trace["signature"])
            assert trace["checkpoint_text"] in case["input"]["artifact"].encode()
            assert line in case["input"]["artifact"].encode()
        elif "artifact" in case["input"]:
            protected, payload, signature = trace["protected"], trace["payload"], trace["signature"]
            signed = cbor2.dumps(["Signature1", protected, trace["external_aad"], payload])
            assert signed == trace["to_be_signed"]
            Ed25519PublicKey.from_public_bytes(trace["public_key"]).verify(signature, signed)
            envelope = cbor2.dumps(cbor2.CBORTag(18, [protected, {}, payload, signature]))
            assert envelope == trace["envelope"]
            assert envelope == urlsafe_b64decode(case["input"]["artifact"] + "==")


def test_the_signer_writes_every_valid_artifact_byte_for_byte():
    signed = [(c, t) for c, t in traced() if "artifact" in c["input"] and "challenge" not in t]
    signed = [(c, t) for c, t in signed if "checkpoint_text" not in t]
    differing = [c["id"] for c, t in signed if sign(c, t) != c["input"]["artifact"]]
    assert differing == ["signatures/verify_answer_token/another-nonce"]


def test_the_signer_writes_a_checkpoint_byte_for_byte():
    [(case, trace)] = [each for each in traced() if each[0]["id"] == "log/verify_checkpoint/plain"]
    result, keyring = case["expect"]["result"], Keyring._of(PrivateKey(trace["private_key"]))
    head = Head(case["input"]["origin"], result["size"], bytes.fromhex(result["root"]))
    assert sign_checkpoint(keyring, head) == (case["input"]["artifact"], result["kid"])


def sign(case, trace):
    given, result, operation = case["input"], case["expect"]["result"], case["operation"]
    now = result.get("issued_at") or max(0, result["expires_at"] - 300)
    _, *ids = cbor2.loads(trace["occurrence_preimage"])
    named = zip(("tenant_id", "conversation_id", "turn_id", "call_id", "index"), ids, strict=True)
    key, at = PrivateKey(trace["private_key"]), Occurrence(**dict(named))
    signer = Signer(Keyring._of(key), clock=lambda: now)
    who = result.get("responder") or given.get("responder")
    who = who and Responder(**who)
    if "scope" in given:
        request = Scope(**given["scope"])
    elif given.get("question"):
        request = Question(**given["question"])
    else:
        request = ToolCall(given["call"]["name"], trace["canonical_args"].decode())
    if operation == "verify_answer":
        indices = () if result["state"] == "timed_out" else result["indices"]
        answer = Answer(result["state"], indices, result["text"])
        return signer.sign_answer(at, request, answer, responder=who)
    ttl = result["expires_at"] - now
    if operation.endswith("_token"):
        return getattr(signer, operation.replace("verify", "mint"))(at, request, ttl=ttl)
    edge = EdgeSigner(EdgeKey._of(key), clock=lambda: now)
    if operation == "verify_responder_assertion":
        decision = Decision(**given["decision"])
        return edge.sign_responder_assertion(at, request, decision, who, ttl=ttl)
    if operation == "verify_grant_assertion":
        return edge.sign_grant_assertion(at, request, given["seconds"], who, ttl=ttl)
    if "scope" in given:
        return signer.sign_grant(at, request, ttl=ttl, responder=who, edge_kid=result["edge_kid"])
    if operation == "verify_vote":
        decision = Decision(result["verdict"], reason=result["reason"])
        return edge.sign_vote(at, request, decision, who, ttl=ttl)
    args = trace.get("edited_canonical_args", b"").decode() or None
    decision = Decision(result.get("verdict", "approve"), args=args, reason=result["reason"])
    extras = {"responder": who, "edge_kid": result["edge_kid"], "ttl": ttl}
    return signer.sign_approval(at, request, decision, **extras)


def openssl_accepts(case):
    protected, _, payload, signature = cbor2.loads(
        urlsafe_b64decode(case["input"]["artifact"] + "==")
    ).value
    [jwk] = case["input"]["keys"]["keys"]
    aad = f"answerseal/v1/{OPERATIONS[case['operation']].domain}".encode()
    key = Ed25519PublicKey.from_public_bytes(urlsafe_b64decode(jwk["x"] + "="))
    try:
        key.verify(signature, cbor2.dumps(["Signature1", protected, aad, payload]))
    except InvalidSignature:
        return False
    return True


def test_the_small_order_r_is_a_real_trap():
    refused = [c for c in cases("signatures", "verify_answer_token") if "code" in c["expect"]]
    assert [case["id"].split("/")[-1] for case in refused if openssl_accepts(case)] == [
        "r-identity"
    ]


def test_bad_payloads_carry_signatures_that_hold():
    served = [case for case in cases("payloads") if "keys" in case["input"]]
    assert served
    assert [case["id"] for case in served if not openssl_accepts(case)] == []


def test_stated_canonical_texts_agree_with_the_rfc8785_package():
    beyond = []
    for case in cases("arguments"):
        if "result" in case["expect"]:
            try:
                theirs = rfc8785.dumps(json.loads(case["input"]["call"]["args"].strip() or "{}"))
            except rfc8785.IntegerDomainError:
                beyond.append(case["id"].split("/")[-1])
            else:
                assert theirs.decode() == case["expect"]["result"]["canonical_args"], case["id"]
    assert beyond == ["big-integers", "integer-of-22-digits", "integers-of-1000-digits"]


def test_size_limit_cases_stand_exactly_at_their_limits():
    by_name = {case["id"].split("/")[-1]: case["input"] for case in cases("arguments")}
    size = {name: len(given["call"]["args"].encode()) - 2**23 for name, given in by_name.items()}
    assert size["at-size-limit"] == 0
    assert size["text-past-size-limit"] == size["bytes-past-size-limit"] == 1
    assert size["canonical-past-size-limit"] + len(str(10**20)) - len("1e20") == 1
    [full] = [case for case in cases("envelope") if case["id"].endswith("/envelope-at-limit")]
    assert len(full["input"]["artifact"]) == 262_144


def test_one_file_can_be_checked_alone(tmp_path):
    shutil.copy(VECTORS / "time.json", tmp_path)
    assert check(tmp_path) == check(VECTORS / "time.json")
    assert check(tmp_path).passed == len(cases("time"))
