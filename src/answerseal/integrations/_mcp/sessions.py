"""The part of an exchange that both middlewares take from the SDK's server session."""

from mcp.server.session import ServerSession
from mcp.types import RequestId
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from answerseal.integrations._mcp.exchange import Exchange


class SessionExchange(Exchange):
    def __init__(self, session: ServerSession | None, request_id: RequestId | None) -> None:
        """`session` is None where a server calls its own tool, outside any client's request."""
        self._session, self._request_id = session, request_id
        self.modern = session is not None and session.protocol_version in MODERN_PROTOCOL_VERSIONS
        capabilities = session.client_capabilities if session else None
        elicitation = capabilities.elicitation if capabilities else None
        self.opens_urls = elicitation is not None and elicitation.url is not None

    async def progress(self, value: float, message: str) -> None:
        if self._session:
            await self._session.report_progress(value, message=message)

    async def elicit(self, message: str, url: str, elicitation_id: str) -> None:
        if self._session:
            await self._session.elicit_url(message, url, elicitation_id, self._request_id)

    async def elicited(self, elicitation_id: str) -> None:
        if self._session:
            await self._session.send_elicit_complete(elicitation_id, self._request_id)
