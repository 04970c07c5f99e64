"""`Respond` at 64 connections, beside an empty handler."""

import asyncio
import contextlib
import logging
import os
import pickle
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from prometheus_client import CollectorRegistry

from answerseal import Decision
from answerseal._wire.generated import control_plane_connect as connect
from answerseal._wire.generated import control_plane_pb as pb
from answerseal.dialer._requests import decision as decision_request
from answerseal.server import App, Edges, _uvicorn
from answerseal.service import ControlPlane, open_store
from answerseal.signing import Keyring, Signer
from benchmarks.report import machine, marked, table
from benchmarks.stores import Bench, databases
from tests.support import ROOT

CONNECTIONS, ROUNDS, CALLS = 64, 10, 8_000
RPC = "/answerseal.v1.ApprovalService/Respond"


class Empty(connect.ApprovalService):
    async def respond(self, request, ctx):
        return pb.RespondToApprovalResponse(status=pb.Status.RECORDED, resumed=True)


class WithEmptyHandler(App):
    """The app as `serve` runs it, with a handler that does nothing under /empty."""

    empty = connect.ApprovalServiceASGIApplication(Empty())

    async def __call__(self, scope, receive, send):
        if scope.get("path", "").startswith("/empty"):
            return await self.empty(scope | {"root_path": "/empty"}, receive, send)
        return await super().__call__(scope, receive, send)


def host(url, keyring_path, calls):
    """Runs in a process of its own. It hands over its calls, and then serves."""
    bench = Bench(url)
    bench.keyring.save(keyring_path)
    bearer, yes = Edges(bench.store).add("bench"), Decision.approve()
    parked = bench.parked(int(calls))
    bodies = [decision_request(at, yes, token, *[None] * 4).to_binary() for at, token in parked]
    bench.close()

    def hand_over():
        sys.stdout.buffer.write(pickle.dumps((listener.getsockname()[1], bearer, bodies)))
        sys.stdout.flush()

    logging.basicConfig(filename=os.devnull, level=logging.INFO, format="%(asctime)s %(message)s")
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with open_store(url) as store:
        plane = ControlPlane(store, Signer(Keyring.load(keyring_path)))
        app = WithEmptyHandler(plane, max_calls_per_second=1_000_000, metrics=CollectorRegistry())
        _uvicorn.run(app, listener, tls=(None, None), on_ready=hand_over, each_second=None)


async def load(port, path, bearer, bodies):
    """Calls a second, and each call's seconds. A minimal client keeps the server the limit."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {bearer}\r\n"
    head += "Content-Type: application/proto\r\nContent-Length: %d\r\n\r\n"
    work, latencies = iter([(head % len(body)).encode() + body for body in bodies]), []

    async def connection(reader, writer):
        for request in work:
            start = time.perf_counter()
            writer.write(request)
            reply = await reader.readuntil(b"\r\n0\r\n\r\n")
            latencies.append(time.perf_counter() - start)
            # Status 200, then STATUS_RECORDED and resumed in protobuf.
            assert reply.startswith(b"HTTP/1.1 200") and b"\r\n\x08\x01\x10\x01" in reply, reply  # noqa: PT018
        writer.close()

    streams = [await asyncio.open_connection("127.0.0.1", port) for _ in range(CONNECTIONS)]
    start = time.perf_counter()
    async with asyncio.timeout(600):
        await asyncio.gather(*[connection(*stream) for stream in streams])
    return len(bodies) / (time.perf_counter() - start), latencies


def resident_mib(pid):
    status = Path(f"/proc/{pid}/status")
    return (
        int(re.search(r"VmRSS:\s*(\d+)", status.read_text())[1]) / 1024
        if status.exists()
        else float("nan")
    )


class Server:
    """A server, with what has been measured of it and of its empty handler."""

    def __init__(self, stack, url, calls):
        keyring = Path(stack.enter_context(tempfile.TemporaryDirectory()), "keyring.json")
        code = "import sys, benchmarks.server as server; server.host(*sys.argv[1:])"
        command = [sys.executable, "-c", code, url, keyring, str(calls)]
        self.process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE)
        stack.enter_context(self.process)
        stack.callback(self.process.terminate)
        self.port, self.bearer, self.bodies = pickle.load(self.process.stdout)
        self.rates, self.latencies, self.memory = ([], []), ([], []), []

    def run_round(self, n):
        for side, path in enumerate((RPC, "/empty" + RPC)):
            rate, seconds = asyncio.run(load(self.port, path, self.bearer, self.bodies[n::ROUNDS]))
            self.rates[side].append(rate)
            self.latencies[side].extend(seconds)
        self.memory.append(resident_mib(self.process.pid))

    @property
    def share(self):
        return median(self.rates[0]) / median(self.rates[1])

    def speed(self, side):
        p99 = quantiles(self.latencies[side], n=100)[98] * 1e3
        return f"{median(self.rates[side]):,.0f}/s, p99 {p99:.0f} ms"


def main(calls=CALLS):
    machine("connectrpc", "uvicorn")
    lines, page = [], []
    with databases() as kinds:
        for store, new_url in kinds.items():
            with contextlib.ExitStack() as stack:
                ours = Server(stack, new_url(), calls)
                for n in range(ROUNDS):
                    ours.run_round(n)
            share = marked(f"{ours.share:.2f}", ours.share >= 0.3)
            memory = f"{ours.memory[0]:.0f}, {ours.memory[-1]:.0f}"
            lines.append((store, ours.speed(0), ours.speed(1), share, memory))
            page.append((f"{median(ours.rates[0]):,.0f}", share, memory))
    memory = f"the server's MiB after {calls // ROUNDS:,} and {calls:,} calls"
    table(("store", "`Respond`", "empty handler", "share (target: 0.3)", memory), lines)
    rates, shares, memories = zip(*page, strict=True)
    return [
        ("`Respond` calls a second", *rates, ""),
        ("that rate, over an empty handler's", *shares, "≥0.3"),
        (memory, *memories, ""),
    ]


if __name__ == "__main__":
    main()
