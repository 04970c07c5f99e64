"""A store's SQLite connections, none of which may cross a fork.

SQLite remembers, for the whole process, which locks it holds on a file. A forked child inherits
that memory and not the locks. Any connection that the child then opens to the file runs unlocked,
and another process may delete the write-ahead log under it, with acknowledged writes inside.

- Before a fork, calls under way finish and every connection is closed. The parent opens new ones
  as it needs them, and the child can safely open a store of its own.
- If a connection crosses a fork all the same, the child is refused that file.
"""

import contextlib
import os
import sqlite3
import threading
from pathlib import Path
from weakref import WeakSet

from answerseal._worker.errors import StoreError

WAL_BYTES = 4 * 1024 * 1024  # A write-ahead log that is longer is due for a checkpoint.
_BUSY_SECONDS = 0.05  # Callers try again until their deadline.
_DRAIN_SECONDS = 5.0
_MOST_IDLE = 16

# It is held through a fork, and while a file is created.
_registry_lock = threading.Lock()
_registry: "WeakSet[SqliteConnections]" = WeakSet()


class SqliteConnections:
    """Connections to one file, which is created if it is missing."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._open: set[sqlite3.Connection] = set()
        self._idle: list[sqlite3.Connection] = []
        self._in_use = 0
        self._paused = False
        self._closed = False
        with _registry_lock:
            # Closing any descriptor of a file drops the process's locks on it. So no other
            # thread may connect to the file until this one is closed.
            with contextlib.suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            if any(other._crossed_a_fork(path) for other in _registry):
                raise StoreError(
                    "store_unavailable",
                    "this process was forked while its parent was using the same SQLite file; "
                    "close the store before forking, or start the process with `spawn`",
                )
            _registry.add(self)

    def connect(self) -> sqlite3.Connection:
        """A new connection. The caller must hold one from `take` until this one is closed."""
        connection = sqlite3.connect(
            f"{Path(self._path).as_uri()}?mode=rw",  # A file that has gone is not made anew.
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        # One damaged row must not fail the statement that reads it.
        connection.text_factory = lambda stored: stored.decode(errors="replace")
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # On macOS, fsync stops at the cache.
            connection.execute("PRAGMA secure_delete = ON")  # Free pages keep no purged text.
            connection.execute("PRAGMA wal_autocheckpoint = 0")  # The store makes checkpoints.
            connection.execute(f"PRAGMA journal_size_limit = {WAL_BYTES}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def take(self) -> sqlite3.Connection:
        with self._lock:
            while self._paused:
                self._changed.wait()
            if self._idle:
                connection = self._idle.pop()
            else:
                self._open.add(connection := self.connect())
            self._in_use += 1
            return connection

    def give_back(self, connection: sqlite3.Connection) -> None:
        with self._lock:
            self._in_use -= 1
            if self._closed or len(self._idle) >= _MOST_IDLE:
                self._discard(connection)
            else:
                self._idle.append(connection)
            if self._paused:
                self._changed.notify_all()

    def close(self) -> None:
        self._closed = True
        self._pause()
        self._resume()

    def _pause(self) -> None:
        """Hold back new calls, let those under way finish, and close what is idle."""
        with self._lock:
            self._paused = True
            self._changed.wait_for(lambda: not self._in_use, _DRAIN_SECONDS)
            while self._idle:
                self._discard(self._idle.pop())

    def _resume(self) -> None:
        with self._lock:
            self._paused = False
            self._changed.notify_all()

    def _discard(self, connection: sqlite3.Connection) -> None:
        connection.close()
        self._open.remove(connection)

    def _crossed_a_fork(self, path: str) -> bool:
        if self._pid == os.getpid() or not self._open:
            return False
        return os.path.exists(self._path) and os.path.samefile(self._path, path)


def _own() -> list[SqliteConnections]:
    return [connections for connections in _registry if connections._pid == os.getpid()]


def _before_fork() -> None:
    _registry_lock.acquire()
    for connections in _own():
        connections._pause()


def _after_fork_in_parent() -> None:
    for connections in _own():
        connections._resume()
    _registry_lock.release()


def _after_fork_in_child() -> None:
    global _registry_lock
    _registry_lock = threading.Lock()
    for connections in _registry:
        if connections._open:
            import ctypes

            # Even closing an inherited connection can damage the file. This reference is never
            # given up, so Python will not close them, even at exit.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(connections))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
