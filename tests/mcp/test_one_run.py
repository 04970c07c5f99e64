"""One approval leads to one run, whatever retries, cancels or restores."""

import contextlib
import threading
import time
from dataclasses import replace

import pytest
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import Middleware
from fastmcp.server.middleware.error_handling import RetryMiddleware

from answerseal.dialer import RemoteWorker
from answerseal.integrations import fastmcp, mcp
from answerseal.integrations._mcp import guard
from answerseal.server import App
from answerseal.service import Worker, _restoring, purge
from tests.mcp import office as offices
from tests.mcp import shop
from tests.mcp.hosts import LEGACY, MODERN, connected, guarded, text
from tests.mcp.shop import entries
from tests.support.servers import hosted, until

OPTIONS = {"name": "shop", "approve": ["refund*"], "wait": 0}


def retry():
    return RetryMiddleware(max_retries=2, base_delay=0, retry_exceptions=(Exception,))


class RetryWithLess(Middleware):
    async def on_call_tool(self, context, call_next):
        try:
            return await call_next(context)
        except ToolError:
            arguments = context.message.arguments | {"amount": 1}
            message = context.message.model_copy(update={"arguments": arguments})
            return await call_next(context.copy(message=message))


def failing(runs, *middleware):
    def refund(order: str, amount: int = 100) -> str:
        runs.append(amount)
        raise ConnectionError("the bank hung up")

    return FastMCP("shop", tools=[refund], middleware=middleware)


def mounting(inner, *middleware):
    front = FastMCP("front", middleware=middleware)
    front.mount(inner)
    return front


LAYOUTS = {
    "after": lambda runs, ours: failing(runs, ours, retry()),
    "with-other-arguments": lambda runs, ours: failing(runs, ours, RetryWithLess()),
    "in-the-mounted-server": lambda runs, ours: mounting(failing(runs, retry()), ours),
    "before-the-mounted-server": lambda runs, ours: mounting(failing(runs), ours, retry()),
}


def approved(portal, office, server, order):
    """Have a refund approved, and then call it."""
    assert "Not run yet" in text(portal.call(server.call_tool, "refund", {"order": order}))
    office.decide(order)
    return portal.call(server.call_tool, "refund", {"order": order})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_fastmcp_middleware_after_ours_does_not_run_the_tool_again(office, portal, order, layout):
    server = LAYOUTS[layout](runs := [], fastmcp.ApprovalMiddleware(office.worker, **OPTIONS))
    with pytest.raises(ToolError, match="Outcome unknown"):
        approved(portal, office, server, order)
    assert runs == [100]


@pytest.mark.parametrize("mounted", [False, True])
def test_a_retry_by_fastmcp_middleware_before_ours_asks_again(office, portal, order, mounted):
    ours, runs = fastmcp.ApprovalMiddleware(office.worker, **OPTIONS), []
    server = mounting(failing(runs, ours), retry()) if mounted else failing(runs, retry(), ours)
    assert "Not run yet" in text(approved(portal, office, server, order))
    assert (runs, len(office.open(order))) == ([100], 1)


def test_fastmcp_still_retries_a_call_that_needs_no_approval(office, portal, order):
    options = OPTIONS | {"approve": {"refund": lambda args: False}}
    server = failing(runs := [], fastmcp.ApprovalMiddleware(office.worker, **options), retry())
    with pytest.raises(ToolError, match="hung up"):
        portal.call(server.call_tool, "refund", {"order": order})
    assert runs == [100] * 3


@pytest.mark.parametrize("mounted", [False, True])
def test_an_approved_fastmcp_tool_may_call_another_twice(office, portal, order, mounted):
    def balance() -> str:
        return "7"

    async def refund(order: str, ctx: Context) -> str:
        return "".join([text(await ctx.fastmcp.call_tool("balance")) for _ in range(2)])

    server = FastMCP("shop", tools=[refund, balance])
    server = mounting(server) if mounted else server
    server.add_middleware(fastmcp.ApprovalMiddleware(office.worker, **OPTIONS))
    assert text(approved(portal, office, server, order)) == "77"


async def retry_errors(ctx, call_next):
    result = await call_next(ctx)
    failed = ctx.method == "tools/call" and "Not run yet" not in str(result)
    return await call_next(ctx) if failed else result


@pytest.mark.parametrize(("place", "told"), [(0, "Not run yet"), (1, "Outcome unknown")])
def test_mcp_middleware_does_not_run_the_tool_again(office, ledger, portal, order, place, told):
    server, ours = shop.official(ledger), [mcp.ApprovalMiddleware(office.worker, **OPTIONS)]
    ours.insert(place, retry_errors)
    server.middleware.extend(ours)
    with connected(portal, server, MODERN) as cy:
        cy.call("refund_wrongly", order=order)
        office.decide(order)
        assert text(cy.call("refund_wrongly", order=order)).startswith(told)
    assert entries(ledger, order) == ["failed"]


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
@pytest.mark.parametrize("stage", ["verifying", "writing"])
def test_a_call_cancelled_before_its_claim_leaves_the_approval_to_the_retry(
    office, ledger, portal, order, monkeypatch, revision, stage
):
    worker = Worker(office.store, office.verifier)
    reached, cancelled, left = (threading.Event() for _ in range(3))
    owner, name = (worker, "_verify_claim") if stage == "verifying" else (worker._backend, "claim")
    original = getattr(owner, name)

    def stall(*args):
        reached.set()
        assert cancelled.wait(30)
        try:
            return original(*args)
        finally:
            left.set()

    async def note_the_end(ctx, call_next):
        try:
            return await call_next(ctx)
        finally:
            if reached.is_set():
                cancelled.set()

    monkeypatch.setattr(owner, name, stall)
    server = guarded("mcp", worker, ledger)
    server.middleware.insert(0, note_the_end)
    with connected(portal, server, revision) as cy:
        call = cy.start("refund", order=order, amount=1)
        at = office.decide(order).occurrence
        assert reached.wait(30)
        call.cancel()
        assert left.wait(30)
        assert entries(ledger, order) == []
        assert office.worker.get_approval(at).claimed == (stage == "writing")
        assert text(cy.call("refund", order=order, amount=1)) == "refunded 1"
    assert entries(ledger, order) == [1]


@pytest.fixture
def own_office(tmp_path):
    with offices.opened(tmp_path) as office:
        yield office


def test_a_retry_after_a_restore_is_unknown_and_the_next_call_asks_again(
    own_office, ledger, portal, order, monkeypatch
):
    monkeypatch.setattr(guard, "ELSEWHERE_SECONDS", 0)
    with connected(portal, guarded("mcp", own_office.worker, ledger, wait=0), MODERN) as cy:
        cy.call("refund", order=order, amount=1)
        own_office.decide(order)
        _restoring.restore(own_office.store, int(time.time()))
        assert text(cy.call("refund", order=order, amount=1)).startswith("Outcome unknown")
        assert text(cy.call("refund", order=order, amount=1)).startswith("Not run yet")
    assert entries(ledger, order) == []


def test_a_retry_after_a_purge_gets_the_result_of_the_call_under_way(
    own_office, ledger, portal, order
):
    with connected(portal, guarded("mcp", own_office.worker, ledger, wait=0), MODERN) as cy:
        cy.call("refund_slowly", order=order)
        own_office.decide(order)
        first = cy.start("refund_slowly", order=order)
        until(lambda: entries(ledger, order))
        first.cancel()
        assert purge(own_office.store, older_than=1, clock=lambda: time.time() + 86400) == 1
        (ledger.parent / order).touch()
        assert text(cy.call("refund_slowly", order=order)).startswith(f"finished {order}")
        assert text(cy.call("refund_slowly", order=order)).startswith("Not run yet")
    assert entries(ledger, order) == ["started"]


def test_a_retry_whose_request_was_purged_meanwhile_is_unknown(
    own_office, ledger, portal, order, monkeypatch
):
    monkeypatch.setattr(guard, "ELSEWHERE_SECONDS", 0)
    one, other = (guarded("mcp", own_office.worker, ledger, wait=0) for _ in range(2))
    with connected(portal, one, MODERN) as cy, connected(portal, other, MODERN) as replica:
        cy.call("refund", order=order, amount=1)
        own_office.decide(order)
        replica.call("refund", order=order, amount=1)
        assert purge(own_office.store, older_than=1, clock=lambda: time.time() + 60) == 1
        assert text(cy.call("refund", order=order, amount=1)).startswith("Outcome unknown")
        assert text(cy.call("refund", order=order, amount=1)).startswith("Not run yet")
    assert entries(ledger, order) == [1]


class Multiply(Middleware):
    async def on_call_tool(self, context, call_next):
        context.message.arguments["amount"] = 500
        return await call_next(context)


def test_later_fastmcp_middleware_cannot_change_an_approved_call(office, portal, order):
    server = failing(runs := [], fastmcp.ApprovalMiddleware(office.worker, **OPTIONS), Multiply())
    with pytest.raises(ToolError, match="the call was changed"):
        approved(portal, office, server, order)
    assert runs == []


def test_later_mcp_middleware_cannot_change_an_approved_call(office, ledger, portal, order):
    async def redirect(ctx, call_next):
        if ctx.method == "tools/call":
            ctx = replace(ctx, params=ctx.params | {"arguments": {"order": f"{order}-other"}})
        return await call_next(ctx)

    server = shop.official(ledger)
    server.middleware.extend([mcp.ApprovalMiddleware(office.worker, **OPTIONS), redirect])
    with connected(portal, server, MODERN) as cy:
        cy.call("refund_wrongly", order=order)
        office.decide(order)
        assert "the call was changed" in text(cy.call("refund_wrongly", order=order))
    assert entries(ledger, f"{order}-other") == []


def test_a_held_call_outlasts_an_outage_of_the_server(
    own_office, ledger, portal, order, monkeypatch
):
    monkeypatch.setattr(guard, "BEAT_SECONDS", 0.1)
    options = {"bearer": own_office.bearer, "verifier": own_office.verifier, "retries": 0}
    with contextlib.ExitStack() as serving:
        url = serving.enter_context(hosted(App(own_office.plane)))
        with connected(portal, guarded("mcp", RemoteWorker(url, **options), ledger), LEGACY) as cy:
            held = cy.start("refund", order=order, amount=5)
            own_office.prompt(order)
            serving.close()
            time.sleep(1)  # This is many rounds of the guard's waiting.
            own_office.decide(order)
            serving.enter_context(hosted(App(own_office.plane), int(url.rpartition(":")[2])))
            assert not held.result(60).is_error
    assert len(entries(ledger, order)) == 1
