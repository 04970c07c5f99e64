"""The runner against implementations that are right, wrong and broken."""

import json
import shlex
import socket
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from answerseal import InvalidInputError
from answerseal.cli._main import cli
from answerseal.vectors import Report, _process, check
from tests.vectors.support import VECTORS, cases, write

IMPLEMENTATION = [sys.executable, str(Path(__file__).with_name("implementation.py"))]


@pytest.fixture
def three(tmp_path):
    """Two cases that verify, then one that is refused."""
    return write(tmp_path / "a.json", [*cases("valid", "verify_approval")[:2], cases("order")[0]])


def test_a_right_implementation_passes_everything():
    assert check(VECTORS, command=IMPLEMENTATION) == Report(check(VECTORS).passed, (), 0)


def test_a_request_does_not_tell_what_is_expected(three, tmp_path):
    log = tmp_path / "log"
    assert check(three, command=[*IMPLEMENTATION, f"open({str(log)!r}, 'a').write(line)"])
    assert list(map(json.loads, log.read_text().splitlines())) == [
        {"id": number, "operation": case["operation"], "input": case["input"]}
        for number, case in enumerate(json.loads(three.read_text())["cases"], 1)
    ]


@pytest.mark.parametrize(
    ("number", "fault", "problem"),
    [
        (2, "reply['result']['edited'] = 0", "expected edited false, got 0"),
        (2, "reply['result']['reason'] = 'x' * 10**6", "xxx..."),
        (2, "del reply['result']['kid']", "kid is missing"),
        (2, "reply['result']['more'] = 1", 'unknown member "more"'),
        (2, "reply['result'] = None", "the result is not an object"),
        (2, "reply = {'id': 2, 'code': 'a result'}", "expected a result, got"),
        (3, "reply = {'id': 3, 'result': {}}", "expected expired, but it was accepted"),
        (3, "reply['code'] = 'malformed'", 'expected expired, got "malformed" (the artifact'),
        (3, "reply.update(code=1, detail='\\x1b[2J')", "got 1 (\\u001b[2J)"),
        (3, "reply['detail'] = 1", "detail: must be text"),
        (2, "reply['ok'] = True", 'unknown member "ok"'),
        (2, "reply['code'] = 'expired'", 'either "result" or "code"'),
        (2, "reply['id'] = 1", "must have the request's id, 2"),
        (1, "reply['id'] = True", "must have the request's id, 1"),
        (2, "print('Listening...')", '"Listening...\\n"'),
        (2, "print()", "is not JSON"),
        (2, "os.write(1, b'\\xff\\n')", "is not UTF-8"),
        (2, "print('[' * 10**5)", "nested"),
        (2, "while True: print('y')", "is not JSON"),
        (2, "while True: os.write(1, b'y' * 2**16)", "is longer than"),
        (2, "sys.exit(7)", "exited with status 7"),
        (2, "1 / 0", "ZeroDivisionError"),
        (2, "os.kill(os.getpid(), 9)", "died of signal 9"),
        (2, "os.close(1); time.sleep(60)", "closed its output"),
    ],
)
def test_one_fault_fails_one_case_and_the_rest_still_run(three, number, fault, problem):
    report = check(three, command=[*IMPLEMENTATION, fault, str(number)])
    [failure] = report.failures
    assert (bool(report), report.passed, report.not_run) == (False, 2, 0)
    assert failure.id == json.loads(three.read_text())["cases"][number - 1]["id"]
    assert problem in failure.problem
    assert len(failure.problem) < 1000


def test_a_reply_may_write_whole_numbers_with_a_point():
    as_doubles = "reply = json.loads(json.dumps(reply), parse_int=float)"
    assert check(VECTORS / "valid.json", command=[*IMPLEMENTATION, as_doubles]).failures == ()


def test_a_flood_on_standard_error_blocks_nothing(three):
    assert check(three, command=[*IMPLEMENTATION, "sys.stderr.write('x' * 2**20)"]).passed == 3


def test_a_hang_fails_one_case_and_leaves_no_process(three, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        # The grandchild holds a connection open for as long as it lives.
        stay = f"import socket; socket.create_connection({server.getsockname()}).recv(1)"
        fault = f"subprocess.run([sys.executable, '-c', {stay!r}])"
        report = check(three, command=[*IMPLEMENTATION, fault, "2"], timeout=5)
        server.settimeout(5)
        with server.accept()[0] as connection:
            connection.settimeout(5)
            assert connection.recv(1) == b""
    assert report.passed == 2
    assert "no reply within 5 s" in report.failures[0].problem


def test_a_command_that_never_reads_cannot_block_a_large_request(tmp_path):
    large = [case for case in cases("order") if case["expect"] == {"code": "too_large"}]
    command = [sys.executable, "-c", "import time; time.sleep(60)"]
    report = check(write(tmp_path / "a.json", large), command=command, timeout=0.1)
    assert (report.passed, len(report.failures), report.not_run) == (0, 3, len(large) - 3)


def test_the_runner_stops_when_time_outs_pile_up(three, monkeypatch):
    monkeypatch.setattr(_process, "_TIMEOUTS", 1)
    command = [sys.executable, "-c", "import time; time.sleep(60)"]
    assert check(three, command=command, timeout=0.1).not_run == 2


def test_cases_not_run_are_no_pass():
    assert not Report(passed=5, failures=(), not_run=1)


@pytest.mark.parametrize(
    "bad",
    [
        {"command": "./no-such-program"},
        {"command": ""},
        {"command": "'unclosed"},
        {"command": "a\0b"},
        {"command": [1]},
        {"timeout": 0},
        {"timeout": float("nan")},
        {"timeout": "1"},
    ],
)
def test_a_bad_argument_is_named(three, bad):
    with pytest.raises(InvalidInputError) as caught:
        check(three, **bad)
    assert [caught.value.field] == list(bad)


def run(*words):
    return CliRunner().invoke(cli, ["vectors", *map(str, words)])


def test_the_commands_generate_and_then_check(tmp_path):
    made = run("generate", "--out", tmp_path / "new" / "v", "--seed", 7, "--count", 1, "--json")
    files = json.loads(made.stdout)["files"]
    assert sorted(files) == sorted(map(str, (tmp_path / "new" / "v").iterdir()))
    checked = run("check", tmp_path / "new" / "v" / "sampled.json")
    assert (checked.exit_code, checked.stdout) == (0, "6 passed, 0 failed\n")


def test_the_command_names_each_case_that_differs(three):
    command = shlex.join([*IMPLEMENTATION, "reply = {'id': 3, 'result': {}}", "3"])
    name, problem = cases("order")[0]["id"], "expected expired, but it was accepted"
    result = run("check", three, "--command", command)
    assert result.exit_code == 1
    assert result.stdout.startswith(f"WRONGLY ACCEPTED (1): {problem}\n  {name}\n")
    assert result.stdout.endswith("\n2 passed, 1 failed\n")
    assert json.loads(run("check", three, "--command", command, "--json").stdout) == {
        "ok": False,
        "passed": 2,
        "failures": [{"id": name, "problem": problem, "cause": problem, "accepted": True}],
        "not_run": 0,
        "left_out": {},
    }


def test_the_command_exits_with_2_on_bad_input(tmp_path):
    for words in (["check", tmp_path], ["generate", "--out", tmp_path, "--count", 1001]):
        result = run(*words)
        assert (result.exit_code, result.stderr[:7]) == (2, "Error: ")
