"""What is particular to a worker behind RPC: lost replies, credentials, and a server that lies."""

import asyncio
import contextlib
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from answerseal import (
    Decision,
    InvalidInputError,
    Question,
    Responder,
    ToolCall,
    Verifier,
    _threads,
)
from answerseal._wire.generated import worker_pb
from answerseal._worker import messages
from answerseal.dialer import AsyncRemoteWorker, RemoteWorker, RequestContext
from answerseal.policy import Approver, Policy
from answerseal.service import AsyncWorker, ClaimError, NotAllowedError, StoreError, Worker
from answerseal.signing import EdgeKey, EdgeSigner, Keyring, Signer
from tests.service.helpers import ALICE, BOB, IDS, decide, place, prompt_at, refused
from tests.support.postgres import free_port
from tests.support.servers import hosted, until


@pytest.fixture
def connect(site, verifier, clock):
    def connect(url=None, kind=RemoteWorker, **options):
        options = {"bearer": site.worker_bearer, "verifier": verifier, "clock": clock} | options
        return kind(url or site.url, **options)

    return connect


@contextlib.contextmanager
def losing_the_first_reply(site, rpc):
    """The server does the work of the first such call, and a proxy then says 503."""
    lost = []

    async def lossy(scope, receive, send):
        async def drop(_):
            pass

        if lost or not scope["path"].endswith(f"/{rpc}"):
            return await site.app(scope, receive, send)
        lost.append(await site.app(scope, receive, drop))
        await send({"type": "http.response.start", "status": 503, "headers": []})
        return await send({"type": "http.response.body", "body": b""})

    with hosted(lossy) as url:
        yield url
    assert lost


@pytest.mark.parametrize(
    ("local", "remote"), [(Worker, RemoteWorker), (AsyncWorker, AsyncRemoteWorker)]
)
def test_it_has_the_local_workers_methods(local, remote):
    methods = [name for name in dir(local) if not name.startswith("_")]
    assert "claim" in methods
    for name in methods:
        assert inspect.signature(getattr(remote, name)) == inspect.signature(getattr(local, name))


def test_a_claim_whose_reply_was_lost_passes_for_that_one_attempt(site, connect, remote, at, call):
    remote.request_approval(at, call)
    decide(site.plane, at)
    with losing_the_first_reply(site, "Claim") as url, connect(url) as worker:
        assert worker.claim(at, call).call == call
        for again in worker, remote, site.worker:
            with refused("already_claimed", ClaimError):
                again.claim(at, call)


def test_another_attempt_is_refused_by_the_server_itself(site, remote, clock, at, call):
    remote.request_approval(at, call)
    decide(site.plane, at)
    claim = remote._backend.claim
    claim(at, b"a" * 16, clock.now + 9)
    claim(at, b"a" * 16, clock.now + 9)
    with refused("already_claimed"):
        claim(at, b"b" * 16, clock.now + 9)
    remote.store_result(at, 1)
    with refused("already_claimed"):  # The attempt has run, so it is over.
        claim(at, b"a" * 16, clock.now + 9)


def test_the_server_marks_no_denial_as_claimed(site, remote, clock, at, call):
    remote.request_approval(at, call)
    decide(site.plane, at, Decision.deny())
    with refused("not_approved"):
        remote._backend.claim(at, b"a" * 16, clock.now + 9)
    assert not remote.get_approval(at).claimed


def test_a_take_whose_reply_was_lost_strands_no_run(site, connect, remote, at, call):
    remote.request_approval(at, call, run_id="r1")
    remote.park(run_id="r1")
    decide(site.plane, at)
    with losing_the_first_reply(site, "Take") as url, connect(url) as worker:
        resume = worker.next_resume(timeout=0)
        assert (resume.run_id, worker.take(resume), remote.take(resume)) == ("r1", False, False)


def test_a_request_whose_reply_was_lost_is_still_new_once(site, connect, at, call):
    with losing_the_first_reply(site, "Open") as url, connect(url) as worker:
        assert [worker.request_approval(at, call).is_new for _ in "ab"] == [True, False]


def test_leases_and_deadlines_use_the_servers_clock(connect, remote, clock, at, call):
    with connect(clock=lambda: clock.now + 10**6, lease=60) as skewed:
        assert skewed.request_approval(at, call, run_id="r1", timeout=30).deadline == clock.now + 30
        skewed.renew(run_id="r1")
    clock.now += 59
    with refused("lease_lost"):
        remote.renew(run_id="r1")
    clock.now += 1
    assert remote.park(run_id="r1")
    assert remote.get_run(run_id="r1").state == "waiting"


def test_all_of_a_request_makes_the_round_trip(site, remote, at, call):
    options = {
        "allow_edits": True,
        "responders": [ALICE],
        "context": RequestContext("A refund", "bob", "support", "https://example.com/1"),
        "edit_schema": {"properties": {"amount": {"maximum": 10**30}}},
    }
    made = remote.request_approval(at, call, run_id="r1", timeout=5.5, **options)
    assert site.worker.pending(run_id="r1") == remote.pending(conversation_id="c1") == [made]
    assert (made.context, made.edit_schema) == (options["context"], options["edit_schema"])


def test_a_policy_is_checked_by_the_remote_worker_itself(site, remote, clock, at, call):
    key = EdgeKey.generate()
    people = [Approver(who.display_name, vouched=[(key.public_key(), who)]) for who in (ALICE, BOB)]
    ours, lax = Policy(people, threshold=2), Policy(people, threshold=1)
    remote.request_approval(at, call, policy=ours)
    site.worker.request_approval(at, call, policy=lax)  # as whoever can write to the store could
    vote = EdgeSigner(key, clock=clock).sign_vote(at, call, Decision.approve(), ALICE)
    assert site.plane.approvals.vote(at, vote, prompt_at(site.plane.approvals, at).token).persisted
    with refused("quorum_not_met", ClaimError):
        remote.claim(at, call, policy=ours)
    with refused("policy_required", ClaimError):
        remote.claim(at, call)
    assert remote.claim(at, call, policy=lax).call == call


def test_a_withdrawal_is_signed_at_once_and_only_for_whoever_asked(site, connect, remote, at, call):
    remote.request_approval(at, call)
    with (
        connect(bearer=site.workers.add("laptop")) as other,
        refused("not_allowed", NotAllowedError),
    ):
        other.withdraw(at)
    assert [remote.withdraw(at), remote.withdraw(at)] == [True, False]
    assert remote.get_approval(at).status == "cancelled"


def test_any_tenant_means_the_credentials_tenants(site, connect, call):
    for tenant in "rival", "b":
        site.worker.request_approval(at := place("a", tenant_id=tenant), call, run_id="r1")
        site.worker.park(run_id="r1", tenant_id=tenant)
        decide(site.plane, at)
    with connect(bearer=site.workers.add("both", tenants=["a", "b"])) as worker:
        assert worker.next_resume(timeout=30, any_tenant=True).tenant_id == "b"
        assert worker.next_resume(timeout=0, any_tenant=True) is None
        with refused("wrong_tenant", NotAllowedError):
            worker.next_resume(timeout=0, tenant_id="rival")


def test_a_refused_bearer_is_named_and_never_shown(site, connect, remote, at):
    with connect(bearer=site.bearer) as edge, refused("wrong_role", NotAllowedError):
        edge.get_approval(at)
    site.workers.revoke("agent")
    with pytest.raises(NotAllowedError, match="unauthenticated") as caught:
        remote.get_approval(at)
    assert site.worker_bearer not in f"{caught.value!r} {remote!r} {site.workers.list()}"


def test_a_server_out_of_reach_is_a_store_error_even_for_a_wait(connect, at):
    with connect(f"http://127.0.0.1:{free_port()}", retries=1, outage=0.3) as worker:
        for call in lambda: worker.get_approval(at), lambda: worker.next_resume():
            with refused("server_unreachable", StoreError):
                call()


def test_a_wait_outlasts_its_servers_restart(site, connect, at, call):
    site.worker.request_approval(at, call)
    port = free_port()
    with ThreadPoolExecutor() as pool, connect(f"http://127.0.0.1:{port}", retries=0) as worker:
        with hosted(site.app, port):
            waiting = pool.submit(worker.wait, [at], timeout=60)
            until(lambda: site.app._streams._waits)
        decide(site.plane, at)
        with hosted(site.app, port):
            assert waiting.result(60) is True


def test_an_async_wait_holds_no_thread_and_can_be_cancelled(site, connect, call):
    async def main():
        async with connect(kind=AsyncRemoteWorker) as worker:
            places = [
                (await worker.request_approval(place(str(n)), call)).occurrence for n in range(80)
            ]
            waits = [asyncio.create_task(worker.wait([at], timeout=120)) for at in places]
            while len(site.app._streams._waits) < 80:
                await asyncio.sleep(0.02)
            waits[0].cancel()
            await asyncio.to_thread(decide, site.plane, places[1])
            assert await waits[1]
            with pytest.raises(asyncio.CancelledError):
                await waits[0]
            return threading.active_count() - len(_threads._pool._idle) - before

    before = threading.active_count() - len(_threads._pool._idle)
    assert asyncio.run(main()) < 60


class TestAServerThatLies:
    @pytest.fixture
    def lie(self, monkeypatch):
        honest = messages.write_report
        return lambda change: monkeypatch.setattr(
            messages, "write_report", lambda r: honest(change(r))
        )

    def test_cannot_approve_with_another_key(self, remote, lie, clock, at, call):
        remote.request_approval(at, call)
        forged = Signer(Keyring.generate(), clock=clock).sign_approval(at, call, Decision.approve())
        lie(lambda report: replace(report, record=forged, approved_call=call))
        with refused("unknown_key", ClaimError):
            remote.claim(at, call)

    def test_cannot_change_what_was_approved(self, site, remote, lie, at, call):
        remote.request_approval(at, call)
        decide(site.plane, at)
        lie(lambda report: replace(report, approved_call=ToolCall("refund", {"amount": 999})))
        with refused("wrong_request"):
            remote.get_approval(at)

    def test_cannot_answer_for_another_occurrence(self, site, remote, lie, at, call):
        remote.request_approval(at, call)
        lie(lambda report: replace(report, request=replace(report.request, occurrence=place("x"))))
        with refused("store_damaged", StoreError):
            remote.get_approval(at)

    def test_cannot_swap_the_question_that_was_asked(self, remote, monkeypatch, question):
        honest, other = messages.write_requests, Question("Delete it all?", ["no", "yes"])
        monkeypatch.setattr(
            messages, "write_requests", lambda found: honest([replace(found[0], question=other)])
        )
        with refused("store_damaged", StoreError):
            remote.ask([question], **IDS)

    def test_cannot_pass_a_claim_with_an_empty_reply(self, site, remote, monkeypatch, at, call):
        remote.request_approval(at, call)
        decide(site.plane, at)
        monkeypatch.setattr("answerseal.server._worker_handlers._DONE", worker_pb.Flag())
        with refused("store_unavailable", StoreError):
            remote.claim(at, call)


HOLDER = {"id": "AAAAAAAAAAAAAAAAAAAAAA==", "lease_seconds": 9}
OPEN = {"holder": HOLDER, "occurrence": IDS, "ids": ["1"], "call": {"name": "f", "args_json": "{}"}}


@pytest.mark.parametrize(
    ("rpc", "message", "field"),
    [
        ("Open", OPEN | {"holder": None}, "holder"),
        ("Open", OPEN | {"holder": {"id": "AA==", "lease_seconds": 9}}, "holder"),
        ("Open", OPEN | {"ids": []}, "ids"),
        ("Open", OPEN | {"questions": [{"prompt": "?"}]}, "call"),
        ("Open", OPEN | {"call": {"name": "f", "args_json": '{"a":1,"a":2}'}}, "args"),
        ("Open", OPEN | {"timeout_seconds": "NaN"}, "timeout"),
        ("Open", OPEN | {"terms": {"policy_json": "[]"}}, "policy"),
        ("Open", OPEN | {"terms": {"edit_schema_json": "[]"}}, "edit_schema"),
        ("Open", OPEN | {"terms": {"context": {"link": "javascript:alert(1)"}}}, "link"),
        ("StoreResult", {"occurrence": IDS, "result_json": '"\u0000"'}, "result"),
        ("ChangeRun", {"holder": HOLDER, "run_id": "r", "change": "cancel"}, "change"),
        ("WaitUntilSettled", {"occurrences": [IDS], "seconds": -1}, "seconds"),
    ],
)
def test_a_bad_message_is_refused_by_its_field(site, rpc, message, field):
    status, reply = site.rpc(f"WorkerService/{rpc}", message, bearer=site.worker_bearer)
    assert (status, reply["message"].split(": ")[1].split(".")[0]) == (400, field)
    assert site.worker.pending(conversation_id="c1") == []


def test_bad_arguments_are_refused_before_any_call(connect, at, call):
    with connect(f"http://127.0.0.1:{free_port()}") as worker:
        with pytest.raises(InvalidInputError, match="timeout"):
            worker.request_approval(at, call, timeout=-1)
        with pytest.raises(InvalidInputError, match="responders"):
            worker.claim(at, call, responders=[Responder("a", "", "b").to_dict()])
    with pytest.raises(InvalidInputError, match="verifier"):
        connect(verifier=Verifier)
