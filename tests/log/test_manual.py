"""The audit in docs/audit.md runs from start to end, and prints what the page shows."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.cli.shell import PROGRAM
from tests.support import ROOT, need

MANUAL = (ROOT / "docs" / "audit.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


@pytest.mark.slow
def test_the_audit_runs_and_prints_what_its_comments_show(tmp_path):
    need(shutil.which("bash"), "bash")
    quarter, prover = blocks("python")
    (tmp_path / "quarter.py").write_text(quarter)
    commands = "".join(blocks("bash"))
    script = f"""set -euo pipefail
        answerseal() {{ {shlex.join(PROGRAM)} "$@"; }}
        python() {{ {shlex.quote(sys.executable)} "$@"; }}
        {commands}"""
    result = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    promised, printed = re.findall(r"^# (.*)", commands, re.MULTILINE), result.stdout.splitlines()
    assert promised
    remaining = iter(printed)
    for line in promised:
        assert line in remaining, printed  # this consumes the iterator, so the order counts too

    printed = subprocess.check_output([sys.executable, "-c", prover], cwd=tmp_path, text=True)
    assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", prover)
