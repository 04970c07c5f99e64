"""One `tools/call` request as the guard sees it, whichever middleware or proxy received it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence

from mcp import MCPError, types

from answerseal.integrations._mcp.callers import Caller
from answerseal.integrations._mcp.raw import member, members_of
from answerseal.integrations._mcp.results import Json, Result

_MOST_PAGES = 1000
_USUAL = {"jsonrpc", "id", "method", "params", "tools/call", "name", "arguments", "_meta"}


class UnstartedError(MCPError):
    """A request that the server certainly did not act on."""

    def __init__(self, problem: str) -> None:
        super().__init__(types.CONNECTION_CLOSED, problem)


class LostError(MCPError):
    """A request that the server may have acted on, and will not answer."""

    def __init__(self, problem: str) -> None:
        super().__init__(types.CONNECTION_CLOSED, problem)


class Exchange(ABC):
    """`params` are JSON, as on the wire. At a proxy, all but the name and the arguments are `Raw`.

    `scope` is whatever else may choose what the call acts on, so that an approval is bound to it.
    `modern` is true from revision 2026-07-28, where a server asks the client for something by
    answering `input_required`. Before that revision, it sends a request of its own.
    """

    params: Json
    caller: Caller | None
    modern: bool
    opens_urls: bool
    scope: Sequence[str] = ()
    has_started = False  # Its tool has been started, for it or for an identical call.

    @abstractmethod
    async def tools(self) -> list[Json]:
        """The tools that the server lists to this caller."""

    @abstractmethod
    async def run(self, params: Json) -> Result:
        """Hand the call on to the tool."""

    async def run_once(self, params: Json) -> Result:
        """`run`, for a claimed call. Nothing between here and the tool may start it twice."""
        return await self.run(params)

    @abstractmethod
    async def progress(self, value: float, message: str) -> None:
        """Report progress, if the client asked for it."""

    @abstractmethod
    async def elicit(self, message: str, url: str, elicitation_id: str) -> None:
        """Ask a client that is not modern to open a page. Its reply decides nothing."""

    @abstractmethod
    async def elicited(self, elicitation_id: str) -> None:
        """Tell that client that the page has served its purpose."""


def tool_name(params: object) -> str:
    """The tool that a call names. Raises `MCPError` if a server could read another one there."""
    name = member(params, "name")
    if not isinstance(name, str):
        raise MCPError(types.INVALID_PARAMS, "tools/call needs the tool's name, as a string")
    for key in members_of(params).keys() - _USUAL:
        for known in ("name", "arguments"):
            if resembles(key, known):
                raise MCPError(types.INVALID_PARAMS, f"tools/call has {key!r}; write {known!r}")
    return name


def resembles(text: str, word: str) -> bool:
    """Whether a lenient server could take `text` for `word`, though it is spelt otherwise.

    Go's JSON decoder ignores case, others trim or skip punctuation, and C stops at a NUL.
    """
    return text not in _USUAL and _letters(text) == _letters(word)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.partition("\0")[0].casefold())


async def list_tools(page: Callable[[Json], Awaitable[Result]], params: object) -> list[Json]:
    """Every page of `tools/list`, asked for in the revision of the request that has `params`."""
    meta = member(params, "_meta")
    kept = (types.PROTOCOL_VERSION_META_KEY, types.CLIENT_CAPABILITIES_META_KEY)
    envelope = {key: meta[key] for key in (*kept, types.CLIENT_INFO_META_KEY) if member(meta, key)}
    if envelope:
        envelope = {types.CLIENT_CAPABILITIES_META_KEY: {}} | envelope
    asking: Json = {"_meta": envelope} if envelope else {}
    tools: list[Json] = []
    cursors: set[str] = set()
    for _ in range(_MOST_PAGES):
        try:
            result = await page(asking)
        except MCPError:
            if asking.get("cursor") == "":  # Some servers end a listing with such a cursor.
                break
            raise
        if isinstance(listed := member(result, "tools"), list):
            tools += [tool for tool in listed if isinstance(member(tool, "name"), str)]
        if not isinstance(cursor := member(result, "nextCursor"), str) or cursor in cursors:
            break
        cursors.add(cursor)
        asking = asking | {"cursor": cursor}
    return tools


def schema_of(tools: list[Json], name: str | None, which: str = "inputSchema") -> Json | None:
    schema = next((tool.get(which) for tool in tools if tool["name"] == name), None)
    return schema if isinstance(schema, dict) else None
