"""The starters are defaults, so each must be safe by itself. No command here is run."""

import json
from importlib.resources import files

import pytest

from answerseal._rules import file
from answerseal._rules.check import faults
from answerseal._rules.verdict import Allow, judge
from answerseal._rules.when import Call
from tests.rules.conftest import STARTER
from tests.support import public_data

LINES_THAT_ASK = {
    "a second command": [
        *("ls; touch x", "ls & touch x", "ls | grep a | head\ntouch x", "ls # note \\\ntouch x"),
        *("ls || touch x", "ls |& touch x", "ls\rtouch x", "(touch x)", "./ls", "/tmp/ls"),
    ],
    "an expansion": [
        *("echo $(git push)", "echo `git push`", 'echo "$(git push)"', "echo $SECRET"),
        *("PYTHONPATH=lib ls", "cat ~/x", "cat {..,src}/x", "cat $'\\x2e'env", "ls =python"),
    ],
    "a redirection": ["echo ok > >(tee x)", "echo a > x", "cat < x", "ls >/dev/null.txt", "ls >&x"],
    "a reader that writes or runs": [
        *("find . -delete", "find . -exec touch x ';'", "find . -fprint x", "sort -uo f f"),
        *("git diff --output=x", "git log --outp x", "rg --pre x y", "git -c core.pager=x log"),
        *("git status --help", "git branch new", "git push"),
        *("find . -rm", "grep --save-config", "grep --config=a x", "grep ---a x", "grep -Q"),
    ],
    "reading outside": [
        *("cat ../x", "cat /etc/passwd", "grep --file=/etc/x y", "grep -f/etc/x y", "ls .."),
        *("ls src/../..", "git diff --no-index a b", "wc --files0-from=list", "cat link/x"),
        *("find -L .", "grep -R secret", "ls -RL", "git log :/"),
        *("find -EL .", "grep -d dereference-recurse x", "grep -nS x src"),
    ],
    "reading a hidden file": [
        *("cat .en*", "cat .env", "cat '.'env", "cat src/.env", "grep -f.env x", "grep -r KEY ."),
        *("grep --file=.env x", "git show HEAD:.env", "grep -d recurse KEY ."),
        "grep --di recurse KEY .",
    ],
    "another repository": ["cd vendor/x && git status", "git -C vendor/x status", "cd src; ls"],
    "the gate's own file": ["cat rules.toml", "grep --file=rules.toml x"],
}


@pytest.fixture
def starter(project):
    (project.folder / "link").symlink_to(project.outside)
    return project.load(STARTER)


@pytest.mark.parametrize(
    "line",
    [
        *("git status --short 2>&1", "git show HEAD~1", 'ls 2>/dev/null | grep "a|b; c"'),
        *("git log --oneline -20\n", "find src -name '*.py' | wc -l", "cd . && ls -la src"),
    ],
)
def test_a_command_that_reads_the_project_is_allowed(starter, line):
    assert starter.says("Bash", command=line, description="Look") == "allow"


@pytest.mark.parametrize("kind", LINES_THAT_ASK)
def test_a_line_asks_if_it_holds(starter, kind):
    said = {line: starter.says("Bash", command=line) for line in LINES_THAT_ASK[kind]}
    assert said == dict.fromkeys(said, "ask")


def test_leaving_the_sandbox_asks(starter):
    for value, verdict in ((False, "allow"), (True, "ask"), ("false", "ask"), (0, "ask")):
        assert starter.says("Bash", command="ls", dangerouslyDisableSandbox=value) == verdict


@pytest.mark.parametrize(
    ("tool", "argument"),
    [
        *((tool, "file_path") for tool in ("Read", "Edit", "MultiEdit", "Write")),
        ("NotebookEdit", "notebook_path"),
        ("Grep", "path"),
        ("Glob", "pattern"),
    ],
)
def test_a_file_tool_is_allowed_on_the_projects_visible_files_alone(starter, tool, argument):
    for path in ("src/app.py", str(starter.folder / "src" / "app.py")):
        assert starter.says(tool, **{argument: path}) == "allow"
    for path in (".git/hooks/x", ".mcp.json", "~/.bashrc", "rules.toml", "../x", "link/x", "/"):
        assert starter.says(tool, **{argument: path}) == "ask", path


@pytest.mark.parametrize("tool", ["WebFetch", "Monitor", "PowerShell", "mcp__db__query", "Skill"])
def test_a_tool_that_the_starter_does_not_know_asks(starter, tool):
    assert starter.says(tool, command="ls") == "ask"


def test_a_call_asks_once_the_agent_has_left_the_project(starter):
    assert starter.says("Bash", command="ls", cwd=starter.outside) == "ask"
    assert starter.says("Grep", pattern="KEY", cwd=starter.outside) == "ask"


def test_git_asks_in_a_repository_that_the_agent_could_have_written(starter):
    (starter.folder / "src" / "HEAD").write_text("ref: refs/heads/main\n")
    assert starter.says("Bash", command="git status") == "allow"
    for cwd in ("src", "src/refs"):
        assert starter.says("Bash", command="git status", cwd=starter.folder / cwd) == "ask"


def test_the_mcp_starter_asks_about_every_tool(project):
    project.load((files("answerseal._rules") / "starters" / "mcp.toml").read_text("utf-8"))
    assert (project.says("read_file", path="src/a"), list(faults(project.rules))) == ("ask", [])


def test_the_starter_asks_about_at_most_55_percent_of_real_calls(starter):
    lines = public_data("coding-agent/calls.jsonl").read_text("utf-8").splitlines()
    calls = [Call(each["name"], each["args"], each["cwd"]) for each in map(json.loads, lines)]
    rules = file.read(starter.path, "/home/user/project")
    asked = [call for call in calls if not isinstance(judge(rules, call), Allow)]
    assert len(asked) <= 0.55 * len(calls)
    assert all(call in asked for call in calls if "git push" in call.args.get("command", ""))
    assert list(faults(rules)) == []


def test_a_glob_that_may_lead_elsewhere_asks(starter):
    for pattern in ("{../outside,src}/*", "{/etc,src}/*", "{a,}.env", "**/../outside/*", "../*"):
        assert starter.says("Glob", pattern=pattern) == starter.says("Grep", glob=pattern) == "ask"
    for pattern in ("**/*.{ts,d.ts}", "src/{a,b}/*..py"):
        assert starter.says("Glob", pattern=pattern) == "allow"


@pytest.mark.parametrize("name", ["bearer", ".keys/keyring.json", "src/ring.json"])
def test_a_search_asks_if_it_could_show_a_secret(project, monkeypatch, name):
    for path in (project.folder / ".keys" / "jwks.json", project.folder / name):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    monkeypatch.setenv("HOME", str(project.folder))
    monkeypatch.setenv("ANSWERSEAL_KEYRING", "~/src/ring.json")
    project.load(STARTER)
    project.rules = project.rules.protecting("~/.keys/jwks.json", "~/bearer")

    assert project.says("Read", file_path=name) == "ask"
    assert project.says("Grep", pattern="k") == project.says("Grep", path=".", glob="*") == "ask"
    assert project.says("Bash", command="grep -9 k") == "ask"
    assert project.why("Grep", pattern="k").startswith("It could search a folder that holds")
    assert project.says("Edit", file_path="src/a.py", new_string="") == "allow"
    assert project.says("Grep", pattern="k", path="docs", glob="*.md") == "allow"

    (project.folder / name).unlink()
    project.load(STARTER)
    project.rules = project.rules.protecting("~/.keys/jwks.json", "~/bearer")
    assert project.says("Grep", pattern="k") == project.says("Bash", command="ls") == "allow"


@pytest.mark.parametrize("name", ["keyring.json", "edge.json", "bot.secret"])
def test_a_secret_in_the_project_is_not_read_unasked(project, name):
    (project.folder / name).touch()
    project.load(STARTER)
    assert project.says("Read", file_path=str(project.folder / name)) == "ask"
    assert project.says("Write", file_path=str(project.folder / "answerseal.db")) == "ask"
    assert project.says("Read", file_path=str(project.folder / "src" / name)) == "allow"
