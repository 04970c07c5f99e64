"""The private folder of `answerseal up`, which other commands use when they are given no settings.

The hook reads this before every tool call, so it imports little.
"""

import json
import os
from typing import NamedTuple

from answerseal import InvalidInputError, _files

# If any of these is set, a command has settings of its own.
VARIABLES = tuple(
    f"ANSWERSEAL_{name}"
    for name in ("SERVER", "BEARER", "WORKER_BEARER", "KEYS", "KEYRING", "STORE", "WEB_STATE")
)

KEYRING, KEYS, STORE, STATE = "keyring.json", "jwks.json", "answerseal.db", "answerseal-web.db"
EDGE_KEY, EDGE_SECRET, WORKER_SECRET = "edge.json", "edge.secret", "worker.secret"
RULES = {"claude-code": "rules.toml", "mcp": "mcp-rules.toml"}  # by the starter that each begins as
LOCK, READY = "up.lock", "up.lock.ready"  # held from its start, and from when it listens
SETUP = "up.json"  # It is written last, so a folder without it is not finished.

NOT_RUNNING = "`answerseal up` is not running, so nobody can be asked. Start it in a terminal."


class Setup(NamedTuple):
    person: str
    server_port: int
    inbox_port: int

    @property
    def server(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"

    @property
    def inbox(self) -> str:
        return f"http://localhost:{self.inbox_port}"  # Passkeys do not work at an IP address.


class Home(NamedTuple):
    folder: str

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def has(self, name: str) -> bool:
        return os.path.lexists(self.path(name))

    def require(self, *names: str) -> None:
        for name in (name for name in names if not self.has(name)):
            remedy = "stop `answerseal up` if it is running, and start it again"
            raise InvalidInputError(
                "home", f"{_files.describe(self.path(name))} is missing; {remedy}"
            )

    @property
    def store_url(self) -> str:
        return f"sqlite:///{self.path(STORE)}"

    def setup(self) -> Setup:
        if not self.has(SETUP):
            problem = f"{_files.describe(self.folder)} is not set up; run `answerseal up`"
            raise InvalidInputError("home", problem)
        text = _files.read_text(self.path(SETUP), "home")
        try:
            setup = Setup(**json.loads(text))
            ports_fit = all(type(port) is int and 0 < port < 65536 for port in setup[1:])
            if ports_fit and isinstance(setup.person, str):
                return setup
        except (TypeError, ValueError, RecursionError):
            pass
        remedy = "delete that one file and run `answerseal up`, which keeps all else"
        raise InvalidInputError("home", f"{_files.describe(self.path(SETUP))} is damaged; {remedy}")

    def is_running(self) -> bool:
        from filelock import FileLock, Timeout

        try:
            with FileLock(self.path(READY), timeout=0.2, mode=0o600):
                return False
        except Timeout:
            return True


def usual() -> Home:
    """Raises `ModuleNotFoundError` without the `[local]` extra, unless the variable names it."""
    if not (folder := _files.setting("ANSWERSEAL_HOME")):
        import platformdirs

        folder = platformdirs.user_data_dir("answerseal", appauthor=False)
    return at(folder)


def at(folder: str) -> Home:
    return Home(os.path.abspath(os.path.expanduser(folder)))


def implied() -> Home | None:
    """The usual folder, if it has been set up and the environment holds no settings."""
    if any(map(_files.setting, VARIABLES)):
        return None
    try:
        home = usual()
    except ModuleNotFoundError:
        return None
    return home if home.has(SETUP) else None
