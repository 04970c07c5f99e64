"""The gate and each adapter run unchanged on a worker that has no database."""

import asyncio

import pytest

from answerseal import Answer, Decision
from answerseal.dialer import AsyncRemoteWorker, RemoteWorker
from answerseal.integrations import Rule, TurnAbortedError
from answerseal.server import App, Workers
from answerseal.signing import EdgeSigner
from tests.integrations.harness import FRAMEWORKS, ask, refund
from tests.integrations.test_rules import KEYS, LARGE, MANAGERS, who
from tests.support.servers import hosted

pytestmark = pytest.mark.slow


@pytest.fixture(params=["plain", *FRAMEWORKS])
def framework(request):
    return request.param


@pytest.fixture
def worker(person, verifier, clock, mode):
    options = {"bearer": Workers(person.store).add("agent"), "verifier": verifier, "clock": clock}
    with hosted(App(person.plane)) as url:
        if mode == "sync":
            with RemoteWorker(url, **options) as worker:
                yield worker
        else:
            worker = AsyncRemoteWorker(url, **options)
            yield worker
            asyncio.run(worker.aclose())


def test_a_call_is_edited_runs_once_and_is_replayed(make, person):
    app = make([refund(100)], allow_edits=True, responders=[who("ann")])
    paused = app.start()
    person.decide(Decision.approve(args={"amount": 5}), responder=who("ann"))
    for resume in (app.resume, app.replay):
        app.told = None
        resume(paused.saved)
        assert (app.effects, app.told[0].endswith("done: 5")) == ([5], True)


def test_the_helper_waits_for_an_answer_and_ends_on_an_abort(make, person):
    app = make([ask({"prompt": "Why?"})], [refund(100)], ask_question=True)
    with (
        person.at_the_inbox(Answer.write("Late."), Decision.abort()),
        pytest.raises(TurnAbortedError),
    ):
        app.run(wait=60)
    assert ("Late." in app.told[0], app.effects) == (True, [])


def test_a_quorum_is_counted(make, person, clock):
    app = make([refund(5000)], approve={"refund": Rule(policy=MANAGERS)})
    paused = app.start()
    for name in ("ann", "bob"):
        [prompt], signer = person.calls(), EdgeSigner(KEYS[name], clock=clock)
        vote = signer.sign_vote(prompt.occurrence, LARGE, Decision.approve(), who(name))
        person.plane.approvals.vote(prompt.occurrence, vote, prompt.token)
    app.resume(paused.saved)
    assert app.effects == [5000]


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_new_message_withdraws(make, person):
    assert make([refund(100)]).start().waiting
    make().start()
    assert person.calls() == []
