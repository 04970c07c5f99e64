"""Slips at the command line that must not pass for success, or leave a secret in the open."""

import os
import shlex
import shutil
import subprocess

import pytest

from answerseal import InvalidInputError
from answerseal.policy import Policy
from tests.cli.shell import AT, CALL, PROGRAM, run
from tests.support import need
from tests.support.servers import serving

CLIENTS = "ask", "inbox", "web", "mcp-proxy", "hook claude-code", "hook settings"
LOG_CLIENTS = "log checkpoint", "log prove", "log follow"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("word", ["--help", "-h"])
@pytest.mark.parametrize(
    "command",
    [["verify", "approval", *AT, *CALL], ["log", "verify", "--origin", "a"], ["ask", "--wait"]],
)
def test_an_argument_that_asks_for_help_does_not_pass_for_success(command, word):
    names = [each for each in command[:2] if not each.startswith("-")]
    assert [run(*command, word).exit_code, run(*names, word).exit_code] == [2, 0]


@pytest.mark.skipif(os.name != "posix", reason="it is about modes")
def test_output_that_holds_a_secret_or_a_call_is_private(tmp_path):
    commands = [
        "workers add agent",
        "edges add bot",
        "web invite ann --url http://localhost:1",
        "export",
        "log export",
        "keys publish --keyring keyring.json",
    ]
    run("keygen", "keyring.json")
    script = "".join(f"{shlex.join(PROGRAM)} {each} > {n};" for n, each in enumerate(commands))
    subprocess.run(f"umask 022; {script}", shell=True, capture_output=True)
    modes = [(tmp_path / str(n)).stat().st_mode & 0o777 for n in range(len(commands))]
    assert modes == [0o600] * 5 + [0o644]


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("workers add", "answerseal.db"),
        ("edges add", "answerseal.db"),
        ("web invite --url http://localhost:1", "answerseal-web.db"),
    ],
)
def test_a_command_that_makes_a_new_file_says_where(tmp_path, command, file):
    first, second = (run(*command.split(), name).stderr for name in "ab")
    assert "Made a new" in first
    assert (str(tmp_path / file) in first, "Made a new" in second) == (True, False)


@pytest.mark.parametrize("command", CLIENTS + LOG_CLIENTS)
def test_every_client_has_flags_for_plain_http_and_for_a_ca(command):
    assert {"--allow-plain-http", "--ca-cert"} <= set(
        run(*command.split(), "--help").stdout.split()
    )


def test_a_client_reaches_the_server_and_its_keys_in_plain_http_only_when_told(tmp_path):
    bearer = run("edges", "add", "bot").stdout
    (tmp_path / "bearer").write_text(bearer)
    with serving(tmp_path) as server:
        # This leads to our own server, but a client does not take it for loopback.
        url = server.url.replace("127.0.0.1", "0.0.0.0")
        inbox = "inbox", "--once", "--server", url, "--bearer-file", "bearer"
        assert "--allow-plain-http" in run(*inbox).stderr
        assert run(*inbox, "--allow-plain-http").exit_code == 0


def test_a_client_trusts_the_ca_that_it_is_given_and_the_hook_keeps_it(tmp_path):
    need(shutil.which("openssl"), "openssl")
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout k.pem "
        "-out c.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1 "
        "-addext basicConstraints=CA:FALSE",
        shell=True,
        check=True,
        capture_output=True,
    )
    (tmp_path / "bearer").write_text(run("workers", "add", "agent").stdout)
    with serving(tmp_path, "--tls-cert", "c.pem", "--tls-key", "k.pem") as server:
        flags = "--server", server.url, "--bearer-file", "bearer"
        assert "certificate is not trusted" in run("ask", "Go?", *flags).stderr
        assert "must be a PEM" in run("ask", "Go?", *flags, "--ca-cert", "bearer").stderr
        assert run("ask", "Go?", *flags, "--ca-cert", "c.pem").exit_code == 0
        more = "--approve", "Bash", "--keys", "jwks.json", "--ca-cert", "c.pem"
        printed = run("hook", "settings", *flags, *more, "--allow-plain-http")
    assert f"--ca-cert {tmp_path}/c.pem --allow-plain-http" in printed.stdout, printed.stderr


def test_a_large_file_that_is_no_policy_is_refused_unread(tmp_path):
    (tmp_path / "wrong.json").write_text("[" + "{}," * 3_000_000 + "{}]")
    with pytest.raises(InvalidInputError, match="larger than 8,388,608 bytes"):
        Policy.load("wrong.json")
