"""Making the folder of `answerseal up`. Each step adds what is missing, and replaces nothing."""

import contextlib
import getpass
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files

from answerseal import InvalidInputError, _files
from answerseal.cli import _home
from answerseal.cli._home import Home
from answerseal.server import Edges, Workers
from answerseal.server._credentials import hash_secret
from answerseal.service._keys import refuse_a_stranger
from answerseal.service._store import OpenStore
from answerseal.service._store.credentials import Credentials
from answerseal.signing import EdgeKey, Keyring
from answerseal.signing._storage import write_secret

_EDGE, _WORKER = "up-inbox", "up-guards"  # the names of its credentials
_OWN_NAMES = (
    *(_home.KEYRING, _home.KEYS, _home.STORE, _home.STATE, _home.EDGE_KEY, _home.EDGE_SECRET),
    *(_home.WORKER_SECRET, *_home.RULES.values(), _home.LOCK, _home.SETUP),
)


def claim_folder(home: Home) -> None:
    """Make the folder, or make it private. One that holds other things is left alone."""
    shown = _files.describe(home.folder)
    try:
        os.makedirs(home.folder, mode=0o700, exist_ok=True)
        names = sorted(os.listdir(home.folder))
        others = [name for name in names if not name.lstrip(".").startswith(_OWN_NAMES)]
        if others and not (home.has(_home.SETUP) or home.has(_home.RULES["mcp"])):
            problem = f"{shown} holds other files, such as {_files.describe(others[0])}"
            raise InvalidInputError("ANSWERSEAL_HOME", f"{problem}; name a new or an empty folder")
        os.chmod(home.folder, 0o700)
    except OSError as error:
        raise InvalidInputError("home", f"cannot use {shown}: {error.strerror}") from None


def check_nothing_is_lost(home: Home) -> None:
    """A new key or an empty store would hide that the old one has gone."""
    for name in (_home.KEYRING, _home.STORE, _home.EDGE_KEY) if home.has(_home.SETUP) else ():
        if not home.has(name):
            raise _lost(home, name)


def _lost(home: Home, name: str) -> InvalidInputError:
    remedy = "Put it back, or move the whole folder away to start afresh. Nothing was changed"
    return InvalidInputError("home", f"{_files.describe(home.path(name))} is missing. {remedy}")


def complete(home: Home, store: OpenStore) -> Iterator[str]:
    """Make what is missing, and give the name of each file that was."""
    if not home.has(_home.KEYRING):
        if store.signers.in_use() or home.has(_home.KEYS):
            raise _lost(home, _home.KEYRING)
        Keyring.generate().save(home.path(_home.KEYRING))
        yield _home.KEYRING
    refuse_a_stranger(store, Keyring.load(home.path(_home.KEYRING)))
    if not home.has(_home.EDGE_KEY):
        if home.has(_home.EDGE_SECRET):
            raise _lost(home, _home.EDGE_KEY)
        EdgeKey.generate().save(home.path(_home.EDGE_KEY))
        yield _home.EDGE_KEY

    edge_key = EdgeKey.load(home.path(_home.EDGE_KEY)).public_key()
    add_edge = partial(Edges(store).add, _EDGE, public_key=edge_key, provider="web")
    add_worker = partial(Workers(store).add, _WORKER)
    yield from _secret(home, _home.EDGE_SECRET, store.edges, _EDGE, add_edge)
    yield from _secret(home, _home.WORKER_SECRET, store.workers, _WORKER, add_worker)

    for starter, name in _home.RULES.items():
        if not home.has(name):
            text = (files("answerseal._rules") / "starters" / f"{starter}.toml").read_text("utf-8")
            write_secret(home.path(name), text.rstrip("\n"), overwrite=False)
            yield name


def _secret(
    home: Home, file: str, table: Credentials, name: str, register: Callable[[], str]
) -> Iterator[str]:
    if not home.has(file):
        table.revoke(name, int(time.time()))  # Its secret is lost, if it ever had one.
        write_secret(home.path(file), register(), overwrite=False)
        yield file
    held = table.with_secret(hash_secret(read_secret(home, file).encode()))
    if held is None or held.revoked or held.suspended:
        problem = f"the store does not accept {_files.describe(home.path(file))}"
        raise InvalidInputError("home", f"{problem}; delete that file, and `up` makes a new one")


def read_secret(home: Home, file: str) -> str:
    return _files.read_text(home.path(file), "home").strip()


def login_name() -> str:
    with contextlib.suppress(OSError, KeyError):  # A container's user may have no name.
        return getpass.getuser()
    return "me"
