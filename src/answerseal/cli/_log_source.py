"""Where `answerseal log` and `answerseal grants` go: to the store, or to a server."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import click

from answerseal.cli._output import needs_extra
from answerseal.cli._server_options import EDGE_BEARER, dialing, dialing_options, find_bearer
from answerseal.cli._store_options import load_store
from answerseal.cli._value_options import Command, bundle, flag

if TYPE_CHECKING:
    from answerseal.dialer import LogDialer
    from answerseal.service import LogReader
    from answerseal.service._store import OpenStore

Reader: TypeAlias = "LogReader | LogDialer"
D = TypeVar("D", bound=AbstractContextManager[object])


@dataclass(frozen=True)
class Source:
    store_url: str | None
    server: str | None
    bearer_file: str | None

    def __post_init__(self) -> None:
        if self.server is not None and self.store_url is not None:
            raise click.UsageError("--server cannot go with --store.")
        if self.server is None and self.bearer_file is not None:
            raise click.UsageError("--bearer-file goes with --server.")

    def store(self) -> "OpenStore":
        if self.server is not None:
            raise click.UsageError("This needs the store, and cannot go through --server.")
        return load_store(self.store_url)

    def reader(self) -> Reader:
        """A reader of the store or the server. It is closed with the current click context."""
        if self.server is None:
            from answerseal.service import LogReader

            return LogReader(self.store())
        with needs_extra("dialer"):
            from answerseal.dialer import LogDialer
        return self.dial(LogDialer)

    def dial(self, kind: Callable[..., D]) -> D:
        """A dialer of this class for the server. It is closed with the current click context."""
        bearer = find_bearer(self.bearer_file, EDGE_BEARER) or None
        dialer = kind(self.server, bearer=bearer, **dialing())
        click.get_current_context().with_resource(dialer)
        return dialer


_flags = bundle(
    "source",
    Source,
    store_url=flag("--store", metavar="URL", help="The store, as for `serve`."),
    server=flag("--server", metavar="URL", help="Ask this server, and not a store."),
    bearer_file=flag(
        "--bearer-file",
        metavar="PATH",
        help="An edge's secret, or for the log a worker's too. Default: ANSWERSEAL_BEARER.",
    ),
)


def source_options(command: Command) -> Command:
    return _flags(dialing_options(command))
