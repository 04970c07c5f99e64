import contextlib
import json
import sqlite3
import subprocess

import pytest

from answerseal import Decision, InvalidInputError, ToolCall, Verifier
from answerseal.service import (
    ControlPlane,
    StoreError,
    Worker,
    export_log,
    export_records,
    purge,
)
from answerseal.service._store import database
from answerseal.signing import EdgeKey, EdgeSigner, Signer
from tests.cli.shell import json_lines, run
from tests.service.helpers import ALICE, IDS, answer, decide, place, prompt_at, refused
from tests.support.servers import command
from tests.support.stores import sql


def test_an_export_verifies_offline_with_public_keys_alone(
    store, store_url, keyring, call, question, tmp_path
):
    worker, server = Worker(store, Verifier(keyring)), ControlPlane(store, Signer(keyring))
    for name in ("edited", "denied", "cancelled", "open"):
        worker.request_approval(place(name), call, allow_edits=True)
    worker.request_approval(place("foreign", tenant_id="acme"), call)
    decide(server, place("foreign", tenant_id="acme"))
    answer(server, worker.ask([question], **IDS)[0].occurrence)
    key, edit = EdgeKey.generate(), Decision.approve(args={"amount": 50})
    assertion = EdgeSigner(key).sign_responder_assertion(place("edited"), call, edit, ALICE)
    decide(
        server,
        place("edited"),
        edit,
        responder=ALICE,
        assertion=assertion,
        edge_key=key.public_key(),
    )
    decide(server, place("denied"), Decision.deny())
    server.cancel(place("cancelled"))

    text = subprocess.check_output(command("export", "--store", store_url), text=True)
    lines = list(map(json.loads, text.splitlines()))
    assert [line["occurrence"]["call_id"] for line in lines] == [
        "ask_1",
        "edited",
        "denied",
        "cancelled",
    ]
    assert lines[1]["assertion"] == assertion
    (tmp_path / "jwks.json").write_text(keyring.public_keys().to_json())
    verify = command("verify", "--records", "-", "--keys", tmp_path / "jwks.json")
    assert subprocess.run(verify, input=text, text=True, capture_output=True).returncode == 0
    tampered = subprocess.run(
        verify, input=text.replace(":50}", ":55}"), text=True, capture_output=True
    )
    assert tampered.returncode == 1
    assert "line 2" in tampered.stdout + tampered.stderr


def test_a_purge_erases_content_and_still_stops_every_replay(
    store, worker, server, clock, at, call
):
    worker.request_approval(at, call, run_id="r1")
    token = prompt_at(server.approvals, at).token
    decide(server, at)
    worker.claim(at, call)
    worker.store_result(at, "refunded")
    worker.complete(run_id="r1")
    assert purge(store, older_than=1, clock=clock) == 0
    clock.now += 1
    assert purge(store, older_than=1, clock=clock, tenant_id="acme") == 0
    assert purge(store, older_than=1, clock=clock) == 1
    assert "refund" not in repr(sql(store, "SELECT * FROM answerseal_requests"))
    assert list(export_records(store)) == sql(store, "SELECT * FROM answerseal_runs") == []
    assert server.approvals.respond(at, Decision.approve(), token).status == "already_decided"
    with refused("purged"):
        worker.request_approval(at, call)
    with refused("purged"):
        worker.claim(at, call)


def test_a_purge_keeps_what_is_open_what_a_live_run_needs_and_an_abort(
    store, worker, server, clock, call
):
    worker.request_approval(place("open", turn_id="t9"), call)
    worker.request_approval(place("needed"), call, run_id="r1")
    worker.request_approval(place("aborted"), call)
    decide(server, place("needed"))
    decide(server, place("aborted"), Decision.abort())
    assert purge(store, older_than=0, clock=clock) == 1
    assert worker.get_approval(place("open", turn_id="t9")).status == "pending"
    with refused("aborted"):
        worker.claim(place("needed"), call)


def test_the_purge_command_says_how_many(store, store_url, keyring, at, call):
    Worker(store, Verifier(keyring)).request_approval(at, call)
    decide(ControlPlane(store, Signer(keyring)), at, Decision.deny())
    for days, count in ((1, 0), (0, 1)):
        args = command("purge", "--store", store_url, "--older-than-days", days, "--json")
        assert json.loads(subprocess.check_output(args))["purged"] == count


@pytest.fixture
def three_tenants(store, keyring, call):
    for tenant_id in ("", "acme", "evil\x1b[2J"):
        Worker(store, Verifier(keyring)).request_approval(place("a", tenant_id=tenant_id), call)
        decide(
            ControlPlane(store, Signer(keyring)), place("a", tenant_id=tenant_id), Decision.deny()
        )


def test_export_says_which_tenants_it_left_out(store_url, three_tenants):
    def export(*flags):
        result = run("export", "--store", store_url, *flags)
        return [line["occurrence"]["tenant_id"] for line in json_lines(result)], result.stderr

    remedy = ', "evil\\u001b[2J". Use --tenant ID or --all-tenants.\n'
    assert export() == ([""], 'Left out 2 other tenants: "acme"' + remedy)
    others = "Left out 2 other tenants: the default tenant"
    assert export("--tenant", "acme") == (["acme"], others + remedy)
    assert export("--all-tenants") == (["", "acme", "evil\x1b[2J"], "")


def test_purge_says_which_tenants_it_left_out(store_url, three_tenants):
    flags = "purge", "--store", store_url, "--older-than-days", 0
    both = run(*flags, "--all-tenants", "--tenant", "")
    assert (both.exit_code, "cannot go with --tenant" in both.stderr) == (2, True)
    one = run(*flags, "--json")
    assert json_lines(one) == [{"ok": True, "purged": 1}]
    assert one.stderr.startswith("Left out 2 other tenants")
    rest = run(*flags, "--all-tenants")
    assert (rest.stdout, rest.stderr) == ("Purged 2 requests.\n", "")


def test_an_export_holds_the_results_that_a_purge_erases(
    store, worker, server, keyring, at, call, tmp_path
):
    worker.request_approval(at, call)
    decide(server, at)
    worker.claim(at, call)
    worker.store_result(at, {"refunded": 1.0, "note": None})
    [line] = export_records(store)
    assert line["meta"]["result"] == {"refunded": 1.0, "note": None}
    server.checkpoint()
    assert "refunded" not in json.dumps(list(export_log(store)))  # That one goes to auditors.


def test_a_store_with_only_named_tenants_does_not_export_or_purge_as_empty(
    store, store_url, worker, server, call
):
    worker.request_approval(at := place("a", tenant_id="acme"), call)
    decide(server, at)
    for words in ["export"], ["log", "export"], ["purge", "--older-than-days", 0]:
        for tenant in [], ["--tenant", "acne"]:
            result = run(*words, "--store", store_url, *tenant)
            assert (result.exit_code, result.stdout) == (2, "")
            assert 'has no requests. The store has "acme"' in result.stderr
    for act in export_records, export_log, lambda store: [purge(store, older_than=0)]:
        with pytest.raises(InvalidInputError, match="tenant_id: is needed"):
            list(act(store))


def test_a_purge_keeps_a_call_that_is_yet_to_run_or_to_finish(store, worker, server, clock, call):
    places = [place(name, turn_id=name) for name in ("approved", "running", "ran", "stopped")]
    for at in places:
        worker.request_approval(at, call)
        decide(server, at)
    approved, running, ran, stopped = places
    worker.claim(running, call)
    worker.claim(ran, call)
    worker.store_result(ran, 1)
    server.cancel_turn(conversation_id="c1", turn_id=stopped.turn_id)
    assert purge(store, older_than=0, clock=clock) == 2
    worker.store_result(running, 1)
    assert worker.claim(approved, call).call == call
    clock.now += 86400
    assert purge(store, older_than=0, clock=clock) == 2


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
def test_purged_text_is_in_none_of_the_stores_files(
    store, worker, server, clock, tmp_path, monkeypatch
):
    def traces():
        files = [str(path) for path in tmp_path.glob("store.db*")]
        # Another process reads them, because closing a file would drop this one's locks on it.
        return subprocess.run(["grep", "-l", "-a", "hunter2", *files], capture_output=True).stdout

    for n in range(120):
        word = "hunter2" if n % 3 else "harmless"
        call = ToolCall("send", {"text": f"{word} " * (1 + n % 7 * 200)})
        worker.request_approval(at := place(str(n)), call)
        decide(server, at)
        if n % 3:
            worker.claim(at, call)
            worker.store_result(at, word)
    assert traces()
    monkeypatch.setattr(database, "WRITE_SECONDS", 0.2)
    with contextlib.closing(sqlite3.connect(tmp_path / "store.db")) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM answerseal_requests")
        with pytest.raises(StoreError, match="a reader keeps erased text"):
            purge(store, older_than=0, clock=clock)
    monkeypatch.undo()
    assert (purge(store, older_than=0, clock=clock), traces()) == (0, b"")
    assert len(list(export_records(store))) == 40
