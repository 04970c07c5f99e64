"""What the middlewares of the `mcp` package and of FastMCP share."""

from typing import Unpack

from answerseal._gate.options import GuardOptions
from answerseal._worker import BaseAsyncWorker, BaseWorker
from answerseal.integrations._mcp.callers import CallerSetting
from answerseal.integrations._mcp.guard import Guard


class GuardMiddleware:
    def __init__(
        self,
        worker: BaseWorker | BaseAsyncWorker,
        *,
        name: str,
        caller: CallerSetting = None,
        inbox: str | None = None,
        wait: float | None = None,
        **options: Unpack[GuardOptions],
    ) -> None:
        self._guard = Guard(worker, options, name=name, inbox=inbox, wait=wait)
        self._caller = caller
