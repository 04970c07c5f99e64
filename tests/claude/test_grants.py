"""The hook as a process, under the starter's grants. No command here is run."""

import pytest

from answerseal import Decision
from tests.claude.test_hook_command import decision, start
from tests.rules.conftest import STARTER


@pytest.mark.slow
def test_a_granted_command_is_allowed_in_its_session_and_folder_alone(office, event, tmp_path):
    (rules := tmp_path / "rules.toml").write_text(STARTER)
    (project := tmp_path / "project").mkdir()
    mark = event["session_id"]

    def hook(line, **changes):
        given = {"tool_input": {"command": line, "description": mark}, "cwd": str(project)}
        sent = event | given | {"tool_use_id": line + repr(changes)} | changes
        return start(office, sent, "--rules", rules, CLAUDE_PROJECT_DIR=str(project))

    first = hook("pytest")
    office.decide(mark, grant=3600, scopes=office.prompt(mark).scopes)
    assert decision(first)[0] == "allow"
    verdict, reason = decision(hook("ls && pytest -x tests"))
    assert (verdict, reason[:18]) == ("allow", "Covered by a grant")
    assert decision(hook("ls && pytest -x tests"))[0] == "deny"  # the same tool use again

    for line, changes in [
        ("pytest && git push", {}),
        ("pytest", {"session_id": "another"}),
        ("pytest", {"cwd": str(tmp_path)}),
    ]:
        asking = hook(line, **changes)
        office.decide(mark, Decision.deny())
        assert decision(asking)[0] == "deny"
