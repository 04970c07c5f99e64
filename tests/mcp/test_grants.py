"""A grant holds behind each middleware and proxy, for one caller and one server."""

import pytest

from answerseal._wire import grant_words
from tests.mcp.hosts import text
from tests.mcp.test_rules_everywhere import KINDS, guarding

RULES = '[[approve]]\ntools = ["refund"]\ngrant = { seconds = 600, any = ["note"] }'


@pytest.mark.parametrize("kind", KINDS)
def test_a_granted_call_runs_each_time_until_it_is_revoked(kind, office, portal, order):
    with guarding(kind, office, portal, RULES) as host:
        first = host.desk.start("refund", order=order)
        prompt = office.prompt(order)
        assert "one caller to this one MCP server" in grant_words.lines(prompt.scopes)[-1].tail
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
