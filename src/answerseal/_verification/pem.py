"""PEM and OpenSSH keys as JWKs. Imported only when such text is met, as `cryptography` is large.

A key of another type becomes a JWK that only names its type.
"""

import binascii
import re
from collections.abc import Callable, Iterator
from typing import Any

from cryptography.exceptions import InternalError, InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from answerseal import _limits
from answerseal._encoding import base64url
from answerseal._errors import InvalidInputError
from answerseal._verification import jwk, key_lines

_BEGIN = re.compile(r"-----BEGIN ([A-Z0-9 ]{1,40})-----")
_LINE_BREAKS = re.compile(r"\\{1,4}[nr]|\\?\s")
_CURVES = {"secp256r1": "P-256", "secp384r1": "P-384", "secp521r1": "P-521"}
_UNREADABLE = (ValueError, InternalError, NotImplementedError)


def public_jwks(lines: key_lines.KeyLines, field: str) -> dict[str, Any]:
    """The public keys in `lines` as a JWKS. A revoked key is listed by its id alone."""
    jwks: list[dict[str, Any]] = []
    for label, body in _blocks(lines.other_text, field):
        if label in ("PUBLIC KEY", "RSA PUBLIC KEY"):
            jwks.append(_public(serialization.load_der_public_key, _der(body, field), field))
    jwks += (_ssh_public(key, field) for key in lines.listed)
    revoked = [_ssh_public(key, field).get("kid") for key in lines.revoked]
    kids = dict.fromkeys(kid for kid in revoked if kid)
    return {"keys": [each for each in jwks if each.get("kid") not in kids], "revoked_kids": [*kids]}


def private_jwks(
    lines: key_lines.KeyLines, field: str, password: str | bytes | None
) -> list[dict[str, Any]]:
    blocks = [each for each in _blocks(lines.other_text, field) if each[0].endswith("PRIVATE KEY")]
    if not blocks:
        return []
    if len(blocks) > 1:
        raise InvalidInputError(field, f"holds {len(blocks)} private keys; give one in each file")
    [(label, body)] = blocks
    if label in ("RSA PRIVATE KEY", "DSA PRIVATE KEY") or "Proc-Type:" in body:
        return [{"kty": label.split()[0]}]
    if isinstance(password, str):
        password = password.encode(errors="surrogateescape")
    key = _private(label, _der(body, field), password or None, field)
    if not isinstance(key, ed25519.Ed25519PrivateKey):
        return [_type_of(key)]
    return [{"kty": "OKP", "crv": "Ed25519", "d": base64url.encode(key.private_bytes_raw())}]


def _ssh_public(key: key_lines.SshKey, field: str) -> dict[str, Any]:
    if key.kind != "ssh-ed25519":
        return {"kty": "RSA" if key.kind == "ssh-rsa" else key.kind[:23]}
    return _public(serialization.load_ssh_public_key, f"{key.kind} {key.body}".encode(), field)


def _blocks(text: str, field: str) -> Iterator[tuple[str, str]]:
    """The label and body of each PEM block, whatever stands around them."""
    position = 0
    for _ in range(_limits.KEYS + 1):
        if not (begin := _BEGIN.search(text, position)):
            return
        label = begin[1]
        position = text.find(f"-----END {label}-----", begin.end())
        if position < 0:
            problem = f"has no END line for its {label}, so it was cut; quote a multi-line value"
            raise InvalidInputError(field, problem)
        yield label, text[begin.end() : position]
    raise InvalidInputError(field, f"has more than {_limits.KEYS:,} keys, the limit")


def _der(body: str, field: str) -> bytes:
    try:
        return binascii.a2b_base64(_LINE_BREAKS.sub("", body), strict_mode=True)
    except ValueError:
        pass
    raise InvalidInputError(field, "has a PEM block that is not base64, so it is damaged")


def _public(load: Callable[[bytes], object], data: bytes, field: str) -> dict[str, Any]:
    try:
        key = load(data)
    except UnsupportedAlgorithm:
        return {}
    except _UNREADABLE:
        key = None
    if key is None:
        raise InvalidInputError(field, "holds a public key that is damaged")
    if isinstance(key, ed25519.Ed25519PublicKey):
        return jwk.write_public(key.public_bytes_raw())
    return _type_of(key)


def _private(label: str, der: bytes, password: bytes | None, field: str) -> object:
    def load(password: bytes | None) -> object:
        if label != "OPENSSH PRIVATE KEY":
            # An RSA key is only named and then refused, so its slow validation is of no use.
            return serialization.load_der_private_key(
                der, password, unsafe_skip_rsa_key_validation=True
            )
        pem = f"-----BEGIN {label}-----\n{binascii.b2a_base64(der).decode()}-----END {label}-----"
        return serialization.load_ssh_private_key(pem.encode(), password)

    problem = "holds a private key that is damaged"
    try:
        try:
            return load(None)
        except TypeError:  # how cryptography says that the key is encrypted
            problem = "is encrypted; give its password, or set ANSWERSEAL_KEYRING_PASSWORD"
        if password is not None:
            problem = "cannot be decrypted: the password is wrong, or the key is damaged"
            return load(password)
    except UnsupportedAlgorithm as error:
        problem = "holds a key of a type or cipher that cannot be read; Ed25519 is needed"
        if "bcrypt" in str(error):
            problem = "is an encrypted OpenSSH key; install answerseal with its [ssh] extra"
    except (*_UNREADABLE, InvalidTag, TypeError):
        pass
    # Raised out here: the library's own message may quote the key's bytes.
    raise InvalidInputError(field, problem)


def _type_of(key: object) -> dict[str, Any]:
    if isinstance(key, ec.EllipticCurvePrivateKey | ec.EllipticCurvePublicKey):
        return {"kty": "EC", "crv": _CURVES.get(key.curve.name, key.curve.name)}
    return {"kty": type(key).__name__.removesuffix("PrivateKey").removesuffix("PublicKey")}
