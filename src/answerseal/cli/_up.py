"""`answerseal up`: the server and the web inbox in one process, for one person on one machine."""

import contextlib
import json
import logging
import os
import socket
import threading
import time
import webbrowser

import click

from answerseal import InvalidInputError, KeySet, Verifier, printable
from answerseal.cli import _home
from answerseal.cli._home import Home, Setup
from answerseal.cli._listening import listen
from answerseal.cli._output import emit, json_option, keep_output_private, needs_extra
from answerseal.cli._store_options import load_store

_INBOX_PORT, _SERVER_PORT = 8421, 8422
_LOOPBACK = "127.0.0.1"


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"The inbox's port, which is remembered. At first {_INBOX_PORT}; 0 takes a free one.",
)
@click.option("--no-browser", is_flag=True, help="Only print the link that signs you in.")
@json_option
def up(port: int | None, no_browser: bool) -> None:
    """Run a server and an inbox for yourself, and open the inbox.

    The first run makes all that they need, in a private folder, or in ANSWERSEAL_HOME. While it
    runs, running it again gives a new link to sign in with.
    """
    with needs_extra("local"):
        from filelock import FileLock, Timeout

        import answerseal.web  # noqa: F401
        from answerseal.cli import _home_setup

        home = _home.usual()
    keep_output_private()
    _home_setup.claim_folder(home)
    try:
        lock = FileLock(home.path(_home.LOCK), mode=0o600).acquire(timeout=1)
    except Timeout:
        return _join(home, port, no_browser)
    with lock:
        return _run(home, port, no_browser)


def _join(home: Home, port: int | None, no_browser: bool) -> None:
    if not home.is_running():
        raise InvalidInputError("up", "is starting in another process; try again in a moment")
    setup = home.setup()
    home.require(*_home.RULES.values(), _home.WORKER_SECRET)
    if port not in (None, 0, setup.inbox_port):
        problem = f"`answerseal up` is already running at {setup.inbox}; stop it first"
        raise InvalidInputError("--port", problem)
    _announce(home, setup, no_browser, is_running=True)


def _run(home: Home, port: int | None, no_browser: bool) -> None:
    from filelock import FileLock

    from answerseal import server
    from answerseal.cli import _home_setup
    from answerseal.cli._publishing import Publisher
    from answerseal.server import _uvicorn
    from answerseal.service import ControlPlane
    from answerseal.service._control_plane import parts_of
    from answerseal.signing import EdgeKey, Keyring, Signer
    from answerseal.signing._storage import write_secret
    from answerseal.web import _uvicorn as web_uvicorn
    from answerseal.web._app import LocalApp

    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    _home_setup.check_nothing_is_lost(home)
    known = home.setup() if home.has(_home.SETUP) else None
    last = known or Setup(_home_setup.login_name(), _SERVER_PORT, _INBOX_PORT)
    is_new = set(os.listdir(home.folder)) <= {_home.LOCK}

    with contextlib.ExitStack() as stack, contextlib.ExitStack() as inbox_stack:
        front = stack.enter_context(_inbox_listener(last.inbox_port if port is None else port))
        back = stack.enter_context(_server_listener(last.server_port))
        setup = Setup(last.person, back.getsockname()[1], front.getsockname()[1])

        store = load_store(home.store_url, create=True, quiet=True)
        store.check_original()
        if (made := list(_home_setup.complete(home, store))) and not is_new:
            _say(f"Made what was missing in {home.folder}, and kept the rest: {', '.join(made)}.")
        if known and not home.has(_home.STATE):
            _say(f"{_home.STATE} has gone. Add any passkeys and notification addresses again.")
        plane = ControlPlane(store, Signer(Keyring.load(home.path(_home.KEYRING))))
        keys = parts_of(plane).keys
        keys.check_active()
        publisher = Publisher(keys.public, home.path(_home.KEYS))
        inbox = LocalApp(
            setup.server,
            bearer=_home_setup.read_secret(home, _home.EDGE_SECRET),
            verifier=Verifier(KeySet.load(home.path(_home.KEYS))),
            edge_key=EdgeKey.load(home.path(_home.EDGE_KEY)),
            url=setup.inbox,
            state=home.path(_home.STATE),
        )

        def on_ready() -> None:
            inbox_stack.enter_context(web_uvicorn.run(inbox, front))
            if setup != known:
                write_secret(home.path(_home.SETUP), json.dumps(setup._asdict()), overwrite=True)
            stack.enter_context(FileLock(home.path(_home.READY), mode=0o600))
            _tell_of_moves(known or setup, setup)
            _announce(home, setup, no_browser, is_running=False)

        _uvicorn.run(
            server.App(plane),
            back,
            tls=(None, None),
            on_ready=on_ready,
            each_second=publisher,
            on_stop=inbox_stack.close,
        )


def _inbox_listener(port: int) -> socket.socket:
    try:
        return listen(_LOOPBACK, port)
    except InvalidInputError as error:
        remedy = "Stop what uses that port, or choose another with --port"
        raise InvalidInputError("--port", f"{error.problem}. {remedy}") from None


def _server_listener(port: int) -> socket.socket:
    """Nobody types this port, because commands read it from the folder. So any other will do."""
    try:
        return listen(_LOOPBACK, port)
    except InvalidInputError:
        return listen(_LOOPBACK, 0)


def _tell_of_moves(old: Setup, new: Setup) -> None:
    if old.server != new.server:
        _say(f"Port {old.server_port} is taken, so the server has moved to {new.server}.")
        _say("Restart any `answerseal mcp-proxy` that was running.")
    if old.inbox != new.inbox:
        _say(f"The inbox has moved from {old.inbox}, and a passkey works only where it was added.")
        _say("Run `answerseal hook install` again, so that Claude Code shows the new address.")


def _announce(home: Home, setup: Setup, no_browser: bool, *, is_running: bool) -> None:
    from answerseal.web import Person
    from answerseal.web._state import InboxState

    state = InboxState(home.path(_home.STATE), time.time)
    state.add(Person(setup.person))
    link = f"{setup.inbox}/welcome#{state.new_link(setup.person, setup.inbox)}"
    data = {"ok": True, "server": setup.server, "inbox": setup.inbox, "sign_in": link}
    lines = [
        f"`answerseal up` is already running, at {setup.inbox}"
        if is_running
        else f"Your inbox is at {setup.inbox}",
        f"This link signs you in, once: {link}",
    ]
    if not is_running:
        lines += [
            "",
            "Leave this running. In another terminal, guard an agent:",
            "  answerseal hook install                            for Claude Code",
            "  answerseal mcp-proxy --approve TOOL -- COMMAND     for an MCP server",
            f"Your keys and rules are in {home.folder}. Ctrl-C stops.",
        ]
    emit(data | {"home": home.folder, "already_running": is_running}, *lines)
    if not no_browser:
        # Some launchers return only when the browser is closed.
        opening = threading.Thread(target=webbrowser.open, args=(link,), daemon=True)
        opening.start()
        opening.join(5 if is_running else 0)


def _say(text: str) -> None:
    click.echo(printable(text), err=True)
