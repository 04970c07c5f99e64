"""`hook install` and `hook uninstall` change our entry in the settings, and nothing else."""

import json
import stat

import pytest

from tests.cli.shell import run

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint é"}]}
SETTINGS = {
    "model": "opus",
    "hooks": {"Stop": [], "PreToolUse": [THEIRS]},
    "ratio": 1.0,
    "n": 2**70,
}


@pytest.fixture
def settings(tmp_path, monkeypatch):
    (home := tmp_path / "seal").mkdir()
    (home / "up.json").write_text('{"person": "ann", "server_port": 1, "inbox_port": 2}')
    (home / "rules.toml").write_text(run("rules", "init", "claude-code").stdout)
    monkeypatch.setenv("ANSWERSEAL_HOME", str(home))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    return tmp_path / "claude" / "settings.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_all_else_is_kept_through_a_link_and_twice_is_once(settings, tmp_path, encoding):
    (real := tmp_path / "dotfiles.json").write_text(json.dumps(SETTINGS) + "\r\n", encoding)
    real.chmod(0o640)
    settings.parent.mkdir()
    settings.symlink_to(real)
    for wait in 600, 600, 60:
        assert run("hook", "install", "--wait", wait).exit_code == 0
    theirs, ours = json.loads(real.read_bytes())["hooks"]["PreToolUse"]
    [entry] = ours["hooks"]
    assert (theirs, entry["timeout"]) == (THEIRS, 90)
    assert "http://localhost:2/" in entry["statusMessage"]
    assert "Took the hook out" in run("hook", "uninstall").stdout
    assert json.dumps(json.loads(real.read_bytes())) == json.dumps(SETTINGS)
    assert (settings.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)


def test_the_file_is_made_only_by_install(settings):
    assert "is not in" in run("hook", "uninstall").stdout
    assert not settings.exists()
    assert run("hook", "install").exit_code == run("hook", "uninstall").exit_code == 0
    assert json.loads(settings.read_text()) == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"model": "opus",}', "line 1"),
        ('// mine\n{"model": "opus"}', "is not JSON"),
        ('{"env": {}, "env": {"A": "1"}}', "at env"),
        ("[]", "not a JSON object"),
        ('{"hooks": []}', "not an object"),
        ('{"hooks": {"PreToolUse": {}}}', "not a list"),
        ('{"disableAllHooks": true}', "would guard nothing"),
    ],
)
def test_settings_that_cannot_take_the_hook_are_named_and_left_alone(settings, text, cause):
    settings.parent.mkdir()
    settings.write_text(text)
    result = run("hook", "install")
    assert (result.exit_code, settings.read_text()) == (2, text)
    assert cause in result.stderr
    assert "It was not changed" in result.stderr
