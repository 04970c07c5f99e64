"""The `site` fixture: the app on a real socket, over SQLite, with one edge and one worker."""

import http.client
import json

import pytest

from answerseal.service import ControlPlane, Worker, open_store
from tests.support.servers import hosted


class Site:
    def __init__(self, store, signer, verifier, clock):
        from answerseal.server import App, Edges, Workers

        self.store, self.edges = store, Edges(store)
        self.worker = Worker(store, verifier, clock=clock)
        self.plane = ControlPlane(store, signer)
        self.app = App(self.plane, max_streams_per_edge=3)
        self.bearer = self.edges.add("bot")
        self.workers = Workers(store)
        self.worker_bearer = self.workers.add("agent")

    def send(self, method, path, body=None, headers=(), url=None):
        connection = http.client.HTTPConnection(
            (url or self.url).removeprefix("http://"), timeout=30
        )
        try:
            connection.request(method, path, body, dict(headers))
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def rpc(self, name, message, *, bearer=..., headers=(), url=None):
        """One unary call in JSON. Gives the HTTP status and the reply."""
        bearer = self.bearer if bearer is ... else bearer
        sent = {"Content-Type": "application/json"} | dict(headers)
        if bearer is not None:
            sent["Authorization"] = f"Bearer {bearer}"
        body = json.dumps(message) if isinstance(message, dict) else message
        response = self.send("POST", f"/answerseal.v1.{name}", body, sent, url)
        return response.status, json.loads(response.body or "{}")


@pytest.fixture
def remote(site, verifier, clock):
    """A worker that reaches the site over RPC."""
    from answerseal.dialer import RemoteWorker

    with RemoteWorker(
        site.url, bearer=site.worker_bearer, verifier=verifier, clock=clock
    ) as worker:
        yield worker


@pytest.fixture
def site(tmp_path, signer, verifier, clock):
    with open_store(f"sqlite:///{tmp_path / 'site.db'}") as store:
        made = Site(store, signer, verifier, clock)
        with hosted(made.app) as made.url:
            yield made
            made.app._end_streams()
