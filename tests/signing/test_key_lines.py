"""Which keys of a PEM or OpenSSH file are trusted."""

import base64
import json

import pytest
from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import ed25519
from hypothesis import given
from hypothesis import strategies as st

from answerseal import EdgePublicKey, InvalidInputError, KeySet, Verifier
from answerseal.signing import Keyring, Signer
from tests.signing.keys import outcome


class Key:
    def __init__(self):
        key = ed25519.Ed25519PrivateKey.generate()
        public = key.public_key()
        self.private = key.private_bytes(
            s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption()
        ).decode()
        self.pem = public.public_bytes(s.Encoding.PEM, s.PublicFormat.SubjectPublicKeyInfo).decode()
        self.ssh = public.public_bytes(s.Encoding.OpenSSH, s.PublicFormat.OpenSSH).decode()
        self.kid = Keyring.parse(self.private).active_kid


NEW, OLD = Key(), Key()
WRAPPINGS = {
    "plain": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "a JSON string": json.dumps,
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
}


def fill(template):
    pems = {"new_pem": NEW.pem.replace("\n", ""), "old_pem": OLD.pem.replace("\n", "")}
    return template.format(new=NEW.ssh, old=OLD.ssh, **pems)


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize(
    "template",
    [
        "{new} # replaces {old}",
        "{new}#{old}",
        "{new} replaces {old}",
        "{new} replaces {old_pem}",
        "{new_pem} # replaces {old}",
        "{new_pem} # replaces {old_pem}",
        "{new}\nKEY=#{old_pem}",
        "{new}\n// {old}",
        "{new}\n; {old}",
        "{new}\nno longer used: {old}",
        '{new}\nexpiry-time="20200101" {old}',
        "{new}\n@cert-authority * {old}",
        "{new}\n# see C:\\keys\\n{old}",
        "{new}\n# see C:\\old\\r {old}",
        "{new}\n# before\u2028{old}",
        "{new}\n# before\f{old}",
    ],
)
def test_text_in_a_comment_is_never_a_key(template, wrapping):
    text = WRAPPINGS[wrapping](fill(template))
    assert KeySet.parse(text).kids == (EdgePublicKey.parse(text).kid,) == (NEW.kid,)


@given(st.text(st.characters(exclude_characters="\n")), st.sampled_from(["{old}", "{old_pem}"]))
def test_nothing_but_a_line_end_ends_a_comment(comment, old):
    assert KeySet.parse(f"{NEW.ssh}\n#{comment}{fill(old)}\n").kids == (NEW.kid,)


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize(
    "template",
    [
        "{new}\n{old}\n@revoked {old}",
        "{new}\n@revoked * {old} stolen\n{old}",
        "{new}\n{old_pem}\n  @REVOKED host.example {old} # {new}",
    ],
)
def test_a_key_listed_plainly_and_as_revoked_is_never_live(template, wrapping, at, call):
    text = WRAPPINGS[wrapping](fill(template))
    keys = KeySet.parse(text)
    assert (keys.kids, keys.revoked_kids) == ((NEW.kid,), (OLD.kid,))
    token = Signer(Keyring.parse(OLD.private)).mint_approval_token(at, call)
    assert outcome(Verifier(keys).verify_approval_token, token, at, call) == "revoked_key"
    assert EdgePublicKey.parse(text).kid == NEW.kid


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{old}\n@revoked {old}", "no key that is not revoked"),
        ("{old} me@host @revoked {old}", "line 1 must be `@revoked` and then one"),
        ("{old}\n@revoked {old_pem}", "line 2 must be `@revoked`"),
        ("{old}\n@revoked {new} {old}", "line 2 must be `@revoked`"),
        ("{old}\n@revoked ssh-ed25519 AAAAC3Nz", "damaged"),
        ("\n# hosts\nhost.example {old}", "other text before the key on line 3"),
        ("# {old}", "no key in a known form"),
    ],
)
def test_a_file_that_leaves_doubt_is_refused_with_the_cause(template, cause):
    for kind in KeySet, EdgePublicKey:
        with pytest.raises(InvalidInputError, match=cause):
            kind.parse(fill(template))


def test_a_key_that_does_not_start_its_line_is_not_passed_over_in_silence(caplog):
    KeySet.parse(fill("{new} # {old}"))
    assert not caplog.text
    KeySet.parse(fill("{new}\nhost.example {old}"))
    assert "a key on line 2 is passed over" in caplog.text


def test_files_joined_with_their_byte_order_marks_give_every_key():
    data = b"".join(f"{key.ssh}\r\n".encode("utf-8-sig") for key in (NEW, OLD))
    assert KeySet.parse(data).kids == (NEW.kid, OLD.kid)


def test_a_private_key_that_is_commented_out_does_not_sign():
    commented = "# " + OLD.private.replace("\n", "\\n") + "\n"
    assert Keyring.parse(commented + NEW.private).active_kid == NEW.kid
    with pytest.raises(InvalidInputError, match="no key in a known form"):
        Keyring.parse("KEY=\n" + commented)
