"""A tab that does the same few things in Chromium and in Firefox. Each waits until it can."""

import contextlib

from tests.support.servers import until
from tests.web import office


class ChromiumTab:
    def __init__(self, page):
        self.page, self.goto = page, page.goto

    def url(self):
        return self.page.url

    def sees(self, words):
        office.sees(self.page, words)

    def click(self, xpath):
        self.page.locator(f"xpath={xpath}").filter(visible=True).click(timeout=90_000)

    def type(self, xpath, text):
        self.page.locator(f"xpath={xpath}").fill(text)


class FirefoxTab:
    def __init__(self, client):
        self.client, self.goto, self.url = client, client.navigate, client.get_url

    def sees(self, words):
        self._with("//main", lambda main: words in main.text)

    def click(self, xpath):
        self._with(f"{xpath}[not(@aria-disabled)]", lambda element: element.click() or True)

    def type(self, xpath, text):
        self._with(xpath, lambda box: box.clear() or box.send_keys(text) or True)

    def _with(self, xpath, use):
        from marionette_driver import errors

        def attempt():
            with contextlib.suppress(errors.StaleElementException):
                found = self.client.find_elements("xpath", xpath)
                return any(element.is_displayed() and use(element) for element in found)

        until(attempt, 90)


def press(tab, name):
    tab.click(f"//button[normalize-space() = '{name}']")


def follow(tab, words):
    tab.click(f"//a[contains(., '{words}')]")
