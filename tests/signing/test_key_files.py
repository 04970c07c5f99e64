"""Key files as people have them: each gives the clean file's key, or the cause and a remedy."""

import base64
import contextlib
import json
import shutil
import subprocess
import sys

import jwt
import pytest
from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa, x25519
from hypothesis import given
from hypothesis import strategies as st

from answerseal import InvalidInputError, KeySet
from answerseal._encoding import base64url
from answerseal.signing import EdgeKey, Keyring, _keyring_format
from answerseal.signing._key import PrivateKey
from tests.signing.keys import whole_story
from tests.support import need

# RFC 8037, appendix A.
D, KID = (
    "nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A",
    "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k",
)
X = "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"
JWK = {"kty": "OKP", "crv": "Ed25519", "x": X}
SEED = base64url.decode(D)
KEY = ed25519.Ed25519PrivateKey.from_private_bytes(SEED)


def private(key, form=s.PrivateFormat.PKCS8, encryption=None):
    return key.private_bytes(s.Encoding.PEM, form, encryption or s.NoEncryption()).decode()


def public_pem(key):
    return key.public_bytes(s.Encoding.PEM, s.PublicFormat.SubjectPublicKeyInfo).decode()


def public_ssh(key):
    return key.public_bytes(s.Encoding.OpenSSH, s.PublicFormat.OpenSSH).decode() + " me@host\n"


KEYRING = Keyring._of(PrivateKey(SEED))
PRIVATE = {
    "pem": private(KEY),
    "openssh": private(KEY, s.PrivateFormat.OpenSSH),
    "jwk": json.dumps(JWK | {"d": D}, indent=2),
    "jwks": json.dumps({"keys": [JWK | {"d": D}]}),
    "keyring": _keyring_format.write(KEYRING._view.slots),
}
PUBLIC = {
    "pem": public_pem(KEY.public_key()),
    "openssh": public_ssh(KEY.public_key()),
    "jwk": json.dumps(JWK, indent=2),
    "jwks": KEYRING.public_keys().to_json(),
}
FEW_ROUNDS = s.PrivateFormat.OpenSSH.encryption_builder().kdf_rounds(1)
ENCRYPTED = {
    "pem": private(KEY, encryption=s.BestAvailableEncryption("pässword".encode())),
    "openssh": private(KEY, s.PrivateFormat.OpenSSH, FEW_ROUNDS.build("pässword".encode())),
}
IN_A_VARIABLE = {
    "clean": lambda text: text,
    "literal newlines": lambda text: text.replace("\n", "\\n"),
    "literal CRLF": lambda text: text.replace("\n", "\\r\\n"),
    "single quotes": lambda text: f"'{text}'",
    "double quotes": lambda text: f'"{text}"',
    "quotes and literal newlines": lambda text: "'" + text.replace("\n", "\\n") + "'",
    "a JSON string": json.dumps,
    "spaces for newlines": lambda text: text.replace("\n", " "),
    "no newlines": lambda text: text.replace("\n", ""),
    "indented": lambda text: "\n  " + text.replace("\n", "\n  "),
    "base64": lambda text: base64.encodebytes(text.encode()).decode(),
}
IN_A_FILE = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 LE": lambda text: text.encode("utf-16-le"),
    "UTF-16 BE": lambda text: text.encode("utf-16-be"),
}
OTHERS = {
    "RSA": rsa.generate_private_key(65537, 1024),
    "P-256": ec.generate_private_key(ec.SECP256R1()),
    "Ed448": ed448.Ed448PrivateKey.generate(),
    "X25519": x25519.X25519PrivateKey.generate(),
}


@pytest.mark.parametrize("change", IN_A_VARIABLE)
def test_every_form_loads_from_the_environment(monkeypatch, change):
    for text in PRIVATE.values():
        monkeypatch.setenv("ANSWERSEAL_KEYRING", IN_A_VARIABLE[change](text))
        assert Keyring.from_env().active_kid == KID
        assert Keyring.parse(IN_A_VARIABLE[change](text)).active_kid == KID
    for text in PUBLIC.values():
        monkeypatch.setenv("ANSWERSEAL_KEYS", IN_A_VARIABLE[change](text))
        assert KeySet.from_env().kids == (KID,)


@pytest.mark.parametrize("change", IN_A_FILE)
def test_every_form_loads_from_a_file(tmp_path, change):
    for text in PRIVATE.values():
        (tmp_path / "key").write_bytes(IN_A_FILE[change](text))
        assert Keyring.load(tmp_path / "key").active_kid == KID
    for text in PUBLIC.values():
        (tmp_path / "key").write_bytes(IN_A_FILE[change](text))
        assert KeySet.load(tmp_path / "key").kids == (KID,)


def test_a_variable_may_hold_a_path(tmp_path, monkeypatch):
    (tmp_path / "{private}").write_text(ENCRYPTED["pem"])
    (tmp_path / "public").write_text(PUBLIC["pem"])
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ANSWERSEAL_KEYRING", f'"{tmp_path}/{{private}}"')
    monkeypatch.setenv("ANSWERSEAL_KEYRING_PASSWORD", "pässword")
    monkeypatch.setenv("ANSWERSEAL_KEYS", "~/public")
    assert KeySet.from_env().kids == (Keyring.from_env().active_kid,) == (KID,)


def test_there_is_no_default_key(monkeypatch):
    for kind in Keyring, KeySet:
        with pytest.raises(InvalidInputError, match="is not set"):
            kind.from_env()
    monkeypatch.setenv("ANSWERSEAL_KEYS", "http://127.0.0.1/keys")
    with pytest.raises(InvalidInputError, match="RemoteKeySet"):
        KeySet.from_env()


@pytest.mark.parametrize("above", ["Bag Attributes\n  friendlyName: {é}\n", "[prod]\n", "KEY="])
def test_text_around_a_pem_is_passed_over(above):
    assert Keyring.parse(above + PRIVATE["pem"] + PUBLIC["pem"] + "bye").active_kid == KID
    assert KeySet.parse(above + PUBLIC["pem"] + "bye").kids == (KID,)


def test_keys_from_openssl_and_ssh_keygen_load(tmp_path):
    need(shutil.which("openssl") and shutil.which("ssh-keygen"), "openssl or ssh-keygen")
    for command in (
        "openssl genpkey -algorithm ed25519 -out a",
        "openssl pkey -in a -pubout -out a.pub",
        "openssl genpkey -algorithm ed25519 -aes256 -pass pass:secret -out b",
        "openssl pkey -in b -passin pass:secret -pubout -out b.pub",
        "ssh-keygen -q -t ed25519 -N '' -f c",
        "ssh-keygen -q -t ed25519 -a 1 -N secret -f d",
    ):
        subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    for name in "abcd":
        keyring = Keyring.load(tmp_path / name, password="secret")
        assert keyring.public_keys() == KeySet.load(tmp_path / f"{name}.pub")


@pytest.mark.parametrize("form", ENCRYPTED)
def test_an_encrypted_key_needs_its_password(form):
    assert Keyring.parse(ENCRYPTED[form], password="pässword").active_kid == KID
    for password, cause in (None, "is encrypted"), ("", "is encrypted"), ("hunter2", "is wrong"):
        with pytest.raises(InvalidInputError, match=cause) as caught:
            Keyring.parse(ENCRYPTED[form], password=password)
        assert "hunter2" not in whole_story(caught.value)


def test_an_encrypted_openssh_key_without_bcrypt_names_the_extra():
    script = "import sys; sys.modules['bcrypt'] = None; from answerseal.signing import Keyring\n"
    script += "Keyring.parse(sys.argv[1], password='x')"
    command = [sys.executable, "-c", script, ENCRYPTED["openssh"]]
    assert "[ssh] extra" in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize("name", OTHERS)
def test_a_key_of_another_type_is_named(name):
    key, forms = OTHERS[name], [s.PrivateFormat.PKCS8]
    if name in ("RSA", "P-256"):
        forms += [s.PrivateFormat.TraditionalOpenSSL, s.PrivateFormat.OpenSSH]
    for form in forms:
        with pytest.raises(InvalidInputError, match=f"type {name}, not an Ed25519.*keygen"):
            Keyring.parse(private(key, form))
    with pytest.raises(InvalidInputError, match=f"only a key of type {name}"):
        KeySet.parse(public_pem(key.public_key()))


@pytest.mark.parametrize("form", PUBLIC)
def test_a_public_key_where_a_private_one_is_needed_is_refused(form):
    for kind in Keyring, EdgeKey:
        with pytest.raises(InvalidInputError, match="is a public key, where a private key"):
            kind.parse(PUBLIC[form])


@pytest.mark.parametrize(
    "text",
    [*PRIVATE.values(), *ENCRYPTED.values(), PUBLIC["pem"] + private(OTHERS["RSA"])],
    ids=[*PRIVATE, *ENCRYPTED, "beside a public key"],
)
def test_a_private_key_where_public_keys_belong_is_refused(text):
    with pytest.raises(InvalidInputError, match=r"is a private key.*keys publish"):
        KeySet.parse(text)


def test_an_edges_key_and_the_servers_are_not_mistaken_for_each_other(tmp_path):
    (edge := EdgeKey.generate()).save(tmp_path / "edge")
    assert EdgeKey.load(tmp_path / "edge").public_key() == edge.public_key()
    assert EdgeKey.parse(ENCRYPTED["pem"], password="pässword").public_key().kid == KID
    with pytest.raises(InvalidInputError, match="edge's key"):
        Keyring.load(tmp_path / "edge")
    with pytest.raises(InvalidInputError, match="edge's key"):
        KeySet.parse(edge.public_key().to_json())
    with pytest.raises(InvalidInputError, match="server's keyring"):
        EdgeKey.parse(PRIVATE["keyring"])


def test_a_good_key_works_beside_keys_of_other_types(caplog):
    others = [{"kty": "RSA", "n": "AQAB", "e": "AQAB"}, JWK | {"crv": "X25519"}, {"kty": "new"}]
    assert KeySet.parse(json.dumps({"keys": [*others, JWK]})).kids == (KID,)
    rsa_key = OTHERS["RSA"].public_key()
    assert KeySet.parse(public_pem(rsa_key) + PUBLIC["pem"]).kids == (KID,)
    assert KeySet.parse(public_ssh(rsa_key) + PUBLIC["openssh"]).kids == (KID,)
    assert not caplog.text


@pytest.mark.parametrize("slip", [{"kty": "okp"}, {"kty": None}, {"crv": "ed25519 "}])
def test_a_misspelt_key_type_is_not_passed_over_in_silence(keyring, caplog, slip):
    [good] = keyring.public_keys().to_dict()["keys"]
    assert KeySet.from_dict({"keys": [good, JWK | slip]}) == keyring.public_keys()
    assert "keys[1] is passed over" in caplog.text


@pytest.mark.parametrize("newline", ["\n", "\\n"])
def test_a_key_that_is_commented_out_is_not_trusted(newline):
    old = ed25519.Ed25519PrivateKey.generate().public_key()
    lines = (public_ssh(old) + public_pem(old)).splitlines()
    text = PUBLIC["openssh"] + "".join(f"# {line}\n" for line in lines)
    assert KeySet.parse(text.replace("\n", newline)).kids == (KID,)


@pytest.mark.parametrize(
    "point",
    [
        "01" + "00" * 31,  # the identity
        "ec" + "ff" * 30 + "7f",  # order 2
        "00" * 32,  # order 4
        "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",  # order 8
        "ee" + "ff" * 30 + "7f",  # the identity, not canonically encoded
    ],
)
def test_a_small_order_point_is_refused_on_load(point):
    weak = ed25519.Ed25519PublicKey.from_public_bytes(bytes.fromhex(point))
    jwk = JWK | {"x": base64url.encode(bytes.fromhex(point))}
    jwks = [{"keys": [JWK, jwk]}, {"keys": [JWK], "retired_keys": [jwk]}, jwk]
    for text in public_pem(weak), public_ssh(weak), *map(json.dumps, jwks):
        with pytest.raises(InvalidInputError, match="not a usable Ed25519 key"):
            KeySet.parse(text)


def test_pyjwt_loads_our_jwks_and_sees_only_live_keys(keyring):
    keyring.stage(), keyring.retire(keyring.stage()), keyring.revoke(keyring.stage())
    loaded = jwt.PyJWKSet.from_json(keyring.public_keys().to_json())
    assert [key.key_id for key in loaded.keys] == [key.kid for key in keyring.list_keys()[:2]]


REFUSED = {
    "is empty": " \n",
    "was cut": PRIVATE["pem"][:60],
    "not base64": PRIVATE["pem"].replace("MC4", "M*4"),
    "private key that is damaged": PRIVATE["pem"].replace("MC4", "MD4"),
    "2 private keys": PRIVATE["pem"] + PRIVATE["openssh"],
    "is not UTF-8": KEY.private_bytes(s.Encoding.DER, s.PrivateFormat.PKCS8, s.NoEncryption()),
    "is not JSON.*line 5": PRIVATE["jwk"][:-5],
    "symmetric key": json.dumps({"kty": "oct", "k": D}),
    "larger than 1,048,576": PRIVATE["pem"] + " " * 2**20,
    "must be text": None,
}


OTHER_FORMS = {
    "quotes": '"' * 1_000_000,
    "hex": SEED.hex(),
    "PuTTY": "PuTTY-User-Key-File-3: ssh-ed25519\nEncryption: none\n",
    "RFC 4716": "---- BEGIN SSH2 PUBLIC KEY ----\nAAAA\n---- END SSH2 PUBLIC KEY ----",
    "certificate": "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----",
    "HTML": "<html>Sign in</html>",
    "after other text": "// production\n" + PRIVATE["jwk"],
    "in a list": f"[{PRIVATE['jwk']}]",
}


@pytest.mark.parametrize("name", REFUSED | OTHER_FORMS)
def test_a_refusal_names_the_cause_and_never_the_secret(name):
    cause = name if name in REFUSED else "no key in a known form: JSON .* PEM or OpenSSH"
    with pytest.raises(InvalidInputError, match=cause) as caught:
        Keyring.parse((REFUSED | OTHER_FORMS)[name])
    story = whole_story(caught.value)
    assert not any(secret in story for secret in (D[:20], SEED.hex(), PRIVATE["pem"][50:60]))


@pytest.mark.parametrize(
    "text",
    [*PRIVATE.values(), D, SEED.hex(), base64.b64encode(SEED).decode()],
    ids=[*PRIVATE, "base64url", "hex", "base64"],
)
def test_a_key_given_as_a_path_is_not_echoed(text):
    with pytest.raises(InvalidInputError, match="looks like a file's content") as caught:
        Keyring.load(text)
    assert text[:30] not in whole_story(caught.value)


def test_a_long_path_that_is_missing_is_named():
    with pytest.raises(InvalidInputError, match="cannot read /run/secrets/answerseal"):
        Keyring.load("/run/secrets/answerseal/production/eu_west_1/keyring")


@given(st.sampled_from([*PRIVATE.values(), *PUBLIC.values()]), st.data())
def test_a_changed_file_raises_only_our_own_error(text, data):
    start = data.draw(st.integers(0, len(text)))
    text = text[:start] + data.draw(st.text(max_size=2)) + text[start + 1 :]
    for kind in Keyring, KeySet, EdgeKey:
        with contextlib.suppress(InvalidInputError):
            assert isinstance(kind.parse(text), kind)


def test_reading_a_jwks_loads_no_network_or_pem_code():
    script = "import sys, answerseal; answerseal.KeySet.parse(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, PUBLIC["jwks"]], text=True)
    assert not {"socket", "ssl", "http", "cryptography", "answerseal.signing"} & {*loaded.split()}
