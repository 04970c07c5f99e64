"""Real servers on loopback: an ASGI app on a thread, or `answerseal serve` as a process."""

import contextlib
import json
import socket
import subprocess
import sys
import threading
import time


def until(condition, seconds=30):
    """Wait for something that another thread or process will bring about."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def hosted(app, port=0, **config):
    import uvicorn

    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = {"lifespan": "off", "ws": "none", "timeout_graceful_shutdown": 0.05} | config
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
def serving(folder, *args):
    """`answerseal serve` in `folder`. Gives the process, with `url`; its log is in serve.log."""
    with open(folder / "serve.log", "ab") as log:
        process = subprocess.Popen(
            command("serve", "--port", 0, "--json", *args),
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=log,
        )
    with process:
        try:
            ready = json.loads(process.stdout.readline())
            assert ready["ok"], ready
            process.url = ready["url"]
            yield process
        finally:
            process.kill()
