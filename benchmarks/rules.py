"""What rules cost: the Claude Code hook on an allowed call, and long lines and files.

It also counts how often the starter asks about the public calls of a coding agent.
"""

import contextlib
import json
import os
import select
import socket
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from answerseal._rules import file
from answerseal._rules.verdict import Allow, Ask, judge
from answerseal._rules.when import Call
from benchmarks import report
from benchmarks.guards import PYTHON, by_the_clock
from benchmarks.timing import Job, interleave
from tests.mcp.office import opened

ANSWERSEAL = [PYTHON, "-m", "answerseal"]
ALLOWED = "git status --short && git diff src/app.py | head -50"
# Each kind of line at a given size, and the starter's verdict on it.
LINES = {
    "commands": (lambda n: " && ".join(f"cat src/f{i}.py" for i in range(n)), Allow),
    "paths": (lambda n: "cat " + " ".join(f"src/f{i}.py" for i in range(n)), Allow),
    "quoted pieces": (lambda n: "touch " + "'a'\"b\"" * 10 * n, Ask),
    "an open quote": (lambda n: 'echo "' + "a\\b " * 20 * n, Ask),
    "commit messages": (lambda n: "git commit" + " -m \"$(cat <<'EOF'\nA (b)\nEOF\n)\"" * n, Ask),
}
TABLES = {
    "tables with tests": '[[allow]]\ntools = ["Bash"]\nwhen.command.runs = ["tool{n} run"]\n',
    "patterns": '[[approve]]\ntools = ["mcp__server{n}__*"]\ntimeout = 60\n',
}


def hook_row(rules, project):
    """The hook is the very command that `hook settings` prints, with its shell."""
    event = {
        "session_id": "abc123",
        "cwd": str(project),
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": ALLOWED, "description": "Show what changed"},
        "tool_use_id": "toolu_01",
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        office = stack.enter_context(opened(Path(folder)))
        environment = office.environment() | {
            "CLAUDE_PROJECT_DIR": str(project),
            # Both sides start from bytecode, as an installed package does.
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(project / "bytecode"),
        }
        settings = [*ANSWERSEAL, "hook", "settings", "--rules", rules]
        hooks = json.loads(subprocess.check_output(settings, env=environment))["hooks"]
        stack.close()  # From here on, the server's port only notes whether anything connects.
        port = int(office.url.rpartition(":")[2])
        server = stack.enter_context(socket.create_server(("127.0.0.1", port)))

        def run(*command):
            given = json.dumps(event).encode()
            assert subprocess.check_output(command, input=given, env=environment) == b""

        jobs = {
            "hook": partial(run, "sh", "-c", hooks["PreToolUse"][0]["hooks"][0]["command"]),
            "import": partial(run, PYTHON, "-c", "import answerseal"),
        }
        timings = by_the_clock(jobs, 1, rounds=80)
        assert not select.select([server], [], [], 0)[0], "the hook contacted the server"
    measure, ratio = 'time / `python -c "import answerseal"`', timings.ratio("hook", "import")
    return report.Row("the hook", timings.micros("hook"), measure, ratio, "at most", 1.3)


def growth_row(work, run, short, long):
    timings = interleave({"short": Job(run, [short]), "long": Job(run, [long])}, rounds=15)
    measure, ratio = "time / a tenth of the length", timings.ratio("long", "short")
    return report.Row(work, timings.micros("long"), measure, ratio, "at most", 12)


def line_rows(rules, project):
    loaded = file.read(rules, project)

    def run(line, expected):
        assert isinstance(judge(loaded, Call("Bash", {"command": line}, str(project))), expected)

    for kind, (make, expected) in LINES.items():
        yield growth_row(f"a line of {kind}", run, (make(50), expected), (make(500), expected))


def file_rows(project):
    def run(path):
        call = Call("Bash", {"command": "tool7 run"}, str(project))
        assert isinstance(judge(file.read(path, project), call), Allow)

    for kind, table in TABLES.items():
        paths = [project / f"{count}.toml" for count in (100, 1000)]
        for path in paths:
            tables = "".join(table.format(n=n) for n in range(int(path.stem)))
            path.write_text(tables + '[[approve]]\ntools = ["Write"]\n')
        yield growth_row(f"loading and using a file of {kind}", run, *zip(paths, strict=True))


def starter_lines(rules):
    path = Path(os.environ.get("ANSWERSEAL_TEST_DATA", "absent"), "coding-agent", "calls.jsonl")
    if not path.exists():
        print("The starter is not tried: --data names no folder with coding-agent/calls.jsonl.")
        return []
    explain = [*ANSWERSEAL, "rules", "explain", rules, "--project", "/home/user/project", "--json"]
    lines = subprocess.check_output(explain, input=path.read_bytes()).splitlines()
    asked, covered, granted = 0, 0, set()
    for said in map(json.loads, lines):
        scopes = said.get("scopes", [])
        asked += said["verdict"] != "allow"
        covered += bool(scopes) and granted.issuperset(scopes)
        granted.update(scopes)
    print(f"The starter asks about {asked} of {len(lines)} calls. Grants cover {covered}.\n")

    def line(label, count, most):
        share = report.marked(f"{count / len(lines):.0%}", count <= most * len(lines))
        return label, f"{count} of {len(lines)}, or {share}", f"≤{most:.0%}"

    return [
        line("calls that ask", asked, 0.55),
        line("calls that ask, with every grant taken and none run out", asked - covered, 0.36),
    ]


def main():
    with tempfile.TemporaryDirectory() as folder:
        project, rules = Path(folder), Path(folder, "rules.toml")
        rules.write_bytes(subprocess.check_output([*ANSWERSEAL, "rules", "init", "claude-code"]))
        hook = hook_row(rules, project)
        lines, files = list(line_rows(rules, project)), list(file_rows(project))
        report.ratios([hook, *lines, *files])
        return [
            *starter_lines(rules),
            report.line("the hook on an allowed `Bash` call, over importing answerseal", [hook]),
            report.line("a shell line ten times as long", lines),
            report.line("a rules file ten times as long", files),
        ]


if __name__ == "__main__":
    main()
