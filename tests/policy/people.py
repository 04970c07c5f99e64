"""Three approvers: ann has two passkeys and a chat account, bob and cy a chat account each."""

from answerseal import Decision, Responder
from answerseal.policy import Approver, Passkey, Policy, PolicyVerifier
from answerseal.signing import EdgeKey, EdgeSigner
from tests.format.forge import AT, CALL
from tests.support import NOW, Clock
from tests.support.authenticator import Authenticator

CHAT_KEY = EdgeKey.generate()
CHAT = CHAT_KEY.public_key()
LAPTOP, PHONE = Authenticator("ES256"), Authenticator("EdDSA")
P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
YES = Decision.approve()


def account(name):
    return Responder("slack", "T01", f"U-{name}")


def in_chat(name):
    return Approver(name, vouched=[(CHAT, account(name))])


ANN = Approver("ann", passkeys=[LAPTOP.passkey, PHONE.passkey], vouched=[(CHAT, account("ann"))])
BOB, CY = in_chat("bob"), in_chat("cy")
TWO = Policy([ANN, BOB, CY], threshold=2)


def chat_vote(name, decision=YES, *, at=AT, call=CALL, now=NOW, **options):
    signer = EdgeSigner(CHAT_KEY, clock=Clock(now))
    return signer.sign_vote(at, call, decision, account(name), **options)


def counter(policy=TWO, now=NOW, **options):
    return PolicyVerifier(policy, clock=Clock(now), **options)


def passkey_like(passkey, **changes):
    names = "credential_id", "public_key", "rp_id", "origin"
    return Passkey(**{name: getattr(passkey, name) for name in names} | changes)
