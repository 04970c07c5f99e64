"""Dialers in other processes: a forked child, and a program on the first release."""

import json
import os
import subprocess
import sys

import pytest

from answerseal import Question, ToolCall
from answerseal.dialer import RequestContext
from tests.service.helpers import IDS, place
from tests.support.releases import source_at

FIRST_RELEASE = "66ff988"

FORKING = """
import os, signal, sys
from answerseal.dialer import CallError, QuestionDialer

def use(dialer):
    try:
        return dialer.list_pending(conversation_id=None)
    except CallError as error:
        return error.code

def make():
    return QuestionDialer(sys.argv[1], bearer=os.environ["BEARER"])

parents = make()
if sys.argv[2] == "used":
    use(parents)
if not os.fork():
    signal.alarm(60)
    print(use(parents), use(make()), flush=True)
    os._exit(0)
print(os.wait()[1], use(parents))
"""

EDGE = """
import json, os, sys
import answerseal
from answerseal import Answer, Decision, KeySet, Verifier
from answerseal.dialer import ApprovalDialer, QuestionDialer

assert answerseal.__file__.startswith(os.environ["PYTHONPATH"])
verifier = Verifier(KeySet.parse(sys.argv[2]), clock=lambda: int(sys.argv[3]))
options = {"bearer": os.environ["BEARER"], "verifier": verifier}
seen = []
edit = Decision.approve(args={"amount": 5})
for kind, choice in (QuestionDialer, Answer.select(0)), (ApprovalDialer, edit):
    with kind(sys.argv[1], **options) as dialer:
        stream = dialer.watch(conversation_id="c1")
        [prompt] = dialer.list_pending(conversation_id="c1")
        assert next(stream).occurrence == dialer.find(prompt.compact_token).occurrence
        outcome = dialer.respond(prompt.occurrence, choice, prompt.token)
        seen.append([outcome.status, next(stream).record == outcome.record])
print(json.dumps(seen))
"""


def run(program, site, *args, **environment):
    command = [sys.executable, "-W", "ignore", "-c", program, site.url, *map(str, args)]
    environment = os.environ | {"BEARER": site.bearer} | environment
    return subprocess.check_output(command, env=environment, text=True, timeout=120)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.parametrize(("parent", "child"), [("made", "[] []"), ("used", "forked forked")])
def test_a_dialer_in_a_forked_child_works_or_raises_and_never_hangs(site, parent, child):
    assert run(FORKING, site, parent).splitlines() == [child, "0 []"]


def test_the_first_releases_dialers_work_against_this_server(site, keyring, clock, call, tmp_path):
    source = source_at(FIRST_RELEASE, tmp_path)
    context = RequestContext("A member that the first release does not know")
    site.worker.ask([Question("Go?", ["yes"])], context=context, **IDS)
    site.worker.request_approval(
        place("a"), call, allow_edits=True, context=context, edit_schema={}
    )

    keys = keyring.public_keys().to_json()
    printed = run(EDGE, site, keys, clock.now, PYTHONPATH=source)
    assert json.loads(printed) == [["recorded", True]] * 2
    assert site.worker.claim(place("a"), ToolCall("refund", {"amount": 5})).edited
