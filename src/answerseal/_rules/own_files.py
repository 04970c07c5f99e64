"""The files on which a gate depends. An agent that could change one could switch its gate off."""

import os
import sys
from functools import partial

from answerseal import _files

# `answerseal serve` makes these beside the public keys.
_KEYRING, _STORE = "keyring.json", ("answerseal.db", "answerseal.db-wal", "answerseal.db-shm")
_PRIVATE_KEYS = _KEYRING, "edge.json"


def of_the_program(project: str) -> tuple[str, ...]:
    """This package, and its virtual environment."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    if sys.prefix == sys.base_prefix or (project + os.sep).startswith(sys.prefix + os.sep):
        return (package,)
    return package, sys.prefix


def in_the_project(project: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A store, and then the secrets, that lie there under the names that the manual gives them."""
    try:
        listed = sorted(os.listdir(project))
    except OSError:
        return (), ()
    secrets = (name for name in listed if name in _PRIVATE_KEYS or name.endswith(".secret"))
    inside = partial(os.path.join, project)
    return tuple(map(inside, _STORE)), tuple(map(inside, secrets))


def keyring_in_settings() -> tuple[str, ...]:
    return _if_a_file(_files.key_setting("ANSWERSEAL_KEYRING"))


def of_a_worker(
    keys: str | None, bearer_file: str | None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The files that a call must not name, and then the secrets."""
    protected, secrets = _if_a_file(keys), _if_a_file(bearer_file)
    if protected:
        folder = os.path.dirname(protected[0])
        protected += tuple(os.path.join(folder, name) for name in (_KEYRING, *_STORE))
        secrets += _if_a_file(os.path.join(folder, _KEYRING))
    return protected, secrets


def _if_a_file(setting: str | None) -> tuple[str, ...]:
    path = os.path.expanduser(setting or "")
    return (os.path.abspath(path),) if os.path.isfile(path) else ()
