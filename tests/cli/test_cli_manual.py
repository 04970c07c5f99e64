import re
import shlex
import shutil
import subprocess

from tests.cli.shell import PROGRAM
from tests.support import ROOT, need

MANUAL = (ROOT / "docs" / "cli.md").read_text(encoding="utf-8")


def test_the_shell_examples_run_and_print_what_their_comments_show(tmp_path):
    need(shutil.which("bash"), "bash")
    examples = "".join(re.findall(r"```bash\n(.*?)```", MANUAL, re.DOTALL))
    script = f'set -euo pipefail\nanswerseal() {{ {shlex.join(PROGRAM)} "$@" 2>&1; }}\n{examples}'
    result = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    promised = re.findall(r"^# (.*)", examples, re.MULTILINE)
    printed = iter(result.stdout.splitlines())
    assert promised
    for line in promised:
        assert line in printed  # consumes the iterator, so the order counts too
