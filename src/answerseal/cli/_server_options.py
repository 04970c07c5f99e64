"""How a command reaches the control plane: its address, a bearer secret and its keys."""

import click

from answerseal import InvalidInputError, _files

EDGE_BEARER, WORKER_BEARER = "ANSWERSEAL_BEARER", "ANSWERSEAL_WORKER_BEARER"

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
    return keys_source is None and not _files.setting("ANSWERSEAL_KEYS")


def keys_url(server: str) -> str:
    return server.rstrip("/") + "/.well-known/jwks.json"
