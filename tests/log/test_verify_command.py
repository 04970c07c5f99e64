"""`answerseal log verify` on exports that the tests build, so that the server can be dishonest."""

import json
import subprocess
import sys
from base64 import b64decode, b64encode

import pytest

from answerseal import Answer, Decision, Question, Responder, ToolCall
from answerseal._audit import batches, whole_log
from answerseal._format import log
from answerseal.policy import Approver, Policy
from answerseal.signing import EdgeKey, EdgeSigner, Keyring, Signer
from tests.cli.shell import json_lines, run
from tests.log.logs import ORIGIN, STORE, at_number, checkpoint_of
from tests.support import Clock

CALL = ToolCall("refund", {"amount": 100})
QUESTION = Question("Deploy where?", ["staging", "production"])
ANN, BOB = Responder("slack", "T01", "ann"), Responder("slack", "T01", "bob")
JANUARY, DAY = 1_704_067_200, 86_400  # 2024-01-01
APPROVE = Decision.approve()


class Server:
    """Adds one entry a day to a log, and runs `log verify` on its export."""

    def __init__(self, folder):
        self.folder, self.lines, self.clock = folder, [], Clock(JANUARY)
        self.keyring, self.edge_key = Keyring.generate(), EdgeKey.generate()
        self.signer = Signer(self.keyring, clock=self.clock)
        self.edge = EdgeSigner(self.edge_key, clock=self.clock)
        self.keys = self.file("keys.json", self.keyring.public_keys().to_json())
        edge = self.edge_key.public_key()
        roster = [Approver(who.external_id, vouched=[(edge, who)]) for who in (ANN, BOB)]
        self.policy = self.file("policy.json", Policy(roster, 2).to_json())

    def file(self, name, text):
        (self.folder / name).write_text(text, "utf-8")
        return self.folder / name

    def add(self, entry, record=None, **more):
        encoded = b64encode(entry).decode()
        self.lines.append({"index": len(self.lines), "entry": encoded, "record": record, **more})
        self.clock.now += DAY

    def decided(self, kind, at, record, votes=()):
        artifact, assertion = record["artifact"], record.get("assertion")
        occurrence_id = bytes.fromhex(at.id)
        entry = log.decision_entry(kind, self.clock.now, occurrence_id, artifact, assertion, votes)
        more = {"votes": list(votes)} if votes else {}
        self.add(entry, record | {"occurrence": at.to_dict()}, **more)

    def answer(self, at=None):
        at = at or at_number(len(self.lines))
        artifact = self.signer.sign_answer(at, QUESTION, Answer.select(1))
        record = {"operation": "verify_answer", "question": QUESTION.to_dict()}
        self.decided("answer", at, record | {"artifact": artifact})

    def approval(self, decision=APPROVE, *, at=None, call=CALL, voters=(), vouched=False):
        at = at or at_number(len(self.lines))
        record, who = {"operation": "audit_decision", "call": call.to_dict()}, {}
        if decision.args is not None:
            record["approved_call"] = ToolCall(call.name, decision.args).to_dict()
        if vouched:
            record["assertion"] = self.edge.sign_responder_assertion(at, call, decision, ANN)
            record["edge_key"] = self.edge_key.public_key().to_dict()
            who = {"responder": ANN, "edge_kid": self.edge_key.public_key().kid}
        record["artifact"] = self.signer.sign_approval(at, call, decision, **who)
        votes = [self.edge.sign_vote(at, call, APPROVE, voter) for voter in voters]
        self.decided("approval", at, record, votes)

    def purge(self, *indices):
        for index in indices:
            self.lines[index] = self.lines[index] | {"record": None}
        self.add(log.purge_entry(self.clock.now, indices))

    def checkpoint(self, size=None, origin=ORIGIN):
        entries = [b64decode(line["entry"]) for line in self.lines[:size]]
        return checkpoint_of(self.keyring, entries, origin)

    def export(self, origin=ORIGIN):
        return json.loads(json.dumps([{"checkpoint": self.checkpoint(None, origin)}, *self.lines]))

    def kept(self, size=None):
        return ["--extends", self.file("kept.txt", self.checkpoint(size))]

    def run(self, lines, *flags):
        text = "".join(f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in lines)
        told = [] if {"--extends", "--origin"} & set(flags) else ["--origin", ORIGIN]
        path = self.file("log.jsonl", text)
        return run("log", "verify", path, "--keys", self.keys, *told, *flags)

    def proven(self, lines, *flags):
        result = self.run(lines, "--json", *flags)
        assert result.exit_code == 0, result.output
        [summary] = json_lines(result)
        return summary

    def first_fault(self, lines, *flags):
        """The code of the first fault, and its entry if it has one."""
        result = self.run(lines, "--json", *flags)
        assert result.exit_code == 1, result.output
        printed = json_lines(result)
        assert not any(each["ok"] for each in printed)
        return printed[0]["code"], printed[0].get("entry")


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path)
    server.answer()
    server.approval()
    server.approval(Decision.approve(args={"amount": 5}))
    server.approval(Decision.deny("No"), vouched=True)
    server.approval(voters=[ANN, BOB])
    return server


def renumbered(lines):
    return [lines[0], *(line | {"index": index} for index, line in enumerate(lines[1:]))]


def test_a_whole_log_ends_with_what_was_proven(server):
    server.purge(0)
    result = server.run(server.export(), *server.kept(3), "--purged-before", "2024-01-02")
    assert (result.exit_code, result.stdout.splitlines()) == (
        0,
        [
            "Verified: the log is whole up to size 6, and extends the kept checkpoint of size 3.",
            "Its entries date from 2024-01-01T00:00:00Z to 2024-01-06T00:00:00Z.",
            "5 records: 4 verified, 1 purged, 0 unchecked; 1 purge.",
            "0 quorums verified; 1 record with unchecked votes.",
        ],
    )


@pytest.mark.parametrize("entry", range(5))
def test_a_dropped_or_doubled_line_is_named(server, entry):
    lines = server.export()
    dropped, doubled = (
        lines[: entry + 1] + lines[entry + 2 :],
        lines[: entry + 2] + lines[entry + 1 :],
    )
    assert server.first_fault(dropped) == ("cut_short" if entry == 4 else "out_of_place", entry)
    assert server.first_fault(doubled) == ("out_of_place", entry)


def test_a_moved_line_is_named(server):
    head, a, b, c, d, e = server.export()
    assert server.first_fault([head, a, d, b, c, e]) == ("out_of_place", 1)
    assert server.first_fault([head, a, c, d, b, e]) == ("out_of_place", 1)


def test_numbering_the_lines_again_hides_nothing(server):
    head, a, b, c, d, e = server.export()
    assert server.first_fault(renumbered([head, a, b, d, e])) == ("cut_short", 4)
    assert server.first_fault(renumbered([head, a, b, b, d, e])) == ("not_included", 0)
    swapped = renumbered([head, a, b, d, c, e])
    assert server.first_fault(swapped, *server.kept(2)) == ("not_included", 2)


def test_a_cut_tail_fails_wherever_it_is_cut(server):
    lines = server.export()
    assert server.first_fault([]) == server.first_fault(lines[1:]) == ("malformed", None)
    for size in range(5):
        assert server.first_fault(lines[: size + 1]) == ("cut_short", size)
    assert server.first_fault([*lines[:-1], json.dumps(lines[-1])[:-9]]) == ("invalid_input", 4)


def test_a_tail_cut_back_to_an_older_checkpoint_fails_against_the_kept_one(server):
    older = [{"checkpoint": server.checkpoint(3)}, *server.lines[:3]]
    assert server.first_fault(older, *server.kept()) == ("not_consistent", None)
    assert server.first_fault(older, "--from", 4) == ("not_consistent", None)
    assert "without --extends" in server.proven(older)["notes"][0]


def test_entries_past_the_checkpoint_are_not_taken_on_trust(server):
    lines = [{"checkpoint": server.checkpoint(3)}, *server.lines]
    assert server.first_fault(lines) == ("out_of_place", 3)


def change_time(line):
    entry = bytearray(b64decode(line["entry"]))
    entry[-103] ^= 1
    line["entry"] = b64encode(entry).decode()


@pytest.mark.parametrize(
    ("entry", "change", "code"),
    [
        (1, lambda line: line["record"]["call"].update(args='{"amount":1}'), "wrong_request"),
        (1, lambda line: line["record"]["occurrence"].update(turn_id="x"), "wrong_occurrence"),
        (1, lambda line: line["record"].update(operation="verify_approval"), "wrong_domain"),
        (1, lambda line: line.update(record=[]), "invalid_input"),
        (1, lambda line: line.update(note="a"), "invalid_input"),
        (1, lambda line: line.update(index="1"), "invalid_input"),
        (1, lambda line: line.update(entry="AA=="), "malformed"),
        (1, lambda line: line.update(votes=["\ud800"]), "invalid_input"),
        (1, lambda line: line.update(votes=["added"]), "wrong_request"),
        (2, lambda line: line["record"].pop("approved_call"), "wrong_request"),
        (3, lambda line: line["record"].pop("assertion"), "malformed"),
        (4, lambda line: line["votes"].pop(), "wrong_request"),
        (4, lambda line: line.update(record=None), "invalid_input"),
        (0, change_time, "not_included"),
    ],
)
def test_a_changed_line_is_named(server, entry, change, code):
    lines = server.export()
    change(lines[entry + 1])
    assert server.first_fault(lines) == (code, entry)


def test_a_good_record_cannot_stand_in_for_the_logged_one(server):
    lines = server.export()
    denial = server.signer.sign_approval(at_number(1), CALL, Decision.deny())
    lines[2]["record"]["artifact"] = denial
    assert server.first_fault(lines) == ("wrong_request", 1)
    lines[2]["record"] = lines[3]["record"]
    assert server.first_fault(lines) == ("wrong_occurrence", 1)


def test_a_logged_record_still_needs_its_signature(server):
    server.signer = Signer(Keyring.generate(), clock=server.clock)
    server.answer()
    assert server.first_fault(server.export()) == ("unknown_key", 5)


def test_the_log_of_another_tenant_or_store_fails(server):
    for origin in log.origin(STORE, "b"), log.origin("cd" * 16, ""):
        assert server.first_fault(server.export(origin), *server.kept()) == ("wrong_log", None)
    assert server.first_fault(server.export(), "--tenant", "b") == ("wrong_log", None)
    assert server.proven(server.export(), "--tenant", "")["size"] == 5
    server.answer(at_number(5, "b"))
    assert server.first_fault(server.export()) == ("wrong_log", 5)


def test_a_store_that_was_rolled_back_and_grew_again_fails(server):
    kept = server.kept()
    del server.lines[3:]
    for _ in range(2):
        for _ in range(2):
            server.answer()
        assert server.first_fault(server.export(), *kept) == ("not_consistent", 0)


def test_a_record_cannot_be_passed_off_as_purged(server):
    server.purge(0)
    flags = "--purged-before", "2030-01-01"
    lines = server.export()
    lines[2]["record"] = None
    assert server.first_fault(lines, *flags) == ("missing_record", 1)
    lines[-1]["entry"] = b64encode(log.purge_entry(JANUARY, [0, 1])).decode()
    assert server.first_fault(lines, *flags) == ("not_included", 0)


def test_a_purge_counts_only_for_records_older_than_the_auditor_allows(server):
    server.purge(0, 1)
    lines = server.export()
    assert server.first_fault(lines) == ("missing_record", 0)
    assert server.first_fault(lines, "--purged-before", "2024-01-02") == ("missing_record", 1)
    assert server.proven(lines, "--purged-before", "2024-01-01T19:00:01-05:00")["purged"] == 2


def test_a_purge_cannot_name_an_entry_that_is_yet_to_come(server):
    server.add(log.purge_entry(JANUARY, [6]))
    server.answer()
    server.lines[6]["record"] = None
    assert server.first_fault(server.export(), "--purged-before", "2030-01-01") == ("malformed", 5)


def test_entries_before_from_need_no_record(server):
    lines = server.export()
    lines[1]["record"] = lines[2]["record"] = None
    proven = server.proven(lines, "--from", 2)
    assert (proven["verified"], proven["purged"], proven["unchecked"]) == (3, 0, 2)
    assert server.first_fault(lines, "--from", 1) == ("missing_record", 1)


def test_from_cannot_excuse_records_that_are_newer_than_the_kept_checkpoint(server):
    lines = server.export()
    lines[4]["record"] = None
    result = server.run(lines, *server.kept(3), "--from", 4)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "--from: is past the kept checkpoint's size, which is 3" in result.stderr
    assert server.proven(lines, *server.kept(4), "--from", 4)["unchecked"] == 1


def test_a_request_cannot_be_decided_twice_even_across_audits(server):
    server.answer(at_number(1))
    assert server.proven(server.export())["verified"] == 6
    server.approval(Decision.deny(), at=at_number(1))
    lines = server.export()
    lines[2]["record"] = None
    assert server.first_fault(lines, "--from", 5) == ("repeated", 6)


def test_an_approval_that_a_policy_covers_needs_its_quorum_as_of_then(tmp_path):
    server = Server(tmp_path)
    server.approval(voters=[ANN, BOB])
    server.approval(Decision.deny())
    server.approval(call=ToolCall("search", {}), voters=[ANN])
    flags = "--policy", server.policy, "--tool", "refund"
    proven = server.proven(server.export(), *server.kept(), *flags)
    assert (proven["quorums"], proven["votes_unchecked"]) == (1, 1)
    for misspelt in [*flags, "--tool", "refnud"], [*flags[:3], "refunds"]:
        assert server.first_fault(server.export(), *misspelt)[0] == "unknown_tool"
    assert server.first_fault(server.export(), *flags[:2]) == ("quorum_not_met", 2)

    for decision, voters in [
        (APPROVE, []),
        (APPROVE, [ANN, ANN]),
        (Decision.approve(args={"amount": 10**6}), [ANN, BOB]),
    ]:
        del server.lines[3:]
        server.approval(decision, voters=voters)
        assert server.first_fault(server.export(), *flags) == ("quorum_not_met", 3)


def test_several_processes_come_to_what_one_does(server, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_LINES", 2)
    for _ in range(30):
        server.approval(call=ToolCall("pay", {}), voters=[ANN, BOB])
    server.purge(0)
    flags = "--policy", server.policy, "--tool", "pay", "--purged-before", "2025-01-01"
    alone, pooled = (
        server.proven(server.export(), *server.kept(21), *flags, "--jobs", jobs) for jobs in (1, 2)
    )
    assert pooled == alone
    assert (pooled["verified"], pooled["purged"], pooled["quorums"]) == (34, 1, 30)


def test_the_earliest_faults_are_shown_and_the_rest_counted(server):
    for _ in range(25):
        server.answer()
    head, *lines = server.export()
    lines = [line | {"record": None} for line in lines[:4]] + lines[4:]
    for line in lines[5:]:
        line["record"]["question"]["prompt"] = "Other?"
    printed = server.run([head, *lines]).stdout.splitlines()
    assert printed[0].startswith("entry 0, line 2: missing_record: the record is missing")
    assert printed[20:] == ["Not verified: 29 faults, of which 20 are shown."]


def test_the_checkpoint_is_kept_only_if_all_holds(server):
    flags = [*server.kept(2), "--keep", server.folder / "kept.txt"]
    server.first_fault(server.export()[:-1], *flags)
    assert flags[-1].read_text("utf-8") == server.checkpoint(2)
    server.proven(server.export(), *flags)
    assert flags[-1].read_text("utf-8") == server.checkpoint()


def test_keep_replaces_no_file_that_the_export_was_not_shown_to_extend(server):
    another_tenants = server.checkpoint(origin=log.origin(STORE, "b"))
    before_a_rollback = server.checkpoint()
    del server.lines[3:]
    for held in another_tenants, before_a_rollback, "my notes":
        path = server.file("other.txt", held)
        for told in [], server.kept(2):
            result = server.run(server.export(), *told, "--keep", path)
            assert (result.exit_code, path.read_text("utf-8")) == (2, held)
            assert result.stdout.startswith("Verified")
            assert "--keep: " in result.stderr
    for held in "", server.checkpoint():
        server.proven(server.export(), "--keep", path := server.file("other.txt", held))
        assert path.read_text("utf-8") == server.checkpoint()


def test_a_full_disk_is_no_verdict_on_the_export(server, monkeypatch):
    monkeypatch.setattr(whole_log, "_TABLES", whole_log._TABLES + "PRAGMA max_page_count = 1;")
    for _ in range(80):
        server.answer()
    result = server.run(server.export())
    assert (result.exit_code, "temporary file failed" in result.stderr) == (2, True)


def test_the_auditors_own_mistakes_exit_2(server):
    start = "log", "verify", server.file("log.jsonl", ""), "--keys", server.keys
    for flags, said in [
        ([], "either --extends or --origin"),
        (["--origin", ORIGIN, *server.kept()], "either --extends or --origin"),
        (["--origin", "mine"], "origin: must be the first line of a checkpoint"),
        (["--extends", server.keys], "--extends: the checkpoint does not open with"),
        (["--origin", ORIGIN, "--tool", "refund"], "--tool goes with --policy"),
        (["--origin", ORIGIN, "--purged-before", "01/02/2024"], "write a date as"),
    ]:
        result = run(*start, *flags)
        assert (result.exit_code, said in result.stderr) == (2, True), result.stderr


def test_verifying_a_log_loads_no_signing_or_service_code():
    script = "import sys, answerseal.cli._log; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "answerseal.log" in loaded
    assert not loaded & {"answerseal.signing", "answerseal.service", "asyncio", "multiprocessing"}
