"""The commands for people, as real processes around one `answerseal serve`."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import uuid

import pytest
from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import ed25519

from answerseal import Decision, KeySet, Question, ToolCall, Verifier
from answerseal.dialer import ApprovalDialer, CallError, QuestionDialer
from answerseal.service import Worker, open_store
from answerseal.signing import EdgeKey, Keyring
from tests.cli import shell
from tests.service.helpers import place
from tests.support import ROOT, need
from tests.support.postgres import free_port
from tests.support.servers import command, run, serving, until

pytestmark = pytest.mark.slow


class Desk:
    """A running server, and one conversation on it."""

    def __init__(self, process, folder, bearer, store):
        self.url, self.folder, self.bearer, self.name = (
            process.url,
            folder,
            bearer,
            uuid.uuid4().hex,
        )
        self.worker = Worker(store, Verifier(KeySet.load(folder / "jwks.json")))
        self.environment = {"ANSWERSEAL_SERVER": self.url, "ANSWERSEAL_BEARER": bearer}

    def propose(self, name, call, **options):
        return self.worker.request_approval(
            place(name, conversation_id=self.name), call, **options
        ).occurrence

    def ask(self, *questions):
        requests = self.worker.ask(questions, conversation_id=self.name, turn_id="t", call_id="q")
        return [request.occurrence for request in requests]

    def inbox(self, typed, *flags):
        result = run(
            self.folder,
            "inbox",
            "--once",
            "--conversation",
            self.name,
            *flags,
            typed=typed,
            **self.environment,
        )
        assert result.returncode == 0, result.stderr
        return result.stderr + result.stdout

    def start(self, *args, **pipes):
        args = command(*args, "--conversation", self.name)
        return subprocess.Popen(
            args, cwd=self.folder, env=os.environ | self.environment, text=True, **pipes
        )


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    with serving(folder) as process, open_store(f"sqlite:///{folder / 'answerseal.db'}") as store:
        yield process, folder, run(folder, "edges", "add", "me").stdout.strip(), store


@pytest.fixture
def desk(running):
    return Desk(*running)


def test_serve_sets_itself_up_logs_no_secret_and_stops_cleanly_under_a_watch(tmp_path, call):
    with (
        serving(tmp_path) as process,
        open_store(f"sqlite:///{tmp_path / 'answerseal.db'}") as store,
    ):
        desk = Desk(process, tmp_path, run(tmp_path, "edges", "add", "me").stdout.strip(), store)
        at = desk.propose("a", call)
        with ApprovalDialer(desk.url, bearer=desk.bearer) as dialer:
            stream = dialer.watch(conversation_id=None)
            token = next(stream).token
            record = dialer.respond(at, Decision.approve(), token).record
            process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 0
    log, keys = (tmp_path / "serve.log").read_text(), (tmp_path / "keyring.json").read_text()
    assert at.id in log
    assert not re.search("Traceback|ERROR", log)
    assert not any(
        secret in log for secret in (desk.bearer, token, record, *re.findall(r'"d": "(.*)"', keys))
    )
    assert (tmp_path / "keyring.json").stat().st_mode & 0o777 == 0o600

    with serving(tmp_path):
        assert (tmp_path / "keyring.json").read_text() == keys
        Keyring.load(tmp_path / "keyring.json").stage()
        until(lambda: len(KeySet.load(tmp_path / "jwks.json").kids) == 2)
        (tmp_path / "jwks.json").unlink()
        until((tmp_path / "jwks.json").exists)


def test_serve_refuses_what_is_unsafe_or_impossible(desk, tmp_path):
    (tmp_path / "jwks.json").write_text("someone else's")
    for cause, flags in {
        "loopback": ["--allow-anonymous", "--host", "0.0.0.0"],
        "already in use": ["--port", desk.url.rpartition(":")[2]],
        "typo.json": ["--port", 0, "--keyring", "typo.json"],
        "jwks.json": ["--port", 0],
    }.items():
        result = run(tmp_path, "serve", *flags)
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
    assert (tmp_path / "jwks.json").read_text() == "someone else's"


def test_serve_speaks_tls_to_a_dialer_that_trusts_its_certificate(tmp_path):
    need(shutil.which("openssl"), "openssl")
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout k.pem "
        "-out c.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1 "
        "-addext basicConstraints=CA:FALSE",
        shell=True,
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    with serving(
        tmp_path, "--tls-cert", "c.pem", "--tls-key", "k.pem", "--allow-anonymous"
    ) as process:
        trusted = (tmp_path / "c.pem").read_bytes()
        with QuestionDialer(process.url, bearer=None, ca_cert=trusted) as dialer:
            assert dialer.list_pending(conversation_id=None) == []
        with (
            QuestionDialer(process.url, bearer=None, retries=0) as dialer,
            pytest.raises(CallError),
        ):
            dialer.list_pending(conversation_id=None)


def test_edges_are_added_listed_and_revoked(tmp_path):
    assert "no answerseal.db" in run(tmp_path, "edges", "list").stderr
    secret = run(tmp_path, "edges", "add", "bot", "--tenant", "a\x1b[2J").stdout.strip()
    assert (
        run(tmp_path, "edges", "add", "bot").returncode
        == run(tmp_path, "edges", "revoke", "x").returncode
        == 2
    )
    assert run(tmp_path, "edges", "revoke", "bot").returncode == 0
    listed = run(tmp_path, "edges", "list").stdout
    assert listed == "bot  revoked  tenants a\\u001b[2J\n"
    assert secret not in run(tmp_path, "edges", "list", "--json").stdout


@pytest.mark.parametrize(("typed", "printed", "code"), [("2\n", "no\n", 0), ("d\n", "", 1)])
def test_a_script_asks_and_a_waiting_inbox_answers(desk, typed, printed, code):
    with desk.start("inbox", stdin=subprocess.PIPE, stderr=subprocess.PIPE) as inbox:
        try:
            assert "Waiting" in inbox.stderr.readline()
            inbox.stdin.write(typed)
            inbox.stdin.flush()
            with desk.start(
                "ask",
                "Deploy?",
                "--option",
                "yes",
                "--option",
                "no",
                "--wait",
                stdout=subprocess.PIPE,
            ) as ask:
                assert (ask.communicate(timeout=60)[0], ask.returncode) == (printed, code)
            inbox.send_signal(signal.SIGINT)
            assert "Traceback" not in inbox.communicate(timeout=30)[1]
        finally:
            inbox.kill()


def test_an_unanswered_question_takes_its_default(desk):
    flags = "--option", "yes", "--option", "no", "--default", 1, "--timeout", 1, "--wait", "--json"
    answer = json.loads(run(desk.folder, "ask", "Deploy?", *flags).stdout)
    assert (answer["state"], answer["labels"]) == ("timed_out", ["no"])


def test_a_wait_with_a_time_out_ends_though_no_server_runs(tmp_path, keyring, monkeypatch):
    monkeypatch.setattr("answerseal.cli._ask._GRACE_SECONDS", 0)
    monkeypatch.chdir(tmp_path)
    open_store("sqlite:///answerseal.db").close()
    (tmp_path / "jwks.json").write_text(keyring.public_keys().to_json())
    result = shell.run("ask", "Go?", "--timeout", "0.1", "--wait")
    assert result.exit_code == 2
    assert "answerseal serve" in result.stderr


def test_bytes_that_are_not_text_spoil_only_one_reply(desk):
    [at] = desk.ask(Question("Why?"))
    args = command("inbox", "--once", "--conversation", desk.name)
    environment = os.environ | desk.environment | {"PYTHONIOENCODING": "utf-8:strict"}
    subprocess.run(args, input=b"t\n\xff\nt\nfine\n", env=environment, check=True, timeout=120)
    assert desk.worker.get_answer(at).answer.text == "fine"


def test_the_inbox_picks_types_declines_and_skips(desk):
    several = Question("Which?", ["a", "b", "c"], multiple=True, allow_text=True)
    places = desk.ask(
        Question("One?", ["a", "b"]), several, Question("Why?"), Question("No?"), Question("Later?")
    )
    shown = desk.inbox("\n0\n1,2\nt\n2\n" + "1, 3 t\nand d\n" + "t\n\nt\nd\n" + "d\n" + "s\n")
    assert shown.count("That will not do") == 5
    answers = [desk.worker.get_answer(at).answer for at in places]
    assert [a and (a.state, a.indices, a.text) for a in answers] == [
        ("answered", (1,), None),
        ("answered", (0, 2), "and d"),
        ("answered", (), "d"),
        ("declined", (), None),
        None,
    ]


def test_the_inbox_approves_edits_denies_and_stops_at_the_end_of_input(desk, call):
    places = [desk.propose(name, call, allow_edits=name == "b") for name in "abcd"]
    desk.inbox("\ne\na\n" + 'e\n{bad\ne\n{"amount": 7}\n\ne\n{"amount": 50}\ny\n' + "d\ntoo much\n")
    states = [desk.worker.get_approval(at) for at in places]
    assert [(state.status, state.call and state.call.args) for state in states] == [
        ("approve", {"amount": 100}),
        ("approve", {"amount": 50}),
        ("deny", None),
        ("pending", None),
    ]
    assert states[2].decision.reason == "too much"


def test_terminal_escapes_and_right_to_left_overrides_are_shown_escaped(desk):
    nasty = "\x1b[2J\u202egnp.exe\x9b\r\nRecorded."
    desk.propose("a", ToolCall(nasty, {nasty: nasty}))
    desk.ask(Question(nasty, [(nasty, nasty)], header=nasty))
    shown = desk.inbox("s\ns\n")
    assert shown.count("\\u001b[2J\\u202egnp.exe\\u009b") == 7
    assert shown.count("\\u009b\\r") == 6  # The argument's text names its line ending instead.
    assert "text of 2 lines, ending in CR LF" in shown
    assert shown.replace("\n", "").isprintable()
    assert "Recorded." not in shown.splitlines()


def test_the_inbox_vouches_for_its_user_with_an_edge_key(desk, call, tmp_path):
    key = EdgeKey.generate()
    key.save(tmp_path / "edge.json")
    (tmp_path / "edge.pub.json").write_text(key.public_key().to_json())
    flags = "--provider", "unix", "--edge-key"
    secret = run(desk.folder, "edges", "add", "vouching", *flags, tmp_path / "edge.pub.json").stdout
    (tmp_path / "bearer").write_text(secret.replace("\n", "\r\n"), encoding="utf-16")
    at = desk.propose("a", call)
    desk.inbox(
        "a\n",
        *flags,
        tmp_path / "edge.json",
        "--user",
        "alice",
        "--bearer-file",
        tmp_path / "bearer",
    )
    approval = desk.worker.claim(at, call)
    assert (approval.responder.external_id, approval.edge_kid) == ("alice", key.public_key().kid)


def test_the_inbox_opens_an_encrypted_edge_key_with_the_password_variable(desk, call, tmp_path):
    key, locked = ed25519.Ed25519PrivateKey.generate(), s.BestAvailableEncryption(b"hunter2")
    pem = key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, locked)
    (tmp_path / "edge.pem").write_bytes(pem)
    public = EdgeKey.parse(pem, password="hunter2").public_key()
    (tmp_path / "edge.pub").write_text(public.to_json())
    flags = "--provider", "unix", "--edge-key"
    secret = run(desk.folder, "edges", "add", "locked", *flags, tmp_path / "edge.pub").stdout
    desk.environment |= {"ANSWERSEAL_BEARER": secret, "ANSWERSEAL_KEYRING_PASSWORD": "hunter2"}
    at = desk.propose("a", call)
    desk.inbox("a\n", *flags, tmp_path / "edge.pem", "--user", "alice")
    assert desk.worker.claim(at, call).edge_kid == public.kid


def test_the_inbox_gets_a_fresh_token_when_the_person_outlasts_one(tmp_path, call):
    with (
        serving(tmp_path, "--token-ttl", 4) as process,
        open_store(f"sqlite:///{tmp_path / 'answerseal.db'}") as store,
    ):
        desk = Desk(process, tmp_path, run(tmp_path, "edges", "add", "me").stdout.strip(), store)
        at = desk.propose("a", call)
        with desk.start("inbox", "--once", stdin=subprocess.PIPE, stderr=subprocess.PIPE) as inbox:
            next(line for line in inbox.stderr if "refund" in line)
            with pytest.raises(subprocess.TimeoutExpired):
                inbox.wait(4.1)
            inbox.communicate("a\n", timeout=60)
        assert desk.worker.get_approval(at).status == "approve"


def test_the_inbox_says_what_it_lacks(desk):
    elsewhere = f"http://127.0.0.1:{free_port()}"
    for cause, code, environment in [
        ("edges add", 2, {"ANSWERSEAL_BEARER": ""}),
        ("unauthenticated", 1, {"ANSWERSEAL_BEARER": "wrong"}),
        ("answerseal serve", 2, {"ANSWERSEAL_SERVER": elsewhere}),
    ]:
        result = run(desk.folder, "inbox", **desk.environment | environment)
        assert (result.returncode, cause in result.stderr) == (code, True), result.stderr


def test_the_curl_lines_of_the_manual_answer_a_question(tmp_path):
    need(all(map(shutil.which, ("bash", "curl", "jq"))), "bash, curl and jq")
    examples = "".join(
        re.findall(r"```bash\n(.*?)```", (ROOT / "docs/server.md").read_text(), re.DOTALL)
    )
    with serving(tmp_path) as process:
        script = f'set -euo pipefail\nanswerseal() {{ {shlex.join(command())} "$@"; }}\n'
        script += examples.replace("http://127.0.0.1:8420", process.url)
        printed = subprocess.check_output(
            ["bash", "-c", script], cwd=tmp_path, text=True, timeout=120
        )
    assert printed.splitlines() == re.findall(r"^# (.*)", examples, re.MULTILINE) != []
