import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal import Answer, Decision
from tests.integrations.harness import ask, refund
from tests.support import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def clock():
    return time.time


def test_a_fresh_process_resumes_parallel_calls_and_a_question(make, person, framework, mode):
    options = {"approve": ["refund"], "ask_question": True, "allow_edits": True}
    app = make([refund(1), refund(2, "call_2"), ask({"prompt": "Why?"})], **options)
    paused = app.start()
    person.decide(Decision.approve(args={"amount": 7}), 1)
    person.decide(Decision.deny(), 2)
    person.answer("Why?", Answer.write("It broke."))
    done = subprocess.run(
        [sys.executable, "-m", "tests.integrations.resume_elsewhere", framework, mode, app.folder],
        input=json.dumps([app.script, paused.saved, options]),
        capture_output=True,
        text=True,
        cwd=ROOT,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    output, told = json.loads(done.stdout)
    assert (output, app.effects) == ("finished", [7])
    for text, expected in zip(told, ["done: 7", "denied", "It broke."], strict=True):
        assert expected in text
    # The process that paused wakes up too, and finds the other's result.
    app.replay(paused.saved)
    assert (app.effects, app.told) == ([7], told)


def test_a_resume_while_the_tool_is_running_does_not_run_it_again(make, person):
    first, second = make([refund(100)]), make([refund(100)])
    running, release, effect = threading.Event(), threading.Event(), first.effect

    def slow(value):
        running.set()
        assert release.wait(60)
        return effect(value)

    first.effect = slow
    paused = first.start()
    person.approve()
    with ThreadPoolExecutor(1) as pool:
        finished = pool.submit(first.resume, paused.saved)
        try:
            assert running.wait(60)
            second.resume(paused.saved)
        finally:
            release.set()
        assert finished.result().output == "finished"
    assert (first.effects, first.told) == ([100], ["done: 100"])
    assert second.told[0].startswith("Outcome unknown")
