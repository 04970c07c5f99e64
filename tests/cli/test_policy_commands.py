import json
import re
import shlex
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal import InvalidInputError
from answerseal.policy import Approver, Policy
from answerseal.signing import EdgeKey
from tests.cli.shell import PROGRAM, json_lines, run
from tests.policy.people import ANN, BOB, CHAT, CY, LAPTOP, PHONE, TWO, account, in_chat
from tests.support import ROOT, need

GUIDE = (ROOT / "docs" / "policies.md").read_text("utf-8")


@pytest.fixture
def file(tmp_path):
    (tmp_path / "chat.json").write_text(CHAT.to_json())
    (tmp_path / "policy.json").write_text(TWO.to_json())
    return tmp_path / "policy.json"


def vouching(file, name):
    return "--edge-key", file.parent / "chat.json", "--responder", "slack", "T01", f"U-{name}"


def test_show_lists_each_credential_and_the_rule(file):
    file.write_text(Policy([Approver("ann", passkeys=[LAPTOP.passkey]), BOB], 2).to_json())
    assert run("policy", "show", file).stdout.splitlines() == [
        '"ann"',
        f"  passkey {LAPTOP.passkey.id}  ES256 at https://ok.example",
        '"bob"',
        f'  edge    {CHAT.kid}  vouches for "slack" "T01" "U-bob"',
        "2 of 2 approvers must approve.",
    ]


def test_show_warns_exactly_when_one_edge_could_meet_the_threshold(file):
    other = EdgeKey.generate().public_key()
    twice = Approver("dan", vouched=[(other, account("dan")), (other, account("daniel"))])
    for threshold, lone in [(1, [CHAT, other]), (2, [CHAT]), (3, [CHAT]), (4, [])]:
        file.write_text(Policy([ANN, BOB, CY, twice], threshold).to_json())
        warned = re.findall(r"^Warning: edge (\S+)", run("policy", "show", file).stdout, re.M)
        [data] = json_lines(run("policy", "show", file, "--json"))
        assert warned == list(data["lone_edges"]) == [edge.kid for edge in lone]
        assert Policy.from_dict(data["policy"]) == Policy.load(file)


def test_a_name_cannot_pass_for_another_line_or_another_name(file):
    file.write_text(Policy([in_chat("\x1b[2J\n3 of 3"), in_chat("\u0430nn")], 1).to_json())
    lines = run("policy", "show", file).stdout.splitlines()
    assert (lines[0], lines[2]) == (r'"\u001b[2J\n3 of 3"', r'"\u0430nn"')


def test_a_policy_is_built_from_nothing_one_command_at_a_time(file):
    file.unlink()
    entry = Approver("ann", passkeys=ANN.passkeys).to_json()
    first = "policy", "add", file, "ann", "--entry", "-"
    refusal = run(*first, stdin=entry)
    assert (refusal.exit_code, "--threshold" in refusal.stderr, file.exists()) == (2, True, False)
    steps = [run(*first, "--threshold", 2, stdin=entry)]
    assert "2 must approve. Add 1 more before use." in steps[0].stdout
    with pytest.raises(InvalidInputError, match="more than the number of approvers"):
        Policy.load(file)
    steps += [
        run("policy", "add", file, n, *vouching(file, n)) for n in ("bob", "cy", "ann", "ann")
    ]
    assert [step.exit_code for step in steps] == [0] * 5
    assert file.read_text() == TWO.to_json() + "\n"


def test_a_person_or_one_credential_is_removed_and_the_threshold_stays(file):
    run("policy", "remove", file, "cy")
    run("policy", "remove", file, "ann", "--credential", LAPTOP.passkey.id)
    run("policy", "remove", file, "ann", "--credential", CHAT.kid)
    assert Policy.load(file) == Policy([Approver("ann", passkeys=[PHONE.passkey]), BOB], 2)


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["remove", "Cy"], None, 'no approver named "Cy"'),
        (["remove", "cy", "--credential", "x"], None, "no passkey or edge with that id"),
        (["remove", "cy", "--credential", CHAT.kid], None, "needs a passkey"),
        (["threshold", "4"], None, "more than the number of approvers"),
        (["threshold", "0"], None, "from 1 to 100"),
        (["add", "dan"], None, "Give either"),
        (["add", "dan", "--entry", "-", "--responder", "a", "b", "c"], "", "Give either"),
        (["add", "dan", "--entry", "-"], ANN.to_json(), 'is for "ann", not "dan"'),
        (["add", "dan", "--entry", "-"], ANN.to_json().replace('"ann"', '"dan"'), "count twice"),
        (["add", "dan", "--entry", "-"], "", "not JSON"),
        (["add", "dan", "--entry", "absent.json"], None, "absent.json"),
    ],
    ids=range(11),
)
def test_a_bad_change_is_named_and_leaves_the_file_as_it_was(file, arguments, stdin, cause):
    result = run("policy", arguments[0], file, *arguments[1:], stdin=stdin)
    assert (result.exit_code, file.read_text()) == (2, TWO.to_json())
    assert cause in result.stderr


def test_the_last_people_needed_for_the_threshold_cannot_be_removed(file):
    assert [run("policy", "remove", file, name).exit_code for name in ("cy", "bob")] == [0, 2]


def test_a_file_that_is_no_policy_is_never_written_over(file):
    edge_key = file.parent / "chat.json"
    result = run("policy", "add", edge_key, "dan", *vouching(file, "dan"))
    assert (result.exit_code, edge_key.read_text()) == (2, CHAT.to_json())
    assert "cannot read" in run("policy", "threshold", file.parent / "absent.json", 1).stderr


def test_an_edges_private_key_is_refused(file):
    EdgeKey.generate().save(file.parent / "chat.json", overwrite=True)
    assert "private key" in run("policy", "add", file, "dan", *vouching(file, "dan")).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
def test_a_change_keeps_the_files_mode_and_follows_a_link(file):
    file.chmod(0o640)
    (link := file.parent / "link.json").symlink_to(file)
    run("policy", "threshold", link, 3)
    assert (stat.S_IMODE(file.stat().st_mode), Policy.load(file).threshold) == (0o640, 3)


def test_changes_made_at_once_are_all_kept(file):
    def add(name):
        subprocess.check_output([*PROGRAM, "policy", "add", file, name, *vouching(file, name)])

    with ThreadPoolExecutor() as pool:
        list(pool.map(add, "wxyz"))
    assert {each.name for each in Policy.load(file).approvers} == {"ann", "bob", "cy", *"wxyz"}


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL))


def test_the_guides_program_prints_what_its_comments_show(capsys):
    exec(blocks("python"), {})
    promised = re.findall(r"print\(.*\)  # (.*)", blocks("python"))
    assert capsys.readouterr().out.splitlines() == promised != []


def test_the_guides_commands_print_what_their_comments_show(tmp_path):
    need(shutil.which("bash"), "bash")
    script = f'set -e\nanswerseal() {{ {shlex.join(PROGRAM)} "$@"; }}\n{blocks("bash")}'
    printed = iter(
        subprocess.check_output(["bash", "-c", script], cwd=tmp_path, text=True).split("\n")
    )
    for line in re.findall(r"^# (.*)", blocks("bash"), re.MULTILINE):
        assert line in printed
    assert [each.name for each in Policy.load(tmp_path / "managers.json").approvers] == [
        "ann",
        "bob",
    ]


def test_the_guides_file_is_a_policy_as_the_commands_write_it():
    assert Policy.from_json(blocks("json")).to_dict() == json.loads(blocks("json"))
