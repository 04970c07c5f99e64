"""The real boto3 client against a local stand-in for KMS, held to botocore's service model."""

import base64
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import botocore.session
import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from answerseal import Answer, InvalidInputError, Question, Verifier
from answerseal.cli._main import cli
from answerseal.signing import Keyring, KeysUnavailableError, Signer
from answerseal.signing.aws import KmsBackend

ARN = "arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"
MODEL = botocore.session.get_session().get_service_model("kms")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        kms, operation = self.server, self.headers["X-Amz-Target"].split(".")[1]
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        kms.requests.append((operation, request, self.headers["Authorization"]))
        if kms.error:
            reply = {"__type": kms.error}
        elif operation == "Sign":
            signature = kms.key.sign(base64.b64decode(request["Message"]))
            reply = {"KeyId": ARN, "Signature": base64.b64encode(signature).decode()}
        else:
            der = kms.key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
            reply = {"KeyId": ARN, "KeySpec": kms.spec, "PublicKey": base64.b64encode(der).decode()}
        self.send_response(400 if kms.error else 200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def kms(monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.key, server.spec = ed25519.Ed25519PrivateKey.generate(), "ECC_NIST_EDWARDS25519"
    server.requests, server.error = [], None
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-2",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "*",
    }.items():
        monkeypatch.setenv(name, value)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_kms_signs_raw_messages_as_its_service_model_allows(kms, at, call):
    keyring = Keyring.from_backend(KmsBackend("alias/answerseal"))
    token = Signer(keyring).mint_approval_token(at, call)
    assert Verifier(keyring).verify_approval_token(token, at, call).kid == keyring.active_kid
    (_, lookup, _), (_, request, _) = kms.requests
    assert (lookup["KeyId"], request["KeyId"]) == ("alias/answerseal", ARN)
    assert (request["MessageType"], request["SigningAlgorithm"]) == ("RAW", "ED25519_SHA_512")
    # The client checks neither enumerations nor upper bounds.
    members = MODEL.operation_model("Sign").input_shape.members
    assert request["SigningAlgorithm"] in members["SigningAlgorithm"].enum
    assert request["MessageType"] in members["MessageType"].enum
    assert members["Message"].metadata["max"] == KmsBackend.max_message_bytes
    assert kms.spec in MODEL.shape_for("KeySpec").enum


def test_4096_bytes_are_signed_and_one_more_is_refused_unsent(kms, at):
    signer, question = Signer(Keyring.from_backend(KmsBackend(ARN))), Question("Why?")

    def size_sent(characters):
        signer.sign_answer(at, question, Answer.write("x" * characters))
        return len(base64.b64decode(kms.requests[-1][1]["Message"]))

    room = 4096 - (size_sent(3800) - 3800)
    assert size_sent(room) == 4096
    with pytest.raises(InvalidInputError, match=r"4,097 bytes.*4,096 at most"):
        size_sent(room + 1)
    assert len(kms.requests) == 3


def test_a_keyring_file_finds_its_key_again_and_calls_kms_only_to_sign(kms, tmp_path, at, call):
    path = tmp_path / "keyring.json"
    result = CliRunner().invoke(cli, ["keygen", str(path), "--aws-kms", "alias/answerseal"])
    assert result.exit_code == 0, result.output
    assert '"d"' not in path.read_text()
    kms.requests.clear()
    signer = Signer(keyring := Keyring.load(path))
    compact = signer.mint_compact_token(at, call)
    assert Signer(Keyring.load(path)).verify_compact_token(compact, at, call)
    assert not kms.requests
    assert Verifier(keyring).verify_approval_token(signer.mint_approval_token(at, call), at, call)
    [(operation, request, authorization)] = kms.requests
    assert (operation, request["KeyId"]) == ("Sign", ARN)
    assert "/eu-west-1/kms/" in authorization


def test_a_kms_key_can_be_staged_with_no_secret_in_the_file(keyring, tmp_path):
    keyring.save(path := tmp_path / "keyring.json")
    flags = ["--keyring", str(path), "--aws-kms", ARN, "--no-compact-secret"]
    assert CliRunner().invoke(cli, ["keys", "stage", *flags]).exit_code == 0
    assert Keyring.load(path).list_keys()[1].held_in == "aws-kms"
    assert "compact_secret" not in path.read_text()


def test_a_key_of_another_spec_is_named(kms):
    kms.key, kms.spec = ec.generate_private_key(ec.SECP256R1()), "ECC_NIST_P256"
    with pytest.raises(InvalidInputError, match="spec ECC_NIST_P256; make one of"):
        Keyring.from_backend(KmsBackend(ARN))


@pytest.mark.parametrize("error", ["DisabledException", "AccessDeniedException"])
def test_a_refusal_by_kms_is_named(kms, at, call, error):
    signer = Signer(Keyring.from_backend(KmsBackend(ARN)))
    kms.error = error
    with pytest.raises(KeysUnavailableError, match=error):
        signer.mint_approval_token(at, call)


def test_without_boto3_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3.session", None)
    with pytest.raises(InvalidInputError, match=r"\[aws\] extra"):
        Keyring.from_backend(KmsBackend(ARN))


@pytest.mark.parametrize(
    ("key", "default", "region"),
    [
        ("alias/answerseal", None, "ap-south-1"),
        ("alias/answerseal", "us-east-2", "us-east-2"),
        (ARN, None, "eu-west-1"),
    ],
)
def test_an_alias_works_with_only_aws_region_set(kms, monkeypatch, key, default, region):
    monkeypatch.setenv("AWS_REGION", "ap-south-1")
    if default is None:
        monkeypatch.delenv("AWS_DEFAULT_REGION")
    assert KmsBackend(key).arn == ARN
    assert f"/{region}/kms/" in kms.requests[0][2]


def test_an_alias_with_no_region_names_the_remedy(monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    with pytest.raises(KeysUnavailableError, match="set AWS_REGION, or name the key by its ARN"):
        KmsBackend("alias/answerseal").public_key()
