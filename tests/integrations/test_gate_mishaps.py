"""The gate after an abort, a purge, a restore or a cancellation, and beside slow tools."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from answerseal import Decision, InvalidInputError, ToolCall, _threads
from answerseal.dialer import RemoteWorker
from answerseal.integrations import AsyncGate, Gate, TurnAbortedError
from answerseal.integrations.rules_file import load_rules
from answerseal.server import App, Workers
from answerseal.service import purge
from answerseal.service._restoring import restore
from tests.integrations.test_gate import ANN, AT, BOB, Shop
from tests.support.servers import hosted, until

REFUND = ToolCall("refund", {"amount": 100})


@pytest.fixture(params=["local", "remote"])
def any_worker(request, worker, person, verifier, clock):
    if request.param == "local":
        yield worker
        return
    options = {"bearer": Workers(person.store).add("agent"), "verifier": verifier, "clock": clock}
    with hosted(App(person.plane)) as url, RemoteWorker(url, **options) as remote:
        yield remote


def test_an_exempt_call_does_not_run_in_an_aborted_turn(any_worker, person):
    app = Shop("sync", any_worker, {"refund": lambda args: args["amount"] > 50})
    app.refund()
    person.decide(Decision.abort())
    small = ToolCall("refund", {"amount": 5})
    with pytest.raises(TurnAbortedError):
        app.call("run", replace(AT, call_id="call_2"), small, app.tool)
    assert app.runs == []
    assert app.call("run", replace(AT, turn_id="t2"), small, app.tool).status == "done"


def test_a_replay_after_a_purge_is_unknown(any_worker, person, clock):
    app = Shop("sync", any_worker)
    app.refund()
    person.approve()
    assert app.refund().status == "done"
    assert purge(person.store, older_than=0, clock=clock) == 1
    assert (app.refund().status, app.runs) == ("unknown", [100])


@pytest.mark.parametrize("was_approved", [True, False])
def test_a_replay_after_a_restore_is_unknown(any_worker, person, clock, was_approved):
    """The backup is from before the claim, so it cannot say whether the call ran."""
    app = Shop("sync", any_worker)
    app.refund()
    if was_approved:
        person.approve()
    restore(person.store, int(clock()))
    assert (app.refund().status, app.runs) == ("unknown", [])


@pytest.mark.parametrize("step", ["_verify_claim", "claim"])
@pytest.mark.parametrize("retry_first", [True, False])
def test_a_call_that_is_cancelled_at_its_claim_runs_once_on_a_retry(
    worker, person, monkeypatch, step, retry_first
):
    app, reached, go_on = Shop("async", worker), threading.Event(), threading.Event()
    app.refund()
    person.approve()
    owner = worker if step == "_verify_claim" else worker._backend
    real = getattr(owner, step)

    def held(*args):
        monkeypatch.setattr(owner, step, real)
        reached.set()
        assert go_on.wait(30)
        return real(*args)

    async def cancel():
        task = asyncio.create_task(app.gate.run(AT, REFUND, app.tool))
        assert await asyncio.to_thread(reached.wait, 30)
        task.cancel()
        await asyncio.wait([task])
        if retry_first:
            assert (await app.gate.run(AT, REFUND, app.tool)).status == "done"
        go_on.set()

    monkeypatch.setattr(owner, step, held)
    asyncio.run(cancel())
    until(lambda: not any(lane.work is worker for lane in list(_threads._pool._lines)))
    assert worker.get_approval(AT).claimed is (retry_first or step == "claim")
    assert ([app.refund().status for _ in range(2)], app.runs) == (["done", "done"], [100])


@pytest.mark.parametrize("winner", [0, 1])
def test_two_tries_that_are_both_cancelled_leave_one_run(worker, person, winner):
    app = Shop("async", worker)
    app.refund()
    person.approve()
    attempts = [worker._attempts.begin(AT), worker._attempts.begin(AT)]
    worker._claim(attempts[winner], AT, REFUND, None, None)
    for attempt in attempts:
        attempt.give_back()
    assert ([app.refund().status for _ in range(2)], app.runs) == (["done", "done"], [100])


def test_slow_plain_tools_hold_up_no_other_call(worker):
    gate, all_running = AsyncGate(worker, approve=["refund"]), threading.Barrier(7, timeout=30)

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
        places = [replace(AT, call_id=f"call_{n}") for n in range(7)]
        return await asyncio.gather(
            *(gate.run(at, ("slow", {}), all_running.wait) for at in places)
        )

    assert sorted(result.value for result in asyncio.run(main())) == list(range(7))


def test_the_model_gets_the_reason_that_came_with_an_approval(mode, worker, person):
    app = Shop(mode, worker)
    app.refund()
    person.decide(Decision.approve(reason="Just this once."))
    told = 'A person approved this call. Reason: "Just this once."\n\n{"refunded": 100}'
    assert app.refund().message == app.refund().message == told


@pytest.mark.parametrize(
    ("approved_first", "now_allowed", "runs"),
    [(False, [ANN, BOB], [100]), (True, [ANN, BOB], [100]), (True, [BOB], [])],
)
def test_a_deploy_may_change_who_decides(any_worker, person, approved_first, now_allowed, runs):
    assert Shop("sync", any_worker, responders=[ANN]).refund().status == "pending"
    if approved_first:
        person.approve(responder=ANN)
    deployed = Shop("sync", any_worker, responders=now_allowed)
    if not approved_first:
        assert deployed.refund().status == "pending"
        person.approve(responder=BOB)
    assert (deployed.refund().status, deployed.runs) == ("done" if runs else "refused", runs)


def test_the_model_is_told_to_call_again_after_its_approval_expired(mode, worker, person, clock):
    app = Shop(mode, worker)
    app.refund()
    person.approve()
    clock.now += 3 * 86400
    assert (app.refund().message, app.runs) == (
        "Not run: the approval expired before the call could run. Call again to ask anew.",
        [],
    )


@pytest.mark.parametrize("tenants", [None, ["", "acme"], ["acme", "other"], ["acme"]])
def test_withdraw_all_with_no_tenant_never_misses_in_silence(worker, person, verifier, tenants):
    bearer = Workers(person.store).add("agent", tenants=tenants or [""])
    with (
        hosted(App(person.plane)) as url,
        RemoteWorker(url, bearer=bearer, verifier=verifier) as far,
    ):
        app = Shop("sync", far if tenants else worker)
        app.gate.run(replace(AT, tenant_id="acme"), REFUND, app.tool, wait=0)
        if tenants != ["acme"]:
            with pytest.raises(InvalidInputError, match="tenant_id: is needed"):
                app.gate.withdraw_all("c1")
        assert app.gate.withdraw_all("c1", None if tenants == ["acme"] else "acme") == 1


def test_withdraw_all_passes_over_another_credentials_request(worker, person, verifier):
    bearer = Workers(person.store).add("agent")
    worker.request_approval(theirs := replace(AT, call_id="theirs"), REFUND)
    with (
        hosted(App(person.plane)) as url,
        RemoteWorker(url, bearer=bearer, verifier=verifier) as far,
    ):
        (app := Shop("sync", far)).refund()
        assert app.gate.withdraw_all("c1") == 1
    assert [prompt.occurrence for prompt in person.calls()] == [theirs]


def test_an_allowance_for_a_tool_that_never_asks_stops_a_gate_at_set_up(worker, tmp_path):
    (path := tmp_path / "rules.toml").write_text(
        '[[approve]]\ntools = "deploy"\n[[allow]]\ntools = "refund"\nwhen.amount.at_most = 50\n'
    )
    with pytest.raises(InvalidInputError, match="'refund', but all the others would run"):
        Gate(worker, approve=load_rules(path))
