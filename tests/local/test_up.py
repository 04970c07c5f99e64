"""`answerseal up`, and the commands that use its folder, when things are not as they should be."""

import socket
import stat

import httpx
import pytest

from tests.web.world import Visitor

pytestmark = pytest.mark.slow


def test_the_folder_is_private_and_a_second_up_gives_a_new_link(user):
    with user.up("--port", 0) as ready:
        assert stat.S_IMODE(user.home.stat().st_mode) == 0o700
        before = user.files()
        again = user.run("up", "--no-browser")
        assert again.returncode == 0
        assert f"is already running, at {ready['inbox']}" in again.stdout
        assert "stop it first" in user.run("up", "--port", 1).stderr
        assert user.files() == before
        assert "has one person" in user.run("web", "invite", "carl").stderr
        (user.home / "rules.toml").unlink()
        for command in ("up", "--no-browser"), ("hook", "settings"):
            assert "rules.toml is missing; stop `answerseal up`" in user.run(*command).stderr
        with httpx.Client(base_url=ready["inbox"], trust_env=False) as client:
            ann = Visitor(client, origin=ready["inbox"])
            assert ann.post("/welcome", secret="guess").status_code == 410
            assert ann.enrol().status_code == 401
            assert ann.post("/welcome", secret=again.stdout.partition("#")[2].strip()).is_success
            assert "under the name ann" in ann.read("/account").text


def test_a_taken_port_is_named_and_changes_nothing(user):
    with user.up("--port", 0) as first:
        before = user.files()
    inbox, server = (int(first[name].rpartition(":")[2]) for name in ("inbox", "server"))
    with socket.create_server(("127.0.0.1", inbox)):
        refused = user.run("up", "--no-browser")
    assert refused.returncode == 2
    assert f"{inbox}: Address already in use" in refused.stderr
    assert user.files() == before
    with socket.create_server(("127.0.0.1", server)), user.up() as moved:
        assert moved["inbox"] == first["inbox"]
        assert user.run("hook", "settings").returncode == 0
    assert f"Port {server} is taken" in user.said


def test_a_half_made_folder_is_finished_and_a_lost_key_is_never_replaced(user):
    with user.up("--port", 0):
        pass
    (user.home / "rules.toml").write_text('[[approve]]\ntools = ["*"]\n')
    for name in "up.json", "worker.secret", "jwks.json":
        (user.home / name).unlink()
    before = user.files()
    with user.up("--port", 0):
        assert user.run("hook", "settings").returncode == 0
    assert "Made what was missing" in user.said
    assert before.items() <= user.files().items()

    for name in "keyring.json", "answerseal.db", "edge.json":
        (user.home / name).rename(user.house / name)
        before, refused = user.files(), user.run("up", "--no-browser")
        assert (refused.returncode, user.files()) == (2, before)
        assert f"{name} is missing" in refused.stderr
        (user.house / name).rename(user.home / name)
    (user.home / "up.json").write_text("{")
    assert "up.json is damaged" in user.run("up", "--no-browser").stderr
    assert "holds other files" in user.run("up", ANSWERSEAL_HOME=str(user.house)).stderr


def test_without_up_the_hook_blocks_what_would_ask_and_names_the_command(user):
    assert "run `answerseal up`" in user.run("hook", "install").stderr
    with user.up("--port", 0):
        pass
    assert "Until `answerseal up` is running" in user.run("hook", "install").stdout
    with user.hook("Bash", command="ls") as hook:
        assert (hook.communicate(), hook.returncode) == (("", ""), 0)
    for tool, args in ("Bash", {"command": "git push"}), ("Read", {"file_path": str(user.home)}):
        with user.hook(tool, **args) as hook:
            assert "`answerseal up` is not running" in hook.communicate()[1]
        assert hook.returncode == 2


def test_no_rule_lets_the_agent_read_the_folder_unasked(user):
    user.env["ANSWERSEAL_HOME"] = str(user.project / "seal")
    with user.up("--port", 0):
        assert user.run("hook", "install").returncode == 0
    for tool, args in ("Read", {"file_path": "seal/edge.secret"}), ("Grep", {"pattern": "ase_"}):
        with user.hook(tool, **args) as hook:
            hook.communicate()
        assert hook.returncode == 2


def test_the_folder_is_used_only_with_no_settings_at_all(user):
    with user.up("--port", 0) as ready:
        assert "up-inbox" in user.run("edges", "list").stdout
        assert user.run("ask", "Go?", "--option", "yes").returncode == 0
        assert "Recorded." in user.run("inbox", "--once", stdin="1\n").stdout

        assert user.run("edges", "list", ANSWERSEAL_SERVER=ready["server"]).returncode == 2
        for flags, variables in [
            (["--server", ready["server"]], {}),
            (["--keys", user.home / "jwks.json"], {}),
            (["--home", user.home, "--server", ready["server"]], {}),
            ([], {"ANSWERSEAL_SERVER": ready["server"]}),
        ]:
            assert (
                user.run("hook", "settings", "--approve", "Bash", *flags, **variables).returncode
                == 2
            )
        (user.project / "jwks.json").touch()
        assert user.run("edges", "list").returncode == 2
        assert user.run("hook", "settings").returncode == 0
