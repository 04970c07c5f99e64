import uuid

import pytest

from tests.mcp.conftest import office  # noqa: F401


@pytest.fixture
def event():
    """A `PreToolUse` input as the SDK's types give it. Its session id marks its command."""
    session = uuid.uuid4().hex
    return {
        "session_id": session,
        "transcript_path": f"/home/ann/.claude/projects/shop/{session}.jsonl",
        "cwd": "/home/ann/shop",
        "permission_mode": "bypassPermissions",
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": f"git push origin {session}", "description": "Push"},
        "tool_use_id": "toolu_01ABC123",
    }


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"
