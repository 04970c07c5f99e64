"""Standard input and files are read to their end, or the command says why not."""

import fcntl
import os
import resource
import struct
import subprocess
import sys
import termios

import pytest
from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import ed25519

from tests.cli.shell import AT, CALL, KINDS, PROGRAM, Shell, run
from tests.support.servers import until


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


def in_two_parts(arguments, first, late):
    """Runs a command on a non-blocking pipe, which stays dry for a while after `first`."""
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    with open(reader, "rb") as ours, open(writer, "wb", buffering=0) as pipe:
        pipe.write(first.encode())
        command = [*PROGRAM, *map(str, arguments)]
        process = subprocess.Popen(command, stdin=ours, stdout=subprocess.PIPE, text=True)
        until(lambda: not struct.unpack("i", fcntl.ioctl(ours, termios.FIONREAD, bytes(4)))[0], 60)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        pipe.write(late.encode())
        pipe.close()
        printed = process.communicate(timeout=60)[0]
        assert not os.get_blocking(reader)
    return process.returncode, printed


def test_a_tampered_line_that_comes_late_on_a_non_blocking_pipe_is_read(shell):
    line = shell.usual("answer", "--json") + "\n"
    arguments = ["verify", "--records", "-", *shell.keys]
    code, printed = in_two_parts(arguments, line, line.replace("call_9", "call_8"))
    assert (code, printed.splitlines()[-1]) == (1, "2 records: 1 verified, 1 rejected, 0 invalid")


def test_arguments_that_come_late_on_a_non_blocking_pipe_are_not_taken_for_none(shell):
    arguments = ["mint", "approval-token", *shell.private, *AT, "--tool", "refund", "--args", "-"]
    code, token = in_two_parts(arguments, "\n", '{"amount": 100}')
    assert code == shell.verify("approval-token", token, *CALL).exit_code == 0


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory cap that is enforced")
@pytest.mark.parametrize(
    ("item", "lines_before"),
    [("{},", 0), ("[],", 0), ('"😀' + "x" * 2**20 + '",', 0), ("{},", 2500)],
    ids=["objects", "lists", "wide text", "in a worker"],
)
def test_a_90_mb_line_under_a_700_mb_memory_cap_is_a_clear_error(shell, item, lines_before):
    path = shell.folder / "records.jsonl"
    before = (shell.usual("answer", "--json") + "\n") * lines_before
    path.write_text(f'{before}{{"meta": [{item * (90_000_000 // len(item))}0]}}\n', "utf-8")
    result = subprocess.run(
        [*PROGRAM, "verify", "--records", path, "--jobs", "2", *shell.keys],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (700_000_000,) * 2),
        capture_output=True,
        text=True,
        timeout=300,
    )
    path.unlink()
    assert "Traceback" not in result.stderr
    assert (result.returncode, "more memory" in result.stdout + result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("place", "last"),
    [
        ("lines.parse_document", "1 record: 0 verified, 0 rejected, 1 invalid"),
        ("records._operation", "1 record: 0 verified, 0 rejected, 1 invalid"),
        ("lines.trim", "the rest of it was not read"),
    ],
)
def test_running_out_of_memory_at_any_step_exits_2(shell, monkeypatch, place, last):
    def exhausted(*_):
        raise MemoryError

    line = shell.usual("answer", "--json")
    monkeypatch.setattr(f"answerseal._audit.{place}", exhausted)
    result = run("verify", "--records", "-", *shell.keys, stdin=line)
    assert (result.exit_code, "more memory" in result.output) == (2, True)
    assert result.output.rstrip().endswith(last)


def test_sign_opens_an_encrypted_edge_key_with_the_password_variable(shell, monkeypatch):
    key = ed25519.Ed25519PrivateKey.generate()
    locked = s.BestAvailableEncryption(b"hunter2")
    (shell.folder / "edge.json").write_bytes(
        key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, locked)
    )
    public = key.public_key().public_bytes(s.Encoding.OpenSSH, s.PublicFormat.OpenSSH)
    (shell.folder / "edge-public.json").write_bytes(public)
    monkeypatch.setenv("ANSWERSEAL_KEYRING_PASSWORD", "hunter2")
    kind = "responder-assertion"
    assert shell.verify(kind, shell.usual(kind), *KINDS[kind][1]).exit_code == 0
