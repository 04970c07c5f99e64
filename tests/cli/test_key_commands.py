import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from answerseal import EdgePublicKey, KeySet
from answerseal.cli._main import cli
from answerseal.signing import EdgeKey, Keyring
from answerseal.signing._key import PrivateKey
from tests.remote.source import Source
from tests.signing.keys import states
from tests.support import ROOT, need

MANUAL = ROOT / "docs" / "keys.md"


def run(command, status=0):
    result = CliRunner().invoke(cli, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in command else result.output


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, keyring):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANSWERSEAL_KEYRING", "keyring.json")
    keyring.save("keyring.json")


@pytest.mark.parametrize("edge", [False, True])
def test_keygen_writes_a_private_file_and_says_how_to_get_the_public_half(edge):
    output = run("keygen 'new key'" + " --edge" * edge)
    assert os.stat("new key").st_mode & 0o777 == 0o600
    assert re.search(r'"d": "(.*?)"', Path("new key").read_text())[1] not in output
    run(output.partition("public half: answerseal")[2])
    if edge:
        assert EdgePublicKey.load("edge.pub.json") == EdgeKey.load("new key").public_key()
    else:
        assert KeySet.load("jwks.json") == Keyring.load("new key").public_keys()
        assert os.stat("jwks.json").st_mode & 0o777 == 0o644


def test_keygen_overwrites_only_when_asked(keyring):
    assert "--overwrite" in run("keygen keyring.json", 2)
    assert Keyring.load("keyring.json").active_kid == keyring.active_kid
    made = run("keygen keyring.json --overwrite --json")
    assert Keyring.load("keyring.json").active_kid == made["kid"] != keyring.active_kid


def test_a_rotation_from_the_command_line(keyring):
    old, new = keyring.active_kid, run("keys stage --json")["kid"]
    assert "staged under 5 minutes ago" in run("keys activate")
    assert re.search(f"{old}  previous .* retire after .*\n{new}  active", run("keys list"))
    assert "--force" in run(f"keys retire {old}", 2)
    run(f"keys retire {old} --force")
    published = KeySet.parse(run("keys publish"))
    assert (published.kids, published.retired_kids) == ((new,), (old,))
    assert "in its place" in run("keys revoke --all-live")
    listed = run("keys list --json")["keys"]
    assert [key["state"] for key in listed] == ["retired", "revoked", "active"]


@pytest.mark.parametrize("pattern", ["-.*h", "--"])
def test_a_key_id_that_starts_with_a_hyphen_is_no_option(keyring, pattern):
    candidates = (PrivateKey(i.to_bytes(32)) for i in itertools.count())
    key = next(key for key in candidates if re.match(pattern, key.kid))
    Path("key.jwk").write_text(json.dumps(key.to_jwk()))
    run("keys stage --from key.jwk")
    assert run(f"keys activate {key.kid} --json")["kid"] == key.kid
    run(f"keys activate {keyring.active_kid}")
    run(f"keys retire {key.kid} --force --keyring keyring.json")
    run(f"keys revoke {key.kid}")
    assert states(Keyring.load("keyring.json")) == ["active", "revoked"]


def test_publish_replaces_public_keys_and_nothing_else(keyring):
    run("keys publish --out keys.json")
    run("keys stage")
    run("keys publish --out keys.json")
    assert len(KeySet.load("keys.json").kids) == 2
    assert "left alone" in run("keys publish --out keyring.json", 2)
    assert Keyring.load("keyring.json").active_kid == keyring.active_kid


def test_a_keyring_given_as_text_can_be_read_but_not_changed(keyring, monkeypatch):
    monkeypatch.setenv("ANSWERSEAL_KEYRING", Path("keyring.json").read_text())
    assert keyring.active_kid in run("keys list")
    assert "a change would be lost" in run("keys stage", 2)


def test_public_keys_come_from_a_path_a_url_or_the_environment(keyring, monkeypatch):
    monkeypatch.delenv("ANSWERSEAL_KEYRING")
    assert "give --keyring or set ANSWERSEAL_KEYRING" in run("keys list", 2)
    Path("keys.json").write_text(text := keyring.public_keys().to_json())
    expected = f"{keyring.active_kid}  live\n"
    with Source(keyring) as source:
        for given in "keys.json", source.url:
            assert run(f"keys list --keys {given}") == expected
        for given in "keys.json", source.url, text:
            monkeypatch.setenv("ANSWERSEAL_KEYS", given)
            assert run("keys list") == expected
        source.status = 404
        assert "HTTP 404" in run(f"keys list --keys {source.url}", 2)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("keygen -", "never printed"),
        ("keygen nowhere/keyring.json", "No such file"),
        ("keygen .", "not a regular file"),
        ("keygen new --from absent", "cannot read absent"),
        ("keygen new --no-compact-secret", "only with --aws-kms"),
        ("keys revoke", "at least one"),
        ("keys activate nonsense", "no key has that id"),
        ("keys list --keys keyring.json", "is a private key"),
        ("keys publish --edge keyring.json", "server's keyring"),
    ],
)
def test_bad_usage_names_the_cause(command, cause):
    assert cause in run(f"{command} --json", 2)["error"]
    assert os.listdir() == ["keyring.json"]


def test_the_manuals_examples_run():
    need(shutil.which("bash"), "bash")
    os.remove("keyring.json")
    text, program = MANUAL.read_text(encoding="utf-8"), shlex.quote(sys.executable)
    shell = "".join(re.findall(r"```bash\n(.*?)```", text, re.DOTALL))
    script = f'set -euo pipefail\nanswerseal() {{ {program} -m answerseal "$@"; }}\n{shell}'
    subprocess.run(["bash", "-c", script], check=True)
    keyring = Keyring.load("keyring.json")
    assert states(keyring) == ["revoked", "revoked", "active"]
    names = {}
    with Source(keyring) as source:
        for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
            exec(re.sub(r'https://[^"]*', source.url, example), names)
        assert names["remote"].refresh().revoked_kids == keyring.public_keys().revoked_kids
        names["remote"].close()
