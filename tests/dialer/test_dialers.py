"""Each test runs on the blocking dialers and on the async ones."""

import asyncio
import json
import subprocess
import sys
import time
from dataclasses import replace
from itertools import islice

import pytest

from answerseal import (
    Answer,
    Decision,
    InvalidInputError,
    Question,
    ToolCall,
    VerificationError,
    Verifier,
    dialer,
)
from answerseal._wire import messages
from answerseal.dialer import CallError, InvalidAddressError, InvalidBearerError
from answerseal.server import App
from answerseal.service import _listing
from answerseal.signing import Keyring
from tests.service.helpers import ALICE, IDS, at_once, decide, place, prompt_at, refused
from tests.support.postgres import free_port
from tests.support.servers import hosted


def replying(status, seen, *headers, body=b""):
    async def app(scope, receive, send):
        seen.append(dict(scope["headers"]))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    return app


@pytest.mark.parametrize(
    "choice",
    [Answer.select(0), Answer.select(0, 1, text="a\0b"), Answer.write("x"), Answer.decline()],
)
def test_every_kind_of_answer_makes_the_round_trip(site, dial, choice):
    question = Question(
        "Q?", [("a", "one"), "b"], key="k", header="h", multiple=True, allow_text=True, default=0
    )
    site.worker.ask([question], **IDS, run_id="r1", timeout=60, responders=[ALICE])
    site.worker.park(run_id="r1")
    bearer = site.edges.add("chat", provider=ALICE.provider, scope=ALICE.scope)
    questions = dial("Question", bearer=bearer)
    [prompt] = questions.list_pending(conversation_id="c1")
    assert [prompt] == site.plane.questions.list_pending(conversation_id="c1")
    assert questions.find(prompt.compact_token) == questions.find(prompt.token) == prompt
    outcome = questions.respond(prompt.occurrence, choice, prompt.compact_token, responder=ALICE)
    assert (outcome.persisted, outcome.resumed) == (True, True)
    found = site.worker.get_answer(prompt.occurrence).answer
    assert Answer(found.state, found.indices, found.text) == choice


@pytest.mark.parametrize(
    "decision",
    [
        Decision.approve(),
        Decision.approve(args={}),
        Decision.approve(args={"id": 2**63 + 1}),
        Decision.deny("no"),
        Decision.abort(),
    ],
)
def test_every_kind_of_decision_makes_the_round_trip(site, dial, at, call, decision):
    site.worker.request_approval(at, call, allow_edits=True)
    approvals = dial("Approval")
    [prompt] = approvals.list_pending(conversation_id="c1")
    outcome = approvals.respond(at, decision, prompt.token)
    state = site.worker.get_approval(at)
    assert (state.status, state.call) == (decision.verdict, outcome.approved_call)
    late = approvals.respond(at, Decision.deny("late"), prompt.token)
    assert (late.status, late.record) == ("already_decided", outcome.record)
    assert approvals.respond(place("nope"), decision, prompt.token).status == "unknown"


def test_the_largest_arguments_can_be_shown_and_edited(site, dial, at):
    big = ToolCall("write", {"text": "x" * (8 * 2**20 - 11)})
    site.worker.request_approval(at, big, allow_edits=True)
    approvals, edit = (
        dial("Approval", timeout=60),
        Decision.approve(args=big.args_json.replace("xx", "yy")),
    )
    prompt = next(approvals.watch(conversation_id="c1"))
    assert approvals.respond(at, edit, prompt.token).approved_call.args_json == edit.args_json


def test_an_edge_that_lost_its_events_recovers_every_page_by_listing(site, dial, call):
    places = [place(str(n)) for n in range(105)]
    for at in places:
        site.worker.request_approval(at, call)
    assert [p.occurrence for p in dial("Approval").list_pending(conversation_id="c1")] == places


def test_the_bearer_must_be_typed_out(site):
    for name in ("QuestionDialer", "ApprovalDialer", "AsyncQuestionDialer", "AsyncApprovalDialer"):
        with pytest.raises(TypeError, match="bearer"):
            getattr(dialer, name)(site.url)


def test_a_failed_call_has_both_codes(site, dial, clock, at, call):
    with pytest.raises(CallError) as caught:
        dial("Question", bearer=None).list_pending(conversation_id="c1")
    assert caught.value.connect_code == "unauthenticated"
    site.worker.request_approval(at, call)
    token = prompt_at(site.plane.approvals, at).token
    clock.now += 900
    with pytest.raises(CallError) as caught:
        dial("Approval").respond(at, Decision.approve(), token)
    assert (caught.value.connect_code, caught.value.code) == ("failed_precondition", "expired")


@pytest.mark.parametrize(
    "address",
    [
        "",
        "127.0.0.1:8420",
        "ftp://h",
        "https://",
        "https://h:0",
        "https://h:99999",
        "https://u:hunter2@h",
        "https://h?hunter2",
        "https://h\n",
        "https://[x",
        "http://plain.example",
        5,
    ],
)
def test_a_bad_address_is_refused_at_construction(dial, address):
    with pytest.raises(InvalidAddressError) as caught:
        dial("Question", address)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "bearer",
    [
        "",
        "hunter2\n",
        "hunter2\r\nX: y",
        "Bearer hunter2",
        "hunter2é",
        b"hunter2",
        "hunter2" * 1000,
    ],
)
def test_a_bearer_that_cannot_be_a_header_is_refused_at_construction(dial, bearer):
    with pytest.raises(InvalidBearerError) as caught:
        dial("Question", bearer=bearer)
    assert "hunter2" not in str(caught.value)


def test_bad_arguments_are_refused_before_any_call(dial, at):
    seen = []
    with hosted(replying(200, seen)) as url:
        approvals = dial("Approval", url)
        for args in [
            (None, Decision.deny(), "t"),
            (at, {}, "t"),
            (at, Decision.time_out(), "t"),
            (at, Decision.deny(), None),
        ]:
            with pytest.raises(InvalidInputError):
                approvals.respond(*args)
    assert seen == []


def test_reprs_hold_no_secret_and_no_token(site, at, call):
    site.worker.request_approval(at, call)
    with dialer.ApprovalDialer(site.url, bearer=site.bearer) as approvals:
        [prompt] = approvals.list_pending(conversation_id="c1")
        outcome = approvals.respond(at, Decision.approve(), prompt.token)
        shown = repr((approvals, vars(approvals), prompt, outcome))
    assert not any(
        secret in shown
        for secret in (site.bearer, prompt.token, prompt.compact_token, outcome.record)
    )


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_bearer_never_follows_a_redirect(dial, status):
    reached, first = [], []
    with (
        hosted(replying(200, reached)) as target,
        hosted(replying(status, first, (b"location", target.encode()))) as url,
    ):
        questions = dial("Question", url)
        with pytest.raises(CallError):
            questions.list_pending(conversation_id="c1")
        with pytest.raises(CallError):
            next(questions.watch(conversation_id="c1"))
    assert (len(first), reached) == (2, [])


def test_a_plain_text_bearer_never_goes_to_the_environments_proxy(dial, monkeypatch):
    proxied, direct = [], []
    with hosted(replying(404, proxied)) as proxy, hosted(replying(404, direct)) as url:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        with pytest.raises(CallError):
            dial("Question", url).list_pending(conversation_id="c1")
    assert (len(direct), proxied) == (1, [])


def test_retries_are_bounded_and_only_for_passing_failures(dial):
    for status, tries in ((503, 3), (403, 1)):
        seen = []
        with hosted(replying(status, seen)) as url, pytest.raises(CallError):
            dial("Question", url, retries=2).list_pending(conversation_id="c1")
        assert len(seen) == tries
    with refused("unavailable", CallError):
        next(
            dial("Question", f"http://127.0.0.1:{free_port()}", retries=1).watch(
                conversation_id=None
            )
        )


@pytest.mark.parametrize(
    "error",
    [
        {"message": {"text": "no"}},
        {"message": None},
        {"details": [{"type": "answerseal.v1.ErrorInfo", "value": "Cgn/"}]},
        {"details": [1]},
    ],
)
def test_a_proxys_odd_error_is_still_a_call_error(dial, error):
    proxy = replying(
        403, [], (b"content-type", b"application/json"), body=json.dumps(error).encode()
    )
    with hosted(proxy) as url, pytest.raises(CallError):
        dial("Question", url, retries=0).list_pending(conversation_id="c1")


def test_a_listing_that_never_advances_is_an_error(dial, monkeypatch):
    monkeypatch.setattr(_listing, "pending", lambda *_: ([], "1.0"))
    with refused("bad_response", CallError):
        dial("Question").list_pending(conversation_id="c1")


def test_a_repeated_submission_id_learns_that_it_won(site, dial, at, call):
    site.worker.request_approval(at, call)
    reply = at, Decision.approve(), prompt_at(site.plane.approvals, at).token
    found = [dial("Approval").respond(*reply, submission_id=name).persisted for name in "aab"]
    assert found == [True, True, False]


def test_a_watch_gets_past_a_record_whose_key_was_revoked(site, dial, keyring, clock, call):
    approvals = dial("Approval", verifier=Verifier(keyring, clock=clock))
    site.worker.request_approval(place("old"), call)
    cursor = next(approvals.watch(conversation_id="c1")).cursor
    decide(site.plane, place("old"))
    [leaked] = keyring.public_keys().kids
    keyring.stage()
    keyring.activate()
    keyring.revoke(leaked)
    site.worker.request_approval(place("new"), call)
    assert next(approvals.watch(conversation_id="c1", after=cursor)).occurrence == place("new")


def test_a_silent_server_is_a_time_out(dial):
    async def silent(scope, receive, send):
        await asyncio.sleep(30)

    with hosted(silent) as url, refused("deadline_exceeded", CallError):
        dial("Question", url, timeout=0.1, retries=0).list_pending(conversation_id="c1")


def test_a_retry_after_a_lost_reply_sees_that_its_own_answer_won(site, dial, at, call):
    tries = []

    async def lossy(scope, receive, send):
        async def drop(_):
            pass

        tries.append(scope["path"])
        await site.app(scope, receive, send if len(tries) > 1 else drop)
        if len(tries) == 1:
            await replying(502, [])(scope, receive, send)

    site.worker.request_approval(at, call, run_id="r1")
    site.worker.park(run_id="r1")
    with hosted(lossy) as url:
        outcome = dial("Approval", url).respond(
            at, Decision.approve(), prompt_at(site.plane.approvals, at).token
        )
    assert (len(tries), outcome.persisted, outcome.resumed) == (2, True, True)


def test_a_watch_outlives_its_server_and_misses_nothing(site, dial, call):
    port = free_port()
    site.worker.request_approval(place("before"), call)
    with hosted(App(site.plane), port) as url:
        stream = dial("Approval", url).watch(conversation_id="c1")
        assert next(stream).occurrence == place("before")
    decide(site.plane, place("before"))
    site.worker.request_approval(place("brief"), call)
    decide(site.plane, place("brief"), Decision.deny())
    site.worker.request_approval(place("after"), call)
    with hosted(App(site.plane), port):
        found = [(prompt.occurrence.call_id, prompt.is_open) for prompt in islice(stream, 3)]
    assert found == [("before", False), ("brief", False), ("after", True)]


def test_a_slow_watcher_gets_fresh_tokens_but_a_wrong_clock_is_an_error(
    site, dial, keyring, verifier, clock, call
):
    for name in "ab":
        site.worker.request_approval(place(name), call)
    stream = dial("Approval").watch(conversation_id="c1")
    next(stream)
    clock.now += 3600
    assert (
        verifier.verify_approval_token(next(stream).token, place("b"), call).issued_at == clock.now
    )
    ahead = Verifier(keyring, clock=lambda: clock.now + 3600)
    with refused("expired", VerificationError):
        next(dial("Approval", verifier=ahead).watch(conversation_id="c1"))


class TestALyingServer:
    @pytest.fixture(autouse=True)
    def token(self, site, at, call):
        site.worker.request_approval(at, call)
        return prompt_at(site.plane.approvals, at).token

    def test_cannot_show_other_arguments(self, dial, token, monkeypatch):
        honest = messages.write_call
        monkeypatch.setattr(
            messages, "write_call", lambda call: call and honest(ToolCall("refund", {"amount": 1}))
        )
        approvals = dial("Approval")
        for attempt in (
            lambda: approvals.list_pending(conversation_id="c1"),
            lambda: approvals.find(token),
            lambda: next(approvals.watch(conversation_id="c1")),
        ):
            with refused("wrong_request", VerificationError):
                attempt()

    def test_cannot_use_another_key(self, dial):
        with refused("unknown_key"):
            dial("Approval", verifier=Verifier(Keyring.generate())).list_pending(
                conversation_id="c1"
            )

    def test_cannot_list_another_conversation(self, dial, monkeypatch):
        honest = _listing.pending
        monkeypatch.setattr(
            _listing,
            "pending",
            lambda plane, scope, *rest: honest(plane, scope._replace(conversation_id="c1"), *rest),
        )
        with refused("wrong_occurrence"):
            dial("Approval").list_pending(conversation_id="c2")

    def test_cannot_say_that_a_losing_reply_won(self, site, dial, at, token, monkeypatch):
        decide(site.plane, at)
        honest = messages.write_approval_outcome
        monkeypatch.setattr(
            messages, "write_approval_outcome", lambda o: honest(replace(o, status="recorded"))
        )
        with refused("wrong_request", VerificationError):
            dial("Approval").respond(at, Decision.deny(), token)

    def test_cannot_say_recorded_without_a_record(self, dial, at, token, monkeypatch):
        honest = messages.write_approval_outcome
        monkeypatch.setattr(
            messages, "write_approval_outcome", lambda o: honest(replace(o, record=None))
        )
        with refused("bad_response", CallError):
            dial("Approval").respond(at, Decision.deny(), token)


def test_one_dialer_is_safe_to_share_between_threads(site, at, call):
    site.worker.request_approval(at, call)
    token = prompt_at(site.plane.approvals, at).token
    with dialer.ApprovalDialer(site.url, bearer=site.bearer) as shared:
        outcomes = at_once(*[lambda: shared.respond(at, Decision.approve(), token)] * 20)
    assert sum(outcome.persisted for outcome in outcomes) == 1


def test_cancelling_an_async_watch_ends_it(site):
    async def main():
        async with dialer.AsyncQuestionDialer(site.url, bearer=site.bearer) as questions:
            task = asyncio.ensure_future(anext(questions.watch(conversation_id=None)))
            await asyncio.sleep(0.3)
            task.cancel()
            await asyncio.wait([task], timeout=10)
            return task.cancelled()

    assert asyncio.run(main())


@pytest.mark.parametrize("method", ["list_pending", "watch"])
def test_a_cancellation_counts_at_every_step_of_an_async_call(site, call, caplog, method):
    site.worker.request_approval(place("a"), call)

    async def is_done_after(steps, approvals):
        reply = getattr(approvals, method)(conversation_id=None)
        task = asyncio.ensure_future(anext(reply) if method == "watch" else reply)
        for _ in range(steps):
            await asyncio.sleep(0)
            time.sleep(0.002)  # The loop stands still, so the reply and the cancellation can meet.
        if not task.cancel("by the caller"):
            return bool(task.result())
        with pytest.raises(asyncio.CancelledError, match="by the caller"):  # AnyIO reads this.
            await task
        return False

    async def main():
        async with dialer.AsyncApprovalDialer(site.url, bearer=site.bearer) as approvals:
            steps = 0
            while not await is_done_after(steps, approvals):
                steps += 1

    for _ in range(5):
        asyncio.run(main())
    assert [record.message for record in caplog.records if record.name == "asyncio"] == []


def test_an_edge_loads_no_signing_or_storage_code():

    program = "import sys, json, answerseal.dialer; print(json.dumps(list(sys.modules)))"
    loaded = set(json.loads(subprocess.check_output([sys.executable, "-c", program])))
    assert not loaded & {"answerseal.signing", "answerseal.service", "sqlite3", "uvicorn"}
