"""The options by which every command finds its keys. No private key is ever a default."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from answerseal import InvalidInputError, KeySet, KeySource, _files, _limits
from answerseal._verification.key_set import is_url
from answerseal.cli._home import KEYS
from answerseal.cli._home_options import implied_home
from answerseal.cli._server_options import dialing

if TYPE_CHECKING:
    import ssl

    from answerseal.signing import EdgeKey, Keyring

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


def lifetime_option(name: str, default: int, meaning: str) -> Callable[[F], F]:
    kind = click.IntRange(1, _limits.TTL)
    return click.option(
        name, type=kind, default=default, show_default=True, metavar="SECONDS", help=meaning
    )


def vote_ttl_option(command: F) -> F:
    meaning = "How long a vote waits for the others, and then for its call to run."
    return lifetime_option("--vote-ttl", _limits.DEFAULT_VOTE_TTL, meaning)(command)


def keyring_is_configured(keyring_path: str | None) -> bool:
    return keyring_path is not None or bool(_files.key_setting("ANSWERSEAL_KEYRING"))


def load_keyring(keyring_path: str | None) -> "Keyring":
    from answerseal.signing._keyring import Keyring, password_from_env

    if not keyring_is_configured(keyring_path):
        problem = "give --keyring or set ANSWERSEAL_KEYRING; `answerseal keygen` makes one"
        raise InvalidInputError("keyring", problem)
    if keyring_path is None:
        return Keyring.from_env()
    return Keyring.load(keyring_path, password=password_from_env())


def load_edge_key(path: str) -> "EdgeKey":
    """An edge's private key. `ANSWERSEAL_KEYRING_PASSWORD` opens an encrypted one."""
    from answerseal.signing import EdgeKey
    from answerseal.signing._keyring import password_from_env

    return EdgeKey.load(path, password=password_from_env())


def load_keys(keys_source: str | None) -> KeySet | KeySource:
    if keys_source is None and (home := implied_home()):
        keys_source = home.path(KEYS)
    source = _files.key_setting("ANSWERSEAL_KEYS") if keys_source is None else keys_source
    if not source:
        problem = "give --keys or set ANSWERSEAL_KEYS; `answerseal keys publish` writes them"
        raise InvalidInputError("keys", problem)
    if not is_url(source):
        return KeySet.from_env() if keys_source is None else KeySet.load(source)

    from answerseal.remote import KeysUnavailableError, RemoteKeySet

    options = dialing()
    plain, pem = options["allow_plain_http"], options["ca_cert"]
    remote = RemoteKeySet(
        source, ssl_context=None if pem is None else _trusting(pem), allow_plain_http=plain
    )
    try:
        remote.refresh()
    except KeysUnavailableError as error:
        # A wrong address is bad input, not a rejected artifact.
        remote.close()
        raise InvalidInputError("keys", str(error)) from None
    return remote


def _trusting(pem: bytes) -> "ssl.SSLContext":
    import ssl

    try:
        return ssl.create_default_context(cadata=pem.decode("ascii", "ignore") or "none")
    except (ssl.SSLError, ValueError):
        raise InvalidInputError("--ca-cert", "must be a PEM certificate") from None


def refuse_an_older_keyring(keys: KeySet, published: KeySet, path: str) -> None:
    """To publish `keys` over `published` must not bring a revoked key back."""
    if revived := {*keys.kids, *keys.retired_kids} & set(published.revoked_kids):
        problem = f"is older than {_files.describe(path)}, which has key {min(revived)} revoked"
        remedy = "put the latest keyring back, or revoke that key in this one"
        raise InvalidInputError("keyring", f"{problem}; {remedy}")


def all_kids(keys: KeySet) -> set[str]:
    return {*keys.kids, *keys.retired_kids, *keys.revoked_kids}
