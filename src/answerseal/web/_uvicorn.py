"""Running an app under uvicorn while the main thread does something else."""

import contextlib
import signal
import socket
import threading
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp

from answerseal import AnswersealError, InvalidInputError


@contextlib.contextmanager
def run(
    app: ASGIApp, listener: socket.socket, tls_cert: str | None = None, tls_key: str | None = None
) -> Iterator[None]:
    """The app serves from the start of the block to its end."""
    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,  # A request line can hold whatever a client put there.
        server_header=False,
        timeout_graceful_shutdown=10,
        ssl_certfile=tls_cert,
        ssl_keyfile=tls_key,
    )
    try:
        config.load()
    except OSError:
        raise InvalidInputError("--tls-cert", "is not a PEM chain that matches its key") from None
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise AnswersealError("the web server did not start; its log has the cause")
            thread.join(0.02)
        yield
    finally:
        server.should_exit = True
        thread.join()


@contextlib.contextmanager
def stopping_on_signals() -> Iterator[None]:
    """SIGINT or SIGTERM ends the block. A stop that was asked for is no failure."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGTERM, before)
