"""A real Chromium and a real Firefox, which call no service of their own."""

import contextlib
import os
import shutil
import socket

from playwright.sync_api import sync_playwright

from tests.support import need

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program, "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@contextlib.contextmanager
def firefox(folder):
    """The system's own build, which Playwright cannot drive. Gives Mozilla's own client."""
    from marionette_driver.marionette import Marionette

    program = shutil.which("firefox-esr") or shutil.which("firefox")
    need(program, "firefox")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    quiet = {"network.dns.disabled": True, "network.proxy.type": 0}
    options = {"headless": True, "prefs": quiet, "gecko_log": str(folder / "firefox.log")}
    client = Marionette(bin=os.path.realpath(program), port=port, app="fxdesktop", **options)
    try:
        client.start_session()
        yield client
    finally:
        client.cleanup()
