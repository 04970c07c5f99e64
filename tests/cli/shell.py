"""Runs the commands that sign and verify, in a folder that has every kind of key."""

import json
import sys

from click.testing import CliRunner

from answerseal.cli._main import cli
from answerseal.signing import EdgeKey, Keyring, Signer

PROGRAM = [sys.executable, "-m", "answerseal"]
AT = ["--conversation", "c1", "--turn", "t3", "--call-id", "call_9"]
QUESTION = ["--prompt", "Deploy where?", "--option", "staging", "--option", "production"]
CALL = ["--tool", "refund", "--args", '{"amount": 100}']
WHO = ["--responder", "slack", "T01", "U42"]
APPROVE = ["--verdict", "approve"]

# By kind: the command that makes one, the flags that it and `verify` share, and its own.
KINDS = {
    "answer-token": ("mint", QUESTION, []),
    "approval-token": ("mint", CALL, []),
    "compact-token": ("mint", CALL, []),
    "answer": ("sign", QUESTION, ["--select", "1"]),
    "approval": ("sign", CALL, APPROVE),
    "responder-assertion": ("sign", [*CALL, *APPROVE, *WHO], []),
}


def run(*arguments, stdin=None):
    """An exception that would reach the user as a traceback fails the test."""
    return CliRunner().invoke(cli, list(map(str, arguments)), stdin, catch_exceptions=False)


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


class Shell:
    def __init__(self, folder):
        self.folder = folder
        self.keyring, self.edge_key = Keyring.generate(), EdgeKey.generate()
        self.signer = Signer(self.keyring)
        self.keyring.save(folder / "keyring.json")
        self.edge_key.save(folder / "edge.json")
        (folder / "keys.json").write_text(self.keyring.public_keys().to_json())
        (folder / "edge-public.json").write_text(self.edge_key.public_key().to_json())
        self.keys = ["--keys", folder / "keys.json"]
        self.private = ["--keyring", folder / "keyring.json"]
        self.edge_public = ["--edge-key", folder / "edge-public.json"]

    def make(self, kind, *flags, stdin=None):
        """Runs `mint` or `sign` with the right key, `AT` and `flags`."""
        edge = kind == "responder-assertion"
        key = ["--edge-key", self.folder / "edge.json"] if edge else self.private
        return run(KINDS[kind][0], kind, *key, *AT, *flags, stdin=stdin)

    def usual(self, kind, *flags):
        """The text that `make` prints, given the kind's usual flags and then `flags`."""
        result = self.make(kind, *KINDS[kind][1], *KINDS[kind][2], *flags)
        assert result.exit_code == 0, result.output
        return result.stdout.removesuffix("\n")

    def verify(self, kind, artifact, *flags, stdin=None):
        """Runs `verify` with the right key, `AT` and `flags`."""
        key = {"compact-token": self.private, "responder-assertion": self.edge_public}
        return run("verify", kind, *key.get(kind, self.keys), *AT, *flags, artifact, stdin=stdin)
