"""Both proxies before a server on HTTP that redirects, forgets, refuses or dies."""

import asyncio
import contextlib
import json
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from starlette.responses import RedirectResponse, Response, StreamingResponse

from answerseal._gate.steps import UNKNOWN
from answerseal.integrations._mcp import guard
from answerseal.integrations._mcp.callers import Caller
from answerseal.integrations._mcp.gateway import Gateway
from tests.mcp.wire import DONE, HEADERS, WebParrot, call, proxied, told
from tests.support.servers import hosted

RAN = DONE.replace("ID", "1")


@pytest.fixture
def server():
    server = WebParrot()
    with contextlib.ExitStack() as server.running:
        server.url = server.running.enter_context(hosted(server, interface="asgi3"))
        yield server


@pytest.fixture
def post(office, server, monkeypatch):
    """Posts to a gateway, as a client that follows redirects. It waits for no decision."""
    monkeypatch.setattr(guard, "ELSEWHERE_SECONDS", 0)
    guarded = guard.Guard(office.worker, {"approve": ["refund"]}, name="shop", inbox=None, wait=0)
    app = Gateway(guarded, f"{server.url}/mcp", Caller.named("cy"), allowed_hosts=["shop.example"])
    with hosted(app, interface="asgi3") as url:
        yield lambda body, **headers: httpx2.post(
            f"{url}/mcp", content=body, headers=HEADERS | headers, follow_redirects=True
        )


def last(response):
    return response.text.strip().rpartition("data: ")[2]


def approved(office, post, order, **headers):
    assert "Not run yet" in post(call(1, order=order), **headers).text
    office.decide(order)


def on_the_call(response):
    return lambda request, body: response if b'"refund"' in body else None


def test_a_redirect_takes_no_client_round_the_proxy(office, server, post, order):
    moved = RedirectResponse(f"{server.url}/mcp/", 307)
    server.trouble = lambda request, _: moved if request.url.path == "/mcp" else None
    assert (reply := post(call(1, "look_up"))).history == []
    assert last(reply) == RAN
    approved(office, post, order)
    assert server.calls() == []
    assert (last(post(call(1, order=order))), len(server.calls())) == (RAN, 1)


@pytest.mark.parametrize(("status", "host"), [(307, "localhost"), (302, "127.0.0.1")])
def test_a_redirect_that_is_not_safe_to_follow_is_an_error(server, post, status, host):
    moved = RedirectResponse(server.url.replace("127.0.0.1", host) + "/other", status)
    server.trouble = lambda request, _: moved if request.url.path == "/mcp" else None
    for body in call(1), '{"id":1,"method":"ping"}':
        reply = post(body)
        assert "give the proxy its final --url" in reply.json()["error"]["message"]
        assert ("location" in reply.headers, server.heard) == (False, [])


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "evil.example"}, 421),
        ({"host": "192.0.2.1:80"}, 421),
        ({"origin": "http://evil.example"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "localhost:1", "origin": "http://[::1]:5173"}, 200),
        ({"host": "Shop.example", "origin": "https://shop.example"}, 200),
    ],
)
def test_the_proxy_checks_host_and_origin_itself(server, post, headers, status):
    reply = post(call(1, "look_up"), **headers)
    assert (reply.status_code, bool(server.heard)) == (status, status == 200)
    assert ("--allow-host" in reply.text) == (status != 200)


@pytest.mark.parametrize("header", ["cookie", "x-environment"])
def test_an_approval_is_for_the_headers_that_may_choose_an_account(office, post, order, header):
    approved(office, post, order, **{header: "a", "traceparent": "1"})
    assert "Not run yet" in post(call(1, order=order), **{header: "b"}).text
    assert last(post(call(1, order=order), **{header: "a", "traceparent": "2"})) == RAN


async def cut_off():
    yield ": working\n\n"
    raise ConnectionError


@pytest.mark.parametrize("how", ["cut off", "ended", "502"])
def test_a_server_that_dies_in_a_tool_leaves_its_outcome_unknown(office, server, post, order, how):
    approved(office, post, order)
    stream = StreamingResponse(
        cut_off() if how == "cut off" else [], media_type="text/event-stream"
    )
    server.trouble = on_the_call(Response(status_code=502) if how == "502" else stream)
    assert told(last(post(call(1, order=order)))).startswith(UNKNOWN)
    server.trouble = on_the_call(None)
    assert told(last(post(call(1, order=order)))) == UNKNOWN
    assert "Not run yet" in post(call(1, order=order)).text
    assert server.calls() == []


@pytest.mark.parametrize(("status", "remedy"), [(404, "connect again"), (401, "renew the token")])
def test_a_call_that_the_server_turned_away_keeps_its_approval_for_one_run(
    office, server, post, order, status, remedy
):
    server.sessions |= {"old", "new"}
    approved(office, post, order)
    server.trouble = lambda _, body: None if b"tools/list" in body else Response(status_code=status)
    with ThreadPoolExecutor() as pool:
        replies = pool.map(
            lambda _: post(call(1, order=order), **{"mcp-session-id": "old"}), range(4)
        )
        assert all(remedy in told(last(reply)) for reply in replies)
    server.trouble = on_the_call(None)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: post(call(1, order=order), **{"mcp-session-id": "new"}), range(4)))
    assert len(server.calls()) == 1


@pytest.mark.parametrize("status", [400, 401, 404])
def test_a_tool_that_fails_with_such_a_status_has_spent_its_approval(
    office, server, post, order, status
):
    def trouble(request, body):
        runs.extend([body] * (b'"refund"' in body))
        return on_the_call(Response("the checkout session has no email", status))(request, body)

    server.sessions.add("live")
    approved(office, post, order)
    runs, server.trouble = [], trouble
    for _ in range(3):
        post(call(1, order=order), **{"mcp-session-id": "live"})
    assert len(runs) == 1


def test_a_cancellation_counts_while_the_tools_are_still_being_listed(office, server, post, order):
    async def slowly():
        listing.set()
        await asyncio.sleep(30)
        yield ""

    listing, token = threading.Event(), {"authorization": "Bearer t"}
    server.trouble = lambda *_: StreamingResponse(slowly(), media_type="text/event-stream")
    with ThreadPoolExecutor() as pool:
        held = pool.submit(post, call(1, order=order), **token)
        assert listing.wait(30)
        server.trouble = lambda *_: None
        post('{"method":"notifications/cancelled","params":{"requestId":1}}', **token)
        assert (held.result().text, office.open(order)) == ("", [])


def test_a_stream_that_the_server_closes_early_is_resumed(office, server, post, order):
    def trouble(request, body):
        if b'"refund"' in body:
            ids.append(json.dumps(json.loads(body)["id"]))
            return Response("id: 7\nretry: 10\ndata:\n\n", media_type="text/event-stream")
        if request.headers.get("last-event-id") == "7":
            events = f"id: 8\ndata: {DONE.replace('ID', ids[0])}\n\n"
            return Response(events, media_type="text/event-stream")
        return None

    approved(office, post, order)
    ids, server.trouble = [], trouble
    assert (last(post(call(1, order=order))), len(ids)) == (RAN, 1)


@pytest.mark.parametrize("last_page", [{}, {"nextCursor": ""}])
def test_an_empty_cursor_leads_to_the_next_page(server, post, last_page):
    def trouble(request, body):
        if (message := json.loads(body))["method"] != "tools/list":
            return None
        first = {"tools": [{"name": "refund"}], "nextCursor": ""}
        page = (
            {"tools": [{"name": "later"}], **last_page} if "cursor" in message["params"] else first
        )
        return Response(json.dumps({"id": message["id"], "result": page}))

    server.trouble = trouble
    assert last(post(call(1, "later"))) == RAN


@pytest.mark.slow
def test_a_session_that_is_forgotten_while_a_person_decides_is_opened_anew(office, server, order):
    with proxied(office, "--url", server.url) as line:
        line.greet()
        line.send(call(1, order=order))
        office.prompt(order)
        server.sessions.clear()
        office.decide(order)
        assert line.read() == RAN
        server.sessions.clear()
        busy = Response('{"id":null,"error":{"code":1,"message":"busy"}}')
        server.trouble = lambda _, body: busy if b'"initialize"' in body else None
        assert "opens no other" in line.ask(call(1, "look_up"))
        server.trouble = lambda *_: None
        line.send(call(1, "look_up"))
        line.send(call(2, "look_up"))
        assert {json.loads(line.read())["id"] for _ in range(2)} == {1, 2}
    assert (len(server.calls()), server.greetings) == (1, 3)


@pytest.mark.slow
def test_a_server_that_is_down_at_the_approval_spends_nothing(office, server, order):
    with proxied(office, "--url", server.url) as line:
        line.send(call(1, order=order))
        office.prompt(order)
        server.running.close()
        office.decide(order)
        assert "cannot be reached" in told(line.read())
        assert "cannot be reached" in line.ask(call(2, "look_up"))
        with hosted(server, int(server.url.rpartition(":")[2]), interface="asgi3"):
            assert line.ask(call(1, order=order)) == RAN


@pytest.mark.slow
def test_a_bearer_for_this_machine_goes_through_no_other_proxy(office, server):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"http://127.0.0.1:{other.getsockname()[1]}"
        names = "HTTP_PROXY", "http_proxy", "ALL_PROXY", "HTTPS_PROXY"
        environment = dict.fromkeys(names, address) | {"NO_PROXY": "", "no_proxy": ""}
        flags = "--url", server.url, "--header", "Authorization: Bearer t"
        with proxied(office, *flags, **environment) as line:
            assert line.ask(call(1, "look_up")) == RAN
        assert select.select([other], [], [], 0)[0] == []
