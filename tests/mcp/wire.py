"""A proxy and a server that are spoken to in bytes, so that no SDK tidies what passes."""

import contextlib
import json
import queue
import subprocess
import sys
import threading
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from tests.mcp import parrot
from tests.support.servers import command

PARROT = sys.executable, str(Path(parrot.__file__))
DONE = '{"jsonrpc":"2.0","id":ID,"result":{"content":[]}}'
HEADERS = {"content-type": "application/json", "accept": "application/json, text/event-stream"}


def call(request_id, tool="refund", say=(DONE,), **arguments):
    params = {"name": tool, "arguments": {"say": say, **arguments}}
    return json.dumps(
        {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": params}
    )


def told(reply):
    return " ".join(block["text"] for block in json.loads(reply)["result"]["content"])


class Line:
    def __init__(self, process):
        self.process, self._lines = process, queue.Queue()
        self.reader = threading.Thread(target=self._read)
        self.reader.start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line.removesuffix(b"\n").decode())
        self._lines.put(None)

    def send(self, text):
        self.process.stdin.write(text.encode() + b"\n")
        self.process.stdin.flush()

    def read(self):
        return self._lines.get(timeout=60)

    def ask(self, text):
        self.send(text)
        return self.read()

    def greet(self):
        self.ask('{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{}}')
        self.send('{"jsonrpc":"2.0","method":"notifications/initialized"}')


@contextlib.contextmanager
def proxied(office, *arguments, **environment):
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    started = command("mcp-proxy", "--approve", "refund", *arguments)
    with subprocess.Popen(started, env=office.environment(**environment), **pipes) as process:
        line = Line(process)
        try:
            yield line
        finally:
            process.terminate()
            line.reader.join(30)


class WebParrot:
    """The parrot on HTTP, with sessions. `trouble` may give a response in place of its own."""

    def __init__(self):
        self.heard, self.sessions, self.greetings, self.trouble = [], set(), 0, lambda *_: None

    def calls(self):
        return [each for each in self.heard if b'"refund"' in each]

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        body = await request.body()
        await (self.trouble(request, body) or self._answer(request, body))(scope, receive, send)

    def _answer(self, request, body):
        if request.method != "POST":
            return Response(status_code=405)
        message, headers = json.loads(body, parse_int=lambda text: int(text[:99])), {}
        if message.get("method") == "initialize":
            self.greetings += 1
            self.sessions.add(headers.setdefault("mcp-session-id", str(self.greetings)))
        elif request.headers.get("mcp-session-id") not in (None, *self.sessions):
            return Response(status_code=404)
        self.heard.append(body)
        events = "".join(f"data: {line}\n\n" for line in parrot.lines_for(message))
        return Response(events, 200 if events else 202, headers, "text/event-stream")
