"""The inbox in a real browser. Chromium has a virtual authenticator, and Firefox has none.

`audit` looks at a page at a desktop's and a phone's width, light and dark. Set
ANSWERSEAL_TEST_SCREENSHOTS to a folder to keep a picture of each.
"""

import contextlib
import os
import socket
from pathlib import Path

import pytest
from playwright.sync_api import expect

from answerseal.web import Person, _uvicorn
from tests.support.browser import chromium
from tests.support.npm import install_packages

AXE = Path(__file__).resolve().parent / "axe"
PICTURES = os.environ.get("ANSWERSEAL_TEST_SCREENSHOTS")
AUTHENTICATOR = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True}
AUTHENTICATOR |= {"hasUserVerification": True, "isUserVerified": True}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        install_packages(AXE)
        yield started


class Office(contextlib.ExitStack):
    """An inbox on localhost, and a browser with an authenticator of its own for each person."""

    def __init__(self, world, browser):
        super().__init__()
        self.world, self.browser, self.faults = world, browser, []
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.url = f"http://localhost:{listener.getsockname()[1]}"
        self.enter_context(_uvicorn.run(world.inbox(url=self.url), listener))

    def arrive(self, authenticator=AUTHENTICATOR):
        context = self.enter_context(self.browser.new_context())
        page = context.new_page()
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "console", lambda line: "Content Security" in line.text and self.faults.append(line)
        )
        page.on("request", lambda sent: sent.url.startswith(self.url) or self.faults.append(sent))
        page.devtools = context.new_cdp_session(page)
        page.devtools.send("WebAuthn.enable")
        page.device = page.devtools.send(
            "WebAuthn.addVirtualAuthenticator", {"options": authenticator}
        )
        return page

    def enrol(self, name, display_name=""):
        page = self.arrive()
        page.goto(self.world.people.invite(Person(name, display_name)))
        press(page, "Create a passkey")
        sees(page, "Your passkey is ready")
        return page

    def sign_in_again(self, page, name):
        """Without leaving the page, as a sign-in in another tab would."""
        secret = self.world.people._state.sign_in_again(name, self.url)
        [cookie] = page.context.cookies()
        page.context.add_cookies([cookie | {"value": secret}])

    def open(self, page, at):
        page.goto(f"{self.url}/requests/{at.id}")


@pytest.fixture
def office(world, browser):
    with Office(world, browser) as made:
        yield made
        assert made.faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def sees(page, words):
    expect(page.locator("main")).to_contain_text(words, use_inner_text=True)


def audit(page, name):
    page.evaluate((AXE / "node_modules" / "axe-core" / "axe.min.js").read_text("utf-8"))
    page.mouse.move(0, 0)
    expect(page.locator("[aria-disabled]")).to_have_count(0)
    for width, scheme in (375, "light"), (375, "dark"), (1200, "dark"), (1200, "light"):
        page.set_viewport_size({"width": width, "height": 700})
        page.emulate_media(color_scheme=scheme)
        if PICTURES:
            page.screenshot(path=Path(PICTURES, f"{name}-{width}-{scheme}.png"), full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        if (width == 375) == (scheme == "dark"):
            report = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")
            found = [(each["id"], each["nodes"][0]["html"]) for each in report["violations"]]
            assert report["passes"]
            assert found == [], (name, width, scheme)
