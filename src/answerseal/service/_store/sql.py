"""What a unit of work may ask of either database."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

Values: TypeAlias = Sequence[Any]


class Cursor(Protocol):
    """The result of a statement. Read it before running the next statement."""

    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Sql(Protocol):
    """One use of a connection. Statements mark their values with `?`."""

    def execute(self, statement: str, values: Values = ()) -> Cursor:
        """Run a statement now."""

    def execute_many(self, statement: str, rows: Sequence[Values]) -> int:
        """Run a write for each row of values, and give the total number of rows changed."""

    def defer(self, statement: str, rows: Sequence[Values]) -> None:
        """Run a write for each row of values, before the next statement or the commit."""

    def wake(self, *topics: bytes) -> None:
        """After the commit, wake those who wait on these digests, in every process."""
