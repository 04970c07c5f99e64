"""`answerseal mcp-proxy` as a process, with a remote worker."""

import contextlib
import json
import subprocess
import sys

import pytest
from mcp import MCPError

from answerseal import Decision, Responder
from answerseal.policy import Approver, Policy
from answerseal.signing import EdgeKey, EdgeSigner
from tests.cli.shell import run
from tests.mcp import shop
from tests.mcp.hosts import (
    FLAGS,
    LEGACY,
    MODERN,
    SHOP,
    connected,
    on_http,
    over_http,
    text,
    through_proxy,
)
from tests.mcp.shop import entries
from tests.support.servers import command, until

slow = pytest.mark.slow
revisions = pytest.mark.parametrize("revision", [LEGACY, MODERN])


@contextlib.contextmanager
def proxy(office, *arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    started = command("mcp-proxy", *arguments)
    with subprocess.Popen(started, env=office.environment(), **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def killable(office, ledger):
    """A proxy whose server first notes the id of its parent process, which is the proxy."""
    script = f'echo $PPID > "{office.folder}/pid"; exec "$@"'
    return through_proxy(office, *FLAGS, "--", "sh", "-c", script, "sh", *SHOP, ledger)


def kill(office):
    subprocess.run(["sh", "-c", 'kill -KILL "$(cat pid)"'], cwd=office.folder, check=True)


@slow
@revisions
def test_a_request_outlives_a_proxy_that_is_killed_while_the_call_waits(
    revision, office, ledger, portal, order
):
    with connected(portal, killable(office, ledger), revision) as desk:
        call = desk.start("refund", order=order, amount=100)
        office.prompt(order)
        kill(office)
        assert call.exception() is not None
    office.decide(order)
    assert entries(ledger, order) == []
    with connected(portal, killable(office, ledger), revision) as desk:
        assert text(desk.call("refund", order=order, amount=100)) == "refunded 100"
    assert (entries(ledger, order), office.open(order)) == ([100], [])


@slow
def test_after_a_proxy_is_killed_while_the_tool_runs_the_retry_is_warned(
    office, ledger, portal, order
):
    with connected(portal, killable(office, ledger), MODERN) as desk:
        call = desk.start("refund_slowly", order=order)
        office.decide(order)
        until(lambda: entries(ledger, order))
        kill(office)
        assert call.exception() is not None
    with connected(portal, killable(office, ledger), MODERN) as desk:
        assert text(desk.call("refund_slowly", order=order)).startswith("Outcome unknown")
    assert entries(ledger, order).count("started") == 1


@slow
def test_a_rules_file_with_a_policy_guards_a_server_that_never_sees_the_secret(
    office, ledger, portal, order, tmp_path
):
    key, people = EdgeKey.generate(), [Responder("slack", "T01", name) for name in ("ann", "bob")]
    approvers = [Approver(who.external_id, vouched=[(key.public_key(), who)]) for who in people]
    (tmp_path / "two.json").write_text(Policy(approvers, 2).to_json())
    rules = tmp_path / "rules.toml"
    rules.write_text('[[approve]]\ntools = ["refund"]\npolicy = "two.json"\n')
    transport = through_proxy(office, "--rules", rules, "--", *SHOP, ledger, SHOP_KEY="kept")
    with connected(portal, transport, MODERN) as desk:
        call = desk.start("refund", order=order, amount=100)
        for who in people:
            prompt = office.prompt(order)
            assert entries(ledger, order) == []
            vote = EdgeSigner(key).sign_vote(
                prompt.occurrence, prompt.call, Decision.approve(), who
            )
            office.plane.approvals.vote(prompt.occurrence, vote, prompt.token)
        assert text(call.result()) == "refunded 100"
        environment = text(desk.call("environment"))
    assert json.loads(environment)["SHOP_KEY"] == "kept"
    assert office.bearer not in environment


@slow
def test_a_misspelt_name_in_a_rules_file_stops_the_tool(office, ledger, portal, order, tmp_path):
    (rules := tmp_path / "rules.toml").write_text('[[approve]]\ntools = ["refnud"]\n')
    transport = through_proxy(office, "--rules", rules, "--", *SHOP, ledger)
    with connected(portal, transport, MODERN) as desk, pytest.raises(MCPError, match="refnud"):
        desk.call("refund", order=order, amount=100)
    assert entries(ledger, order) == []
    assert "'refnud' matches no tool" in (office.folder / "proxy.log").read_text()


@slow
@pytest.mark.parametrize(
    ("server", "code", "cause"),
    [
        ((sys.executable, "-c", "pass"), 1, b"has ended"),
        (("no-such-server",), 2, b"no-such-server"),
    ],
)
def test_the_proxy_ends_when_there_is_no_server(office, server, code, cause):
    with proxy(office, "--approve", "refund", "--", *server) as process:
        assert process.wait(60) == code
        assert cause in process.stderr.read()


@slow
def test_two_credentials_for_one_url_share_no_approval(office, ledger, portal, order):
    with on_http(shop.official(ledger, auth=True)) as url:
        flags = (*FLAGS, "--wait", 0, "--url", url, "--header", "Authorization: Bearer ${TOKEN}")
        for user in shop.USERS:
            with connected(portal, through_proxy(office, *flags, TOKEN=user), MODERN) as desk:
                assert "Not run yet" in text(desk.call("refund", order=order, amount=1))
            office.decide(order)
    assert entries(ledger, order) == []


@slow
@revisions
def test_with_a_port_it_serves_http(revision, office, ledger, portal, order):
    with (
        on_http(shop.official(ledger, auth=True)) as url,
        proxy(office, *FLAGS, "--url", url, "--port", 0) as process,
    ):
        address = process.stdout.readline().split()[-1].decode()
        with connected(portal, over_http(address, "ann"), revision) as ann:
            call = ann.start("refund", order=order, amount=100)
            office.decide(order)
            assert text(call.result()) == "refunded 100"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--approve a", "as a COMMAND"),
        ("--approve a --url http://localhost/mcp shop", "as a COMMAND"),
        ("shop", "give --approve or --rules"),
        ("--approve a --rules r.toml shop", "cannot go with --rules"),
        ("--approve a --port 0 shop", "need --url"),
        ("--approve a --url localhost:80", "must be a URL"),
        ("--approve a --url http://localhost/mcp --header s3cret", "'Name: value'"),
        ("--approve a --url http://localhost/mcp --header A:${UNSET}", "not set"),
        ("--approve a --url http://shop.invalid/mcp --header A:s3cret", "--allow-plain-http"),
        ("--approve a --url http://a:s3cret@shop.invalid/mcp", "--allow-plain-http"),
        ("--approve a --url http://shop.invalid/mcp --port 0", "--allow-plain-http"),
        ("--approve a --allow-host shop.example shop", "needs --port"),
        ("--approve a --inbox ok.example shop", "web inbox's address"),
    ],
)
def test_a_mistake_in_the_flags_is_named(office, monkeypatch, arguments, cause):
    for name, value in office.environment().items():
        monkeypatch.setenv(name, value)
    result = run("mcp-proxy", *arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert "s3cret" not in result.stderr


@slow
def test_a_tool_that_runs_as_the_client_leaves_may_finish(office, ledger, order):
    with proxy(office, *FLAGS, "--", *SHOP, ledger) as process:
        greeting = {"protocolVersion": LEGACY, "capabilities": {}}
        greeting["clientInfo"] = {"name": "desk", "version": "1"}
        for message in (
            {"id": 0, "method": "initialize", "params": greeting},
            {"method": "notifications/initialized"},
            {
                "id": 1,
                "method": "tools/call",
                "params": {"name": "refund_slowly", "arguments": {"order": order}},
            },
        ):
            process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        process.stdin.flush()
        office.decide(order)
        until(lambda: entries(ledger, order))
        process.stdin.close()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(3)
        (ledger.parent / order).touch()
        assert f"finished {order}".encode() in process.stdout.read()


@slow
def test_a_proxy_on_a_port_answers_its_waiting_calls_as_it_stops(office, ledger, portal, order):
    with (
        on_http(shop.official(ledger, auth=True)) as url,
        proxy(office, *FLAGS, "--url", url, "--port", 0) as process,
        connected(
            portal, over_http(process.stdout.readline().split()[-1].decode(), "ann"), MODERN
        ) as ann,
    ):
        call = ann.start("refund", order=order, amount=100)
        office.prompt(order)
        process.terminate()
        assert "did not run this call" in str(call.exception())
