"""From an empty home folder to a call that is approved in the page, in Chromium and in Firefox."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import Client, StdioServerParameters
from playwright.sync_api import expect

from tests.local.conftest import PYTHON
from tests.local.tabs import ChromiumTab, FirefoxTab, follow, press
from tests.support.browser import chromium, firefox
from tests.web import office

pytestmark = pytest.mark.slow

SHOP = """
from mcp.server import MCPServer
shop = MCPServer("shop")
@shop.tool()
def refund(amount: int) -> str:
    return f"Refunded {amount}."
shop.run()
"""


@pytest.fixture(params=["chromium", "firefox"])
def tab(request, tmp_path):
    if request.param == "firefox":
        with firefox(tmp_path) as client:
            yield FirefoxTab(client)
    else:
        with chromium() as browser:
            yield ChromiumTab(browser.new_page())


def refund_through_the_proxy(user, progress):
    async def note(_value, _total, message):
        progress.append(message)

    async def call():
        words = [*user.program[1:], "mcp-proxy", "--approve", "refund", "--", PYTHON, "-c", SHOP]
        proxy = StdioServerParameters(command=PYTHON, args=words, env=user.env, cwd=user.project)
        async with Client(proxy) as client, asyncio.timeout(120):
            result = await client.call_tool("refund", {"amount": 100}, progress_callback=note)
        return result.content[0].text

    return asyncio.run(call())


def test_the_hook_and_the_proxy_before_and_after_a_restart(user, tab):
    for flags in ("--port", 0), ():
        with user.up(*flags) as ready, ThreadPoolExecutor() as pool:
            if flags:
                tab.goto(ready["sign_in"])
                assert user.run("hook", "install").returncode == 0
            else:
                tab.goto(ready["inbox"])  # The port and the sign-in have both lasted.
            tab.sees("Nothing is waiting")

            with user.hook("Bash", command="git push") as hook:
                follow(tab, "git push")
                tab.sees("It may push, publish or delete.")
                assert hook.stderr.readline() == f"Waiting for approval at {tab.url()}\n"
                press(tab, "Approve")
                output = json.loads(hook.communicate(timeout=60)[0])["hookSpecificOutput"]
            assert (hook.returncode, output["permissionDecision"]) == (0, "allow")
            tab.sees("The agent has taken this approval")

            result = pool.submit(refund_through_the_proxy, user, progress := [])
            follow(tab, "Next request")
            tab.sees("amount")
            press(tab, "Approve")
            assert result.result() == "Refunded 100."
            assert f"Waiting for approval at {tab.url()}" in progress
        assert user.said == ""

    with ThreadPoolExecutor() as pool:
        refused = pool.submit(refund_through_the_proxy, user, []).result()
    assert "`answerseal up` is not running" in refused


def test_editing_answering_and_aborting(user, tab):
    with user.up("--port", 0) as ready:
        tab.goto(ready["sign_in"])
        tab.sees("Nothing is waiting")
        (rules := user.house / "edits.toml").write_text(
            '[[approve]]\ntools=["*"]\nallow_edits=true'
        )
        assert user.run("hook", "install", "--rules", rules).returncode == 0
        for steps, told in [
            (["Edit first", "Review changes", "Approve with changes"], '"content":"one\\nthree"'),
            (["Abort", "Abort the turn"], "A person stopped this turn"),
        ]:
            with user.hook("Write", file_path="a.txt", content="one\ntwo") as hook:
                tab.goto(hook.stderr.readline().split()[-1])
                for step in steps:
                    press(tab, step)
                    if step == "Edit first":
                        tab.type("//textarea[@data-label = 'content']", "one\nthree")
                assert told in hook.communicate(timeout=60)[1]

        asked = "ask", "Where?", "--option", "EU", "--option", "US", "--call-id", "1"
        assert user.run(*asked).returncode == 0
        tab.goto(ready["inbox"])
        follow(tab, "Where?")
        tab.click("//label[contains(., 'US')]")
        press(tab, "Send answer")
        tab.sees("Answered by you")
        assert user.run(*asked, "--wait").stdout == "US\n"


def test_the_link_works_once_and_a_passkey_signs_in_too(user):
    with user.up("--port", 0) as ready, chromium() as browser:
        page, other = browser.new_page(), browser.new_page()
        devtools = page.context.new_cdp_session(page)
        devtools.send("WebAuthn.enable")
        devtools.send("WebAuthn.addVirtualAuthenticator", {"options": office.AUTHENTICATOR})
        page.goto(ready["sign_in"])
        expect(page).to_have_url(ready["inbox"] + "/")
        other.goto(ready["sign_in"])
        office.sees(other, "This link has been used")

        page.goto(ready["inbox"] + "/account")
        office.press(page, "Add a passkey")
        office.sees(page, "Your passkey is ready")
        office.press(page, "Sign out")
        office.sees(page, "Run answerseal up in a terminal")
        office.press(page, "Sign in with a passkey")
        office.sees(page, "Nothing is waiting")
        assert "passkeys" in json.loads(user.run("web", "entry", "ann").stdout)
