"""Key files as people have them. Each form is turned into JSON's, so one set of checks follows.

A file is read in two steps. First the wrapping of the whole file comes off: its encoding, outer
quotes or base64. What is left is JSON, or lines that `key_lines` sorts.

No error quotes the text, which may hold a private key.
"""

import binascii
import contextlib
import json
from typing import Any, NoReturn

from answerseal import _files
from answerseal._encoding.jcs import parse_document
from answerseal._errors import InvalidInputError
from answerseal._verification import jwk, key_lines

_NO_KEY = "holds no key in a known form: JSON (a keyring, a JWK or a JWKS), PEM or OpenSSH"
_WRAPPED_STARTS = ("ew", "ey", "LS0t", "c3No")  # "{", "---" and "ssh" in base64


def read_public(data: str | bytes, field: str) -> dict[str, Any]:
    """The JSON object in `data`, or its PEM or OpenSSH public keys as a JWKS."""
    text = _unwrap(data, field)
    return _json(text, field) if _is_json(text) else _public_lines(text, field)


def read_edge(data: str | bytes, field: str) -> dict[str, Any]:
    """The JSON object in `data`, or its one PEM or OpenSSH public key as an edge's."""
    text = _unwrap(data, field)
    if _is_json(text):
        return _json(text, field)
    first, *others = _public_lines(text, field)["keys"]
    if others:
        raise InvalidInputError(field, "holds several keys, and an edge has one")
    return {"edge_key": first}


def read_private(data: str | bytes, field: str, password: str | bytes | None) -> dict[str, Any]:
    """The JSON object in `data`, or its PEM or OpenSSH keys as a JWKS."""
    if not isinstance(password, str | bytes | None):
        raise InvalidInputError("password", f"must be text, not {type(password).__name__}")
    text = _unwrap(data, field)
    if _is_json(text):
        return _json(text, field)
    from answerseal._verification import pem

    lines = key_lines.read(text, field)
    # Public keys are passed on, so that the caller can say that it was given the wrong half.
    jwks = pem.private_jwks(lines, field, password) or pem.public_jwks(lines, field)["keys"]
    if not jwks:
        _refuse(text, lines, field)
    return {"keys": jwks}


def _public_lines(text: str, field: str) -> dict[str, Any]:
    import logging

    from answerseal._verification import pem

    # By the label alone, so that a private key is refused even if it is damaged or commented out.
    if "PRIVATE KEY-----" in text:
        raise InvalidInputError(field, jwk.PRIVATE)
    lines = key_lines.read(text, field)
    jwks = pem.public_jwks(lines, field)
    if not jwks["keys"]:
        _refuse(text, lines, field)
    if lines.stray_line:
        message = "%s: a key on line %d is passed over, because it does not start its line"
        logging.getLogger("answerseal.keys").warning(message, field, lines.stray_line)
    return jwks


def _unwrap(data: str | bytes, field: str) -> str:
    """The text, without the quoting or the base64 that a secret store or `.env` file added."""
    text = _files.decode_text(data, field)
    bare = _files.unquote(text)
    if bare.startswith(_WRAPPED_STARTS):
        with contextlib.suppress(ValueError):
            return binascii.a2b_base64("".join(bare.split()), strict_mode=True).decode()
    # Leading blank lines stay, so that an error gives the line that an editor shows.
    return text.rstrip() if bare == text.strip() else bare


def _is_json(text: str) -> bool:
    return text.lstrip().startswith("{")


def _json(text: str, field: str) -> dict[str, Any]:
    if text.startswith(("{\\", "{ \\")):
        # A backslash cannot stand here in JSON: this is a JSON string's inside, or has literal \n.
        try:
            text = json.loads(f'"{text}"', strict=False)
        except ValueError:
            text = text.replace("\\r", "").replace("\\n", "\n")
    document: dict[str, Any] = parse_document(text, field)
    return document


def _refuse(text: str, lines: key_lines.KeyLines, field: str) -> NoReturn:
    """Says why `text` gave no key."""
    if not text:
        problem = "is empty"
    elif lines.revoked:
        problem = "holds no key that is not revoked"
    elif lines.stray_line:
        problem = f"has other text before the key on line {lines.stray_line}; remove that text"
    else:
        problem = _NO_KEY
    raise InvalidInputError(field, problem)
