"""What the terminal inbox shows, whom it offers it to, and how it votes."""

import os
import pty
import select
import subprocess
import time

import pytest

from answerseal import Decision, Question, Responder, ToolCall
from answerseal.policy import Approver, Policy
from answerseal.service import RequestContext
from answerseal.signing import EdgeKey
from tests.service.helpers import IDS, decide, place
from tests.support.servers import command


def unix(name):
    return Responder("unix", "", name)


@pytest.fixture
def inbox(site, clock, tmp_path):
    clock.now = int(time.time())
    (key := EdgeKey.generate()).save(tmp_path / "edge.json")
    bearer = site.edges.add("terminal", public_key=key.public_key(), provider="unix")

    def inbox(typed, user="ann"):
        flags = "--once", "--provider", "unix", "--user", user, "--edge-key", tmp_path / "edge.json"
        done = subprocess.run(
            command("inbox", *flags),
            env=inbox.environment,
            input=typed,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stderr + done.stdout

    inbox.environment = os.environ | {"ANSWERSEAL_SERVER": site.url, "ANSWERSEAL_BEARER": bearer}
    inbox.edge = key.public_key()
    return inbox


def test_it_shows_context_age_queue_and_lines_and_checks_an_edit(site, inbox, clock, at):
    call = ToolCall("mail", {"body": 'Dear Bob,\n"copies": 1', "copies": 10**20})
    context = RequestContext("Sends\n| a note", asked_by="bob\x1b[2J", link="https://example.com")
    schema = {"properties": {"copies": {"type": "integer"}}}
    clock.now -= 600
    site.worker.request_approval(at, call, allow_edits=True, context=context, edit_schema=schema)
    clock.now += 600
    site.worker.request_approval(place("next"), call)

    shown = inbox('e\n{"copies": "two"}\ne\n{"body": "Dear Bob,\\nHi", "copies": 2}\ny\n')
    lines = shown.splitlines()
    assert lines[1].startswith("Approval in c1, asked 1")
    assert lines[1].endswith(" min ago, 1 more waiting")
    assert lines[3:14] == [
        "  : Sends",
        "  : | a note",
        "  : Asked by bob\\u001b[2J",
        "  : See https://example.com",
        "  Tool: mail",
        "  | {",
        '  |   "body": text of 2 lines',
        "  |     1: Dear Bob,",
        '  |     2: "copies": 1',
        '  |   "copies": 100000000000000000000',
        "  | }",
    ]
    assert "That will not do: edit: copies: 'two' is not of type 'integer'." in lines
    assert [line[4:] for line in lines if line[:5] in ("  | -", "  | +")] == [
        '-    2: "copies": 1',
        '-  "copies": 100000000000000000000',
        "+    2: Hi",
        '+  "copies": 2',
    ]
    assert site.worker.get_approval(at).call.args["copies"] == 2


def test_it_votes_and_offers_only_what_this_person_may_decide(site, inbox, at, call):
    people = [Approver(name, vouched=[(inbox.edge, unix(name))]) for name in ("ann", "bob")]
    policy = Policy(people, threshold=2)
    site.worker.request_approval(at, call, policy=policy)
    site.worker.request_approval(place("cy's"), call, responders=[unix("cy")])
    site.worker.ask([Question("Why?")], responders=[unix("cy")], **IDS)

    first = inbox("d\n" + "x" * 3000 + "\na\n")
    assert "have voted: 2." in first
    assert "longer than 2 KiB" in first
    assert "Your vote counts" in first
    assert "Nothing is waiting" in inbox("a\n")
    second = inbox("a\n", "bob")
    assert "ann voted, and 1 more must approve" in second
    assert "Recorded." in second
    assert site.worker.claim(at, call, policy=policy)


def test_a_prompt_settled_before_its_turn_is_not_shown(site, inbox, call):
    for name in "ab":
        site.worker.request_approval(place(name), ToolCall(name, {}))
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command("inbox", "--once"), env=inbox.environment, **pipes) as process:
        next(line for line in process.stderr if "Tool: a" in line)
        decide(site.plane, place("b"))
        assert "Tool: b" not in process.communicate("s\n", timeout=60)[1]


def test_a_key_meant_for_a_prompt_that_was_just_settled_decides_no_other(site, inbox):
    for name in "ab":
        site.worker.request_approval(place(name), ToolCall(name, {}))
    keyboard, terminal = pty.openpty()

    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([keyboard], [], [], 60)[0], seen
            seen += os.read(keyboard, 4096)

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(command("inbox"), env=inbox.environment, **streams) as process:
        try:
            read_until(b"[q]uit")
            decide(site.plane, place("a"), Decision.deny())
            read_until(b"settled elsewhere")
            os.write(keyboard, b"a\n")
            read_until(b"Tool: b")
            assert site.worker.get_approval(place("b")).status == "pending"
        finally:
            process.kill()
    os.close(keyboard)
    os.close(terminal)
