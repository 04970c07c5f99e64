"""`answerseal backup` and `answerseal restore`."""

import contextlib
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from answerseal import Decision, ToolCall
from answerseal.dialer import ApprovalDialer, CallError, RemoteWorker
from answerseal.server import App, Edges, Workers
from answerseal.service import ControlPlane, Worker, _restoring, export_records, open_store
from answerseal.service._store import schema
from tests.cli.shell import json_lines, run
from tests.service.helpers import answer, decide, place, refused
from tests.support import ROOT, servers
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
            self.bearer = Edges(store).add("bot")
            self.store_id = sql(store, "SELECT id FROM answerseal_store")

        def after(self, store):
            decide(ControlPlane(store, signer), OPEN)
            for at in APPROVED, OPEN:
                Worker(store, verifier, clock=clock).claim(at, call)

        def unrestored(self, url):
            with open_store(url) as store:
                worker = Worker(store, verifier, clock=clock)
                assert worker.get_approval(RAN).result == "done"
                with refused("needs_restore"):
                    worker.claim(APPROVED, call)
                with servers.hosted(App(ControlPlane(store, signer))) as address:
                    assert servers.get(f"{address}/readyz")[0] == 503
                    with (
                        ApprovalDialer(address, bearer=self.bearer, retries=0) as dialer,
                        refused("needs_restore"),
                    ):
                        dialer.list_settled(conversation_id=None)
            served = run("serve", "--port", 0, "--store", url)
            assert (served.exit_code, "answerseal restore" in served.stderr) == (1, True)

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
    story.unrestored(second)
    result = run("restore", "--in-place", "--store", second, "--json")
    with open_store(second) as store:
        story.restored(store, result)


@pytest.mark.parametrize("made_by", ["backup", "vacuum", "dump"])
def test_a_backup_that_is_copied_into_place_lets_nothing_run_until_it_is_restored(
    live, story, made_by
):
    story.before(live)
    with contextlib.closing(sqlite3.connect("answerseal.db")) as source:
        if made_by == "backup":
            run("backup", "kept.db")
        elif made_by == "vacuum":
            source.execute("VACUUM INTO 'kept.db'")
        else:
            with contextlib.closing(sqlite3.connect("kept.db")) as target:
                target.executescript("".join(source.iterdump()))
    story.after(live)
    live.close()
    shutil.copy("kept.db", "answerseal.db")
    story.unrestored("sqlite:///answerseal.db")
    assert Path("answerseal.db").read_bytes() == Path("kept.db").read_bytes()
    result = run("restore", "--in-place", "--json")
    with open_store("sqlite:///answerseal.db") as store:
        story.restored(store, result)


def test_a_backup_that_is_copied_beside_a_killed_servers_log_is_still_known(live, story):
    story.before(live)
    run("backup", "kept.db")
    story.after(live)
    subprocess.run("cp kept.db new.db; cp answerseal.db-wal new.db-wal", shell=True, check=True)
    story.unrestored("sqlite:///new.db")
    result = run("restore", "--in-place", "--store", "sqlite:///new.db")
    assert (result.exit_code, "new.db-wal exists" in result.stderr) == (2, True)


def test_a_planned_move_keeps_approvals_and_secrets(postgres, story, live, verifier, clock, call):
    first, second = (postgres.url.removesuffix("postgres") + postgres.new_database() for _ in "12")
    with open_store(first) as store:
        story.before(store)
    copy = f"{find_binaries()}/pg_dump {first} | {find_binaries()}/psql -q {second}"
    subprocess.run(copy, shell=True, check=True, stdout=subprocess.DEVNULL)
    story.before(live)
    run("backup", "kept.db")
    for url, file in (second, []), ("sqlite:///new.db", ["kept.db"]):
        assert run("restore", *file, "--moved", "--store", url).exit_code == 0
        with open_store(url) as store:
            assert Worker(store, verifier, clock=clock).claim(APPROVED, call).call == call
            assert [edge.suspended for edge in Edges(store).list()] == [False]


def test_pg_restore_over_the_same_database_stops_a_running_worker(
    postgres, story, verifier, clock, call
):
    url = postgres.url.removesuffix("postgres") + postgres.new_database()
    with open_store(url) as store:
        story.before(store)
        subprocess.run([find_binaries() / "pg_dump", "-Fc", "--file=kept.dump", url], check=True)
        story.after(store)
        subprocess.run(
            [find_binaries() / "pg_restore", "--clean", "-d", url, "kept.dump"], check=True
        )
        with refused("needs_restore"):
            Worker(store, verifier, clock=clock).claim(APPROVED, call)


def test_a_database_that_is_swapped_for_its_clone_stops_a_running_worker(
    postgres, story, verifier, clock, call
):
    url = postgres.url.removesuffix("postgres") + (name := postgres.new_database())
    with open_store(url) as store:
        story.before(store)
    postgres.execute(f"CREATE DATABASE {name}_clone TEMPLATE {name}")
    with open_store(url) as store:
        story.after(store)
        postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")
        postgres.execute(f"ALTER DATABASE {name}_clone RENAME TO {name}")
        with refused("needs_restore"):
            Worker(store, verifier, clock=clock).claim(APPROVED, call)


@pytest.mark.parametrize("way", ["--in-place", "--moved"])
def test_a_restore_that_names_no_store_leaves_the_live_one_alone(live, story, way):
    story.before(live)
    result = run("restore", way)
    assert (result.exit_code, "--store: is needed" in result.stderr) == (2, True)
    assert not Edges(live).list()[0].suspended
    assert run("edges", "keep", "bot").exit_code == 2


@pytest.mark.parametrize("command", ["restore --in-place", "restore --moved", "export"])
def test_an_empty_database_is_not_taken_for_a_store(postgres, command):
    url = postgres.url.removesuffix("postgres") + postgres.new_database()
    for _ in range(2):
        result = run(*command.split(), "--store", url)
        assert (result.exit_code, "holds no answerseal store" in result.stderr) == (2, True)


def test_a_restore_suspends_each_secret_until_it_is_kept(live, signer, verifier):
    edges = {name: Edges(live).add(name) for name in ("sound", "leaked", "revoked")}
    worker_secret = Workers(live).add("agent")
    Edges(live).revoke("revoked")
    run("backup", "kept.db")
    new = "--store", "sqlite:///new.db"
    [done] = json_lines(run("restore", "kept.db", *new, "--json"))
    assert (done["suspended_edges"], done["suspended_workers"]) == (["leaked", "sound"], ["agent"])
    assert "sound  suspended" in run("edges", "list", *new).stdout
    assert [run("edges", "keep", name, *new).exit_code for name in ("sound", "revoked")] == [0, 2]
    with open_store(new[1]) as store, servers.hosted(App(ControlPlane(store, signer))) as url:
        assert ApprovalDialer(url, bearer=edges["sound"]).list_pending(conversation_id=None) == []
        with pytest.raises(CallError, match="answerseal edges keep leaked"):
            ApprovalDialer(url, bearer=edges["leaked"]).list_pending(conversation_id=None)
        worker = RemoteWorker(url, bearer=worker_secret, verifier=verifier)
        with refused("unauthenticated"):
            worker.pending(run_id="r1")
        run("workers", "keep", "agent", *new)
        assert worker.pending(run_id="r1") == []


def test_a_watch_with_a_cursor_from_before_a_restore_misses_nothing(live, signer, verifier, call):
    def ask(store, *names):
        return [Worker(store, verifier).request_approval(place(name), call) for name in names]

    run("backup", "kept.db")
    ask(live, "lost")
    cursor = next(ControlPlane(live, signer).approvals.watch(conversation_id=None)).cursor
    run("restore", "kept.db", "--store", "sqlite:///new.db")
    with open_store("sqlite:///new.db") as store:
        ask(store, "first", "second")
        stream = ControlPlane(store, signer).approvals.watch(conversation_id=None, after=cursor)
        assert next(stream).occurrence.call_id == "first"


def on_a_small_disk(kibibytes, script):
    """Run a shell script for which the folder `disk` is a file system of its own."""
    Path("disk").mkdir(exist_ok=True)
    unshared = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size={kibibytes}k tmpfs disk"
    if not shutil.which("unshare") or subprocess.run([*unshared, mount]).returncode:
        pytest.skip("this system does not let a test mount a file system")
    script = f'answerseal() {{ {sys.executable} -m answerseal "$@"; }}; {mount}; {script}'
    return subprocess.run([*unshared, script], capture_output=True, text=True, timeout=120)


@pytest.mark.slow
def test_a_restore_onto_a_full_disk_fails_and_leaves_nothing(live, verifier):
    for n in range(400):
        Worker(live, verifier).request_approval(place(str(n)), ToolCall("a", {"b": "c" * 500}))
    run("backup", "kept.db")
    size, ends = Path("kept.db").stat().st_size // 1024, set()
    for share in 0.5, 1.05, 1.2, 1.4, 1.6, 1.7, 1.8, 1.9, 2, 2.1, 2.2, 2.4, 2.7, 4:
        script = "answerseal restore kept.db --store sqlite:///disk/new.db >/dev/null; echo $?; "
        result = on_a_small_disk(int(size * share), script + "ls -A disk; cp disk/new.db made.db")
        ends.add(result.stdout)
        if result.stdout == "2\n":
            assert re.search("Error: file: cannot .*(full|space|I/O)", result.stderr), result.stderr
        else:
            with open_store("sqlite:///made.db") as store:
                assert sql(store, "SELECT * FROM pragma_integrity_check") == [("ok",)]
                assert sql(store, "SELECT sum(voided) FROM answerseal_requests") == [(400,)]
    assert ends == {"2\n", "0\nnew.db\n"}


@pytest.mark.parametrize(
    "files", ["kept.db", "answerseal.db answerseal.db-wal", "answerseal.db*", "closed.db"]
)
def test_a_read_only_snapshot_can_be_exported_and_backed_up(live, story, files):
    story.before(live)
    run("backup", "kept.db")
    run("restore", "kept.db", "--moved", "--store", "sqlite:///closed.db")
    store = f"--store sqlite:///disk/{files.split()[0].rstrip('*')}"
    script = f"cp {files} disk; mount -o remount,ro disk; set -e; answerseal export {store}; "
    result = on_a_small_disk(9000, script + f"answerseal backup again.db {store} >&2")
    assert result.returncode == 0, result.stderr
    with open_store("sqlite:///again.db") as again:
        assert json_lines(result) == list(export_records(again)) == list(export_records(live))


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


def test_a_backup_of_answerseal_0_1_is_known_though_it_has_no_mark(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:3])
        open_store("sqlite:///answerseal.db").close()
    run("backup", "kept.db")
    with contextlib.closing(sqlite3.connect("kept.db")) as connection:
        connection.execute("PRAGMA application_id = 0")
    with open_store("sqlite:///kept.db") as store, refused("needs_restore"):
        Edges(store).add("bot")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("backup kept.db", "never overwritten"),
        ("backup answerseal.db", "never overwritten"),
        ("backup missing/a.db", "cannot write"),
        ("backup a.db --store sqlite:///missing.db", "there is no missing.db"),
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
