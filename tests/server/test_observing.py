"""What an operator sees: a log line for each refusal, metrics, and fresh checkpoints."""

import math

import pytest
from prometheus_client import CollectorRegistry, generate_latest

from answerseal import Decision
from answerseal.dialer import ApprovalDialer, CallError
from answerseal.server import App, _rates, _upkeep
from answerseal.server._logging import Throttle, trouble
from tests.service.helpers import ALICE, decide, place, prompt_at, refused
from tests.support import Clock
from tests.support.servers import get, hosted, serving, until

RESPOND = "ApprovalService/Respond"


@pytest.fixture
def lines(caplog, monkeypatch):
    """Gives the lines about refusals, once there are as many as are expected."""
    monkeypatch.setattr(trouble, "filters", [Throttle()])

    def refusals(count):
        until(lambda: len(found()) >= count)
        return found()

    def found():
        return [line for line in caplog.messages if line.startswith("refused")]

    return refusals


def test_a_wrong_bearer_token_or_responder_is_logged_without_secrets(site, lines, caplog, at, call):
    site.worker.request_approval(at, call, responders=[ALICE])
    site.worker.request_approval(other := place("other"), call)
    token, wrong = (prompt_at(site.plane.approvals, each).token for each in (at, other))
    reply = {"occurrence": at.to_dict(), "token": token, "decision": {"approve": {}}}
    edge = f"refused {RESPOND} on {at.id} from edge bot at 127.0.0.1"
    attempts = {
        f"refused {RESPOND} from an unknown caller at 127.0.0.1: unauthenticated": (
            reply,
            site.bearer[:-1],
        ),
        f"refused {RESPOND} from worker agent at 127.0.0.1: wrong_role": (
            reply,
            site.worker_bearer,
        ),
        f"{edge}: wrong_occurrence": (reply | {"token": wrong}, site.bearer),
        f"{edge}: not_allowed": (reply, site.bearer),
    }
    for count, (line, (message, bearer)) in enumerate(attempts.items(), 1):
        site.rpc(RESPOND, message, bearer=bearer)
        assert lines(count)[count - 1 :] == [line]
    for secret in site.bearer[:-1], site.worker_bearer, token, wrong:
        assert secret not in caplog.text


def test_what_the_connect_library_refuses_is_logged_too_and_no_path_is_quoted(site, lines):
    site.rpc(RESPOND, b"\xff\xff", headers={"Content-Type": "application/proto"})
    lines(1)
    site.rpc(f"ApprovalService/{site.bearer}", {})
    lines(2)
    site.rpc("Other%0Aforged/Line", {})
    lines(3)
    with ApprovalDialer(site.url, bearer=site.bearer) as dialer, refused("wrong_tenant", CallError):
        next(dialer.watch(conversation_id=None, tenant_id="another"))
    assert lines(4) == [
        f"refused {RESPOND} from edge bot at 127.0.0.1: invalid_argument",
        "refused an unknown RPC from edge bot at 127.0.0.1: http_404",
        "refused an unknown RPC from edge bot at 127.0.0.1: http_404",
        "refused ApprovalService/Watch from edge bot at 127.0.0.1: wrong_tenant",
    ]


def test_a_flood_of_refusals_is_counted_and_hides_no_other_line(site, lines, monkeypatch):
    clock = Clock()
    clock.monotonic = clock.__call__
    monkeypatch.setattr(_rates, "time", clock)
    for _ in range(120):
        site.rpc(RESPOND, {}, bearer=None)
    site.rpc(RESPOND, {})
    assert lines(51)[50:] == [f"refused {RESPOND} from edge bot at 127.0.0.1: invalid_input"]
    clock.now += 1
    site.rpc(RESPOND, {}, bearer=None)
    assert lines(52)[-1].endswith("unauthenticated (70 such lines were left out)")


def test_metrics_follow_replies_refusals_and_the_backlog_and_name_nobody(
    site, clock, call, monkeypatch
):
    monkeypatch.setattr(_upkeep, "BACKLOG_SECONDS", 0.05)
    registry, bearer = CollectorRegistry(), site.edges.add("acme-bot", tenants=["acme"])
    for name in "abc":
        site.worker.request_approval(at := place(name, tenant_id="acme"), call)
    clock.now += 90

    def value(name, **labels):
        return registry.get_sample_value(f"answerseal_{name}", labels)

    with (
        hosted(App(site.plane, metrics=registry), lifespan="on") as url,
        ApprovalDialer(url, bearer=bearer) as dialer,
    ):
        prompt = dialer.get(at)
        dialer.reply(prompt, Decision.deny())
        dialer.reply(prompt, Decision.approve())
        site.rpc("acme/acme", {}, bearer="acme", url=url)
        until(lambda: value("open_requests") == 2)
        assert value("oldest_open_request_seconds") == 90
        for status in "recorded", "already_decided":
            assert value("replies_total", kind="approval", status=status) == 1
        assert value("decision_seconds_sum", kind="approval", outcome="deny") == 90
        assert value("refusals_total", code="unauthenticated") == 1
        until(lambda: value("call_seconds_count", rpc=RESPOND) == 2)
        text = generate_latest(registry).decode()
        assert "acme" not in text
        assert at.id not in text
        site.store.close()
        until(lambda: math.isnan(value("open_requests")))
        until(lambda: value("upkeep_failures_total", task="endings"))


@pytest.mark.slow
def test_serve_keeps_its_metrics_on_a_loopback_port_of_their_own(tmp_path):
    with serving(tmp_path, "--metrics-port", 0) as server:
        assert get(f"{server.url}/metrics")[0] == 401
        assert server.metrics_url.startswith("http://127.0.0.1:")
        text = get(server.metrics_url)[1]
        assert 'answerseal_refusals_total{code="unauthenticated"} 1.0' in text
        assert "process_open_fds" in text


def test_a_change_is_checkpointed_unasked_and_a_burst_costs_few_signatures(site, call, monkeypatch):
    from answerseal.service import _checkpointing

    signed, sign = [], _checkpointing.sign_checkpoint
    monkeypatch.setattr(
        _checkpointing, "sign_checkpoint", lambda *args: signed.append(1) or sign(*args)
    )
    with hosted(App(site.plane), lifespan="on"):
        for n in range(30):
            site.worker.request_approval(place(str(n)), call)
            decide(site.plane, place(str(n)))
        until(lambda: "\n30\n" in (site.plane.log.latest() or ""))
    assert len(signed) < 10
