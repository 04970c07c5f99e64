"""Deadlines for calls to PostgreSQL.

A server that is paused keeps its sockets open and answers keep-alives, and its own time-outs do
not run. So a thread here shuts down the socket of any call that outlives its deadline. The call
then fails as if the server had gone away.
"""

import contextlib
import math
import socket
import threading
import time
from typing import Any

import psycopg

_TICK_SECONDS = 0.1
_LINGER_TICKS = 50


class Watchdog:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._deadlines: dict[psycopg.Connection[Any], float] = {}
        self._last_deadline = math.inf
        self._running = False
        self._idle_ticks = 0

    def watch(self, connection: psycopg.Connection[Any], deadline: float) -> None:
        with self._lock:
            self._deadlines[connection] = deadline
            self._idle_ticks = 0
            if not self._running:
                threading.Thread(target=self._run, name="answerseal-watchdog", daemon=True).start()
                self._running = True

    def release(self, connection: psycopg.Connection[Any]) -> bool:
        """Stop watching, and tell whether the connection was left whole."""
        with self._lock:
            return self._deadlines.pop(connection, None) is not None

    def end_all_by(self, deadline: float) -> None:
        self._last_deadline = deadline

    def _run(self) -> None:
        while self._running_on():
            time.sleep(_TICK_SECONDS)

    def _running_on(self) -> bool:
        with self._lock:
            now = time.monotonic()
            for connection, deadline in list(self._deadlines.items()):
                if now >= min(deadline, self._last_deadline) and _cut(connection):
                    del self._deadlines[connection]
            self._idle_ticks = 0 if self._deadlines else self._idle_ticks + 1
            self._running = self._idle_ticks < _LINGER_TICKS
            return self._running


def _cut(connection: psycopg.Connection[Any]) -> bool:
    with contextlib.suppress(psycopg.Error, OSError):
        number = connection.fileno()
        with socket.fromfd(number, socket.AF_INET, socket.SOCK_STREAM) as copy:
            # If libpq has closed the descriptor meanwhile, the number may be another file's.
            if connection.fileno() == number:
                copy.shutdown(socket.SHUT_RDWR)
                return True
    return False
