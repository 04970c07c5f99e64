"""Running the app under uvicorn, to a clean end."""

import asyncio
import gc
import logging
import signal
import socket
from collections.abc import Callable
from typing import Any

import uvicorn

from answerseal._errors import InvalidInputError
from answerseal.server._app import App
from answerseal.server._connections import IDLE_SECONDS, ClientConnections, connection_of, make_room
from answerseal.server._exchange import Message, Receive, Send
from answerseal.server._logging import Throttle

# These write a line for each malformed request, failed handshake or lost database connection.
_NOISY = "uvicorn.error", "asyncio", "psycopg.pool"


def run(
    app: App,
    listener: socket.socket,
    *,
    tls: tuple[str | None, str | None],
    on_ready: Callable[[], None],
    each_second: Callable[[], None] | None,
    on_stop: Callable[[], None] = lambda: None,
) -> None:
    """`on_stop` may block, and the server still answers meanwhile."""

    async def timed_app(scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        return await connection_of(scope).serve(app, scope, receive, send)

    def speak_http(state: dict[str, Any]) -> asyncio.Protocol:
        protocol: Callable[..., asyncio.Protocol] = config.http_protocol_class
        return protocol(config=config, server_state=server.server_state, app_state=state)

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup([])
            self.accepting = asyncio.create_task(connections.accept(listener, config.ssl))
            on_ready()

        async def on_tick(self, counter: int) -> bool:
            if self.accepting.done():
                self.accepting.result()  # A server that accepts nothing must not live on.
            if counter % 10 == 0:
                connections.drop_overdue()
                if each_second:
                    await asyncio.to_thread(each_second)
            return await super().on_tick(counter)

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            await asyncio.to_thread(on_stop)
            self.accepting.cancel()
            await asyncio.wait([self.accepting])
            app._end_streams()  # or uvicorn would wait for them
            await super().shutdown([listener])

    config = uvicorn.Config(
        timed_app,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,  # a request line can hold whatever a client put there
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=int(IDLE_SECONDS),
        timeout_graceful_shutdown=10,
        ssl_certfile=tls[0],
        ssl_keyfile=tls[1],
    )
    try:
        config.load()
    except OSError:
        raise InvalidInputError("--tls-cert", "is not a PEM chain that matches its key") from None
    for name in _NOISY:
        logging.getLogger(name).addFilter(Throttle())
    # Having stopped, uvicorn raises the signal again. A stop that was asked for is no failure.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    # Calls in flight outlive the default young generation, and would be scanned again and again.
    gc.freeze()
    gc.set_threshold(20_000)
    connections, server = ClientConnections(speak_http, make_room()), Server(config)
    server.run()
