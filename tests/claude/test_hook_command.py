"""The hook as a process, on the documented JSON. No Claude program is started."""

import contextlib
import json
import os
import socket
import subprocess
import sys

import pytest

from answerseal import Decision, ToolCall
from answerseal.cli import _hook, _hook_start
from answerseal.server import Edges
from answerseal.signing import Keyring
from tests.cli.shell import run
from tests.support.postgres import free_port
from tests.support.servers import command

HOOK = command("hook", "claude-code")
BASH = ("--approve", "Bash")


def start(office, event, *flags, program=HOOK, cwd=None, **environment):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    arguments = [*program, *map(str, flags)]
    process = subprocess.Popen(arguments, env=office.environment(**environment), cwd=cwd, **pipes)
    with contextlib.suppress(BrokenPipeError), process.stdin:
        process.stdin.write(event if isinstance(event, bytes) else json.dumps(event).encode())
    process.stdin = None
    return process


def output(process):
    printed, errors = process.communicate(timeout=90)
    result = json.loads(printed) if printed else None
    denied = result and result["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert process.returncode == (2 if denied else 0), errors
    return result


def decision(process):
    specific = output(process)["hookSpecificOutput"]
    assert specific["hookEventName"] == "PreToolUse"
    return specific["permissionDecision"], specific["permissionDecisionReason"]


def cause_of_block(process):
    printed, errors = process.communicate(timeout=90)
    assert (process.returncode, printed) == (2, b"")
    assert b"Traceback" not in errors
    return errors.decode()


def test_an_approved_call_is_allowed_once(office, event):
    hook = start(office, event, *BASH)
    prompt = office.decide(event["session_id"])
    assert (prompt.call.name, prompt.call.args) == ("Bash", event["tool_input"])
    assert "/home/ann/shop" in prompt.context.summary
    allowed = output(hook)["hookSpecificOutput"]
    assert allowed["permissionDecision"] == "allow"
    assert allowed["updatedInput"] == event["tool_input"]
    assert decision(start(office, event, *BASH))[0] == "deny"


def test_a_denial_gives_the_model_its_reason(office, event):
    hook = start(office, event, *BASH)
    office.decide(event["session_id"], Decision.deny(reason="not on Friday"))
    assert decision(hook) == ("deny", 'Not run: a person denied this call. Reason: "not on Friday"')


@pytest.mark.slow
def test_a_denial_blocks_although_the_shell_has_spoilt_its_json(office, event):
    hook = start(office, event, *BASH, program=("sh", "-c", 'echo Welcome; "$@"', "sh", *HOOK))
    office.decide(event["session_id"], Decision.deny(reason="not on Friday"))
    printed, errors = hook.communicate(timeout=90)
    assert (hook.returncode, printed[:7]) == (2, b"Welcome")
    assert b"not on Friday" in errors


@pytest.mark.slow
def test_an_abort_stops_the_turn(office, event):
    hook = start(office, event, *BASH)
    office.decide(event["session_id"], Decision.abort())
    stopped = output(hook)
    assert stopped["continue"] is False
    assert stopped["hookSpecificOutput"]["permissionDecision"] == "deny"


@pytest.mark.slow
def test_after_an_edit_only_a_call_with_the_new_arguments_is_allowed(office, event, tmp_path):
    (rules := tmp_path / "rules.toml").write_text('[[approve]]\ntools = "Bash"\nallow_edits = true')
    hook, edit = start(office, event, "--rules", rules), {"command": "git push -n"}
    office.decide(event["session_id"], Decision.approve(args=edit))
    verdict, reason = decision(hook)
    assert (verdict, json.loads(reason[reason.index("{") :])) == ("deny", edit)
    again = event | {"tool_input": edit, "tool_use_id": "toolu_2"}
    assert decision(start(office, again, "--rules", rules))[0] == "allow"


INPUTS = {
    "Bash": {"command": "rm -r MARK", "description": "Tidy", "timeout": 120000},
    "Monitor": {"command": "tail -f MARK", "description": "Watch", "persistent": False},
    "PowerShell": {"command": "Remove-Item -Recurse MARK", "description": "Tidy"},
    "Write": {"file_path": "/home/ann/MARK", "content": "a"},
    "Edit": {"file_path": "/home/ann/MARK", "old_string": "a", "new_string": "b"},
    "MultiEdit": {"file_path": "/home/ann/MARK", "edits": [{"old_string": "a", "new_string": "b"}]},
    "NotebookEdit": {"notebook_path": "/home/ann/MARK.ipynb", "new_source": "1"},
}


@pytest.mark.slow
@pytest.mark.parametrize("tool", INPUTS)
def test_each_tool_that_runs_commands_or_writes_files_is_held(office, event, tmp_path, tool):
    given = json.loads(json.dumps(INPUTS[tool]).replace("MARK", event["session_id"]))
    (starter := tmp_path / "rules.toml").write_text(run("rules", "init", "claude-code").stdout)
    by_name = (*BASH, "--approve", "Edit")
    for flags, decided in (by_name, Decision.approve()), (("--rules", starter), Decision.deny()):
        use = {"tool_name": tool, "tool_input": given, "tool_use_id": decided.verdict}
        hook = start(office, event | use, *flags, CLAUDE_PROJECT_DIR=str(tmp_path))
        assert office.decide(event["session_id"], decided).call == ToolCall(tool, given)
        assert decision(hook)[0] == {"approve": "allow", "deny": "deny"}[decided.verdict]


def test_flags_do_not_drop_the_rules_file_of_the_environment(office, event):
    hook = start(office, event, "--approve", "Write", ANSWERSEAL_RULES="rules.toml")
    assert "would drop the file in ANSWERSEAL_RULES" in cause_of_block(hook)


@pytest.mark.parametrize("slip", ["down", "edge", "tenant", "keys"])
def test_settings_are_printed_only_if_the_server_takes_the_secret(office, monkeypatch, slip):
    wrong = {
        "down": {"ANSWERSEAL_SERVER": f"http://127.0.0.1:{free_port()}"},
        "keys": {"ANSWERSEAL_KEYS": Keyring.generate().public_keys().to_json()},
        "edge": {"ANSWERSEAL_WORKER_BEARER": Edges(office.store).add(f"edge-{slip}")},
    }
    for name, value in office.environment(**wrong.get(slip, {})).items():
        monkeypatch.setenv(name, value)
    result = run("hook", "settings", *BASH, "--tenant", "other" if slip == "tenant" else "")
    assert (result.exit_code, result.stdout) == (2 if slip == "keys" else 1, "")
    causes = {"down": "server_unreachable", "edge": "wrong_role", "tenant": "wrong_tenant"}
    assert causes.get(slip, "none of the server's keys") in result.stderr


def test_it_denies_and_withdraws_when_nobody_decides(office, event):
    assert decision(start(office, event, *BASH, "--wait", 1)) == (
        "deny",
        "Not run: nobody decided in time, so the request was withdrawn.",
    )
    assert office.open(event["session_id"]) == []


@pytest.mark.slow
@pytest.mark.parametrize("signal", [1, 2, 15], ids=["SIGHUP", "SIGINT", "SIGTERM"])
def test_it_blocks_and_withdraws_when_it_is_stopped(office, event, signal):
    hook = start(office, event, *BASH)
    office.prompt(event["session_id"])
    hook.send_signal(signal)
    assert "was stopped" in cause_of_block(hook)
    assert office.open(event["session_id"]) == []


@pytest.mark.parametrize("signal", [1, 2, 15], ids=["SIGHUP", "SIGINT", "SIGTERM"])
def test_a_signal_cancels_the_wait_and_never_breaks_into_the_event_loop(office, event, signal):
    code = f"""
import asyncio, signal, sys
from answerseal.cli import main
from answerseal.integrations._claude.hook import PreToolUse

async def decide(self, event):
    signal.raise_signal({signal})
    print("the step ran to its end", file=sys.stderr)
    await asyncio.sleep(60)

PreToolUse.decide = decide
signal.signal(signal.SIGINT, signal.SIG_IGN)  # as a shell starts a background job
main()
"""
    program = sys.executable, "-c", code, "hook", "claude-code"
    cause = cause_of_block(start(office, event, *BASH, program=program))
    assert cause.startswith("the step ran to its end\nError: the hook was stopped")


@pytest.mark.parametrize("flags", [("--approve", "Write"), ("--approve=Write",)])
def test_a_tool_that_is_not_chosen_gets_no_decision(office, event, flags):
    assert output(start(office, event, *flags, ANSWERSEAL_WORKER_BEARER="")) is None


def test_a_tool_that_is_not_chosen_loads_no_command_line_gate_or_network(office, event):
    hook = start(office, event, "--approve", "Write", "--wait", 600, PYTHONPROFILEIMPORTTIME="1")
    loaded = {line.split("|")[-1].strip() for line in hook.communicate()[1].decode().splitlines()}
    assert "answerseal._rules.verdict" in loaded
    assert not loaded & {"click", "asyncio", "socket", "answerseal.integrations"}


def test_the_quick_start_knows_the_flags_of_the_command():
    assert {option.opts[0] for option in _hook.claude_code.params} == {
        *_hook_start.FLAGS,
        "--allow-plain-http",
    }


@pytest.mark.parametrize(
    ("flags", "environment", "cause"),
    [
        ((), {}, "give --approve or --rules"),
        (("--approve", "Write"), {"ANSWERSEAL_SERVER": ""}, "give --server"),
        (("--rules", "absent.toml"), {}, "cannot read absent.toml"),
        (("--aprove", "Bash"), {}, "No such option"),
        (("--approve", "Write", "--wait", "soon"), {}, "--wait"),
        (("--approve", "Write", "--wait"), {}, "--wait"),
        (("--approve", "bash"), {}, "only in case"),
        (("--approve", "Bash(git push:*)"), {}, "can match no tool"),
        (("--approve", "Edit|Bash"), {}, "can match no tool"),
        (BASH, {"ANSWERSEAL_KEYS": ""}, "give --keys"),
        (BASH, {"ANSWERSEAL_KEYS": "{}"}, "keys"),
        (BASH, {"ANSWERSEAL_WORKER_BEARER": ""}, "give --bearer-file"),
        (BASH, {"ANSWERSEAL_WORKER_BEARER": "wrong"}, "unauthenticated"),
    ],
)
def test_a_hook_that_is_set_up_wrongly_blocks(office, event, flags, environment, cause):
    assert cause in cause_of_block(start(office, event, *flags, **environment))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (b"", "not a hook's JSON"),
        (b"[" * 100_000, "not a hook's JSON"),
        (b"[]", "must be an object"),
        ({"hook_event_name": "PostToolUse"}, "PreToolUse"),
        ({"tool_name": None}, "tool_name"),
        ({"tool_input": "ls"}, "tool_input"),
        ({"tool_use_id": ""}, "tool_use_id"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_blocks(office, event, change, cause):
    given = change if isinstance(change, bytes) else event | change
    assert cause in cause_of_block(start(office, given, *BASH))


@pytest.mark.slow
def test_an_approval_under_other_keys_blocks(office, event):
    keys = Keyring.generate().public_keys().to_json()
    hook = start(office, event, *BASH, ANSWERSEAL_KEYS=keys)
    office.decide(event["session_id"])
    assert "unknown_key" in cause_of_block(hook)


@pytest.mark.slow
@pytest.mark.parametrize("listens", [False, True], ids=["refuses", "never-answers"])
def test_a_server_that_is_out_of_reach_blocks(office, event, listens):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        hook = start(office, event, *BASH, "--wait", 1, "--server", address)
        assert ("no answer in time" if listens else "server_unreachable") in cause_of_block(hook)


@pytest.mark.parametrize(
    ("module", "source", "cause"),
    [
        ("click", "raise ImportError('no click here')", "no click here"),
        ("tomllib", "raise ImportError('no tomllib here')", "no tomllib here"),
        ("connectrpc", "raise RuntimeError('s3cret')", "failed with RuntimeError"),
    ],
)
@pytest.mark.slow
def test_a_broken_installation_blocks(office, event, tmp_path, module, source, cause):
    (tmp_path / f"{module}.py").write_text(source)
    assert cause in cause_of_block(start(office, event, *BASH, PYTHONPATH=str(tmp_path)))


@pytest.mark.slow
def test_the_printed_settings_install_a_hook_that_works_and_fails_closed(
    office, event, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my rules.toml").write_text('[[approve]]\ntools = ["Bash"]\n')
    (tmp_path / "secret").write_text(office.bearer + "\n")
    flags = ("--rules", "my rules.toml", "--bearer-file", "secret", "--keys", office.keys)
    printed = run("hook", "settings", *flags, "--server", office.url, "--wait", 100).stdout
    assert office.bearer not in printed
    [group] = json.loads(printed)["hooks"]["PreToolUse"]
    [entry] = group["hooks"]
    assert (group["matcher"], entry["timeout"], entry["onFailure"]) == ("*", 130, "block")

    project = tmp_path / "project"
    project.mkdir()
    (project / "answerseal.py").write_text("")  # A project's files must not stand in for ours.
    unset = dict.fromkeys(office.environment().keys() - os.environ.keys(), "")
    shell = {"program": ["sh", "-c", entry["command"]], "cwd": project, **unset}
    hook = start(office, event, **shell)
    office.decide(event["session_id"])
    assert decision(hook)[0] == "allow"

    shell["program"][2] = entry["command"].replace(sys.executable, "no-such-python")
    assert "no-such-python" in cause_of_block(start(office, event, **shell))
