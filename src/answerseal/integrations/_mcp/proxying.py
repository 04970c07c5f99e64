"""A client's call to a chosen tool, at either proxy."""

from abc import abstractmethod

from mcp import types

from answerseal.integrations._mcp import messages
from answerseal.integrations._mcp.callers import Caller
from answerseal.integrations._mcp.exchange import Exchange
from answerseal.integrations._mcp.guard import Guard
from answerseal.integrations._mcp.messages import Message
from answerseal.integrations._mcp.raw import Raw, part
from answerseal.integrations._mcp.results import Json

LEAVING = "the approval proxy is stopping, and did not run this call"


class ProxyExchange(Exchange):
    """`greeted_with_urls` is what the client's `initialize` declared."""

    def __init__(
        self, guard: Guard, message: Message, caller: Caller | None, greeted_with_urls: bool
    ) -> None:
        self._guard, self._message, self.caller = guard, message, caller
        self.modern = messages.modern_version(message.params) is not None
        declared = part(message.params, "_meta", types.CLIENT_CAPABILITIES_META_KEY)
        self.opens_urls = messages.opens_urls(declared) if self.modern else greeted_with_urls

    @abstractmethod
    async def ask_server(self, method: str, params: Json) -> Raw: ...

    @abstractmethod
    async def tell_client(self, message: Message) -> None: ...

    async def passes(self, name: str) -> bool:
        """Whether the call goes on as it came. Raises `MCPError` if it cannot be judged."""
        if not self._guard.covers(name):
            return True
        self.params = messages.call_params(self._message)
        return await self._guard.allows(self)

    async def answer(self) -> Message:
        """The reply to a call that does not pass."""
        try:
            return messages.success(self._message.id, await self._guard.call(self))
        except Exception as error:
            return messages.failure(self._message.id, messages.as_error(error))

    async def run(self, params: Json) -> Raw:
        return await self.ask_server("tools/call", params)

    async def progress(self, value: float, message: str) -> None:
        if (token := part(self._message.params, "_meta", "progressToken")) is not None:
            params = {"progressToken": token, "progress": value, "message": message}
            await self.tell_client(messages.notification("notifications/progress", params))

    async def elicit(self, message: str, url: str, elicitation_id: str) -> None:
        params = {"mode": "url", "message": message, "url": url, "elicitationId": elicitation_id}
        await self.tell_client(messages.request("elicitation/create", params))

    async def elicited(self, elicitation_id: str) -> None:
        params = {"elicitationId": elicitation_id}
        await self.tell_client(messages.notification("notifications/elicitation/complete", params))
