"""Running the app under uvicorn, to a clean end."""

import asyncio
import gc
import signal
import socket
from collections.abc import Callable

import uvicorn

from answerseal._errors import InvalidInputError
from answerseal.server._app import App


def run(
    app: App,
    listener: socket.socket,
    *,
    tls: tuple[str | None, str | None],
    on_ready: Callable[[], None],
    each_second: Callable[[], None] | None,
) -> None:
    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            on_ready()

        async def on_tick(self, counter: int) -> bool:
            if each_second and counter % 10 == 0:
                await asyncio.to_thread(each_second)
            return await super().on_tick(counter)

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app._end_streams()  # or uvicorn would wait for them
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,  # a request line can hold whatever a client put there
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=120,
        timeout_graceful_shutdown=10,
        ssl_certfile=tls[0],
        ssl_keyfile=tls[1],
    )
    try:
        config.load()
    except OSError:
        raise InvalidInputError("--tls-cert", "is not a PEM chain that matches its key") from None
    # Having stopped, uvicorn raises the signal again. A stop that was asked for is no failure.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    # Calls in flight outlive the default young generation, and would be scanned again and again.
    gc.freeze()
    gc.set_threshold(20_000)
    Server(config).run([listener])
