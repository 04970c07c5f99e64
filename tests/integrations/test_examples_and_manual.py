"""The example programs, and the code in docs/integrations.md."""

import ast
import asyncio
import inspect
import os
import re
import subprocess
import sys
import time

import pytest

from answerseal import Answer, Decision, Occurrence
from tests.integrations.harness import Person
from tests.integrations.test_rules import MANAGERS, who
from tests.support import ROOT

EXAMPLES = {
    "A loop of your own": ROOT / "examples" / "plain_loop.py",
    "LangGraph": ROOT / "examples" / "langgraph_agent.py",
    "Pydantic AI": ROOT / "examples" / "pydantic_ai_agent.py",
    "OpenAI Agents": ROOT / "examples" / "openai_agent.py",
}
MANUAL = (ROOT / "docs" / "integrations.md").read_text(encoding="utf-8")
LATE = '{"answers": [{"prompt": "Why?", "status": "answered", "selected": ["Late"], "text": null}]}'


@pytest.fixture
def clock():
    return time.time


def run(path, folder, **variables):
    return subprocess.run(
        [sys.executable, path],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.parametrize("title", EXAMPLES)
def test_an_example_asks_and_refunds(tmp_path, person, title):
    with person.at_the_inbox(
        Answer.select(1), Decision.approve(args={"order": "A-17", "amount": 5})
    ):
        done = run(EXAMPLES[title], tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert LATE in done.stdout
    assert done.stdout.endswith("Refunded 5 on order A-17.\n")


def test_an_example_follows_the_environment_and_ends_on_an_abort(tmp_path, keyring):
    elsewhere = tmp_path / "server"
    elsewhere.mkdir()
    person = Person(elsewhere, keyring)
    with person.at_the_inbox(Answer.decline(), Decision.abort("no")):
        done = run(
            EXAMPLES["LangGraph"],
            tmp_path,
            ANSWERSEAL_STORE=f"sqlite:///{elsewhere}/answerseal.db",
            ANSWERSEAL_KEYS=str(elsewhere / "jwks.json"),
        )
    person.store.close()
    assert done.stdout.endswith("Aborted: 'no'\n"), done.stderr
    assert list(tmp_path.iterdir()) == [elsewhere]


def test_an_example_without_keys_says_to_start_the_server(tmp_path):
    done = run(EXAMPLES["Pydantic AI"], tmp_path)
    assert done.returncode == 1
    assert done.stderr.endswith("Start `answerseal serve` in this folder first.\n")
    assert "Traceback" not in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("title", EXAMPLES)
def test_the_manuals_code_runs(tmp_path, monkeypatch, person, title):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", ["example"])
    names = {"__name__": __name__}
    # The example up to its last part gives the model, the tool and the worker.
    exec(EXAMPLES[title].read_text().split("\ntry:\n")[0].replace("] * 3", "] * 6"), names)
    section = MANUAL.split(f"\n## {title}\n")[1].split("\n## ")[0]
    blocks = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    assert blocks
    for block in blocks:
        names["result"] = None
        with person.at_the_inbox(Answer.select(1)):
            outcome = eval(compile(block, title, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
            if inspect.iscoroutine(outcome):
                asyncio.run(outcome)
        if "result = " in block:  # The others set agents up, as test_matrix.py does.
            assert "Refunded 100 on order A-17." in str((names["result"], names.get("reply")))


def test_the_manual_shows_the_answers_as_the_model_gets_them():
    assert f"```json\n{LATE}\n```" in MANUAL


def test_the_manuals_rules_choose_as_it_says(worker, person):
    [block] = re.findall(r"```python\n(.*?)```", MANUAL.split("\n## Rules\n")[1], re.DOTALL)
    names = {"worker": worker, "managers": MANAGERS, "on_call": [who("ann")]}
    exec(block, names)
    calls = [("refund", {"amount": n}) for n in (5, 500, 5000)] + [("db_read", {}), ("db_drop", {})]
    for index, call in enumerate(calls):
        at = Occurrence(conversation_id="c1", turn_id="t1", call_id=str(index))
        names["gate"].claim(at, call, wait=0, caller="cy")
    demands = [(p.occurrence.call_id, p.policy, p.responders) for p in person.calls()]
    assert demands == [
        ("1", None, None),
        ("2", MANAGERS.without("cy"), None),
        ("4", None, (who("ann"),)),
    ]
