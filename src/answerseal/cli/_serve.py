"""`answerseal serve`."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from answerseal import InvalidInputError, _limits
from answerseal._wire.addresses import is_loopback
from answerseal.cli._key_options import (
    keyring_is_configured,
    keyring_option,
    lifetime_option,
    load_keyring,
)
from answerseal.cli._listening import cannot_listen, listen
from answerseal.cli._output import emit, json_option, needs_extra
from answerseal.cli._store_options import DEFAULT_KEYS, load_store, store_option

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

    from answerseal.signing import Keyring

_DEFAULT_KEYRING = "keyring.json"
_FILE = click.Path(exists=True, dir_okay=False)

log = logging.getLogger("answerseal.server")


def _limit_option(name: str, default: int, most: int, meaning: str) -> Callable[[Any], Any]:
    kind = click.IntRange(1, most)
    return click.option(
        name, type=kind, default=default, show_default=True, metavar="N", help=meaning
    )


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8420, show_default=True)
@store_option
@keyring_option
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this PEM chain.")
@click.option("--tls-key", type=_FILE, help="Its private key, if that is a separate file.")
@click.option(
    "--new-key", is_flag=True, help="Serve a store whose keyring and public keys are lost."
)
@lifetime_option("--token-ttl", _limits.DEFAULT_TOKEN_TTL, "How long a token or chat button lives.")
@lifetime_option(
    "--approval-ttl",
    _limits.DEFAULT_APPROVAL_TTL,
    "How long an approval waits for its call to run.",
)
@click.option(
    "--metrics-port", type=click.IntRange(0, 65535), help="Serve Prometheus metrics on this port."
)
@click.option(
    "--metrics-host", default="127.0.0.1", show_default=True, help="The address for the metrics."
)
@_limit_option("--max-calls-per-second", 1_000, 1_000_000, "For each edge and each worker.")
@_limit_option("--max-streams-per-edge", 32, 100_000, "Watches open at once.")
@_limit_option("--max-waits-per-worker", 10_000, 1_000_000, "Waits open at once.")
@click.option(
    "--allow-anonymous",
    is_flag=True,
    help="Check no bearer, so any local program can approve. On loopback only, with no proxy.",
)
@json_option
def serve(
    host: str,
    port: int,
    store_url: str | None,
    keyring_path: str | None,
    tls_cert: str | None,
    tls_key: str | None,
    new_key: bool,
    token_ttl: int,
    approval_ttl: int,
    metrics_port: int | None,
    metrics_host: str,
    allow_anonymous: bool,
    **limits: int,
) -> None:
    """Run the control plane.

    Unless a keyring is named, it keeps keyring.json and jwks.json in the current folder.
    """
    with needs_extra("server"):
        from answerseal.server import App, Edges, _uvicorn
    from answerseal.cli._publishing import Publisher
    from answerseal.service import ControlPlane
    from answerseal.service._control_plane import parts_of
    from answerseal.service._keys import refuse_a_stranger
    from answerseal.signing import Signer

    if allow_anonymous and not is_loopback(host):
        raise InvalidInputError("--allow-anonymous", "needs a loopback --host, such as 127.0.0.1")
    if tls_key and not tls_cert:
        raise InvalidInputError("--tls-key", "needs --tls-cert")
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("answerseal").setLevel(logging.INFO)

    with listen(host, port) as listener, _metrics(metrics_host, metrics_port) as (registry, urls):
        store = load_store(store_url, create=True)
        store.check_original()
        named = keyring_is_configured(keyring_path)
        keyring = load_keyring(keyring_path) if named else _local_keyring()
        if not new_key:
            refuse_a_stranger(store, keyring)
        keyring = keyring or _new_local_keyring()
        plane = ControlPlane(store, Signer(keyring), token_ttl=token_ttl, approval_ttl=approval_ttl)
        keys = parts_of(plane).keys
        keys.check_active()
        publisher = None if named else Publisher(keys.public, DEFAULT_KEYS)
        app = App(plane, allow_anonymous=allow_anonymous, metrics=registry, **limits)

        if allow_anonymous:
            log.warning("no bearer is checked: any program on this machine can answer and approve")
        elif all(edge.revoked or edge.suspended for edge in Edges(store).list()):
            log.info("no edge can call yet; see `answerseal edges add NAME` and `edges list`")
        if not tls_cert and not is_loopback(host):
            log.warning("bearers arrive in plain text; use --tls-cert, or a proxy that ends TLS")
        url = _url("https" if tls_cert else "http", host, listener.getsockname()[1])
        lines = [f"Serving on {url}", *(f"Metrics on {each}" for each in urls.values())]
        _uvicorn.run(
            app,
            listener,
            tls=(tls_cert, tls_key),
            on_ready=lambda: emit({"ok": True, "url": url, **urls}, *lines),
            each_second=publisher,
        )


def _url(scheme: str, host: str, port: int) -> str:
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


@contextlib.contextmanager
def _metrics(
    host: str, port: int | None
) -> Iterator[tuple["CollectorRegistry | None", dict[str, str]]]:
    """Metrics have a port of their own, so that no proxy in front of the server exposes them."""
    if port is None:
        yield None, {}
        return
    from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, ValueError, TypeError) as error:
        raise cannot_listen("--metrics-host, --metrics-port", host, port, error) from None
    if not is_loopback(host):
        log.warning("the metrics need no bearer, so keep their port on a private network")
    with server:
        try:
            yield registry, {"metrics_url": _url("http", host, server.server_port) + "/metrics"}
        finally:
            server.shutdown()


def _local_keyring() -> "Keyring | None":
    return load_keyring(_DEFAULT_KEYRING) if os.path.lexists(_DEFAULT_KEYRING) else None


def _new_local_keyring() -> "Keyring":
    from answerseal.signing import Keyring

    try:
        Keyring.generate().save(_DEFAULT_KEYRING)
        log.warning("made a new key in %s; every replica needs this file", _DEFAULT_KEYRING)
    except InvalidInputError:
        if not os.path.exists(_DEFAULT_KEYRING):  # or else another server made it first
            raise
    return load_keyring(_DEFAULT_KEYRING)
