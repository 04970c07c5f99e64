"""The accelerator's verdict is PyNaCl's, on raw bytes and on signatures built to tempt it.

Changed bytes alone nearly always break the equation, which every verifier notices. So most inputs
are a recipe for a signature whose equation can hold, though it may break another strict rule.
"""

from functools import lru_cache
from hashlib import sha512
from itertools import product

from answerseal_accel import Table
from nacl.bindings import crypto_core_ed25519_add as add
from nacl.bindings import crypto_scalarmult_ed25519_base_noclamp as times_base
from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey

from answerseal.vectors._cases.signatures import IDENTITY, ORDER, PRIME, TORSION, little

HONEST, MIXED, SMALL, NON_CANONICAL, RAW = range(5)
_SMALL = [IDENTITY, *TORSION.values()]
# Every encoding whose y is not reduced, and the two whose x is a negative zero.
_NON_CANONICAL = [little(y | sign) for y in range(PRIME, 2**255) for sign in (0, 2**255)]
_NON_CANONICAL += [little(1 | 2**255), little(PRIME - 1 | 2**255)]
_EDGES_OF_S = [0, 1, ORDER - 1, ORDER, ORDER + 1, 2**252, 2**253, 2**255, 2**256 - 1]

table_of = lru_cache(128)(Table)


def hashed(*parts):
    return int.from_bytes(sha512(b"".join(parts)).digest(), "little") % ORDER


def point(kind, which, secret):
    """A point's encoding, and the scalar of its part in the main subgroup."""
    if kind == SMALL:
        return _SMALL[which % 8], 0
    if kind == NON_CANONICAL:
        return _NON_CANONICAL[which % len(_NON_CANONICAL)], 0
    honest = times_base(little(secret))
    return add(honest, _SMALL[which % 8]) if kind == MIXED else honest, secret


def build(data):
    """The signed message and the key that `data`, of eight bytes or more, is the recipe for."""
    key_kind, key, r_kind, r_which, change, high, low, _ = data[:8]
    if key_kind % 5 == RAW:
        return data[33:], data[1:33]
    message = data[8:]
    public, secret = point(key_kind % 5, key, hashed(bytes([key // 64])))
    r, nonce = point(r_kind % 4, r_which, hashed(data))
    change, at = change % 8, high << 8 | low
    if change == 3:  # The equation then gives the nonce's point, which is one bit away from R.
        r = flipped(r, at)
    s = (nonce + hashed(r, public, message) * secret) % ORDER
    if change == 4:
        s += ORDER * (1 + low % 14)
    if change == 5:
        s = _EDGES_OF_S[low % len(_EDGES_OF_S)]
    whole = public + r + little(s) + message
    if change == 6:
        whole = flipped(whole, at)
    if change == 7:
        whole = whole[: 32 + at % (len(whole) - 32)]
    return whole[32:], whole[:32]


def flipped(data, bit):
    return (int.from_bytes(data) ^ 1 << bit % (8 * len(data))).to_bytes(len(data))


def by_pynacl(signed, public):
    try:
        VerifyKey(public).verify(signed)
    except (BadSignatureError, ValueError):  # The second is for a key of another length.
        return False
    return True


def seeds():
    for key_kind, r_kind, change in product(range(4), range(4), range(2, 8)):
        yield bytes([key_kind, 1, r_kind, 1, change, 0, 0, 0]) + b"message"
    signed, public = build(bytes(12))
    yield bytes([RAW]) + public + signed


def run(data):
    """Gives the verdict on which both agree."""
    signed, public = build(data.ljust(8, b"\0"))
    verdict = by_pynacl(signed, public)
    assert table_of(public).holds(signed) is verdict, (signed.hex(), public.hex())
    return verdict
