import json

import pytest

from answerseal import Verifier
from tests.cli.shell import json_lines, run
from tests.support import public_data


def line(**changes):
    ids = {"conversation_id": "c", "turn_id": "t1", "call_id": "call_0"}
    return json.dumps(ids | {"tool": "refund", "arguments": '{"amount": 5}'} | changes) + "\n"


def replay(*lines):
    result = run("demo", "--json", "--calls", "-", stdin="".join(lines))
    return result.exit_code, json_lines(result)


def test_the_tour_shows_each_misuse_refused_for_its_own_reason():
    result = run("demo", "--json")
    codes = [misuse["code"] for misuse in json_lines(result)[0]["misuses"]]
    assert result.exit_code == 0
    assert codes == [
        "wrong_occurrence",
        "wrong_request",
        "expired",
        "wrong_domain",
        *["quorum_not_met"] * 2,
    ]
    assert "counts: ada and bob" in result.stdout


def test_the_demos_fail_if_the_verifier_lets_a_misuse_through(monkeypatch):
    monkeypatch.setattr("answerseal._verification.verifier.check_binding", lambda *_: None)
    tour = run("demo")
    assert (tour.exit_code, tour.stdout.count("ACCEPTED")) == (1, 2)
    code, [counts] = replay(line(), line(turn_id="t2"))
    assert (code, counts["reused_call_ids"], counts["replays_refused"]) == (1, 1, 0)


def test_a_call_refused_at_its_own_occurrence_is_counted_as_rejected(monkeypatch):
    monkeypatch.setattr(Verifier, "verify_approval", Verifier.verify_approval_token)
    code, [failure, counts] = replay(line())
    assert (code, failure["line"], counts["accepted"], counts["rejected"]) == (1, 1, 0, 1)


def test_every_real_call_is_accepted_and_every_reused_id_refuses_the_earlier_approval():
    result = run("demo", "--json", "--calls", public_data("tau-bench/tool-calls.jsonl"))
    assert result.exit_code == 0
    assert json_lines(result) == [
        {"ok": True, "calls": 1164, "accepted": 1164, "rejected": 0, "invalid": 0}
        | {"reused_call_ids": 73, "replays_refused": 73}
    ]


def test_a_call_id_is_reused_only_within_one_conversation_of_one_tenant():
    others = line(conversation_id="d"), line(tenant_id="acme"), line(turn_id="t2", arguments={})
    code, [counts] = replay(line(), *others)
    assert (code, counts["accepted"], counts["replays_refused"]) == (0, 4, 1)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (line(), "call_id: repeats line 1"),
        (line(turn_id=3), "turn_id: must be a string"),
        (line(tool=""), "tool: must not be empty"),
        (line(arguments='{"a": "\\ud800"}'), "arguments.a: holds a lone surrogate"),
        (line(arguments=None), "arguments: must be a mapping or JSON text"),
        ("{}\n", "conversation_id: is missing"),
        ("[\n", "the line opens JSON that spans lines"),
    ],
)
def test_a_bad_line_is_named_and_harms_no_other(bad, cause):
    code, [failure, counts] = replay(line(), bad, line(call_id="call_1"))
    assert (code, failure["line"], counts["accepted"], counts["invalid"]) == (2, 2, 2, 1)
    assert failure["error"].startswith(cause)


def test_a_file_with_no_calls_is_bad_input():
    assert replay("\n")[0] == 2


@pytest.mark.parametrize(("flags", "port"), [([], 0), (["--port", 8123], 8123)])
def test_the_web_demo_gets_its_port_and_gives_the_exit_code(monkeypatch, flags, port):
    ports = []
    monkeypatch.setattr("answerseal.cli._demo.web.run_web_demo", lambda p: ports.append(p) or 3)
    assert (run("demo", "--web", *flags).exit_code, ports) == (3, [port])


@pytest.mark.parametrize("flags", [["--web", "--calls", "-"], ["--port", "0"]])
def test_flags_that_do_not_go_together_are_refused(flags):
    result = run("demo", *flags)
    assert (result.exit_code, "--web" in result.stderr) == (2, True)
