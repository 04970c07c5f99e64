"""A stand-in for an authorization server, and an MCP server that takes only its tokens."""

import base64
import contextlib
import hashlib
import secrets
import socket
from urllib.parse import parse_qsl

from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse
from starlette.routing import Route

from tests.support.servers import hosted


class Issuer:
    """Signs in whoever asks. `resources` holds what each token was asked for."""

    def __init__(self):
        self.codes, self.resources = {}, {}
        self.app = Starlette(
            routes=[
                Route("/.well-known/oauth-authorization-server", self.metadata),
                Route("/register", self.register, methods=["POST"]),
                Route("/authorize", self.authorize),
                Route("/token", self.token, methods=["POST"]),
            ]
        )

    async def metadata(self, request):
        return JSONResponse(
            {
                "issuer": self.url,
                "registration_endpoint": f"{self.url}/register",
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            }
        )

    async def register(self, request):
        return JSONResponse(await request.json() | {"client_id": "registered"}, 201)

    async def authorize(self, request):
        asked, code = request.query_params, secrets.token_hex()
        assert asked["client_id"] == "registered"
        self.codes[code] = asked["code_challenge"]
        return RedirectResponse(f"{asked['redirect_uri']}?code={code}", 302)

    async def token(self, request):
        form, token = dict(parse_qsl((await request.body()).decode())), secrets.token_hex()
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        assert self.codes.pop(form["code"]) == base64.urlsafe_b64encode(digest).decode().rstrip("=")
        self.resources[token] = form["resource"]
        return JSONResponse({"access_token": token, "token_type": "Bearer"})

    async def verify_token(self, token):
        if token in self.resources:
            return AccessToken(token=token, client_id="registered", scopes=[])
        return None


@contextlib.contextmanager
def protected(refunds):
    """Gives the issuer and the MCP server's URL. The server adds what it refunds to `refunds`."""
    issuer = Issuer()

    def refund(order: str) -> str:
        refunds.append(order)
        return "refunded"

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]  # The server's settings hold its own address.
    url = f"http://127.0.0.1:{port}/mcp"
    with hosted(issuer.app) as issuer.url:
        # A client of the proxy gets a token for the proxy's address, which the server must take.
        settings = AuthSettings(
            issuer_url=issuer.url, resource_server_url=url, validate_token_resource=False
        )
        server = MCPServer("shop", auth=settings, token_verifier=issuer)
        server.add_tool(refund)
        with hosted(server.streamable_http_app(), port, lifespan="on"):
            yield issuer, url
