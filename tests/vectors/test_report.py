"""What the runner tells someone who implements only part of the format, or gets a part wrong."""

import json
import shlex

import pytest

from answerseal.vectors import check
from answerseal.vectors._schema import OPERATIONS, PROFILES
from tests.format.forge import invalid
from tests.vectors.support import VECTORS, cases, write
from tests.vectors.test_protocol import IMPLEMENTATION, run

PLAIN = "valid/verify_answer_token/plain"
TOKENS_ONLY = f"""
if request["operation"] not in {PROFILES["tokens"]}:
    reply = {{"id": request["id"], "code": "unsupported"}}
"""
IGNORES_EXPIRY = """
if reply.get("code") == "expired":
    reply = {"id": request["id"], "result": {}}
"""


def checked(path, fault, *words):
    return run("check", path, "--command", shlex.join([*IMPLEMENTATION, fault]), *words)


@pytest.fixture
def some(tmp_path):
    return write(tmp_path / "a.json", [*cases("valid"), *cases("time")])


def test_each_operation_is_in_one_profile():
    assert sorted(name for names in PROFILES.values() for name in names) == sorted(OPERATIONS)


def test_a_verifier_of_tokens_alone_passes_its_profile_and_is_told_what_was_left_out():
    result = checked(VECTORS, TOKENS_ONLY, "--profile", "tokens", "--json")
    report = json.loads(result.output)
    assert (result.exit_code, report["ok"]) == (0, True)
    assert report["passed"] == sum(len(cases(operation=name)) for name in PROFILES["tokens"])
    assert report["left_out"].keys() == OPERATIONS.keys() - set(PROFILES["tokens"])
    assert report["left_out"]["verify_quorum"] == len(cases(operation="verify_quorum"))


def test_profiles_and_operations_add_up(some):
    lines = run("check", some, "--profile", "tokens", "--operation", "verify_answer").output
    assert "Left out of records: verify_approval (" in lines
    assert "verify_answer " not in lines
    assert "of tokens" not in lines
    assert lines.endswith(" left out\n")


def test_a_choice_of_nothing_is_no_pass(some):
    with invalid("vectors", "no case"):
        check(some, profiles=["log"])
    with invalid("profiles", "must be one of tokens"):
        check(some, profiles=["token"])
    with invalid("operations", "must be a list"):
        check(some, operations="verify_answer")


def test_failures_are_grouped_and_every_wrongly_accepted_case_comes_first(some):
    result = checked(some, TOKENS_ONLY + IGNORES_EXPIRY)
    expired = [
        case["id"]
        for case in json.loads(some.read_text())["cases"]
        if case["operation"] in PROFILES["tokens"] and case["expect"] == {"code": "expired"}
    ]
    first, second, *_ = result.output.split("\n\n")
    assert first.splitlines() == [
        f"WRONGLY ACCEPTED ({len(expired)}): expected expired, but it was accepted",
        *(f"  {case_id}" for case_id in expired),
    ]
    heading, *examples, rest = second.splitlines()
    assert heading.endswith("expected a result, got no code of the format")
    assert len(examples) == 3
    assert rest.endswith(" more")
    assert "--profile" in result.output
    assert result.exit_code == 1


def test_one_case_is_shown_with_its_input_and_trace(some):
    [case] = [case for case in cases("valid") if case["id"] == PLAIN]
    result = run("check", some, "--case", PLAIN)
    assert (result.exit_code, result.output.splitlines()[-1]) == (0, "passed")
    assert f'  artifact: "{case["input"]["artifact"]}"' in result.output
    assert f'  occurrence_preimage: "{case["trace"]["occurrence_preimage"]}"' in result.output
    assert json.loads(run("check", some, "--case", PLAIN, "--json").output)["case"] == case
    unknown = run("check", some, "--case", "plain")
    assert (unknown.exit_code, 'no case has the id "plain"' in unknown.output) == (2, True)


def test_a_wrong_digest_is_found_at_its_preimage(some):
    [trace] = [case["trace"] for case in cases("valid") if case["id"] == PLAIN]
    theirs = {
        "occurrence_id": "00" * 32,
        "public_key": trace["public_key"],
        "occurrence_preimage": trace["occurrence_preimage"][:-2] + "ff",
    }
    fault = f"reply = {{'id': request['id'], 'code': 'wrong_occurrence', 'trace': {theirs}}}"
    result = checked(some, fault, "--case", PLAIN)
    assert result.exit_code == 1
    assert "; expected occurrence_preimage ..." in result.output.splitlines()[-1]
    alone = write(some, [case for case in cases("valid") if case["id"] == PLAIN])
    assert "the trace first differs at occurrence_preimage" in checked(alone, fault).output


def test_a_trace_with_an_unknown_step_is_no_usable_reply(some):
    result = checked(some, "reply['trace'] = {'preimage': ''}", "--case", PLAIN)
    assert 'reply.trace: has an unknown member "preimage"' in result.output
