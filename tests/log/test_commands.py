"""The log's commands on a real store."""

import json
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from answerseal import Decision, Verifier
from answerseal.cli import _log_follow
from answerseal.dialer import CallError
from answerseal.log import KeptCheckpoint
from answerseal.service import ControlPlane, LogReader, StoreError, _log_export, open_store
from answerseal.signing import Signer
from tests.cli.shell import PROGRAM, json_lines, run
from tests.log.logs import at_number
from tests.log.stores import decide, roll_back, verifier_of
from tests.service.frozen import without_results
from tests.support import ROOT, Clock
from tests.support.servers import hosted, until
from tests.support.stores import sql

RELEASED = ROOT / "tests" / "service" / "released"
on_sqlite = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)


def interrupt(_):
    raise KeyboardInterrupt


@pytest.fixture
def clock():
    """In the past, because the commands verify by the real clock."""
    return Clock(1_700_000_000)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, keyring, store, store_url):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANSWERSEAL_STORE", store_url)
    monkeypatch.setenv("ANSWERSEAL_KEYS", "keys.json")
    Path("keys.json").write_text(keyring.public_keys().to_json())
    keyring.save("keyring.json")


def printed(*arguments):
    result = run("log", *arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def keep(*flags):
    Path("kept.txt").write_text(printed("checkpoint", *flags), "utf-8")


def audit(*flags, export=()):
    """The exit code, and the first thing that is printed."""
    text = printed("export", *export)
    result = run("log", "verify", "-", "--extends", "kept.txt", "--json", *flags, stdin=text)
    return result.exit_code, json_lines(result)[0]


def fails(code, *arguments):
    result = run("log", *arguments, "--json")
    assert (result.exit_code, json_lines(result)[-1].get("code")) == (1, code), result.output


def test_an_export_verifies_whole_or_from_the_last_audit(worker, server, monkeypatch):
    monkeypatch.setattr(_log_export, "_PAGE", 33)
    decide(worker, server, range(2), "acme")
    decide(worker, server, range(3))
    keep("--sign", "--keyring", "keyring.json")
    decide(worker, server, range(3, 36), decision=Decision.approve(args={"amount": 1}))
    server.checkpoint()
    decide(worker, server, [99])
    for flags, counts in ((), (36, 0)), (("--from", 3), (33, 3)):
        exit_code, proven = audit(*flags, export=flags)
        assert (exit_code, proven["verified"], proven["unchecked"]) == (0, *counts)
    assert audit(export=("--from", 3))[1]["code"] == "missing_record"
    assert run("log", "export").stderr.startswith("Left out 1 other tenant.")
    exit_code, fault = audit(export=("--tenant", "acme"))
    assert (exit_code, fault["code"]) == (1, "wrong_log")


@on_sqlite
def test_an_export_says_how_many_entries_are_newer_than_its_checkpoint(worker, server):
    decide(worker, server, [0])
    server.checkpoint()
    assert run("log", "export").stderr == ""
    decide(worker, server, [1, 2])
    assert run("log", "export").stderr.startswith("Left out 2 decisions that no checkpoint holds")


@on_sqlite
@pytest.mark.parametrize(
    ("damage", "code"),
    [
        ("DELETE FROM answerseal_requests", "missing_record"),
        ("UPDATE answerseal_requests SET request = NULL, settlement = NULL", "missing_record"),
        ("UPDATE answerseal_requests SET settlement = NULL", "missing_record"),
        ("UPDATE answerseal_requests SET settlement = 'junk'", "missing_record"),
        (
            "UPDATE answerseal_requests SET settlement = json_set(settlement, '$.edited_args', 5)",
            "missing_record",
        ),
        (
            "UPDATE answerseal_requests SET request = replace(request, ':100', ':1')",
            "wrong_request",
        ),
    ],
)
def test_what_a_writer_of_the_store_erases_or_changes_is_named(worker, server, store, damage, code):
    decide(worker, server, range(3))
    server.checkpoint()
    keep()
    sql(store, f"{damage} WHERE log_index = 1")
    exit_code, fault = audit("--purged-before", "2999-01-01")
    assert (exit_code, fault["entry"], fault["code"]) == (1, 1, code)


@on_sqlite
def test_a_rolled_back_store_fails_the_audit_and_stops_the_follower(worker, server, store):
    decide(worker, server, range(2))
    server.checkpoint()
    backup = server.log.latest()
    decide(worker, server, range(2, 4))
    server.checkpoint()
    keep()
    kept = Path("kept.txt").read_bytes()
    roll_back(store, 2, backup)
    for numbers in [], [7, 8], [9]:
        decide(worker, server, numbers)
        latest = printed("checkpoint", "--sign", "--keyring", "keyring.json")
        exit_code, fault = audit()
        assert (exit_code, fault["code"]) == (1, "not_consistent")
        fails("not_consistent", "follow", "kept.txt")
        assert Path("kept.txt").read_bytes() == kept
        assert Path("kept.txt.refused").read_text("utf-8") == latest
    sql(store, "DELETE FROM answerseal_checkpoints")
    fails("not_consistent", "follow", "kept.txt")


@on_sqlite
def test_the_follower_goes_on_through_an_outage_and_a_new_key(worker, server, keyring, monkeypatch):
    decide(worker, server, [0])
    server.checkpoint()
    keep()

    def grow():
        decide(worker, server, [1, 2])
        server.checkpoint()

    def fail_once():
        def unavailable(*_, **__):
            monkeypatch.setattr(LogReader, "prove_consistency", working)
            raise StoreError("store_unavailable", "it is down")

        working = LogReader.prove_consistency
        monkeypatch.setattr(LogReader, "prove_consistency", unavailable)

    def rotate():
        keyring.activate(keyring.stage())
        Path("keys.json").write_text(keyring.public_keys().to_json())
        decide(worker, server, [3])
        server.checkpoint()

    monkeypatch.setattr("answerseal._verification.following.RECHECK_SECONDS", 0)

    def interrupt():
        raise KeyboardInterrupt

    between_checks = iter([grow, fail_once, lambda: None, rotate, interrupt])
    monkeypatch.setattr(_log_follow, "sleep", lambda _: next(between_checks)())
    result = run("log", "follow", "kept.txt", "--json")
    assert [(each["extends"], each["size"]) for each in json_lines(result)] == [
        (1, 1),
        (1, 3),
        (3, 4),
    ]
    assert (result.exit_code, result.stderr.count("will try again")) == (130, 1)
    assert Path("kept.txt").read_text("utf-8") == server.log.latest()


@on_sqlite
def test_the_follower_reports_a_rollback_whose_evidence_it_cannot_save(worker, server, store):
    decide(worker, server, [0])
    server.checkpoint()
    backup = server.log.latest()
    decide(worker, server, [1])
    server.checkpoint()
    keep()
    roll_back(store, 1, backup)
    Path("kept.txt.refused").mkdir()
    fails("not_consistent", "follow", "kept.txt")


@on_sqlite
def test_the_follower_sees_a_restore_that_replaces_the_stores_file(
    worker, server, store, monkeypatch
):
    def remove():
        for path in Path().glob("store.db*"):
            path.unlink()

    def restore():
        assert run("restore", "backup.db").exit_code == 0
        printed("checkpoint", "--sign", "--keyring", "keyring.json")

    decide(worker, server, [0])
    assert run("backup", "backup.db").exit_code == 0
    decide(worker, server, [1])
    server.checkpoint()
    keep()
    store.close()
    between_checks = iter([remove, restore, lambda: pytest.fail("the follower went on")])
    monkeypatch.setattr(_log_follow, "sleep", lambda _: next(between_checks)())
    fails("wrong_log", "follow", "kept.txt")
    Path("kept.txt.refused").replace("kept.txt")
    assert audit()[1]["verified"] == 1


@on_sqlite
@pytest.mark.parametrize(
    "code", ["rate_limited", "canceled", "internal", "unknown", "unimplemented"]
)
def test_a_busy_server_or_a_failing_proxy_is_an_outage_to_the_follower(
    worker, server, monkeypatch, code
):
    def refuse(*_, **__):
        raise CallError(code, code, "not now")

    decide(worker, server, [0])
    server.checkpoint()
    keep()
    monkeypatch.setattr(LogReader, "prove_consistency", refuse)
    monkeypatch.setattr(_log_follow, "sleep", interrupt)
    result = run("log", "follow", "kept.txt")
    assert (result.exit_code, result.stderr.count("will try again")) == (130, 1)
    fails(code, "follow", "kept.txt", "--once")


@on_sqlite
def test_the_follower_never_starts_afresh_or_on_another_tenant(worker, server):
    decide(worker, server, [0], "acme")
    server.checkpoint()
    assert run("log", "follow", "kept.txt", "--once", "--tenant", "acme").exit_code == 2
    keep("--tenant", "acme")
    assert run("log", "follow", "kept.txt", "--once").exit_code == 2
    assert printed("follow", "kept.txt", "--once", "--tenant", "acme").startswith("Kept size 1")


@on_sqlite
def test_a_proof_is_found_by_occurrence_or_by_number(worker, server, keyring):
    ids = "--conversation", "c", "--turn", "t", "--call-id", "1", "--tenant", "acme"
    records = decide(worker, server, range(2), "acme")
    fails("no_checkpoint", "checkpoint", "--tenant", "acme")
    fails("no_checkpoint", "export", "--tenant", "acme")
    fails("not_logged", "prove", *ids)
    server.checkpoint()
    proof = printed("prove", *ids)
    assert (
        proof == json.loads(printed("prove", "--entry", 1, "--tenant", "acme", "--json"))["proof"]
    )
    verifier = verifier_of(keyring, printed("checkpoint", "--tenant", "acme"))
    assert verifier.verify_inclusion(proof, at_number(1, "acme"), records[1]).index == 1
    fails("not_logged", "prove", *ids, "--kind", "question")
    for flags in (), ids[:4], (*ids, "--entry", 1), ("--entry", 1, "--index", 1):
        assert run("log", "prove", *flags).exit_code == 2


@on_sqlite
def test_a_checkpoint_is_printed_as_utf_8_in_any_locale(worker, server, monkeypatch):
    decide(worker, server, [0])
    server.checkpoint()
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert subprocess.check_output([*PROGRAM, "log", "checkpoint"]) == server.log.latest().encode()


@on_sqlite
def test_a_store_of_the_first_release_gets_a_log_of_what_it_holds(keyring, monkeypatch):
    with closing(sqlite3.connect("old.db")) as connection:
        connection.executescript((RELEASED / "schema-2.sql").read_text())
    monkeypatch.setenv("ANSWERSEAL_STORE", "sqlite:///old.db")
    stranger = run("log", "checkpoint", "--sign", "--keyring", "keyring.json")
    assert (stranger.exit_code, "this keyring lacks it" in stranger.stderr) == (2, True)
    with open_store("sqlite:///old.db") as store:
        ControlPlane(store, Signer(keyring)).checkpoint()
    keep()
    held = json_lines(run("export"))
    _, *lines = map(json.loads, printed("export").splitlines())
    assert [line["record"] for line in lines] == without_results(held)
    assert KeptCheckpoint.load("kept.txt").size == len(held) == 5

    keys = json.loads((RELEASED / "jwks.json").read_text())
    keys["keys"] += keyring.public_keys().to_dict()["keys"]
    Path("keys.json").write_text(json.dumps(keys))
    monkeypatch.setitem(Verifier.__init__.__kwdefaults__, "clock", Clock(2_000_000_000))
    exit_code, proven = audit()
    assert (exit_code, proven.get("verified")) == (0, 5), proven


@on_sqlite
def test_the_commands_read_the_same_through_a_server_for_their_own_tenants_only(site, monkeypatch):
    decide(site.worker, site.plane, range(2))
    decide(site.worker, site.plane, [0], "acme")
    site.plane.checkpoint()
    through = "--server", site.url
    for bearer in site.bearer, site.worker_bearer:
        monkeypatch.setenv("ANSWERSEAL_BEARER", bearer)
        assert printed("checkpoint", *through) == site.plane.log.latest()
        assert printed("prove", "--entry", 1, *through) == site.plane.log.prove_entry(1)
        ids = "--conversation", "c", "--turn", "t", "--call-id", "0"
        assert printed("prove", *ids, *through) == site.plane.log.prove_entry(0)
        for command in ["checkpoint"], ["prove", "--entry", 0], ["prove", *ids]:
            fails("wrong_tenant", *command, "--tenant", "acme", *through)
    Path("acme.txt").write_text(site.plane.log.latest(tenant_id="acme"), "utf-8")
    fails("wrong_tenant", "follow", "acme.txt", "--tenant", "acme", *through)

    monkeypatch.delenv("ANSWERSEAL_BEARER")
    fails("unauthenticated", "checkpoint", *through)
    Path("bearer").write_text(site.worker_bearer + "\n")
    through += "--bearer-file", "bearer"
    keep(*through)
    decide(site.worker, site.plane, [2])
    site.plane.checkpoint()
    assert printed("follow", "kept.txt", "--once", *through).startswith("Kept size 3, which")
    site.workers.revoke("agent")
    fails("unauthenticated", "follow", "kept.txt", "--every", 0.1, *through)


@on_sqlite
def test_the_follower_waits_for_a_server_that_is_down(worker, server, monkeypatch):
    decide(worker, server, [0])
    server.checkpoint()
    keep()
    monkeypatch.setattr(_log_follow, "sleep", interrupt)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        result = run("log", "follow", "kept.txt", "--server", address)
    assert (result.exit_code, result.stderr.count("will try again")) == (130, 1), result.stderr


@on_sqlite
def test_a_running_server_signs_checkpoints_by_itself(worker, server):
    from answerseal.server import App

    with hosted(App(server), lifespan="on"):
        decide(worker, server, [0])
        until(lambda: server.log.prove_entry(0))
    assert printed("checkpoint").split("\n")[1] == "1"
