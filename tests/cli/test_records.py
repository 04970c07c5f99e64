import contextlib
import functools
import json
import os
import signal
import subprocess
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from answerseal import Decision, Responder, ToolCall
from answerseal._audit import batches, pool
from answerseal.signing import EdgeKey, EdgeSigner, Signer
from tests.cli.shell import KINDS, PROGRAM, Shell, json_lines, run

ADA = Responder("slack", "T01", "U42", "Ada")
EDIT = Decision.approve(args={"amount": 50}, reason="half")
LONG_AGO = 1_000_000
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


@pytest.fixture
def answer(shell):
    return json.loads(shell.usual("answer", "--json"))


@pytest.fixture
def vouch(shell, at, call):
    def assertion(decision=EDIT, who=ADA, key=shell.edge_key, now=LONG_AGO - 5):
        return EdgeSigner(key, clock=lambda: now).sign_responder_assertion(at, call, decision, who)

    return assertion


@pytest.fixture
def audit(shell, at, call, vouch):
    """An old, edited approval with all its evidence."""
    key, signer = shell.edge_key.public_key(), Signer(shell.keyring, clock=lambda: LONG_AGO)
    return {
        "operation": "audit_decision",
        "artifact": signer.sign_approval(at, call, EDIT, responder=ADA, edge_kid=key.kid),
        "occurrence": at.to_dict(),
        "call": call.to_dict(),
        "approved_call": ToolCall("refund", EDIT.args).to_dict(),
        "assertion": vouch(),
        "edge_key": key.to_dict(),
        "meta": {"run_id": "r1"},
    }


def as_text(lines):
    return "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)


def check(shell, *lines, flags=()):
    result = run("verify", *shell.keys, "--json", "--records", "-", *flags, stdin=as_text(lines))
    *findings, summary = json_lines(result)
    return result.exit_code, findings, summary


def refusal(shell, line):
    exit_code, [finding], summary = check(shell, line)
    assert not summary["ok"]
    return exit_code, finding["code"]


def test_what_mint_and_sign_print_as_json_is_a_records_file(shell):
    lines = [shell.usual(kind, "--json") for kind in KINDS if kind != "compact-token"]
    counts = {"ok": True, "records": 5, "verified": 5, "rejected": 0, "invalid": 0, "notes": 0}
    assert check(shell, *lines, flags=shell.edge_public) == (0, [], counts)


def test_the_line_names_the_operation_and_the_artifact_does_not(shell, answer):
    assert refusal(shell, answer | {"operation": "verify_answer_token"}) == (1, "wrong_domain")
    denial = json.loads(shell.usual("approval", "--verdict", "deny", "--json"))
    assert check(shell, denial)[0] == 0
    gate = {name: denial[name] for name in ("artifact", "occurrence", "call")}
    assert refusal(shell, gate | {"operation": "verify_approval"}) == (1, "not_approved")


def test_a_bare_assertion_cannot_bring_its_own_key(shell):
    line = json.loads(shell.usual("responder-assertion", "--json"))
    key = shell.edge_key.public_key().to_dict()
    assert refusal(shell, line) == refusal(shell, line | {"edge_key": key}) == (2, "invalid_input")


def test_an_old_record_verifies_with_its_edit_and_its_long_expired_assertion(shell, audit):
    assert check(shell, audit)[:2] == (0, [])


def test_evidence_that_differs_from_the_record_is_rejected(shell, audit, vouch, call):
    stranger = EdgeKey.generate()
    own_key = {"edge_key": stranger.public_key().to_dict(), "assertion": vouch(key=stranger)}
    for change, code in [
        ({"approved_call": call.to_dict()}, "wrong_request"),
        ({"approved_call": call.to_dict(), "assertion": None}, "wrong_request"),
        (own_key, "unknown_key"),
        (own_key | {"assertion": None}, "unknown_key"),
        ({"assertion": vouch(key=stranger)}, "unknown_key"),
        ({"assertion": vouch(Decision.deny("half"))}, "wrong_request"),
        ({"assertion": vouch(Decision.approve(reason="half"))}, "wrong_request"),
        ({"assertion": vouch(Decision.approve(args=EDIT.args))}, "wrong_request"),
        ({"assertion": vouch(who=Responder("slack", "T01", "U43", "Ada"))}, "wrong_request"),
        ({"assertion": vouch(now=LONG_AGO - 300)}, "expired"),
        ({"assertion": vouch(now=LONG_AGO + 61)}, "not_yet_valid"),
        ({"assertion": ""}, "malformed"),
    ]:
        assert refusal(shell, audit | change) == (1, code)


def test_an_assertion_cannot_be_added_to_a_record_that_names_no_edge(shell, audit, at, call):
    record = shell.signer.sign_approval(at, call, EDIT, responder=ADA)
    assert refusal(shell, audit | {"artifact": record}) == (1, "unknown_key")


def test_an_assertion_that_cannot_be_checked_does_not_pass(shell, audit):
    exit_code, [finding], _ = check(shell, audit | {"edge_key": None})
    assert (exit_code, finding["error"].partition(":")[0]) == (2, "edge_key")


def test_an_edit_does_not_pass_for_an_approval_of_the_proposed_call(shell, audit):
    bare = {name: audit[name] for name in ("operation", "artifact", "occurrence", "call")}
    for line in audit | {"approved_call": None}, bare:
        assert refusal(shell, line) == (1, "wrong_request")


def test_evidence_that_was_left_out_is_noted(shell, audit):
    exit_code, [edge], summary = check(shell, audit | {"assertion": None})
    assert (exit_code, summary["verified"], summary["notes"]) == (0, 1, 1)
    assert "assertion" in edge["note"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"operation": "verify_compact_token"}, "operation: must be one of"),
        ({"operation": ["verify_answer"]}, "operation: must be one of"),
        ({"verified": True}, 'the line has an unknown member "verified"'),
        ({"assertion": None}, 'the line has an unknown member "assertion"'),
        ({"artifact": 7}, "artifact: must be a string"),
        ({"question": None}, "question: must be an object"),
        ({"occurrence": {"conversation_id": "c"}}, "occurrence.turn_id: is missing"),
        ({"meta": "text"}, "meta: must be an object"),
        ('{"operation": "verify_answer"}', "artifact: is missing"),
        ('{"call": 1, "call": 2}', "line.call: is a duplicate key"),
        ("[]", "the line must be a JSON object"),
        ('{"a": }', "the line is not JSON: Expecting value (column 7)"),
        pytest.param("[" * 100_000, "the line is nested more than", id="deep"),
    ],
)
def test_a_bad_line_is_named_and_harms_no_other(shell, answer, change, cause):
    bad = change if isinstance(change, str) else answer | change
    exit_code, [finding], summary = check(shell, answer, "", bad, answer)
    assert (exit_code, finding["line"], summary["verified"], summary["invalid"]) == (2, 3, 2, 1)
    assert finding["error"].startswith(cause)


def test_a_rejection_sets_the_exit_code_even_beside_a_bad_line(shell, answer):
    text = as_text(["{", answer | {"artifact": "x"}, answer])
    result = run("verify", *shell.keys, "--records", "-", stdin=text)
    bad, rejected, summary = result.stdout.splitlines()
    assert (result.exit_code, result.stderr) == (1, "")
    assert bad.startswith("line 1: invalid_input: ")
    assert rejected.startswith("line 2: malformed: ")
    assert summary == "3 records: 1 verified, 1 rejected, 1 invalid"


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf", b"\xff\xfe", b" \r\n\n"])
def test_a_file_with_no_records_does_not_pass(shell, content):
    result = run("verify", *shell.keys, "--records", "-", stdin=content)
    assert (result.exit_code, "no records" in result.stderr) == (2, True)


def test_a_path_that_cannot_be_read_is_named(shell):
    for path in shell.folder, shell.folder / "absent.jsonl":
        result = run("verify", *shell.keys, "--records", path)
        assert (result.exit_code, f"cannot read {path}" in result.stderr) == (2, True)


def test_workers_find_what_one_process_finds_in_line_order(shell, answer, audit, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_LINES", 3)
    assertion = shell.usual("responder-assertion", "--json")
    lines = [answer, "{", audit, assertion, answer | {"artifact": "x"}] * 40
    alone, pooled = (check(shell, *lines, flags=[*shell.edge_public, "--jobs", n]) for n in (1, 2))
    assert pooled == alone
    assert [found["line"] for found in pooled[1]] == [n for n in range(1, 201) if n % 5 in (0, 2)]


def test_workers_get_keys_that_came_from_a_url(shell, answer, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_LINES", 1)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=shell.folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/keys.json"
        exit_code, _, summary = check(shell, *[answer] * 20, flags=["--keys", url, "--jobs", 2])
        server.shutdown()
    assert (exit_code, summary["verified"]) == (0, 20)


@pytest.mark.parametrize(("lines", "jobs", "pools"), [(2000, 2, 0), (2001, 2, 1), (2001, 1, 0)])
def test_only_a_large_file_starts_workers(shell, monkeypatch, lines, jobs, pools):
    started = []
    monkeypatch.setattr(pool, "ordered_map", lambda *given: started.append(1) or map(*given[:2]))
    assert check(shell, *["{}"] * lines, flags=["--jobs", jobs])[2]["records"] == lines
    assert len(started) == pools


def test_the_pool_reads_only_a_few_items_ahead():
    items = iter(range(1000))
    with contextlib.closing(pool.ordered_map(abs, items, 2)) as results:
        assert [next(results) for _ in range(10)] == list(range(10))
    assert next(items) <= 16


def test_a_worker_that_dies_is_an_error_and_not_a_pass():
    with pytest.raises(OSError, match="the rest was not checked"):
        list(pool.ordered_map(os._exit, [1], 2))


@posix_only
@pytest.mark.parametrize("how", ["interrupt", "kill", "close"])
def test_stopping_the_command_leaves_no_traceback_and_no_worker(shell, how):
    path = shell.folder / "records.jsonl"
    path.write_text("{}\n" * 50_000)
    command = [*PROGRAM, "verify", *shell.keys, "--records", path, "--jobs", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        for _ in range(2500):
            process.stdout.readline()
        if how == "interrupt":
            os.killpg(process.pid, signal.SIGINT)  # as a terminal sends Ctrl-C
        elif how == "kill":
            process.kill()
        else:
            process.stdout.close()
        # Workers share these pipes, so the pipes end only when every worker has.
        _, errors = process.communicate(timeout=60)
    assert process.returncode != 0
    assert b"Traceback" not in errors


@posix_only
@pytest.mark.parametrize(("source", "shown"), [("records.jsonl", b"100%"), ("-", b"  3")])
def test_a_terminal_gets_a_progress_bar_on_standard_error(shell, answer, source, shown):
    text = as_text([answer] * 3)
    (shell.folder / "records.jsonl").write_text(text)
    screen, terminal = os.openpty()
    command = [*PROGRAM, "verify", *shell.keys, "--records", source]
    out = subprocess.check_output(command, input=text, text=True, stderr=terminal, cwd=shell.folder)
    os.set_blocking(screen, False)
    drawn = os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert out == "3 records: 3 verified, 0 rejected, 0 invalid\n"
    assert shown in drawn.rpartition(b"Verifying")[2]
