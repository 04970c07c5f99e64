"""The real client against real servers: behind each middleware and proxy, on both revisions."""

import contextlib
from types import SimpleNamespace

import pytest
from mcp import MCPError, types

from answerseal import Decision
from tests.mcp.hosts import INBOX, LEGACY, MODERN, connected, hosting, text
from tests.mcp.shop import entries
from tests.support.servers import until

HOSTS = [
    pytest.param(
        (kind, revision), id=f"{kind}-{revision}", marks=() if kind == "mcp" else pytest.mark.slow
    )
    for kind in ("mcp", "fastmcp", "gateway", "stdio-proxy", "url-proxy")
    for revision in (LEGACY, MODERN)
]


@pytest.fixture(scope="module", params=HOSTS)
def host(request, office, ledger, portal):
    """Ann's client can do no more than call. Bob's can open pages and fill in forms."""
    (kind, revision), pages = request.param, []
    with contextlib.ExitStack() as stack:
        transport = stack.enter_context(hosting(kind, office, ledger))
        ann = stack.enter_context(connected(portal, transport("ann"), revision))
        bob = stack.enter_context(connected(portal, transport("bob"), revision, pages))
        yield SimpleNamespace(ann=ann, bob=bob, pages=pages, revision=revision)


def give_up(desk, ready, tool, **arguments):
    """Abandon a call once `ready` holds, as a client does at its time-out."""
    call = desk.start(tool, **arguments)
    until(ready)
    call.cancel()
    for _ in range(3):  # A cancellation has no reply, but these take the same way after it.
        desk.call("look_up", order="sync")


def test_a_call_waits_with_progress_and_runs_once_approved(host, office, ledger, order):
    progress = []
    call = host.ann.start("refund", order=order, amount=100, progress=progress)
    prompt = office.prompt(order)
    until(lambda: progress)
    assert progress[0][1] == f"Waiting for approval at {INBOX}/requests/{prompt.occurrence.id}"
    assert (prompt.call.name, prompt.call.args) == ("refund", {"order": order, "amount": 100})
    assert prompt.edit_schema["required"] == ["order", "amount"]
    assert entries(ledger, order) == []  # although the tool's hints call it read-only
    office.decide(order)
    result = call.result()
    assert (text(result), result.is_error) == ("refunded 100", False)
    assert result.structured_content == {"result": "refunded 100"}
    assert entries(ledger, order) == [100]


@pytest.mark.parametrize(
    ("decision", "told"),
    [
        (Decision.deny(reason="too much"), 'a person denied this call. Reason: "too much"'),
        (Decision.abort(reason="fraud"), 'Stop this task. Reason: "fraud"'),
        (Decision.approve(args={"amount": "lots"}), "the edit is invalid"),
    ],
    ids=["deny", "abort", "bad-edit"],
)
def test_a_refusal_is_told_and_the_call_can_be_asked_again(
    host, office, ledger, order, decision, told
):
    call = host.ann.start("refund", order=order, amount=100)
    office.decide(order, decision)
    assert call.result().is_error
    assert told in text(call.result())
    assert entries(ledger, order) == []
    again = host.ann.start("refund", order=order, amount=100)
    office.decide(order)
    assert text(again.result()) == "refunded 100"


def test_an_edit_runs_in_place_of_the_call_and_the_model_is_told(host, office, ledger, order):
    call = host.ann.start("refund", order=order, amount=100)
    office.decide(order, Decision.approve(args={"order": order, "amount": 60}))
    assert text(call.result()).startswith("refunded 60\nThe approver edited this call.")
    assert entries(ledger, order) == [60]


def test_a_retry_after_a_time_out_finds_the_request_and_runs_once(host, office, ledger, order):
    with pytest.raises(MCPError, match="timed out"):
        host.ann.call("refund", order=order, amount=100, timeout=0.3)
    progress = []
    retry = host.ann.start("refund", order=order, amount=100, progress=progress)
    until(lambda: progress)
    office.decide(order)  # There is just one request.
    assert text(retry.result()).startswith("refunded 100")
    assert (entries(ledger, order), office.open(order)) == ([100], [])


def test_an_approval_given_meanwhile_goes_to_its_caller_alone(host, office, ledger, order):
    progress = []
    give_up(host.ann, lambda: progress, "refund", order=order, amount=100, progress=progress)
    anns = office.decide(order)
    bobs = host.bob.start("refund", order=order, amount=100)
    assert office.prompt(order).occurrence.conversation_id != anns.occurrence.conversation_id
    assert entries(ledger, order) == []
    assert text(host.ann.call("refund", order=order, amount=100)) == "refunded 100"
    office.decide(order, Decision.deny())
    assert text(bobs.result()) == "Not run: a person denied this call."
    assert entries(ledger, order) == [100]


def test_a_denial_given_meanwhile_is_told_to_the_retry(host, office, order):
    progress = []
    give_up(host.ann, lambda: progress, "refund", order=order, amount=100, progress=progress)
    office.decide(order, Decision.deny())
    assert "denied" in text(host.ann.call("refund", order=order, amount=100))


def test_the_same_call_made_again_needs_a_new_approval(host, office, ledger, order):
    for runs in range(3):
        call = host.ann.start("refund", order=order, amount=100)
        office.prompt(order)
        assert entries(ledger, order) == [100] * runs
        office.decide(order)
        assert text(call.result()) == "refunded 100"


def test_a_client_that_gives_up_while_the_tool_runs_gets_its_result(host, office, ledger, order):
    def approved_and_started():
        return office.decide(order) and until(lambda: entries(ledger, order))

    give_up(host.ann, approved_and_started, "refund_slowly", order=order)
    (ledger.parent / order).touch()
    assert text(host.ann.call("refund_slowly", order=order)).startswith(f"finished {order}\nThis")
    assert (entries(ledger, order), office.open(order)) == (["started"], [])


def test_a_tool_that_fails_has_spent_its_approval(host, office, ledger, order):
    for runs in (1, 2):
        call = host.ann.start("refund_wrongly", order=order)
        office.decide(order)
        assert call.result().is_error
        assert entries(ledger, order) == ["failed"] * runs


def test_a_client_that_can_is_pointed_to_the_page(host, office, order):
    call = host.bob.start("refund", order=order, amount=100)
    page = f"{INBOX}/requests/{office.prompt(order).occurrence.id}"
    until(lambda: page in host.pages)
    assert not call.done()  # Opening the page approves nothing.
    office.decide(order)
    assert text(call.result()) == "refunded 100"
    assert host.pages.count(page) == 1


def test_one_approval_covers_the_tools_own_question_and_no_replay(host, office, ledger, order):
    if host.revision == LEGACY:  # It has no rounds, so all that a client can send is made-up state.
        forged = {"name": "refund", "arguments": {"order": order, "amount": 1}}
        params = types.CallToolRequestParams(**forged, input_responses={})
        call = host.bob.portal.start_task_soon(
            host.bob.client.session.send_request,
            types.CallToolRequest(params=params),
            types.CallToolResult,
        )
        office.decide(order, Decision.deny())
        assert (call.result().is_error, entries(ledger, order)) == (True, [])
        return
    tool = "refund_to_card", {"order": order}
    [ours] = host.bob.round(*tool).result().input_requests
    opened = {"input_responses": {ours: types.ElicitResult(action="accept")}}
    second = host.bob.round(*tool, **opened)
    office.decide(order)
    card = {"card": types.ElicitResult(action="accept", content={"card": "visa"})}
    answered = {"input_responses": card, "request_state": second.result().request_state}
    assert text(host.bob.round(*tool, **answered).result()) == "refunded to visa"
    for replayed in (opened, answered):
        replay = host.bob.round(*tool, **replayed)
        office.decide(order, Decision.deny())
        assert "denied" in text(replay.result())
    assert entries(ledger, order) == ["asked", "visa"]


def test_everything_else_passes_through(host, office, ledger, order):
    client, portal, progress = host.ann.client, host.ann.portal, []
    assert text(host.ann.call("look_up", order=order, progress=progress)) == f"found {order}"
    assert until(lambda: progress) == [(1, "half way")]
    assert portal.call(client.read_resource, "shop://hours").contents[0].text == "9 to 5"
    prompt = portal.call(client.get_prompt, "greet", {"name": "Cy"})
    assert prompt.messages[0].content.text == "Greet Cy."
    assert {"refund", "look_up"} < {tool.name for tool in portal.call(client.list_tools).tools}
    if host.revision == MODERN:
        assert MODERN in portal.call(client.session.send_discover, MODERN)["supportedVersions"]
    give_up(host.ann, lambda: entries(ledger, order), "look_up_slowly", order=order)
    until(lambda: entries(ledger, order) == ["started", "cancelled"])
    assert office.open(order) == []


def test_a_listing_while_a_call_waits_does_not_spoil_it(host, office, order):
    call = host.ann.start("refund", order=order, amount=100)
    office.prompt(order)
    host.ann.portal.call(host.ann.client.session.list_tools)
    office.decide(order)
    assert text(call.result()) == "refunded 100"
