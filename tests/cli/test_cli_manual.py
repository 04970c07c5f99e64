import re
import shlex
import shutil
import subprocess

import click

from answerseal.cli._main import cli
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


def test_the_manual_names_every_subcommand_and_flag():
    context = click.Context(cli)
    for name in ("mint", "sign", "verify", "inspect", "demo"):
        top = cli.get_command(context, name)
        subcommands = getattr(top, "commands", {})
        for subcommand in subcommands:
            assert f"`{name} {subcommand}`" in MANUAL
        for command in top, *subcommands.values():
            for option in command.params:
                if isinstance(option, click.Option):
                    assert re.search(rf"{option.opts[0]}[ `]", MANUAL)
