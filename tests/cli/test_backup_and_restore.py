"""`answerseal backup` and `answerseal restore`."""

import contextlib
import json
import re
import sqlite3
import subprocess
import threading

import pytest

from answerseal import Decision
from answerseal.service import ControlPlane, Worker, _restoring, open_store
from answerseal.service._store import schema
from tests.cli.shell import run
from tests.service.helpers import answer, decide, place, refused
from tests.support import ROOT
from tests.support.postgres import find_binaries
from tests.support.stores import sql

RAN, APPROVED, OPEN = place("ran"), place("approved"), place("open", tenant_id="b")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch, clock):
    monkeypatch.chdir(tmp_path)
    clock.now = 1_700_000_000  # The command reads the real clock, which must not be behind.


@pytest.fixture
def live():
    with open_store("sqlite:///answerseal.db") as store:
        yield store


@pytest.fixture
def story(verifier, signer, clock, call, question):
    """What happens before a backup, after it, and once it is restored."""

    class Story:
        def before(self, store):
            worker, server = Worker(store, verifier, clock=clock), ControlPlane(store, signer)
            for at in RAN, APPROVED:
                worker.request_approval(at, call)
                decide(server, at)
            worker.claim(RAN, call)
            worker.store_result(RAN, "done")
            worker.request_approval(OPEN, call, run_id="r1")
            worker.park(run_id="r1", tenant_id="b")
            worker.ask([question], conversation_id="c1", turn_id="t3", call_id="ask")
            self.store_id = sql(store, "SELECT id FROM answerseal_store")

        def after(self, store):
            decide(ControlPlane(store, signer), OPEN)
            for at in APPROVED, OPEN:
                Worker(store, verifier, clock=clock).claim(at, call)

        def restored(self, store, result):
            assert result.exit_code == 0, result.output
            done = json.loads(result.stdout)
            assert (done["voided"], done["cancelled"]) == (1, 1)
            assert sql(store, "SELECT id FROM answerseal_store") == [(done["store_id"],)]
            assert self.store_id != [(done["store_id"],)]
            worker, server = Worker(store, verifier, clock=clock), ControlPlane(store, signer)
            assert worker.get_approval(RAN).result == "done"
            with refused("voided"):
                worker.claim(APPROVED, call)
            token = signer.mint_approval_token(OPEN, call)
            assert not server.approvals.respond(OPEN, Decision.approve(), token).persisted
            assert worker.get_approval(OPEN).decision.reason == _restoring.REASON
            assert worker.next_resume(tenant_id="b", timeout=0).run_id == "r1"
            assert answer(server, place("ask")).persisted
            worker.request_approval(again := place("again"), call)
            decide(server, again)
            assert worker.claim(again, call).call == call

    return Story()


def test_no_call_runs_twice_after_a_backup_is_restored(live, story, tmp_path):
    story.before(live)
    assert run("backup", "kept.db").exit_code == 0
    story.after(live)
    kept = (tmp_path / "kept.db").read_bytes()
    result = run("restore", "kept.db", "--store", "sqlite:///new.db", "--json")
    assert (tmp_path / "kept.db").read_bytes() == kept
    files = {p.name: p.stat().st_mode & 0o777 for p in tmp_path.iterdir()}
    assert {name for name in files if not name.startswith("answerseal.db")} == {"kept.db", "new.db"}
    assert set(files.values()) == {0o600}
    with open_store("sqlite:///new.db") as store:
        story.restored(store, result)


def test_no_call_runs_twice_after_pg_restore(postgres, story):
    first, second = (postgres.url.removesuffix("postgres") + postgres.new_database() for _ in "12")
    with open_store(first) as store:
        story.before(store)
        dump = [find_binaries() / "pg_dump", "--format=custom", "--file=kept.dump", first]
        subprocess.run(dump, check=True)
        story.after(store)
    subprocess.run([find_binaries() / "pg_restore", "--dbname", second, "kept.dump"], check=True)
    result = run("restore", "--in-place", "--store", second, "--json")
    with open_store(second) as store:
        story.restored(store, result)


def test_a_backup_holds_all_that_was_acknowledged_while_writes_go_on(live, verifier, call):
    worker, stop, stored = Worker(live, verifier), threading.Event(), []

    def write():
        while not stop.is_set():
            stored.append(worker.request_approval(place(str(len(stored))), call, run_id="r1"))

    stored.append(worker.request_approval(place("first"), call, run_id="r1"))
    (writer := threading.Thread(target=write)).start()
    try:
        acknowledged = len(stored)
        assert run("backup", "kept.db").exit_code == 0
    finally:
        stop.set()
        writer.join()
    with open_store("sqlite:///kept.db") as store:
        kept = Worker(store, verifier).pending(run_id="r1")
    assert len(kept) >= acknowledged
    assert kept == stored[: len(kept)]


def test_a_backup_before_an_upgrade_migrates_nothing(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:2])
        open_store("sqlite:///answerseal.db").close()
    assert run("backup", "kept.db").exit_code == 0
    for name in "answerseal.db", "kept.db":
        with contextlib.closing(sqlite3.connect(name)) as connection:
            assert connection.execute("SELECT max(version) FROM answerseal_schema").fetchone() == (
                2,
            )
    assert run("restore", "kept.db", "--store", "sqlite:///new.db").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("backup kept.db", "never overwritten"),
        ("backup answerseal.db", "never overwritten"),
        ("backup missing/a.db", "cannot write"),
        ("backup a.db --store sqlite:///missing.db", "cannot copy missing.db"),
        ("backup a.db --store postgresql://u:hunter2@127.0.0.1/d", "pg_dump"),
        ("restore kept.db", "answerseal.db exists"),
        ("restore kept.db --store sqlite:///crashed.db", "crashed.db-wal exists"),
        ("restore notes.txt --store sqlite:///a.db", "not a database"),
        ("restore empty.db --store sqlite:///a.db", "no answerseal store"),
        ("restore cut.db --store sqlite:///a.db", "malformed"),
        ("restore kept.db --store postgresql://u:hunter2@127.0.0.1/d", "pg_restore"),
        ("restore --in-place --store sqlite:///missing.db", "there is no missing.db"),
        ("restore", "either"),
        ("restore kept.db --in-place", "either"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(live, tmp_path, arguments, cause):
    def files():
        return {path.name: path.stat().st_size for path in tmp_path.iterdir()}

    run("backup", "kept.db")
    (tmp_path / "cut.db").write_bytes((tmp_path / "kept.db").read_bytes()[:20_000])
    (tmp_path / "notes.txt").write_text("some notes\n" * 100)
    for name in "empty.db", "crashed.db-wal":
        (tmp_path / name).touch()
    before, result = files(), run(*arguments.split())
    assert result.exit_code == 2
    assert cause in result.output
    assert "hunter2" not in result.output
    assert files() == before


def test_the_manuals_commands_run(live):
    manual = (ROOT / "docs" / "stores.md").read_text("utf-8")
    commands = re.findall(r"```bash\n\s*answerseal (.*)", manual)
    assert [run(*command.split()).exit_code for command in commands] == [0, 0]
