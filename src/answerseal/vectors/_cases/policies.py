"""Which policies can be made, and which keys and sites a passkey may have."""

from base64 import urlsafe_b64decode
from collections.abc import Iterator
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from answerseal.vectors._cases.signatures import IDENTITY, TORSION, little
from answerseal.vectors._parts import (
    KIB,
    Key,
    accepted,
    approver,
    base64url,
    flip,
    jwk,
    policy,
    refused,
    responder,
    vouched,
)
from answerseal.vectors._passkey_draft import (
    ED25519_SPKI,
    eddsa,
    es256,
    passkey,
    passkey_trace,
    rs256,
    spki,
)
from answerseal.vectors._schema import INVALID, Json

_COMPRESSED_P256_SPKI = bytes.fromhex("3039301306072a8648ce3d020106082a8648ce3d030107032200")
_X25519_SPKI = bytes.fromhex("302a300506032b656e032100")


def cases(seed: str) -> Iterator[Json]:
    edge, key = Key(seed, "edge"), es256(seed, "ann").public_key
    good, bad = _rosters(edge, Key(seed, "stranger"), key)
    for made in (_keys(seed, key), _sites(key)):
        good |= {name: _alone(listed) for name, listed in made[0].items()}
        bad |= {name: _alone(listed) for name, listed in made[1].items()}
    for name, given in good.items():
        yield _read(name, given, edge)
    for name, given in bad.items():
        yield refused(name, "read_policy", {"policy": given}, INVALID)


def _alone(listed: Json) -> Json:
    return policy(approver("ann", passkeys=[listed]))


def _read(name: str, given: Json, edge: Key) -> Json:
    traces = [
        passkey_trace(urlsafe_b64decode(each["public_key"] + "=="), each["rp_id"], each["origin"])
        for person in given["approvers"]
        for each in person.get("passkeys", ())
    ]
    result = {
        "threshold": given["threshold"],
        "approvers": [person["name"] for person in given["approvers"]],
        "passkey_ids": [trace["passkey_id"].decode() for trace in traces],
    }
    return accepted(name, "read_policy", {"policy": given}, result, [*traces, edge.trace][0])


def _rosters(edge: Key, other: Key, key: bytes) -> tuple[dict[str, Json], dict[str, Json]]:
    def known(number: Any, by: Json = edge.jwk, **changes: str) -> Json:
        return vouched(by, responder(external_id=str(number), **changes))

    def people(count: int, threshold: int) -> Json:
        roster = (approver(str(i), vouched=[known(i)]) for i in range(count))
        return policy(*roster, threshold=threshold)

    own, elsewhere = passkey(key), passkey(key, origin="https://www.ok.example")
    ann, bob = approver("ann", passkeys=[own]), approver("bob", vouched=[known(1)])
    same_id = passkey(eddsa(other).public_key, credential_id=own["credential_id"])
    good = {
        "two-of-two": policy(bob, ann, threshold=2),
        "names-differ-in-case": policy(ann, bob | {"name": "Ann"}),
        "name-at-limit": policy(ann | {"name": "\u00e9" * 2 * KIB}),
        "empty-lists": policy(ann | {"vouched": []}, bob | {"passkeys": []}),
        "display_name": policy(approver("bob", vouched=[known(1) | {"display_name": "Bob"}])),
        "one-key-at-two-origins": policy(approver("ann", passkeys=[own, elsewhere])),
        "one-person-at-two-edges": policy(bob | {"vouched": [known(1), known(1, other.jwk)]}),
        "one-id-in-two-scopes": policy(bob, approver("cy", vouched=[known(1, scope="T02")])),
        "shared-credential_id": policy(ann, approver("cy", passkeys=[same_id])),
        "16-credentials": policy(ann | {"vouched": [known(i) for i in range(15)]}),
        "1000-approvers-and-threshold-100": people(1000, 100),
    }
    renamed = known(1) | {"display_name": "Cy"}
    bad = {
        "no-approvers": policy(),
        "threshold-0": policy(ann, threshold=0),
        "threshold-above-roster": policy(ann, bob, threshold=3),
        "threshold-101": people(101, 101),
        "threshold-true": policy(ann, threshold=True),
        "threshold-as-text": policy(ann, threshold="1"),
        "threshold-fraction": policy(ann, bob, threshold=1.5),
        "threshold-absent": {"approvers": [ann]},
        "approvers-an-object": {"threshold": 1, "approvers": {"ann": ann}},
        "approver-null": policy(ann, None),
        "1001-approvers": people(1001, 1),
        "17-credentials": policy(ann | {"vouched": [known(i) for i in range(16)]}),
        "no-credentials": policy(ann, approver("cy", passkeys=[], vouched=[])),
        "passkeys-null": policy(bob | {"passkeys": None}),
        "name-empty": policy(ann | {"name": ""}),
        "name-absent": policy({"passkeys": [own]}),
        "name-past-limit": policy(ann | {"name": "\u00e9" * 2 * KIB + "x"}),
        "shared-name": policy(ann, bob | {"name": "ann"}),
        "shared-passkey": policy(ann, ann | {"name": "cy"}),
        "shared-key-at-another-origin": policy(ann, approver("cy", passkeys=[elsewhere])),
        "shared-responder": policy(bob, approver("cy", vouched=[renamed])),
        "shared-responder-at-another-edge": policy(
            bob, approver("cy", vouched=[known(1, other.jwk)])
        ),
        "unknown-member": policy(ann) | {"note": ""},
        "unknown-member-of-approver": policy(ann | {"note": ""}),
        "unknown-member-of-passkey": _alone(own | {"note": ""}),
        "unknown-member-of-vouched": policy(bob | {"vouched": [known(1) | {"note": ""}]}),
        "external_id-empty": policy(bob | {"vouched": [known("")]}),
        "edge_key-absent": policy(bob | {"vouched": [responder()]}),
        "edge_key-small-order": policy(bob | {"vouched": [known(1, jwk(IDENTITY))]}),
        "edge_key-private": policy(bob | {"vouched": [known(1, edge.jwk | {"d": "AQ"})]}),
    }
    return good, bad


def _rsa(bits: int, exponent: int = 65537) -> Any:
    """A public key of this size. Nothing is signed with it, so its modulus need not be sound."""
    return rsa.RSAPublicNumbers(exponent, 2**bits - 1).public_key()


def _keys(seed: str, p256: bytes) -> tuple[dict[str, Json], dict[str, Json]]:
    point = Key(seed, "ann").public
    good = {
        "p-256": p256,
        "ed25519": ED25519_SPKI + point,
        "rsa-2048": rs256(2048).public_key,
        "rsa-3072": spki(_rsa(3072)),
        "rsa-4096": rs256(4096).public_key,
    }
    pkcs1 = serialization.Encoding.DER, serialization.PublicFormat.PKCS1
    bad = {
        "empty": b"",
        "cut": p256[:-1],
        "trailing-byte": p256 + b"\0",
        "length-long-form": p256[:1] + b"\x81" + p256[1:],
        "p-256-raw-point": p256[-65:],
        "p-256-compressed": _COMPRESSED_P256_SPKI + bytes([2 + p256[-1] % 2]) + p256[-64:-32],
        "p-256-hybrid": p256[:-65] + bytes([6 + p256[-1] % 2]) + p256[-64:],
        "p-256-off-the-curve": flip(p256, -1),
        "p-384": spki(ec.derive_private_key(2, ec.SECP384R1()).public_key()),
        "secp256k1": spki(ec.derive_private_key(2, ec.SECP256K1()).public_key()),
        "x25519": _X25519_SPKI + little(9),
        "ed25519-raw": point,
        "ed25519-identity": ED25519_SPKI + IDENTITY,
        "ed25519-small-order": ED25519_SPKI + TORSION[1],
        "ed25519-off-the-curve": ED25519_SPKI + little(2),
        "rsa-2047": spki(_rsa(2047)),
        "rsa-4097": spki(_rsa(4097)),
        "rsa-even-modulus": flip(spki(_rsa(2048)), -6),
        "rsa-exponent-3": spki(_rsa(2048, 3)),
        "rsa-as-pkcs1": _rsa(2048).public_bytes(*pkcs1),
    }
    return (
        {f"key-{name}": passkey(key) for name, key in good.items()},
        {f"key-{name}": passkey(key) for name, key in bad.items()},
    )


def _sites(key: bytes) -> tuple[dict[str, Json], dict[str, Json]]:
    good: dict[str, Json] = {
        "origin-below-rp_id": {"origin": "https://a.b.ok.example"},
        "origin-with-port": {"origin": "https://ok.example:65535"},
        "localhost": {"rp_id": "localhost", "origin": "http://localhost:8000"},
        "below-localhost": {"rp_id": "ok.localhost", "origin": "http://ok.localhost"},
        "credential_id-1-byte": {"credential_id": base64url(b"x")},
        "credential_id-1023-bytes": {"credential_id": base64url(bytes(1023))},
    }
    origins = {
        "http": "http://ok.example",
        "with-slash": "https://ok.example/",
        "with-newline": "https://ok.example\n",
        "default-port": "https://ok.example:443",
        "port-65536": "https://ok.example:65536",
        "port-with-leading-zero": "https://ok.example:08443",
        "without-scheme": "ok.example",
        "upper-case": "https://OK.example",
        "of-another-site": "https://evil.example",
        "only-ends-alike": "https://book.example",
        "above-rp_id": "https://example",
    }
    bad: dict[str, Json] = {f"origin-{name}": {"origin": text} for name, text in origins.items()}
    bad |= {
        "rp_id-empty": {"rp_id": ""},
        "rp_id-with-scheme": {"rp_id": "https://ok.example"},
        "rp_id-not-ascii": {"rp_id": "\u00f6k.example", "origin": "https://\u00f6k.example"},
        "http-only-ends-like-localhost": {"rp_id": "alocalhost", "origin": "http://alocalhost"},
        "credential_id-empty": {"credential_id": ""},
        "credential_id-1024-bytes": {"credential_id": base64url(bytes(1024))},
        "credential_id-padded": {"credential_id": "AQ=="},
    }
    return (
        {name: passkey(key, **changes) for name, changes in good.items()},
        {name: passkey(key, **changes) for name, changes in bad.items()},
    )
