"""Notifications, sent by the real Apprise to a local stand-in for a service."""

import asyncio
import json
import logging
import threading

import pytest
from starlette.requests import Request
from starlette.responses import Response

from answerseal import Decision, InvalidInputError, Question, ToolCall
from answerseal.policy import Policy
from answerseal.service import RequestContext
from answerseal.web import Person, _notifier
from tests.cli.shell import run
from tests.support.servers import hosted, until
from tests.web.world import ORIGIN, client_of, who

SECRET = "s3cret-topic"


class Service:
    def __init__(self):
        self.taken, self.tries, self.status, self.may_answer = [], 0, 200, threading.Event()
        self.may_answer.set()

    async def __call__(self, scope, receive, send):
        sent, status = json.loads(await Request(scope, receive).body()), self.status
        self.tries += 1
        await asyncio.to_thread(self.may_answer.wait, 30)
        if status == 200:
            self.taken.append((scope["path"].rpartition("/")[2], sent["title"], sent["message"]))
        await Response(scope["path"], status)(scope, receive, send)

    def address(self, name):
        return f"{self.url.replace('http', 'json')}/{SECRET}/{name}"

    def next(self):
        return until(lambda: self.taken).pop(0)


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(logging.getLogger("uvicorn.access"), "disabled", True)  # the stand-in's own
    for name, seconds in ("ROUND", 0.05), ("QUIET", 0), ("RETRY", 0.05):
        monkeypatch.setattr(_notifier, f"{name}_SECONDS", seconds)
    with hosted(made := Service(), interface="asgi3") as made.url:
        yield made
        made.may_answer.set()


def subscribe(world, service, name, **options):
    world.people.invite(Person(name), url=ORIGIN)
    world.people.notify(name, [service.address(name)], **options)


def test_a_message_holds_the_tools_name_and_the_link_and_nothing_else(world, service, client):
    subscribe(world, service, "ann")
    call = ToolCall("<!channel> evil.example/x", {"card": "4111"})
    at = world.request(call, context=RequestContext("Private."))
    subject = "A call to __channel__evil_example_x"
    assert service.next() == (
        "ann",
        f"{subject} waits for you",
        f"{subject}: {ORIGIN}/requests/{at.id}",
    )
    at = world.ask(Question("Private?"))
    link = f"{ORIGIN}/requests/{at.id}?kind=question"
    assert service.next() == ("ann", "A question waits for you", f"A question: {link}")


def test_only_those_who_may_decide_are_told(world, service):
    inbox = world.inbox(current_user=lambda _: None, approvers=["ann", "bob"])
    with client_of(inbox):
        for name in "ann", "bob", "maria":
            world.people.notify(name, [service.address(name)])
        for options, names in [
            ({}, {"ann", "bob"}),
            ({"responders": [who("maria")]}, {"maria"}),
            ({"policy": Policy([world.vouched("bob")], 1)}, {"bob"}),
            ({}, {"ann", "bob"}),
        ]:
            at = world.request(**options)
            told = [service.next() for _ in names]
            assert {name for name, _, _ in told} == names
            assert all(body.endswith(at.id) and "\n" not in body for _, _, body in told)


def test_a_burst_is_one_message_once_across_restarts_and_processes(world, service):
    subscribe(world, service, "ann")
    made = [world.request() for _ in range(8)]
    with client_of(world.inbox()), client_of(world.inbox()):
        _, title, body = service.next()
    assert title == "8 requests wait for you"
    assert body.splitlines()[4:] == [
        f"A call to refund: {ORIGIN}/requests/{made[4].id}",
        f"And 3 more: {ORIGIN}/",
    ]
    world.clock.now += 2 * 24 * 60 * 60
    later = world.request()
    with client_of(world.inbox()):
        assert service.next()[2] == f"A call to refund: {ORIGIN}/requests/{later.id}"
    assert service.taken == []


def test_with_a_delay_only_what_is_still_open_is_sent(world, service, client):
    subscribe(world, service, "ann", delay=120)
    subscribe(world, service, "bob")
    quick = world.request()
    assert service.next()[0] == "bob"
    slow = world.request()
    assert service.next()[0] == "bob"
    world.decide_elsewhere(quick, Decision.deny())
    until(lambda: len(client.app._board.waiting.cards) == 1)
    world.clock.now += 120
    assert service.next()[::2] == ("ann", f"A call to refund: {ORIGIN}/requests/{slow.id}")


def test_a_failing_service_delays_nothing_and_is_tried_again_and_never_logged(
    world, service, ann, caplog
):
    caplog.set_level(logging.DEBUG)
    world.people.notify("ann", [service.address("ann")])
    service.status = 500
    service.may_answer.clear()
    hung = world.request()
    until(lambda: service.tries)
    other = world.request()
    ann.waits_to_see("/", hung, other)
    assert ann.reply(other, "decide", action="approve").status_code == 200
    ann.waits_to_see("/", hung)
    service.status = 200
    service.may_answer.set()
    assert service.next()[2].endswith(hung.id)
    assert '"ann" was not notified by json' in caplog.text
    assert SECRET not in caplog.text


def test_removing_a_person_erases_their_addresses(world, service):
    subscribe(world, service, "ann")
    world.people.remove("ann")
    assert SECRET.encode() not in world.state.read_bytes()
    with pytest.raises(InvalidInputError, match="nobody here"):
        world.people.notify("ann", [service.address("ann")])


def test_the_command_reads_addresses_from_its_input_and_never_prints_one(world, service, caplog):
    caplog.set_level(logging.DEBUG)
    world.people.invite(Person("ann"), url=ORIGIN)
    said = []

    def notify(*flags, stdin=None):
        result = run("web", "notify", "--state", world.state, *flags, stdin=stdin)
        said.append(result.output)
        return result.exit_code

    assert notify(stdin=f"\ufeff{service.address('ann')} \r\n\r\n".encode()) == 0
    assert notify("ann", stdin=f"{service.address('x')}\nnothing://{SECRET}") == 2
    assert "number 2 is not" in said[-1]
    assert (notify(service.address("x")), notify(stdin=""), notify("--test")) == (2, 2, 0)
    assert service.next()[:2] == ("ann", "A test from answerseal")
    said.append(run("web", "people", "--state", world.state).output)
    assert "notified at 1 address" in said[-1]
    service.status = 403
    assert (notify("--test"), notify("--off"), notify("--test")) == (1, 0, 2)
    assert SECRET not in "".join(said) + caplog.text
