"""`answerseal workers`, and `answerseal ask` as a worker with no database."""

import json
import os
import subprocess
import time

from answerseal import Answer
from tests.support.servers import command, run, until


def test_workers_are_added_listed_and_revoked(tmp_path):
    secret = run(tmp_path, "workers", "add", "laptop", "--tenant", "acme").stdout.strip()
    assert secret.startswith("asw_")
    assert run(tmp_path, "workers", "add", "laptop").returncode == 2
    assert run(tmp_path, "workers", "revoke", "laptop").stdout == "Revoked laptop.\n"
    listed = json.loads(run(tmp_path, "workers", "list", "--json").stdout)
    assert listed["workers"] == [
        {
            "name": "laptop",
            "tenants": ["acme"],
            "revoked": True,
            "suspended": False,
            "log_only": False,
        }
    ]
    assert secret[4:].encode() not in (tmp_path / "answerseal.db").read_bytes()


def test_an_auditors_secret_is_listed_as_one(tmp_path):
    run(tmp_path, "workers", "add", "auditor", "--log-only")
    assert (
        run(tmp_path, "workers", "list").stdout == "auditor  active  tenants (default)  log only\n"
    )


def test_ask_goes_through_a_server_from_a_folder_with_no_store(site, clock, tmp_path):
    clock.now = int(time.time())
    (folder := tmp_path / "laptop").mkdir()
    with subprocess.Popen(
        command("ask", "Deploy?", "--option", "yes", "--wait", "--server", site.url),
        cwd=folder,
        env=os.environ | {"ANSWERSEAL_WORKER_BEARER": site.worker_bearer},
        stdout=subprocess.PIPE,
        text=True,
    ) as asking:
        [prompt] = until(lambda: site.plane.questions.list_pending(conversation_id="shell"))
        site.plane.questions.respond(prompt.occurrence, Answer.select(0), prompt.token)
        assert (asking.communicate(timeout=60)[0], asking.returncode) == ("yes\n", 0)
    assert not list(folder.iterdir())


def test_ask_names_a_missing_or_wrong_secret(site, tmp_path):
    ask = "ask", "Deploy?", "--server", site.url
    assert "answerseal workers add" in run(tmp_path, *ask).stderr
    assert "wrong_role" in run(tmp_path, *ask, ANSWERSEAL_WORKER_BEARER=site.bearer).stderr


def test_an_inboxs_server_setting_alone_leaves_ask_on_the_store(site, keyring, tmp_path):
    settings = {
        "ANSWERSEAL_SERVER": "http://127.0.0.1:1",
        "ANSWERSEAL_STORE": f"sqlite:///{tmp_path / 'site.db'}",
        "ANSWERSEAL_KEYS": keyring.public_keys().to_json(),
    }
    assert run(tmp_path, "ask", "Deploy?", "--call-id", "one", **settings).stdout == "one\n"
