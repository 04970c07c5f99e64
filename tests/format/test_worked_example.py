"""Every line of the worked examples in docs/format.md, from the package's own code."""

import json
import re
from hashlib import sha256

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from nacl.signing import SigningKey

from answerseal import Decision, Occurrence, Question, Responder, ToolCall, Verifier
from answerseal._encoding.digest import preimage
from answerseal._format import compact, domains, envelope, log, passkey_vote
from answerseal.grants import Scope
from answerseal.policy import Approver, Ballot, Passkey, Policy, PolicyVerifier
from answerseal.signing import Signer
from tests.format.forge import AT, CALL, ELSEWHERE, Parties, keyring_of, unb64
from tests.support import ROOT, Clock
from tests.support.authenticator import Authenticator, der


def documented(heading):
    page = (ROOT / "docs" / "format.md").read_text("utf-8")
    block = page.partition(heading)[2].split("```")[1].removeprefix("text\n")
    rows = re.findall(r"^(\S.{20})(.*\n(?: +.*\n)*)", block, re.MULTILINE)
    return {name.strip(): "".join(value.split()) for name, value in rows}


def test_the_worked_example_is_what_the_package_computes():
    example = documented("A worked example")
    seed = bytes.fromhex(example["private key"])
    keyring, clock = keyring_of(SigningKey(seed)), Clock(1_800_000_000)
    signer = Signer(keyring, clock=clock)
    at = Occurrence(conversation_id="c1", turn_id="t3", call_id="call_9")
    question = Question("Deploy where?", options=["staging", "production"])
    token, short = signer.mint_answer_token(at, question), signer.mint_compact_token(at, question)
    kid, signed, payload = envelope.unseal(domains.ANSWER_TOKEN, token)
    occurrence = preimage("occurrence", "", "c1", "t3", "call_9", 0)
    assert sha256(occurrence).hexdigest() == at.id
    derive = HKDF(SHA256(), 32, None, compact.key_info(compact.ANSWER)).derive
    assert example == {
        "private key": seed.hex(),
        "public key": unb64(keyring.public_keys().to_dict()["keys"][0]["x"]).hex(),
        "kid": kid.decode(),
        "occurrence preimage": occurrence.hex(),
        "occurrence_id": at.id,
        "question preimage": question._preimage().hex(),
        "question_digest": question._digest.hex(),
        "payload": payload.hex(),
        "to_be_signed": signed[64:].hex(),
        "signature": signed[:64].hex(),
        "answer token": token,
        "compact key": derive(seed).hex(),
        "compact head": compact.decode(short)[: compact.HEAD_SIZE].hex(),
        "compact token": short,
    }
    verifier = Verifier(keyring.public_keys(), clock=clock)
    assert verifier.verify_answer_token(token, at, question).expires_at == 1_800_000_900
    assert signer.verify_compact_token(short, at, question).expires_at == 1_800_000_900


def worked_quorum(monkeypatch):
    """The rows of the second example, and the policy that its votes are for."""
    parties, who, yes = Parties(), Responder("slack", "T01", "U42"), Decision.approve()
    from_edge = parties.edge_signer.sign_vote(AT, CALL, yes, who)

    private = bytes(range(32, 64))
    key = ec.derive_private_key(int.from_bytes(private), ec.SECP256R1())
    device = Authenticator()
    device.passkey = passkey = Passkey(
        b"id", der(key.public_key()), "ok.example", "https://ok.example"
    )
    device.sign = lambda data: key.sign(data, ec.ECDSA(SHA256(), deterministic_signing=True))
    with monkeypatch.context() as patch:
        patch.setattr("os.urandom", lambda size: bytes(range(size)))
        ballot = Ballot(AT, CALL, yes, clock=parties.clock)
    options = ballot.request_options([passkey])
    reply = device.get(options)
    from_passkey = ballot.vote(json.dumps(reply), [passkey])
    passkey_id, payload, assertion = passkey_vote.unseal(from_passkey)

    ann, bob = (
        Approver("ann", passkeys=[passkey]),
        Approver("bob", vouched=[(parties.edge_key, who)]),
    )
    return Policy([ann, bob], threshold=2), {
        "call_digest": CALL._digest.hex(),
        "edge's payload": envelope.unseal(domains.VOTE, from_edge)[2].hex(),
        "edge's vote": from_edge,
        "passkey private key": private.hex(),
        "public_key": passkey.public_key.hex(),
        "passkey_id": passkey_id.decode(),
        "passkey's payload": payload.hex(),
        "challenge": unb64(options["challenge"]).hex(),
        "authenticator_data": assertion.authenticator_data.hex(),
        "client_data_json": assertion.client_data_json.decode(),
        "browser's signature": unb64(reply["response"]["signature"]).hex(),
        "signature": assertion.signature.hex(),
        "passkey's vote": from_passkey,
    }


def test_the_worked_quorum_is_what_the_package_computes(monkeypatch):
    example = documented("A worked quorum")
    policy, computed = worked_quorum(monkeypatch)
    assert example == computed
    votes = example["edge's vote"], example["passkey's vote"]
    quorum = PolicyVerifier(policy, clock=Clock()).verify_quorum(votes, AT, CALL)
    assert quorum.approvers == ("ann", "bob")


def test_the_worked_grant_is_what_the_package_computes():
    parties, words = Parties(), ["git", "add"]
    shape = {"any": ["description"], "command": "command", "words": words, "prefix": True}
    scope = Scope(conversation_id="c1", tool="Bash", args={}, folder="/srv/app", **shape)
    grant = parties.signer.sign_grant(AT, scope, ttl=3600)
    grant_id = bytes.fromhex(parties.grant_verifier.verify_grant(grant, scope).id)
    hashed = preimage(
        "grant-scope", "", "c1", "Bash", sha256(b"{}").digest(), *shape.values(), "/srv/app"
    )
    call = ToolCall("Bash", {"command": "git add -A"})
    use = log.use_entry(1_800_000_060, ELSEWHERE._digest, call._digest, [grant_id])
    assert documented("A worked grant") == {
        "scope preimage": hashed.hex(),
        "scope_digest": scope.id,
        "grant's payload": envelope.peek(grant)[2].hex(),
        "grant": grant,
        "grant's id": grant_id.hex(),
        "use entry": use.hex(),
        "revocation entry": log.revocation_entry(1_800_000_120, AT._digest, grant_id).hex(),
    }
