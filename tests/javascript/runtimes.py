"""Node, Chromium and workerd. Each runs probe.js, as a function from a line to a line."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

from tests.support import ROOT
from tests.support.browser import chromium
from tests.support.npm import TOOLS, bundle

PROBE = Path(__file__).with_name("probe.js").read_text("utf-8")
EXAMPLE = ROOT / "examples" / "round_trip"


@contextlib.contextmanager
def in_node(project):
    loop = """
    import { createInterface } from "node:readline";
    const lines = createInterface({ input: process.stdin });
    for await (const line of lines) console.log(await probe(line));
    """
    (project / "probe.js").write_text(PROBE + loop, "utf-8")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", "probe.js"], cwd=project, **pipes) as node:

        def exchange(line):
            print(line, file=node.stdin, flush=True)
            return node.stdout.readline()

        yield exchange


@contextlib.contextmanager
def in_chromium(project, origin="https://edge.example"):
    """The test serves the page itself, so nothing is sent to `origin`."""
    script = bundle(project, PROBE + "globalThis.probe = probe;")
    with chromium() as browser:
        page = browser.new_page()
        page.route("**/*", lambda route: route.fulfill(content_type="text/html", body=""))
        page.goto(origin)
        page.add_script_tag(content=script, type="module")
        page.wait_for_function("'probe' in globalThis")
        yield lambda line: page.evaluate("line => probe(line)", line)


@contextlib.contextmanager
def in_workerd(project):
    handler = "export default { fetch: async (r) => new Response(await probe(await r.text())) };"
    with worker(project, PROBE.replace("export async", "async") + handler) as url:
        connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=120)

        def exchange(line):
            with contextlib.closing(connection):
                connection.request("POST", "/", line)
                return connection.getresponse().read().decode()

        yield exchange


@contextlib.contextmanager
def worker(project, source, server=""):
    """`source` in workerd, with the example's settings, which hold no compatibility flag."""
    assert "compatibilityFlags" not in (EXAMPLE / "workerd.capnp").read_text("utf-8")
    shutil.copy(EXAMPLE / "workerd.capnp", project)
    (project / "bundle.js").write_text(bundle(project, source), "utf-8")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [TOOLS / "workerd", "serve", "workerd.capnp", f"-Shttp={listener.fileno()}"]
        options = {"env": os.environ | {"SERVER": server}, "pass_fds": [listener.fileno()]}
        process = subprocess.Popen(command, cwd=project, **options)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with process:
        try:
            yield url
        finally:
            process.kill()


def operations_of(exchange):
    """A function from an operation and its input to the reply."""
    return lambda operation, given: json.loads(
        exchange(json.dumps({"id": 1, "operation": operation, "input": given}))
    )
