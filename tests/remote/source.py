"""A real JWKS server on loopback, which a test can make misbehave."""

import contextlib
import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        source = self.server
        source.requests.append(self)
        source.open.wait(30)
        with contextlib.suppress(OSError):
            (source.routes.get(self.path) or Handler.jwks)(self)

    def jwks(self):
        source = self.server
        body = source.body or source.keyring.public_keys().to_json().encode()
        etag = f'"{hashlib.sha256(body).hexdigest()}"'
        if source.status == 200 and self.headers["If-None-Match"] == etag:
            self.reply(304, {})
        else:
            self.reply(source.status, {"ETag": etag, **source.headers}, body)

    def reply(self, status, headers, body=b""):
        self.status = status
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Source(ThreadingHTTPServer):
    def __init__(self, keyring, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.keyring, self.status, self.headers, self.body = keyring, 200, {}, None
        self.routes, self.requests = {}, []
        self.open = threading.Event()  # cleared, every request hangs
        self.open.set()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/jwks"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.open.set()
        self.shutdown()
        self.server_close()


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
