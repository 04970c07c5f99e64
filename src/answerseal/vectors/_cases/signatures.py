"""Step 5: the signatures on which Ed25519 libraries disagree."""

from collections.abc import Iterator
from functools import partial
from hashlib import sha512
from itertools import accumulate

from nacl.bindings import crypto_core_ed25519_add as add
from nacl.bindings import crypto_scalarmult_ed25519_base_noclamp as times_base

from answerseal.vectors._draft import drafts
from answerseal.vectors._parts import Dice, Key, cbor, flip, sha256
from answerseal.vectors._schema import Json

ORDER = 2**252 + 27742317777372353535851937790883648493
PRIME = 2**255 - 19


def little(number: int) -> bytes:
    return number.to_bytes(32, "little")


IDENTITY = little(1)
# The other spellings that lax decoders take for it: a negative zero x, and y + p.
ODD_IDENTITIES = {"negative-zero": little(1 | 1 << 255), "above-p": little(PRIME + 1)}
_ORDER_8 = bytes.fromhex("c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a")
# The seven points of small order besides the identity.
TORSION = dict(enumerate(accumulate([_ORDER_8] * 7, add), 1))


def crafted(key: Key, nonce: int, point: bytes, message: bytes) -> bytes:
    """`point | S`, with S as RFC 8032 gives it if `point` were the nonce's. For test keys only."""
    secret = int.from_bytes(sha512(key.private).digest()[:32], "little") & 2**254 - 8 | 2**254
    challenge = int.from_bytes(sha512(point + key.public + message).digest(), "little")
    return point + little((nonce + challenge * secret) % ORDER)


def cases(seed: str) -> Iterator[Json]:
    nonce = Dice(seed, "nonce").below(ORDER - 1) + 1
    point = times_base(little(nonce))
    for each in drafts(seed):
        sealed, key = each.seal(), each.key
        good, message = sealed["signature"], sealed["to_be_signed"]
        s = int.from_bytes(good[32:], "little")
        forged = {
            "r-changed": flip(good, 0),
            "s-changed": flip(good, 32),
            "s-plus-order": good[:32] + little(s + ORDER),
            # The equation holds exactly, so OpenSSL accepts this one.
            "r-identity": crafted(key, 0, IDENTITY, message),
            "by-another-key": Key(seed, "stranger").sign(message),
            "without-aad": each.but(aad=b"").seal()["signature"],
            "of-an-earlier-payload": each.but(issued_at=each.issued_at - 1).seal()["signature"],
        }
        if each.operation == "verify_answer_token":
            signed = [sealed["protected"], sealed["external_aad"], sealed["payload"]]
            forged |= {
                "zeros": bytes(64),
                "s-is-order": good[:32] + little(ORDER),
                "s-plus-8-orders": good[:32] + little(s + 8 * ORDER),
                "s-top-bit-set": good[:32] + little(s | 1 << 255),
                "r-off-the-curve": crafted(key, 0, little(2), message),
                "over-the-payload-only": key.sign(sealed["payload"]),
                "over-a-hash": key.sign(sha256(message)),
                "under-another-context": key.sign(cbor(["Signature", *signed])),
            }
            # A verifier that multiplies by the cofactor, or compares points, accepts these.
            for name, odd in ODD_IDENTITIES.items():
                forged[f"r-identity-{name}"] = crafted(key, 0, odd, message)
            for i, small in TORSION.items():
                forged[f"r-small-order-{i}"] = crafted(key, 0, small, message)
                forged[f"r-mixed-order-{i}"] = crafted(key, nonce, add(point, small), message)
            yield each.but(sign=partial(crafted, key, nonce, point)).accepted("another-nonce")
        for name, signature in forged.items():
            yield each.but(sign=lambda _, given=signature: given).refused(name, "bad_signature")
