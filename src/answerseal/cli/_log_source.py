"""Where `answerseal log` and `answerseal grants` go: to the store, or to a server."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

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
        bearer = find_bearer(self.bearer_file, EDGE_BEARER) or None
        dialer = LogDialer(self.server, bearer=bearer, **dialing())
        return click.get_current_context().with_resource(dialer)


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
