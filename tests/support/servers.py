"""Real servers on loopback: an ASGI app on a thread, `answerseal serve`, and nginx."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from tests.support import need


def run(folder, *args, typed="", **environment):
    options = {"cwd": folder, "env": os.environ | environment, "timeout": 120}
    return subprocess.run(command(*args), input=typed, text=True, capture_output=True, **options)


def until(condition, seconds=30):
    """Wait for something that another thread or process will bring about."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def without_upkeep(app):
    """For a test that makes each round of upkeep itself."""
    app._upkeep.jobs.clear()
    return app


@contextlib.contextmanager
def hosted(app, port=0, **config):
    import uvicorn

    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = {"lifespan": "off", "ws": "none", "timeout_graceful_shutdown": 0.05} | config
    if config["lifespan"] == "off" and hasattr(app, "_upkeep"):
        without_upkeep(app)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, **config))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    until(lambda: server.started)
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join(30)


def command(*args):
    return [sys.executable, "-m", "answerseal", *map(str, args)]


@contextlib.contextmanager
def serving(folder, *args, files=None):
    """`answerseal serve` in `folder`. Gives the process, with `url`; its log is in serve.log.

    `files` is its limit on open files.
    """
    limited = ["sh", "-c", f'ulimit -n {files} && exec "$@"', "sh"] if files else []
    with open(folder / "serve.log", "ab") as log:
        process = subprocess.Popen(
            limited + command("serve", "--port", 0, "--json", *args),
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=log,
        )
    with process:
        try:
            ready = json.loads(process.stdout.readline())
            assert ready["ok"], ready
            process.url, process.metrics_url = ready["url"], ready.get("metrics_url")
            yield process
        finally:
            process.kill()


def get(url, timeout=60):
    """The status and body of a GET, which goes through no proxy of the environment's."""
    address, _, path = url.removeprefix("http://").partition("/")
    with contextlib.closing(http.client.HTTPConnection(address, timeout=timeout)) as connection:
        connection.request("GET", f"/{path}")
        response = connection.getresponse()
        return response.status, response.read().decode()


def connect(url):
    return socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), timeout=60)


@contextlib.contextmanager
def nginx(site, port):
    """nginx with its defaults, and with `site` as the directives of its one server."""
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    need(program, "nginx")
    url = f"http://127.0.0.1:{port}"
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    with tempfile.TemporaryDirectory(prefix="answerseal-nginx-") as folder:
        os.chmod(folder, 0o755)  # Started by root, its worker runs as another user.
        Path(folder, "nginx.conf").write_text(
            "daemon off; pid nginx.pid; events {} http { access_log off;"
            + "".join(f" {kind}_temp_path {kind};" for kind in kinds)
            + f" server {{ listen 127.0.0.1:{port};\n{site}\n}} }}"
        )

        def is_listening():
            assert process.poll() is None, Path(folder, "error.log").read_text()
            with contextlib.suppress(OSError), connect(url):
                return True

        options = "-p", folder, "-c", "nginx.conf", "-e", "error.log"
        with subprocess.Popen([program, *options]) as process:
            try:
                until(is_listening)
                yield url
            finally:
                process.terminate()
