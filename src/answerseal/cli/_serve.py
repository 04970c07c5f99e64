"""`answerseal serve`."""

import contextlib
import logging
import os
import socket
from typing import TYPE_CHECKING

import click

from answerseal import AnswersealError, InvalidInputError, KeySet, _limits
from answerseal._wire.addresses import is_loopback
from answerseal.cli._key_options import keyring_is_configured, keyring_option, load_keyring
from answerseal.cli._output import emit, json_option, needs_extra
from answerseal.cli._store_options import DEFAULT_KEYS, load_store, store_option

if TYPE_CHECKING:
    from answerseal.signing import Keyring

_DEFAULT_KEYRING = "keyring.json"
_FILE = click.Path(exists=True, dir_okay=False)

log = logging.getLogger("answerseal.server")


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8420, show_default=True)
@store_option
@keyring_option
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this PEM chain.")
@click.option("--tls-key", type=_FILE, help="Its private key, if that is a separate file.")
@click.option(
    "--token-ttl",
    type=int,
    default=_limits.DEFAULT_TOKEN_TTL,
    show_default=True,
    metavar="SECONDS",
    help="How long a token lives.",
)
@click.option("--allow-anonymous", is_flag=True, help="Check no bearer. On loopback only.")
@json_option
def serve(
    host: str,
    port: int,
    store_url: str | None,
    keyring_path: str | None,
    tls_cert: str | None,
    tls_key: str | None,
    token_ttl: int,
    allow_anonymous: bool,
) -> None:
    """Run the control plane.

    Unless a keyring is named, it keeps keyring.json and jwks.json in the current folder.
    """
    with needs_extra("server"):
        from answerseal.server import App, Edges, _uvicorn
    from answerseal.service import ControlPlane
    from answerseal.signing import Signer

    if allow_anonymous and not is_loopback(host):
        raise InvalidInputError("--allow-anonymous", "needs a loopback --host, such as 127.0.0.1")
    if tls_key and not tls_cert:
        raise InvalidInputError("--tls-key", "needs --tls-cert")
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("answerseal").setLevel(logging.INFO)

    with _listen(host, port) as listener:
        store = load_store(store_url, create=True)
        named = keyring_is_configured(keyring_path)
        keyring = load_keyring(keyring_path) if named else _local_keyring()
        publisher = None if named else _Publisher(keyring)
        plane = ControlPlane(store, Signer(keyring), token_ttl=token_ttl)
        app = App(plane, allow_anonymous=allow_anonymous)

        if allow_anonymous:
            log.warning("no bearer is checked: any program on this machine can answer and approve")
        elif all(edge.revoked for edge in Edges(store).list()):
            log.info("no edge can call yet; register one with `answerseal edges add NAME`")
        if not tls_cert and not is_loopback(host):
            log.warning("bearers arrive in plain text; use --tls-cert, or a proxy that ends TLS")
        shown = f"[{host}]" if ":" in host else host
        url = f"http{'s' * bool(tls_cert)}://{shown}:{listener.getsockname()[1]}"
        _uvicorn.run(
            app,
            listener,
            tls=(tls_cert, tls_key),
            on_ready=lambda: emit({"ok": True, "url": url}, f"Serving on {url}"),
            each_second=publisher,
        )


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, ValueError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "no such address"
        raise InvalidInputError(
            "--host, --port", f"cannot listen on {host}:{port}: {cause}"
        ) from None
    # Accepted sockets inherit this. Without it a reply sent in two writes waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _local_keyring() -> "Keyring":
    from answerseal.signing import Keyring

    if not os.path.lexists(_DEFAULT_KEYRING):
        try:
            Keyring.generate().save(_DEFAULT_KEYRING)
            log.warning("made a new key in %s; every replica needs this file", _DEFAULT_KEYRING)
        except InvalidInputError:
            if not os.path.exists(_DEFAULT_KEYRING):  # or else another server made it first
                raise
    return load_keyring(_DEFAULT_KEYRING)


class _Publisher:
    """Keeps jwks.json current, for workers in the same folder."""

    def __init__(self, keyring: "Keyring") -> None:
        self._keyring = keyring
        self._written: KeySet | None = None
        if os.path.lexists(DEFAULT_KEYS):
            with contextlib.suppress(InvalidInputError):
                self._written = KeySet.load(DEFAULT_KEYS)
            ours = keyring.public_keys()._entries
            if self._written is None or not self._written._entries.keys() & ours.keys():
                problem = f"is not {_DEFAULT_KEYRING}'s; move it away, or name a --keyring"
                raise InvalidInputError(DEFAULT_KEYS, problem)
        self._publish()

    def _publish(self) -> None:
        from answerseal.signing._storage import write_public

        keys = self._keyring.public_keys()
        if keys != self._written or not os.path.lexists(DEFAULT_KEYS):
            write_public(DEFAULT_KEYS, keys.to_json())
            self._written = keys

    def __call__(self) -> None:
        try:
            self._publish()
        except AnswersealError as error:
            log.error("%s is out of date: %s", DEFAULT_KEYS, error)
