"""`answerseal demo --web`: a server, the web inbox and an agent, in a folder that is then deleted.

The inbox is mounted in a tiny host whose sign-in is a secret link, so the demo also works on a
machine that cannot make passkeys.
"""

import contextlib
import secrets
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

from answerseal import Responder, Verifier
from answerseal.cli._listening import listen
from answerseal.cli._output import emit, needs_extra

if TYPE_CHECKING:
    from starlette.applications import Starlette
    from starlette.requests import Request

    from answerseal.web import App, Person

_NAMES = {"ann": "Ann Lee", "bob": "Bob Okafor", "cy": "Cy Novak"}
_COOKIE = "answerseal-demo"


def run_web_demo(port: int) -> int:
    """Serve until interrupted. Port 0 takes a free one."""
    with needs_extra("web"):
        from answerseal.web import App, People, Person, _uvicorn
    with needs_extra("server"):
        from answerseal import server
    from answerseal.cli._demo.agent import Agent
    from answerseal.policy import Approver, Policy
    from answerseal.service import ControlPlane, Worker, open_store
    from answerseal.signing import EdgeKey, Keyring, Signer

    keyring, edge_key = Keyring.generate(), EdgeKey.generate()
    verifier, edge = Verifier(keyring.public_keys()), edge_key.public_key()
    signed_in = {secrets.token_urlsafe(16): Person(*names) for names in _NAMES.items()}

    def current_user(request: "Request") -> "Person | None":
        return signed_in.get(request.cookies.get(_COOKIE, ""))

    with _uvicorn.stopping_on_signals(), contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store = stack.enter_context(open_store(f"sqlite:///{folder / 'store.db'}"))
        front = stack.enter_context(listen("127.0.0.1", port))
        back = stack.enter_context(listen("127.0.0.1", 0))
        url = f"http://localhost:{front.getsockname()[1]}"
        inbox = App(
            f"http://127.0.0.1:{back.getsockname()[1]}",
            bearer=server.Edges(store).add("web", public_key=edge, provider="web"),
            verifier=verifier,
            edge_key=edge_key,
            url=url,
            state=folder / "web.db",
            current_user=current_user,
            approvers=_NAMES,
            sign_in_url="/as/",
        )
        people = People(folder / "web.db")

        def manager(name: str) -> Approver:
            """Here the demo plays the administrator, who puts each new passkey in the policy."""
            enrolled = people.approver(name)
            passkeys = enrolled.passkeys[:15] if enrolled else ()
            return Approver(name, passkeys=passkeys, vouched=[(edge, Responder("web", "", name))])

        agent = Agent(Worker(store, verifier), lambda: Policy(list(map(manager, _NAMES)), 2))
        list(agent.step())
        stack.enter_context(_uvicorn.run(server.App(ControlPlane(store, Signer(keyring))), back))
        stack.enter_context(_uvicorn.run(_host(inbox), front))
        _announce(url, signed_in)
        while True:
            time.sleep(0.5)
            for name, status, words in agent.step():
                emit({"request": name, "status": status, "message": words}, f"{name}: {words}")
    return 0


def _host(inbox: "App") -> "Starlette":
    from starlette.applications import Starlette
    from starlette.responses import PlainTextResponse, RedirectResponse, Response
    from starlette.routing import Mount, Route

    async def explain(_: "Request") -> Response:
        return PlainTextResponse("To sign in, open one of the links that the demo has printed.")

    async def sign_in(request: "Request") -> Response:
        response = RedirectResponse("/", 303)
        response.set_cookie(_COOKIE, request.path_params["secret"], httponly=True)
        return response

    routes = [Route("/as/", explain), Route("/as/{secret}", sign_in), Mount("/", inbox)]
    return Starlette(routes=routes, lifespan=inbox.lifespan)


def _announce(url: str, signed_in: dict[str, "Person"]) -> None:
    links = {person.name: f"{url}/as/{secret}" for secret, person in signed_in.items()}
    emit(
        {"ok": True, "url": url, "links": links},
        "The web inbox is running. Each link signs you in as one of three managers:",
        "",
        *(f"  {_NAMES[name]:12}{link}" for name, link in links.items()),
        "",
        "The refund needs two of them: approve it as Ann, then open Bob's link.",
        "To vote with a passkey, add one first, on the page under the person's name.",
        "The agent reports here what it may run. Ctrl-C stops, and nothing is kept.",
        "",
    )
