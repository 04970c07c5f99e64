"""Every line of the worked example in docs/format.md, from the package's own code."""

import re
from hashlib import sha256

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from nacl.signing import SigningKey

from answerseal import Occurrence, Question, Verifier
from answerseal._encoding.digest import preimage
from answerseal._format import compact, domains, envelope
from answerseal.signing import Signer
from tests.format.forge import keyring_of, unb64
from tests.support import ROOT, Clock


def documented():
    page = (ROOT / "docs" / "format.md").read_text("utf-8")
    block = page.partition("A worked example")[2].split("```")[1].removeprefix("text\n")
    rows = re.findall(r"^(\S.{20})(.*\n(?: +.*\n)*)", block, re.MULTILINE)
    return {name.strip(): "".join(value.split()) for name, value in rows}


def test_the_worked_example_is_what_the_package_computes():
    example = documented()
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
