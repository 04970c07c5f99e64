"""A user with an empty home folder. ANSWERSEAL_TEST_PYTHON names another installation to run."""

import contextlib
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

PYTHON = os.environ.get("ANSWERSEAL_TEST_PYTHON", sys.executable)
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


class User:
    def __init__(self, folder):
        self.house, self.project = folder / "home", folder / "home" / "shop"
        self.project.mkdir(parents=True)
        self.settings = self.house / ".claude" / "settings.json"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.house), "LOGNAME": "ann"}
        self.program = [PYTHON, "-m", "answerseal"]

    def run(self, *arguments, stdin="", **environment):
        options = {"cwd": self.project, "env": self.env | environment, "timeout": 120, **PIPES}
        return subprocess.run([*self.program, *map(str, arguments)], input=stdin, **options)

    @contextlib.contextmanager
    def up(self, *flags):
        """Gives the first line. `said` is then what it wrote to standard error."""
        command = [*self.program, "up", "--no-browser", "--json", *map(str, flags)]
        with subprocess.Popen(command, cwd=self.project, env=self.env, **PIPES) as process:
            try:
                ready = json.loads(process.stdout.readline() or "null")
                assert ready, process.stderr.read()
                assert ready["ok"], ready
                self.home = Path(ready["home"])
                yield ready
                process.terminate()
                assert process.wait(30) == 0
                self.said = process.stderr.read()
                assert "Traceback" not in self.said
            finally:
                process.kill()

    def hook(self, tool, **tool_input):
        """Starts the installed hook as Claude Code would, on one call."""
        [entry] = json.loads(self.settings.read_text())["hooks"]["PreToolUse"][-1]["hooks"]
        event = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": tool_input}
        event |= {"session_id": "s1", "tool_use_id": uuid.uuid4().hex, "cwd": str(self.project)}
        (path := self.house / "event.json").write_text(json.dumps(event))
        with path.open() as stdin:
            options = {"cwd": self.project, "env": self.env, "stdin": stdin, **PIPES}
            return subprocess.Popen(entry["command"], shell=True, **options)

    def files(self):
        return {p.name: p.read_bytes() for p in self.home.iterdir() if ".db" not in p.name}


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)
