"""Which calls a grant covers. No command here is run."""

import json

import pytest

from answerseal import InvalidInputError
from answerseal._rules.demands import Demand, combine
from answerseal._rules.scopes import scopes_of
from answerseal._rules.shell import Command, commands_of
from answerseal._rules.when import Call
from answerseal.grants import GrantOffer
from tests.cli.shell import run
from tests.rules.conftest import STARTER, project, table  # noqa: F401
from tests.support import public_data

OFFER = 'grant = { seconds = 60, any = ["note"], command = "command", prefixes = %s }'
SHELL = table("approve", OFFER % '["npm run test", "go", "go test"]')
SHELL += table("allow", 'when.command.runs = ["ls", "cat"]')


@pytest.fixture
def shell(project):  # noqa: F811
    return project.load(SHELL)


def of(rules, line, tool="t", cwd=None, where=("", "c1"), **more):
    args, cwd = {"command": line} | more, str(cwd or rules.folder)
    return set(scopes_of(rules.verdict(tool, cwd=cwd, **args), Call(tool, args, cwd), *where))


@pytest.mark.parametrize(
    ("granted", "line"),
    [
        ("git add -A", "git add  '-A'"),
        ("git add -A", "ls && git add -A 2>&1 | cat"),
        ("npm run test", "npm run test -- --watch"),
        ("make; make install", "make install"),
        ("go test", "go test ./... -run a/b src/../src"),
    ],
)
def test_a_grant_covers(shell, granted, line):
    assert set() < of(shell, line, note="Other words") <= of(shell, granted)


@pytest.mark.parametrize(
    ("granted", "line"),
    [
        ("git push", "git push --force"),
        ("git push --force", "git push"),
        ("npm run test", "npm run deploy"),
        ("npm run test", "npm run test:e2e"),
        ("npm run test", "npm run test && npm run deploy"),
        ("npm run test", "./npm run test"),
        ("go test", "go run x"),
        ("go test", "go test ../other"),
        ("go test", "go test --out=/tmp/x"),
        ("go test", "go test -o/tmp/x"),
        ("go test", "go test '~/x'"),
        ("rm 'a b'", "rm a b"),
    ],
)
def test_a_grant_does_not_cover(shell, granted, line):
    assert of(shell, granted)
    assert not of(shell, line) <= of(shell, granted)


@pytest.mark.parametrize(
    "line",
    [
        *("rm -f *", "npm run test $X", "npm run test > out", "npm run test $(id)", "sudo make"),
        *("X=1 npm run test", "cd src && make", "cat script | python", "make &", "", 5, ["make"]),
        *("cp evil rules.toml", "npm run test -- --out=rules.toml"),
        *(
            "cp s.json .claude/settings.json",
            "go test --out=.git/x",
            "cp x /root/.ssh/config",
            "cp a .X",
        ),
        "; ".join(f"touch {number}" for number in range(33)),
        "touch" + " a" * 1000,
    ],
    ids=lambda line: repr(line)[:30],
)
def test_a_line_has_no_scopes(shell, line):
    assert of(shell, "rm -f '*'")
    assert (shell.says(command=line), of(shell, line)) == ("ask", set())


def test_the_same_words_elsewhere_or_with_another_argument_are_another_scope(shell):
    others = [{"cwd": shell.outside}, {"where": ("", "c2")}, {"where": ("acme", "c1")}, {"x": 1}]
    assert len(set().union(*(of(shell, "make", **change) for change in [{}, *others]))) == 5


def test_a_link_leads_no_grant_to_a_hidden_folder_or_out_of_the_project(shell):
    (shell.folder / "hidden").symlink_to(shell.folder / ".claude")
    (shell.folder / "out").symlink_to(shell.outside)
    assert of(shell, "cp a hidden/settings.json") == set()
    assert [scope.prefix for scope in of(shell, "go test out/a")] == [False]


def test_a_hidden_folder_counts_inside_the_project_and_not_above_the_working_folder(shell):
    assert of(shell, "cp a config", cwd=shell.folder / ".git") == set()
    assert of(shell, "cp a config", cwd=shell.outside / ".trees" / "one")


@pytest.mark.parametrize(
    ("line", "prefix"),
    [
        ("go a/b", [True]),
        ("go a/../..", [False]),
        ("go /a", [False]),
        ("go '~/a'", [False]),
        ("go a/.b", []),
    ],
)
def test_without_a_working_folder_a_path_is_judged_by_its_text(shell, line, prefix):
    call = Call("t", {"command": line}, None)
    found = scopes_of(shell.verdict(cwd=None, command=line), call, "", "c1")
    assert [(scope.prefix, scope.folder) for scope in found] == [(each, None) for each in prefix]


def test_no_command_is_granted_in_a_folder_that_holds_a_secret(shell):
    (shell.folder / "worker.secret").touch()
    shell.load(SHELL)
    assert of(shell, "rg -uu KEY") == of(shell, "go test") == set()
    assert of(shell, "go test", cwd=shell.folder / "src")


def test_a_tool_without_a_shell_line_has_one_scope_unless_it_names_a_guarded_file(shell):
    (shell.folder / "src" / "worker.secret").touch()
    shell.load(table("approve", 'grant = { seconds = 60, any = ["command"] }'))
    shell.rules = shell.rules.protecting(None, str(shell.folder / "src" / "worker.secret"))
    [scope] = of(shell, "a | b", path="docs/a")
    assert (scope.args, scope.any, scope.words) == ({"path": "docs/a"}, ("command",), ())
    assert (scope.prefix, scope.folder) == (False, str(shell.folder))
    for path in "rules.toml", ".git/config", "src":
        assert of(shell, "", path=path) == set()


def test_a_line_may_have_32_scopes_whether_or_not_a_table_reads_it(shell):
    line = "; ".join(f"touch {number}" for number in range(32))
    assert len(of(shell, line)) == 32
    assert len(of(shell.load(table("approve", OFFER % [])), line)) == 32


def test_a_call_that_a_table_holds_or_may_hold_has_no_scopes(shell):
    shell.policy("managers.json", "ann")
    shell.load(
        SHELL,
        table("approve", 'when.command.runs = ["git push"]'),
        table("approve", 'when.command.runs = ["deploy"]', 'policy = "managers.json"'),
        table("deny", "when.size = { above = 5, default = 0 }"),
    )
    assert of(shell, "make")
    for line in "git push", "make && git -C x push", "deploy", "make; deploy":
        assert of(shell, line) == set()
    assert of(shell, "make", size="6") == set()


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        (["grant = true"], "grant: must give a lifetime"),
        (["grant = {}"], "grant: must give a lifetime"),
        (["grant.seconds = 0"], "grant.seconds: must be"),
        (["grant = { seconds = 60, prefix = [] }"], r"grant\.prefix: "),
        ([OFFER % '["a | b"]'], "grant.prefixes"),
        (["grant.seconds = 60", "when.n.above = 1"], "grant: goes only in a table with no `when`"),
        (["grant.seconds = 60", 'policy = "managers.json"'], "grant: goes only .* no policy"),
    ],
)
def test_a_bad_offer_in_a_file_names_its_fault(shell, lines, problem):
    shell.policy("managers.json", "ann")
    with pytest.raises(InvalidInputError, match=rf"approve\[0\]\.{problem}"):
        shell.load(table("approve", *lines))


def test_demands_keep_an_offer_only_if_all_make_it_and_none_has_a_policy():
    offering = Demand(grant=GrantOffer(seconds=60))
    assert offering.over(Demand(policy=lambda: None)).grant is None
    assert combine([offering, offering._replace(timeout=5)]).grant == offering.grant
    assert combine([offering, Demand()]).grant is combine([Demand(), offering]).grant is None


def test_a_line_that_no_table_reads_must_be_plain_too(shell):
    shell.load(table("approve", OFFER % []))
    assert of(shell, "touch .") == of(shell, "touch .", cwd=f"{shell.folder}/src/..") != set()
    assert of(shell, "sudo make") == set()


def test_an_offer_without_command_holds_the_whole_line_fixed(shell):
    allow = table("allow", 'when.command = { runs = ["ls"], paths = ["{project}"] }')
    shell.load(table("approve", "grant.seconds = 60"), allow)
    [scope] = of(shell, "ls && make")
    assert (scope.args, scope.words) == ({"command": "ls && make"}, ())
    assert of(shell, "make $X") == set()


def test_only_the_named_arguments_commands_are_granted(shell):
    allow = table("allow", 'when.command.runs = ["ls"]', 'when.after.runs = ["ls"]')
    shell.load(table("approve", OFFER % []), allow)
    [scope] = of(shell, "make", after="id")
    assert (scope.args, scope.words) == ({"after": "id"}, ("make",))
    shell.load(SHELL, table("deny", 'when.after.runs = ["rm"]'))
    assert shell.verdict(command="make", after="id").grantable[0].words == ("make",)


def test_a_search_that_may_find_a_secret_by_default_is_not_granted(shell):
    (shell.folder / "worker.secret").touch()
    allow = table("allow", 'when.path = { under = ["{project}"], default = "." }')
    assert of(shell.load(table("approve", "grant.seconds = 60"), allow), "KEY") == set()


def test_the_starter_never_offers_to_push_publish_or_delete(shell):
    shell.load(STARTER)
    assert of(shell, "pytest -x", "Bash", timeout=5) == of(shell, "pytest", "Bash") != set()
    for line in "git push", "git -C . push", "npm publish", "pytest; rm -r src", "git clean -fd":
        assert of(shell, line, "Bash") == set(), line
    assert of(shell, "pytest", "Bash", dangerouslyDisableSandbox=True) == set()


def test_explain_gives_the_scopes_and_the_share_that_still_asks(shell):
    lines = [("c1", "go test"), ("c1", "go test ./a"), ("c2", "go test"), ("c2", "ls")]
    calls = [{"name": "t", "args": {"command": line}, "conversation": c} for c, line in lines]
    shown = run("rules", "explain", shell.path, stdin="\n".join(map(json.dumps, calls))).stdout
    assert "A grant would cover `go test` with any further arguments." in shown
    assert "With every grant taken and none run out, 2 ask (50%)." in shown


def test_with_grants_the_starter_asks_about_at_most_36_percent_of_real_calls(shell):
    calls = public_data("coding-agent/calls.jsonl").read_bytes()
    flags = shell.load(STARTER).path, "--project", "/home/user/project"
    shown = run("rules", "explain", *flags, stdin=calls).stdout
    asking = int(shown.partition("none run out, ")[2].split()[0])
    assert asking <= 0.36 * len(calls.splitlines())


def test_a_command_knows_whether_it_reads_a_pipe():
    commands = commands_of("a | b; c", lambda _: False)
    assert commands == [Command((word,), True, "", word == "b") for word in "abc"]
