"""The requests that every contender handles, and answerseal's way of handling them."""

import random
import string
from collections.abc import Callable
from dataclasses import dataclass

from nacl.bindings import crypto_sign, crypto_sign_open, crypto_sign_seed_keypair

from answerseal import (
    Answer,
    Decision,
    KeySet,
    Occurrence,
    Question,
    Responder,
    ToolCall,
    VerificationError,
    Verifier,
)
from answerseal._format import domains, envelope
from answerseal.signing import Keyring, Signer
from benchmarks.timing import Job

TTL = 3600
QUESTION = Question("Deploy where?", options=["staging", "production"])
ARGUMENTS = {"order": "W2378156", "amount": 100, "currency": "USD"}
CALL = ToolCall("refund", ARGUMENTS)
RESPONDER = Responder("slack", "T024BE7LD", "U042QX9ZK", "Ada Lovelace")


def make_ids(count=1024):
    """Distinct (tenant, conversation, turn, call) ids, shaped like a provider's."""
    draw = random.Random(1)

    def word(size):
        return "".join(draw.choices(string.ascii_letters + string.digits, k=size))

    return [
        ("acme", f"conv_{word(24)}", f"step-{i % 40}", f"call_{word(24)}") for i in range(count)
    ]


IDS = make_ids()


@dataclass
class Contender:
    """`mint(*ids)` gives a token. `check(token, *ids)` raises unless it is bound and live."""

    mint: Callable
    check: Callable

    def verifying(self):
        return Job(self.check, [(self.mint(*ids), *ids) for ids in IDS])

    def minting(self):
        return Job(self.mint, IDS)


def _ours(mint, verify, request):
    def mint_one(tenant, conversation, turn, call):
        at = Occurrence(tenant_id=tenant, conversation_id=conversation, turn_id=turn, call_id=call)
        return mint(at, request)

    def check(token, tenant, conversation, turn, call):
        at = Occurrence(tenant_id=tenant, conversation_id=conversation, turn_id=turn, call_id=call)
        return verify(token, at, request)

    return Contender(mint_one, check)


class Answerseal:
    """One key, with a contender for each verifying operation."""

    def __init__(self, other_keys=0):
        keyring = Keyring.generate()
        jwks = keyring.public_keys().to_dict()
        for _ in range(other_keys):
            jwks["keys"].insert(0, Keyring.generate().public_keys().to_dict()["keys"][0])
        signer, verifier = Signer(keyring), Verifier(KeySet.from_dict(jwks))
        answer, decision = Answer.select(1), Decision.approve()

        def sign_answer(at, question):
            return signer.sign_answer(at, question, answer, responder=RESPONDER)

        def sign_approval(at, call):
            return signer.sign_approval(at, call, decision, responder=RESPONDER)

        self.answer_token = _ours(signer.mint_answer_token, verifier.verify_answer_token, QUESTION)
        self.approval_token = _ours(
            signer.mint_approval_token, verifier.verify_approval_token, CALL
        )
        self.answer = _ours(sign_answer, verifier.verify_answer, QUESTION)
        self.approval = _ours(sign_approval, verifier.verify_approval, CALL)

        def check_from_arguments(record, tenant, conversation, turn, call):
            at = Occurrence(
                tenant_id=tenant, conversation_id=conversation, turn_id=turn, call_id=call
            )
            return verifier.verify_approval(record, at, ToolCall("refund", ARGUMENTS))

        self.approval_from_arguments = Contender(self.approval.mint, check_from_arguments)
        self.compact = _ours(signer.mint_compact_token, signer.verify_compact_token, QUESTION)

    def refusing(self, make_token, code):
        """The job of refusing `make_token(*ids)` as an answer token, with exactly `code`."""
        check = self.answer_token.check

        def refuse(token, tenant, conversation, turn, call):
            try:
                check(token, tenant, conversation, turn, call)
            except VerificationError as error:
                if error.code == code:
                    return
            raise AssertionError(f"the token was not refused as {code}")

        return Job(refuse, [(make_token(*ids), *ids) for ids in IDS])


def bare_libsodium(ours):
    """PyNaCl's thinnest calls, to verify and to sign, on the bytes that our answer tokens sign."""
    public, secret = crypto_sign_seed_keypair(bytes(32))
    tokens = (ours.answer_token.mint(*ids) for ids in IDS)
    messages = [envelope.unseal(domains.ANSWER_TOKEN, token)[1][64:] for token in tokens]
    return (
        Job(crypto_sign_open, [(crypto_sign(message, secret), public) for message in messages]),
        Job(crypto_sign, [(message, secret) for message in messages]),
    )
