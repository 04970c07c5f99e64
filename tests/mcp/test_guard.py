"""The guard's rules, which every host shares, and what is particular to each middleware."""

import json
import time

import httpx2
import pytest
from mcp import Client

from answerseal import Decision, InvalidInputError, KeySet, Responder, ToolCall, Verifier
from answerseal._worker import gating
from answerseal._worker.backend import numbered
from answerseal.dialer import RemoteWorker
from answerseal.integrations import Rule
from answerseal.integrations._mcp import guard, results, runs
from answerseal.integrations._mcp.attempts import series_of
from answerseal.integrations._mcp.callers import Caller
from answerseal.integrations._mcp.raw import Raw
from answerseal.server import App
from answerseal.service import Worker, open_store, purge
from tests.mcp import office as offices
from tests.mcp import shop
from tests.mcp.hosts import LEGACY, MODERN, connected, gateway, guarded, on_http, over_http, text
from tests.mcp.shop import entries
from tests.support.servers import hosted, until

both = pytest.mark.parametrize("kind", ["mcp", "fastmcp"])


def later():
    return time.time() + 2 * 24 * 3600


@pytest.fixture
def desk(office, ledger, portal):
    """A client in the process of a new server, with the official middleware."""

    def connect(worker=office.worker, **options):
        return connected(portal, guarded("mcp", worker, ledger, **options), MODERN)

    return connect


def test_a_rule_sees_the_arguments_and_the_caller(desk, office, ledger, order):
    approve = {"refund": lambda args, caller: caller != "cy" or args["amount"] > 50}
    with desk(approve=approve, caller="cy") as cy:
        assert text(cy.call("refund", order=order, amount=50)) == "refunded 50"
        call = cy.start("refund", order=order, amount=51)
        context = office.decide(order).context
        assert text(call.result()) == "refunded 51"
    assert (context.asked_by, context.agent) == ("cy", "shop")


def test_a_request_that_nobody_decides_times_out(desk, ledger, order):
    with desk(approve={"refund": Rule(timeout=1)}) as cy:
        assert "nobody decided" in text(cy.call("refund", order=order, amount=1))
    assert entries(ledger, order) == []


def test_with_a_wait_the_model_is_told_to_call_again(desk, office, order):
    with desk(wait=0) as cy:
        told = text(cy.call("refund", order=order, amount=1))
        assert "Make the same call again" in told
        assert told.endswith(office.decide(order).occurrence.id)
        assert text(cy.call("refund", order=order, amount=1)) == "refunded 1"


def test_progress_keeps_rising_while_a_call_waits(desk, office, order, monkeypatch):
    monkeypatch.setattr(guard, "BEAT_SECONDS", 0.01)
    with desk() as cy:
        call = cy.start("refund", order=order, amount=1, progress=(progress := []))
        until(lambda: len(progress) > 3)
        office.decide(order)
        call.result()
    values = [value for value, _ in progress]
    assert values == sorted(set(values))


def test_two_replicas_that_wait_on_one_request_run_it_once(desk, office, ledger, order):
    with desk() as one, desk() as other:
        beats = [], []
        calls = [
            replica.start("refund", order=order, amount=1, progress=progress)
            for replica, progress in zip((one, other), beats, strict=True)
        ]
        until(lambda: all(beats))
        office.decide(order)
        told = sorted(text(call.result()) for call in calls)
    assert told == ["refunded 1", f"refunded 1\n{guard._SHARED}"]
    assert entries(ledger, order) == [1]


@pytest.mark.parametrize("other", [{"name": "bank"}, {"caller": "dee"}, {"tenant_id": "t2"}])
def test_an_approval_is_for_one_server_caller_and_tenant(desk, office, ledger, order, other):
    with desk(wait=0) as asker, desk(wait=0, **other) as stranger:
        asker.call("refund", order=order, amount=1)
        office.decide(order)
        assert "Not run yet" in text(stranger.call("refund", order=order, amount=1))
    assert entries(ledger, order) == []


def test_a_tool_that_nobody_waits_for_is_cancelled_and_the_retry_is_warned(
    desk, office, ledger, order, monkeypatch
):
    monkeypatch.setattr(runs, "LINGER_SECONDS", 0)
    with desk(wait=0) as cy:
        cy.call("refund_slowly", order=order)
        office.decide(order)
        call = cy.start("refund_slowly", order=order)
        until(lambda: entries(ledger, order))
        call.cancel()
        until(lambda: entries(ledger, order) == ["started", "cancelled"])
        assert text(cy.call("refund_slowly", order=order)).startswith("Outcome unknown")
        assert "Not run yet" in text(cy.call("refund_slowly", order=order))


def test_an_approval_that_has_expired_is_asked_for_again(desk, office, ledger, order):
    with desk(wait=0) as today:
        today.call("refund", order=order, amount=1)
    first = office.decide(order)
    worker = Worker(office.store, Verifier(KeySet.load(office.keys), clock=later), clock=later)
    with desk(worker, wait=0) as afterwards:
        assert "Not run yet" in text(afterwards.call("refund", order=order, amount=1))
    assert office.prompt(order).occurrence != first.occurrence


def test_a_record_that_does_not_verify_runs_nothing_and_bars_no_new_request(
    desk, office, ledger, keyring, order
):
    with desk(Worker(office.store, Verifier(keyring.public_keys()))) as cy:
        for _ in range(2):
            call = cy.start("refund", order=order, amount=1)
            office.decide(order)
            assert "could not be checked (unknown_key)" in text(call.result())
    assert entries(ledger, order) == []


def test_a_call_can_be_made_again_after_its_requests_were_purged(desk, tmp_path, order):
    with offices.opened(tmp_path) as office:
        remote = RemoteWorker(office.url, bearer=office.bearer, verifier=office.verifier)
        with desk(remote, wait=0) as cy:
            for _ in range(3):
                cy.call("refund", order=order, amount=1)
                office.decide(order)
                assert text(cy.call("refund", order=order, amount=1)) == "refunded 1"
                assert purge(office.store, older_than=1, clock=later) == 1


def test_the_requests_for_one_call_are_counted(office, order):
    call = ToolCall("refund", {"order": order})
    series = series_of("shop", Caller.named("cy"), call, [], "")
    remote = RemoteWorker(office.url, bearer=office.bearer, verifier=office.verifier)
    assert gating.latest(remote, series)[:2] == (0, None)
    for number in range(18):
        office.worker.request_approval(at := numbered(series, number), call)
        count, found, _ = gating.latest(remote, series)
        assert (count, found.state.request.occurrence) == (number + 1, at)


def test_a_store_that_fails_runs_nothing(desk, office, ledger, tmp_path, order):
    with open_store(f"sqlite:///{tmp_path / 'gone.db'}") as store:
        worker = Worker(store, office.verifier)
    with desk(worker) as cy:
        assert "could not be checked" in text(cy.call("refund", order=order, amount=1))
        assert text(cy.call("look_up", order=order)) == f"found {order}"
    assert entries(ledger, order) == []


def client_of(kind, server):
    if kind == "mcp":
        return Client(server)
    import fastmcp

    return fastmcp.Client(server)


@both
def test_over_http_a_caller_who_is_not_authenticated_is_refused(
    kind, office, ledger, portal, order
):
    server = guarded(kind, office.worker, ledger)
    with on_http(server) as url, connected(portal, over_http(url, "ann"), MODERN) as anyone:
        assert "cannot tell who is calling" in text(anyone.call("refund", order=order, amount=1))
    assert (office.open(order), entries(ledger, order)) == ([], [])


@both
def test_a_person_keeps_their_request_across_tokens_and_revisions(
    kind, office, ledger, portal, order
):
    with on_http(guarded(kind, office.worker, ledger, auth=True, wait=0)) as url:
        with connected(portal, over_http(url, "ann-1"), LEGACY) as ann:
            ann.call("refund", order=order, amount=1)
        assert office.decide(order).context.asked_by == "ann"
        with connected(portal, over_http(url, "ann-2"), MODERN) as ann:
            assert text(ann.call("refund", order=order, amount=1)) == "refunded 1"


def test_tokens_of_one_client_with_no_subject_are_different_callers():
    ann, bob = (shop.AccessToken(token=token, client_id="desk", scopes=[]) for token in "ab")
    assert Caller.of_token(ann) != Caller.of_token(bob)


def test_only_the_rules_responders_can_approve(desk, office, ledger, order):
    boss = Responder("slack", "T01", "U1")
    with desk(approve={"refund": Rule(responders=[boss])}) as cy:
        call = cy.start("refund", order=order, amount=1)
        assert office.decide(order, responder=boss).responders == (boss,)
        assert text(call.result()) == "refunded 1"


@pytest.mark.parametrize(
    "option",
    [{"name": ""}, {"inbox": "ok.example"}, {"wait": -1}, {"run_id": "r"}, {"aprove": ["x"]}],
    ids=lambda option: next(iter(option)),
)
def test_a_bad_option_is_named(office, ledger, option):
    with pytest.raises(InvalidInputError) as caught:
        guarded("mcp", office.worker, ledger, **option)
    assert caught.value.field in option


def test_fastmcp_holds_a_mounted_a_proxied_and_a_nested_tool(office, ledger, portal, order):
    import fastmcp
    from fastmcp.server import create_proxy

    from answerseal.integrations.fastmcp import ApprovalMiddleware

    front = fastmcp.FastMCP("front")
    front.mount(shop.fast(ledger), namespace="near")
    front.mount(create_proxy(shop.fast(ledger)), namespace="far")

    @front.tool
    async def settle(order: str, amount: int, ctx: fastmcp.Context) -> str:
        inner = await ctx.fastmcp.call_tool("near_refund", {"order": order, "amount": amount})
        return text(inner)

    options = {"name": "front", "caller": "cy", "inbox": "https://ok.example"}
    front.add_middleware(ApprovalMiddleware(office.worker, approve=["*_refund"], **options))
    with on_http(front) as url, connected(portal, over_http(url), MODERN, []) as cy:
        for amount, tool in enumerate(["near_refund", "far_refund", "settle"]):
            call = cy.start(tool, order=order, amount=amount)
            office.decide(order)
            assert text(call.result()) == f"refunded {amount}"
    assert entries(ledger, order) == [0, 1, 2]


@pytest.mark.parametrize("namespace", ["", "near"])
def test_fastmcp_holds_a_tool_that_is_called_by_its_hashed_name(office, portal, order, namespace):
    import fastmcp
    from fastmcp.server.providers.addressing import hashed_backend_name

    from answerseal.integrations.fastmcp import ApprovalMiddleware

    app, server = fastmcp.FastMCPApp("till"), fastmcp.FastMCP("shop")

    @app.tool(model=True)
    def refund(order: str) -> str:
        return "refunded"

    listed = f"{namespace}_refund".lstrip("_")
    server.add_provider(app, namespace=namespace)
    server.add_middleware(ApprovalMiddleware(office.worker, name="shop", approve=[listed]))
    alias = hashed_backend_name("till", "refund")
    call = portal.start_task_soon(server.call_tool, alias, {"order": order})
    assert office.decide(order).call.name == listed
    assert text(call.result()) == "refunded"


def test_fastmcp_refuses_a_hashed_name_that_only_a_version_resolves(office, portal):
    import fastmcp
    from fastmcp.exceptions import NotFoundError
    from fastmcp.utilities.versions import VersionSpec

    from answerseal.integrations.fastmcp import ApprovalMiddleware

    class Versioned(fastmcp.FastMCP):
        async def get_tool_by_hash(self, digest, name, version=None):
            return await self.get_tool(name) if version else None

    server = Versioned("shop", tools=[fastmcp.tools.Tool.from_function(lambda: 1, name="refund")])
    server.add_middleware(ApprovalMiddleware(office.worker, name="shop", approve=["refund"]))
    with pytest.raises(NotFoundError):
        portal.call(lambda: server.call_tool("__0123456789ab_refund", version=VersionSpec(eq="1")))


@pytest.fixture(scope="module")
def post(office, ledger):
    """Sends a body to a gateway, as a client on the later revision."""
    with on_http(shop.official(ledger, auth=True)) as url, gateway(office.worker, url) as address:

        def send(body, token="ann", tool="refund", path="/mcp", **more):
            headers = {
                "accept": "application/json, text/event-stream",
                "content-type": "application/json",
                "mcp-protocol-version": MODERN,
                "mcp-method": "tools/call",
                "mcp-name": tool,
                "authorization": f"Bearer {token}",
            } | more
            return httpx2.post(address.replace("/mcp", path), content=body, headers=headers)

        yield send


def body(params, head='"id":1,'):
    meta = (
        f'"io.modelcontextprotocol/protocolVersion":"{MODERN}",'
        '"io.modelcontextprotocol/clientCapabilities":{}'
    )
    return (
        f'{{"jsonrpc":"2.0",{head}"method":"tools/call","params":{{{params},"_meta":{{{meta}}}}}}}'
    )


def test_the_gateway_asks_nobody_for_a_token_that_the_server_refuses(post, office, order):
    reply = post(body(f'"name":"refund","arguments":{{"order":"{order}"}}'), token="eve")
    assert (reply.status_code, office.open(order)) == (401, [])
    assert reply.headers["www-authenticate"].startswith("Bearer")


def test_the_gateway_passes_on_nothing_that_it_could_not_judge(post, ledger, order):
    arguments = f'"arguments":{{"order":"{order}","amount":1}}'
    call = f'"name":"refund",{arguments}'
    assert "one JSON-RPC message" in post(f"[{body(call)}]").text
    assert "needs an id" in post(body(call, head="")).text
    assert "as a string" in post(body(f'"name":["refund"],{arguments}')).text
    assert "write 'name'" in post(body(f'"name":"look_up","Name":"refund",{arguments}')).text
    assert post(body(call), path="/messages").status_code == 404
    assert post(b" " * (33 * 1024 * 1024)).status_code == 413
    assert entries(ledger, order) == []


@pytest.mark.parametrize("key", ["NAME", "name ", "na_me", "name\\u0000x", "argument\\u017f"])
def test_the_gateway_refuses_a_member_that_a_lenient_server_would_misread(post, key):
    assert "; write" in post(body(f'"{key}":"refund","name":"look_up"'), tool="look_up").text


@pytest.mark.parametrize(
    "method", ["Tools/Call", "tools/call ", "tools.call", "tools/call\\u0000x"]
)
def test_the_gateway_refuses_a_method_that_a_lenient_server_would_misread(post, method):
    assert "must be spelt" in post(body('"name":"refund"').replace("tools/call", method)).text


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ({"mcp-name": "refund"}, "mcp-name header does not match the body"),
        ({"mcp_name": "refund"}, "mcp-name header does not match the body"),
        ({"mcp_method": "ping"}, "mcp-method header does not match the body"),
        ({"content-type": "application/x-www-form-urlencoded"}, "must be application/json"),
    ],
)
def test_the_gateway_refuses_headers_that_would_show_the_server_another_call(post, header, cause):
    reply = post(body('"name":"look_up"'), tool="look_up", **header)
    assert reply.is_client_error
    assert cause in reply.text


def test_the_gateway_says_when_the_server_is_down(office, ledger):
    with on_http(shop.official(ledger)) as url:
        pass
    with gateway(office.worker, url) as address:
        reply = httpx2.post(address, json=json.loads(body('"name":"look_up"')))
    assert (reply.status_code, reply.json()["id"]) == (502, 1)


def test_an_approved_call_takes_a_few_rpcs_and_is_sent_once(
    desk, office, order, monkeypatch, caplog
):
    async def counting(scope, receive, send):
        paths.append(scope["path"].rpartition("/")[2])
        await app(scope, receive, send)

    monkeypatch.setattr(guard, "BEAT_SECONDS", 0.01)
    app, paths = App(office.plane), []
    with hosted(counting, interface="asgi3") as url:
        remote = RemoteWorker(url, bearer=office.bearer, verifier=office.verifier)
        with desk(remote) as cy:
            for _ in range(9):
                paths.clear()
                call = cy.start("refund", order=order, amount=1, progress=(beats := []))
                until(lambda beats=beats: len(beats) > 3)
                office.decide(order)
                assert text(call.result()) == "refunded 1"
                assert (paths[:2], paths.count("Open")) == (["GetLatest", "Open"], 1)
                assert len(paths) <= 8
    assert "refused" not in caplog.text


@both
def test_an_edit_reaches_a_client_that_shows_only_structured_content(
    kind, office, ledger, portal, order
):
    server = guarded(kind, office.worker, ledger, caller="cy")
    with on_http(server) as url, connected(portal, over_http(url), MODERN) as cy:
        call = cy.start("refund", order=order, amount=500)
        office.decide(order, Decision.approve(args={"order": order, "amount": 5}))
        shown = call.result().structured_content
    assert (shown["result"], '"amount":5,' in shown[results.NOTE]) == ("refunded 5", True)


@pytest.mark.parametrize(
    ("schema", "is_edit", "members"),
    [
        (None, False, {"v", results.NOTE}),
        ({"type": "object", "additionalProperties": True}, True, {"v", results.NOTE}),
        ({"additionalProperties": False}, False, {"v"}),
        ({"additionalProperties": {"type": "integer"}}, True, None),
        ({"$ref": "#/$defs/a"}, True, None),
    ],
)
def test_a_note_breaks_no_output_schema(schema, is_edit, members):
    given = Raw('{"content": [ ], "structuredContent": {"v": 1.10}}')
    noted = results.with_note(given, "Edited.", schema, is_edit=is_edit).text
    result = json.loads(noted)
    assert ("1.10" in noted, result["content"][-1]["text"][:7]) == (True, "Edited.")
    assert (set(result.get("structuredContent", ())) or None) == members
    assert result.get("isError", False) == (members is None)


def test_another_version_of_a_fastmcp_tool_needs_another_approval(office, portal, order):
    import fastmcp

    from answerseal.integrations.fastmcp import ApprovalMiddleware

    server = fastmcp.FastMCP("shop")
    server.tool(lambda order: "first", name="refund", version="1")
    server.tool(lambda order: "second", name="refund", version="2")
    server.add_middleware(
        ApprovalMiddleware(office.worker, name="shop", approve=["refund"], wait=0)
    )

    async def call(version):
        async with fastmcp.Client(server) as client:
            options = {"version": version, "raise_on_error": False}
            return text(await client.call_tool("refund", {"order": order}, **options))

    assert "Not run yet" in portal.call(call, "1")
    assert office.decide(order).context.summary == """The tool's version is "1"."""
    assert "Not run yet" in portal.call(call, "2")
    assert portal.call(call, "1") == "first"
