"""The options by which every command finds its keys. There is no default key."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from answerseal import InvalidInputError, KeySet, KeySource, _files

if TYPE_CHECKING:
    from answerseal.signing import Keyring

F = TypeVar("F", bound=Callable[..., Any])


def keyring_option(command: F) -> F:
    """Adds `--keyring`, which the command receives as `keyring_path`."""
    return click.option(
        "--keyring",
        "keyring_path",
        metavar="PATH",
        help="The private keyring. Default: ANSWERSEAL_KEYRING, a path or the text itself.",
    )(command)


def keys_option(command: F) -> F:
    """Adds `--keys`, which the command receives as `keys_source`."""
    return click.option(
        "--keys",
        "keys_source",
        metavar="PATH_OR_URL",
        help="The public keys. Default: ANSWERSEAL_KEYS, a path, a URL or the text itself.",
    )(command)


def keyring_is_configured(keyring_path: str | None) -> bool:
    return keyring_path is not None or bool(_files.setting("ANSWERSEAL_KEYRING"))


def load_keyring(keyring_path: str | None) -> "Keyring":
    from answerseal.signing import Keyring

    if keyring_path is not None:
        return Keyring.load(keyring_path)
    if not (value := _files.setting("ANSWERSEAL_KEYRING")):
        problem = "give --keyring or set ANSWERSEAL_KEYRING; `answerseal keygen` makes one"
        raise InvalidInputError("keyring", problem)
    return Keyring.parse(value) if _files.is_key_text(value) else Keyring.load(value)


def load_keys(keys_source: str | None) -> KeySet | KeySource:
    if keys_source is not None:
        return KeySet.load(keys_source)
    if not (value := _files.setting("ANSWERSEAL_KEYS")):
        problem = "give --keys or set ANSWERSEAL_KEYS; `answerseal keys publish` writes them"
        raise InvalidInputError("keys", problem)
    return KeySet.parse(value) if _files.is_key_text(value) else KeySet.load(value)
