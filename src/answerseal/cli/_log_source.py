"""Where the log's commands read a log."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from answerseal.cli._store_options import load_store
from answerseal.cli._value_options import bundle, flag

if TYPE_CHECKING:
    from answerseal.service import LogReader, Store

Reader: TypeAlias = "LogReader"


@dataclass(frozen=True)
class Source:
    store_url: str | None

    def store(self) -> "Store":
        return load_store(self.store_url)

    def reader(self) -> Reader:
        from answerseal.service import LogReader

        return LogReader(self.store())


source_options = bundle(
    "source",
    Source,
    store_url=flag("--store", metavar="URL", help="The store, as for `serve`."),
)
