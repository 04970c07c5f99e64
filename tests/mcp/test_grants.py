"""A grant holds behind each middleware and proxy, for one caller and one server."""

import pytest

from answerseal import Decision
from answerseal._wire import grant_words
from answerseal.integrations._mcp.exchange import UnstartedError
from answerseal.integrations._mcp.guard import Guard
from tests.mcp.hosts import text
from tests.mcp.test_rules_everywhere import KINDS, guarding

RULES = '[[approve]]\ntools = ["refund"]\ngrant = { seconds = 600, any = ["note"] }'


@pytest.mark.parametrize("kind", KINDS)
def test_a_granted_call_runs_each_time_until_it_is_revoked(kind, office, portal, order):
    with guarding(kind, office, portal, RULES) as host:
        first = host.desk.start("refund", order=order)
        prompt = office.prompt(order)
        assert "this caller on this MCP server" in grant_words.lines(prompt.scopes)[-1].tail
        office.decide(order, grant=600, scopes=prompt.scopes)
        first.result()
        for note in {}, {}, {"note": "a"}:
            assert text(host.desk.call("refund", order=order, **note)) == "ran"
        assert len(host.ran) == 4

        office.plane.approvals.revoke_all_grants(conversation_id=None)
        last = host.desk.start("refund", order=order)
        office.prompt(order)
        assert len(host.ran) == 4
        office.decide(order)
        assert text(last.result()) == "ran"


def test_a_retry_of_a_call_that_never_started_needs_a_live_grant(
    office, portal, order, monkeypatch
):
    async def unstarted(*_):
        raise UnstartedError("the MCP server refused the token")

    with guarding("mcp", office, portal, RULES) as host:

        def fail_to_start():
            with monkeypatch.context() as patch:
                patch.setattr(Guard, "_run", unstarted)
                assert "same call again" in text(host.desk.call("refund", order=order))

        first = host.desk.start("refund", order=order)
        office.decide(order, grant=600, scopes=office.prompt(order).scopes)
        first.result()
        fail_to_start()
        assert text(host.desk.call("refund", order=order)) == "ran"

        fail_to_start()
        office.plane.approvals.revoke_all_grants(conversation_id=None)
        retry = host.desk.start("refund", order=order)
        office.decide(order, Decision.deny())
        assert (retry.result().is_error, len(host.ran)) == (True, 2)
