"""How a command reaches the control plane: its address, a bearer secret and its keys."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from answerseal import InvalidInputError, _files

EDGE_BEARER, WORKER_BEARER = "ANSWERSEAL_BEARER", "ANSWERSEAL_WORKER_BEARER"

F = TypeVar("F", bound=Callable[..., Any])
_PLAIN_HTTP, _CA_CERT = "answerseal.allow_plain_http", "answerseal.ca_cert"

server_option = click.option(
    "--server",
    default="http://127.0.0.1:8420",
    envvar="ANSWERSEAL_SERVER",
    show_default=True,
    metavar="URL",
    help="The control plane, or ANSWERSEAL_SERVER.",
)
edge_bearer_option = click.option(
    "--bearer-file", metavar="PATH", help=f"The edge's secret. Default: {EDGE_BEARER}."
)


def dialing_options(command: F) -> F:
    """Adds `--allow-plain-http` and `--ca-cert`. The command gets them from `dialing`."""

    def remember(ctx: click.Context, option: click.Parameter, value: object) -> None:
        ctx.meta[f"answerseal.{option.name}"] = value

    hidden: dict[str, Any] = {"expose_value": False, "callback": remember}
    plain = "Use http:// off loopback. Secrets and calls then cross the network in the clear."
    trust = "Trust this PEM certificate in place of the system's."
    command = click.option("--ca-cert", metavar="PATH", help=trust, **hidden)(command)
    return click.option("--allow-plain-http", is_flag=True, help=plain, **hidden)(command)


def dialing() -> dict[str, Any]:
    """Those flags, as a dialer's options."""
    given = click.get_current_context().meta
    path = given.get(_CA_CERT)
    pem = None if path is None else _files.read_text(path, "--ca-cert").encode()
    return {"allow_plain_http": bool(given.get(_PLAIN_HTTP)), "ca_cert": pem}


def dialing_words() -> list[str]:
    """Those flags, for another command line."""
    given = click.get_current_context().meta
    trust = ["--ca-cert", os.path.abspath(given[_CA_CERT])] if given.get(_CA_CERT) else []
    return trust + ["--allow-plain-http"] * bool(given.get(_PLAIN_HTTP))


def find_bearer(path: str | None, variable: str) -> str:
    """The secret in `--bearer-file`, or else in the variable. It is empty if there is none."""
    if path is None:
        return _files.setting(variable)
    if secret := _files.read_text(path, "--bearer-file").strip():
        return secret
    raise InvalidInputError("--bearer-file", f"{_files.describe(path)} is empty")


def require_bearer(path: str | None, variable: str) -> str:
    if secret := find_bearer(path, variable):
        return secret
    raise no_bearer(variable)


def no_bearer(variable: str) -> InvalidInputError:
    role = "edges" if variable == EDGE_BEARER else "workers"
    remedy = f"export {variable}=$(answerseal {role} add NAME)"
    return InvalidInputError("bearer", f"give --bearer-file, or run `{remedy}`")


def names_no_keys(keys_source: str | None) -> bool:
    return keys_source is None and not _files.key_setting("ANSWERSEAL_KEYS")


def keys_url(server: str) -> str:
    return server.rstrip("/") + "/.well-known/jwks.json"
