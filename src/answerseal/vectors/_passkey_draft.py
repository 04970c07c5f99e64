"""A valid passkey vote that a case changes in one way, and the authenticators that sign it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils

from answerseal._format.domains import PASSKEY_VOTE
from answerseal.vectors import _parts
from answerseal.vectors._draft import CaseDraft, drafts
from answerseal.vectors._parts import Dice, Key, Trace, base64url, cbor, label, sha256
from answerseal.vectors._schema import Json

RP_ID, ORIGIN = "ok.example", "https://ok.example"
P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
ED25519_SPKI = bytes.fromhex("302a300506032b6570032100")
PRESENT, VERIFIED, BACKUP_ELIGIBLE, BACKED_UP = 0x01, 0x04, 0x08, 0x10
_LABEL = label(PASSKEY_VOTE.name)

# The two largest primes of each size. Anyone can factor such a key, so it suits tests only.
_PRIMES = {2048: (2**1024 - 105, 2**1024 - 179), 4096: (2**2048 - 1557, 2**2048 - 2543)}


class Authenticator(NamedTuple):
    """A public key as SubjectPublicKeyInfo, and what signs as a vote spells a signature."""

    public_key: bytes
    sign: Callable[[bytes], bytes]


def spki(key: Any) -> bytes:
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    encoded: bytes = key.public_bytes(serialization.Encoding.DER, form)
    return encoded


def eddsa(key: Key) -> Authenticator:
    return Authenticator(ED25519_SPKI + key.public, key.sign)


def es256(seed: str, name: str) -> Authenticator:
    key = ec.derive_private_key(Dice(seed, "p-256", name).below(P256_ORDER - 1) + 1, ec.SECP256R1())

    def sign(message: bytes) -> bytes:
        algorithm = ec.ECDSA(hashes.SHA256(), deterministic_signing=True)
        r, s = utils.decode_dss_signature(key.sign(message, algorithm))
        return r.to_bytes(32) + min(s, P256_ORDER - s).to_bytes(32)

    return Authenticator(spki(key.public_key()), sign)


def rs256(bits: int) -> Authenticator:
    p, q = _PRIMES[bits]
    d = pow(65537, -1, (p - 1) * (q - 1))
    public = rsa.RSAPublicNumbers(65537, p * q)
    numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), public)
    key = numbers.private_key(unsafe_skip_rsa_key_validation=True)
    return Authenticator(
        spki(key.public_key()),
        lambda message: key.sign(message, padding.PKCS1v15(), hashes.SHA256()),
    )


def passkey(public_key: bytes, **changes: Any) -> Json:
    """A passkey as a policy lists it."""
    keys = {
        "credential_id": base64url(sha256(public_key)[:16]),
        "public_key": base64url(public_key),
    }
    return {**keys, "rp_id": RP_ID, "origin": ORIGIN, **changes}


def passkey_trace(public_key: bytes, rp_id: str = RP_ID, origin: str = ORIGIN) -> Trace:
    preimage = cbor([label("passkey"), rp_id, origin, public_key])
    return {"passkey_preimage": preimage, "passkey_id": base64url(sha256(preimage)).encode()}


def _array(*items: Any) -> bytes:
    return cbor(list(items))


@dataclass(frozen=True)
class PasskeyDraft(CaseDraft):
    # By default `key` is the passkey too, so that keys part nothing.
    authenticator: Authenticator | None = None
    rp_id: str = RP_ID
    origin: str = ORIGIN

    # The client data's members as JSON text, where None leaves one out, and a change to its bytes.
    members: dict[str, str | None] = field(default_factory=dict)
    rewrite: Callable[[bytes], bytes] = bytes

    # The parts of the authenticator data. By default the hash is that of `rp_id`.
    rp_id_hash: bytes | None = None
    flags: int = PRESENT | VERIFIED
    after_flags: bytes = bytes(4)

    first_item: Any = _LABEL
    claimed_id: Any = None
    challenge_label: str = PASSKEY_VOTE.name
    wrap: Callable[..., bytes] = _array

    def saying(self, **members: str | None) -> Self:
        return self.but(members=self.members | members)

    def device(self) -> Authenticator:
        return self.authenticator or eddsa(self.key)

    def listed(self) -> Json:
        return passkey(self.device().public_key, rp_id=self.rp_id, origin=self.origin)

    def policy(self, jwk: Json) -> Json:
        return _parts.policy(_parts.approver("ann", passkeys=[self.listed()]))

    def signer(self) -> tuple[str, Trace]:
        trace = passkey_trace(self.device().public_key, self.rp_id, self.origin)
        return trace["passkey_id"].decode(), trace

    def seal(self) -> Trace:
        payload = self.encode(list(self.fields().values()))
        preimage = cbor([label(self.challenge_label), payload])
        members = {
            "type": '"webauthn.get"',
            "challenge": f'"{base64url(sha256(preimage))}"',
            "origin": f'"{self.origin}"',
            "crossOrigin": "false",
        } | self.members
        written = ",".join(f'"{name}":{text}' for name, text in members.items() if text is not None)
        client_data = self.rewrite(f"{{{written}}}".encode())
        rp_id_hash = self.rp_id_hash or sha256(self.rp_id.encode())
        data = rp_id_hash + bytes([self.flags]) + self.after_flags
        to_be_signed = data + sha256(client_data)
        signature = (self.sign or self.device().sign)(to_be_signed)
        passkey_id = self.claimed_id or self.signer()[0].encode()
        return {
            "payload": payload,
            "challenge_preimage": preimage,
            "challenge": sha256(preimage),
            "authenticator_data": data,
            "client_data_json": client_data,
            "to_be_signed": to_be_signed,
            "signature": signature,
            "envelope": self.wrap(
                self.first_item, passkey_id, payload, data, client_data, signature
            ),
        }

    def accepted(self, name: str) -> Json:
        return super().accepted(f"passkey-{name}")

    def refused(self, name: str, code: str) -> Json:
        return super().refused(f"passkey-{name}", code)


def passkey_draft(seed: str) -> PasskeyDraft:
    return PasskeyDraft("verify_vote", PASSKEY_VOTE, Key(seed, "signer"))


def every_draft(seed: str) -> Iterator[CaseDraft]:
    """One for each operation on each domain of the table."""
    yield from drafts(seed)
    yield passkey_draft(seed)
