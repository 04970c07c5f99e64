"""The code in docs/mcp.md and docs/claude.md runs."""

import re

import pytest

from tests.mcp.hosts import text
from tests.mcp.test_guard import client_of
from tests.support import ROOT

MCP, CLAUDE = ((ROOT / "docs" / name).read_text("utf-8") for name in ("mcp.md", "claude.md"))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


@pytest.mark.parametrize(("number", "kind"), [(0, "mcp"), (1, "fastmcp")])
def test_the_middleware_examples_guard_a_server(number, kind, office, portal, order):
    exec(blocks(MCP, "python")[number], names := {"worker": office.worker})

    @names["server"].tool()
    def refund(order: str) -> str:
        return "refunded"

    with portal.wrap_async_context_manager(client_of(kind, names["server"])) as client:
        call = portal.start_task_soon(client.call_tool, "refund", {"order": order})
        office.decide(order)
        assert text(call.result()) == "refunded"


def test_the_sdk_example_makes_its_options(office):
    exec(*blocks(CLAUDE, "python"), names := {"worker": office.worker})
    assert names["options"].hooks["PreToolUse"]
