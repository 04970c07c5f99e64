import json
import subprocess
import sys
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from answerseal import Answer, Decision, Occurrence, Question, Responder, Verifier
from answerseal._format.domains import DOMAINS
from answerseal.signing import Signer
from tests.cli.shell import APPROVE, AT, CALL, KINDS, QUESTION, WHO, Shell, json_lines, run

SIGNED = [domain.name for domain in DOMAINS if domain.name in KINDS]


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


def code(result):
    return result.exit_code, json.loads(result.stdout).get("code")


@pytest.mark.parametrize("made", [*SIGNED, "compact-token"])
def test_an_artifact_verifies_as_its_own_kind_and_as_no_other(shell, made):
    artifact = shell.usual(made)
    for kind, (_, flags, _) in KINDS.items():
        refusal = "malformed" if "compact-token" in (made, kind) else "wrong_domain"
        expected = (0, None) if kind == made else (1, refusal)
        assert code(shell.verify(kind, artifact, *flags, "--json")) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_each_of_the_five_ids_is_bound(shell, kind):
    artifact = shell.usual(kind)
    for flag in ("--conversation", "--turn", "--call-id", "--index", "--tenant"):
        result = shell.verify(kind, artifact, *KINDS[kind][1], flag, "7", "--json")
        assert code(result) == (1, "wrong_occurrence")


def test_a_compact_token_for_a_question_is_not_one_for_a_call(shell):
    token = shell.make("compact-token", *QUESTION).stdout
    assert shell.verify("compact-token", token, *QUESTION).exit_code == 0
    assert code(shell.verify("compact-token", token, *CALL, "--json")) == (1, "wrong_domain")


def test_every_flag_reaches_the_value_that_the_library_would_build(shell):
    record = shell.make(
        "answer",
        *QUESTION,
        *("--tenant", "acme", "--index", 2, "--header", "H", "--key", "K", "--default", 0),
        *("--multiple", "--allow-text", "--select", 1, "--select", 0, "--text", "both"),
        *(*WHO, "--responder-name", "Ada"),
    ).stdout.strip()
    at = Occurrence(conversation_id="c1", turn_id="t3", call_id="call_9", index=2, tenant_id="acme")
    shape = {"header": "H", "key": "K", "default": 0, "multiple": True, "allow_text": True}
    question = Question("Deploy where?", ["staging", "production"], **shape)
    answer = Verifier(shell.keyring).verify_answer(record, at, question)
    assert (answer.indices, answer.text) == ((0, 1), "both")
    assert answer.responder == Responder("slack", "T01", "U42", "Ada")


@pytest.mark.parametrize("state", ["declined", "timed_out", "cancelled"])
def test_an_answer_can_be_in_any_state(shell, state):
    record = shell.make("answer", *QUESTION, "--state", state).stdout
    assert json_lines(shell.verify("answer", record, *QUESTION, "--json"))[0]["state"] == state


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "answer"])
def test_ttl_sets_the_expiry(shell, kind):
    start = int(time.time())
    artifact = shell.usual(kind, "--ttl", 123)
    [shown] = json_lines(shell.verify(kind, artifact, *KINDS[kind][1], "--json"))
    assert start + 123 <= shown["expires_at"] <= time.time() + 123


def test_leeway_forgives_a_fast_clock(shell, at, call):
    token = Signer(shell.keyring, clock=lambda: time.time() + 400).mint_approval_token(at, call)
    assert code(shell.verify("approval-token", token, *CALL, "--json")) == (1, "not_yet_valid")
    assert shell.verify("approval-token", token, *CALL, "--leeway", 600).exit_code == 0


def test_a_denial_or_an_old_approval_fails_the_gate_but_can_be_audited(shell, at, call):
    denial = shell.usual("approval", "--verdict", "deny")
    old = Signer(shell.keyring, clock=lambda: 1000).sign_approval(at, call, Decision.approve())
    for record, refusal, verdict in (denial, "not_approved", "deny"), (old, "expired", "approve"):
        assert code(shell.verify("approval", record, *CALL, "--json")) == (1, refusal)
        audit = shell.verify("audit-decision", record, *CALL, "--json")
        assert (audit.exit_code, json_lines(audit)[0]["verdict"]) == (0, verdict)


def test_an_edit_gates_the_edited_call_and_an_audit_checks_it_or_says_that_it_did_not(shell):
    record = shell.usual("approval", "--edited-args", '{"amount": 50}')
    assert code(shell.verify("approval", record, *CALL, "--json")) == (1, "wrong_request")
    assert shell.verify("approval", record, *CALL, "--args", '{"amount":50.0}').exit_code == 0

    def audit(*flags):
        return shell.verify("audit-decision", record, *CALL, *flags)

    assert "not checked" in audit().stdout
    checked = audit("--edited-args", '{"amount": 50}')
    assert (checked.exit_code, "not checked" in checked.stdout) == (0, False)
    assert code(audit("--edited-args", '{"amount": 51}', "--json")) == (1, "wrong_request")


def test_an_approval_names_an_edge_only_if_its_assertion_holds(shell):
    vouched = [*WHO, "--assertion", shell.usual("responder-assertion"), *shell.edge_public]
    [shown] = json_lines(
        shell.verify("approval", shell.usual("approval", *vouched), *CALL, "--json")
    )
    assert shown["edge_kid"] == shell.edge_key.public_key().kid
    other = shell.make("approval", *CALL, "--verdict", "deny", *vouched, "--json")
    assert code(other) == (1, "wrong_request")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_an_artifact_arguments_and_a_question_are_read_as_people_save_them(shell, at, encoding):
    saved = f" {shell.usual('approval')}\r\n\r\n".encode(encoding)
    assert shell.verify("approval", "-", *CALL, stdin=saved).exit_code == 0

    path = shell.folder / "args.json"
    path.write_bytes('{\r\n  "amount": 100\r\n}\r\n'.encode(encoding))
    padded = f"\ufeff{shell.usual('approval')}\n"
    assert shell.verify("approval", padded, *CALL, "--args", f"@{path}").exit_code == 0

    question = Question("Où?", [("ici", "près")])
    token = shell.signer.mint_answer_token(at, question)
    saved = json.dumps(question.to_dict(), ensure_ascii=False).encode(encoding)
    assert shell.verify("answer-token", token, "--question", "-", stdin=saved).exit_code == 0


def test_white_space_inside_an_artifact_and_an_endless_one_are_refused(shell):
    record = shell.usual("approval")
    wrapped = f"{record[:64]}\n{record[64:]}"
    assert code(shell.verify("approval", wrapped, *CALL, "--json")) == (1, "malformed")
    huge = shell.verify("approval", "-", *CALL, "--json", stdin=b"A" * 2_000_000)
    assert code(huge) == (1, "too_large")


def test_peoples_text_is_escaped_for_the_terminal_and_exact_in_json(shell, at):
    text = "ok\x1b[2J\x9b\u202e\n  state      forged"
    question = Question("Why?")
    who = Responder("web", "", "u", text)
    record = shell.signer.sign_answer(at, question, Answer.write(text), responder=who)
    for result in shell.verify("answer", record, "--prompt", "Why?"), run("inspect", record):
        assert result.stdout.count(r'"ok\u001b[2J\u009b\u202e\n  state      forged"') == 2
    [shown] = json_lines(shell.verify("answer", record, "--prompt", "Why?", "--json"))
    assert shown["text"] == text


@pytest.mark.parametrize(
    ("kind", "flags", "cause"),
    [
        ("answer-token", [], "--prompt or --question"),
        ("answer-token", ["--question", '{"prompt": "p"}', "--default", 0], "takes the place"),
        ("answer-token", ["--question", "[]"], "question: must be an object"),
        ("answer-token", [*QUESTION, "--default", 2], "default: must be from 0 to 1"),
        ("answer-token", [*QUESTION, "--ttl", 0], "ttl: must be from 1"),
        ("answer-token", [*QUESTION, "--turn", ""], "turn_id: must not be empty"),
        ("answer-token", ["--prompt", "\udcff"], "prompt: holds a lone surrogate"),
        ("approval-token", ["--tool", "t"], "--tool and --args"),
        ("approval-token", [*CALL, "--tool", ""], "tool: must not be empty"),
        ("approval-token", [*CALL, "--args", '{"a":1,"a":2}'], "args.a: is a duplicate key"),
        ("approval-token", [*CALL, "--args", "@absent.json"], "cannot read absent.json"),
        ("compact-token", [], "either a question"),
        ("compact-token", [*CALL, *QUESTION], "either a question"),
        ("answer", QUESTION, "needs an option's index, or text"),
        ("answer", [*QUESTION, "--select", 2], "has no option 2"),
        ("approval", CALL, "--verdict"),
        ("approval", [*CALL, *APPROVE, "--edited-args", ""], "edited_args: is empty"),
        ("approval", [*CALL, *APPROVE, "--edited-args", "[]"], "edited_args: must be a JSON"),
        ("approval", [*CALL, "--verdict", "deny", "--edited-args", "{}"], "edited_args: only"),
        ("approval", [*CALL, *APPROVE, "--args", "-", "--edited-args", "-"], "reads standard"),
        ("approval", [*CALL, *APPROVE, "--responder-name", "Ada"], "needs --responder"),
        ("approval", [*CALL, *APPROVE, *WHO, "--assertion", "x"], "need each other"),
        ("responder-assertion", [*CALL, *APPROVE], "--responder"),
    ],
)
def test_bad_input_exits_2_names_its_cause_and_signs_nothing(shell, kind, flags, cause):
    result = shell.make(kind, *flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_verify_must_be_told_what_to_expect(shell):
    record = shell.usual("approval")
    assert run("verify").exit_code == 2
    assert run("verify", *shell.keys).exit_code == 2
    assert run("verify", *shell.keys, record).exit_code == 2
    both = run("verify", "--records", "x", "approval", *shell.keys, *AT, *CALL, record)
    assert (both.exit_code, "--records cannot come before" in both.stderr) == (2, True)


def test_after_two_dashes_an_artifact_cannot_pass_for_a_flag(shell):
    assert shell.verify("approval", "--help", *CALL, "--").exit_code == 1


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(kind=st.sampled_from(list(KINDS)), junk=st.binary() | st.text().map(str.encode))
def test_arbitrary_input_is_refused_without_a_traceback(shell, kind, junk):
    assert shell.verify(kind, "-", *KINDS[kind][1], stdin=junk).exit_code in (1, 2)
    assert run("inspect", "-", stdin=junk).exit_code in (1, 2)
    assert run("verify", *shell.keys, "--records", "-", stdin=junk).exit_code == 2
    assert run("demo", "--calls", "-", stdin=junk).exit_code == 2


def test_verifying_loads_no_signing_code_and_no_process_pool():
    script = "import sys, answerseal.cli._verify; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"answerseal.signing", "multiprocessing"} & set(loaded)
