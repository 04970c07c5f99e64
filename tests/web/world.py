"""A real server on loopback, a worker, and what it takes to put an inbox in front of them."""

import contextlib
import itertools
import re
from html.parser import HTMLParser
from urllib.parse import urlsplit

from starlette.testclient import TestClient

from answerseal import Occurrence, Responder, ToolCall, Verifier, server
from answerseal.policy import Approver, Policy
from answerseal.service import ControlPlane, Worker, open_store
from answerseal.signing import EdgeKey, Keyring, Signer
from answerseal.web import App, People, Person
from tests.support import Clock
from tests.support.authenticator import Authenticator, b64
from tests.support.servers import hosted, until

ORIGIN = "https://ok.example"
REFUND = ToolCall("refund", {"amount": 100, "order": "A-1"})


def who(name):
    return Responder("web", "", name)


class World(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.clock, self.keyring, self.edge_key = Clock(), Keyring.generate(), EdgeKey.generate()
        self.verifier = Verifier(self.keyring.public_keys(), clock=self.clock)
        self.store = self.enter_context(open_store(f"sqlite:///{folder / 'store.db'}"))
        self.worker = Worker(self.store, self.verifier, clock=self.clock)
        self.plane = ControlPlane(self.store, Signer(self.keyring, clock=self.clock))
        self.edges = server.Edges(self.store)
        self.bearer = self.edges.add("web", public_key=self.edge_key.public_key(), provider="web")
        self.state = folder / "web.db"
        self.people = People(self.state, clock=self.clock)
        self._numbers, self._serving = itertools.count(), self.enter_context(contextlib.ExitStack())
        self.url = "http://127.0.0.1:0"
        self.start_server()

    def start_server(self):
        port = int(self.url.rpartition(":")[2])
        self.url = self._serving.enter_context(hosted(server.App(self.plane), port))

    def stop_server(self):
        self._serving.close()

    def inbox(self, **options):
        usual = {"bearer": self.bearer, "verifier": self.verifier, "edge_key": self.edge_key}
        usual |= {"url": ORIGIN, "state": self.state, "clock": self.clock}
        return App(self.url, **usual | options)

    def occurrence(self):
        return Occurrence(conversation_id=f"c{next(self._numbers)}", turn_id="t", call_id="call")

    def request(self, call=REFUND, **options):
        at = self.occurrence()
        self.worker.request_approval(at, call, **options)
        return at

    def ask(self, question, **options):
        at = self.occurrence()
        self.worker.ask(
            [question], conversation_id=at.conversation_id, turn_id="t", call_id="call", **options
        )
        return at

    def decide_elsewhere(self, at, decision, responder=None):
        token = self.plane.approvals.get(at).token
        return self.plane.approvals.respond(at, decision, token, responder=responder)

    def vouched(self, name):
        return Approver(name, vouched=[(self.edge_key.public_key(), who(name))])

    def policy(self, *names, threshold=2):
        return Policy([self.people.approver(name) for name in names], threshold)


class Page(HTMLParser):
    """A response's words, and its elements as pairs of a tag and attributes."""

    def __init__(self, html):
        super().__init__()
        self.html, self.elements, self._words = html, [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._words.append(data)

    @property
    def text(self):
        return " ".join("".join(self._words).split())

    @property
    def listed(self):
        return re.findall(r' id="(?:question|approval)-([0-9a-f]{64})"', self.html)

    def attribute(self, name):
        return next((found[name] for _, found in self.elements if name in found), None)


class Visitor:
    """One person's browser, without the script: it sends what the script would."""

    def __init__(self, client, base="", origin=ORIGIN, **headers):
        self.client, self.base, self.origin, self.headers = client, base, origin, headers
        self.authenticator = Authenticator(rp_id=urlsplit(origin).hostname, origin=origin)

    def send(self, method, path, headers=(), **options):
        headers = self.headers | dict(headers)
        response = self.client.request(method, self.base + path, headers=headers, **options)
        self.client.cookies.clear()
        if cookie := response.headers.get("set-cookie"):
            self.headers["cookie"] = cookie.partition(";")[0]
        return response

    def get(self, path):
        return self.send("GET", path)

    def read(self, path):
        path = f"/requests/{path.id}" if isinstance(path, Occurrence) else path
        return Page(self.get(path).text)

    def post(self, path, **body):
        token = self.read("/account").attribute("data-token")
        return self.send(
            "POST", path, {"origin": self.origin, "x-answerseal-page": token}, json=body
        )

    def reply(self, at, route, **body):
        body.setdefault("shown", self.read(at).attribute("data-shown") or "")
        return self.post(f"/requests/{at.id}/{route}", **body)

    def vote(self, at, action="approve", reason=""):
        begun = self.reply(at, "ballot", action=action, reason=reason).json()
        reply = self.authenticator.get(begun["options"])
        return self.reply(at, "vote", ballot=begun["ballot"], reply=reply)

    def enrol(self, link="", passkey=None):
        invitation = link.partition("#")[2]
        begun = self.post("/enrol/begin", invitation=invitation)
        if begun.status_code != 200:
            return begun
        passkey = passkey or self.authenticator.passkey
        reply = self.authenticator.get(begun.json()["options"]) | {"id": b64(passkey.credential_id)}
        return self.post(
            "/enrol",
            invitation=invitation,
            ticket=begun.json()["ticket"],
            attestation_object=b64(self.authenticator.attestation_object(passkey)),
            reply=reply,
        )

    def sign_in(self, **quirks):
        begun = self.post("/sign-in/begin").json()
        reply = self.authenticator.get(begun["options"], **quirks)
        return self.post("/sign-in", ticket=begun["ticket"], reply=reply)

    def waits_to_see(self, path, *occurrences):
        until(lambda: sorted(self.read(path).listed) == sorted(at.id for at in occurrences))
        return self.read(path)


def client_of(app):
    return TestClient(app, base_url=ORIGIN, follow_redirects=False)


def enrolled(world, client, name):
    visitor = Visitor(client)
    link = world.people.invite(Person(name, name.title()))
    assert visitor.enrol(link).status_code == 200
    return visitor
