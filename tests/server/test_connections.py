"""Connections that are idle or slow take up no room that others need."""

import asyncio
import contextlib
import datetime
import http.client
import resource
import select
import socket
import ssl
import threading

import pytest
import uvicorn
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from answerseal.dialer import ApprovalDialer
from answerseal.server import Edges, _connections
from answerseal.server._connections import ClientConnections, connection_of
from answerseal.service import open_store
from tests.support.servers import connect, get, serving, until

HEAD = (
    "POST /answerseal.v1.ApprovalService/ListPending HTTP/1.1\r\nHost: localhost\r\n"
    "Content-Type: application/json\r\nContent-Length: 1000\r\nAuthorization: Bearer {}\r\n"
)
OPENINGS = {
    "nothing": lambda bearer: "",
    "half the headers": lambda bearer: HEAD.format(bearer),
    "half a body": lambda bearer: HEAD.format(bearer) + "\r\n{",
    "half a body and a wrong bearer": lambda bearer: HEAD.format("wrong") + "\r\n{",
    "nonsense": lambda bearer: "\x00\r\n\r\n",
}


@contextlib.contextmanager
def crowd(url, opening):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    with contextlib.ExitStack() as stack:
        for _ in range(1100):
            stack.enter_context(connect(url)).sendall(opening.encode())
        yield


def certificate(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("opening", OPENINGS)
def test_more_idle_sockets_than_files_stop_no_answer_and_flood_no_log(tmp_path, opening):
    with open_store(f"sqlite:///{tmp_path / 'answerseal.db'}") as store:
        bearer = Edges(store).add("bot")
    with (
        serving(tmp_path, files=1024) as server,
        crowd(server.url, OPENINGS[opening](bearer)),
        ApprovalDialer(server.url, bearer=bearer, retries=0, timeout=9) as dialer,
    ):
        assert dialer.list_pending(conversation_id=None) == []
        assert get(f"{server.url}/readyz")[0] == 200
    log = (tmp_path / "serve.log").read_text()
    assert len(log.splitlines()) < 200
    assert "Too many open files" not in log
    assert "Traceback" not in log


@pytest.mark.slow
def test_sockets_that_begin_no_handshake_stop_no_answer(tmp_path):
    pem = certificate(tmp_path / "server.pem")
    with serving(tmp_path, "--tls-cert", pem, files=1024) as server, crowd(server.url, ""):
        port, trust = int(server.url.rpartition(":")[2]), ssl.create_default_context(cafile=pem)
        client = http.client.HTTPSConnection("localhost", port, context=trust, timeout=9)
        with contextlib.closing(client):
            client.request("GET", "/readyz")
            assert client.getresponse().status == 200
    log = (tmp_path / "serve.log").read_text()
    assert "dropped an idle connection" in log
    assert "Too many open files" not in log


class Door:
    """`ClientConnections` with room for two, before an app that answers when the test lets it."""

    def __init__(self):
        self.calls, self.answer, self.now = 0, threading.Event(), 0.0
        config = uvicorn.Config(self.timed, ws="none", log_config=None, interface="asgi3")
        config.load()
        options = {"config": config, "server_state": uvicorn.server.ServerState()}
        self.connections = ClientConnections(
            lambda state: config.http_protocol_class(**options, app_state=state), 2
        )
        self.loop = asyncio.new_event_loop()

    def monotonic(self):
        return self.now

    async def timed(self, scope, receive, send):
        await connection_of(scope).serve(self.app, scope, receive, send)

    async def app(self, scope, receive, send):
        self.calls += 1
        while (await receive()).get("more_body"):
            pass
        await asyncio.to_thread(self.answer.wait)
        await send({"type": "http.response.start", "status": 204, "headers": []})
        await send({"type": "http.response.body"})

    def open_after(self, seconds):
        async def check():
            self.now += seconds
            self.connections.drop_overdue()
            return len(self.connections.open)

        return asyncio.run_coroutine_threadsafe(check(), self.loop).result(30)


@pytest.fixture
def door(monkeypatch):
    made, stop = Door(), threading.Event()
    monkeypatch.setattr(_connections, "time", made)

    async def accept():
        accepting = asyncio.create_task(made.connections.accept(listener, None))
        await asyncio.to_thread(stop.wait)
        accepting.cancel()

    def run():
        with asyncio.Runner(loop_factory=lambda: made.loop) as runner:
            runner.run(accept())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        made.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        (thread := threading.Thread(target=run)).start()
        yield made
        made.answer.set()
        stop.set()
        thread.join(30)


def is_dropped(client):
    with contextlib.suppress(ConnectionError):
        return client.recv(100) == b""
    return True


REQUEST = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"


def test_slow_headers_are_dropped_at_their_deadline_however_they_trickle(door):
    with connect(door.url) as client:
        until(lambda: door.connections.waiting)
        assert door.open_after(9) == 1
        client.sendall(b"POST / HTTP/1.1\r\n")
        assert door.open_after(2) == 0
        assert is_dropped(client)


def test_a_body_has_as_much_time_as_it_has_earned(door):
    with connect(door.url) as client:
        client.sendall(REQUEST % 10**6 + bytes(10 * _connections.BODY_BYTES_PER_SECOND))
        until(lambda: any(each.deadline > 39.99 for each in list(door.connections.open)))
        assert door.open_after(39) == 1
        assert door.open_after(2) == 0
        assert is_dropped(client)


def test_a_busy_connection_is_never_dropped_and_an_idle_one_is(door):
    with connect(door.url) as busy, connect(door.url) as idle:
        busy.sendall(REQUEST % 0)
        until(lambda: door.calls and len(door.connections.open) > len(door.connections.waiting) > 0)
        with connect(door.url) as newcomer:
            assert is_dropped(idle)
            until(lambda: len(door.connections.open) == 2)
            assert door.open_after(3600) == 1
            assert is_dropped(newcomer)
        assert not select.select([busy], [], [], 0)[0]
        door.answer.set()
        assert busy.recv(100).startswith(b"HTTP/1.1 204")
        until(lambda: door.connections.waiting)
        assert (door.open_after(119), door.open_after(2)) == (1, 0)
