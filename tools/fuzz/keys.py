"""Key files, through all four readers. Nothing here signs, so no external key is contacted."""

import base64
import json

from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, x25519
from nacl.bindings import crypto_core_ed25519_is_valid_point

from answerseal import EdgePublicKey, InvalidInputError, KeySet
from answerseal.signing import EdgeKey, Keyring, _keyring_format
from tools.fuzz import common
from tools.fuzz.common import JWK, SEED

_PASSWORD = b"password"
_BYTES, _TEXT, _SSH_LINE = range(3)
# The later modes put the input inside PEM armour, so that mutations reach the binary form.
_LABELS = ("PRIVATE KEY", "PUBLIC KEY", "OPENSSH PRIVATE KEY")
_MODES = 3 + len(_LABELS)
_PUBLIC = ed25519.Ed25519PrivateKey.from_private_bytes(bytes(32)).public_key()
_SSH_KEY = _PUBLIC.public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH).decode()
_SSH_KEYS = KeySet.parse(_SSH_KEY)


def seeds():
    ring = Keyring.parse(json.dumps(JWK))
    retired, revoked, _ = (ring.stage() for _ in range(3))
    ring.retire(retired, force=True)
    ring.revoke(revoked)
    stored = json.loads(_write(ring))
    external = json.loads(_write(ring))
    del external["keyring"][0]["jwk"]["d"]
    external["keyring"][0] |= {"backend": "custom", "compact_secret": common.encode(bytes(32))}
    public = ring.public_keys().to_dict()
    edge = common.EDGE_KEY.public_key().to_dict()
    documents = (JWK, stored, external, public, public["keys"][0], edge, {"edge_key": JWK})
    files = [json.dumps(document).encode() for document in documents]
    files += _key_files(ed25519.Ed25519PrivateKey.from_private_bytes(SEED))
    for file in files:
        text = file.decode()
        yield bytes([_BYTES]) + file
        yield bytes([_BYTES]) + text.replace("\n", "\r\n").encode("utf-16")
        yield bytes([_TEXT]) + json.dumps(text).encode()
        yield bytes([_TEXT]) + base64.b64encode(file)
    for file in files + _key_files(ec.generate_private_key(ec.SECP256R1())):
        first, *body = file.decode().splitlines()
        if (label := first.strip("-").removeprefix("BEGIN ")) in _LABELS:
            yield bytes([3 + _LABELS.index(label)]) + base64.b64decode("".join(body[:-1]))
        elif first.startswith("ssh-ed25519 "):
            yield bytes([_SSH_LINE]) + base64.b64decode(first.split()[1])
    line = files[-1]
    for lines in line + b" # " + line, line + b"\n@revoked * " + line, b"# a\\n" + line:
        yield bytes([_BYTES]) + lines
    other = x25519.X25519PrivateKey.from_private_bytes(SEED).public_key()
    yield b"\0" + other.public_bytes(forms.Encoding.PEM, forms.PublicFormat.SubjectPublicKeyInfo)


def _key_files(key):
    pem, clear = forms.Encoding.PEM, forms.NoEncryption()
    return [
        key.private_bytes(pem, forms.PrivateFormat.PKCS8, clear),
        key.private_bytes(pem, forms.PrivateFormat.PKCS8, forms.BestAvailableEncryption(_PASSWORD)),
        key.private_bytes(pem, forms.PrivateFormat.OpenSSH, clear),
        key.public_key().public_bytes(pem, forms.PublicFormat.SubjectPublicKeyInfo),
        key.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH),
    ]


def run(data):
    if not data:
        return
    given = _dress(data[0] % _MODES, data[1:])
    keys, edge = _read(KeySet.parse, given), _read(EdgePublicKey.parse, given)
    ring = _read(Keyring.parse, given, password=_PASSWORD)
    edge_key = _read(EdgeKey.parse, given, password=_PASSWORD)
    if keys is not None:
        assert ring is None, "a server's private key passed as public"
        _check_set(keys)
    if edge is not None:
        assert edge_key is None, "an edge's private key passed as public"
        _check_edge(edge)
    if ring is not None:
        assert _write(Keyring.parse(_write(ring))) == _write(ring)
        _check_set(ring.public_keys())
    if edge_key is not None:
        _check_edge(edge_key.public_key())
    if isinstance(given, str):
        _check_lines(given)


def _check_lines(text):
    """Whatever the text, it gives no key as a comment, and cannot undo a revocation."""
    comment = text.replace("\n", " ")
    keys = _read(KeySet.parse, f"{_SSH_KEY}\n#{comment}")
    assert keys in (None, _SSH_KEYS), "a comment changed the keys"
    keys = _read(KeySet.parse, f"@revoked {_SSH_KEY}\n{text}\n{_SSH_KEY}")
    assert keys is None or keys.revoked_kids[0] == _SSH_KEYS.kids[0], "a revocation was lost"
    assert keys is None or _SSH_KEYS.kids[0] not in keys.kids, "a revoked key is live"


def _dress(mode, data):
    if mode == _BYTES:
        return data
    if mode == _TEXT:
        return common.as_text(data)
    body = base64.b64encode(data).decode()
    if mode == _SSH_LINE:
        return f"ssh-ed25519 {body}"
    label = _LABELS[mode - 3]
    return f"-----BEGIN {label}-----\n{body}\n-----END {label}-----\n"


def _read(parse, given, **options):
    try:
        return parse(given, **options)
    except InvalidInputError as error:
        message = str(error)
    assert message.isprintable(), f"a message holds raw input: {message!r}"
    assert JWK["d"] not in message, "a message holds the private key"
    return None


def _write(ring):
    return _keyring_format.write(ring._view.slots)


def _check_set(keys):
    assert KeySet.parse(keys.to_json()) == keys
    document = keys.to_dict()
    for jwk in document["keys"] + document["retired_keys"]:
        assert crypto_core_ed25519_is_valid_point(common.decode(jwk["x"]))
        assert jwk["kid"] not in document["revoked_kids"]


def _check_edge(key):
    assert EdgePublicKey.parse(key.to_json()) == key
    assert crypto_core_ed25519_is_valid_point(common.decode(key.to_dict()["edge_key"]["x"]))
